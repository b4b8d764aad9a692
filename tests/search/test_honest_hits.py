"""What a result says about how well it answers, and the filters on tool calls."""

import pytest

from akasha_session.errors import InvalidInput
from support.logbook import Logbook


def subagent(home, name="sub"):
    return Logbook(home, name, origin="subagent", parentSession="main", delegationDepth=1)


def test_hits_with_only_a_part_of_the_query_say_so(tmp_path, search):
    Logbook(tmp_path, "folder").exchange("The tests in billing/ pass, all 4412 of them")
    result = search("BILL-4412")
    assert (result.partial, result.hits[0].missing) == (True, ("BILL-4412",))
    assert "whole query" in result.notes()[0]
    assert search("tests in the ledger").hits[0].missing == ("ledger",)

    Logbook(tmp_path, "ticket").exchange("Closed bill-4412 at last")
    result = search("BILL-4412")
    assert [(hit.session, hit.missing) for hit in result.hits] == [("ticket", ()), ("folder", ("BILL-4412",))]
    assert result.notes() == search("BILL-4412", offset=1).notes() == search("walrus").notes() == []


def test_a_tool_call_with_all_the_words_comes_before_messages_with_one(tmp_path, search):
    Logbook(tmp_path, "one").exchange("Which gauge?", "The tide gauge.")
    Logbook(tmp_path, "other").exchange("And Brest?", "Brest is next.")
    log = Logbook(tmp_path, "both")
    log.start_turn()
    log.tool("bash", {"command": "make"}, "At Brest there is a faulty old gauge, which reads too high.")
    log.end_turn()
    assert search("gauge Brest").hits[0].session == "both"


@pytest.mark.parametrize(("name", "bare"), [("C++", "C"), ("C#", "C"), (".NET", "net"), ("--force", "force")])
def test_signs_tell_names_apart(tmp_path, search, name, bare):
    Logbook(tmp_path, "bare").exchange(f"Use {bare}")
    assert search(name).partial
    Logbook(tmp_path, "signed").exchange(f"With {name} we count each cent, and with {bare} too")
    result = search(name)
    assert [(hit.session, hit.missing) for hit in result.hits] == [("signed", ()), ("bare", (name,))]
    assert [result.hits[0].snippet[start:end] for start, end in result.hits[0].highlights] == [name]


@pytest.mark.parametrize("query", ["BILL-4412", "rounding", "rounding walrus"])
def test_subagents_work_is_included_when_only_they_have_it(tmp_path, search, query):
    Logbook(tmp_path, "main").exchange("Look into billing/")
    subagent(tmp_path).exchange("go", "BILL-4412 is a rounding fault")
    result = search(query)
    assert (result.hits[0].session, result.hits[0].subagent, result.only_in_subagents) == ("sub", True, True)
    assert not result.left_out


def test_a_search_that_reads_too_much_says_that_it_stopped(tmp_path, search):
    log = Logbook(tmp_path)
    for number in range(110):
        log.tool("cat", {}, f"the {number} " * 30_000)
    log.flush()
    result = search('"the ->"')
    assert (result.hits, result.cut_short, len(result.notes())) == ([], True, 1)


CALLS = {
    "edit": ("Edit", {"file_path": "/srv/shop/src/ledger.py"}, "total", False),
    "windows": ("Read", {"file_path": "C:\\shop\\src\\Ledger.py"}, "total", False),
    "shell": ("bash", {"command": "cd /srv/shop &&\nsed -i s/a/b/ ./src/ledger.py"}, "total", True),
    "other": ("Read", {"file_path": "/srv/shop/old_ledger.py"}, "total", True),
    "listing": ("bash", {"command": "ls"}, "total 1\nsrc/ledger.py", False),
}


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ({"file": "ledger.py"}, ["edit", "shell", "windows"]),
        ({"file": "./src/ledger.py"}, ["edit", "shell", "windows"]),
        ({"file": "src/"}, ["edit", "shell", "windows"]),
        ({"file": "/srv/shop/src/ledger.py"}, ["edit", "shell"]),
        ({"file": "lib/ledger.py"}, []),
        ({"file": "%"}, []),
        ({"tool": "read"}, ["other", "windows"]),
        ({"outcome": "failed"}, ["other", "shell"]),
        ({"tool": "bash", "outcome": "OK"}, ["listing"]),
        ({"source": "dsh", "kind": "intent"}, ["talk"]),
        ({"source": "codex"}, []),
    ],
)
def test_filters_on_files_tools_outcomes_and_sources(tmp_path, search, options, found):
    Logbook(tmp_path, "talk").exchange("command: total of src/ledger.py")
    for name, (tool, arguments, result, failed) in CALLS.items():
        log = Logbook(tmp_path, name)
        log.tool(tool, arguments, result, is_error=failed)
        log.flush()
    assert sorted(hit.session for hit in search("total", **options).hits) == found


def test_an_unknown_outcome_is_refused(search):
    with pytest.raises(InvalidInput, match=r"'broken'.*failed"):
        search("total", outcome="broken")


@pytest.mark.parametrize("escape", ["\x1b[2K", "\x1b[?25l", "\x1b(B", "\x1b]0;title\x07", "\x1b[38;5;196m"])
def test_a_terminal_escape_is_no_part_of_a_word(tmp_path, search, escape):
    log = Logbook(tmp_path)
    log.tool("bash", {}, f"ok {escape}compiling")
    log.flush()
    assert search("compiling").hits
    assert not search(f"{escape}compiling").partial
    assert search(f"{escape}compiling").hits
