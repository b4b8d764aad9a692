"""What landing adds, extends and leaves."""

import json
import shutil
import stat
import sys

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.errors import InvalidInput
from akasha_session.landing.land import land
from support.datasets import RECORDINGS, needs_datasets
from support.logbook import Logbook, encode, frame, read_rows
from support.machines import files_in, reasons

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes or flock")


def unpacked(path):
    with path.open("rb") as file:
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read()


def first_frame(path):
    return zstandard.ZstdDecompressor().decompressobj().decompress(path.read_bytes())


def shared_then_grown(desk, laptop, **options):
    """Give both machines a session, then publish one more turn of it from the desk."""
    book = desk.book(**options)
    desk.publish()
    laptop.land()
    book.exchange("One more thing.")
    assert desk.publish().extended == ["s1"]
    return book


def test_two_homes_exchange_sessions_both_ways(machines, tmp_path):
    desk, laptop = machines
    ours, theirs = desk.book("ours", "Store tides in UTC."), laptop.book("theirs", "Calibrate the gauge.")
    assert desk.publish().added == ["ours"]
    assert laptop.publish().added == ["theirs"]
    assert laptop.land().added == ["ours"]
    assert desk.land().added == ["theirs"]
    theirs.path = desk.twin(theirs)
    theirs.exchange("Now the barometer.")
    assert desk.publish().extended == ["theirs"]

    result = laptop.land()

    assert (result.extended, result.merged_count, result.kept_count, result.left) == (["theirs"], 1, 1, [])
    assert laptop.twin(ours).read_bytes() == ours.path.read_bytes()
    with Memory(tmp_path / "data", laptop.home) as memory:
        memory.index()
        assert [memory.search(word).hits[0].session for word in ("UTC", "barometer")] == ["ours", "theirs"]


@needs_datasets
def test_recorded_logs_arrive_byte_for_byte_where_the_host_put_them(machines):
    desk, laptop = machines
    homes = ["0.1.1rc1/chat", "0.1.5rc1/subagent", "0.2.1rc2/odd-names", "0.2.1rc2/fork", "0.2.1rc2/long"]
    for home in homes:
        shutil.copytree(RECORDINGS / home / "sessions", desk.sessions, dirs_exist_ok=True)
    assert desk.publish().left == []
    assert laptop.land().left == []
    logs = [{p: data for p, data in files_in(m.sessions).items() if p.suffix == ".zstd"} for m in machines]
    assert logs[0] == logs[1]


@posix_only
def test_landed_files_have_the_hosts_modes(machines):
    desk, laptop = machines
    log = laptop.twin(shared_then_grown(desk, laptop))
    laptop.land()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (log, *log.parents[:3], laptop.state)]
    assert modes == [0o600, 0o700, 0o700, 0o700, 0o600]


def test_a_diverged_log_is_left_whole_and_listed(machines):
    desk, laptop = machines
    book = shared_then_grown(desk, laptop)
    book.path = laptop.twin(book)
    book.exchange("Something else.")
    before = files_in(laptop.sessions)
    result = laptop.run("land", "--repo", laptop.repo)
    assert result.exit_code == 0
    assert "Left s1 (diverged)" in result.stdout
    assert files_in(laptop.sessions) == before


def test_a_longer_local_log_is_kept(machines):
    desk, _ = machines
    book = desk.book()
    desk.publish()
    book.exchange("Not published yet.")
    before = book.path.read_bytes()
    result = desk.land()
    assert (result.merged_count, result.kept_count, result.left) == (0, 1, [])
    assert book.path.read_bytes() == before


def test_the_same_id_in_another_project_is_not_landed_twice(machines):
    desk, laptop = machines
    desk.book(cwd="/elsewhere")
    laptop.book()
    desk.publish()
    assert reasons(laptop.land()) == {"s1": "diverged"}
    assert [path.name for path in laptop.sessions.iterdir()] == ["--project--"]


@pytest.mark.parametrize(("local", "remote"), [(3, 4), (4, 3)])
def test_another_generation_is_never_landed_over_a_local_one(machines, local, remote):
    desk, laptop = machines
    desk.book(version=remote)
    laptop.book(version=local)
    desk.publish()
    before = files_in(laptop.sessions)
    assert reasons(laptop.land()) == {"s1": "different-generation"}
    assert files_in(laptop.sessions) == before


def test_a_log_of_a_host_that_takes_no_lock_is_added_but_never_replaced(machines):
    desk, laptop = machines
    book = shared_then_grown(desk, laptop, version=0)
    before = laptop.twin(book).read_bytes()
    assert reasons(laptop.land()) == {"s1": "no-host-lock"}
    assert laptop.twin(book).read_bytes() == before


@posix_only
def test_a_locked_session_is_left_and_the_next_run_is_not_skipped(machines):
    import fcntl

    desk, laptop = machines
    log = laptop.twin(shared_then_grown(desk, laptop))
    before = log.read_bytes()
    with log.with_name("session.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert reasons(laptop.land()) == {"s1": "open-in-host"}
    assert log.read_bytes() == before
    assert laptop.land().extended == ["s1"]


@posix_only
def test_a_lock_that_cannot_be_tried_leaves_the_session(machines):
    desk, laptop = machines
    lock = laptop.twin(shared_then_grown(desk, laptop)).with_name("session.lock")
    lock.unlink()
    lock.mkdir()
    assert reasons(laptop.land()) == {"s1": "lock-unavailable"}


def test_archived_sessions_are_skipped(machines):
    desk, laptop = machines
    moved, _, _ = desk.book("moved"), desk.book("listed"), desk.book("wanted")
    desk.publish()
    shutil.copytree(moved.path.parent, laptop.home / "_archived-sessions" / "batch" / "moved")
    (laptop.home / "storages").mkdir()
    listing = {"global": {"archivedSessionIds": ["listed"]}}
    (laptop.home / "storages" / "workspace.json").write_text(json.dumps(listing))
    result = laptop.land()
    assert (result.added, result.skipped_archived_count) == (["wanted"], 2)


@pytest.mark.parametrize("plain_root", [False, True])
def test_logs_are_written_in_the_roots_own_compression(machines, plain_root):
    desk, laptop = machines
    laptop.book("local", plain=plain_root)
    book = shared_then_grown(desk, laptop, plain=not plain_root)
    assert laptop.land().extended == ["s1"]
    (log,) = laptop.sessions.glob("*/s1/*.jsonl*")
    if plain_root:
        assert (log.name, log.read_bytes()) == ("session.v4.jsonl", unpacked(book.path))
    else:
        assert (log.name, unpacked(log)) == ("session.v4.jsonl.zstd", book.path.read_bytes())
        assert first_frame(log).count(b"\n") == 1
    assert laptop.land(skip=False).merged_count == 0


def test_an_empty_root_can_be_told_its_compression_and_a_mixed_one_gets_nothing_new(machines):
    desk, laptop = machines
    desk.book()
    desk.publish()
    laptop.land(compression="none")
    assert [log.name for log in laptop.sessions.rglob("*.jsonl*")] == ["session.v4.jsonl"]
    with pytest.raises(InvalidInput, match="logs of the other kind"):
        laptop.land(compression="zstd", skip=False)
    laptop.book("compressed")
    desk.book("s2")
    desk.publish()
    assert reasons(laptop.land()) == {"s2": "mixed-root"}


def test_a_log_recompressed_as_one_frame_gets_its_header_frame_back(machines):
    desk, laptop = machines
    book = desk.book()
    desk.commit({desk.in_repo(book): frame(unpacked(book.path))})
    laptop.land()
    assert unpacked(laptop.twin(book)) == unpacked(book.path)
    assert first_frame(laptop.twin(book)).count(b"\n") == 1


def test_a_plain_log_that_git_or_an_editor_converted_lands_clean(machines):
    desk, laptop = machines
    book = desk.book(plain=True)
    desk.commit({desk.in_repo(book): b"\xef\xbb\xbf" + book.path.read_bytes().replace(b"\n", b"\r\n\r\n")})
    laptop.land()
    assert laptop.twin(book).read_bytes() == book.path.read_bytes()


@pytest.mark.parametrize("plain", [False, True])
def test_only_whole_frames_travel_and_a_local_torn_end_is_kept_aside(machines, plain):
    desk, laptop = machines
    book = shared_then_grown(desk, laptop, plain=plain)
    whole, log = book.path.read_bytes(), laptop.twin(book)
    row = encode([{"type": "turn/start", "seq": 99, "time": 1, "data": {"turn": 9}}])
    torn = (row if plain else frame(row))[:30]
    desk.commit({desk.in_repo(book): whole + torn})
    log.write_bytes(log.read_bytes() + torn)

    assert laptop.land().extended == ["s1"]

    assert log.read_bytes() == whole
    assert [path.read_bytes() for path in log.parent.glob("*.torn")] == [torn]


def test_a_damaged_log_on_either_side_is_left(machines):
    desk, laptop = machines
    book, bad = shared_then_grown(desk, laptop), desk.book("bad")
    bad.append_bytes(b"garbage")
    bad.exchange("After the damage.")
    desk.commit({desk.in_repo(bad): bad.path.read_bytes()})
    laptop.twin(book).write_bytes(laptop.twin(book).read_bytes() + b"garbage")
    before = files_in(laptop.sessions)
    assert reasons(laptop.land()) == {"s1": "damaged", "bad": "damaged"}
    assert files_in(laptop.sessions) == before


def test_a_header_decides_the_project_folder_and_must_agree_with_the_rest_of_the_path(machines):
    desk, laptop = machines
    books = [
        desk.book("dots", cwd="../../潮 汐"),
        desk.book("nowhere", cwd=None),
        desk.book("renamed", id="../other"),
        desk.book("headless"),
        desk.book("relabelled"),
    ]
    books[3].path.write_bytes(frame(encode(books[3].rows)))
    books[4].path = books[4].path.rename(books[4].path.with_name("session.v3.jsonl.zstd"))
    desk.commit({desk.in_repo(book): book.path.read_bytes() for book in books} | {"sessions/a/b.jsonl": b"x"})

    assert reasons(laptop.land()) == dict.fromkeys(["renamed", "headless", "relabelled"], "invalid")

    landed = {path.relative_to(laptop.sessions).as_posix() for path in laptop.sessions.glob("*/*")}
    assert landed == {"--..-..-~6F6E~0020~6C50--/dots", "_no-cwd/nowhere"}


@posix_only
def test_links_are_followed_on_neither_side(machines, tmp_path):
    desk, laptop = machines
    outside = tmp_path / "outside"
    linked_log, linked_folder = Logbook(outside, "log"), Logbook(outside, "folder")
    desk.book("redirected", cwd="/linked")
    desk.publish()
    (desk.repo / "sessions/--project--/log").mkdir(parents=True)
    (desk.repo / "sessions/--project--/log" / linked_log.path.name).symlink_to(linked_log.path)
    (desk.repo / "sessions/--project--/folder").symlink_to(linked_folder.path.parent)
    desk.commit()
    laptop.sessions.mkdir()
    (laptop.sessions / "--linked--").symlink_to(outside)
    before = files_in(outside)

    assert reasons(laptop.land()) == dict.fromkeys(["log", "folder", "redirected"], "link")

    assert files_in(outside) == before
    assert [path.name for path in laptop.sessions.iterdir()] == ["--linked--"]


@settings(max_examples=20)
@given(st.lists(st.text(max_size=20), min_size=1, max_size=3), st.floats(0, 1), st.booleans(), st.booleans())
def test_any_cut_of_a_log_is_extended_to_the_whole(machines, tmp_path_factory, prompts, cut, ours, theirs):
    desk, _ = machines
    shutil.rmtree(desk.repo / "sessions", ignore_errors=True)
    source = Logbook(desk.repo, cwd="/project", plain=theirs)
    local = Logbook(tmp_path_factory.mktemp("home"), cwd="/project", plain=ours)
    for prompt in prompts:
        source.exchange(prompt)
    for row in source.rows:
        local.append_bytes(encode([row]) if ours else frame(encode([row])))
    local.path.write_bytes(local.path.read_bytes()[: int(local.path.stat().st_size * cut)])

    assert land(desk.repo, dsh_home=local.home).left == []

    assert list(read_rows(local.path)) == list(read_rows(source.path))
