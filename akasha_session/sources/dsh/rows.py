"""The wire shapes of log rows, v0 to v4. Fields that are not named here are skipped unparsed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from zlib import crc32

import msgspec

from akasha_session.sources.decode import Int, Millis, decode


class _Wire(msgspec.Struct, rename="camel", gc=False):
    pass


class HeaderRow(_Wire):
    """A log's first line. Only our journal writes `scope`."""

    type: str = ""
    id: str = ""
    version: Int = 0
    created_at: Millis = 0
    cwd: str | None = None
    parent_session: str | None = None
    origin: str | None = None
    is_seeded: bool = False
    seed_length: Int = 0  # before v2, in place of `is_seeded`
    scope: str | None = None


class Block(_Wire):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: str = ""
    # Before v4, a tool's result is a block that nests its own content.
    content: "list[Block] | str" = ""
    tool_call_id: str = ""
    is_error: bool = False
    attachment: msgspec.Raw = msgspec.Raw()  # names a picture or a file by its content


class Origin(msgspec.Struct, rename="camel", gc=False, frozen=True):
    kind: str = ""
    call_id: str = ""


class Payload(_Wire):
    id: str = ""
    role: str = ""
    content: list[Block] | str = ""
    source: Origin = Origin()
    tool_call_id: str = ""
    is_error: bool = False

    @property
    def blocks(self) -> list[Block]:
        return self.content if isinstance(self.content, list) else []

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def reasoning(self) -> str:
        return "\n".join([block.text for block in self.blocks if block.type == "reasoning"])

    @property
    def media(self) -> str:
        blocks = self.blocks
        nested = [inner for block in blocks if isinstance(block.content, list) for inner in block.content]
        attached = b"".join([block.attachment for block in blocks + nested])
        return f"{crc32(attached):x}" if attached else ""

    @property
    def answered_call(self) -> str:
        """The id of the call whose result this is."""
        nested = (block.tool_call_id for block in self.blocks)
        return self.tool_call_id or self.source.call_id or next(nested, "")

    @property
    def failed(self) -> bool:
        return self.is_error or any(block.is_error for block in self.blocks)


class Tokens(msgspec.Struct, rename="camel", gc=False, frozen=True):
    input_tokens: Int = 0
    output_tokens: Int = 0
    cache_read_tokens: Int = 0
    cache_write_tokens: Int = 0


class Meta(msgspec.Struct, rename="camel", gc=False, frozen=True):
    path: str = ""


class Todo(_Wire):
    content: str = ""
    status: str = ""


class GoalState(_Wire):
    id: str = ""
    objective: str = ""
    phase: str = ""


class Data(Payload):
    """The payloads of all the row types that we read. A user's message is its own payload."""

    turn: Int | None = None
    step: Int | None = None
    message: Payload | None = None
    usage: Tokens = Tokens()
    call_id: str = ""
    name: str = ""
    arguments: Any = ""
    meta: Meta = Meta()
    reason: Any = None
    error: Any = None
    title: str = ""
    summary: list[Block] | str = ""
    todos: list[Todo] | None = None
    inherited: bool = False
    goal: GoalState | None = None
    cwd: str = ""
    label: str = ""
    sub_call_id: str = ""
    # A packed stream row takes one seq for each of these; only `check` needs to count them.
    texts: msgspec.Raw = msgspec.Raw()
    args: msgspec.Raw = msgspec.Raw()

    @property
    def end_reason(self) -> str:
        """Why a turn ended."""
        kind = self.reason.get("kind") if isinstance(self.reason, dict) else self.reason
        return kind if isinstance(kind, str) else "unknown"

    @property
    def arguments_json(self) -> str:
        arguments = self.arguments
        return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()


class Replace(_Wire):
    start_seq: Int | None = None
    end_seq: Int | None = None
    # Their names before v3.
    start: Int = -1
    end: Int = -1

    @property
    def range(self) -> tuple[int, int]:
        if self.start_seq is None or self.end_seq is None:
            return self.start, self.end
        return self.start_seq, self.end_seq


class Row(_Wire):
    """One event. A packed stream row has `seq0` in place of `seq`."""

    type: str
    seq: Int = -1
    time: Millis = 0
    data: Data = msgspec.field(default_factory=Data)
    surface_op: str | Replace | None = None
    seq0: Int | None = None
    ignorable: bool = False

    @property
    def message(self) -> Payload:
        return self.data.message or self.data

    @property
    def replaces(self) -> tuple[int, int] | None:
        """The first and last seq of what this row takes the place of."""
        return self.surface_op.range if isinstance(self.surface_op, Replace) else None


_ROWS = msgspec.json.Decoder(Row)


def read_row(line: bytes) -> Row:
    """Decode a line, less any field of a type that we do not know; raise ValueError if it is no row."""
    return decode(line, _ROWS)


def read_rows(lines: Iterable[bytes]) -> Iterator[Row]:
    """Yield every readable row but the header."""
    for line in lines:
        with suppress(ValueError):
            if (row := read_row(line)).type != "session":
                yield row


def text_of(content: list[Block] | str) -> str:
    """Join the visible text of some content."""
    if isinstance(content, str):
        return content
    return "\n".join(
        [block.text or text_of(block.content) for block in content if block.type in ("text", "tool-result")]
    )
