import json
import os
import shutil
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from akasha_session import AkashaError, Memory
from akasha_session.testing import StubHost
from support.logbook import Logbook, encode, frame
from support.processes import posix_only
from support.prose import prose
from support.stores import bodies, contents, indexed


def eventful(home, **options):
    log = Logbook(home, **options)
    first, _ = log.exchange("Why UTC? 为什么", "Because of **daylight** saving.", "Think of zones.")
    log.start_turn()
    log.user("Run both.")
    calls = [log.call("bash", {"command": command}) for command in ("make", "make test")]
    log.flush()
    results = [log.result(call, "boom\n[exit code: 2]") for call in reversed(calls)]
    log.flush()
    log.result(calls[0], "[pruned]", surface_op=log.replace(results[1], results[1]))
    log.call("read", {"file_path": "never/answered.py"})
    log.end_turn()
    log.compact(first, results[0])
    for number in range(9):
        log.exchange(f"question {number}", f"answer {number}")
    return log


@pytest.mark.parametrize("version", [0, 1, 2, 3, 4])
def test_each_kind_of_row_becomes_its_segment(home, data_dir, version):
    eventful(home, version=version)
    report = indexed(data_dir, home)
    assert (report.added, report.warnings, report.errors) == (26, [], [])
    assert bodies(data_dir)[:8] == [
        "Why UTC? 为什么",
        "Think of zones.",
        "Because of **daylight** saving.",
        "Run both.",
        "bash\ncommand: make\n\nboom\n[exit code: 2]",
        "bash\ncommand: make test\n\nboom\n[exit code: 2]",
        "read\nfile_path: never/answered.py",
        "The story so far.",
    ]
    with Memory(data_dir, home) as memory:
        assert {hit.outcome for hit in memory.search("boom").hits} == {"failed"}
        assert memory.search("never").hits[0].outcome == "pending"
    assert indexed(data_dir, home).added == 0


@pytest.mark.parametrize("shape", ["frames", "plain", "one frame", "frames that split rows", "damaged"])
@settings(max_examples=20)
@given(cuts=st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_indexing_in_pieces_equals_indexing_whole(tmp_path_factory, shape, cuts):
    home, pieces, whole = (tmp_path_factory.mktemp(name) for name in ("home", "pieces", "whole"))
    log = eventful(home, plain=shape == "plain")
    data, text = log.path.read_bytes(), encode([{"type": "session", "id": "s1"}, *log.rows])
    if shape == "one frame":
        data = frame(text.replace(b"\n", b" " * 3000 + b"\n"))
    elif shape == "frames that split rows":
        data = b"".join(frame(text[start : start + 700]) for start in range(0, len(text), 700))
    elif shape == "damaged":
        data = data[:900] + b"\xff" * 20 + data[920:]
    log.path.write_bytes(b"")
    for cut in [*sorted(cuts), 1]:
        log.append_bytes(data[log.path.stat().st_size : int(cut * len(data))])
        indexed(pieces, home)
    indexed(whole, home)
    assert contents(pieces) == contents(whole)
    assert "answer 8" in bodies(whole)


def test_only_new_bytes_are_read_from_a_log_that_grew(home, data_dir):
    log = Logbook(home, plain=True)
    for number in range(40):
        log.exchange(prose(500, seed=number))
    indexed(data_dir, home)
    with log.path.open("r+b") as file:  # were the middle read again, this would count as damage
        file.seek(20_000)
        file.write(b"\n\n\n")
    log.exchange("one more")
    report = indexed(data_dir, home)
    assert (report.added, report.parse_fails) == (2, 0)


@pytest.mark.parametrize("change", ["edited in the middle", "shortened", "migrated"])
def test_a_log_that_changed_is_indexed_afresh(home, data_dir, tmp_path, change):
    log = Logbook(home, plain=True, version=3)
    log.exchange(prose(6000))
    size = log.path.stat().st_size
    log.exchange("the obsolete middle", prose(6000, seed=1))
    indexed(data_dir, home)
    if change == "migrated":
        Logbook(home, plain=True, version=4).exchange("a new generation")
    else:
        data = log.path.read_bytes()
        log.path.write_bytes(data[:size] if change == "shortened" else data.replace(b"obsolete", b"replaced"))
        os.utime(log.path, (1, 1))
    indexed(data_dir, home)
    indexed(tmp_path / "clean", home)
    assert contents(data_dir) == contents(tmp_path / "clean")
    assert "the obsolete middle" not in bodies(data_dir)


@pytest.mark.parametrize("stub", ["empty", "header only"])
def test_an_empty_stub_falls_through_to_the_older_generation(home, data_dir, stub):
    Logbook(home, version=3).exchange("kept in v3")
    newer = Logbook(home, version=4)
    if stub == "empty":
        newer.path.write_bytes(b"")
    indexed(data_dir, home)
    assert bodies(data_dir, "intent") == ["kept in v3"]


@given(order=st.permutations(range(4)), absent=st.sets(st.integers(0, 3), max_size=3))
def test_forks_hold_one_copy_whichever_logs_come_and_go(tmp_path_factory, order, absent):
    home, gradual, clean, away = (tmp_path_factory.mktemp(name) for name in ("home", "a", "b", "away"))
    family = [Logbook(home, "parent")]
    family[0].exchange("from the parent")
    for name, parent in [("child", 0), ("grandchild", 1), ("sibling", 0)]:
        family.append(family[parent].fork(name))
        family[-1].exchange(f"from the {name}")
    for log in family:
        log.path.rename(away / log.session)
    for number in order:
        (away / family[number].session).rename(family[number].path)
        indexed(gradual, home)
    for number in absent:
        family[number].path.unlink()
    indexed(gradual, home)
    indexed(clean, home)
    present = [log for number, log in enumerate(family) if number not in absent]
    prompts = {
        row["data"]["content"][0]["text"]
        for log in present
        for row in log.rows
        if row["type"] == "user/message"
    }
    assert sorted(bodies(clean, "intent")) == sorted(prompts)
    assert contents(gradual) == contents(clean)


def test_a_subagent_has_no_intents_but_those_it_inherited(home, data_dir):
    parent = Logbook(home, "parent")
    parent.exchange("typed by a person")
    parent.fork("helper", origin="subagent").exchange("written by the parent model", "the helper's answer")
    parent.path.unlink()
    indexed(data_dir, home)
    assert bodies(data_dir, "intent") == ["typed by a person"]
    assert "the helper's answer" in bodies(data_dir, "conclusion")


def test_the_bar_our_own_replies_and_injected_blocks_are_left_out(home, data_dir):
    log = Logbook(home)
    log.start_turn()
    log.user("[akasha] Memory: 5+ segments", source="runtime-context")
    log.user('before <system-reminder>noise</system-reminder> between <memory uri="x">noise</memory> after')
    log.user("<relevant-memories>only noise</relevant-memories>")
    log.user("what does <system-reminder> mean, or <memory>this</memory>?")
    log.tool("mcp__akasha__search", {"query": "noise"}, "noise")
    log.tool("bash", {"command": 'akasha-session search "noise"'}, "noise")
    log.end_turn()
    indexed(data_dir, home)
    assert bodies(data_dir) == [
        "before\nbetween\nafter",
        "what does <system-reminder> mean, or <memory>this</memory>?",
    ]


def test_a_hosts_own_list_of_injected_blocks_holds_for_other_programs_too(home, data_dir):
    log = Logbook(home)
    log.exchange("one <notes>noise</notes>")
    with Memory(data_dir, home, injected_blocks=["notes"]) as memory:
        memory.index()
    log.exchange("two <notes>noise</notes>")
    indexed(data_dir, home)
    log.exchange("three <notes>wanted</notes>")
    StubHost(data_dir, dsh_home=home).close()  # the host, back on the default list
    assert bodies(data_dir, "intent") == ["one", "two", "three <notes>wanted</notes>"]


def test_an_app_in_the_same_data_directory_leaves_that_list_alone(home, data_dir):
    log = Logbook(home)
    log.exchange("one <notes>noise</notes>")
    with Memory(data_dir, home, injected_blocks=["notes"]) as memory:
        memory.index()
    with StubHost(data_dir) as app:
        app.turn("the app's <notes>own</notes>")
    log.exchange("two <notes>noise</notes>")
    indexed(data_dir, home)
    assert bodies(data_dir, "intent") == ["one", "two", "the app's <notes>own</notes>"]


def test_archived_sessions_stay_indexed_and_are_marked(home, data_dir):
    logs = [Logbook(home, name) for name in ("active", "listed", "moved")]
    for log in logs:
        log.exchange(f"in {log.session}")
    indexed(data_dir, home)
    (home / "storages").mkdir()
    listing = json.dumps({"global": {"archivedSessionIds": ["listed"]}})
    (home / "storages" / "workspace.json").write_text(listing, encoding="utf-8-sig")
    (home / "_archived-sessions" / "batch").mkdir(parents=True)
    shutil.move(logs[2].path.parent, home / "_archived-sessions" / "batch")
    with Memory(data_dir, home) as memory:
        assert memory.index().added == 0
        assert [memory.session(log.session).archived for log in logs] == [False, True, True]
        (home / "storages" / "workspace.json").write_text("{")
        assert "workspace.json" in memory.index().warnings[0]
        assert memory.session("listed").archived


def test_sessions_are_pruned_only_when_their_own_root_shows_them_gone(home, data_dir, tmp_path):
    gone = Logbook(home, "same-id")
    gone.exchange("in the first home")
    Logbook(tmp_path / "other", "same-id").exchange("in the second home")
    indexed(data_dir, home)
    assert indexed(data_dir, tmp_path / "other").pruned == 0
    (home / "sessions").rename(home / "unmounted")
    assert indexed(data_dir, home).pruned == 0
    (home / "unmounted").rename(home / "sessions")
    gone.path.unlink()
    assert indexed(data_dir, home).pruned == 1
    assert bodies(data_dir, "intent") == ["in the second home"]


def test_an_explicit_home_beats_the_environment_and_blank_variables_are_unset(home, tmp_path, monkeypatch):
    Logbook(home).exchange("explicit")
    Logbook(tmp_path / "env").exchange("from the environment")
    monkeypatch.setenv("DSH_HOME", " ")
    monkeypatch.setenv("DSH_SESSIONS_DIR", str(tmp_path / "env" / "sessions"))
    indexed(tmp_path / "a", home)
    indexed(tmp_path / "b", None)
    assert bodies(tmp_path / "a", "intent") + bodies(tmp_path / "b", "intent") == [
        "explicit",
        "from the environment",
    ]


def test_a_forgotten_session_stays_out_even_of_a_rebuilt_index(home, data_dir):
    secret, kept = Logbook(home, "secret"), Logbook(home, "kept")
    secret.exchange("zanzibar")
    kept.exchange("harmless")
    log_before = secret.path.read_bytes()
    with Memory(data_dir, home) as memory:
        memory.index()
        assert memory.forget("secret").sessions == ["secret"]
        assert not any(b"zanzibar" in path.read_bytes() for path in data_dir.rglob("*") if path.is_file())
        with pytest.raises(AkashaError, match="session or a scope"):
            memory.forget()
    assert secret.path.read_bytes() == log_before
    secret.exchange("zanzibar again")
    (data_dir / "index.db").unlink()
    indexed(data_dir, home)
    assert bodies(data_dir, "intent") == ["harmless"]


def test_forgetting_names_the_forks_that_keep_copies(home, data_dir):
    parent = Logbook(home, "parent")
    parent.exchange("shared")
    parent.fork("child")
    with Memory(data_dir, home) as memory:
        assert memory.forget("parent").forks == ["child"]


def test_a_time_limit_leaves_the_rest_for_the_next_run(home, data_dir):
    log = Logbook(home)
    for number in range(25):
        log.exchange(f"question {number}", "filler " * 30_000)
    with Memory(data_dir, home) as memory:
        first, rest = memory.index(seconds=0), memory.index()
    assert (first.complete, rest.complete, first.added + rest.added) == (False, True, 50)


def test_logs_that_another_process_indexes_meanwhile_do_not_lower_the_count_of_unchanged(home, data_dir):
    Logbook(home, "old").exchange("known")
    with Memory(data_dir, home) as memory, Memory(data_dir, home) as other:
        memory.index()
        for session in "ab":
            Logbook(home, session).exchange(f"new in {session}")
        assert memory.index(progress=lambda _: other.index()).unchanged == 1


@pytest.mark.parametrize("partner_starts", [True, False])
def test_a_first_index_shared_with_a_second_process_is_the_same(home, tmp_path, monkeypatch, partner_starts):
    for number in range(3):
        eventful(home, session=f"s{number}").fork(f"fork{number}").append_bytes(b"damage")
    alone = indexed(tmp_path / "alone", home)
    monkeypatch.setattr("akasha_session.index.partner._WORTH_A_PARTNER_BYTES", 0)
    monkeypatch.setattr("akasha_session.index.partner._HEAD_START_BYTES", 0)
    if not partner_starts:
        monkeypatch.setenv("PYTHONHOME", str(tmp_path / "nowhere"))
    shared = indexed(tmp_path / "shared", home)
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")
    assert (shared.added, shared.indexed, shared.frame_fails) == (alone.added, 6, 3)
    assert sorted(shared.warnings) == sorted(alone.warnings)


@posix_only
def test_our_files_are_private(stub_host):
    stub_host.turn("hello", "hi")
    data_dir = stub_host.akasha.settings.data_dir
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [data_dir, *data_dir.rglob("*")]}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_large_home_still_notices_every_kind_of_change(home, data_dir, monkeypatch):
    monkeypatch.setattr("akasha_session.sources.dsh.layout._MANY_LOGS", 1)
    grown, gone, _ = logs = [Logbook(home, session) for session in ("grown", "gone", "migrated")]
    for log in logs:
        log.exchange(f"old {log.session}", "")
    indexed(data_dir, home)
    grown.exchange("more", "")
    shutil.rmtree(gone.path.parent)
    for session in "migrated", "new":
        Logbook(home, session, version=5).exchange(f"newer {session}", "")
    indexed(data_dir, home)
    assert sorted(bodies(data_dir)) == ["more", "newer migrated", "newer new", "old grown"]
