"""Notice when tool calls cycle and their results show no progress."""

import json
from collections import deque
from collections.abc import Mapping
from itertools import takewhile

from akasha_session.watch.hits import EXCERPT_CHARS, LoopHit, Sensitivity, patience
from akasha_session.watch.tool_steps import Step, describe_step, essential_arguments

_HISTORY = 200
# Rounds that make a loop, by the number of calls in a round; longer cycles need the fewest.
_ROUNDS = {1: 5, 2: 4, 3: 4}
_FEWEST_ROUNDS = 3
# Where repeating is often meant: waiting, pressing a key, timing a command, trying other arguments.
_PATIENT_ROUNDS = 10


class ToolLoopDetector:
    """Watches one sequence of tool calls, in constant memory, and reports each loop once."""

    def __init__(self, *, sensitivity: Sensitivity = "normal") -> None:
        self._patience = patience(sensitivity)
        self._steps: deque[Step] = deque(maxlen=_HISTORY)
        #: The calls so far, and those of them that made no progress.
        self.count = self.idle = 0
        self._attempt: int | None = None
        self._batch: set[int] = set()
        self._since_progress = 0
        self.is_looping = False

    def feed(
        self,
        name: str,
        arguments: str | Mapping[str, object],
        result: object,
        is_error: bool = False,
        *,
        media: str = "",
        attempt: int | None = None,
    ) -> LoopHit | None:
        """Take a finished call, its arguments as JSON text or a mapping, and return a hit if calls loop."""
        step = describe_step(name, arguments, str(result), failed=bool(is_error), media=media)
        self.count += 1
        if attempt is None or attempt != self._attempt:
            self._attempt, self._batch = attempt, set()
        if step.kind in self._batch:
            return None
        self._batch.add(step.kind)
        known = any(step.kind == earlier.kind for earlier in self._steps)
        self._steps.append(step)
        if not known and not step.bookkeeping:
            self._since_progress, self.is_looping = 0, False
            return None
        self._since_progress += 1
        self.idle += 1
        if self.is_looping or not known or not (cycle := self._cycle()):
            return None
        self.is_looping = True
        length, period = cycle
        context = f"{name} {_as_text(arguments)}"
        return LoopHit("tool", context[:EXCERPT_CHARS], self.count - length, period, context)

    def repeats(self, name: str, arguments: str | Mapping[str, object]) -> bool:
        """Tell whether this call has been made, in vain, since the last progress."""
        call = hash((name, essential_arguments(arguments)))
        return any(step.call == call for step in list(self._steps)[-self._since_progress :])

    def is_stuck_on(self, name: str) -> bool:
        return self._steps[-1].tool == name

    def _cycle(self) -> tuple[int, int] | None:
        """Return the number of calls in the loop that the last call completes, and in one round of it."""
        steps = list(reversed(self._steps))
        last, idle = steps[0], steps[: self._since_progress]
        ages = [age for age, step in enumerate(steps) if step.kind == last.kind]
        # The first round was still news.
        del ages[sum(age < len(idle) for age in ages) + 1 :]
        if len(ages) < 2:
            return None
        period = ages[1]
        rounds = [steps[age] for age in ages]
        often_meant = (
            any(step.waits for step in idle)
            or all(step.silent for step in idle)
            or any(step.action != last.action for step in rounds)
            or (not last.failed and any(step.result != last.result for step in rounds))
        )
        needed = _PATIENT_ROUNDS if often_meant else _ROUNDS.get(period, _FEWEST_ROUNDS)
        if len(rounds) < max(_FEWEST_ROUNDS, round(self._patience * needed)):
            return None
        # One check that recurs while many earlier calls are made once more is a review, not a cycle.
        members = {step.kind for step in idle if not step.bookkeeping}
        if len(idle) < (_FEWEST_ROUNDS - 1) * len(members):
            return None
        first_round = takewhile(lambda step: step.kind in members, steps[len(idle) :])
        return len(idle) + len({step.kind for step in first_round}), period


def _as_text(arguments: str | Mapping[str, object]) -> str:
    if isinstance(arguments, str):
        return arguments
    return json.dumps(dict(arguments), ensure_ascii=False, default=repr, skipkeys=True)
