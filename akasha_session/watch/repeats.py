"""Find the block that a text ends by repeating, verbatim or with counters."""

from typing import NamedTuple

from akasha_session.watch import wording

_ANCHOR = 48
_PHRASE = 12
_TRIAL_ROUNDS = 9
_MAX_CANDIDATES = 4
_LONGEST_COUNTER = 18


class Repeat(NamedTuple):
    """The last `span` characters of a text are rounds of `period`, each with `counters` rising numbers."""

    span: int
    period: int
    counters: int = 0


def exact_repeat(text: str) -> Repeat | None:
    """Return the longest run of two or more equal rounds that ends the text."""
    best = None
    end, matched = len(text), _ANCHOR
    for _ in range(_MAX_CANDIDATES):
        found = text.rfind(text[-matched:], max(0, end // 2 - matched), end - 1) if matched < end else -1
        if found < 0:
            break
        period = end - matched - found
        # A longer period must match more than this one covers, which skips the repeats inside a round.
        if text.endswith(text[-period:], 0, end - period):
            matched = _matching_length(text, period, max(matched, period)) + period
            best = Repeat(matched, period)
        else:
            matched = period
    return best


def counted_repeat(text: str) -> Repeat | None:
    """Return the run that ends the text if its rounds differ only in numbers that rise by a fixed step."""
    skeleton = wording.without_digits(text)
    if len(skeleton) == len(text) or not (repeat := exact_repeat(skeleton)):
        return None
    rounds = repeat.span // repeat.period
    # A few rounds are enough to turn down a long table of figures.
    if rounds < 3 or not _counting_rounds(text, min(rounds, _TRIAL_ROUNDS), repeat.period):
        return None
    return _counting_rounds(text, rounds, repeat.period)


def _counting_rounds(text: str, rounds: int, others: int) -> Repeat | None:
    """Return the last rounds, each with `others` characters besides digits, if their numbers count up."""
    text = text[-_length_with_digits(text, rounds * others) :]
    # The text may stop in the middle of a number.
    numbers = [int(number[-_LONGEST_COUNTER:]) for number in wording.numbers(text.rstrip("0123456789"))]
    per_round = round(len(numbers) / rounds)
    counters = 0
    for column in range(per_round):
        values = numbers[column::per_round]
        steps = sorted(map(int.__sub__, values[1:], values))
        # Clocks carry over, so a few steps may differ. A countdown has an end, and is no loop.
        if not steps or (step := steps[len(steps) // 2]) < 0 or steps.count(step) < 0.7 * len(steps):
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


def _length_with_digits(text: str, others: int) -> int:
    """Return the length of the shortest end of the text that holds so many characters other than digits."""
    length = 0
    while others:
        piece = text[-length - others : len(text) - length]
        length += others
        others -= len(wording.without_digits(piece))
    return length


def typical_period(text: str) -> int:
    """Estimate how soon the phrases at the end of a loosely repeating text come round again."""
    starts = range(len(text) - _PHRASE, len(text) // 2, -max(_PHRASE, len(text) // 32))
    found = ((start, text.rfind(text[start : start + _PHRASE], 0, start)) for start in starts)
    gaps = sorted(start - earlier for start, earlier in found if earlier >= 0)
    return gaps[len(gaps) // 2] if gaps else len(text)
