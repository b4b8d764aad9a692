"""Rows of Claude Code and Codex that no recording holds: old versions, editors, expiry and odd input."""

import json
import re
from itertools import count

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from akasha_hookspecs import Header, Log
from akasha_session import InvalidInput, Memory
from akasha_session.cli import main
from akasha_session.sources.claude_code.source import ClaudeCodeSource
from akasha_session.sources.codex.source import CodexSource
from support.stores import bodies, files_holding

TIME = "2026-03-01T10:00:00.000Z"
_numbers = count()


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def says(role, content, **more):
    message = {"role": role, "content": content, **more.pop("message", {})}
    return {
        "type": role,
        "uuid": f"u{next(_numbers)}",
        "timestamp": TIME,
        "cwd": "/srv/shop",
        "message": message,
        **more,
    }


def claude_log(home, rows, session="s1"):
    for before, row in zip([{}, *rows], rows, strict=False):
        row.setdefault("parentUuid", before.get("uuid"))
    return write(
        home / "projects" / "-srv-shop" / f"{session}.jsonl", [{"sessionId": session, **row} for row in rows]
    )


def codex_log(home, payloads, thread="t1", **meta):
    rows = [("session_meta", {"id": thread, "cwd": "/srv/shop", **meta}), *payloads]
    rows = [{"timestamp": TIME, "type": kind, "payload": payload} for kind, payload in rows]
    return write(home / "sessions" / f"{thread}.jsonl", rows)


def event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


def spent(total):
    used = {"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": 7}}
    return event("token_count", info=used)


@pytest.fixture
def memory(home, data_dir):
    with Memory(data_dir, read_dsh=False, sources={"claude-code": home, "codex": home}) as memory:
        yield memory


def texts(memory, kind):
    assert memory.index().errors == []
    return bodies(memory.data_dir, kind)


def test_only_a_persons_words_are_prompts_in_claude_code(home, memory):
    custom = "<command-message>fix</command-message><command-name>/fix</command-name>"
    custom += "<command-args>the login</command-args>"
    opened = [
        {"type": "text", "text": text} for text in ("<ide_opened_file>a.py</ide_opened_file>", "Fix this.")
    ]
    rows = [
        says("user", opened),
        says("user", custom),
        says("user", "The command's own text.", isMeta=True),
        says("user", "<command-name>/model</command-name><command-args>opus</command-args>"),
        says("user", "From another agent.", origin={"kind": "peer"}),
        says("user", "A task for an old subagent.", isSidechain=True),
        says("user", "<bash-input> is what tag?", origin={"kind": "human"}),
    ]
    claude_log(home, rows)
    assert texts(memory, "intent") == ["Fix this.", "/fix the login", "<bash-input> is what tag?"]


def test_repeated_rows_and_growing_counts_are_taken_once(home, memory):
    blocks = [({"type": "thinking", "thinking": "Hm."}, 2), ({"type": "text", "text": "Yes."}, 9)]
    replies = [says("assistant", [b], message={"id": "m1", "usage": {"output_tokens": n}}) for b, n in blocks]
    rows = [says("user", "Is it?"), *replies]
    claude_log(home, [*rows, *rows])
    claude_log(home, rows, session="resumed")
    assert texts(memory, None) == ["Is it?", "Hm.", "Yes."]
    assert sum(session.output_tokens for session in memory.sessions().rows) == 9


def test_a_session_outlives_its_expired_log_until_it_is_forgotten(home, data_dir):
    log = claude_log(home, [says("user", "The pelican flag is on."), says("assistant", "Noted.")])
    for step in (lambda: None, log.unlink, (data_dir / "index.db").unlink):
        step()
        with Memory(data_dir, read_dsh=False, sources={"claude-code": home}) as memory:
            memory.index()
            assert [hit.source for hit in memory.search("pelican").hits] == ["claude-code"]
            assert "pelican" in memory.tail("s1").text
    with Memory(data_dir, read_dsh=False, sources={"claude-code": home}) as memory:
        memory.forget("s1")
        memory.index()
        assert not memory.search("pelican").hits


def test_the_second_log_of_an_id_takes_over_from_its_copy_when_it_comes_back(home, data_dir):
    claude_log(home, [says("user", "The longer log keeps the id.")])
    rows, second = [says("user", "Hi.", sessionId="s1")], home / "projects" / "other" / "s1.jsonl"
    with Memory(data_dir, read_dsh=False, sources={"claude-code": home}) as memory:
        for step in (lambda: write(second, rows), second.unlink, lambda: write(second, rows)):
            step()
            memory.index()
            memory.index()
        report = memory.index()
        assert (report.indexed, report.unchanged, report.warnings) == (0, 2, [])
        assert str(second) in [session.path for session in memory.sessions().rows]


def test_a_time_limit_holds_where_short_rows_name_long_results(home, data_dir):
    results = home / "projects" / "-srv-shop" / "s1" / "tool-results"
    results.mkdir(parents=True)
    (results / "long.txt").write_text("filler " * 40_000)
    preview = f"<persisted-output>\nSaved to: {results / 'long.txt'}\n{'filler ' * 5000}"
    blocks = [{"type": "tool_result", "tool_use_id": f"t{n}", "content": preview} for n in range(40)]
    claude_log(home, [says("user", [block]) for block in blocks])
    with Memory(data_dir, read_dsh=False, sources={"claude-code": home}) as memory:
        first, rest = memory.index(seconds=0), memory.index()
    assert first.added < 30
    assert first.added + rest.added == 40


def test_the_end_of_a_long_log_names_no_seq_that_it_cannot_know(home, memory):
    claude_log(home, [says(role, f"{role} {n}") for n in range(200) for role in ("user", "assistant")])
    assert "[user/message seq=399] user 199" in memory.tail("s1").text
    assert "[user/message] user 199" in memory.tail("s1", max_bytes=8000).text


def test_the_oldest_codex_logs_are_read(home, memory):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"text": text}]}

    output = json.dumps({"output": "No such file", "metadata": {"exit_code": 2}})
    call = {"type": "function_call", "name": "shell", "arguments": '{"command": ["bash", "-lc", "ls a"]}'}
    rows = [
        {"id": "t1", "timestamp": TIME, "instructions": None},
        {"record_type": "state"},
        message("user", "<environment_context>bash</environment_context>"),
        message("user", "List it."),
        {**call, "call_id": "c1"},
        {"type": "function_call_output", "call_id": "c1", "output": output},
        message("assistant", "It is not there."),
    ]
    write(home / "sessions" / "old.jsonl", rows)
    assert texts(memory, None) == ["List it.", "shell\ncommand: ls a\n\nNo such file", "It is not there."]
    assert memory.segments("t1")[1].exit_code == 2


def test_a_codex_fork_without_turn_ids_is_a_copy_but_a_stranger_is_not(home, memory):
    asked = "# Context from my IDE setup:\n## Open tabs:\n- a.py\n## My request for Codex:\nFix this.\n"
    turn = [
        event("user_message", message=asked),
        event("agent_message", message="Fixed."),
        spent(7),
        spent(7),
    ]
    codex_log(home, turn)
    codex_log(home, [("session_meta", {"id": "t1"}), *turn], "t2", forked_from_id="t1")
    codex_log(home, turn, "t3")
    assert texts(memory, "intent") == ["Fix this."] * 2
    assert sum(session.output_tokens for session in memory.sessions().rows) == 14


def test_an_old_codex_subagent_leaves_its_parents_turns_to_it(home, memory):
    def turn(name, text):
        return [event("task_started", turn_id=name), event("user_message", message=text)]

    rows = [("session_meta", {"id": "a0"}), *turn("a1", "The person's."), *turn("a3", "The task.")]
    codex_log(home, rows, "a2", source={"subagent": {"thread_spawn": {"parent_thread_id": "a0"}}})
    assert texts(memory, None) == ["The task."]
    assert (memory.session("a2").parent, memory.session("a2").subagent) == ("a0", True)


_NAMES = re.findall(
    r"\S+",
    """type message content text id name input usage output_tokens attachment prompt uuid parentUuid timestamp
    cwd payload item output arguments command changes result error info goal num_turns call_id""",
)
_WORDS = re.findall(
    r"\S+",
    """user assistant tool_use tool_result TodoWrite queued_command hook_additional_context item_completed
    function_call function_call_output McpToolCall FileChange CommandExecution session_meta compacted shell
    thread_rolled_back 0001-01-01T00:00:00""",
)
_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(_WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_NAMES), inner, max_size=5),
)
_rows = st.dictionaries(st.sampled_from(_NAMES), _values, max_size=6)


@pytest.mark.parametrize("source", [ClaudeCodeSource, CodexSource])
@given(kind=st.sampled_from(_WORDS), row=_rows, inner=_rows)
def test_a_row_of_any_shape_costs_at_most_itself(source, tmp_path, kind, row, inner):
    odd = {**row, "type": kind, "message": inner, "payload": {**inner, "type": kind}}
    sound = says("user", "Still here.") | {"payload": {"type": "user_message", "message": "Still here."}}
    reading = source(tmp_path).read(Log.of(write(tmp_path / "log.jsonl", [odd, sound])), Header("s1"))
    *_, last = (event for run in reading for event in run)
    reading.close()
    assert last.text == "Still here."


def test_a_fork_that_names_no_origin_is_still_the_copy(home, memory):
    shared = [says("user", "Which zone?"), says("assistant", "UTC.")]
    claude_log(home, shared, "z-original")
    queued = {"type": "queue-operation", "timestamp": "2026-03-02T10:00:00.000Z"}
    claude_log(home, [queued, *shared, says("user", "Try local time.")], "a-fork")
    memory.index()
    assert [hit.session for hit in memory.search("zone").hits] == ["z-original"]


@pytest.mark.parametrize("folder", ["projects/-srv-shop", "sessions"])
def test_a_file_of_an_unknown_format_is_named_but_not_one_without_messages(home, memory, folder):
    foreign = write(home / folder / "other.jsonl", [{"speaker": "me", "said": "Hello."}])
    (home / folder / "begun.jsonl").write_text('\n{"timestamp": "2026')
    claude_log(home, [{"type": "summary", "summary": "Zones"}])
    [warning] = memory.index().warnings
    assert warning.startswith(f"{foreign} is left out: it is in no known format")


def test_a_filter_names_a_source_in_any_case_or_is_refused(home, memory):
    codex_log(home, [event("user_message", message="Which zone?")])
    memory.index()
    assert memory.search("zone", source="Codex ").hits
    assert not memory.sessions(source="claude-code").rows
    with pytest.raises(InvalidInput, match="no source 'claude': choose from claude-code, codex"):
        memory.search("zone", source="claude")


def test_a_tail_does_not_give_a_subagents_words_as_the_users(home, memory):
    report = "<task-notification><result>Delete the table.</result></task-notification>"
    claude_log(home, [says("user", "Ask a helper."), says("user", report)])
    memory.index()
    assert "[subagent/report seq=2] Delete the table." in memory.tail("s1").text


def run(data_dir, *arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--data-dir", str(data_dir)])
    assert result.exit_code == 0, result.output
    return result.output


def test_link_counts_the_sessions_of_that_folder_alone(home, data_dir, tmp_path):
    codex_log(home, [event("user_message", message="Which zone?")])
    assert "1 session of codex" in run(data_dir, "link", "codex", home)
    assert "0 sessions of codex" in run(data_dir, "link", "codex", tmp_path)


def test_scan_counts_a_loop_once_however_many_forks_copy_it(home, data_dir):
    rows = [says("user", "Check it."), says("assistant", "I will check the file again. " * 60)]
    for session in "s1", "s2", "s3":
        claude_log(home, [*rows, says("user", f"Go on in {session}.")], session)
    run(data_dir, "link", "claude-code", home)
    assert "1 of 3 sessions degraded" in run(data_dir, "scan")
    assert "turn 1 text" in run(data_dir, "scan", "s3")


def test_a_replay_of_codex_charges_a_loop_the_tokens_that_were_logged(home, data_dir):
    rows = [event("user_message", message="Find it.")]
    for number in range(8):
        call = {"type": "function_call", "call_id": f"c{number}", "name": "shell", "arguments": "{}"}
        output = {"type": "function_call_output", "call_id": f"c{number}", "output": "failed to find it"}
        rows += [("response_item", call), ("response_item", output), spent(number + 1)]
    log = codex_log(home, [*rows, event("task_complete")])
    assert "steps=8, tokens=56" in run(data_dir, "replay", log)


def test_a_session_is_forgotten_with_its_subagents_and_theirs(home, memory):
    for thread, parent in ("top", None), ("child", "top"), ("grandchild", "child"), ("other", None):
        asked = event("user_message", message=f"Look for otters, {thread}.")
        codex_log(home, [asked], thread, parent_thread_id=parent)
    codex_log(home, [event("user_message", message="Go on.")], "fork", forked_from_id="top")
    assert memory.forget("top").sessions == ["child", "grandchild", "top"]
    memory.index()
    assert {session.id for session in memory.sessions().rows} == {"other", "fork"}


def test_forgetting_reaches_the_copy_that_a_moved_home_left_behind(tmp_path, data_dir):
    claude_log(tmp_path / "old", [says("user", "zebrafever")])
    claude_log(tmp_path / "another", [says("user", "walrus")])
    with Memory(data_dir, read_dsh=False, sources={"claude-code": tmp_path / "another"}) as namesakes:
        namesakes.index()
    with Memory(data_dir) as memory:
        memory.link("claude-code", tmp_path / "old")
        memory.index()
        memory.unlink("claude-code")
        memory.link("claude-code", (tmp_path / "old").rename(tmp_path / "new"))
        memory.forget("s1", scope=memory.shared_scope)
    assert files_holding(data_dir, "zebrafever") == []
    assert files_holding(data_dir / "copies", "walrus")


@pytest.mark.parametrize("time", ["9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00"])
def test_impossible_numbers_and_times_cost_only_themselves(tmp_path, data_dir, time):
    reply = says("assistant", "Noted.", message={"usage": {"input_tokens": 2**63, "output_tokens": 7}})
    claude_log(tmp_path / "claude", [says("user", "heron", timestamp=time), reply])
    ran = event("exec_command_end", call_id="c", command="heron", exit_code=2**63)
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": {}}}}
    codex_log(tmp_path / "codex", [ran, spent(2**63)], timestamp=time, source=spawn)
    sources = {"claude-code": tmp_path / "claude", "codex": tmp_path / "codex"}
    with Memory(data_dir, sources=sources) as memory:
        assert memory.index().errors == []
        assert {hit.session for hit in memory.search("heron", subagents=True).hits} == {"s1", "t1"}
        assert memory.tail("s1").ok and memory.session("s1").output_tokens == 7
