"""The last turns of a session, as Markdown for the model that takes over."""

import json
import time
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from akasha_session.errors import InvalidInput
from akasha_session.logs.names import session_id
from akasha_session.logs.rows import Row, text_of
from akasha_session.memory.actions import redact_json
from akasha_session.redaction import redact
from akasha_session.redaction.injected import INJECTED_BLOCKS, BlockCutter
from akasha_session.work.finding import find_injected_blocks, find_log
from akasha_session.work.log_end import IO_TRUNCATED, TIME_TRUNCATED, LogEnd, Turn, read_end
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


def tail_session(
    session: str,
    *,
    data_dir: Path | str | None = None,
    dsh_home: Path | str | None = None,
    scope: str | None = None,
    turns: int = TURNS,
    max_bytes: int = MAX_BYTES,
    budget_ms: float = BUDGET_MS,
) -> Tail:
    """Give the tail of the session with this id or unique prefix. No index is needed."""
    path = find_log(session, data_dir=data_dir, dsh_home=dsh_home, scope=scope)
    if path is None:
        return Tail(ok=False, reason=NOT_FOUND, session_id=session)
    blocks = find_injected_blocks(data_dir)
    return tail(path, turns=turns, max_bytes=max_bytes, budget_ms=budget_ms, injected_blocks=blocks)


def tail(
    path: Path | str,
    *,
    turns: int = TURNS,
    max_bytes: int = MAX_BYTES,
    budget_ms: float = BUDGET_MS,
    injected_blocks: Iterable[str] = INJECTED_BLOCKS,
) -> Tail:
    """Give the tail of one log. When a budget runs out, the newest turns are the ones kept."""
    for name, value, least in (("turns", turns, 1), ("max_bytes", max_bytes, 1), ("budget_ms", budget_ms, 0)):
        if value < least:
            raise InvalidInput(f"{name} is {value}, but must be at least {least}")
    started = time.monotonic()
    deadline = started + budget_ms / 1000
    session = session_id(Path(path).parent.name)
    try:
        with Path(path).open("rb", buffering=0) as file:
            end = read_end(file, min(turns, _MAX_TURNS), max_bytes, deadline)
    except OSError as error:
        reason = NOT_FOUND if isinstance(error, FileNotFoundError) else f"read-error:{error.strerror}"
        return Tail(ok=False, reason=reason, session_id=session, file=str(path))
    session = (end.header and end.header.id) or session
    ok = bool(end.records or end.truncated)
    text = _render(session, end, BlockCutter(injected_blocks), deadline) if ok else ""
    return Tail(
        ok=ok,
        reason=end.truncated if ok else "no-records",
        session_id=session,
        file=str(path),
        text=text,
        bytes=end.bytes,
        frames=end.frames,
        records=end.records,
        elapsed_ms=round((time.monotonic() - started) * 1000, 1),
        budget_truncated=bool(end.truncated),
        last_event_at=iso_time(end.last_time_ms) if end.last_time_ms else None,
    )


def _render(session: str, end: LogEnd, blocks: BlockCutter, deadline: float) -> str:
    newest_first: list[str] = []
    for turn in reversed(end.turns):
        if newest_first and time.monotonic() > deadline:
            end.truncated = TIME_TRUNCATED
            break
        newest_first.append(_render_turn(turn, blocks))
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


def _render_turn(turn: Turn, blocks: BlockCutter) -> str:
    remarks = [iso_time(turn.time_ms)] if turn.time_ms else []
    if not turn.whole:
        remarks.append("its start is left out")
    if not any(row.type == "turn/end" for row in turn.rows):
        remarks.append("not finished")
    lines = [f"## Turn {turn.number or '?'}" + (f" ({'; '.join(remarks)})" if remarks else "")]
    for row in turn.rows:
        if text := _describe(row, blocks).strip():
            lines.append(bullet(f"[{row.type} seq={row.seq}] {text}"))
    return "\n".join(lines)


def _describe(row: Row, blocks: BlockCutter) -> str:
    data, message = row.data, row.message
    match row.type:
        case "assistant/message":
            return abridge(redact(message.text), _MESSAGE_CHARS)
        case "user/message" | "steering/message":
            typed = blocks.cut(message.text) if message.source.kind == "user" else ""
            return abridge(redact(typed), _MESSAGE_CHARS)
        case "tool/call":
            return f"{redact(data.name)} {abridge(redact_json(data.arguments_json), _ARGUMENT_CHARS)}"
        case "tool/result":
            result = abridge(redact(message.text), _RESULT_CHARS).strip() or "(no text)"
            return f"(failed) {result}" if message.failed else result
        case "turn/end":
            details = redact_json(json.dumps(data.reason, ensure_ascii=False))
            return "" if data.end_reason == "completed" else abridge(details, _RESULT_CHARS)
        case _:
            return abridge(redact(text_of(data.summary)), _MESSAGE_CHARS)
