"""DSH's vocabulary beyond prompts, replies and calls."""

import json
import os
import shutil
import sys

import pytest

from akasha_session import Memory
from support.logbook import Logbook, text_blocks
from support.stores import files_holding, found

RECALL = "<past-data-0a1b2c3d4e5f> Records of the past.\nthe quokka queue\n</past-data-0a1b2c3d4e5f>"


@pytest.fixture
def log(home):
    log = Logbook(home)
    log.start_turn()
    return log


@pytest.fixture
def indexed(home, data_dir, log):
    with Memory(data_dir, home) as memory:

        def indexed():
            log.end_turn()
            memory.index()
            assert memory.check().problems == []
            return memory

        yield indexed


def run_code(log, inner, returned):
    root = log.call("run_code", {"code": "..."})
    for number, (name, arguments, text) in enumerate(inner):
        call = {"rootCallId": root, "subCallId": f"{root}:{number}", "name": name, "arguments": arguments}
        log.event("tool/ptc-dispatch", call | {"content": text_blocks(text), "isError": False})
    log.result(root, returned)


def test_inner_calls_are_actions_of_their_own(log, indexed):
    run_code(
        log,
        [("bash", {"command": "make"}, "no rule\n[exit code: 2]"), ("read", {"path": "a.py"}, "x")],
        "done",
    )
    memory = indexed()
    assert [(s.tool, s.outcome, s.exit_code, s.files) for s in memory.segments("s1")] == [
        ("run_code", "ok", None, ()),
        ("bash", "failed", 2, ()),
        ("read", "ok", None, ("a.py",)),
    ]
    assert [call.name for message in memory.derive_messages("s1") for call in message.tool_calls] == [
        "run_code"
    ]


@pytest.mark.parametrize("returned", [RECALL, '["the quokka queue"]'])
def test_our_own_reply_is_not_indexed_however_the_code_returns_it(log, indexed, data_dir, returned):
    run_code(log, [("mcp__akasha__search", {"query": "billing"}, RECALL)], returned)
    run_code(log, [], "a later result")
    assert indexed().search("later").hits
    assert files_holding(data_dir, "quokka") == []


def test_a_goal_and_a_late_answer_are_the_persons_words_once(log, indexed):
    for phase in "active", "paused", "complete":
        log.event("goal/change", {"goal": {"id": "g", "objective": "Move the axolotl", "phase": phase}})
        log.user('<goal_round>Objective: "Move the axolotl"</goal_round>', "goal")
    log.user(
        json.dumps({"answers": [{"id": "q", "selected": ["Yes"], "custom": "the lemur"}]}),
        "user-question-reply",
    )
    assert [s.text for s in indexed().segments("s1", kind="intent")] == ["Move the axolotl", "Yes\nthe lemur"]


def test_a_session_that_moved_is_in_both_projects(log, indexed):
    log.event("working-directory/change", {"cwd": "/srv/blog"})
    log.user("ibis")
    memory = indexed()
    assert [len(memory.search("ibis", project=name).hits) for name in ("demo", "blog", "shop")] == [1, 1, 0]
    assert memory.session("s1").cwd == "/srv/blog"


def test_a_subagent_has_a_title_and_a_task_and_its_parent_its_report(home, log, indexed):
    child = Logbook(home, "child", parentSession="s1", origin="subagent")
    child.event("subagent/descriptor", {"label": "Find station files"})
    child.exchange("Look for the tide stations.", "There are none.")
    log.user("There are none.", "subagent-settled")
    memory = indexed()
    assert [s.title for s in memory.sessions(parent="s1").rows] == ["Find station files"]
    for session, text in ("child", "Look for the tide stations."), ("s1", "There are none."):
        first = memory.segments(session)[0]
        assert (first.kind, first.tool, first.text) == ("action", "subagent", text)


def test_tokens_are_counted_once_however_many_forks_hold_them(home, log, indexed):
    usage = {"inputTokens": 5, "outputTokens": 1, "cacheReadTokens": 900, "cacheWriteTokens": 30}
    message = {"id": "m", "role": "assistant", "content": text_blocks("Hello.")}
    log.event(
        "assistant/message", {"turn": 1, "step": 1, "message": message, "usage": usage}, surfaceOp="append"
    )
    memory = indexed()
    for name in "ab":
        log.fork(name).exchange("more")
    memory.index()
    counts = {s.id: (s.input_tokens, s.cache_read_tokens) for s in memory.sessions().rows}
    assert counts == {"s1": (5, 900), "a": (100, 0), "b": (100, 0)}
    [day] = memory.activity()
    assert (day.turns, day.input_tokens, day.cache_write_tokens, day.source) == (3, 205, 30, "dsh")
    shutil.rmtree(log.path.parent)
    memory.index()
    assert memory.activity() == [day]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_a_folder_whose_name_is_not_utf_8_hides_no_log(home, data_dir):
    for session in "good", "odd":
        Logbook(home, session).exchange("heron")
    (odd := home / "sessions" / os.fsdecode(b"caf\xe9")).mkdir()
    (home / "sessions" / "--project--" / "odd").rename(odd / "odd")
    assert sorted(found(data_dir, "heron", home)) == ["good", "odd"]
    with Memory(data_dir, home) as memory:
        assert memory.index().unchanged == 2 and memory.transcript("odd")
