"""The fields that are read from the rows of a Codex log, and what its first row says."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from akasha_hookspecs import Header
from akasha_session.sources.decode import Int, decode, milliseconds, salvage
from akasha_session.sources.lines import read_lines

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


def read_meta(path: str) -> Payload | None:
    """Read what a log's first line says of its thread."""
    with suppress(ValueError):
        line = next((line for line in read_lines(path) if line.strip()), b"")
        row = decode(line, ROWS)
        if row.type == "session_meta" and (meta := row.payload):
            meta.timestamp = meta.timestamp or row.timestamp
            return meta
        if row.timestamp and not row.type:
            return decode(line, PAYLOADS)
    return None


def read_header(path: str) -> Header | None:
    if not ((meta := read_meta(path)) and meta.id):
        return None
    spawn = dig(meta.source, "subagent")
    parents = meta.parent_thread_id, dig(spawn, "thread_spawn", "parent_thread_id"), meta.forked_from_id
    parent = next((each for each in parents if each and isinstance(each, str)), None)
    return Header(
        meta.id, milliseconds(meta.timestamp), meta.cwd, parent, bool(spawn or meta.parent_thread_id)
    )


def read_titles(path: Path) -> dict[str, str]:
    """Read the names of threads, by their ids."""
    with suppress(OSError):
        named = (salvage(line, Payload) for line in read_lines(path))
        return {each.id: each.thread_name for each in named if each and each.id and each.thread_name}
    return {}
