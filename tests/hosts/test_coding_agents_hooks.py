"""Orders of hooks that a scripted model cannot make the real Claude Code and Codex send."""

import json
import subprocess
import sys
from contextlib import ExitStack
from itertools import count

import pytest

from akasha_session.hosts.coding_agents.wiring import ClaudeCodeWiring, CodexWiring

BUILD = {"command": "make"}


class Host:
    """Call the hooks of an installed server, in one session."""

    def __init__(self, name, server, cwd):
        self._server, self._numbers = server, count()
        self._fields = {"host": name, "session_id": "s", "cwd": str(cwd)}
        self.hook("UserPromptSubmit", prompt="Build it.")

    def hook(self, event, **fields):
        params = {"name": "hook", "arguments": self._fields | fields | {"hook_event_name": event}}
        print(json.dumps({"id": 1, "method": "tools/call", "params": params}), file=self._server.stdin)
        return json.loads(self._server.stdout.readline())["result"]["content"][0]["text"]

    def call(self, arguments, tool="Bash"):
        return {"tool_use_id": f"call-{next(self._numbers)}", "tool_name": tool, "tool_input": arguments}

    def batch(self, calls, response, *, is_valid=True):
        """Play one reply of Claude Code's, and give all that the hooks answered."""
        answers = [self.hook("PreToolUse", **call) for call in calls if is_valid]
        results = json.dumps([call | {"tool_response": response} for call in calls])
        return "\n".join([*answers, self.hook("PostToolBatch", tool_calls=results)])


@pytest.fixture
def start(tmp_path, data_dir):
    with ExitStack() as stack:

        def start(kind):
            wiring = kind(tmp_path / "host")
            wiring.install(data_dir)
            config = wiring.folder / "akasha" / "config.json"
            command = [sys.executable, "-m", "akasha_session.hosts.coding_agents.server", str(config)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            return Host(wiring.name, stack.enter_context(subprocess.Popen(command, **pipes)), tmp_path)

        yield start


def test_a_batch_that_claude_code_turns_down_is_one_attempt(start):
    host = start(ClaudeCodeWiring)
    calls = [host.call({"file": "a.py"}, "Read") for _ in range(12)]
    answers = host.batch(calls, "<tool_use_error>file_path is missing</tool_use_error>", is_valid=False)
    assert answers == "{}"


def test_the_model_sees_a_refused_batch_before_its_run_is_stopped(start):
    host = start(ClaudeCodeWiring)
    answers = [host.batch([host.call(BUILD)], "Exit code 2\nno target") for _ in range(5)]
    assert "made no progress" in answers[-1]
    refused = host.batch([host.call(BUILD) for _ in range(3)], "Error: refused")
    assert refused.count("This call was not run") == 3
    assert "stopReason" not in refused
    assert "stopReason" in host.batch([host.call(BUILD)], "Error: refused")


def test_a_result_that_is_a_plain_list_is_heard(start):
    host = start(ClaudeCodeWiring)
    answers = [host.batch([host.call({}, "mcp__db__ids")], [7, "some text"]) for _ in range(5)]
    assert "made no progress" in answers[-1]


def test_a_call_that_codex_never_finishes_does_not_hide_a_loop(start):
    host = start(CodexWiring)
    host.hook("PreToolUse", **host.call({"command": "npm run dev"}))
    for _ in range(5):
        host.hook("PreToolUse", **(call := host.call(BUILD)))
        answer = host.hook("PostToolUse", **call, tool_response="no target", transcript_path=None)
    assert "made no progress" in answer
