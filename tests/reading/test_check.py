import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard

from akasha_session import Memory
from akasha_session.sources.decode import loads
from support.datasets import RECORDINGS, needs_datasets, recording
from support.logbook import Logbook, encode, frame


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path / "data", tmp_path) as memory:
        yield memory


@pytest.fixture
def log(tmp_path):
    """Seqs 0-7 are a turn with a call at 3; the replacement at 10 folds seqs 2-5."""
    log = Logbook(tmp_path)
    log.start_turn()
    prompt = log.user("List the files")
    log.tool("bash", {"command": "ls"}, "a.py")
    reply = log.assistant("There is one.")
    log.end_turn()
    log.compact(prompt, reply)
    log.exchange("Thanks")
    return log


def found(findings):
    return [(finding.rule, finding.seq) for finding in findings]


def test_a_healthy_log_has_nothing_to_report(log, memory):
    memory.index()
    report = memory.check()
    assert (report.ok, report.index_agrees, report.notes) == (True, True, [])
    assert (report.sessions, report.events) == (1, len(log.rows))


@pytest.mark.parametrize(
    ("lost", "breaches"),
    [
        (0, [("seq", 1), ("step", 1)]),
        (1, [("seq", 2), ("step", 3)]),
        (2, [("seq", 3), ("replace", 10)]),
        (3, [("seq", 4), ("call", 4)]),
        (4, [("seq", 5), ("call", 3)]),
        (6, [("seq", 7), ("step", 7)]),
        (7, [("seq", 8), ("turn", 12)]),
    ],
)
def test_each_breach_is_reported_with_its_seq(log, memory, lost, breaches):
    header = {"type": "session", "version": 4, "id": "s1"}
    log.path.write_bytes(frame(encode([header, *(row for row in log.rows if row["seq"] != lost)])))
    memory.index()
    report = memory.check("s1")
    assert (report.ok, report.index_agrees, found(report.problems)) == (False, True, breaches)


def test_unreadable_lines_are_a_problem(log, memory):
    log.append_bytes(frame(b"not json\n"))
    log.exchange("Still there?")
    memory.index()
    assert found(memory.check().problems) == [("damage", None)]


def test_a_running_session_is_only_noted(log, memory):
    log.start_turn()
    log.call("bash", {"command": "sleep 100"})
    log.flush()
    memory.index()
    report = memory.check()
    assert (report.ok, found(report.notes)) == (True, [("open-turn", log.seq - 1)])


def test_an_index_that_is_behind_is_only_noted(tmp_path, log, memory):
    memory.index()
    log.exchange("One more")
    Logbook(tmp_path, "s2").exchange("New")
    report = memory.check()
    assert (report.ok, report.index_agrees) == (True, False)
    assert [(note.session, note.rule) for note in report.notes] == [("s1", "behind"), ("s2", "behind")]
    assert memory.scoped("stranger").check().notes == []


@pytest.mark.parametrize(
    "tampering",
    [
        "DELETE FROM segments WHERE kind = 'action'",
        "UPDATE entries SET replaced_by = NULL",
        "UPDATE sessions SET event_count = 1",
    ],
)
def test_an_index_that_differs_from_an_unchanged_log_is_a_problem(log, memory, tampering):
    memory.index()
    with closing(sqlite3.connect(memory.data_dir / "index.db")) as db, db:
        db.execute(tampering)
    report = memory.check()
    assert (report.index_agrees, found(report.problems)) == (False, [("index", None)])


def test_two_different_logs_with_one_id_are_pointed_out(tmp_path, log, memory):
    shutil.copytree(log.path.parent, tmp_path / "sessions" / "--elsewhere--" / "s1")
    memory.index()
    assert memory.check().notes == []
    Logbook(tmp_path).exchange("Only here")
    memory.index()
    [note] = memory.check().notes
    assert (note.rule, note.session[:3]) == ("duplicate-id", "s1~")


def test_a_forgotten_session_is_not_mentioned(log, memory):
    memory.forget("s1")
    report = memory.check()
    assert (report.sessions, report.index_agrees, report.notes) == (0, True, [])


def test_a_check_out_of_time_counts_what_it_left(tmp_path, log, memory):
    Logbook(tmp_path, "s2").exchange("New")
    memory.index()
    report = memory.check(seconds=-1)
    assert (report.sessions, report.unchecked) == (1, 1)


@needs_datasets
def test_no_recording_of_the_real_host_has_a_problem(tmp_path):
    homes = sorted(RECORDINGS.glob("*/*/"))
    assert homes
    for number, home in enumerate(homes):
        with Memory(tmp_path / str(number), home) as memory:
            memory.index()
            report = memory.check()
        was_cut = home.name in ("killed", "killed-in-tool", "torn-tail")
        assert (report.problems, report.index_agrees) == ([], True), home
        assert [note.rule for note in report.notes] == ["open-turn"] * was_cut, home


@needs_datasets
@pytest.mark.parametrize(
    ("scenario", "version"),
    [
        ("compaction", "0.1.2rc1"),
        ("compaction", "0.1.5rc1"),
        ("compaction", "0.2.1rc2"),
        ("compaction-twice", "0.2.1rc2"),
        ("compaction-auto", "0.2.1rc2"),
    ],
)
def test_what_is_folded_is_what_the_host_shadowed(tmp_path, scenario, version):
    with Memory(tmp_path, recording(scenario, version)) as memory:
        memory.index()
        with zstandard.open(memory.session().path) as file:
            rows = [loads(line) for line in file.read().splitlines()[1:]]
        shadowed = {seq for row in rows for seq in row["data"].get("shadowedSeqs", ())}
        surface = memory.surface()
        assert {entry.seq for entry in surface.folded} == shadowed != set()
        assert [m.seq for m in memory.derive_messages()] == [entry.seq for entry in surface.entries]
        for segment in memory.segments():
            hits = memory.search(segment.text[:200], folded=True, reasoning=True, limit=1000).hits
            assert {hit.seq for hit in hits} <= shadowed
            assert (segment.seq in {hit.seq for hit in hits}) == (segment.seq in shadowed)
