"""What a session's tool calls did: files written and read, commands and how they ended."""

import re
from typing import Any, Literal, NamedTuple

from attrs import frozen

from akasha_hookspecs import history
from akasha_session.index.calls import named_file
from akasha_session.sources.decode import loads
from akasha_session.work.wording import brief

Outcome = Literal["ok", "failed", "pending", "background"]

_WRITES = re.compile(r"write|edit|patch|replace|insert|append|create|save", re.IGNORECASE)
_READS = re.compile(r"read|view|open|\bcat\b", re.IGNORECASE)
_BACKGROUND = re.compile(r"^(?:started background job|\[still running after \d+ms; moved to)", re.MULTILINE)
_COMMAND_CHARS = 300


@frozen
class Command:
    """A command's last run. `failures` counts its earlier runs too, and `output` is a failure's."""

    command: str
    outcome: Outcome
    exit_code: int | None
    failures: int
    output: str


class _Call(NamedTuple):
    name: str
    arguments: dict[str, Any]

    @property
    def command(self) -> str | None:
        """The shell command, if this is one. An editor's `command` is only a verb."""
        command = self.arguments.get("command") or self.arguments.get("cmd")
        if isinstance(command, list):
            command = " ".join(map(str, command))
        return command if isinstance(command, str) and not _WRITES.search(self.name) else None


class _Run(NamedTuple):
    outcome: Outcome
    failures: int
    result: str = ""
    exit_code: int | None = None


class Work:
    """Feed it calls and results in log order. Each collection holds an item once, the latest last."""

    def __init__(self) -> None:
        self.written: dict[str, None] = {}
        self.read: dict[str, None] = {}
        #: Each todo's text and status.
        self.todos: list[tuple[str, str]] = []
        self._runs: dict[str, _Run] = {}
        self._open: dict[str, _Call] = {}

    def call(self, event: history.Call) -> None:
        try:
            arguments = loads(event.arguments)
        except ValueError:
            return
        if isinstance(arguments, dict):
            call = self._open[event.call_id] = _Call(event.name, arguments)
            if call.command:
                self._ran(call.command, "pending")

    def result(self, result: history.Result) -> None:
        if not (call := self._open.pop(result.call_id, None)):
            return
        if call.command:
            text = result.text
            if result.outcome == "failed":
                self._ran(call.command, "failed", text, result.exit_code)
            else:
                self._ran(call.command, "background" if _BACKGROUND.search(text[-600:]) else "ok")
        elif result.outcome == "ok":
            self._succeeded(call, next(iter(result.files), ""))

    def commands(self, limit: int) -> list[Command]:
        """List the latest commands, and besides them the latest that did not end well."""
        runs = list(self._runs.items())
        earlier = [(command, run) for command, run in runs[:-limit] if run.outcome == "failed"]
        return [
            Command(brief(command, _COMMAND_CHARS), outcome, exit_code, failures, brief(result))
            for command, (outcome, failures, result, exit_code) in earlier[-limit:] + runs[-limit:]
        ]

    def unanswered_questions(self) -> list[str]:
        """List what a tool is still asking the user."""
        asked = [item for call in self._open.values() for item in _records(call.arguments.get("questions"))]
        return [str(item["question"]) for item in asked if item.get("question")]

    def _ran(self, command: str, outcome: Outcome, result: str = "", exit_code: int | None = None) -> None:
        failures = self._runs.pop(command, _Run(outcome, 0)).failures
        self._runs[command] = _Run(outcome, failures + (outcome == "failed"), result, exit_code)

    def _succeeded(self, call: _Call, resolved_path: str) -> None:
        if "todo" in call.name.lower() and isinstance(todos := call.arguments.get("todos"), list):
            self.todos = [(str(todo.get("content", "")), str(todo.get("status"))) for todo in _records(todos)]
        elif path := resolved_path or named_file(call.arguments):
            views = call.arguments.get("command") == "view"
            writes = _WRITES.search(call.name) and not views
            if writes or views or _READS.search(call.name):
                files = self.written if writes else self.read
                files.pop(path, None)
                files[path] = None


def _records(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
