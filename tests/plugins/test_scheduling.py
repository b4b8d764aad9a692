"""When indexing runs, and where."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from akasha_hookspecs import TurnEnd
from akasha_session import Akasha
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.processes import eventually, is_running, posix_only, python_command, run_python
from support.stores import bodies


def runs(host):
    return [(seen["trigger"], seen["added"]) for seen in host.observed("session-index")]


def worker_events(host):
    return [seen["event"] for seen in host.observed("session-worker")]


def worker_pid(host):
    return [seen["pid"] for seen in host.observed("session-worker") if "pid" in seen][-1]


def test_a_debounced_turn_runs_when_its_window_closes(stub_host):
    for number in range(3):
        stub_host.turn(f"question {number}", "answer")
    stub_host.tick(29)
    assert runs(stub_host) == [("turn-end", 2)]
    stub_host.tick(1)
    assert runs(stub_host) == [("turn-end", 2), ("turn-end", 4)]
    assert stub_host.observed("session-index")[-1]["lagMs"] == 30_000


def test_sessions_are_debounced_apart(stub_host):
    stub_host.turn("one", session="a")
    stub_host.turn("two", session="b")
    assert runs(stub_host) == [("turn-end", 1)] * 2


def test_idle_and_a_successful_compaction_index_at_once(stub_host):
    stub_host.turn("first")
    for action in (stub_host.idle, lambda: stub_host.compact(error="no"), stub_host.compact):
        stub_host.turn("debounced")
        action()
    assert runs(stub_host) == [("turn-end", 1), ("idle", 1), ("compaction", 3)]
    assert [seen["indexed"] for seen in stub_host.observed("session-compact")] == [True]


def test_closing_runs_what_is_pending(data_dir):
    with StubHost(data_dir) as host:
        host.turn("one")
        host.turn("two")
    assert bodies(data_dir) == ["one", "two"]


def test_start_and_the_timer_catch_up_on_logs_that_no_event_named(home):
    log = Logbook(home)
    log.exchange("old history")
    with StubHost(dsh_home=home, journal=False) as host:
        assert "2+ segments" in host.context()
        log.exchange("from another process")
        host.tick(240)
        host.tick(240)
    assert runs(host) == [("start", 2), ("timer", 2)]
    assert host.observed("session-index-skip")[-1]["reason"] == "unchanged"


def test_a_host_that_polls_sees_indexing_end(home, data_dir):
    Logbook(home).exchange("old history")
    with Akasha(data_dir, home) as akasha:
        eventually(lambda: akasha.catch_up(0))
        assert akasha.memory.totals().segments == 2


def test_the_first_bar_has_the_stored_totals_without_waiting_for_the_worker(data_dir):
    with StubHost(data_dir) as host:
        host.turn("shared", "reply")
        host.turn("private", scope="north")
    with Akasha(data_dir) as akasha:
        assert "2+ segments" in akasha.prompt_context("new")
        assert "1+ segments" in akasha.prompt_context("new", "north")


def test_a_host_need_not_supply_ticks(home, data_dir):
    with Akasha(data_dir, home, timer_seconds=0.05) as akasha:
        akasha.catch_up(60)
        Logbook(home).exchange("unannounced")
        assert "2+ segments" in eventually(lambda: akasha.prompt_context("s1"))


def test_a_missing_or_short_log_is_retried_soon(home):
    with StubHost(dsh_home=home, journal=False) as host:
        host.akasha.hook.akasha_turn_end(event=TurnEnd(session="s1", turn=1, seq=5))
        log = Logbook(home)
        log.start_turn()
        log.user("early")
        log.flush()
        host.tick(0.1)
        log.assistant("late")
        log.end_turn()
        host.tick(0.3)
        assert (runs(host), host.observed("session-index-error")) == ([("turn-end", 1)] * 2, [])
        host.idle("never-written")
        for _ in range(5):
            host.tick(5)
        assert host.observed("session-index-skip")[-1]["reason"] == "log-missing"


def test_going_idle_keeps_the_wait_for_the_row_that_the_turn_named(home, data_dir):
    log = Logbook(home)
    with StubHost(data_dir, dsh_home=home, journal=False) as host:
        host.akasha.hook.akasha_turn_end(event=TurnEnd(session="s1", turn=1, seq=5))
        host.idle("s1")
        log.exchange("written late")
        host.tick(1)
        assert bodies(data_dir, "intent") == ["written late"]


def test_a_failure_backs_off_with_one_observation_and_loses_nothing(data_dir):
    def set_format(version):
        with closing(sqlite3.connect(data_dir / "index.db")) as db:
            db.execute(f"PRAGMA user_version = {version}")

    with StubHost(data_dir, timer_seconds=0) as host:
        set_format(99)
        for number in range(3):
            host.turn(f"question {number}")
            host.idle()
            host.tick(60)
        host.compact()
        assert [("format 99" in seen["message"]) for seen in host.observed("session-index-error")] == [True]
        assert "may not be searchable" in host.context()
        set_format(1)
        host.tick(120)
        assert "are searchable" in host.context()
    assert len(bodies(data_dir, "intent")) == 3


@posix_only
def test_a_killed_worker_is_replaced_and_closing_ends_it(data_dir):
    with StubHost(data_dir, index_mode="worker") as host:
        for number in range(4):  # a success between two kills resets the count
            assert host.akasha.catch_up(60)
            os.kill(worker_pid(host), signal.SIGKILL)
            host.turn(f"question {number}")
        assert host.akasha.catch_up(60)
        assert "4+ segments" in host.context()
    assert {seen["via"] for seen in host.observed("session-index")} == {"worker"}
    assert not is_running(worker_pid(host))


def test_three_failures_in_a_row_move_indexing_in_process(data_dir, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(data_dir / "no-such-python"))
    with StubHost(data_dir, index_mode="worker") as host:
        host.turn("hello")
        assert host.akasha.catch_up(60)
    assert worker_events(host) == ["failed"] * 3 + ["degraded-inline"]
    assert (bodies(data_dir), host.observed("session-index")[-1]["via"]) == (["hello"], "inline")


def test_a_path_object_on_the_import_path_does_not_stop_the_worker(data_dir, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, data_dir])
    with StubHost(data_dir, index_mode="worker") as host:
        host.turn("hello")
        assert host.akasha.catch_up(60)
    assert (bodies(data_dir), worker_events(host)) == (["hello"], ["started"])


@posix_only
def test_a_log_that_kills_the_worker_is_set_aside(home, data_dir, tmp_path, monkeypatch):
    Logbook(home, "poison").exchange("deadly")
    Logbook(home, "sound").exchange("fine")
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, args: event == 'open' and 'poison' in str(args[0]) and os._exit(9))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with StubHost(data_dir, dsh_home=home, index_mode="worker", journal=False) as host:
        assert host.akasha.catch_up(60)
        host.compact("poison")
    assert [seen["indexed"] for seen in host.observed("session-compact")] == [False]
    [aside] = [seen for seen in host.observed("session-worker") if seen["event"] == "log-set-aside"]
    assert "poison" in aside["path"] and "degraded-inline" not in worker_events(host)
    assert bodies(data_dir, "intent") == ["fine"]


@posix_only
def test_closing_ends_a_stuck_worker_by_force(data_dir, monkeypatch):
    monkeypatch.setattr("akasha_session.plugins.scheduler.CLOSE_SECONDS", 0.2)
    with StubHost(data_dir, index_mode="worker") as host:
        assert host.akasha.catch_up(60)
        os.kill(worker_pid(host), signal.SIGSTOP)
        host.turn("journalled all the same")
    assert not is_running(worker_pid(host))
    with StubHost(data_dir):
        assert bodies(data_dir) == ["journalled all the same"]


HOST = """
    import os, sys, time
    from akasha_session.testing import StubHost
    host = StubHost(sys.argv[1], index_mode="worker")
    host.turn("first")
    host.akasha.catch_up(60)
    print(host.observed("session-worker")[0]["pid"], flush=True)
"""


@posix_only
def test_the_worker_dies_with_its_host(data_dir):
    with subprocess.Popen(
        python_command(HOST + "    time.sleep(60)", data_dir), stdout=subprocess.PIPE
    ) as host:
        worker = int(host.stdout.readline())
        assert is_running(worker)
        host.kill()
    eventually(lambda: not is_running(worker))


@posix_only
def test_a_host_that_never_closes_loses_nothing(data_dir):
    worker = run_python(HOST + '    host.turn("debounced")', data_dir)
    assert (bodies(data_dir), is_running(int(worker))) == (["first", "debounced"], False)


def test_a_long_turn_is_indexed_inline_while_the_interpreter_exits(data_dir):
    script = """
    import sys
    from akasha_session.testing import StubHost
    host = StubHost(sys.argv[1])
    host.turn("first")
    host.turn(tools=[("read", {"path": f"{number}.txt"}, f"{number} " * 100_000) for number in range(16)])
    """
    run_python(script, data_dir)
    assert len(bodies(data_dir, "action")) == 16


@posix_only
@pytest.mark.parametrize("leave", ["sys.exit()", "host.close(); os._exit(0)"])
def test_a_host_that_forks_keeps_both_sides_working(data_dir, leave):
    script = f"""{HOST}
    import warnings; warnings.simplefilter("ignore", DeprecationWarning)
    host.turn("queued before the fork")
    if not (child := os.fork()):
        host.turn("in the child", session="child")
        {leave}
    os.waitpid(child, 0)
    host.turn("in the parent")
    host.close()
    assert [seen["event"] for seen in host.observed("session-worker")] == ["started"]
    """
    run_python(script, data_dir)
    assert sorted(bodies(data_dir)) == ["first", "in the child", "in the parent", "queued before the fork"]


@pytest.mark.parametrize("jump", [-10 * 365 * 86_400, 10 * 365 * 86_400])
def test_a_wall_clock_that_jumps_changes_no_schedule(stub_host, jump):
    stub_host.turn("before")
    stub_host.turn("debounced")
    stub_host.clock.time = lambda: stub_host.clock.now + jump
    stub_host.turn("after")
    stub_host.tick(30)
    assert bodies(stub_host.akasha.settings.data_dir) == ["before", "debounced", "after"]
