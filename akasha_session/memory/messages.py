"""A session as messages, read from its log: the index leaves out what the host and plugins injected."""

from collections.abc import Iterator

from attrs import frozen

from akasha_session.errors import NotFound
from akasha_session.logs.reader import read_rows
from akasha_session.logs.rows import Row
from akasha_session.logs.surface import apply, fold
from akasha_session.memory.actions import redact_json
from akasha_session.memory.sessions import Session
from akasha_session.redaction import redact


@frozen(kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON


@frozen(kw_only=True)
class Message:
    """One message, redacted, and the same in every log format."""

    seq: int
    time_ms: int
    event: str
    role: str  # system, developer, user, assistant or tool
    source: str  # who wrote it, such as user, model or compact-checkpoint
    text: str
    reasoning: str
    tool_calls: tuple[ToolCall, ...]
    tool_call_id: str | None  # of the call that it answers
    is_error: bool
    replaced_by: int | None


def derive_messages(session: Session) -> list[Message]:
    return [_message(row, None) for row in fold(_rows(session)) if row.message.content]


def transcript(session: Session) -> list[Message]:
    surface: list[Row] = []
    appended, replaced_by = [], {}
    for row in _rows(session):
        # By identity, since a damaged log may repeat a seq.
        replaced_by.update({id(old): row.seq for old in apply(surface, row, row) if not old.replaces})
        if row.surface_op and not row.replaces:
            appended.append(row)
    return [_message(row, replaced_by.get(id(row))) for row in appended if row.message.content]


def _rows(session: Session) -> Iterator[Row]:
    try:
        yield from read_rows(session.path)
    except OSError as error:
        raise NotFound(f"cannot read the log of session {session.id!r}: {error.strerror}") from error


def _message(row: Row, replaced_by: int | None) -> Message:
    message, is_result = row.message, row.type == "tool/result"
    return Message(
        seq=row.seq,
        time_ms=row.time,
        event=row.type,
        role="tool" if is_result else message.role or row.type.partition("/")[0],
        source=message.source.kind,
        text=redact(message.text),
        reasoning=redact(message.reasoning),
        tool_calls=tuple(
            ToolCall(id=block.id, name=redact(block.name), arguments=redact_json(block.arguments))
            for block in message.blocks
            if block.type == "tool-call"
        ),
        tool_call_id=message.answered_call if is_result else None,
        is_error=message.failed,
        replaced_by=replaced_by,
    )
