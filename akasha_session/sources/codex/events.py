"""Turn the rows of a Codex thread into events."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from zlib import crc32

from msgspec import Struct, field

from akasha_hookspecs import history
from akasha_hookspecs.history import Event
from akasha_session.sources.codex.calls import SHELL, as_json, call_of, command_line, media_of, read_output
from akasha_session.sources.codex.rows import NO_END, PAYLOADS, ROWS, Payload, Plan, Row, Tokens, dig, text_of
from akasha_session.sources.decode import decode, loads, milliseconds, salvage

_MAX_OPEN_CALLS = 256
_IDE_REQUEST = "## My request for Codex:"
_HOST_TEXT = re.compile(r"\s*(?:<[a-z_]+[ >]|# AGENTS\.md)")
_SUMMARY_OPENING = "Another language model started"


class Progress(Struct, array_like=True):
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
    end_ordinal: int = NO_END  # of what a fork takes from the file that is being read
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

    def parse(self, line: bytes) -> Iterable[Event]:
        row = decode(line, ROWS)
        if row.payload is None:  # the oldest logs hold bare items
            row = Row(payload=decode(line, PAYLOADS))
        self.seq += 1
        return self._events(row, row.payload or Payload())

    def _events(self, row: Row, payload: Payload) -> Iterable[Event]:
        self.ordinal = row.ordinal
        self.time_ms = milliseconds(row.timestamp) or self.time_ms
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
            text = text_of(payload.content)  # the oldest logs have no events to tell prompts by
            return self._message(payload) if _HOST_TEXT.match(text) else self._prompt(payload)
        handler = _HANDLERS.get(kind)
        return handler(self, payload) if handler else ()

    def _header(self, meta: Payload) -> Iterable[Event]:
        if not self.turns:
            self.origin = meta.id or ""
        if meta.id != self.thread:
            return ()
        self.first_ordinal = meta.subagent_history_start_ordinal or 0
        end = meta.history_base.end_ordinal_exclusive if meta.history_base else self.ordinal
        if end == NO_END - 1:
            return ()
        return self._take_back(sum(ordinal >= end for _, ordinal in self.prompts))

    def _rolled_back(self, event: Payload) -> Iterable[Event]:
        return self._take_back(event.num_turns)

    def _take_back(self, turns: int) -> Iterator[Event]:
        if turns > 0 and self.prompts:
            first, self.prompts = self.prompts[-turns:][0][0], self.prompts[:-turns]
            yield history.Replacement(self.seq, self.time_ms, "", first, self.seq - 1, origin="rewind")

    def _turn_started(self, event: Payload) -> Iterator[Event]:
        if self.turn_id or not self.ending or self.step:  # else its prompt came first, and began it
            yield from self._begin_turn()
        self.turn_id = event.turn_id or ""

    def _turn_completed(self, event: Payload) -> Iterable[Event]:
        if isinstance(event.error, dict):
            return self._end_turn("error", str(event.error.get("message", "")))
        return self._end_turn("completed")

    def _turn_aborted(self, _: Payload) -> Iterable[Event]:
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

    def _prompt(self, event: Payload) -> Iterator[Event]:
        text = event.message or text_of(event.content)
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

    def _mail(self, item: Payload) -> Iterator[Event]:
        """Read what one agent sent to another."""
        head, _, text = text_of(item.content).partition("Payload:\n")
        # What a provider has really encrypted holds no space.
        text += "".join(p.encrypted_content for p in item.content or () if " " in p.encrypted_content)
        kind = history.Task if "NEW_TASK" in head else history.Report
        self.is_answering = False
        yield kind(self.seq, self.time_ms, text, id=self._next_id())

    def _message(self, item: Payload) -> Iterator[Event]:
        text = text_of(item.content)
        if item.role == "assistant":
            if not self.has_reply_events:
                self.last_reply = crc32(text.encode())
                yield self._reply(text)
        elif text.startswith("<subagent_notification>") and (answer := _answer_in(text)):
            yield history.Report(self.seq, self.time_ms, answer, id=self._next_id())
        elif item.role != "user" or _HOST_TEXT.match(text):
            yield history.Context(self.seq, self.time_ms, text, item.role or "user", "codex")

    def _reply_event(self, event: Payload) -> Iterator[Event]:
        text = event.message or event.text or text_of(event.content)
        if self.has_reply_events or crc32(text.encode()) != self.last_reply:
            yield self._reply(text)
        self.has_reply_events = True

    def _reasoning(self, item: Payload) -> Iterator[Event]:
        if text := text_of(item.content) or text_of(item.summary):
            yield self._reply("", text)

    def _reply(self, text: str, reasoning: str = "") -> Event:
        self.step += not self.is_answering
        self.is_answering = True
        if self.ending:
            self.ending = "completed" if text else "interrupted"
        return history.Reply(self.seq, self.time_ms, text, reasoning, id=self._next_id(), step=self.step)

    def _call(self, item: Payload) -> Iterator[Event]:
        if not self.is_answering:
            yield self._reply("")
        self.ending = self.ending and "interrupted"
        call_id, (name, arguments) = item.call_id or "", call_of(item)
        if len(self.calls) >= _MAX_OPEN_CALLS:
            del self.calls[next(iter(self.calls))]
        self.calls[call_id] = False
        yield history.Call(self.seq, self.time_ms, call_id, name, arguments)
        if name == "update_plan" and (plan := salvage(arguments, Plan)):
            yield history.Todos(self.seq, self.time_ms, [(step.step, step.status) for step in plan.plan])

    def _output(self, item: Payload) -> Iterator[Event]:
        self.is_answering, call_id = False, item.call_id or ""
        if not self.calls.pop(call_id, False):
            text, code, has_failed = read_output(item.output)
            outcome: Any = "failed" if has_failed or code else "ok"
            media = media_of(item.output)
            yield history.Result(
                self.seq, self.time_ms, text, call_id, outcome, code, media=media, id=call_id
            )

    def _command_ran(self, event: Payload) -> Iterable[Event]:
        text = event.aggregated_output or f"{event.stdout or ''}{event.stderr or ''}"
        return self._ran(event, SHELL, {"command": command_line(event.command)}, text)

    def _patch_applied(self, event: Payload) -> Iterable[Event]:
        changes = {path: loads(bytes(change)) for path, change in event.changes.items()}
        return self._ran(event, "apply_patch", changes, f"{event.stdout or ''}{event.stderr or ''}")

    def _mcp_tool_ran(self, event: Payload) -> Iterable[Event]:
        call, result = event.invocation or event, loads(bytes(event.result))
        answer, error = dig(result, "Ok") or result, dig(result, "Err") or event.error
        if error or dig(answer, "isError"):
            event.status = "failed"
        text = read_output(error or dig(answer, "content"))[0]
        return self._ran(event, f"mcp__{call.server}__{call.tool}", call.arguments or {}, text)

    def _ran(self, event: Payload, name: str, arguments: object, text: str) -> Iterator[Event]:
        """Give the result of an open call, or else a whole call, which the model's code made."""
        call_id = event.call_id or event.id or ""
        if is_inner := call_id not in self.calls:
            yield history.Call(self.seq, self.time_ms, call_id, name, as_json(arguments))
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

    def _compacted(self, compacted: Payload) -> Iterator[Event]:
        seq, time, text, name = self.seq, self.time_ms, compacted.message, self._next_id()
        summary = text.partition("\n")[2] if text.startswith(_SUMMARY_OPENING) else text
        yield history.Summary(seq, time, summary, id=name)
        yield history.Replacement(seq, time, text, 1, seq - 1, origin="compaction", id=name)
        yield history.Compacted(seq, time)

    def _usage_record(self, record: Payload) -> Iterator[Event]:
        self.has_usage_records = True
        if record.usage:
            yield self._usage(record.usage, record.response_id)

    def _token_count(self, event: Payload) -> Iterator[Event]:
        """Count the last request, in a log without records of usage, unless this only repeats the totals."""
        if event.info and (total := event.info.total_token_usage) and not self.has_usage_records:
            before, self.total_tokens = self.total_tokens, total.input_tokens + total.output_tokens
            if self.total_tokens != before and (used := event.info.last_token_usage):
                yield self._usage(used, "")

    def _usage(self, used: Tokens, request: str) -> Event:
        cached = used.cached_input_tokens, used.cache_write_input_tokens
        fresh = max(0, used.input_tokens - sum(cached))
        return history.Usage(self.seq, self.time_ms, fresh, used.output_tokens, *cached, id=request)

    def _turn_context(self, context: Payload) -> Iterator[Event]:
        if context.cwd and (cwd := crc32(context.cwd.encode())) != self.cwd:
            self.cwd = cwd
            yield history.Moved(self.seq, self.time_ms, context.cwd)

    def _renamed(self, event: Payload) -> Iterator[Event]:
        yield history.Title(self.seq, self.time_ms, event.thread_name or "")

    def _goal(self, event: Payload) -> Iterator[Event]:
        goal = event.goal or {}
        objective = "" if goal.get("status") == "complete" else str(goal.get("objective", ""))
        yield history.Goal(self.seq, self.time_ms, objective, id=self.origin)


_HANDLERS: dict[str, Callable[[Progress, Payload], Iterable[Event]]] = {
    kind: handler
    for kinds, handler in {
        "session_meta": Progress._header,
        "turn_context": Progress._turn_context,
        "task_started": Progress._turn_started,
        "task_complete": Progress._turn_completed,
        "turn_aborted": Progress._turn_aborted,
        "thread_rolled_back": Progress._rolled_back,
        "UserMessage user_message": Progress._prompt,
        "AgentMessage Plan agent_message": Progress._reply_event,
        "message": Progress._message,
        "reasoning": Progress._reasoning,
        "function_call custom_tool_call local_shell_call": Progress._call,
        "function_call_output custom_tool_call_output": Progress._output,
        "CommandExecution exec_command_end": Progress._command_ran,
        "FileChange patch_apply_end": Progress._patch_applied,
        "McpToolCall mcp_tool_call_end": Progress._mcp_tool_ran,
        "compacted": Progress._compacted,
        "token_usage_record": Progress._usage_record,
        "token_count": Progress._token_count,
        "thread_name_updated": Progress._renamed,
        "thread_goal_updated": Progress._goal,
    }.items()
    for kind in kinds.split()
}


def _answer_in(notification: str) -> str:
    report = salvage(notification.partition(">")[2].rpartition("<")[0], dict)
    return str(dig(report, "status", "completed") or "")
