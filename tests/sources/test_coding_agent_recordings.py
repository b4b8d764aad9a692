"""Logs that the real Claude Code and Codex wrote, here and on other people's machines."""

import json
import random
import shutil
from collections import Counter

import pytest
import zstandard

from akasha_session import Memory
from support.datasets import SHARED, needs_datasets
from support.stores import bodies, contents

pytestmark = needs_datasets

RECORDED = SHARED / "data" / "cli-recordings"
PUBLIC = SHARED / "data" / "public-logs"
each_scenario = pytest.mark.parametrize(
    "home", sorted(RECORDED.glob("*/*/")), ids=lambda home: f"{home.parent.name}/{home.name}"
)


def memory_of(data_dir, home, source=None):
    source = source or home.parent.name.rpartition("-")[0]
    return Memory(data_dir, read_dsh=False, sources={source: home}, entry_points=False)


def logs_in(home):
    return sorted(path for path in home.glob("*/**/*.jsonl*"))


def rows_in(path):
    with zstandard.open(path, "rb") if path.suffix == ".zst" else path.open("rb") as file:
        return list(map(json.loads, file.read().splitlines()))


def typed_prompts(home):
    """Take them from what the host told its hooks, which no fork repeats."""
    hooks = [row["stdin"] for path in home.glob("hook-events.jsonl") for row in rows_in(path)]
    prompts = [hook["prompt"] for hook in hooks if "prompt" in hook and not hook.get("agent_id")]
    if not prompts:
        return prompts_sent_by_codex(home)
    return [] if "blocked" in home.name else [prompt for prompt in prompts if not prompt.startswith("<")]


def prompts_sent_by_codex(home):
    """Where no hook listened, take them from what the model saw: the product reads the other kind of row."""
    logs = [rows for rows in map(rows_in, logs_in(home)) if "subagent" not in rows[0]["payload"]["source"]]
    items = [row["payload"] for rows in logs for row in rows if row["type"] == "response_item"]
    texts = {item["content"][0]["text"] for item in items if item.get("role") == "user"}
    return [text for text in texts if not text.startswith("<")]


def output_tokens(home):
    """Count each request once, without the product's reader."""
    requests = {}
    for log in logs_in(home):
        turn = total = None
        for row in (rows := rows_in(log)):
            payload = row.get("payload", {})
            turn = payload.get("turn_id", turn)
            if row["type"] == "assistant":
                requests[row["message"]["id"]] = row["message"]["usage"]["output_tokens"]
            elif row["type"] == "token_usage_record":
                requests[payload["response_id"]] = payload["usage"]["output_tokens"]
            elif payload.get("info") and rows[0]["payload"]["cli_version"] == "0.135.0":
                before, total = total, payload["info"]["total_token_usage"]["total_tokens"]
                if total != before:
                    requests[turn, total] = payload["info"]["last_token_usage"]["output_tokens"]
    return sum(requests.values())


@each_scenario
def test_each_prompt_and_request_is_counted_once(home, data_dir):
    with memory_of(data_dir, home) as memory:
        report = memory.index()
        assert (report.errors, report.warnings) == ([], [])
        assert memory.check().ok
        assert Counter(bodies(data_dir, "intent")) == Counter(typed_prompts(home))
        assert sum(session.output_tokens for session in memory.sessions().rows) == output_tokens(home)


@each_scenario
def test_a_log_read_in_pieces_gives_the_same_store(home, tmp_path):
    copy, chance = tmp_path / home.parent.name / "home", random.Random(home.name)
    shutil.copytree(
        home, copy, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("*-*-*-*.jsonl*", "agent-*l")
    )
    with memory_of(tmp_path / "pieces", copy) as memory:
        for log in logs_in(home):
            data, target = log.read_bytes(), copy / log.relative_to(home)
            target.parent.chmod(0o700)
            for end in [*sorted(chance.sample(range(len(data) // 3, len(data)), 4)), len(data)]:
                target.write_bytes(data[:end])
                assert memory.index().errors == []
    with memory_of(tmp_path / "whole", copy) as memory:
        memory.index()
    assert contents(tmp_path / "pieces") == contents(tmp_path / "whole")


@pytest.mark.parametrize(
    "log", sorted(PUBLIC.glob("**/*.jsonl")), ids=lambda log: str(log.relative_to(PUBLIC))
)
def test_other_peoples_logs_index_cleanly(log, tmp_path, data_dir):
    source = log.relative_to(PUBLIC).parts[0]
    folder = tmp_path / "home" / ("sessions" if source == "codex" else "projects/p")
    folder.mkdir(parents=True)
    shutil.copyfile(log, folder / log.name)
    with memory_of(data_dir, tmp_path / "home", source) as memory:
        report = memory.index()
        assert (report.errors, report.warnings) == ([], [])
        assert bool(memory.totals().segments) != log.name.startswith("medium")  # which holds no message
    assert not [text for text in bodies(data_dir, "intent") if text.startswith(("<", "[Request", "Caveat"))]


@pytest.mark.parametrize(
    "scenario",
    [
        "claude-code-2.1.358/tools",
        "codex-0.135.0/tools",
        "codex-0.177.4/tools",
        "codex-0.177.4/tools-code-mode",
    ],
)
def test_a_failing_command_and_a_written_file_are_known(scenario, data_dir):
    with memory_of(data_dir, RECORDED / scenario) as memory:
        memory.index()
        actions = [segment for segment in memory.segments() if segment.kind == "action"]
        sheet = memory.handoff(memory.session().id).text
    failed = next(action for action in actions if action.exit_code == 1)
    assert failed.outcome == "failed"
    assert "command: python3 -B" in failed.text
    assert "AssertionError" in failed.text
    assert "Files changed:\n- tides.py" in sheet


@pytest.mark.parametrize(
    ("scenario", "undone", "kept"),
    [
        ("claude-code-2.1.358/interactive", "suggest something else", "Say something in the branch"),
        ("codex-0.177.4/interrupted-reverted", "No, something else", "Which zone"),
        ("codex-0.135.0/fork", "A turn to undo", "A turn to keep"),
        ("claude-code-2.1.358/compaction", "And neap tides", "Neap tides come at the quarter"),
        ("codex-0.177.4/compaction", "Neap tides come at the quarter", "What did we choose"),
    ],
)
def test_what_was_undone_or_compacted_is_found_as_folded(scenario, undone, kept, data_dir):
    with memory_of(data_dir, RECORDED / scenario) as memory:
        memory.index()
        assert memory.search(f'"{undone}"', folded=True).hits
        assert memory.search(f'"{kept}"').hits
        assert not memory.search(f'"{kept}"', folded=True).hits


def test_a_reverted_thread_is_one_session_to_every_reader(data_dir):
    with memory_of(data_dir, RECORDED / "codex-0.177.4/interrupted-reverted") as memory:
        memory.index()
        [session], [hit] = memory.sessions().rows, memory.search('"UTC it is"').hits
        tail = memory.tail(session.id).text
    assert (session.title, session.turn_count) == ("Time zones", 4)
    assert "Which zone?" in tail
    assert f"seq={hit.seq}] UTC it is." in tail


def test_an_output_that_claude_code_moved_to_a_side_file_is_found(data_dir):
    with memory_of(data_dir, RECORDED / "claude-code-2.1.358/big-output") as memory:
        memory.index()
        assert memory.search('"gauge reading 5999"').hits
