"""Codex's sessions: `rollout-<time>-<thread>.jsonl` under `sessions/` and `archived_sessions/`."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Raw, Struct, field

from akasha_hookspecs import Header, Log, history
from akasha_hookspecs.history import Event
from akasha_session.paths import env_path
from akasha_session.sources.decode import decode, loads, salvage
from akasha_session.sources.folders import logs_under
from akasha_session.sources.lines import LineReading, LineSource, open_log, read_lines

_SUFFIXES = (".jsonl", ".jsonl.zst")
#: A file that a revert began has an id of its own after its thread's.
_FILE_NAME = re.compile(r"rollout-[\dT-]{19}-([\w-]{36})(?:_([\w-]{36}))?\.jsonl(?:\.zst)?$")
_MAX_OPEN_CALLS = 256
_NO_END = 2**62
_SHELL = "exec_command"
_SHELLS = (_SHELL, "shell", "shell_command", "container.exec")
_IDE_REQUEST = "## My request for Codex:"
_HOST_TEXT = re.compile(r"\s*(?:<[a-z_]+[ >]|# AGENTS\.md)")
_SUMMARY_OPENING = "Another language model started"
_OUTPUT_HEAD = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process |Script |Original token|Total output).*\n)+Output:\n*"
)
_EXIT_CODE = re.compile(r"(?:exited with code|Exit code:) (-?\d{1,10})")
#: The host gives a failure no flag, only such words.
_FAILURE = re.compile(
    r"(?:\w+ (?:verification )?failed\b|failed to |unsupported |aborted\b|(?:Command|Tool call) blocked by )"
)


class _Part(Struct, gc=False):
    text: str = ""
    encrypted_content: str = ""


class _Tokens(Struct, gc=False):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0


class _TokenCount(Struct, gc=False):
    total_token_usage: _Tokens | None = None
    last_token_usage: _Tokens | None = None


class _Base(Struct, gc=False):
    """The part of another file that a file's history begins with."""

    thread_id: str = ""
    end_ordinal_exclusive: int = 0


class _Payload(Struct, gc=False):
    """The fields that are read from any kind of payload, or from an item inside one."""

    type: str = ""
    id: str | None = None
    item: "_Payload | None" = None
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
    content: list[_Part] | None = None
    summary: list[_Part] | str | None = None
    # Of calls and their results:
    call_id: str | None = None
    name: str = ""
    namespace: str | None = None
    server: str = ""
    tool: str = ""
    invocation: "_Payload | None" = None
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
    exit_code: int | None = None
    # Of the rest:
    turn_id: str | None = None
    error: Any = None
    num_turns: int = 0
    response_id: str = ""
    usage: _Tokens | None = None
    info: _TokenCount | None = None
    thread_name: str | None = None
    goal: dict[str, Any] | None = None


class _Notes(Struct, gc=False):
    compaction_output: bool = False


class _Row(Struct, gc=False):
    type: str = ""
    timestamp: datetime | None = None
    ordinal: int = _NO_END - 1
    payload: _Payload | None = None
    metadata: _Notes | None = None


class _Step(Struct):
    step: str = ""
    status: str = "pending"


class _Plan(Struct):
    plan: list[_Step] = []


_ROWS = msgspec.json.Decoder(_Row)
_PAYLOADS = msgspec.json.Decoder(_Payload)


class _Progress(Struct, array_like=True):
    """How far a thread has been read. Its methods turn the next row into events.

    Much is logged twice: as an item that the model saw, and as an event that the user saw.
    """

    thread: str
    is_subagent: bool
    cwd: int  # a checksum
    seq: int = 0
    time_ms: int = 0
    ordinal: int = 0
    first_ordinal: int = 0  # a subagent's file begins with its parent's history
    end_ordinal: int = _NO_END  # of what a fork takes from the file that is being read
    origin: str = ""  # the thread that the rows were first written in
    is_inherited: bool = False
    turn_id: str = ""
    turns: int = 0
    ending: str = ""  # of the turn, were it cut off now; empty between turns
    said: int = 0  # messages in this turn
    step: int = 0
    is_answering: bool = False  # whether the model has written since it last heard something
    #: The seq and ordinal of each turn's prompt, unless it was taken back.
    prompts: list[tuple[int, int]] = field(default_factory=list)
    #: For each call without its output item, whether an event has given the result already.
    calls: dict[str, bool] = field(default_factory=dict)
    has_reply_events: bool = False
    last_reply: int = 0  # a checksum
    has_usage_records: bool = False
    total_tokens: int = 0

    def events(self, row: _Row, payload: _Payload) -> Iterable[Event]:
        self.ordinal = row.ordinal
        if row.timestamp:
            self.time_ms = round(row.timestamp.timestamp() * 1000)
        kind = payload.type or row.type
        if kind == "task_started" and self.is_subagent and self.origin != self.thread:
            self.is_inherited = (payload.turn_id or "") < self.thread  # these ids begin with their time
        if self.is_inherited or not self.first_ordinal <= row.ordinal < self.end_ordinal:
            return ()
        if row.metadata and row.metadata.compaction_output:
            return ()
        if kind == "item_completed" and payload.item:
            kind, payload = payload.item.type, payload.item
        elif kind == "agent_message" and row.type == "response_item":
            return self._mail(payload)
        elif kind == "message" and not row.type and payload.role == "user":
            text = _text_of(payload.content)  # the oldest logs have no events to tell prompts by
            return self._message(payload) if _HOST_TEXT.match(text) else self._prompt(payload)
        handler = _HANDLERS.get(kind)
        return handler(self, payload) if handler else ()

    def _header(self, meta: _Payload) -> Iterable[Event]:
        if not self.turns:
            self.origin = meta.id or ""
        if meta.id != self.thread:
            return ()
        self.first_ordinal = meta.subagent_history_start_ordinal or 0
        end = meta.history_base.end_ordinal_exclusive if meta.history_base else self.ordinal
        if end == _NO_END - 1:
            return ()
        return self._take_back(sum(ordinal >= end for _, ordinal in self.prompts))

    def _rolled_back(self, event: _Payload) -> Iterable[Event]:
        return self._take_back(event.num_turns)

    def _take_back(self, turns: int) -> Iterator[Event]:
        if turns > 0 and self.prompts:
            first, self.prompts = self.prompts[-turns:][0][0], self.prompts[:-turns]
            yield history.Replacement(self.seq, self.time_ms, "", first, self.seq - 1, origin="rewind")

    def _turn_started(self, event: _Payload) -> Iterator[Event]:
        if self.turn_id or not self.ending or self.step:  # else its prompt came first, and began it
            yield from self._begin_turn()
        self.turn_id = event.turn_id or ""

    def _turn_completed(self, event: _Payload) -> Iterable[Event]:
        if isinstance(event.error, dict):
            return self._end_turn("error", str(event.error.get("message", "")))
        return self._end_turn("completed")

    def _turn_aborted(self, _: _Payload) -> Iterable[Event]:
        return self._end_turn("aborted")

    def _begin_turn(self) -> Iterator[Event]:
        yield from self._end_turn(self.ending)
        self.ending, self.turns, self.said, self.step = "interrupted", self.turns + 1, 0, 0
        self.is_answering = False
        yield history.TurnBegan(self.seq, self.time_ms)

    def _end_turn(self, reason: str, details: str = "") -> Iterator[Event]:
        if self.ending:
            yield history.TurnEnded(self.seq, self.time_ms, reason, details)
        self.ending = self.turn_id = ""

    def _next_id(self) -> str:
        """Name a message by its place in its turn, which no fork or migration changes."""
        self.said += 1
        return f"{self.turn_id or f'{self.origin}:{self.turns}'}:{self.said}"

    def _prompt(self, event: _Payload) -> Iterator[Event]:
        text = event.message or _text_of(event.content)
        if text.startswith(("<environment_context>", "<user_instructions>")):
            return
        if not self.turn_id:
            yield from self._begin_turn()
        if not self.said:
            self.prompts.append((self.seq, self.ordinal))
        if text.lstrip().startswith("# ") and _IDE_REQUEST in text:
            text = text.partition(_IDE_REQUEST)[2].strip()
        self.is_answering = False
        kind = history.Task if self.is_subagent else history.Prompt
        yield kind(self.seq, self.time_ms, text, id=self._next_id())

    def _mail(self, item: _Payload) -> Iterator[Event]:
        """Read what one agent sent to another."""
        head, _, text = _text_of(item.content).partition("Payload:\n")
        # What a provider has really encrypted holds no space.
        text += "".join(p.encrypted_content for p in item.content or () if " " in p.encrypted_content)
        kind = history.Task if "NEW_TASK" in head else history.Report
        self.is_answering = False
        yield kind(self.seq, self.time_ms, text, id=self._next_id())

    def _message(self, item: _Payload) -> Iterator[Event]:
        text = _text_of(item.content)
        if item.role == "assistant":
            if not self.has_reply_events:
                self.last_reply = crc32(text.encode())
                yield self._reply(text)
        elif text.startswith("<subagent_notification>") and (answer := _answer_in(text)):
            yield history.Report(self.seq, self.time_ms, answer, id=self._next_id())
        elif item.role != "user" or _HOST_TEXT.match(text):
            yield history.Context(self.seq, self.time_ms, text, item.role or "user", "codex")

    def _reply_event(self, event: _Payload) -> Iterator[Event]:
        text = event.message or event.text or _text_of(event.content)
        if self.has_reply_events or crc32(text.encode()) != self.last_reply:
            yield self._reply(text)
        self.has_reply_events = True

    def _reasoning(self, item: _Payload) -> Iterator[Event]:
        if text := _text_of(item.content) or _text_of(item.summary):
            yield self._reply("", text)

    def _reply(self, text: str, reasoning: str = "") -> Event:
        self.step += not self.is_answering
        self.is_answering = True
        if self.ending:
            self.ending = "completed" if text else "interrupted"
        return history.Reply(self.seq, self.time_ms, text, reasoning, id=self._next_id(), step=self.step)

    def _call(self, item: _Payload) -> Iterator[Event]:
        if not self.is_answering:
            yield self._reply("")
        self.ending = self.ending and "interrupted"
        call_id, (name, arguments) = item.call_id or "", _call_of(item)
        if len(self.calls) >= _MAX_OPEN_CALLS:
            del self.calls[next(iter(self.calls))]
        self.calls[call_id] = False
        yield history.Call(self.seq, self.time_ms, call_id, name, arguments)
        if name == "update_plan" and (plan := salvage(arguments, _Plan)):
            yield history.Todos(self.seq, self.time_ms, [(step.step, step.status) for step in plan.plan])

    def _output(self, item: _Payload) -> Iterator[Event]:
        self.is_answering, call_id = False, item.call_id or ""
        if not self.calls.pop(call_id, False):
            text, code, has_failed = _read_output(item.output)
            outcome: Any = "failed" if has_failed or code else "ok"
            media = _media_of(item.output)
            yield history.Result(
                self.seq, self.time_ms, text, call_id, outcome, code, media=media, id=call_id
            )

    def _command_ran(self, event: _Payload) -> Iterable[Event]:
        text = event.aggregated_output or f"{event.stdout or ''}{event.stderr or ''}"
        return self._ran(event, _SHELL, {"command": _command_line(event.command)}, text)

    def _patch_applied(self, event: _Payload) -> Iterable[Event]:
        changes = {path: loads(bytes(change)) for path, change in event.changes.items()}
        return self._ran(event, "apply_patch", changes, f"{event.stdout or ''}{event.stderr or ''}")

    def _mcp_tool_ran(self, event: _Payload) -> Iterable[Event]:
        call, result = event.invocation or event, loads(bytes(event.result))
        answer, error = _dig(result, "Ok") or result, _dig(result, "Err") or event.error
        if error or _dig(answer, "isError"):
            event.status = "failed"
        text = _read_output(error or _dig(answer, "content"))[0]
        return self._ran(event, f"mcp__{call.server}__{call.tool}", call.arguments or {}, text)

    def _ran(self, event: _Payload, name: str, arguments: object, text: str) -> Iterator[Event]:
        """Give the result of an open call, or else a whole call, which the model's code made."""
        call_id = event.call_id or event.id or ""
        if is_inner := call_id not in self.calls:
            yield history.Call(self.seq, self.time_ms, call_id, name, _json(arguments))
        else:
            self.calls[call_id] = True
        outcome: Any = "failed" if event.exit_code or event.status in ("failed", "declined") else "ok"
        yield history.Result(
            self.seq,
            self.time_ms,
            text,
            call_id,
            outcome,
            event.exit_code,
            [*event.changes],
            is_inner,
            id=call_id,
        )

    def _compacted(self, compacted: _Payload) -> Iterator[Event]:
        seq, time, text, name = self.seq, self.time_ms, compacted.message, self._next_id()
        summary = text.partition("\n")[2] if text.startswith(_SUMMARY_OPENING) else text
        yield history.Summary(seq, time, summary, id=name)
        yield history.Replacement(seq, time, text, 1, seq - 1, origin="compaction", id=name)
        yield history.Compacted(seq, time)

    def _usage_record(self, record: _Payload) -> Iterator[Event]:
        self.has_usage_records = True
        if record.usage:
            yield self._usage(record.usage, record.response_id)

    def _token_count(self, event: _Payload) -> Iterator[Event]:
        """Count the last request, in a log without records of usage, unless this only repeats the totals."""
        if event.info and (total := event.info.total_token_usage) and not self.has_usage_records:
            before, self.total_tokens = self.total_tokens, total.input_tokens + total.output_tokens
            if self.total_tokens != before and (used := event.info.last_token_usage):
                yield self._usage(used, "")

    def _usage(self, used: _Tokens, request: str) -> Event:
        cached = used.cached_input_tokens, used.cache_write_input_tokens
        fresh = max(0, used.input_tokens - sum(cached))
        return history.Usage(self.seq, self.time_ms, fresh, used.output_tokens, *cached, id=request)

    def _turn_context(self, context: _Payload) -> Iterator[Event]:
        if context.cwd and (cwd := crc32(context.cwd.encode())) != self.cwd:
            self.cwd = cwd
            yield history.Moved(self.seq, self.time_ms, context.cwd)

    def _renamed(self, event: _Payload) -> Iterator[Event]:
        yield history.Title(self.seq, self.time_ms, event.thread_name or "")

    def _goal(self, event: _Payload) -> Iterator[Event]:
        goal = event.goal or {}
        objective = "" if goal.get("status") == "complete" else str(goal.get("objective", ""))
        yield history.Goal(self.seq, self.time_ms, objective, id=self.origin)


_HANDLERS: dict[str, Callable[[_Progress, _Payload], Iterable[Event]]] = {
    kind: handler
    for kinds, handler in {
        "session_meta": _Progress._header,
        "turn_context": _Progress._turn_context,
        "task_started": _Progress._turn_started,
        "task_complete": _Progress._turn_completed,
        "turn_aborted": _Progress._turn_aborted,
        "thread_rolled_back": _Progress._rolled_back,
        "UserMessage user_message": _Progress._prompt,
        "AgentMessage Plan agent_message": _Progress._reply_event,
        "message": _Progress._message,
        "reasoning": _Progress._reasoning,
        "function_call custom_tool_call local_shell_call": _Progress._call,
        "function_call_output custom_tool_call_output": _Progress._output,
        "CommandExecution exec_command_end": _Progress._command_ran,
        "FileChange patch_apply_end": _Progress._patch_applied,
        "McpToolCall mcp_tool_call_end": _Progress._mcp_tool_ran,
        "compacted": _Progress._compacted,
        "token_usage_record": _Progress._usage_record,
        "token_count": _Progress._token_count,
        "thread_name_updated": _Progress._renamed,
        "thread_goal_updated": _Progress._goal,
    }.items()
    for kind in kinds.split()
}


class CodexSource(LineSource[_Progress]):
    """The sessions in `CODEX_HOME`. A seq is the number of a row, through all the files of a thread."""

    name = "codex"
    counts_rows = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._threads: dict[str, list[Log]] = {}  # each one's files, oldest first
        self._files: dict[str, Log] = {}

    @classmethod
    def default_folder(cls) -> Path:
        return env_path("CODEX_HOME") or Path.home() / ".codex"

    def logs(self) -> Iterable[Log | OSError]:
        """List the newest file of each thread, which stands for the earlier ones too."""
        others, files, threads = [], {}, dict[str, list[Log]]()
        for log in chain(
            logs_under(self.folder / "archived_sessions", _SUFFIXES, archived=True),
            logs_under(self.folder / "sessions", _SUFFIXES),
        ):
            if isinstance(log, Log) and (named := _FILE_NAME.search(log.path)):
                files[named[2] or named[1]] = log
                threads.setdefault(named[1], []).append(log)
            else:
                others.append(log)
        for thread, logs in threads.items():
            if logs[1:]:  # one that is being packed or archived is there twice
                by_name = {Path(log.path).name.partition(".")[0]: log for log in logs}
                threads[thread] = [by_name[name] for name in sorted(by_name, key=_age)]
        self._threads, self._files = threads, files
        return [*others, *(logs[-1] for logs in threads.values())]

    def find(self, session: str, scope: str) -> Log | None:
        self.logs()
        return self._threads[session][-1] if session in self._threads else super().find(session, scope)

    def header(self, log: Log) -> Header | None:
        if not ((meta := _meta_of(log)) and meta.id):
            return None
        spawn = _dig(meta.source, "subagent")
        parent = (
            meta.parent_thread_id or _dig(spawn, "thread_spawn", "parent_thread_id") or meta.forked_from_id
        )
        created = round(meta.timestamp.timestamp() * 1000) if meta.timestamp else 0
        is_subagent = bool(spawn or meta.parent_thread_id)
        return Header(meta.id, created, meta.cwd, parent, is_subagent, self._titles.get(meta.id, ""))

    def start(self, log: Log, header: Header) -> _Progress:
        cwd = crc32((header.cwd or "").encode())
        return _Progress(header.id, header.subagent, cwd, time_ms=header.created_ms, origin=header.id)

    def parse(self, line: bytes, state: _Progress) -> Iterable[Event]:
        row = decode(line, _ROWS)
        if row.payload is None:  # the oldest logs hold bare items
            row = _Row(payload=decode(line, _PAYLOADS))
        state.seq += 1
        return state.events(row, row.payload or _Payload())

    def read(self, log: Log, header: Header, bookmark: bytes = b"") -> "_ThreadReading":
        return _ThreadReading(self, log, self.start(log, header), bookmark)

    def earlier_files(self, log: Log) -> list[tuple[Log, int]]:
        """List the files that hold what came before a log, each with the ordinal at which its part ends."""
        if not (named := _FILE_NAME.search(log.path)):
            return []
        if not self._files and (named[2] or ((meta := _meta_of(log)) and meta.history_base)):
            self.logs()
        own = [other for other in self._threads.get(named[1], ()) if _age(other.path) < _age(log.path)]
        earlier, oldest, end = [(other, _NO_END) for other in own], (own or [log])[0], _NO_END
        while (meta := _meta_of(oldest)) and (base := meta.history_base) and base.end_ordinal_exclusive < end:
            if not (parent := self._files.get(base.thread_id)):
                break
            oldest, end = parent, base.end_ordinal_exclusive
            earlier.insert(0, (parent, end))
        return earlier

    @cached_property
    def _titles(self) -> dict[str, str]:
        with suppress(OSError):
            named = (salvage(line, _Payload) for line in read_lines(self.folder / "session_index.jsonl"))
            return {each.id: each.thread_name for each in named if each and each.id and each.thread_name}
        return {}


class _ThreadReading(LineReading[_Progress]):
    """Read a log after the files that it goes on from: a fork and a revert copy nothing."""

    def __init__(self, source: CodexSource, log: Log, state: _Progress, bookmark: bytes) -> None:
        super().__init__(source, open_log(log.path), state, bookmark)
        self._earlier = [] if self.resumed else source.earlier_files(log)

    def __iter__(self) -> Iterator[Sequence[Event]]:
        state = self._state
        for log, state.end_ordinal in self._earlier:
            with closing(LineReading(self._source, open_log(log.path), state)) as reading:
                yield from reading
        self._earlier, state.end_ordinal = [], _NO_END
        yield from super().__iter__()

    def bookmark(self) -> bytes:
        return b"" if self._earlier else super().bookmark()


def _age(path: str) -> str:
    """Order a thread's files. The id that a revert adds begins with its time."""
    return Path(path).name.partition(".")[0].partition("_")[2]


def _meta_of(log: Log) -> _Payload | None:
    with suppress(ValueError):
        line = next((line for line in read_lines(log.path) if line.strip()), b"")
        row = decode(line, _ROWS)
        if row.type == "session_meta" and (meta := row.payload):
            meta.timestamp = meta.timestamp or row.timestamp
            return meta
        if row.timestamp and not row.type:
            return decode(line, _PAYLOADS)
    return None


def _call_of(item: _Payload) -> tuple[str, str]:
    """Give a call's name and its arguments as JSON."""
    name = item.name or _SHELL
    if item.namespace and item.namespace.startswith("mcp__"):
        name = f"{item.namespace.removesuffix('__')}__{name}"
    if item.type == "custom_tool_call":
        return name, _json({"input": item.input})
    arguments = (
        item.arguments if isinstance(item.arguments, str) else _json(item.arguments or item.action or {})
    )
    if name in _SHELLS and (fields := salvage(arguments, dict)):
        command = fields.pop("cmd", None) or fields.pop("command", "")
        return name, _json({"command": _command_line(command), **fields})
    return name, arguments


def _command_line(command: object) -> str:
    if not isinstance(command, list):
        return str(command)
    words = list(map(str, command))
    is_wrapped = len(words) > 2 and words[-2].lower() in ("-lc", "-c", "-command", "/c")
    return (
        words[-1]
        if is_wrapped and words[0].removesuffix(".exe").endswith(("sh", "shell", "cmd"))
        else shlex.join(words)
    )


def _read_output(output: object) -> tuple[str, int | None, bool]:
    """Give an output's text without the host's heading, its exit code, and whether it tells of a failure."""
    if isinstance(output, str) and output.startswith('{"output":'):
        wrapped = salvage(output, dict)
        if isinstance(code := _dig(wrapped, "metadata", "exit_code"), int):
            return str(_dig(wrapped, "output")), code, False
    parts = output if isinstance(output, list) else [output]
    texts = (part if isinstance(part, str) else _dig(part, "text") or _dig(part, "message") for part in parts)
    text = "\n".join(_unwrapped(text) for text in texts if isinstance(text, str))
    if head := _OUTPUT_HEAD.match(text):
        code = _EXIT_CODE.search(head[0])
        return text[head.end() :], int(code[1]) if code else None, head[0].startswith("Script failed")
    return text, None, bool(_FAILURE.match(text))


def _unwrapped(text: str) -> str:
    """Take a command's output out of the record, with its ever new id, in which the model's code got it."""
    output = _dig(salvage(text, dict), "output") if text.startswith('{"chunk_id":') else None
    return output if isinstance(output, str) else text


def _media_of(output: object) -> str:
    pictures = (_dig(part, "image_url") for part in output) if isinstance(output, list) else ()
    return "".join(f"{crc32(str(picture).encode()):08x}" for picture in pictures if picture)


def _answer_in(notification: str) -> str:
    report = salvage(notification.partition(">")[2].rpartition("<")[0], dict)
    return str(_dig(report, "status", "completed") or "")


def _text_of(parts: list[_Part] | str | None) -> str:
    return "\n".join([part.text for part in parts if part.text]) if isinstance(parts, list) else parts or ""


def _dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
