"""Notice when tool calls cycle and their results show no progress."""

import json
from collections import deque
from collections.abc import Mapping
from itertools import takewhile

from akasha_session.watch.hits import EXCERPT_CHARS, LoopHit, Sensitivity, patience
from akasha_session.watch.tool_steps import Step, describe_step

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
        self._calls = 0
        self._since_progress = 0
        self._reported = False

    def feed(
        self, name: str, arguments: str | Mapping[str, object], result: object, is_error: bool = False
    ) -> LoopHit | None:
        """Take a finished call, its arguments as JSON text or a mapping, and return a hit if calls loop."""
        step = describe_step(name, arguments, str(result), failed=bool(is_error))
        known = any(step.kind == earlier.kind for earlier in self._steps)
        self._steps.append(step)
        self._calls += 1
        if not known and not step.bookkeeping:
            self._since_progress, self._reported = 0, False
            return None
        self._since_progress += 1
        if self._reported or not known or not (cycle := self._cycle()):
            return None
        self._reported = True
        length, period = cycle
        context = f"{name} {_as_text(arguments)}"
        return LoopHit("tool", context[:EXCERPT_CHARS], self._calls - length, period, context)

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
