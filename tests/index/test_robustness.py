"""Kills, crowds, full disks and broken stores."""

import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from akasha_session import AkashaError, Memory
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.processes import posix_only, python_command, run_python
from support.prose import prose
from support.stores import bodies, contents, indexed


def fill(home, sessions, turns):
    for number in range(sessions):
        log = Logbook(home, f"s{number}")
        for turn in range(turns):
            log.exchange(f"question {number} {turn}", prose(3000, seed=(number * turns + turn) % 50))
    return log


@posix_only
def test_200_kills_with_the_log_growing_end_in_a_clean_build(home, data_dir, tmp_path):
    script = """
        import os, random, signal, sys, time
        import filelock
        from support.logbook import Logbook
        from support.prose import prose
        from akasha_session import Memory
        from akasha_session.index import ingest

        ingest._BATCH_CHARS = 3000  # many commits, so that kills land before, in and between them
        rng, logs = random.Random(7), [Logbook(sys.argv[2], name) for name in "ab"]
        for number in range(200):
            log = rng.choice(logs)
            first, _ = log.exchange(f"question {number}", prose(2000, seed=number))
            call = log.call("bash", {"command": f"make {number}"})
            log.flush()
            last = log.result(call, "done")
            if number % 20 == 19:
                log.compact(first, last)
            if number == 100:
                logs.append(log.fork("c"))
            started, tell = os.pipe()
            if not (child := os.fork()):
                os.write(tell, b".")
                while True:  # never idle, so every kill finds it at work
                    Memory(sys.argv[1], sys.argv[2]).index()
            os.read(started, 1)
            time.sleep(rng.uniform(0, 0.015))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            os.close(started), os.close(tell)
    """
    run_python(script, data_dir, home)
    indexed(data_dir, home)
    indexed(tmp_path / "clean", home)
    assert contents(data_dir) == contents(tmp_path / "clean")
    assert len(bodies(data_dir, "intent")) == 200


def test_indexing_reads_on_while_another_program_writes(home, data_dir, monkeypatch):
    Logbook(home, "earlier").exchange("question", "answer")
    indexed(data_dir, home)
    fill(home, 4, 2)
    monkeypatch.setattr("akasha_session.index.ingest._BATCH_CHARS", 3000)

    with Memory(data_dir, home) as memory, closing(sqlite3.connect(data_dir / "index.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        seen = set()

        def let_go_at_the_last_log(progress):
            if progress.total:
                seen.add(progress.path)
            if len(seen) == 4:
                other.rollback()

        report = memory.index(progress=let_go_at_the_last_log)
    assert (report.added, report.errors) == (16, [])


def test_a_file_in_place_of_the_data_directory_is_named_as_that(home, tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(AkashaError, match=r"A file is in the place of this folder.*notes"):
        indexed(tmp_path / "notes", home)


def test_four_processes_share_one_store(home, data_dir, tmp_path):
    log = fill(home, 30, 50)
    script = """
        import sys
        from akasha_session import Memory
        with Memory(sys.argv[1], sys.argv[2]) as memory:
            for _ in range(10):
                assert memory.index().errors == []
                assert memory.totals().segments >= 3000 and memory.search("question").hits
    """
    processes = [subprocess.Popen(python_command(script, data_dir, home)) for _ in range(4)]
    while any(process.poll() is None for process in processes) and log.turn < 200:
        log.exchange(f"meanwhile {log.turn}")
        time.sleep(0.02)
    assert [process.wait(120) for process in processes] == [0] * 4
    indexed(data_dir, home)
    indexed(tmp_path / "clean", home)
    assert contents(data_dir) == contents(tmp_path / "clean")


@posix_only
def test_a_full_disk_loses_nothing_once_there_is_room(data_dir):
    script = """
        import resource, sys
        from support.prose import prose
        from akasha_session.testing import StubHost
        with StubHost(sys.argv[1]) as host:
            host.turn("before")
            room = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.setrlimit(resource.RLIMIT_FSIZE, (3000, room[1]))
            for number in range(5):
                host.turn(f"while full {number}", prose(4000, seed=number))
                host.idle()
                assert isinstance(host.context(), str)
            assert len(host.observed("session-index-error")) == 1
            resource.setrlimit(resource.RLIMIT_FSIZE, room)
            host.tick(300)
    """
    run_python(script, data_dir, warns="File too large")
    assert bodies(data_dir, "intent") == ["before", *(f"while full {number}" for number in range(5))]
    with Memory(data_dir) as memory:
        assert memory.stats().frame_fails == 0


DAMAGE = {
    "not a database": lambda data: b"garbage" * 1000,
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "pages overwritten": lambda data: data[:8192] + b"\xff" * (len(data) - 8192),
    "later pages overwritten": lambda data: data[: len(data) // 2] + b"\xff" * (len(data) // 2),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_store_is_rebuilt(home, data_dir, damage):
    fill(home, 3, 40)
    indexed(data_dir, home)
    clean = contents(data_dir)
    store = data_dir / "index.db"
    store.write_bytes(DAMAGE[damage](store.read_bytes()))
    with Memory(data_dir, home) as memory:
        memory.index()
        assert len(memory.search("question").hits) == 10
    assert contents(data_dir) == clean


@posix_only
@pytest.mark.parametrize("mode", ["inline", "worker"])
def test_a_store_deleted_under_a_running_host_is_rebuilt_whole(data_dir, mode):
    with StubHost(data_dir, index_mode=mode) as host:
        host.turn("in another session", session="other")
        assert host.akasha.catch_up(60)
        (data_dir / "index.db").unlink()
        host.turn("afterwards")
        assert host.akasha.catch_up(60)
        assert sorted(bodies(data_dir)) == ["afterwards", "in another session"]


def test_a_newer_store_is_refused_and_left_as_it_is(home, data_dir):
    fill(home, 1, 1)
    indexed(data_dir, home)
    with closing(sqlite3.connect(data_dir / "index.db")) as db:
        db.execute("PRAGMA user_version = 3")
    before = (data_dir / "index.db").read_bytes()
    with pytest.raises(AkashaError, match=r"format 3.*upgrade"):
        indexed(data_dir, home)
    assert (data_dir / "index.db").read_bytes() == before


@posix_only
def test_memory_stays_flat_over_a_million_chunks_in_10_000_sessions(data_dir):
    script = """
        import resource, sys
        from support.prose import prose
        from akasha_hookspecs import *
        from akasha_session import Akasha
        text = prose(1200)
        pieces = [text[start : start + 12] for start in range(0, len(text), 12)]
        with Akasha(sys.argv[1], journal=False) as akasha:
            hook = akasha.hook
            for number in range(10_000):
                session = f"session-{number}"
                hook.akasha_stream_start(event=StreamStart(session=session, turn=1))
                for piece in pieces:
                    hook.akasha_stream_chunk(event=StreamChunk(session=session, text=piece))
                hook.akasha_assistant_message(event=AssistantMessage(session=session, text=text))
                if number % 3:
                    hook.akasha_stream_end(event=StreamEnd(session=session))
                    hook.akasha_turn_end(event=TurnEnd(session=session, turn=1))
                akasha.prompt_context(session)
                if number in (4999, 9999):
                    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    halfway, end = map(int, run_python(script, data_dir).split())
    assert end < 1.05 * halfway
