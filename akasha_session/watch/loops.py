"""Notice when streamed text starts to loop."""

import re
from typing import Literal, get_args

from akasha_session.errors import InvalidInput
from akasha_session.watch import loop_rules
from akasha_session.watch.hits import CONTEXT_CHARS, EXCERPT_CHARS, HitType, LoopHit, Sensitivity, patience
from akasha_session.watch.novelty import Novelty
from akasha_session.watch.repeats import counted_repeat, exact_repeat

__all__ = ["LoopDetector", "LoopHit", "Sensitivity", "Stream"]

Stream = Literal["text", "reasoning", "tool-call"]
_STREAMS = get_args(Stream)
_FENCE = re.compile(r"\n[ \t]*```")
_YOUNG = 1000


class LoopDetector:
    """Watches one stream, in constant memory, and reports its first loop."""

    def __init__(
        self, stream: Stream = "text", *, sensitivity: Sensitivity = "normal", whole_turn: bool = False
    ) -> None:
        if stream not in _STREAMS:
            raise InvalidInput(f"stream must be one of {', '.join(_STREAMS)}, not {stream!r}")
        self._patience = patience(sensitivity)
        self._arguments = stream == "tool-call"
        self._block, self._keep, self._window_log = (512, 200_000, 18) if whole_turn else (192, 40_000, 16)
        self._due = self._block
        self._pending = ""
        self._blocks: list[str] = []
        self._length = 0
        self._novelty: Novelty | None = None
        self._done = False
        self._circle_due = 0

    def feed(self, delta: str) -> LoopHit | None:
        """Take the next piece of the stream, and return a hit the first time that it loops."""
        self._pending = pending = self._pending + delta
        return None if len(pending) < self._due else self._drain()

    def finish(self) -> LoopHit | None:
        """Check what has arrived since the last check, for a stream that has ended."""
        rest, self._pending = self._pending.rstrip(), ""
        return None if self._done or not rest else self._check(rest)

    def _drain(self) -> LoopHit | None:
        pending, start, hit = self._pending, 0, None
        while not self._done and (end := start + self._due) <= len(pending):
            hit = self._check(pending[start:end])
            start = end
        self._pending = "" if self._done else pending[start:]
        return hit

    def _check(self, block: str) -> LoopHit | None:
        self._blocks.append(block)
        self._length += len(block)
        self._due = self._block
        if len(self._blocks) > 2 * self._keep // self._block:
            del self._blocks[: self._keep // self._block]
        if self._novelty is None:
            self._novelty = Novelty(window_log=self._window_log)
        self._novelty.add(block)
        stale = self._novelty.stale
        if not stale:
            self._circle_due = 0
            return None
        whole = "".join(self._blocks)
        text = whole[-(2 * stale + 600) :]
        code = self._arguments or len(_FENCE.findall("\n" + whole)) % 2 == 1
        for find in (exact_repeat, counted_repeat):
            if repeat := find(text):
                unit = text[-repeat.period :]
                limit = self._patience * loop_rules.repeat_limit(
                    unit, repeat, code=code and "```" not in unit
                )
                if repeat.span >= limit:
                    kind: HitType = "punct" if loop_rules.is_punctuation(unit) else "exact"
                    return self._hit("variant" if repeat.counters else kind, text, repeat.span, repeat.period)
                self._due = min(self._block, max(16, int(limit) - repeat.span))
                if repeat.span >= stale:
                    return None
        if stale >= self._circle_due:
            self._circle_due = stale + 380
            if loop_rules.circles(text, stale, code=code, patience=self._patience):
                return self._hit("variant", text, stale, 0)
        return None

    def _hit(self, kind: HitType, text: str, span: int, period: int) -> LoopHit:
        self._done = True
        return LoopHit(kind, text[-EXCERPT_CHARS:], self._length - span, period, text[-CONTEXT_CHARS:])
