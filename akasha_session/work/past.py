"""Look up past work: a session's state, a project's rules, an error's fixes and a file's history."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from attrs import frozen

from akasha_hookspecs import history
from akasha_session._patterns import lazy
from akasha_session.errors import InvalidInput, NotFound
from akasha_session.index.calls import has_recall, without_recall_in
from akasha_session.index.cursor import Cursor
from akasha_session.models import Segment, Session
from akasha_session.projects import locate
from akasha_session.search.query import phrase
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.log_end import read_end
from akasha_session.sources.redactor import Redactor
from akasha_session.store.reader import END, Reader, SessionFilter
from akasha_session.store.words import TextFilter, text_of
from akasha_session.work import notes
from akasha_session.work.fixes import error_lines, signature
from akasha_session.work.prose import only_steers, request_gist
from akasha_session.work.rules import Kind, Rule, bearing_on, standing
from akasha_session.work.shell import effects
from akasha_session.work.state import Change, Work, WorkState, file_name

if TYPE_CHECKING:
    from akasha_session.memory import Memory

# How many of a session's latest segments make its state. Rules, todos and the goal come from all of it.
_SEGMENTS = 1500
_EDGE_PROMPTS = 8
_RULE_NOTES = 200
_WITHDRAWALS = 2000
_PROJECT_RULES = 30
_SESSION_RULES = 100
_SHARED_KINDS: tuple[Kind, ...] = ("standing", "plain")
_TOLD_TURNS = 100
_OCCURRENCES = 30
_FIXES_COMPARED = 5
_STEPS_AFTER_ERROR = 24
_STEPS_AFTER_SCRIPT = 3
_TOLD_BYTES = 1 << 19
_KINDS = ("intent", "conclusion", "action", "summary")
_COMMAND = lazy(r"\n(?:command|cmd): (.*?)(?:\n(?!command: )\w+: [^\n]*)*\Z", re.S)


@frozen
class Fix:
    """A `command` that worked after `failed` gave an error. `seq` is that of its result."""

    command: str
    failed: str
    session: str
    seq: int
    time_ms: int
    project: str
    on_surface: bool


@frozen
class FileChange:
    """One change to a file, and the `request` that it was made for. `command` is a shell's, if any."""

    path: str
    change: Change
    session: str
    scope: str
    seq: int
    turn: int
    time_ms: int
    source: str
    project: str
    tool: str
    command: str
    request: str


class Past:
    """The past that a `Memory` can see. Nothing here writes, and sessions are named by their whole ids."""

    def __init__(self, memory: "Memory") -> None:
        self._memory = memory

    def work(self, session: str, segments: int = _SEGMENTS) -> Work | None:
        """Fold a session's latest segments, and then whatever its log has that the index does not."""
        found, state, bookmark = self._memory._read(lambda index: self._indexed(index, session, segments))
        log = self._log(session)
        if log and not (found and found.size == log.log.size):
            state = self._read_on(log, state, bookmark)
        project = found.project if found else locate(state.cwd).project
        about = found or (log and log.header)
        return Work(session, project, about.subagent, state) if about else None

    def latest(self, project: str | None, besides: str = "", limit: int = 1) -> list[Session]:
        """List the latest sessions that a person had, in exactly this project or, with None, in any."""
        which = SessionFilter(self._memory.scope, exact_project=project, subagent=False)
        found = self._memory._read(lambda index: index.sessions(which, "recent", limit=limit + 3))
        return [session for session in found if session.id != besides and session.segment_count][:limit]

    def rules(self, project: str, fresher: Sequence[Work] = (), own: str = "") -> list[Rule]:
        """List the rules that stand in a project and in the session `own`. `fresher` may know more."""
        which = SessionFilter(self._memory.scope, exact_project=project)
        said = self._memory._read(lambda index: _rules(index, which, _SHARED_KINDS, _PROJECT_RULES))
        for work in fresher:
            rules = work.state.rules
            if work.session != own:
                rules = [rule for rule in rules if rule.kind != "local"][-_PROJECT_RULES:]
            said += [rule._replace(session=work.session) for rule in rules]
        once = {(rule.session, rule.seq, rule.place): rule for rule in said}
        return standing(sorted(once.values(), key=lambda rule: rule.moment))

    def rules_for(self, work: Work, *, alone: bool = False) -> list[Rule]:
        """List the rules that stand in a session: its own, which name no session, and else its project's."""
        if alone:
            return standing(work.state.rules)
        rules = self.rules(work.project, [work], work.session)
        return [rule._replace(session="") if rule.session == work.session else rule for rule in rules]

    def fixes(self, error: str, which: SessionFilter, limit: int) -> list[Fix]:
        """Find what overcame an error, the kind of command that did so most often first."""
        lines = error_lines(error) or error.strip().splitlines()[-1:]
        signatures = dict.fromkeys(map(signature, lines))
        by_line = (
            self._memory._read(partial(_fixes, which=which, error=key, enough=limit)) for key in signatures
        )
        found = next(filter(None, by_line), list[Fix]())
        counts = Counter(_program(fix.command) for fix in found)
        best = {fix.command: fix for fix in reversed(found)}
        return sorted(best.values(), key=lambda fix: (-counts[_program(fix.command)], -fix.time_ms))[:limit]

    def file_history(self, path: str, which: SessionFilter, limit: int) -> list[FileChange]:
        """List the changes to each file whose path ends as given, newest first."""
        if not (name := phrase(file_name(path))):
            raise InvalidInput(f"{path!r} names no file")
        actions = TextFilter(which, ("action",))

        def run(index: Reader) -> list[FileChange]:
            mentions = index.words.places([*map(text_of, index.words.holders([name], actions))], actions)
            changes: dict[tuple[int, int], FileChange] = {}
            for place in sorted(mentions.values(), key=lambda place: (place.time_ms, place.ordinal))[::-1]:
                [session] = index.sessions(SessionFilter(key=place.session))
                changes |= {
                    (session.key, item.seq): item for item in _changes(index, session, place.ordinal, path)
                }
                if len(changes) >= limit:
                    break
            return sorted(changes.values(), key=lambda item: (item.time_ms, item.seq), reverse=True)[:limit]

        return self._memory._read(run)

    def project(self, session: str) -> str:
        """Tell in which project a session began, though it may not be indexed yet."""
        return locate(log.header.cwd).project if (log := self._log(session)) else ""

    def redactor(self) -> Redactor:
        """Give what spells a text as the index would hold it."""
        return self._memory._indexer.redactor()

    def has_begun(self, session: str) -> bool:
        """Tell whether a model has already spoken in a session."""
        log = self._log(session)
        return bool(log and any(isinstance(event, history.Reply | history.Call) for event in log.events()))

    def told(self, session: str) -> str:
        """Give the reminders that the end of a session's log shows to be still before its model."""
        log, told = self._log(session), list[str]()
        for turn in read_end(log, _TOLD_TURNS, _TOLD_BYTES, time.monotonic() + 1).turns if log else ():
            for event in turn.events:
                if isinstance(event, history.Summary):
                    told.clear()
                elif isinstance(event, history.Message) and has_recall(event.text):
                    told.append(event.text)
        return "\n".join(told)

    def _log(self, session: str) -> SessionLog | None:
        memory = self._memory
        logs = memory._homes.find(session, memory.scope)
        return next((log for log in logs if not memory._indexer.is_unwanted(log)), None)

    def _indexed(self, index: Reader, session: str, segments: int) -> tuple[Session | None, WorkState, bytes]:
        found = next(iter(index.sessions(SessionFilter(self._memory.scope, session))), None)
        if not found or not (saved := index.cursor(SessionFilter(key=found.key))):
            return None, WorkState(), b""
        return (
            found,
            _stored_state(index, found, segments),
            msgspec.msgpack.decode(saved[1], type=Cursor).bookmark,
        )

    def _read_on(self, log: SessionLog, state: WorkState, bookmark: bytes) -> WorkState:
        policy = self._memory._indexer.policy(log)
        with suppress(NotFound, OSError), log.read(bookmark) as reading:
            if not reading.resumed:
                state = WorkState(cwd=log.header.cwd or "")
            is_excluded = policy.excludes(state.cwd)
            for event in (event for run in reading for event in run):
                if isinstance(event, history.Moved):
                    is_excluded = policy.excludes(event.cwd)
                if not is_excluded and not isinstance(event, history.Context):
                    state.take(policy.redactor.event(without_recall_in(event)))
        return state


def _stored_state(index: Reader, session: Session, size: int) -> WorkState:
    key, state = session.key, WorkState(cwd=session.cwd or "", title=session.title)
    latest = list(index.segments(key, kinds=_KINDS, backwards=True, limit=size))
    before = range(latest[-1].ordinal if len(latest) == size else 0)
    earlier = [
        *index.segments(key, before, ["intent"], limit=_EDGE_PROMPTS),
        *index.segments(key, before, ["intent"], backwards=True, limit=_EDGE_PROMPTS),
        *index.segments(key, before, ["summary"], backwards=True, limit=1),
    ]
    segments = sorted(
        {item.ordinal: item for item in earlier + latest}.values(), key=lambda item: item.ordinal
    )
    for event in _replayed(segments, subagent=session.subagent):
        state.take(event)
    summary_seq = max((item.seq for item in segments if item.kind == "summary"), default=END)
    state.folded_through = max((item.seq for item in segments if item.replaced_by == summary_seq), default=-1)
    own = SessionFilter(key=key)
    # A session's withdrawals may end other sessions' rules, and those are found with the project's.
    rules = _rules(index, own, (*_SHARED_KINDS, "local"), _SESSION_RULES)
    state.rules = [rule._replace(session="") for rule in rules]
    state.goal = "".join(note.text for note in index.notes(own, notes.GOAL, None, 1))
    for note in index.notes(own, notes.TODOS, None, 1):
        state.plan(json.loads(note.text))
    for turn in index.turns(key, limit=1, back=True):
        state.turn, state.ended = turn.turn, turn.ended
    return state


def _replayed(segments: Iterable[Segment], *, subagent: bool = False) -> Iterator[history.Event]:
    """Turn segments back into the events that they were made of, as far as a working state needs them."""
    for segment in segments:
        place, text, turn = (segment.seq, segment.time_ms), segment.text, segment.turn
        if segment.kind == "intent":
            yield history.Prompt(*place, text, turn=turn)
        elif segment.kind == "conclusion":
            yield history.Reply(*place, text, turn=turn)
        elif segment.kind == "summary":
            yield history.Summary(*place, text, turn=turn)
        elif segment.outcome:
            call = text if segment.result_at is None else text[: segment.result_at].removesuffix("\n\n")
            command = _COMMAND.search(call)
            arguments = {"command": command[1].replace("\ncommand: ", " ")} if command else {"input": call}
            if segment.files:
                verb = "view" if "\ncommand: view\n" in call else arguments.get("command")
                arguments |= {"path": segment.files[0], "command": verb or ""}
            yield history.Call(
                *place, str(segment.ordinal), segment.tool or "", json.dumps(arguments), turn=turn
            )
            if segment.outcome != "pending":
                result = history.Result(*place, text[segment.result_at :], str(segment.ordinal))
                result.outcome = "failed" if segment.outcome == "failed" else "ok"
                result.exit_code, result.files = segment.exit_code, segment.files
                yield result
        elif subagent and not segment.ordinal:
            yield history.Task(*place, text, turn=turn)


def _actions_from(index: Reader, session: Session, ordinal: int, count: int) -> Iterator[Segment]:
    return index.segments(session.key, range(ordinal, END), ["action"], limit=count)


def _fixes(index: Reader, which: SessionFilter, error: str, enough: int) -> list[Fix]:
    """Follow the latest occurrences of an error, to see what was done about each."""
    found: dict[tuple[int, int], Fix] = {}
    for note in index.notes(which, notes.ERROR, error, _OCCURRENCES):
        [session], state = index.sessions(SessionFilter(key=note.key)), WorkState()
        start = index.ordinal_at(session.key, note.seq, reasoning=False)
        for action in _actions_from(index, session, start, _STEPS_AFTER_ERROR):
            for event in _replayed([action]):
                state.take(event)
            if fixed := next((fixed for fixed in state.fixed if fixed.signature == error), None):
                place = session.id, fixed.seq, fixed.time_ms, session.project
                found[session.key, fixed.seq] = Fix(fixed.command, fixed.failed, *place, action.on_surface)
            if fixed or not state.failures:
                break
        if len(found) >= max(enough, _FIXES_COMPARED):
            break
    return list(found.values())


def _program(command: str) -> str:
    return file_name("".join(effects(command).words[:1]))


def _changes(index: Reader, session: Session, ordinal: int, path: str) -> Iterator[FileChange]:
    """Yield the changes to a file by the action at an ordinal, or by a script that this action wrote."""
    state = WorkState(cwd=session.cwd or "")
    for action in _actions_from(index, session, ordinal, _STEPS_AFTER_SCRIPT):
        for event in _replayed([action]):
            state.take(event)
        commands = [text for text, run in state.commands.items() if run.seq == action.seq]
        for changed, use in state.files.items() if not action.inherited else ():
            if use.change and use.seq == action.seq and _is_meant(path, changed, state.cwd):
                yield FileChange(
                    path=changed,
                    change=use.change,
                    session=session.id,
                    scope=session.scope,
                    seq=action.seq,
                    turn=action.turn,
                    time_ms=action.time_ms,
                    source=session.source,
                    project=session.project,
                    tool=action.tool or "",
                    command="".join(commands),
                    request=_request_before(index, session, action.ordinal),
                )
        if not state.scripts:
            return


def _request_before(index: Reader, session: Session, ordinal: int) -> str:
    prompts = index.segments(session.key, range(ordinal), ["intent"], backwards=True, limit=_EDGE_PROMPTS)
    return request_gist(
        next((item.text for item in prompts if not only_steers(item.text)), session.title), 200
    )


def _is_meant(asked: str, path: str, cwd: str) -> bool:
    """Tell whether a path, which may be spelled from `cwd`, ends as `asked` does."""
    asked, path, cwd = (text.replace("\\", "/").removeprefix("./") for text in (asked, path, cwd))
    whole = path if re.match(r"[/~]|\w:", path) else f"{cwd.rstrip('/')}/{path}"
    if re.match(r"\w:", whole):
        asked, whole = asked.lower(), whole.lower()
    return whole == asked if asked.startswith("/") else f"/{whole}".endswith(f"/{asked}")


def _rules(index: Reader, which: SessionFilter, kinds: Iterable[Kind], limit: int) -> list[Rule]:
    """List the latest rules of some kinds, and what may have withdrawn them, in the order of saying."""

    def read(kind: Kind, most: int) -> list[Rule]:
        found = reversed(index.notes(which, notes.RULE, kind, most))
        return [
            Rule(note.text, kind, note.seq, note.turn, note.time_ms, note.session, note.place)
            for note in found
        ]

    rules: list[Rule] = []
    for kind in kinds:
        said = read(kind, _RULE_NOTES)
        latest = {rule.text: at for at, rule in enumerate(said)}  # people say their rules again and again
        rules += [said[at] for at in sorted(latest.values())[-limit:]]
    withdrawals = bearing_on(rules, read("withdrawal", _WITHDRAWALS)) if rules else []
    return sorted(rules + withdrawals, key=lambda rule: rule.moment)
