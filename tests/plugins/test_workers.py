"""An app's only copy of its turns, written by many workers."""

import os
import signal
import subprocess
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import akasha_hookspecs as events
from akasha_session import Akasha, Memory
from akasha_session.testing import StubHost
from support.processes import python_command
from support.stores import found


def bold(seed):
    return " ".join(f"**{seed * 977 + n * 31:x}** and {(seed + 3) ** 5 * (n + 7) ** 9:x}" for n in range(20))


@pytest.mark.parametrize("leave", ["os._exit(0)", f"os.kill(os.getpid(), {int(signal.SIGTERM)})"])
def test_a_turn_that_ended_outlives_its_process(data_dir, leave):
    script = f"""
        import os, sys
        from akasha_session import Akasha

        with Akasha(sys.argv[1]).session("s").turn("heron") as run:
            run.reply("walrus")
        {leave}
    """
    subprocess.run(python_command(script, data_dir), timeout=120, env=os.environ)
    assert found(data_dir, "heron") == found(data_dir, "walrus") == ["s"]


def test_a_burst_larger_than_the_buffer_drops_nothing(data_dir, monkeypatch):
    monkeypatch.setattr("akasha_session.plugins.journal.MAX_WAITING_CHARS", 1 << 20)
    with StubHost(data_dir, index_mode="worker") as host:

        def flood():
            host.turn(
                tools=[("read", {"n": n}, f"page{n} " + "x " * 150_000) for n in range(12)], session="big"
            )

        thread = threading.Thread(target=flood)
        thread.start()
        for number in range(40):
            host.turn(f"heron {number}", session="small", scope="b")
        thread.join()
    assert not host.observed("plugin-error")
    assert (len(found(data_dir, "heron")), found(data_dir, "page11")) == (40, ["big"])


@settings(max_examples=12)
@given(st.permutations([run for run in range(3) for _ in range(6)]))
def test_runs_that_overlap_in_any_order_keep_their_own_turns(tmp_path_factory, order):
    data_dir = tmp_path_factory.mktemp("data")
    with StubHost(data_dir) as first, StubHost(data_dir) as second:

        def steps(run):
            hook, who = (first, second, first)[run].akasha.hook, {"session": "s", "run": str(run)}
            yield hook.akasha_turn_start(event=events.TurnStart(**who, turn=1))
            yield hook.akasha_user_message(event=events.UserMessage(**who, text=f"question {run}"))
            yield hook.akasha_tool_call(event=events.ToolCall(**who, call_id=f"c{run}", name="look"))
            yield hook.akasha_tool_result(
                event=events.ToolResult(**who, call_id=f"c{run}", text=f"result {run}")
            )
            yield hook.akasha_assistant_message(event=events.AssistantMessage(**who, text=f"answer {run}"))
            yield hook.akasha_turn_end(event=events.TurnEnd(**who, turn=1))

        runs = list(map(steps, range(3)))
        for run in order:
            next(runs[run])
    with Memory(data_dir) as memory:
        memory.index()
        assert [(turn.turn, turn.ended) for turn in memory.turns("s")] == [
            (n, "completed") for n in (1, 2, 3)
        ]
        began = list(dict.fromkeys(order))
        for turn, run in enumerate(began, 1):
            assert [segment.text[-1] for segment in memory.segments("s", turns=(turn, turn))] == [
                str(run)
            ] * 3
        assert [int(m.text[-1]) for m in memory.transcript("s") if m.text] == [
            r for r in began for _ in range(3)
        ]
        assert (memory.check().problems, memory.session("s").turn_count) == ([], 3)


def test_density_and_the_bar_are_as_if_one_worker_had_served_every_turn(tmp_path):
    def serve(hosts):
        bars, rates = [], []
        for number in range(9):
            host = hosts[number % len(hosts)]
            with host.akasha.session("s", scope="u").turn("Go on.") as run:
                bars.append(host.akasha.prompt_context("s", "u", search_tool=""))
                run.reply(bold(number))
            rates.append([host.observed("density")[-1][name] for name in ("turn", "rate", "rounds")])
        return bars, rates

    with (
        StubHost(tmp_path / "one") as one,
        StubHost(tmp_path / "many") as a,
        StubHost(tmp_path / "many") as b,
    ):
        expected = serve([one])
        assert serve([a, b]) == expected
    assert "orange" in expected[0][-1]


def test_a_notice_reaches_the_next_turn_on_another_worker_once(data_dir):
    with StubHost(data_dir, on_loop="notice") as a, StubHost(data_dir, on_loop="notice") as b:
        a.turn("Go.", "Let me check the totals once more to be sure. " * 60)
        told = []
        for host in b, a:
            with host.akasha.session("stub").turn("Go on."):
                told.append("repeating" in host.context())
    assert told == [True, False]


def test_a_search_sees_the_turn_that_another_worker_just_ended(data_dir):
    with Akasha(data_dir, index_mode="inline") as a, Akasha(data_dir, index_mode="inline") as b:
        for prompt in "Hello.", "heron":
            with a.session("s", scope="u").turn(prompt):
                pass
        assert [hit.snippet for hit in b.memory_for("u").search("heron").hits] == ["heron"]
