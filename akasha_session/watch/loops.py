"""Notice when streamed text starts to loop."""

from typing import Literal, NamedTuple, get_args

from akasha_session.errors import InvalidInput
from akasha_session.watch import circling, loop_rules, wording
from akasha_session.watch.hits import EXCERPT_CHARS, HitType, LoopHit, Sensitivity, patience
from akasha_session.watch.repeats import Repeat, counted_repeat, exact_repeat, typical_period
from akasha_session.watch.window import Novelty, TurnMessages, Window

__all__ = ["LoopDetector", "LoopHit", "Sensitivity", "Stream"]

Stream = Literal["text", "reasoning", "tool-call"]
_STREAMS = get_args(Stream)


class _Reach(NamedTuple):
    block: int
    window: int
    compressor_window_log: int


_STREAM = _Reach(block=192, window=32_000, compressor_window_log=16)
_TURN = _Reach(block=512, window=200_000, compressor_window_log=18)
# A stream this short is searched outright, and so needs no compressor.
_YOUNG = 800
# Between two full searches, only this many characters are searched.
_NEAR = 1200
_FEWEST_ROUNDS = 2.5
# A repeat may seem to begin a little before the end of the line that leads in to it.
_LEAD_IN = 40
_LEAD_IN_OVERLAP = 8
_CONTEXT_MARGIN = 2000


class LoopDetector:
    """Watches one stream, in constant memory, and reports its first loop.

    With `whole_turn`, each `feed` takes one whole message of a turn. The detector then looks further back and
    less often, and lets short remarks recur.
    """

    __slots__ = (
        "_arguments",
        "_done",
        "_due",
        "_looped",
        "_messages",
        "_novelty",
        "_patience",
        "_pending",
        "_reach",
        "_room",
        "_search_at",
        "_window",
    )

    def __init__(
        self, stream: Stream = "text", *, sensitivity: Sensitivity = "normal", whole_turn: bool = False
    ) -> None:
        if stream not in _STREAMS:
            raise InvalidInput(f"stream must be one of {', '.join(_STREAMS)}, not {stream!r}")
        self._patience = patience(sensitivity)
        self._arguments = stream == "tool-call"
        self._reach = _TURN if whole_turn else _STREAM
        self._messages = TurnMessages(arguments=self._arguments) if whole_turn else None
        self._window = Window(self._reach.window)
        self._novelty: Novelty | None = None
        self._pending = ""
        # Blocks are cut by the text alone, so the verdict does not depend on how the text arrives.
        self._due = self._reach.block
        self._room = 0 if whole_turn else self._due
        self._search_at = 0
        self._done = False
        # The bytes of the loop, but for those pending.
        self._looped = 0

    def feed(self, delta: str) -> LoopHit | None:
        """Take the next piece of the stream, and return a hit the first time that it loops."""
        self._pending = pending = self._pending + delta
        return None if len(pending) < self._room else self._drain()

    def finish(self) -> LoopHit | None:
        """Check what has arrived since the last check, for a stream that has ended."""
        self._search_at = 0
        return self._check_rest()

    @property
    def looped(self) -> tuple[int, int]:
        """Count the messages and the bytes from the onset of the loop until now."""
        if not self._done:
            return 0, 0
        messages = self._messages.looped if self._messages else 1
        return messages, self._looped + len(wording.encode(self._pending))

    def shrink(self) -> None:
        """Free the compressor, which is most of the memory. If more text comes, it is rebuilt."""
        self._novelty = None

    def _drain(self) -> LoopHit | None:
        if self._messages is None:
            hit = self._check_blocks()
            self._room = self._due
            return hit
        if not self._pending.isspace():
            self._messages.add(self._window.end + len(self._pending))
        return self._check_blocks() or self._check_rest()

    def _check_rest(self) -> LoopHit | None:
        if self._done:
            return None
        # A closing newline is no part of the last round.
        rest = self._pending.rstrip()
        self._pending = self._pending[len(rest) :]
        return self._check(rest) or self._check_near()

    def _check_blocks(self) -> LoopHit | None:
        pending, start, hit = self._pending, 0, None
        while not self._done and (end := start + self._due) <= len(pending):
            hit = self._check(pending[start:end])
            start = end
        if self._done:
            self._looped += len(wording.encode(pending[start:]))
        self._pending = "" if self._done else pending[start:]
        return hit

    def _check(self, block: str) -> LoopHit | None:
        window = self._window
        window.add(block)
        self._due = self._reach.block
        stale = self._stale_after(block)
        if wording.is_punctuation(block) and (hit := self._check_near() or self._check_wordless()):
            return hit
        if not stale:
            self._search_at = 0
            return None
        if window.end < self._search_at:
            return self._check_near()
        # Searching further back costs more, so a long stale stretch is searched less often.
        self._search_at = window.end + min(stale, self._reach.window) // 8
        text = window.tail(2 * stale + _NEAR)
        repeat = exact_repeat(text)
        if not repeat and loop_rules.counters_matter(
            text[-self._reach.block :], stale, patience=self._patience
        ):
            repeat = counted_repeat(text)
        if repeat:
            hit = self._judge(repeat)
            # A repeat that fills the stretch has its own limit.
            if hit or repeat.span >= min(stale, self._reach.window):
                return hit
        if stale < self._patience * circling.SENTENCE_LIMIT:
            return self._judge_shuffle(text, stale)
        return self._judge_circling(stale)

    def _check_near(self) -> LoopHit | None:
        repeat = exact_repeat(self._window.tail(_NEAR))
        return self._judge(repeat) if repeat and repeat.span < _NEAR else None

    def _check_wordless(self) -> LoopHit | None:
        sample = self._readable(self._window.tail(loop_rules.SAMPLE))
        limit = loop_rules.wordless_limit(sample, code=self._in_code(loop_rules.SAMPLE))
        if limit is None:
            return None
        span = int(self._patience * limit)
        text = self._window.tail(span)
        runaway = len(text) == span and wording.is_punctuation(text)
        return self._report("punct", span, typical_period(text)) if runaway else None

    def _stale_after(self, block: str) -> int:
        novelty = self._novelty
        if novelty is None:
            if self._window.end <= _YOUNG:
                return self._window.end
            novelty = self._novelty = Novelty(window_log=self._reach.compressor_window_log)
            text = self._window.tail(self._window.end)
            for start in range(0, len(text), self._reach.block):
                novelty.add(text[start : start + self._reach.block])
        else:
            novelty.add(block)
        return novelty.stale

    def _judge(self, repeat: Repeat) -> LoopHit | None:
        """Report a repeat that has gone on too long, or come back at the moment when it will have."""
        window, (span, period, counters) = self._window, repeat
        # Either end may hold half an escape.
        sample = self._readable(window.tail(min(span, loop_rules.SAMPLE)))[1:-1]
        lead_in = window.tail(span + _LEAD_IN)[: -span + _LEAD_IN_OVERLAP]
        limit = loop_rules.repeat_limit(
            repeat, sample, code=self._in_code(span), introduced=loop_rules.introduces(lead_in)
        )
        if (missing := int(max(self._patience * limit, _FEWEST_ROUNDS * period)) - span) > 0:
            self._due = min(self._due, max(missing, 16))
            self._search_at = min(self._search_at, window.end + missing)
            return None
        kind: HitType = "variant" if counters else "punct" if wording.is_punctuation(sample) else "exact"
        return self._report(kind, span, period)

    def _judge_circling(self, stale: int) -> LoopHit | None:
        text = self._window.tail(self._reach.window)
        code = self._in_code(loop_rules.SAMPLE)
        span = circling.circling_span(
            self._readable(text), min(stale, len(text)), code=code, patience=self._patience
        )
        return self._report("variant", span, typical_period(text[-span:])) if span else None

    def _judge_shuffle(self, text: str, stale: int) -> LoopHit | None:
        span = circling.shuffled_span(text, stale, patience=self._patience)
        # Text turns stale up to two blocks after a shuffle begins.
        if not span or self._in_code(span) or loop_rules.introduces(text[-stale - 2 * self._reach.block :]):
            return None
        return self._report("variant", span, typical_period(text[-span:]))

    def _in_code(self, span: int) -> bool:
        return self._arguments or self._window.fenced(span)

    def _readable(self, text: str) -> str:
        """Undo the escapes of JSON arguments that read as letters, keeping every position."""
        if not self._arguments:
            return text
        return text.replace("\\n", " \n").replace("\\t", " \t").replace("\\r", " \r")

    def _report(self, kind: HitType, span: int, period: int) -> LoopHit | None:
        window = self._window
        onset = window.end - span
        if self._messages and self._messages.excuse(onset, window.end, window.tail(loop_rules.SAMPLE)):
            return None
        around = window.tail(span + _CONTEXT_MARGIN)
        start = len(around) - span
        hit = LoopHit(kind, around[start:][:EXCERPT_CHARS], onset, period, around[: start + _CONTEXT_MARGIN])
        self._looped = len(wording.encode(around[start:]))
        if self._messages:
            self._messages.loop_from(onset)
        self._done, self._novelty, self._window = True, None, Window(0)
        return hit
