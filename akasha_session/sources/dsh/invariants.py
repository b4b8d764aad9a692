"""The rules that a healthy DSH log keeps."""

from collections.abc import Iterable

import msgspec

from akasha_hookspecs import Breach
from akasha_session.sources.dsh.rows import Row
from akasha_session.sources.surface import Seq, replaced_span

_IN_A_STEP = frozenset({"assistant/message", "tool/call"})


class Invariants:
    """Feed a log's rows in order. A turn that is still open at the end breaks no rule."""

    def __init__(self) -> None:
        self.breaches: list[Breach] = []
        self.open_turn: int | None = None
        self._open_step: int | None = None
        self._open_calls: dict[str, int] = {}
        self._paused: dict[int, dict[str, int]] = {}
        self._next_seq = 0
        self._surface: list[Seq] = []

    def feed(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._count(row)
            self._nest(row)
            self._pair(row)
            self._fold(row)

    def _count(self, row: Row) -> None:
        seq, width = (row.seq, 1) if row.seq0 is None else (row.seq0, _packed_seqs(row))
        if seq != self._next_seq:
            self._breach(seq, "seq", f"seq {seq} stands where {self._next_seq} was due")
        self._next_seq = seq + width

    def _nest(self, row: Row) -> None:
        turn, step = row.data.turn or 0, row.data.step or 0
        match row.type:
            case "turn/start":
                if self.open_turn is not None:
                    self._breach(row.seq, "turn", f"turn {turn} starts before turn {self.open_turn} ends")
                self._close_turn()
                self.open_turn, self._open_calls = turn, self._paused.pop(turn, {})
            case "turn/end":
                if self.open_turn != turn:
                    self._breach(row.seq, "turn", f"turn {turn} ends, but is not open")
                if self._open_step is not None:
                    self._breach(row.seq, "step", f"turn {turn} ends before its step {self._open_step}")
                if row.data.end_reason == "interrupted":  # it may go on, if another run only cut in
                    self._paused[turn], self._open_calls = self._open_calls, {}
                self._close_turn()
            case "step/start":
                if self.open_turn != turn:
                    self._breach(row.seq, "step", f"step {step} starts outside its turn {turn}")
                elif self._open_step is not None:
                    self._breach(row.seq, "step", f"step {step} starts before step {self._open_step} ends")
                # Taken as open from here on, so that one lost row is one breach.
                self.open_turn, self._open_step = turn, step
            case "step/end":
                if self._open_step != step:
                    self._breach(row.seq, "step", f"step {step} of turn {turn} ends, but is not open")
                self._open_step = None
            case name if name in _IN_A_STEP and self._open_step is None and not row.replaces:
                self._breach(row.seq, "step", f"{name} stands outside any step")
                self.open_turn, self._open_step = turn, step

    def _close_turn(self) -> None:
        for seq in self._open_calls.values():
            self._breach(seq, "call", "a tool call has no result")
        self.open_turn, self._open_step, self._open_calls = None, None, {}

    def _pair(self, row: Row) -> None:
        if row.type == "tool/call":
            self._open_calls[row.data.call_id] = row.seq
        elif row.type == "tool/result" and not row.replaces:
            call = self._open_calls.pop(row.message.answered_call, None)
            if call is None and not row.message.failed:  # an error may answer a call that was never started
                self._breach(row.seq, "call", "a tool result has no call")

    def _fold(self, row: Row) -> None:
        replaced = fold_row(self._surface, row)
        if (replaces := row.replaces) and (not replaced or (replaced[0].seq, replaced[-1].seq) != replaces):
            start, end = replaces
            self._breach(row.seq, "replace", f"the replaced range {start}-{end} is not on the surface")

    def _breach(self, seq: int, rule: str, message: str) -> None:
        self.breaches.append(Breach(seq, rule, message))


def fold_row(surface: list[Seq], row: Row) -> list[Seq]:
    """Put a row on the surface if it belongs there, and return those that it replaced."""
    span = replaced_span(surface, *row.replaces) if row.replaces else slice(len(surface), None)
    replaced = surface[span]
    if row.surface_op:
        surface[span] = [Seq(row.seq)]
    return replaced


def _packed_seqs(row: Row) -> int:
    """Count the seqs of a packed stream row: one for each of its chunks."""
    try:
        return len(msgspec.json.decode(row.data.texts or row.data.args, type=list[msgspec.Raw]))
    except msgspec.DecodeError:
        return 1
