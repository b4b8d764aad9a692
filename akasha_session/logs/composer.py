"""Compose the rows of a v4 log from what happened, opening and closing turns and steps as the host would."""

from typing import Any
from uuid import uuid4

from akasha_session.logs.rows import Row
from akasha_session.logs.surface import Seq, apply

Json = dict[str, Any]


class Composer:
    """Gather new rows in `rows`. Set `time_ms` before each call; `follow` an existing log's rows first."""

    def __init__(self) -> None:
        self.rows: list[Json] = []
        self.time_ms = 0
        self._seq = self._turn = self._step = 0
        self._in_turn = self._in_step = self._answered = False
        self._surface: list[Seq] = []

    def follow(self, row: Row) -> None:
        """Take account of a row that is in the log."""
        self._note(row.type, row.seq, row.data.turn, row.data.step)
        apply(self._surface, row, Seq(row.seq))

    def start_turn(self) -> None:
        """Begin the next turn. The log counts turns itself, since a restarted host may count from 1 again."""
        self.end_turn("interrupted")
        self._add("turn/start", {"turn": self._turn + 1})

    def end_turn(self, reason: str) -> None:
        if self._in_turn:
            self._end_step()
            self._add("turn/end", {"turn": self._turn, "reason": {"kind": reason}})

    def user_message(self, text: str) -> None:
        self._next_request()
        self._show("user/message", _message("user", _text(text), kind="user"))

    def assistant_message(self, text: str, reasoning: str, input_tokens: int, output_tokens: int) -> None:
        self._next_request()
        blocks = [
            {"type": kind, "text": body} for kind, body in (("reasoning", reasoning), ("text", text)) if body
        ]
        usage = {"inputTokens": input_tokens, "outputTokens": output_tokens}
        message = _message("assistant", blocks, kind="model")
        self._show("assistant/message", self._place() | {"message": message, "usage": usage})

    def tool_call(self, call_id: str, name: str, arguments: str) -> None:
        self._add("tool/call", self._place() | {"callId": call_id, "name": name, "arguments": arguments})

    def tool_result(self, call_id: str, text: str, is_error: bool) -> None:
        message = _message("tool", _text(text), kind="tool", callId=call_id)
        message |= {"toolCallId": call_id, "isError": is_error}
        self._show("tool/result", self._place() | {"message": message})

    def compaction(self, summary: str, kept: int) -> None:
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
            "user/message", _message("user", _text(summary), kind="compact-checkpoint"), surfaceOp=replace
        )
        self._add("compaction/end", compaction)

    def _next_request(self) -> None:
        if self._answered:
            self._end_step()
        self._place()

    def _place(self) -> Json:
        if not self._in_turn:
            self.start_turn()
        if not self._in_step:
            self._add("step/start", {"turn": self._turn, "step": self._step + 1})
        return {"turn": self._turn, "step": self._step}

    def _end_step(self) -> None:
        if self._in_step:
            self._add("step/end", self._place())

    def _show(self, row_type: str, data: Json) -> None:
        self._surface.append(Seq(self._seq))
        self._add(row_type, data, surfaceOp="append")

    def _add(self, row_type: str, data: Json, **envelope: object) -> None:
        self.rows.append({"type": row_type, "seq": self._seq, "time": self.time_ms, "data": data, **envelope})
        self._note(row_type, self._seq, data.get("turn"), data.get("step"))

    def _note(self, row_type: str, seq: int, turn: int | None, step: int | None) -> None:
        self._seq = seq + 1
        match row_type:
            case "turn/start":
                self._turn, self._step, self._in_turn = turn or 0, 0, True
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


def _message(role: str, content: list[Json], **source: str) -> Json:
    return {"id": str(uuid4()), "role": role, "content": content, "source": source}
