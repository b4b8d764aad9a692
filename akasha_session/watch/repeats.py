"""Find the block that a text ends by repeating, verbatim or with counters."""

import re
from typing import NamedTuple

_ANCHOR = 48
_MAX_CANDIDATES = 4
_NUMBER = re.compile(r"[0-9]{1,18}")


class Repeat(NamedTuple):
    """The last `span` characters of a text are rounds of `period`, in each of which `counters` numbers rise."""

    span: int
    period: int
    counters: int = 0


def exact_repeat(text: str) -> Repeat | None:
    """Return the longest run of two or more equal rounds that ends the text."""
    best = None
    end, matched = len(text), _ANCHOR
    for _ in range(_MAX_CANDIDATES):
        # A longer period must match more than the last one did, which skips the repeats inside a round.
        found = text.rfind(text[-matched:], max(0, end // 2 - matched), end - 1)
        if found < 0:
            break
        period = end - matched - found
        matched = _matching_length(text, period, matched)
        if matched >= period:
            best = Repeat(matched + period, period)
        matched += period if matched >= period else 1
    return best


def counted_repeat(text: str) -> Repeat | None:
    """Return the run that ends the text if its rounds differ only in numbers that rise by a fixed step."""
    skeleton = _without_digits(text)
    if len(skeleton) == len(text) or not (repeat := exact_repeat(skeleton)):
        return None
    rounds = repeat.span // repeat.period
    if rounds < 3:
        return None
    # The text may stop in the middle of a number.
    text = text[-_length_with_digits(text, rounds * repeat.period) :]
    numbers = list(map(int, _NUMBER.findall(text.rstrip("0123456789"))))
    per_round = round(len(numbers) / rounds)
    if not per_round:
        return None
    counters = 0
    for column in range(per_round):
        values = numbers[column::per_round]
        steps = sorted(map(int.__sub__, values[1:], values))
        # Clocks carry over, so a few steps may differ. A countdown has an end, and is no loop.
        if not steps or (step := steps[len(steps) // 2]) < 0 or steps.count(step) < 0.8 * len(steps):
            return None
        counters += step > 0
    return Repeat(len(text), len(text) // rounds, counters) if counters else None


def _matching_length(text: str, period: int, known: int) -> int:
    """Count the last characters that equal those one period earlier, `known` of them being sure to."""
    start, step = len(text) - known, 64
    while step:
        if start - step >= period and text.startswith(text[start - step : start], start - step - period):
            start -= step
            step *= 2
        else:
            step //= 4 if step > 2 else 2
    return len(text) - start


def _without_digits(text: str) -> str:
    # Bytes translate many times faster than text that is not ASCII.
    return text.encode("utf-8", "replace").translate(None, b"0123456789").decode()


def _length_with_digits(text: str, others: int) -> int:
    """Return the length of the shortest end of the text that holds so many characters other than digits."""
    length = 0
    while others:
        piece = text[-length - others : len(text) - length]
        length += others
        others -= len(_without_digits(piece))
    return length
