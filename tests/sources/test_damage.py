"""Logs that the host would refuse, and what is recovered from each."""

import io
import itertools
import random
import shutil

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.sources import lines
from support.logbook import Logbook, encode, frame
from support.processes import posix_only, run_python
from support.stores import bodies, contents, indexed

PROMPTS = ["first", "second", "third"]


def three_turns(home, **options):
    """A log, and the offset at which each of its turns begins."""
    log, offsets = Logbook(home, **options), []
    for prompt in PROMPTS:
        offsets.append(log.path.stat().st_size)
        log.exchange(prompt)
    return log, offsets


def decoded(log):
    return zstandard.ZstdDecompressor().stream_reader(log.path.read_bytes(), read_across_frames=True).read()


def without_revision(data_dir):
    store = contents(data_dir)
    return store | {"sessions": [row[:-1] for row in store["sessions"]]}


def test_a_torn_frame_is_indexed_once_when_the_host_has_rewritten_it(home, data_dir):
    log, offsets = three_turns(home)
    whole = log.path.read_bytes()
    log.path.write_bytes(whole[:-9])
    assert indexed(data_dir, home).frame_fails == 0
    assert bodies(data_dir, "intent") == PROMPTS[:2]
    log.path.write_bytes(whole[: offsets[2]] + frame(encode(log.rows[-6:-3])) + frame(encode(log.rows[-3:])))
    assert indexed(data_dir, home).added == 2
    assert bodies(data_dir, "intent") == PROMPTS


def overtaken(monkeypatch, write, *, before_read):
    """Have the host write just before one of our reads of a log, and give the count of those reads."""
    reads = itertools.count()

    class File(io.FileIO):
        def readinto(self, buffer):
            if next(reads) == before_read:
                write()
            return super().readinto(buffer)

    monkeypatch.setattr(lines, "open_log", lambda path: io.BufferedReader(File(path)))
    return reads


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("end", ["whole", "half written", "torn, and then replaced"])
def test_nothing_is_lost_whenever_the_host_writes_while_we_read(home, tmp_path, monkeypatch, end, plain):
    log, offsets = three_turns(home, plain=plain)
    whole, cut = log.path.read_bytes(), offsets[1]
    row = encode([{"type": "request/header", "data": {"header": random.Random(1).randbytes(400).hex()}}])
    torn = (row if plain else frame(row))[:-9]
    before = whole[:cut] + {"whole": b"", "half written": whole[cut : cut + 40]}.get(end, torn)

    def write():
        with log.path.open("r+b") as file:
            file.truncate(file.seek(cut))
            file.write(whole[cut:])

    for moment in itertools.count():
        log.path.write_bytes(before)
        data_dir = tmp_path / f"data{moment}"
        with monkeypatch.context() as patch:
            reads = overtaken(patch, write, before_read=moment)
            warnings = indexed(data_dir, home).warnings
        if next(reads) <= moment:
            break
        assert warnings + indexed(data_dir, home).warnings == [], moment
        assert bodies(data_dir, "intent") == PROMPTS, moment
    assert moment > 1


@pytest.mark.parametrize(
    "at", [0, 4, 7, 8, 60, -2], ids=["magic", "header", "size", "bigger-size", "body", "checksum"]
)
def test_a_corrupt_frame_costs_only_its_own_rows(home, data_dir, at):
    log, offsets = three_turns(home)
    data = bytearray(log.path.read_bytes())
    data[offsets[1 + (at < 0)] + at] ^= 0x0F
    log.path.write_bytes(data)
    report = indexed(data_dir, home)
    assert (bodies(data_dir, "intent"), report.frame_fails) == (["first", "third"], 1)
    assert "is damaged" in report.warnings[0]


def test_a_corrupt_last_frame_is_counted_once(home, data_dir):
    log, _ = three_turns(home)
    log.path.write_bytes(log.path.read_bytes()[:-4] + b"oops")
    assert indexed(data_dir, home).frame_fails == 1
    log.exchange("fourth")
    with Memory(data_dir, home) as memory:
        memory.index()
        assert memory.stats().frame_fails == 1
    assert bodies(data_dir, "intent") == ["first", "second", "fourth"]


@pytest.mark.parametrize(
    "line", [b"not json\n", b"[1, 2]\n", b"\xff\xfe\n", b'{"type":"user/mess', b"\0" * 99]
)
def test_a_corrupt_line_costs_only_itself(home, data_dir, line):
    log = Logbook(home, plain=True)
    log.exchange("before")
    log.append_bytes(line)
    log.user("after")
    log.flush()
    assert indexed(data_dir, home).parse_fails == 1
    assert bodies(data_dir, "intent") == ["before", "after"]


def test_a_log_that_lost_its_header_is_named_by_its_folder(home, data_dir):
    log, offsets = three_turns(home, session="a~002Fb")
    log.path.write_bytes(b"?" * offsets[0] + log.path.read_bytes()[offsets[0] :])
    with Memory(data_dir, home) as memory:
        memory.index()
        assert memory.search("third").hits[0].session == "a/b"


def test_one_bad_log_hides_no_other(home, data_dir):
    Logbook(home, "a-noise").path.write_bytes(random.Random(1).randbytes(5000))
    Logbook(home, "b-fine").exchange("still here")
    report = indexed(data_dir, home)
    assert bodies(data_dir, "intent") == ["still here"]
    assert "a-noise" in report.warnings[0]


@pytest.mark.parametrize("starts", [(0, 0, 0), (50, 20, 3), (0, 900, 5000), (700, 706, 712)])
def test_odd_seqs_lose_no_message(home, data_dir, starts):
    log = Logbook(home)
    for log.seq, prompt in zip(starts, PROMPTS, strict=True):
        log.exchange(prompt)
    log.append_bytes(frame(encode(log.rows[-6:])))  # and a turn written twice is still one
    indexed(data_dir, home)
    assert bodies(data_dir, "intent") == PROMPTS


SKIPPABLE = b"\x5e\x2a\x4d\x18\x04\0\0\0" + zstandard.FRAME_HEADER
RLE_NEWLINES = zstandard.FRAME_HEADER + b"\x20\x05" + (5 << 3 | 1 << 1 | 1).to_bytes(3, "little") + b"\n"
RESAVED = {
    "one frame": frame,
    "one frame with its size": zstandard.compress,
    "header sharing a frame": lambda text: frame(text[:600]) + frame(text[600:]),
    "skippable and RLE frames": lambda text: (
        SKIPPABLE + RLE_NEWLINES + frame(text) + RLE_NEWLINES + SKIPPABLE
    ),
    "plain with a BOM": lambda text: b"\xef\xbb\xbf" + text,
    "plain with CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "plain with blank lines": lambda text: text.replace(b"\n", b"\n\n \r\n"),
    "plain with no last newline": bytes.rstrip,
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_log_equals_the_clean_one(home, tmp_path, form):
    log, _ = three_turns(home)
    indexed(tmp_path / "clean", home)
    data = RESAVED[form](decoded(log))
    log.path.unlink()
    (log.path.with_suffix("") if form.startswith("plain") else log.path).write_bytes(data)
    assert indexed(tmp_path / "resaved", home).warnings == []
    assert without_revision(tmp_path / "resaved") == without_revision(tmp_path / "clean")


CAPPED_INDEX = """
    import resource, sys
    from akasha_session import Memory
    resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))
    report = Memory(sys.argv[1], sys.argv[2]).index()
    print(report.frame_fails, report.parse_fails, report.errors)
"""


def append_big_frame(log, pieces):
    with log.path.open("ab") as file, zstandard.ZstdCompressor(level=1).stream_writer(file) as writer:
        for piece in pieces:
            writer.write(piece)


@posix_only
def test_a_frame_of_400_mb_is_read_in_bounded_memory(home, data_dir):
    log = Logbook(home)
    filler = encode([{"type": "request/header", "seq": 0, "data": {"header": "x" * (1 << 20)}}])
    log.user("at the very end")
    append_big_frame(log, [filler] * 400 + [encode(log.rows)])
    assert run_python(CAPPED_INDEX, data_dir, home) == "0 0 []\n"
    assert bodies(data_dir) == ["at the very end"]


@posix_only
def test_a_frame_that_inflates_to_gigabytes_is_refused(home, data_dir):
    log = Logbook(home)
    log.exchange("before")
    block = (zstandard.BLOCKSIZE_MAX << 3 | 1 << 1).to_bytes(3, "little") + b"x"
    log.append_bytes(zstandard.FRAME_HEADER + b"\x00\x58" + block * 400_000 + b"\x01\0\0")  # 52 GB
    log.exchange("after")
    assert run_python(CAPPED_INDEX, data_dir, home) == "1 0 []\n"
    assert bodies(data_dir, "intent") == ["before", "after"]


@posix_only
def test_a_row_past_the_limit_is_counted_as_lost(home, data_dir):
    log = Logbook(home)
    append_big_frame(log, [b"x" * (1 << 20)] * 500 + [b"\n"])
    log.exchange("after")
    assert run_python(CAPPED_INDEX, data_dir, home) == "0 1 []\n"
    assert bodies(data_dir, "intent") == ["after"]


def test_a_row_of_many_mb_keeps_its_head_and_tail_and_states_the_cut(home, data_dir):
    Logbook(home).exchange("alpha " + "filler " * 1_000_000 + "omega")
    indexed(data_dir, home)
    [body] = bodies(data_dir, "intent")
    assert body.startswith("alpha") and body.endswith("omega") and "characters cut]" in body
    assert 64 * 1024 < len(body) <= 256 * 1024


@pytest.mark.parametrize("odd", ["\ud83d", "\0", "\u2028"], ids=["surrogate", "nul", "line separator"])
def test_the_text_around_an_odd_character_is_found(home, data_dir, odd):
    log = Logbook(home)
    log.exchange(f"walrus{odd}narwhal")
    log.tool("write", {"content": f"heron{odd}egret"}, "done")
    log.flush()
    with Memory(data_dir, home) as memory:
        assert memory.index().warnings == []
        assert [len(memory.search(word).hits) for word in ("walrus", "narwhal", "heron", "egret")] == [1] * 4


def test_a_newer_format_is_read_as_far_as_it_is_known_with_one_warning(home, data_dir):
    logs = [Logbook(home, name, version=5, novelty=True) for name in "ab"]
    for log in logs:
        for _ in range(2):
            log.event("hologram/shown", {"message": "a string here", "turn": [1]})
        log.user(f"known in {log.session}")
        log.rows[-1]["data"] |= {"usage": "new shape", "extra": {}}
        log.flush()
    report = indexed(data_dir, home)
    assert (bodies(data_dir), report.parse_fails) == (["known in a", "known in b"], 0)
    assert ["v5" in report.warnings[0], "hologram/shown" in report.warnings[1], len(report.warnings)] == [
        1,
        1,
        2,
    ]
    logs[0].event("hologram/shown", {})
    logs[0].flush()
    assert indexed(data_dir, home).warnings == []


def test_spellings_of_a_windows_path_are_one_project(home, data_dir):
    for name, cwd in [("a", "C:\\a"), ("b", "c:/a"), ("c", "c:/A/")]:
        Logbook(home, name, cwd=cwd).exchange("hello")
    with Memory(data_dir, home) as memory:
        memory.index()
        assert memory.stats().projects == 1


MUTATIONS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=12)), min_size=1, max_size=5
)


@settings(max_examples=150)
@given(mutations=MUTATIONS, plain=st.booleans())
def test_mutated_bytes_never_break_the_reader(tmp_path_factory, mutations, plain):
    home = tmp_path_factory.mktemp("home")
    log, _ = three_turns(home, plain=plain)
    data = bytearray(log.path.read_bytes())
    for place, length, replacement in mutations:
        start = int(place * len(data))
        data[start : start + length] = replacement
    log.path.write_bytes(data + b"\n" * plain)
    log.exchange("written after the damage")
    assert indexed(home / "data", home).errors == []
    assert "written after the damage" in bodies(home / "data")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.just(10**30)
    | st.floats(allow_nan=False)
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "kind"]), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.data())
def test_a_field_of_any_shape_never_breaks_the_reader(tmp_path_factory, data):
    home = tmp_path_factory.mktemp("home")
    log = Logbook(home)
    log.compact(*log.exchange("hello", "hi", "hm"))
    log.tool("bash", {"command": "ls"}, "files")
    holder = data.draw(st.sampled_from(log.rows))
    while isinstance(holder[key := data.draw(st.sampled_from(list(holder)))], dict) and data.draw(
        st.booleans()
    ):
        holder = holder[key]
    holder[key] = data.draw(JSON)
    log.unwritten = list(log.rows)
    log.exchange("written after the damage")
    assert indexed(home / "data", home).errors == []
    assert "written after the damage" in bodies(home / "data")


def test_two_different_logs_with_one_id_are_both_indexed(home, data_dir):
    log = Logbook(home)
    log.exchange("hello", "")
    shutil.copytree(log.path.parent, home / "sessions" / "--other--" / "s1")
    assert indexed(data_dir, home).warnings == []
    Logbook(home).exchange("another", "")
    [warning] = indexed(data_dir, home).warnings
    assert "--other--" in warning and "--project--" in warning
    assert sorted(bodies(data_dir)) == ["another", "hello"]
    assert indexed(data_dir, home).unchanged == 2
