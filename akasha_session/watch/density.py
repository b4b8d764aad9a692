"""Formatting density: bold marks for each thousand characters, over a session's latest turns."""

import re
from bisect import bisect_right
from collections import deque
from typing import NamedTuple

TIERS = ("green", "yellow", "orange", "red")
#: The rates at which yellow, orange and red begin.
THRESHOLDS = (15.0, 40.0, 120.0)
WINDOW_TURNS = 10
#: With fewer characters than this, a rate says little.
MIN_CHARS = 2000

# A fenced block, which the end of the text closes too, or a span within one line.
_CODE = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?s:.*?)(?:^[ \t>]*+(?P=fence)|\Z)"
    r"|(?<!`)(?P<ticks>`{1,3})(?!`).+?(?<!`)(?P=ticks)(?!`)",
    re.M,
)


class Density(NamedTuple):
    """A window's totals. `rate` is unrounded, and `rounds` counts its turns."""

    rate: float
    tier: str
    chars: int
    bold: int
    rounds: int


def count_formatting(text: str) -> tuple[int, int]:
    """Count a text's characters and its non-overlapping `**`, but for those in code."""
    may_have_code = "`" in text or "~~~" in text
    prose = _CODE.sub(" ", text) if may_have_code and "**" in text else text
    return len(text), prose.count("**")


def tier_of(rate: float, thresholds: tuple[float, ...] = THRESHOLDS) -> str:
    return TIERS[bisect_right(thresholds, rate)]


class DensityWindow:
    """The latest non-empty turns of one session."""

    def __init__(self, turns: int = WINDOW_TURNS, thresholds: tuple[float, ...] = THRESHOLDS) -> None:
        self.turns: deque[tuple[int, int]] = deque(maxlen=turns)
        self._thresholds = thresholds

    def add(self, chars: int, bold: int) -> Density | None:
        """Take in a turn's counts and give the window's density; None for an empty turn."""
        if not chars:
            return None
        self.turns.append((chars, bold))
        chars, bold = map(sum, zip(*self.turns, strict=True))
        rate = 1000 * bold / chars
        return Density(rate, tier_of(rate, self._thresholds), chars, bold, len(self.turns))
