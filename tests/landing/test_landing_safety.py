"""Landing beside the real host, and landing that is killed."""

import itertools
import os
import shutil
import signal
import sys

import pytest

from akasha_session import Memory
from support.logbook import encode, frame
from support.machines import files_in, reasons
from support.processes import needs_dsh
from support.real_dsh import ScriptedModel, offline_dsh

_DISK_CALLS = {"open", "mkdir", "write", "writelines", "flush", "fsync", "replace", "unlink", "flock"}


@needs_dsh
def test_the_real_host_resumes_a_landed_session_and_keeps_one_that_it_has_open(machines, tmp_path):
    desk, laptop = machines
    workspace = tmp_path / "潮汐 work"
    with ScriptedModel() as model:
        model.script("Store them in UTC.", "The harbour is Brest.", "Still UTC.")
        with offline_dsh(desk.home, model, cwd=workspace) as dsh:
            dsh.run("How should we store tide times?", session_id="tides")
        desk.publish()
        assert laptop.land().added == ["tides"]

        with offline_dsh(laptop.home, model, cwd=workspace) as dsh:
            dsh.resume_session("tides")
            dsh.run("Which harbour?", session_id="tides")
        assert "Store them in UTC." in model.requests[-1].text
        assert laptop.publish().extended == ["tides"]
        assert desk.land().extended == ["tides"]

        with offline_dsh(desk.home, model, cwd=workspace) as dsh:
            dsh.resume_session("tides")
            dsh.run("And the time zone?", session_id="tides")
            assert "The harbour is Brest." in model.requests[-1].text
            # Make the checkout's log the host's plus one frame, so that only the lock is in the way.
            (log,) = desk.sessions.rglob("*.zstd")
            assert _land_one_more_frame(desk, log) == {"tides": "open-in-host"}

    with Memory(tmp_path / "data", desk.home) as memory:
        memory.index()
        assert [hit.session for hit in memory.search("Brest").hits] == ["tides"]


def _land_one_more_frame(machine, log):
    extra = frame(encode([{"type": "session/title", "seq": 999, "time": 1, "data": {"title": "Elsewhere"}}]))
    while True:  # the host writes a turn's last rows a little later
        held = log.read_bytes()
        (machine.repo / log.relative_to(machine.home)).write_bytes(held + extra)
        result = machine.land(skip=False)
        assert extra not in log.read_bytes()
        if log.read_bytes() == held:
            return reasons(result)


@needs_dsh
def test_the_real_host_resumes_a_session_that_landing_had_to_compress(machines, tmp_path):
    desk, laptop = machines
    with ScriptedModel() as model:
        model.script("Store them in UTC.")
        with offline_dsh(desk.home, model, cwd=tmp_path / "work", profile="sdk-minimal") as dsh:
            dsh.run("How should we store tide times?", session_id="tides")
        assert [log.name for log in desk.sessions.rglob("*.jsonl*")] == ["session.v4.jsonl"]
        desk.publish()
        laptop.land(compression="zstd")
        with offline_dsh(laptop.home, model, cwd=tmp_path / "work") as dsh:
            dsh.resume_session("tides")
            dsh.run("Again?", session_id="tides")
        assert "Store them in UTC." in model.requests[-1].text


def land_until_killed(machine, point):
    """Land in a child that is killed just after its Nth call that can change the disk; say if it was."""
    calls = itertools.count(1)

    def watch(caller, event, function):
        is_named = event == "c_return" and function.__name__ in _DISK_CALLS
        is_disk_call = is_named and not isinstance(getattr(function, "__self__", None), str)
        if is_disk_call and _is_writing(caller) and next(calls) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            sys.setprofile(watch)
            machine.land()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def _is_writing(caller):
    return bool(caller) and (caller.f_code.co_name in ("_write", "save") or _is_writing(caller.f_back))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_point_leaves_each_log_as_it_was_or_as_it_should_be(machines, tmp_path):
    desk, laptop = machines
    grown = desk.book("grown")
    desk.publish()
    laptop.land()
    laptop.book("local")
    grown.exchange("More.")
    desk.book("new", cwd="/another")
    desk.publish()
    shutil.copytree(laptop.home, tmp_path / "start")
    before = files_in(laptop.sessions)
    laptop.land()
    after = files_in(laptop.sessions)

    for point in itertools.count(1):
        shutil.rmtree(laptop.home)
        shutil.copytree(tmp_path / "start", laptop.home)
        if not land_until_killed(laptop, point):
            break
        now = files_in(laptop.sessions)
        for path in {*after, *(path for path in now if path.suffix != ".tmp")}:
            assert now.get(path) in (before.get(path), after[path]), (point, path)
        assert laptop.land().ok
        assert files_in(laptop.sessions) == after, point
    assert point > 20
