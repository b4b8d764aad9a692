"""Compose the rows of a v4 log from what happened, opening and closing turns and steps as the host would."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from msgspec import Struct, field

import akasha_hookspecs as events
from akasha_session.sources.dsh.invariants import fold_row
from akasha_session.sources.dsh.rows import Row
from akasha_session.sources.journal import Entry, Place
from akasha_session.sources.surface import Seq

Json = dict[str, Any]


class Composer(Struct):
    """Gather new rows in `rows`. `follow` an existing log's rows first.

    With a `name`, that and their seqs are the ids of messages, so that composing again gives the same.
    """

    name: str = ""
    rows: list[Json] = field(default_factory=list)
    _time_ms: int = 0
    _seq: int = 0
    _turn: int = 0
    _last_turn: int = 0
    _step: int = 0
    _in_turn: bool = False
    _in_step: bool = False
    _answered: bool = False
    _surface: list[Seq] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not self._seq

    def follow(self, row: Row) -> None:
        """Take account of a row that is in the log."""
        self._note(row.type, row.seq, row.data.turn, row.data.step)
        fold_row(self._surface, row)

    def compose(self, entries: Iterable[Entry], place: Place | None) -> Place | None:
        """Add a run's redacted events, going on from its `place`; give its place now, if its turn is open.

        The log counts turns itself, since each worker and each restarted host counts from 1.
        """
        for event, self._time_ms in entries:
            if place and not isinstance(event, events.TurnStart) and not self._is_in(place.turn):
                # Another run has written in between, and this one takes up its turn again.
                self._start_turn(place.turn)
                self._step = place.step
            place = None
            self._write(event)
        return Place(self._turn, self._step) if self._in_turn else None

    def _is_in(self, turn: int) -> bool:
        return self._in_turn and self._turn == turn

    def _write(self, event: events.SessionEvent) -> None:
        match event:
            case events.TurnStart() if not (event.resumed and self._in_turn):
                self._start_turn(self._last_turn + 1)
            case events.UserMessage():
                self._next_request()
                self._show("user/message", self._message("user", _text(event.text), kind="user"))
            case events.AssistantMessage():
                self._assistant_message(event)
            case events.ToolCall():
                call = {"callId": event.call_id, "name": event.name, "arguments": event.arguments}
                self._add("tool/call", self._place() | call)
            case events.ToolResult():
                message = self._message("tool", _text(event.text), kind="tool", callId=event.call_id)
                message |= {"toolCallId": event.call_id, "isError": bool(event.is_error)}
                self._show("tool/result", self._place() | {"message": message})
            case events.TurnEnd():
                self._end_turn(event.reason)
            case events.CompactionEnd():
                self._compaction(event.summary, event.kept)

    def _start_turn(self, number: int) -> None:
        self._end_turn("interrupted")
        self._add("turn/start", {"turn": number})

    def _end_turn(self, reason: str) -> None:
        if self._in_turn:
            self._end_step()
            self._add("turn/end", {"turn": self._turn, "reason": {"kind": reason}})

    def _assistant_message(self, reply: events.AssistantMessage) -> None:
        self._next_request()
        texts = ("reasoning", reply.reasoning), ("text", reply.text)
        blocks = [{"type": kind, "text": body} for kind, body in texts if body]
        usage = {
            "inputTokens": reply.input_tokens,
            "outputTokens": reply.output_tokens,
            "cacheReadTokens": reply.cache_read_tokens,
            "cacheWriteTokens": reply.cache_write_tokens,
        }
        message = self._message("assistant", blocks, kind="model")
        self._show("assistant/message", self._place() | {"message": message, "usage": usage})

    def _compaction(self, summary: str, kept: int) -> None:
        """Replace all but the last `kept` rows of the surface with a summary."""
        folded = [entry.seq for entry in self._surface[: max(0, len(self._surface) - kept)]]
        if not folded:
            return
        compaction = {"compactionId": str(uuid4()), "turn": self._turn if self._in_turn else None}
        self._add("compaction/start", compaction)
        self._add("compaction/summary", compaction | {"summary": _text(summary), "shadowedSeqs": folded})
        self._surface[: len(folded)] = [Seq(self._seq)]
        replace = {"op": "replace", "startSeq": folded[0], "endSeq": folded[-1]}
        self._add(
            "user/message",
            self._message("user", _text(summary), kind="compact-checkpoint"),
            surfaceOp=replace,
        )
        self._add("compaction/end", compaction)

    def _next_request(self) -> None:
        if self._answered:
            self._end_step()
        self._place()

    def _place(self) -> Json:
        if not self._in_turn:
            self._start_turn(self._last_turn + 1)
        if not self._in_step:
            self._add("step/start", {"turn": self._turn, "step": self._step + 1})
        return {"turn": self._turn, "step": self._step}

    def _end_step(self) -> None:
        if self._in_step:
            self._add("step/end", self._place())

    def _message(self, role: str, content: list[Json], **source: str) -> Json:
        name = f"{self.name}:{self._seq}" if self.name else str(uuid4())
        return {"id": name, "role": role, "content": content, "source": source}

    def _show(self, row_type: str, data: Json) -> None:
        self._surface.append(Seq(self._seq))
        self._add(row_type, data, surfaceOp="append")

    def _add(self, row_type: str, data: Json, **envelope: object) -> None:
        self.rows.append(
            {"type": row_type, "seq": self._seq, "time": self._time_ms, "data": data, **envelope}
        )
        self._note(row_type, self._seq, data.get("turn"), data.get("step"))

    def _note(self, row_type: str, seq: int, turn: int | None, step: int | None) -> None:
        self._seq = seq + 1
        match row_type:
            case "turn/start":
                self._turn, self._step, self._in_turn = turn or 0, 0, True
                self._last_turn = max(self._last_turn, self._turn)
            case "step/start":
                self._step, self._in_step, self._answered = step or 0, True, False
            case "assistant/message":
                self._answered = True
            case "step/end":
                self._in_step = False
            case "turn/end":
                self._in_turn = self._in_step = False


def _text(body: str) -> list[Json]:
    return [{"type": "text", "text": body}]
