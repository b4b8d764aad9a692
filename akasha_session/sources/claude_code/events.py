"""What each row of a Claude Code log means."""

import os
import re
from contextlib import suppress
from datetime import datetime
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Raw, Struct, field

from akasha_hookspecs import Header, history, long_path
from akasha_hookspecs.history import Event
from akasha_session.sources.decode import Int, decode, milliseconds, salvage
from akasha_session.sources.lines import read_lines

_MAX_REMEMBERED_ROWS = 20_000
_MAX_SIDE_FILE_BYTES = 8 << 20
#: Begins the copies of requests, which are most of a log's bytes.
_REQUEST_COPY = b'{"type":"api-request'
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})\b")
_SIDE_FILE = re.compile(r"<persisted-output>\n.*tool-results[/\\]([\w-]+\.\w+)\n")
_PREAMBLE = re.compile(r"(?:\s*<(system-reminder|ide_\w+)>.*?</\1>)*+\s*", re.DOTALL)
_INTERRUPTED = "[Request interrupted"
_NOTIFICATION = "<task-notification>"
#: Begins a command of the user's own, whose arguments are their words. A built-in one begins with its name.
_CUSTOM_COMMAND = "<command-message>"
_SUMMARY_OPENING = "This session is being continued from a previous conversation"
_HOST_TEXTS = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<system-reminder>",
    "<user-prompt-submit-hook>",
    "<teammate-message",
    "Caveat: The messages below were generated",
    _NOTIFICATION,
    _INTERRUPTED,
    _SUMMARY_OPENING,
)
_SUMMARY = re.compile(
    r"(?:^Summary:\n|summarized below:\n)(.*?)"
    r"(?:\n+(?:If you need specific details|Please continue the conversation)|\Z)",
    re.DOTALL | re.MULTILINE,
)


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Raw = Raw(b"{}")
    tool_use_id: str = ""
    content: "str | list[_Block] | None" = None
    is_error: bool | None = None
    source: Raw = Raw()  # of a picture


class _Tokens(Struct, gc=False):
    input_tokens: Int = 0
    output_tokens: Int = 0
    cache_read_input_tokens: Int | None = None
    cache_creation_input_tokens: Int | None = None


class _Message(Struct, gc=False):
    id: str = ""
    model: str = ""
    content: str | list[_Block] = ""
    stop_reason: str | None = None
    usage: _Tokens | None = None


class _Details(Struct, rename="camel", gc=False):
    """The fields that are read from a row's small objects."""

    type: str = ""
    kind: str = ""
    session_id: str | None = None
    prompt: str | list[_Block] = ""
    content: Raw = Raw(b"null")
    origin: "_Details | None" = None
    is_meta: bool = False
    preserved_segment: "_Details | None" = None
    head_uuid: str = ""
    description: str = ""
    message: Any = ""


class _Row(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str = ""
    uuid: str = ""
    parent_uuid: str | None = None
    timestamp: datetime | None = None
    cwd: str = ""
    session_id: str = ""
    request_session_id: str | None = None
    forked_from: _Details | None = None
    message: _Message | None = None
    attachment: _Details | None = None
    origin: _Details | None = None
    compact_metadata: _Details | None = None
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    is_api_error_message: bool = False
    custom_title: str = ""
    ai_title: str = ""
    summary: str = ""
    leaf_uuid: str = ""


class _Todo(Struct):
    content: str = ""
    status: str = "pending"


class _TodoList(Struct):
    todos: list[_Todo] = []


_ROWS = msgspec.json.Decoder(_Row)


class Progress(Struct, array_like=True):
    """How far a log has been read. Its methods turn the next row into events."""

    is_subagent: bool
    side_folder: bytes
    cwd: int  # a checksum
    seq: int = 0
    time_ms: int = 0
    #: The seq of each recent row, by a digest of its uuid.
    rows: dict[bytes, int] = field(default_factory=dict)
    #: The seq of each prompt that has been neither rewound nor compacted.
    prompts: list[int] = field(default_factory=list)
    first_kept: int = 0  # by the compaction whose summary comes next
    ending: str = ""  # of the turn, were it cut off now; empty between turns
    is_asked: bool = False  # whether the host has spoken to the model since the turn ended
    reply_id: str = ""
    step: int = 0
    output_tokens: int = -1
    is_named: bool = False

    def parse(self, line: bytes) -> list[Event]:
        row = None if line.startswith(_REQUEST_COPY) else decode(line, _ROWS)
        self.seq += 1
        return self._events(row) if row else []

    def _events(self, row: _Row) -> list[Event]:
        if row.uuid:
            if (key := _digest(row.uuid)) in self.rows:
                return []  # some versions write their history again when they resume
            if len(self.rows) >= _MAX_REMEMBERED_ROWS:
                self.rows = dict(islice(self.rows.items(), _MAX_REMEMBERED_ROWS // 2, None))
            self.rows[key] = self.seq
        self.time_ms = milliseconds(row.timestamp) or self.time_ms
        if (message := row.message) is None:
            return self._aside(row)
        events: list[Event] = []
        if row.cwd and (cwd := crc32(row.cwd.encode())) != self.cwd:
            self.cwd = cwd
            events.append(history.Moved(self.seq, self.time_ms, row.cwd))
        # The first versions wrote a subagent's rows into its parent's log.
        is_inner = row.is_sidechain and not self.is_subagent
        if row.type == "assistant":
            events += self._assistant(row, message, is_inner)
        elif row.type == "user":
            events += self._user(row, message, is_inner)
        return events

    def _assistant(self, row: _Row, message: _Message, is_inner: bool) -> list[Event]:
        seq, time, text = self.seq, self.time_ms, _text_of(message.content)
        if row.is_api_error_message:
            return self._end_turn("error", text)
        if message.model == "<synthetic>":
            return []
        events = self._begin_turn() if self.is_asked and not self.ending else []
        calls, reasoning = [], ""
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use":
                calls += self._call(block)
            reasoning += block.thinking
        # Each block of a reply is a row of its own, which repeats the reply's id and usage.
        is_new = not message.id or message.id != self.reply_id
        if is_new:
            self.reply_id, self.step, self.output_tokens = message.id, self.step + 1, -1
        if (is_new or text or reasoning) and not is_inner:
            events.append(history.Reply(seq, time, text, reasoning, id=row.uuid, step=self.step))
        events += calls
        if (used := message.usage) and used.output_tokens > self.output_tokens:
            self.output_tokens = used.output_tokens
            cached = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
            events.append(
                history.Usage(seq, time, used.input_tokens, used.output_tokens, *cached, id=message.id)
            )
        if calls:
            self.ending = "interrupted"
        elif text and self.ending and not is_inner:
            self.ending = "completed"
            if message.stop_reason == "end_turn":
                events += self._end_turn()
        return events

    def _call(self, block: _Block) -> list[Event]:
        arguments = bytes(block.input)
        events: list[Event] = [
            history.Call(self.seq, self.time_ms, block.id, block.name, arguments.decode(errors="replace"))
        ]
        if block.name == "TodoWrite" and (listed := salvage(arguments, _TodoList)):
            events.append(
                history.Todos(self.seq, self.time_ms, [(t.content, t.status) for t in listed.todos])
            )
        return events

    def _user(self, row: _Row, message: _Message, is_inner: bool) -> list[Event]:
        content = message.content
        if isinstance(content, list) and (
            results := [self._result(b, row.uuid, is_inner) for b in content if b.type == "tool_result"]
        ):
            return results
        if is_inner:
            return []
        text = _text_of(content)
        if row.is_compact_summary:
            return self._compaction(text, row.uuid)
        said = self._said(text, row.uuid, row.origin, row.is_meta)
        if text.startswith(_INTERRUPTED) and isinstance(said, history.Context):
            return [said, *self._end_turn("aborted")]
        if isinstance(said, history.Context) or (isinstance(said, history.Report) and self.ending):
            self.is_asked = True
            return [said]
        events = [*self._end_turn(), *self._rewind(row.parent_uuid), *self._begin_turn(), said]
        self.prompts.append(self.seq)
        return events

    def _result(self, block: _Block, uuid: str, is_inner: bool) -> Event:
        text = _text_of(block.content)
        result = history.Result(self.seq, self.time_ms, text, block.tool_use_id, inner=is_inner, id=uuid)
        if isinstance(block.content, list):
            result.media = "".join(f"{crc32(part.source):08x}" for part in block.content if part.source)
        if block.is_error:
            code = _EXIT_CODE.match(text)
            result.outcome, result.exit_code = "failed", int(code[1]) if code else None
        if named := _SIDE_FILE.match(text):
            with suppress(OSError):  # the preview will have to do
                path = Path(long_path(Path(os.fsdecode(self.side_folder), named[1])))
                if path.stat().st_size <= _MAX_SIDE_FILE_BYTES:
                    result.text, result.tokens = path.read_text("utf-8", "replace"), len(text) // 4
        return result

    def _said(self, text: str, uuid: str, origin: _Details | None, is_meta: bool) -> history.Message:
        """Tell whose words these are. The user's role also carries all that the host says."""
        seq, time, kind = self.seq, self.time_ms, origin.kind if origin else ""
        preamble = _PREAMBLE.match(text)
        words = text[preamble.end() :] if preamble else text
        if kind != "human" and words.startswith(_NOTIFICATION) and (result := _inside("result", words)):
            return history.Report(seq, time, result, id=uuid)
        if words.startswith(_CUSTOM_COMMAND) and (arguments := _inside("command-args", words)):
            words = f"{_inside('command-name', words)} {arguments}"
        is_hosts = words.startswith("<command-" if kind == "human" else _HOST_TEXTS)
        if (
            is_meta
            or is_hosts
            or (text and not words)
            or (kind not in ("", "human") and not self.is_subagent)
        ):
            return history.Context(seq, time, text, origin="claude-code", id=uuid)
        return (history.Task if self.is_subagent else history.Prompt)(seq, time, words, id=uuid)

    def _aside(self, row: _Row) -> list[Event]:
        """Read a row that holds no message."""
        seq, time, attached = self.seq, self.time_ms, row.attachment
        if attached and attached.type == "queued_command":  # typed while the agent worked
            return [self._said(_text_of(attached.prompt), row.uuid, attached.origin, attached.is_meta)]
        if attached and attached.type == "hook_additional_context":
            parts: list[Any] = salvage(bytes(attached.content), list) or []
            return [history.Context(seq, time, "\n".join(map(str, parts)), origin="hook", id=row.uuid)]
        if attached and attached.type == "hook_stopped_continuation":
            return self._end_turn("aborted", str(attached.message))
        if row.subtype == "compact_boundary":
            kept = row.compact_metadata and row.compact_metadata.preserved_segment
            self.first_kept = self.rows.get(_digest(kept.head_uuid), 0) if kept else 0
        elif row.subtype == "turn_duration":
            return self._end_turn("completed")
        elif row.custom_title:
            self.is_named = True
            return [history.Title(seq, time, row.custom_title)]
        # An old `summary` row may describe another session.
        elif not self.is_named and (row.ai_title or (row.summary and _digest(row.leaf_uuid) in self.rows)):
            return [history.Title(seq, time, row.ai_title or row.summary)]
        return []

    def _compaction(self, text: str, uuid: str) -> list[Event]:
        seq, time, last = self.seq, self.time_ms, (self.first_kept or self.seq) - 1
        self.first_kept, self.prompts = 0, [prompt for prompt in self.prompts if prompt > last]
        framed = _SUMMARY.search(text) if text.startswith(_SUMMARY_OPENING) else None
        return [
            history.Summary(seq, time, framed[1] if framed else text, id=uuid),
            history.Replacement(seq, time, text, 1, last, origin="compaction", id=uuid),
            history.Compacted(seq, time),
        ]

    def _rewind(self, parent: str | None) -> list[Event]:
        """Take back the turns that a prompt passes over, when it follows an earlier row than the last."""
        after = self.rows.get(_digest(parent), self.seq) if parent else 0
        first = 0
        while self.prompts and self.prompts[-1] > after:
            first = self.prompts.pop()
        if not first:
            return []
        return [history.Replacement(self.seq, self.time_ms, "", first, self.seq - 1, origin="rewind")]

    def _begin_turn(self) -> list[Event]:
        self.ending, self.is_asked, self.step = "interrupted", False, 0
        return [history.TurnBegan(self.seq, self.time_ms)]

    def _end_turn(self, reason: str = "", details: str = "") -> list[Event]:
        ending, self.ending, self.is_asked = self.ending, "", False
        return [history.TurnEnded(self.seq, self.time_ms, reason or ending, details)] if ending else []


def read_header(path: Path, own_id: str) -> Header | None:
    """Read who a log belongs to. `own_id` is the session that its name tells of, if any."""
    first: _Row | None = None
    origin = began = None
    for line in read_lines(path):
        row = None if line.startswith(_REQUEST_COPY) else _row_or_none(line)
        if row and not first:  # a fork's messages keep their old times, but the rows before them are new
            began = began or row.timestamp
        if row and row.message and row.type in ("user", "assistant") and (row.uuid or row.session_id):
            first = first or row
            origin = row.forked_from.session_id if row.forked_from else row.request_session_id
            if row.type == "assistant":  # only a reply tells of some forks
                break
    if first is None:
        return None
    created = milliseconds(began)
    if first.is_sidechain and path.name.startswith("agent-"):
        parent = first.session_id or None
        return Header(path.stem, created, first.cwd or None, parent, subagent=True, title=_task_of(path))
    # Copied rows may still name the session that they came from.
    session = own_id or first.session_id or path.stem
    parent = next((other for other in (origin, first.session_id) if other and other != session), None)
    return Header(session, created, first.cwd or None, parent)


def is_row(line: bytes) -> bool:
    return bool((row := _row_or_none(line)) and row.type)


def _row_or_none(line: bytes) -> _Row | None:
    with suppress(ValueError):
        return decode(line, _ROWS)
    return None


def _task_of(subagent_log: Path) -> str:
    with suppress(OSError):
        if described := salvage(subagent_log.with_suffix(".meta.json").read_bytes(), _Details):
            return described.description
    return ""


def _text_of(content: str | list[_Block] | None) -> str:
    if isinstance(content, list):
        return "\n".join([block.text for block in content if block.text])
    return content or ""


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _digest(uuid: str) -> bytes:
    return blake2b(uuid.encode(), digest_size=8).digest()
