"""How much repetition each kind of text may hold before it is a loop."""

import re
from collections import Counter

from akasha_session.watch.repeats import Repeat

# Characters for which a repeat may go on.
PROSE_LIMIT = 480
_WIDE_PROSE_LIMIT = 240
_CODE_LIMIT = 2400
_GRID_LIMIT = 3600
_SERIES_LIMIT = 6000
_CIRCLING_LIMIT = 1200
_TEMPLATE_LIMIT = 3400

_SAMPLE = 600
_LETTERS = re.compile(r"[^\W\d_]+")
_MARKUP = re.compile(r'[|{}\[\]<>=_/\\`;\t]|":')
# Scripts without spaces are cut into pairs of characters.
_WORD = re.compile(r"[0-9]{1,18}|[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\W\d_\u0e00-\u0eff\u3040-\u9fff]+")


def repeat_limit(unit: str, repeat: Repeat, *, code: bool) -> int:
    """Return the span at which the rounds of `unit` make a loop."""
    sample = unit[:_SAMPLE]
    letters = _size("".join(_LETTERS.findall(sample)))
    if repeat.counters:
        # A sentence with a number on it says one thing again; rows of numbers are a series of facts.
        sentence = letters * len(unit) >= 24 * repeat.counters * len(sample) and _is_prose(sample)
        limit = PROSE_LIMIT if sentence and not code else _SERIES_LIMIT
    elif not letters and "\n" in unit and len(unit.strip()) > 3:
        limit = _GRID_LIMIT
    elif code:
        limit = 2 * PROSE_LIMIT if is_punctuation(unit) else _CODE_LIMIT if letters > 1 else _GRID_LIMIT
    elif letters >= 2 * len(sample):
        # A character of Chinese says as much as several letters.
        limit = min(PROSE_LIMIT, max(_WIDE_PROSE_LIMIT, 12 * repeat.period))
    else:
        limit = PROSE_LIMIT
    # Two copies are a draft and its revision, and a song may close on three of its chorus.
    return max(limit, 3 * repeat.period + 140)


def is_punctuation(unit: str) -> bool:
    return not any(map(str.isalnum, unit))


def circles(text: str, stale: int, *, code: bool, patience: float) -> bool:
    """Tell whether the `stale` last characters, which compress to little, have stopped bringing news."""
    sample = text[-_SAMPLE:]
    prose = not code and _is_prose(sample)
    limit = int(patience * (_CIRCLING_LIMIT if prose else _GRID_LIMIT))
    if stale < limit:
        return False
    if prose and stale >= patience * _TEMPLATE_LIMIT and _fills_template(text[-stale:]):
        return True
    return _news(text, limit) <= limit // 600


def _news(text: str, span: int) -> int:
    """Count the words of the last `span` characters that are still rare, a counter's next value aside."""
    recent = set(_WORD.findall(text[-span:])[1:-1])
    uses = Counter(_WORD.findall(text))
    return sum(uses[word] < 3 and not (word.isdecimal() and str(int(word) - 1) in uses) for word in recent)


def _fills_template(text: str) -> bool:
    words = _WORD.findall(text[-_TEMPLATE_LIMIT:])
    common = sum(count for _, count in Counter(words).most_common(12))
    return common > 0.7 * len(words) and not re.search(r"[0-9`/_|]", text[-_TEMPLATE_LIMIT:])


def _is_prose(sample: str) -> bool:
    letters = sum(map(len, _LETTERS.findall(sample)))
    return letters >= 0.35 * len(sample) and len(_MARKUP.findall(sample)) <= 0.02 * len(sample)


def _size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))
