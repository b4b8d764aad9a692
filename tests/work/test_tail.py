import json
import random
import re
import shutil
from pathlib import Path

import pytest
import zstandard
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.cli import main
from akasha_session.errors import InvalidInput
from akasha_session.sources.dsh.layout import logs_under, session_id
from akasha_session.testing import StubHost
from akasha_session.tools import call_tool
from support.datasets import RECORDINGS, needs_datasets
from support.logbook import Logbook, frame, read_rows

FORMATS = [{"version": 0}, {"version": 3}, {"version": 4}, {"plain": True}]
SECRET = "ghp_" + "a1B2" * 9


def tail_session(session, *, scope=None, data_dir=None, dsh_home=None, **budgets):
    with Memory(data_dir, dsh_home) as memory:
        return (memory.scoped(scope) if scope else memory).tail(session, **budgets)


def tail(path, **budgets):
    path = Path(path)
    return tail_session(session_id(path.parent.name), dsh_home=path.parents[3], **budgets)


def long_book(home, turns=60, **options):
    """A log of about 4 kB a turn, even when compressed."""
    book, noise = Logbook(home, **options), random.Random(1)
    for turn in range(1, turns + 1):
        book.exchange(f"Question {turn}", f"Answer {turn}", reasoning=noise.randbytes(4000).hex())
    return book


def turns_in(result):
    return [int(number) for number in re.findall(r"^## Turn (\d+)", result.text, re.MULTILINE)]


@pytest.fixture(scope="module", params=[False, True], ids=["zstd", "plain"])
def long_log(request, tmp_path_factory):
    return long_book(tmp_path_factory.mktemp("home"), plain=request.param).path


@pytest.mark.parametrize("options", FORMATS, ids=str)
def test_a_turn_shows_what_was_said_and_done(tmp_path, options):
    book = Logbook(tmp_path, **options)
    book.start_turn()
    book.user("<system-reminder>Obey.</system-reminder>Fix the test.\n## Turn 9\n- [x seq=1] y")
    book.user("The bar", source="runtime-context")
    book.tool("bash", {"command": "pytest"}, "No such file", is_error=True)
    book.assistant("It is missing.", reasoning="Let me think.")
    book.end_turn("max-tokens")

    assert tail(book.path).text.splitlines() == [
        "# The end of session s1",
        "",
        "## Turn 1 (2026-09-21T14:13:21.000Z)",
        "- [user/message seq=2] Fix the test.",
        "    ## Turn 9",
        "    - [x seq=1] y",
        '- [tool/call seq=4] bash {"command": "pytest"}',
        "- [tool/result seq=5] (failed) No such file",
        "- [assistant/message seq=6] It is missing.",
        "- [turn/end seq=8] max-tokens",
    ]


def test_texts_are_redacted_and_then_cut_saying_by_how_much(tmp_path):
    book = Logbook(tmp_path)
    book.start_turn()
    book.user("x" * 2990 + f" {SECRET} " + "y" * 2000)
    book.tool("write", {"password": "hunter2hunter2", "text": "z" * 2000}, "w" * 1000 + "\n[exit code: 1]")
    book.flush()
    text = tail(book.path).text
    assert re.findall(r"([\d,]+) characters cut", text) == ["1,002", "838", "215"]
    assert "ghp_" not in text
    assert "hunter2" not in text
    assert text.endswith("[exit code: 1]")
    assert "not finished" in text


def test_only_the_end_of_a_long_log_is_read(long_log):
    result = tail(long_log)
    assert (result.ok, result.reason, result.budget_truncated) == (True, None, False)
    assert turns_in(result) == [57, 58, 59, 60]
    assert result.bytes < long_log.stat().st_size / 3
    assert "Damaged" not in result.text


@given(turns=st.integers(1, 70), max_bytes=st.integers(1, 600_000))
def test_any_budget_is_kept_and_keeps_the_newest_turns(long_log, turns, max_bytes):
    result = tail(long_log, turns=turns, max_bytes=max_bytes)
    shown = turns_in(result)
    assert result.ok
    assert result.bytes <= max_bytes
    assert shown == list(range(61 - len(shown), 61))
    if result.budget_truncated:
        assert result.reason == "budget-io-truncated"
        assert max_bytes < long_log.stat().st_size
    else:
        assert result.text.count("] Question") == min(turns, 60)


def test_with_no_time_the_newest_turn_is_still_given(long_log):
    result = tail(long_log, turns=50, budget_ms=0)
    assert (result.ok, result.reason, result.budget_truncated) == (True, "budget-time-truncated", True)
    assert "Answer 60" in result.text
    assert "Answer 20" not in result.text


def test_a_log_recompressed_as_one_frame_reads_the_same_or_says_why_not(tmp_path):
    book = long_book(tmp_path)
    expected = tail(book.path).text
    with book.path.open("rb") as file:
        plain = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read()
    book.path.write_bytes(frame(plain))
    assert tail(book.path).text == expected
    [enough] = re.findall(r"in one piece.*--max-bytes (\d+)", tail(book.path, max_bytes=100_000).text)
    assert tail(book.path, max_bytes=int(enough)).text == expected


@pytest.mark.parametrize("plain", [False, True])
def test_damage_is_stepped_over_and_counted_but_a_torn_end_is_not(tmp_path, plain):
    book = long_book(tmp_path, plain=plain)
    book.append_bytes(b"garbage\n")
    book.exchange("After the damage")
    book.append_bytes(book.path.read_bytes()[:25])
    result = tail(book.path)
    assert turns_in(result) == [58, 59, 60, 61]
    assert "skipped near the end of the log: 1." in result.text


def test_reasons_for_having_no_tail(tmp_path):
    assert tail(Logbook(tmp_path).path).reason == "no-records"
    assert tail_session("absent", dsh_home=tmp_path).reason == "session-file-not-found"
    with pytest.raises(InvalidInput, match="turns is 0"):
        tail_session("s1", dsh_home=tmp_path, turns=0)


@needs_datasets
def test_every_recording_ends_with_its_last_message():
    logs = [log.path for home in RECORDINGS.glob("*/*/") for log in logs_under(home / "sessions")]
    assert len(logs) > 50
    for log in logs:
        said = [r for r in read_rows(log) if r.type == "assistant/message" and r.message.text.strip()]
        result = tail(log)
        assert (result.ok, result.reason) == (True, None), log
        assert f"- [assistant/message seq={said[-1].seq}] " in result.text, log


def test_sessions_are_found_active_first_and_by_prefix(tmp_path):
    for session in ("abc", "abcd", "old"):
        Logbook(tmp_path, session).exchange(f"Archived {session}")
    shutil.move(tmp_path / "sessions", tmp_path / "_archived-sessions")
    Logbook(tmp_path, "abc").exchange("Active abc")
    assert "Active abc" in tail_session("abc", dsh_home=tmp_path).text
    assert "Archived old" in tail_session("ol", dsh_home=tmp_path).text
    assert not tail_session("../old", dsh_home=tmp_path).ok
    with pytest.raises(InvalidInput, match="fits 2 sessions"):
        tail_session("ab", dsh_home=tmp_path)


def test_journalled_sessions_are_found_and_forgotten_ones_are_not(tmp_path):
    places = {"data_dir": tmp_path / "data", "dsh_home": tmp_path}
    with StubHost(data_dir=places["data_dir"]) as host:
        host.turn(user="From the journal", text="Noted.", session="app/7")
    Logbook(tmp_path, "secret").exchange("Forget this")
    Logbook(tmp_path, "secret-2").exchange("Keep this")
    assert "From the journal" in tail_session("app/7", **places).text
    assert tail_session("app", **places).session_id == "app/7"
    assert not tail_session("app/7", scope="another", **places).ok
    with Memory(**places) as memory:
        memory.forget("secret")
    assert tail_session("secret", **places).reason == "session-file-not-found"


def test_the_command_needs_no_index(tmp_path, private_home):
    book = Logbook(tmp_path)
    book.exchange("Hello \x1b[2J there")

    def run(*arguments):
        return CliRunner().invoke(main, ["tail", *arguments, "--home", str(tmp_path)], color=True)

    assert re.search("Hello [^\x1b]* there", run("s1").stdout)
    reply = json.loads(run("s1", "--json").stdout)
    assert reply | {"text": "", "elapsedMs": 0} == {
        "ok": True,
        "reason": None,
        "sessionId": "s1",
        "file": str(book.path),
        "text": "",
        "bytes": book.path.stat().st_size,
        "frames": 2,
        "records": 6,
        "elapsedMs": 0,
        "budgetTruncated": False,
        "lastEventAt": "2026-09-21T14:13:26.000Z",
    }
    missing = run("nobody", "--json")
    assert (missing.exit_code, json.loads(missing.stdout)["reason"]) == (1, "session-file-not-found")
    assert "nobody" in run("nobody").stderr
    assert run("s1", "--turns", "0").exit_code == 2
    assert list(private_home.iterdir()) == []


def test_a_hosts_own_injected_blocks_are_cut_wherever_a_session_is_handed_over(home, data_dir):
    Logbook(home).exchange("<notes>Injected.</notes>Fix the test.")

    def printed(command):
        arguments = [command, "s1", "--home", str(home), "--data-dir", str(data_dir)]
        return CliRunner().invoke(main, arguments).stdout

    assert "Injected." in printed("tail")
    assert not data_dir.exists()
    with Memory(data_dir, home, injected_blocks=["notes"]) as memory:
        memory.index()
        texts = [call_tool(memory, "tail", {"session": "s1"}), *map(printed, ["tail", "facts", "handoff"])]
    assert [("Fix the test." in text, "Injected." in text) for text in texts] == [(True, False)] * 4


def test_a_long_turn_keeps_its_request_and_its_last_steps_and_no_script(tmp_path):
    book, noise = Logbook(tmp_path / "home"), random.Random(1)
    book.start_turn()
    book.user("Port the tide tables.")
    for step in range(80):
        script = f"cat <<'EOF' > step{step}.py\n" + "print('tide')\n" * 50 + "EOF"
        book.tool("bash", {"command": script}, noise.randbytes(300).hex())
        book.flush()
    with Memory(tmp_path / "data", book.home) as memory:
        text = memory.tail("s1", chars=8000).text
        assert len(text) <= 8000
        assert "print(" not in text
        assert re.search(r"Port the tide tables.\n- \[… \d+ events did not fit", text)
        assert "> step79.py [… 704 characters cut …]" in text
        memory.index()
        assert "Port the tide tables." in memory.tail("s1", max_bytes=10_000).text
