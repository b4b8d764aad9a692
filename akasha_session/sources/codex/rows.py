"""The fields that are read from the rows of a Codex log."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from akasha_session.sources.decode import Int

NO_END = 2**62


class Part(Struct, gc=False):
    text: str = ""
    encrypted_content: str = ""


class Tokens(Struct, gc=False):
    input_tokens: Int = 0
    cached_input_tokens: Int = 0
    cache_write_input_tokens: Int = 0
    output_tokens: Int = 0


class _TokenCount(Struct, gc=False):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class _Base(Struct, gc=False):
    """The part of another file that a file's history begins with."""

    thread_id: str = ""
    end_ordinal_exclusive: int = 0


class Payload(Struct, gc=False):
    """The fields that are read from any kind of payload, or from an item inside one."""

    type: str = ""
    id: str | None = None
    item: "Payload | None" = None
    # Of the header:
    timestamp: datetime | None = None
    cwd: str | None = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    history_base: _Base | None = None
    subagent_history_start_ordinal: int | None = None
    # Of messages:
    role: str = ""
    message: str = ""
    text: str = ""
    content: list[Part] | None = None
    summary: list[Part] | str | None = None
    # Of calls and their results:
    call_id: str | None = None
    name: str = ""
    namespace: str | None = None
    server: str = ""
    tool: str = ""
    invocation: "Payload | None" = None
    arguments: Any = None
    input: str = ""
    action: Any = None
    command: list[str] | str = ""
    changes: dict[str, Raw] = {}
    status: str | None = None
    output: Any = None
    aggregated_output: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    result: Raw = Raw(b"null")
    exit_code: Int | None = None
    # Of the rest:
    turn_id: str | None = None
    error: Any = None
    num_turns: int = 0
    response_id: str = ""
    usage: Tokens | None = None
    info: _TokenCount | None = None
    thread_name: str | None = None
    goal: dict[str, Any] | None = None


class _Notes(Struct, gc=False):
    compaction_output: bool = False


class Row(Struct, gc=False):
    type: str = ""
    timestamp: datetime | None = None
    ordinal: int = NO_END - 1
    payload: Payload | None = None
    metadata: _Notes | None = None


class _Step(Struct):
    step: str = ""
    status: str = "pending"


class Plan(Struct):
    plan: list[_Step] = []


ROWS = msgspec.json.Decoder(Row)
PAYLOADS = msgspec.json.Decoder(Payload)


def text_of(parts: list[Part] | str | None) -> str:
    return "\n".join([part.text for part in parts if part.text]) if isinstance(parts, list) else parts or ""


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
