"""A session's working state, folded from its events: what was asked, what was done, and what is left.

It stays small however long the session is.
"""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from attrs import Factory, define

from akasha_hookspecs import history
from akasha_session._patterns import lazy
from akasha_session.work import fixes
from akasha_session.work.calls import Action, read_call
from akasha_session.work.prose import both_ends, decisions, only_steers
from akasha_session.work.rules import Rule, by_weight, find_rules, standing
from akasha_session.work.shell import effects

Outcome = Literal["ok", "failed", "pending", "background"]
Change = Literal["written", "removed"]

_FIRST_REQUESTS = 6
_REQUESTS = 60
_RULES = 400
_DECISIONS = 8
_FILES = 1000
_COMMANDS = 80
_OPEN_CALLS = 64
_TODOS = 60
_SCRIPTS = 32
_MESSAGE_CHARS = 1500
_REQUEST_CHARS = 4000
_SUMMARY_CHARS = 30_000
_LINE_CHARS = 300

_BACKGROUND = lazy(
    r"^(?:started background job|\[still running after \d+ms; moved to|Command running in background)", re.M
)


class Fixed(NamedTuple):
    """An error, by its signature, that `command` overcame after `failed` had given it."""

    signature: str
    failed: str
    command: str
    seq: int
    time_ms: int


@define
class Request:
    """A prompt that asks for something, the last reply to it, and how many calls it took."""

    text: str
    seq: int
    turn: int
    reply: str = ""
    reply_seq: int = 0
    calls: int = 0


@define
class Decision:
    """A sentence that says what was chosen. `by` is "user" or "assistant"."""

    turn: int
    by: str
    text: str
    seq: int


@define
class Run:
    """A command's last run. `error` is the one thing in a state that a tool wrote."""

    seq: int = 0
    turn: int = 0
    outcome: Outcome = "pending"
    exit_code: int | None = None
    error: str = ""
    runs: int = 0
    failures: int = 0


@define
class FileUse:
    seq: int
    change: Change | None  # None if the file was only read


@define
class WorkState:
    """Give `take` each redacted event once, in order. Every collection has its latest item last."""

    cwd: str = ""
    title: str = ""
    goal: str = ""
    turn: int = 0
    time_ms: int = 0
    #: Why the last turn ended, or None while it is open.
    ended: str | None = None
    #: Whether the model's last act was to speak, and not to call a tool.
    has_answered: bool = False
    first_requests: list[Request] = Factory(list)
    requests: list[Request] = Factory(list)
    request_count: int = 0
    #: The last few replies to the latest request, since the very last may only lead up to a call.
    replies: list[str] = Factory(list)
    #: Rules and withdrawals as they were said; `rules.standing` tells which are in force.
    rules: list[Rule] = Factory(list)
    decisions: list[Decision] = Factory(list)
    todos: Sequence[tuple[str, str]] = ()
    files: dict[str, FileUse] = Factory(dict)
    commands: dict[str, Run] = Factory(dict)
    summary: str = ""
    #: The last seq that a summary took the place of, and whether the model has spoken since.
    folded_through: int = -1
    just_folded: bool = False
    open_calls: dict[str, Action] = Factory(dict)
    failures: list[fixes.Failure] = Factory(list)
    fixed: list[Fixed] = Factory(list)
    #: The files that each script of the session's own would write.
    scripts: dict[str, Sequence[str]] = Factory(dict)

    def take(self, event: history.Event) -> None:
        self.time_ms = event.time_ms or self.time_ms
        self.turn = event.turn or self.turn
        match event:
            case history.Reply():
                self._replied(event)
            case history.Call():
                self._called(event)
            case history.Result():
                self._returned(event)
            case history.Prompt() | history.Task():
                self._asked(event)
            case history.TurnBegan():
                self.turn, self.ended = event.turn or self.turn + 1, None
                self.open_calls.clear()
            case history.TurnEnded():
                self.ended = event.reason
            case history.Summary():
                self.summary, self.just_folded = event.text[:_SUMMARY_CHARS], True
            case history.Replacement() if self.just_folded and not event.call_id:
                self.folded_through = max(self.folded_through, event.first, event.last)
            case history.Goal():
                self.goal = event.text[:_MESSAGE_CHARS]
                self._find_rules(event, event.text)
            case history.Title() if not event.is_excerpt:
                self.title = event.text[:_LINE_CHARS]
            case history.Todos():
                self.plan(event.items)
            case history.Moved():
                self.cwd = event.cwd

    def _asked(self, event: history.Message) -> None:
        if not (text := event.text.strip()):
            return
        self.has_answered = False
        asked, rules = text, list[Rule]()
        if isinstance(event, history.Prompt):  # a task is a model's
            self._find_decisions(event, "user")
            rules = self._find_rules(event, text)
        for rule in (rule for rule in rules if rule.kind in ("standing", "plain")):
            asked = asked.replace(rule.text, "")
        if not only_steers(asked.strip("-* \n")) or (not self.requests and not rules):
            self.requests = [
                *self.requests[1 - _REQUESTS :],
                Request(both_ends(text, _REQUEST_CHARS), event.seq, self.turn),
            ]
            self.first_requests = [*self.first_requests, self.requests[-1]][:_FIRST_REQUESTS]
            self.request_count, self.replies = self.request_count + 1, []

    def _replied(self, event: history.Reply) -> None:
        self.just_folded, self.has_answered = False, bool(event.text.strip())
        if event.text.strip():
            self._find_decisions(event, "assistant")
            self.replies = [*self.replies[-2:], event.text[:_MESSAGE_CHARS]]
            if self.requests:
                self.requests[-1].reply, self.requests[-1].reply_seq = self.replies[-1], event.seq

    def _find_rules(self, event: history.Event, text: str) -> list[Rule]:
        found = [
            Rule(rule, kind, event.seq, self.turn, self.time_ms, place=place)
            for place, (rule, kind) in enumerate(find_rules(text))
        ]
        self.rules += found
        if len(self.rules) > _RULES:
            rules = standing(self.rules)
            kept = set(by_weight(rules)[: _RULES // 2])
            self.rules = [rule for rule in rules if rule in kept]
        return found

    def _find_decisions(self, event: history.Message, by: str) -> None:
        for text in decisions(event.text):
            # Each speaker has a share, so that a wordy model cannot crowd out the user.
            own = [item for item in self.decisions if item.by == by and item.text != text][1 - _DECISIONS :]
            others = [item for item in self.decisions if item.by != by]
            self.decisions = sorted(
                [*others, *own, Decision(self.turn, by, text, event.seq)], key=lambda d: d.seq
            )

    def plan(self, todos: Sequence[tuple[str, str]]) -> None:
        self.todos = [(text[:_LINE_CHARS], status.lower()) for text, status in todos[-_TODOS:] if text]

    def _called(self, event: history.Call) -> None:
        self.just_folded = self.has_answered = False
        call = self.open_calls[event.call_id] = read_call(event)
        _trim(self.open_calls, _OPEN_CALLS)
        if self.requests:
            self.requests[-1].calls += 1
        if call.command:
            run = self.commands[call.command] = self.commands.pop(call.command, Run())
            run.seq, run.turn, run.outcome, run.runs = event.seq, self.turn, "pending", run.runs + 1
            if len(self.commands) > 2 * _COMMANDS:
                self._drop_commands()

    def _drop_commands(self) -> None:
        """Keep the latest commands, and those before them that were run again and again."""
        older = list(self.commands)[:-_COMMANDS]
        for command in sorted(older, key=lambda command: self.commands[command].runs)[: -_COMMANDS // 4]:
            del self.commands[command]

    def _returned(self, event: history.Result) -> None:
        if not (call := self.open_calls.pop(event.call_id, None)):
            return
        if call.command:
            self._ran(call.command, event)
        # A file that a command writes before it runs something is there however that ends.
        if event.outcome == "failed" and not ("<<" in call.script and effects(call.script).purpose == "run"):
            return
        if call.todos is not None:
            self.plan(call.todos)
        written = [*(event.files if call.edits and event.files else call.written)]
        written += self._scripted(call)
        fixes.note_edits(self.failures, written)
        uses: dict[Change | None, Sequence[str]] = {
            None: call.read,
            "written": written,
            "removed": call.removed,
        }
        for change, paths in uses.items():
            for path in paths:
                self._use(relative_path(path, self.cwd)[:_LINE_CHARS], FileUse(event.seq, change))

    def _scripted(self, call: Action) -> list[str]:
        """Remember a script that a call writes, and list the files written by the scripts that it runs."""
        if call.written:
            self.scripts.pop(name := file_name(call.written[0]), None)
            self.scripts |= {name: call.scripted} if call.scripted else {}
            _trim(self.scripts, _SCRIPTS)
        words = effects(call.script).words if self.scripts else ()
        return [path for word in words for path in self.scripts.get(file_name(word), ())]

    def _ran(self, command: str, event: history.Result) -> None:
        run = self.commands.get(command) or Run()
        run.seq, run.exit_code, run.error = event.seq, event.exit_code, ""
        if event.outcome == "failed":
            run.outcome, run.failures = "failed", run.failures + 1
            error = "".join(fixes.error_lines(event.text)[:1])
            run.error = error or fixes.last_words(event.text)
            fixes.note_failure(self.failures, command, error)
            return
        run.outcome = "background" if _BACKGROUND.search(event.text[-600:]) else "ok"
        for failure, fix in fixes.note_success(self.failures, command, event.text):
            fixed = Fixed(failure.signature, failure.command, fix, event.seq, self.time_ms)
            self.fixed = [*self.fixed[-_COMMANDS:], fixed]

    def _use(self, path: str, use: FileUse) -> None:
        before = self.files.pop(path, None)
        self.files[path] = before if before and before.change and not use.change else use
        if use.change == "removed":  # it may be a folder
            self.files |= {inner: use for inner in self.files if inner.startswith(f"{path.rstrip('/')}/")}
        if len(self.files) > _FILES:
            only_read = (path for path, use in self.files.items() if not use.change)
            del self.files[next(only_read, next(iter(self.files)))]


class Work(NamedTuple):
    """A session, and its state as far as its log goes now."""

    session: str
    project: str
    subagent: bool
    state: WorkState


def file_name(path: str) -> str:
    return path.rstrip("/\\").rpartition("/")[2].rpartition("\\")[2].lower()


def relative_path(path: str, cwd: str) -> str:
    """Spell a path from the working directory, by its text alone: the log may come from another system."""
    root = cwd.rstrip("/\\")
    return (
        path[len(root) + 1 :]
        if root and path.startswith((f"{root}/", f"{root}\\"))
        else path.removeprefix("./")
    )


def _trim(items: dict[str, Any], limit: int) -> None:
    if len(items) > limit:
        del items[next(iter(items))]
