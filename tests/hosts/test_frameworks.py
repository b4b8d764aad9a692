"""What all three adapters promise, shown on each real framework."""

import asyncio
import re
import runpy
import threading
from itertools import pairwise
from pathlib import Path
from uuid import UUID

import pytest

from akasha_hookspecs import (
    AssistantMessage,
    CompactionEnd,
    SessionStart,
    StreamChunk,
    StreamEnd,
    StreamStart,
    ToolCall,
    ToolResult,
    TurnEnd,
    TurnStart,
    UserMessage,
    hookimpl,
)
from akasha_session import Akasha
from support.framework_apps import APPS, LOOP
from support.steering import Steering
from support.watched import Watched

MODES = ["sync", "async", "stream"]
BOLD = "say " + " ".join(f"**{number * 7919 % 10007}** is item {number * number};" for number in range(120))


@pytest.fixture(params=APPS)
def framework(request):
    return request.param


@pytest.fixture
def start(framework, tmp_path):
    """Start an app. Unless a test says otherwise, it must leave a sound record."""
    started = []

    def start(*, settings=(), may_fail=False, **options):
        akasha = Watched(tmp_path / "akasha", **dict(settings))
        started.append((akasha, may_fail))
        return APPS[framework](akasha, **options), akasha

    yield start
    for akasha, may_fail in started:
        assert may_fail or akasha.is_sound()
        akasha.close()


def bars(request):
    return re.findall(r"\[akasha\].*", "\n".join(text for _, text in request))


@pytest.mark.parametrize("mode", MODES)
def test_each_message_is_recorded_once(start, mode):
    app, akasha = start()
    replies = [app.ask(prompt, mode=mode) for prompt in ("hello", "weather Oslo", "hello")]

    assert replies == ["Noted.", "Take a coat.", "Noted."]
    assert bars(app.requests[-1])
    assert akasha.heard(UserMessage, "text") == ["hello", "weather Oslo", "hello"]
    assert akasha.heard(AssistantMessage, "text") == ["Noted.", "", "Take a coat.", "Noted."]
    assert akasha.heard(ToolCall, "name") == ["weather"]
    assert akasha.heard(ToolResult, "text") == ["drizzle over Oslo"]
    assert akasha.heard(TurnStart, "turn") == akasha.heard(TurnEnd, "turn") == [1, 2, 3]
    assert akasha.heard(StreamStart, "step") == [1, 1, 2, 1]
    assert len(akasha.heard(StreamEnd, "attempt")) == 4
    assert set(akasha.heard(TurnEnd, "reason")) == {"completed"}
    akasha.catch_up()
    assert [(hit.session, hit.kind) for hit in akasha.memory.search("drizzle").hits] == [("chat", "action")]
    assert not akasha.memory.search("akasha_search").hits


@pytest.mark.parametrize("mode", MODES)
def test_a_model_finds_its_own_scope_and_no_other(start, mode):
    app, _ = start()
    app.ask("The vault code is tangerine", "first", "ann", mode)

    assert "tangerine" in app.ask("search vault code", "second", "ann", mode)
    assert "tangerine" not in app.ask("search vault code", "third", "bob", mode)
    assert "tangerine" not in app.ask("search vault code", "fourth", None, mode)


def test_with_no_scope_a_session_sees_only_itself(start):
    app, akasha = start()
    app.ask("The vault code is tangerine", "first")
    private_scope = akasha.heard(TurnEnd, "scope")[0]
    akasha.hook.akasha_user_message(event=UserMessage(session="bare", text="This vault code is tangerine"))
    akasha.hook.akasha_turn_end(event=TurnEnd(session="bare", turn=1))

    assert "tangerine" in app.ask("search vault code", "first")
    for number, user in enumerate([None, "", "first", private_scope, "default"]):
        assert "tangerine" not in app.ask("search vault code", f"other-{number}", user)


@pytest.mark.parametrize("user", [42, UUID(int=7), "default", "../安 娜\n" * 40])
def test_any_name_will_do_for_a_scope(start, user):
    app, _ = start()
    app.ask("保险柜的颜色是 tangerine", "../first", user)

    assert "tangerine" in app.ask("search 保险柜", "second", user)


def test_runs_with_no_session_id_are_strangers(start):
    app, akasha = start()
    app.ask("The vault code is tangerine", None)

    assert "tangerine" not in app.ask("search vault code", None)
    assert len(set(akasha.heard(TurnEnd, "session"))) == 2


@pytest.mark.parametrize("scope", [lambda user: user.missing, lambda user: object()])
def test_a_broken_scope_function_shares_nothing(start, scope):
    app, akasha = start(scope=scope, may_fail=True)
    app.ask("The vault code is tangerine", "same", "ann")

    assert "tangerine" not in app.ask("search vault code", "same", "bob")
    assert akasha.observed("plugin-error")


@pytest.mark.parametrize("mode", MODES)
def test_twenty_concurrent_sessions_do_not_mix(start, mode):
    app, akasha = start(settings={"index_mode": "worker"})
    words = {f"user{number}": f"word{number:02}x" for number in range(20)}

    async def everyone(prompt, session):
        asks = [app.ask_async(prompt.format(words[user]), f"{session}-{user}", user, mode) for user in words]
        return dict(zip(words, await asyncio.gather(*asks), strict=True))

    app.ask("search parrot")  # imports what a search needs, on one thread
    asyncio.run(everyone("say my parrot is called {}", "first"))
    assert akasha.catch_up(60)
    found = asyncio.run(everyone("search parrot", "second"))

    for user, word in words.items():
        assert [other for other in words.values() if other in found[user]] == [word]
        mine = [event for event in akasha.events if (event.session, event.scope) == (f"first-{user}", user)]
        streamed = "".join(event.text for event in mine if isinstance(event, StreamChunk))
        assert streamed == f"my parrot is called {word}"


def test_the_bar_names_the_adapters_tool(start):
    app, _ = start(settings={"search_tool": "mcp__other__search"})
    app.ask("hello")
    app.ask("hello again")

    [bar] = bars(app.requests[-1])
    assert "search with akasha_search" in bar


def test_a_changing_bar_only_ever_extends_the_prompt(start):
    app, _ = start(settings={"debounce_seconds": 0})
    for prompt in "hello", "weather Oslo", BOLD, "weather Rome", "hello again":
        app.ask(prompt)

    assert len(set(bars(app.requests[-1]))) >= 2
    assert "Use less formatting" in bars(app.requests[-1])[-1]
    for earlier, later in pairwise(app.requests):
        assert later[: len(earlier)] == earlier


def test_a_streamed_loop_is_observed_and_left_alone(start):
    app, akasha = start()

    assert app.ask("loop", mode="stream") == LOOP
    assert [hit["phase"] for hit in akasha.observed("loop-watch")] == ["stream", "turn"]
    app.ask("hello")
    assert "repeating" not in str(app.requests[-1])


def test_a_loop_in_a_whole_reply_is_noticed_in_the_next_bar(start):
    app, _ = start(settings={"on_loop": "notice"})

    assert app.ask("loop") == LOOP
    assert app.chunks_sent == 0
    app.ask("hello")
    assert "repeating" in bars(app.requests[-1])[-1]


def test_a_streamed_loop_is_cancelled_on_request(start):
    app, akasha = start(settings={"on_loop": "cancel"})
    with pytest.raises(app.cancelled):
        app.ask("loop", mode="stream")

    [partial] = akasha.heard(AssistantMessage, "text")
    assert partial and LOOP.startswith(partial)
    assert app.chunks_sent * 8 < len(LOOP) / 2
    assert app.ask("hello", mode="stream") == "Noted."
    assert akasha.heard(TurnEnd, "reason") == ["aborted", "completed"]
    assert akasha.heard(UserMessage, "text") == ["loop", "hello"]


@pytest.mark.parametrize("mode", MODES)
def test_a_tool_loop_is_cancelled_on_request(start, mode):
    app, akasha = start(settings={"on_loop": "cancel"})
    with pytest.raises(app.cancelled):
        app.ask("spin Oslo", mode=mode)

    assert len(app.requests) == len(akasha.heard(ToolResult, "text")) < 15
    assert akasha.heard(TurnEnd, "reason") == ["aborted"]


def test_a_run_that_hits_the_frameworks_limit_ends_its_turn(start):
    app, akasha = start()
    with pytest.raises(app.exhausted):
        app.ask("spin Oslo")

    assert akasha.heard(TurnEnd, "reason") == ["error"]
    assert akasha.heard(ToolCall, "call_id") == akasha.heard(ToolResult, "call_id")
    assert akasha.observed("loop-watch")[0]["hit"]["type"] == "tool"


@pytest.mark.parametrize("mode", MODES)
def test_a_failed_run_ends_its_turn_and_a_retry_adds_nothing(start, mode):
    app, akasha = start()
    for _ in range(2):
        with pytest.raises(ConnectionError, match="the model is down"):
            app.ask("fail now", mode=mode)
    app.ask("hello", mode=mode)

    assert akasha.heard(TurnEnd, "reason") == ["error", "error", "completed"]
    assert akasha.heard(UserMessage, "text") == ["fail now", "hello"]


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_a_run_that_the_app_cancels_ends_its_turn(start, mode):
    waiting = asyncio.Event()

    async def weather(city: str) -> str:
        """Never answer."""
        waiting.set()
        await asyncio.Future()

    async def cancel_midway():
        task = asyncio.create_task(app.ask_async("weather Oslo", mode=mode))
        await waiting.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    app, akasha = start(tool=weather)
    asyncio.run(cancel_midway())

    assert akasha.heard(TurnEnd, "reason") == ["aborted"]


def test_tools_wait_for_the_index_off_the_event_loop(start, monkeypatch):
    app, akasha = start()
    threads = []
    monkeypatch.setattr(akasha, "catch_up", lambda *_, **__: threads.append(threading.current_thread()))

    assert "index is incomplete" in app.ask("search parrot")
    assert threads and threading.current_thread() not in threads


def test_runs_go_on_when_nothing_can_be_stored(framework, tmp_path):
    (tmp_path / "taken").mkdir()
    for name in "journal", "logs", "index.db":
        (tmp_path / "taken" / name).write_text("in the way")
    with Akasha(tmp_path / "taken", index_mode="inline") as akasha:
        app = APPS[framework](akasha)
        assert app.ask("weather Oslo", mode="stream") == "Take a coat."
        assert app.ask("search Oslo")
    assert app.ask("search Oslo")
    assert app.ask("hello") == "Noted."


@pytest.mark.parametrize("framework", [*APPS, "langgraph"])
def test_the_example_runs(framework, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"with_{framework.replace('-', '_')}.py"))

    ann, bob = capsys.readouterr().out.split("bob:")
    assert "UTC" in ann
    assert "UTC" not in bob


# Recovery and reminders, on the cues of a plugin of our own


@pytest.fixture
def steered(start):
    steering = Steering()
    return *start(settings={"plugins": [steering]}), steering


@pytest.mark.parametrize("mode", MODES)
def test_a_looping_reply_is_dropped_and_the_same_call_answers(steered, mode):
    app, akasha, _ = steered

    assert app.ask("say AGAIN " + "and more " * 99, mode=mode).endswith("Recovered.")
    assert app.chunks_sent < 10
    assert akasha.heard(AssistantMessage, "text") == ["Recovered."]
    assert akasha.heard(TurnEnd, "reason") == ["completed"]
    assert Steering.NOTE not in app.history() and app.history().count("AGAIN") == 1  # in the prompt
    app.ask("hello", mode=mode)
    assert app.requests[2][: len(app.requests[1])] == app.requests[1]


@pytest.mark.parametrize("mode", MODES)
def test_a_run_stops_when_recovery_is_given_up(steered, mode):
    app, akasha, _ = steered
    with pytest.raises(app.cancelled):
        app.ask("insist AGAIN", mode=mode)

    assert len(app.requests) == 3
    assert akasha.heard(TurnEnd, "reason") == ["aborted"]


@pytest.mark.parametrize("mode", MODES)
def test_a_refused_call_is_not_run_and_the_model_is_told_why(steered, mode):
    app, akasha, _ = steered
    app.ask("weather FORBIDDEN", mode=mode)

    assert app.requests[-1][-1][0] == "tool" and Steering.REFUSAL in app.requests[-1][-1][1]
    assert "drizzle" not in str(app.requests)
    assert akasha.heard(ToolResult, "is_error") == [True]


@pytest.mark.parametrize("mode", MODES)
def test_reminders_add_no_message_stay_in_place_and_are_not_recorded(steered, framework, mode):
    app, akasha, steering = steered
    bare, steering.reminders = APPS[framework](None), ["Mind the ledger.", "Mind the gap."]
    for prompt in "weather Oslo", "hello":
        app.ask(prompt, mode=mode), bare.ask(prompt, mode=mode)

    assert [[role for role, _ in request] for request in app.requests] == [
        [role for role, _ in request] for request in bare.requests
    ]
    assert "ledger" in app.requests[0][-1][1] and "gap" in app.requests[1][-1][1]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(app.requests))
    assert str(app.requests[-1]).count("Mind the") == 2
    assert "Mind the" not in str(akasha.events) + app.history()


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_reminders_and_the_turns_end_wait_off_the_event_loop(start, mode):
    threads = []

    class Threads:
        akasha_reminder = akasha_turn_end = hookimpl(lambda _, event: threads.append(threading.get_ident()))

    app, _ = start(settings={"plugins": [Threads]})
    app.ask("hello", mode=mode)

    assert len(threads) == 2 and threading.get_ident() not in threads


@pytest.mark.parametrize("inner_framework", APPS)
def test_a_subagent_on_any_framework_has_a_session_of_its_own(start, inner_framework):
    async def weather(city: str) -> str:
        """Ask another agent."""
        return await APPS[inner_framework](akasha).ask_async("say sunny spells", session=None)

    app, akasha = start(tool=weather)
    app.ask("weather Oslo", user="ann")

    starts = [event for event in akasha.events if isinstance(event, SessionStart)]
    assert [(event.scope, event.parent, event.subagent) for event in starts] == [
        ("ann", None, False),
        ("ann", "chat", True),
    ]
    assert akasha.heard(ToolResult, "text") == ["sunny spells"]


def test_the_model_is_shown_no_path_of_the_server(start, tmp_path):
    app, akasha = start(settings={"tools": "all"}, may_fail=True)
    app.ask("The vault code is tangerine", user="ann")
    akasha.catch_up()
    for journal in (tmp_path / "akasha" / "journal").rglob("*.*"):
        journal.write_bytes(b"damaged" + journal.read_bytes()[20:])
    for tool in akasha.session().tools:
        app.ask(f"use {tool.name}", user="ann")

    assert len(akasha.heard(ToolResult, "text")) == len(akasha.session().tools)
    assert tmp_path.name not in str(app.requests)


# Recovery, with the real detectors


@pytest.mark.parametrize("mode", MODES)
def test_a_run_recovers_from_looping_text(start, mode):
    app, akasha = start(settings={"on_loop": "recover"})
    app.heeds = "repeat"

    assert app.ask("loop", mode=mode).endswith("Recovered.")
    assert app.chunks_sent * 8 < len(LOOP) / 2
    assert LOOP[:40] not in app.history() + str(akasha.heard(AssistantMessage, "text"))


@pytest.mark.parametrize("mode", MODES)
def test_a_tool_loop_is_told_then_refused_then_stopped(start, mode):
    app, akasha = start(settings={"on_loop": "recover"})
    with pytest.raises(app.cancelled):
        app.ask("spin Oslo", mode=mode)

    assert [seen["action"] for seen in akasha.observed("loop-recovery")][:2] == ["notice", "refuse"]
    assert akasha.heard(ToolResult, "is_error")[-3:] == [False, True, True]
    assert "drizzle over Oslo" in app.requests[-2][-1][1].partition("<system-reminder>")[2]


# The real reminders


@pytest.mark.parametrize("mode", MODES)
def test_a_rule_that_a_summary_drops_is_in_the_first_request_after_it(start, framework, mode):
    _, akasha = start(settings={"reminder_wait_seconds": 30})
    app = APPS[framework].compacting(akasha)
    prompts = ["The vault code is tangerine", "绝对不要改 ledger.sql", "hello", "fold", "afterwards"]
    for prompt in prompts:
        app.ask(prompt, mode=mode)

    *kept, (_, newest) = first = app.requests[3]
    assert "ledger.sql" not in str(kept) and "绝对不要改 ledger.sql" in newest
    assert app.requests[4][: len(first)] == first and str(app.requests[4]).count("ledger.sql") == 1
    assert "folded by compaction are searchable" in str(app.requests[4])
    assert akasha.heard(UserMessage, "text") == prompts
    assert len(akasha.heard(CompactionEnd, "kept")) == 1
    assert akasha.memory.search("tangerine", folded=True).hits
    assert not akasha.memory.search('"fold"', folded=True).hits
