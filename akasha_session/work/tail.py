"""The last turns of a session, as Markdown for the model that takes over."""

import time

from attrs import frozen

from akasha_hookspecs import history
from akasha_session.errors import InvalidInput
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.log_end import IO_TRUNCATED, TIME_TRUNCATED, LastTurn, LogEnd, read_end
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


def tail(log: SessionLog, redactor: Redactor, *, turns: int, max_bytes: int, budget_ms: float) -> Tail:
    """Give the tail of one log. When a budget runs out, the newest turns are the ones kept."""
    for name, value, least in (("turns", turns, 1), ("max_bytes", max_bytes, 1), ("budget_ms", budget_ms, 0)):
        if value < least:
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
    text = _render(session, end, redactor, deadline) if ok else ""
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


def _render(session: str, end: LogEnd, redactor: Redactor, deadline: float) -> str:
    newest_first: list[str] = []
    for turn in reversed(end.turns):
        if newest_first and time.monotonic() > deadline:
            end.truncated = TIME_TRUNCATED
            break
        newest_first.append(_render_turn(turn, redactor))
    notes = []
    if end.truncated == IO_TRUNCATED and not newest_first:
        notes.append(
            f"The byte budget ran out: no whole event lies in the {end.bytes:,} bytes that were read,"
            " as when a log was recompressed in one piece."
            f" `akasha-session tail` with `--max-bytes {end.file_size}` reads it all."
        )
    elif end.truncated:
        missing = "earlier events are left out" if newest_first else "not even the last event could be read"
        notes.append(f"The {_BUDGETS[end.truncated]} budget ran out: {missing}.")
    elif not newest_first:
        notes.append("The session has no turns yet.")
    if end.damaged:
        notes.append(f"Damaged frames or lines skipped near the end of the log: {end.damaged}.")
    title = f"# The end of session {brief(session)}"
    return "\n\n".join([title, *notes, *reversed(newest_first)])


def _render_turn(turn: LastTurn, redactor: Redactor) -> str:
    remarks = [iso_time(turn.time_ms)] if turn.time_ms else []
    if not turn.whole:
        remarks.append("its start is left out")
    if not any(isinstance(event, history.TurnEnded) for event in turn.events):
        remarks.append("not finished")
    lines = [f"## Turn {turn.number or '?'}" + (f" ({'; '.join(remarks)})" if remarks else "")]
    for event in turn.events:
        kind, text = _describe(redactor.event(event))
        if text.strip():
            lines.append(bullet(f"[{kind} seq={event.seq}] {text.strip()}"))
    return "\n".join(lines)


def _describe(event: history.Event) -> tuple[str, str]:
    match event:
        case history.Call():
            return "tool/call", f"{event.name} {abridge(event.arguments, _ARGUMENT_CHARS)}"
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
        case history.Message():
            return type_of(event), abridge(event.text, _MESSAGE_CHARS)
    return "", ""
