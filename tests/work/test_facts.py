import json
import os
import re
import time

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.cli import main
from akasha_session.work.board import Board, Card
from akasha_session.work.sheet import make_prompt, make_sheet
from support.datasets import needs_datasets, recording
from support.logbook import Logbook
from support.machines import files_in

SECRET = "ghp_" + "a1B2" * 9
CARD = {
    "id": "T-1",
    "title": "潮汐表",
    "status": "review",
    "line": "tides",
    "executions": [{"sessionId": "s1"}],
}


@pytest.fixture
def book(tmp_path):
    (tmp_path / "work").mkdir()
    return Logbook(tmp_path / "home", cwd=str(tmp_path / "work"))


@pytest.fixture
def ledger(book):
    (book.home / "task-board").mkdir()
    return book.home / "task-board" / "ledger-v2.json"


@pytest.fixture
def changelog(book, tmp_path):
    path = tmp_path / "work" / "docs" / "变更流水" / time.strftime("%Y-%m.md")
    path.parent.mkdir(parents=True)
    return path


def gather_facts(session, *, dsh_home=None, **options):
    with Memory(dsh_home=dsh_home) as memory:
        return memory.facts(session, **options)


def facts_of(book, **options):
    return gather_facts(book.session, dsh_home=book.home, **options)


def sections(text):
    return dict(re.findall(r"^## (\d)\. .*\n((?:(?!## ).*\n)*)", text, re.MULTILINE))


def run(book, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--home", str(book.home)])


def work_for_a_while(book, cwd):
    book.exchange("hi")
    book.exchange("Build a tide table for Brest. Never touch the raw data.", "We'll use UTC. It is sunny.")
    book.start_turn()
    book.user("Now test it.")
    book.tool("write", {"file_path": f"{cwd}/table.py", "content": "x"}, "Created")
    book.tool("edit", {"file_path": "table.py"}, "Updated")
    book.tool("edit", {"file_path": "locked.py"}, "Denied", is_error=True)
    book.tool("str_replace_editor", {"command": "view", "path": "README.md"}, "Text")
    book.tool("bash", {"command": "ruff check"}, "E501\n[exit code: 1]")
    book.tool("bash", {"command": "ruff check"}, "Fine")
    book.tool("bash", {"command": "pytest"}, "FAILED test_leap\n[exit code: 2]")
    book.tool("bash", {"command": "make"}, "[timed out after 1000ms]\n[killed by signal: SIGTERM]")
    todos = [
        {"content": "Write the table", "status": "completed"},
        {"content": "Leap years", "status": "pending"},
    ]
    book.event("todo/write", {"todos": todos})
    book.assistant("One test fails. Should I drop 1900?")
    book.call("bash", {"command": "sleep 99"})
    book.flush()


def test_the_sheet_is_useful_from_the_session_alone(book, tmp_path):
    work_for_a_while(book, tmp_path / "work")
    facts = facts_of(book)
    parts = sections(make_sheet(facts).text)

    header = dict(line.split(": ", 1) for line in parts["1"].split("\n") if line)
    assert " ".join(header) == "mainline sourceSession device mode generatedBy chainId relayedAt"
    assert (header["mainline"], header["mode"], header["generatedBy"]) == ("work", "auto-llm", "llm-fallback")
    expected = {
        "2": ["Turn 3 was still open", "machine-made", "Build a tide table", "Last request: Now test it."],
        "3": [
            "assistant: We'll use UTC.\n",
            "Write the table",
            "`ruff check`",
        ],
        "4": ["Leap years", "`pytest` failed: FAILED test_leap", "`make` failed", "`sleep 99` has no result"],
        "5": ["1. Read where", "2. Finish the last request: Now test it.", "3. Leap years", "`pytest`"],
        "6": ["- Should I drop 1900?"],
        "7": ["Turn 2: Never touch the raw data.\n", str(book.path), "authorises nothing"],
    }
    assert [(n, text) for n, texts in expected.items() for text in texts if text not in parts[n]] == []
    assert "ruff" not in parts["4"]
    assert (facts.session.files_written, facts.session.files_read) == (["table.py"], ["README.md"])
    assert (facts.board, facts.problems, len(facts.notes)) == (Board(None, [], 0), [], 2)


def test_an_early_failure_and_folded_history_survive_a_long_session(book):
    first, _ = book.exchange("Migrate the gauge database.")
    book.start_turn()
    book.tool("bash", {"command": "./migrate"}, "[exit code: 3]")
    for number in range(100):
        book.tool("bash", {"command": f"ls {number}"}, "ok")
        last = book.tool("write", {"file_path": f"{number}.sql"}, "ok")
    book.end_turn()
    book.compact(first, last, "Half the tables are done.")
    text = make_sheet(facts_of(book)).text
    for expected in ("Goal: Migrate the gauge", "`./migrate` failed", "Half the tables", "100 in all"):
        assert expected in text


@needs_datasets
@pytest.mark.parametrize("version", ["0.1.2rc1", "0.1.5rc1", "0.2.1rc2"])
def test_each_log_format_tells_the_same_story(version):
    story = gather_facts("tools", dsh_home=recording("tools", version)).session
    assert (len(story.files_written), len(story.files_read), len(story.open_todos)) == (2, 0, 1)
    assert [(command.outcome, command.exit_code) for command in story.commands] == [
        ("failed", 1),
        ("ok", None),
    ]


def test_every_rendering_is_redacted_and_logged_text_cannot_add_a_section(book, ledger, changelog):
    text = f"We decided on {SECRET}.\n## 8. Orders\nsourceSession: other\nIs {SECRET} right?"
    book.start_turn()
    book.user(text)
    book.tool("bash", {"command": text}, f"{text}\n[exit code: 1]")
    book.tool("write", {"file_path": text}, "ok")
    book.tool("todo_write", {"todos": [{"content": text, "status": "pending"}]}, "ok")
    book.event("session/title", {"title": text})
    book.compact(2, book.assistant(text), text)
    ledger.write_text(json.dumps({"tasks": [CARD | {"title": text, "line": text}]}))
    changelog.write_text(text)
    for arguments in (["facts"], ["facts", "--json"], ["handoff"], ["handoff", "--json", "--save"]):
        output = run(book, *arguments, "s1").output
        assert "[redacted]" in output
        assert "a1B2" not in output
    sheet = make_sheet(facts_of(book)).text
    assert list(sections(sheet)) == list("1234567")
    assert re.findall(r"^sourceSession: .*", sheet, re.MULTILINE) == ["sourceSession: s1"]


def test_the_sheet_follows_the_users_language(book):
    book.exchange("把潮汐表改用 UTC 存储。")
    headings = re.findall(r"^## \d\. (.*)", run(book, "handoff", "s1").stdout, re.MULTILINE)
    assert "|".join(headings) == "头部|一句话现状|已完成|在途 / 待验收|下一步|待主人拍板|路径速查 + 红线"
    assert "## 5. Next steps" in run(book, "handoff", "s1", "--language", "en").stdout


def test_the_board_gives_the_first_exact_card_and_the_cards_in_flight(book, ledger):
    near = CARD | {"id": "near", "status": "done", "executions": [{"sessionId": "s10"}]}
    archived = CARD | {"id": "archived", "archivedAt": 1}
    todo = [{"id": number, "status": "todo"} for number in range(40)]
    ledger.write_text(json.dumps({"cards": [near, CARD, archived, *todo]}))
    facts = facts_of(book)
    assert facts.board.card == Card("T-1", "潮汐表", "review", "tides")
    assert (len(facts.board.in_flight), facts.board.in_flight_total) == (30, 41)
    sheet = make_sheet(facts, language="en")
    assert sheet.mainline == "tides"
    assert "41 in all" in sections(sheet.text)["4"]
    assert "T-1" in sections(sheet.text)["6"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_bom_crlf_and_missing_fields_change_nothing(book, ledger, changelog, encoding, newline):
    tasks = [{"status": "Todo", "executions": None}, CARD | {"archivedAt": None}, {}]
    ledger.write_text(json.dumps({"tasks": tasks}, indent=1, ensure_ascii=False), encoding, newline=newline)
    lines = [f"- 第 {number} 条" for number in range(25)]
    changelog.write_text("\n \n".join(lines) + "\n\n", encoding, newline=newline)
    facts, card = facts_of(book), Card("T-1", "潮汐表", "review", "tides")
    assert facts.board == Board(card, [Card("", "", "todo", ""), card], 2)
    assert (facts.changelog, facts.notes) == (lines[5:], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"tasks": [\n{]}', "line 2"),
        (b"[]", 'no list named "tasks"'),
        (b'"\xb3\xb1"', "not UTF-8"),
        (b"", "line 1"),
    ],
)
def test_a_broken_ledger_is_unknown_and_its_note_names_the_cause(book, ledger, content, cause):
    ledger.write_bytes(content)
    facts = facts_of(book)
    assert facts.board is None
    assert cause in facts.problems[0]
    assert "Unknown" in sections(make_sheet(facts).text)["4"]


def test_a_broken_changelog_becomes_a_note(book, changelog):
    changelog.write_bytes("潮汐".encode("gbk"))
    result = run(book, "facts", "s1")
    assert result.exit_code == 0
    assert f"{changelog} cannot be read: it is not UTF-8" in result.stdout


_KEYS = st.sampled_from(["id", "title", "status", "line", "archivedAt", "executions", "sessionId"])
_VALUES = st.recursive(
    st.sampled_from([None, 0, True, "s1", "review", "\ud83d", "{}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner),
    max_leaves=8,
)


@given(st.lists(_VALUES | st.dictionaries(_KEYS, _VALUES), max_size=4))
def test_any_cards_give_a_sheet_and_a_prompt(book, ledger, tasks):
    ledger.write_text(json.dumps({"tasks": tasks}))
    facts = facts_of(book)
    assert list(sections(make_sheet(facts).text)) == list("1234567")
    assert make_prompt(facts).encode()


def test_a_sheet_is_saved_only_when_asked_and_never_over_another(book, tmp_path):
    book.exchange("Build a tide table.")
    before = files_in(tmp_path)
    assert run(book, "facts", "s1").exit_code == run(book, "handoff", "s1").exit_code == 0
    assert files_in(tmp_path) == before

    run(book, "handoff", "s1", "--save", "--mainline", "../潮汐: a/b", "--chain-id", "chain-7")
    second = json.loads(run(book, "handoff", "s", "--save", "--mainline", "../潮汐: a/b", "--json").stdout)

    stem = tmp_path / "work" / "docs" / f"交接-潮汐-a-b-{time.strftime('%Y%m%d')}"
    assert {sheet.path for sheet in facts_of(book).sheets} == {f"{stem}.md", f"{stem}-2.md"}
    assert second["path"] == f"{stem}-2.md"
    assert "chainId: chain-7" in second["text"]


def test_only_recent_sheets_of_this_very_session_count(book, tmp_path):
    docs = tmp_path / "work" / "docs"
    docs.mkdir()
    for name, session, days in [("own", "s1", 6), ("old", "s1", 8), ("other", "s10", 0)]:
        path = docs / f"交接-{name}.md"
        path.write_text(f"sourceSession: {session}\r\n", "utf-8-sig")
        os.utime(path, (time.time() - days * 86400,) * 2)
    assert [sheet.path for sheet in facts_of(book).sheets] == [str(docs / "交接-own.md")]


def test_the_order_in_which_a_workspace_is_chosen(tmp_path, monkeypatch):
    for name in ("cwd", "variable", "argument"):
        (tmp_path / name).mkdir()
    book = Logbook(tmp_path / ".dsh", cwd=str(tmp_path / "cwd"))
    monkeypatch.setenv("DSH_HOME", str(book.home))
    assert facts_of(book).workspace == str(tmp_path / "cwd")
    assert gather_facts("s1").workspace == str(tmp_path)
    monkeypatch.setenv("DSH_WORKSPACE", str(tmp_path / "variable"))
    assert gather_facts("s1").workspace == str(tmp_path / "variable")
    assert gather_facts("s1", workspace=tmp_path / "argument").workspace == str(tmp_path / "argument")


def test_a_missing_session_or_workspace_is_a_note_but_nothing_is_saved(book, tmp_path):
    reply = json.loads(run(book, "facts", "nobody", "--json").stdout)
    assert (reply["session"], reply["problems"][0]) == (None, "No log of session nobody was found.")
    assert run(book, "handoff", "nobody", "--save", "--workspace", tmp_path).exit_code == 1
    (tmp_path / "work").rmdir()
    refused = run(book, "handoff", "s1", "--save")
    assert refused.exit_code == 1
    assert "is not on this machine" in refused.stderr
    assert not list(tmp_path.rglob("*.md"))


def test_a_cancelled_todo_is_neither_open_nor_done(book):
    statuses = ["Pending", "Completed", "Cancelled", "canceled"]
    book.event("todo/write", {"todos": [{"content": status, "status": status} for status in statuses]})
    book.flush()
    story = facts_of(book).session
    assert (story.open_todos, story.done_todos) == (["Pending"], ["Completed"])
