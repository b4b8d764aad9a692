"""The last turns of a session, as Markdown for the model that takes over."""

import json
import math
import time
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from attrs import define, frozen

from akasha_hookspecs import history
from akasha_session.display import counted
from akasha_session.errors import InvalidInput
from akasha_session.index.calls import without_recall_in
from akasha_session.models import Segment
from akasha_session.sources.decode import loads
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.log_end import (
    IO_TRUNCATED,
    TIME_TRUNCATED,
    UNKNOWN_SEQ,
    LastTurn,
    LogEnd,
    read_end,
)
from akasha_session.sources.redactor import Redactor
from akasha_session.sources.surface import type_of
from akasha_session.work.wording import abridge, brief, bullet, iso_time

TURNS = 4
MAX_BYTES = 2 << 20
BUDGET_MS = 3000
NOT_FOUND = "session-file-not-found"

_MESSAGE_CHARS = 4000
_ARGUMENT_CHARS = 1200
_RESULT_CHARS = 800
_SCRIPT_CHARS = 160
_GAP_CHARS = 40  # for the line that says what was left out
_LEAST_CHARS = 8000
_STEP, _KEPT = range(2)
_MAX_TURNS = 1 << 30
_BUDGETS = {IO_TRUNCATED: "byte", TIME_TRUNCATED: "time"}


@frozen(kw_only=True)
class Tail:
    """A redacted tail, or the reason why there is none. The counts are of what was read, not shown."""

    ok: bool
    reason: str | None
    session_id: str
    file: str | None = None
    text: str = ""
    bytes: int = 0
    frames: int = 0
    records: int = 0
    elapsed_ms: float = 0
    budget_truncated: bool = False
    last_event_at: str | None = None


class Limits(NamedTuple):
    turns: int
    max_bytes: int
    budget_ms: float
    chars: int | None


@define
class _Line:
    """A line of a tail. Its `rank` is `_KEPT` for a heading, a request or a last reply, and else `_STEP`."""

    text: str
    rank: int
    is_shown: bool = True


def tail(
    log: SessionLog, redactor: Redactor, limits: Limits, prompts_of: Callable[[int], list[Segment]]
) -> Tail:
    """Give the tail of one log. `prompts_of` a turn are asked for if its start lies beyond a budget."""
    turns, max_bytes, budget_ms, chars = limits
    for name, value, least in zip(limits._fields, limits, (1, 1, 0, _LEAST_CHARS), strict=True):
        if value is not None and value < least:
            raise InvalidInput(f"{name} is {value}, but must be at least {least}")
    started = time.monotonic()
    deadline = started + budget_ms / 1000
    session, path = log.header.id, log.log.path
    try:
        end = read_end(log, min(turns, _MAX_TURNS), max_bytes, deadline)
    except OSError as error:
        reason = NOT_FOUND if isinstance(error, FileNotFoundError) else f"read-error:{error.strerror}"
        return Tail(ok=False, reason=reason, session_id=session, file=path)
    ok = bool(end.records or end.truncated)
    lines = _turns(end, redactor, deadline, prompts_of)
    top = "\n\n".join([f"# The end of session {brief(session)}", *_notes(end, is_empty=not lines)])
    text = f"{top}\n{_fitted(lines, chars - len(top) if chars else math.inf)}".rstrip() if ok else ""
    return Tail(
        ok=ok,
        reason=end.truncated if ok else "no-records",
        session_id=session,
        file=path,
        text=text,
        bytes=end.bytes,
        frames=end.frames,
        records=end.records,
        elapsed_ms=round((time.monotonic() - started) * 1000, 1),
        budget_truncated=bool(end.truncated),
        last_event_at=iso_time(end.last_time_ms) if end.last_time_ms else None,
    )


def _turns(
    end: LogEnd, redactor: Redactor, deadline: float, prompts_of: Callable[[int], list[Segment]]
) -> list[_Line]:
    lines: list[_Line] = []
    for turn in reversed(end.turns):
        if lines and time.monotonic() > deadline:
            end.truncated = TIME_TRUNCATED
            break
        events = [redactor.event(without_recall_in(event)) for event in turn.events]
        if not turn.whole and events and turn.number:
            earlier = [prompt for prompt in prompts_of(turn.number) if prompt.seq < events[0].seq]
            events[:0] = [history.Prompt(prompt.seq, prompt.time_ms, prompt.text) for prompt in earlier]
        lines[:0] = _turn(turn, events)
    return lines


def _notes(end: LogEnd, *, is_empty: bool) -> list[str]:
    notes = []
    if end.truncated == IO_TRUNCATED and is_empty:
        notes.append(
            f"The byte budget ran out: no whole event lies in the {end.bytes:,} bytes that were read,"
            " as when a log was recompressed in one piece."
            f" `akasha-session tail` with `--max-bytes {end.file_size}` reads it all."
        )
    elif end.truncated:
        missing = "not even the last event could be read" if is_empty else "earlier events are left out"
        notes.append(f"The {_BUDGETS[end.truncated]} budget ran out: {missing}.")
    elif is_empty:
        notes.append("The session has no turns yet.")
    if end.damaged:
        notes.append(f"Damaged frames or lines skipped near the end of the log: {end.damaged}.")
    return notes


def _turn(turn: LastTurn, events: list[history.Event]) -> list[_Line]:
    remarks = [iso_time(turn.time_ms)] if turn.time_ms else []
    if not turn.whole:
        remarks.append("its start is left out")
    if not any(isinstance(event, history.TurnEnded) for event in events):
        remarks.append("not finished")
    heading = f"\n## Turn {turn.number or '?'}" + (f" ({'; '.join(remarks)})" if remarks else "")
    replies = [event for event in events if isinstance(event, history.Reply) and event.text.strip()]
    lines = [_Line(heading, _KEPT)]
    for event in events:
        kind, text = _describe(event)
        is_kept = isinstance(event, history.Prompt | history.Task | history.Goal | history.TurnEnded)
        if text.strip():
            rank = _KEPT if is_kept or (replies and event is replies[-1]) else _STEP
            label = kind if event.seq == UNKNOWN_SEQ else f"{kind} seq={event.seq}"
            lines.append(_Line(bullet(f"[{label}] {text.strip()}"), rank))
    return lines


def _fitted(lines: list[_Line], chars: float) -> str:
    """Leave out the oldest steps and then the oldest turns, but keep some room for the last steps."""
    if sum(len(line.text) + 1 for line in lines) > chars:
        room = chars
        for line in lines:
            line.is_shown = False
        for rank, spared in ((_KEPT, chars / 3), (_STEP, 0), (_KEPT, 0)):
            for line in (line for line in reversed(lines) if line.rank == rank and not line.is_shown):
                if (cost := len(line.text) + 1 + _GAP_CHARS * (rank == _KEPT)) > room - spared - _GAP_CHARS:
                    break
                line.is_shown, room = True, room - cost
    shown = []
    for is_shown, run in groupby(lines, lambda line: line.is_shown):
        texts = [line.text for line in run]
        shown += texts if is_shown else [f"- [… {counted(len(texts), 'event')} did not fit …]"]
    return "\n".join(shown)


def _arguments(arguments: str) -> str:
    """Cut each script or file among a call's arguments to its first line: as JSON it is unreadable."""
    try:
        value = loads(arguments)
    except ValueError:
        return arguments
    items = value.items() if isinstance(value, dict) else ()
    cut = {
        name: _first_line(item)
        for name, item in items
        if isinstance(item, str) and "\n" in item and len(item) > _SCRIPT_CHARS
    }
    return json.dumps(value | cut, ensure_ascii=False) if cut else arguments


def _first_line(script: str) -> str:
    first = script.strip().partition("\n")[0][:_SCRIPT_CHARS]
    return f"{first} [… {len(script) - len(first):,} characters cut …]"


def _describe(event: history.Event) -> tuple[str, str]:
    match event:
        case history.Call():
            return "tool/call", f"{event.name} {abridge(_arguments(event.arguments), _ARGUMENT_CHARS)}"
        case history.Result():
            result = abridge(event.text, _RESULT_CHARS).strip() or "(no text)"
            return "tool/result", f"(failed) {result}" if event.outcome == "failed" else result
        case history.TurnEnded():
            why = "" if event.reason == "completed" else f"{event.reason}: {event.details}".removesuffix(": ")
            return "turn/end", abridge(why, _RESULT_CHARS)
        case history.Summary():
            return "compaction/summary", abridge(event.text, _MESSAGE_CHARS)
        case history.Goal():
            return "goal/change", abridge(event.text, _MESSAGE_CHARS)
        case history.Report():  # it comes in the user's role, but is not their word
            return "subagent/report", abridge(event.text, _MESSAGE_CHARS)
        case history.Context():
            pass
        case history.Message():
            return type_of(event), abridge(event.text, _MESSAGE_CHARS)
    return "", ""
