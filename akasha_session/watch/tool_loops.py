"""Notice when tool calls stop making progress.

Each call gets a waste, from 1 for a plain repeat down to -1 for a result not seen before. The measure is
their running sum, held between 0 and a limit, and a loop is where it reaches that limit.
"""

from collections import deque
from itertools import takewhile
from typing import NamedTuple

from akasha_session.watch.hits import EXCERPT_CHARS, LoopHit, Sensitivity, patience
from akasha_session.watch.tool_steps import Arguments, Step, as_text, call_key

#: This many equal calls in a row reach the limit. The first of them is news.
_ROUNDS = 5

_NEWS = -1.0
_WORK = -0.5
_EMPTY_SEARCH = 0.125
_HALF_REPEAT = 0.5
_SAME_SETBACK = 0.75
_REPEAT = 1.0
#: The factor where repeating is often meant: waiting, pressing a key, timing a command.
_OFTEN_MEANT = 0.45

_HISTORY = 200
#: After this many calls, a model may well need to read a thing a second time.
_FORGETTING = 8
_MAX_WORDS = 1024
#: The share of its words that a rewording has from the call before it.
_RESEMBLANCE = 2 / 3


class _Past(NamedTuple):
    """What is kept of a step."""

    number: int
    call: int
    result: int
    outcome: int
    faults: int
    recurs: bool
    waits: bool


class ToolLoopDetector:
    """Watches one sequence of tool calls, in constant memory. Between two hits there is some progress."""

    def __init__(self, *, sensitivity: Sensitivity = "normal") -> None:
        self._limit = round(_ROUNDS * patience(sensitivity)) - 1
        #: The number of calls so far, and the sum of all waste above 0.
        self.count, self.wasted = 0, 0.0
        #: True from a hit until progress has halved the measure.
        self.is_looping = False
        self._level, self._is_reported = 0.0, False
        #: The number of calls when the measure last fell.
        self.progress_at = 0
        self._stalled_at = 0  # and when it was last 0, or a loop ended
        self._history: deque[_Past] = deque(maxlen=_HISTORY)  # newest first
        self._words: set[bytes] = set()
        self._last_words: set[bytes] = set()
        self._last_tool = ""
        self._attempt: int | None = None
        self._allowance = _REPEAT

    def feed(
        self,
        name: str,
        arguments: Arguments,
        result: object,
        is_error: bool = False,
        *,
        media: str = "",
        attempt: int | None = None,
    ) -> LoopHit | None:
        """Take a finished call, its arguments as JSON text or a mapping, and return a hit if calls loop.

        `media` is a digest of what it gave besides text. Calls with the same `attempt` were made in one
        reply, and together waste no more than one call can.
        """
        if attempt is None or attempt != self._attempt:
            self._attempt, self._allowance = attempt, _REPEAT
        step, number = Step(name, arguments, str(result), bool(is_error), media), self.count
        alike = [past for past in self._history if past.outcome == step.outcome]
        before = next((past for past in alike if past.call == step.call), None)
        waits = bool(alike) and step.waits
        if before:
            waste = self._waste_of_repeat(step, before, waits)
        elif step.is_bookkeeping:
            waste = 0
        elif alike:
            waste = self._waste_of_variant(step) * (_OFTEN_MEANT if waits else 1)
        else:
            waste = _HALF_REPEAT if self._fails_as_before(step) else _NEWS
        past = _Past(number, step.call, step.result, step.outcome, step.faults, bool(before), waits)
        self._remember(name, step, past)
        if not self._reaches_limit(waste):
            return None
        context = f"{name} {as_text(arguments)}"
        period = number - (before or alike[0]).number if alike else 1
        return LoopHit("tool", context[:EXCERPT_CHARS], self._onset(), period, context)

    def repeats(self, name: str, arguments: Arguments) -> bool:
        """Tell whether a call has been made since the last progress, and is not one that waits."""
        call = call_key(name, arguments)
        in_vain = takewhile(lambda past: past.number >= self.progress_at, self._history)
        return any(past.call == call and not past.waits for past in in_vain)

    def is_stuck_on(self, name: str) -> bool:
        """Tell whether the latest call used this tool, and made no progress."""
        return self._last_tool == name and self.progress_at < self.count

    def _fails_as_before(self, step: Step) -> bool:
        """Tell whether a new call, with a new result, reports the very failures that the last one did."""
        if not (step.faults and self._history):
            return False
        return step.faults == self._history[0].faults and step.call != self._history[0].call

    def _waste_of_variant(self, step: Step) -> float:
        """Weigh a new call that gave an old result."""
        is_novel = not step.words <= self._words
        if step.found_nothing:
            return _EMPTY_SEARCH if is_novel else _HALF_REPEAT
        if step.is_setback:
            return _SAME_SETBACK if is_novel else _REPEAT
        if step.is_answer:
            return _HALF_REPEAT
        # Every write is acknowledged alike, so here only the call can show whether anything new was done.
        if not step.is_phrase or len(step.words & self._last_words) < _RESEMBLANCE * len(step.words):
            return _WORK
        if not is_novel:
            return _REPEAT
        return 0 if step.is_acknowledged else _SAME_SETBACK

    def _waste_of_repeat(self, step: Step, before: _Past, waits: bool) -> float:
        """Weigh a call that was made `before`, with the same result."""
        age = self.count - before.number
        if age > _FORGETTING and not (before.recurs or step.is_setback):
            return _WORK
        if waits and age > 1 and step.is_silent:
            return 0  # the pause between two looks
        # A check that passes again after each piece of work only cancels that work out.
        is_recheck = before.number + 1 < self.progress_at and not step.is_setback
        waste = _HALF_REPEAT if is_recheck else _REPEAT
        is_timed = not step.failed and step.result != before.result
        is_meant = waits or self._history[0].waits or is_timed or (age == 1 and step.is_silent)
        return waste * _OFTEN_MEANT if is_meant else waste

    def _remember(self, name: str, step: Step, past: _Past) -> None:
        self.count += 1
        self._history.appendleft(past)
        if len(self._words) > _MAX_WORDS:
            self._words.clear()
        self._words |= step.words
        self._last_tool, self._last_words = name, step.words

    def _reaches_limit(self, waste: float) -> bool:
        if waste < 0:
            self.progress_at = self.count
        else:
            waste = min(waste, self._allowance)
            self._allowance -= waste
            self.wasted += waste
        self._level = min(max(self._level + waste, 0), self._limit)
        was_looping = self.is_looping
        self.is_looping = self._level > self._limit / 2 if was_looping else self._level == self._limit
        if not self._level or (was_looping and not self.is_looping):
            self._stalled_at = self.count
        is_hit = self._level == self._limit and not self._is_reported
        self._is_reported = is_hit or (self._is_reported and self._level > self._limit + _NEWS)
        return is_hit

    def _onset(self) -> int:
        """Find the loop's first call. Its first round still counted as progress."""
        outcomes = {past.faults or past.outcome for past in self._history if past.number >= self._stalled_at}
        calls = {past.call for past in self._history if past.recurs}
        earlier = (past for past in self._history if past.number < self._stalled_at)
        first_round = takewhile(
            lambda past: (past.faults or past.outcome) in outcomes or past.call in calls, earlier
        )
        return min((past.number for past in first_round), default=self._stalled_at)
