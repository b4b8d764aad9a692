"""How far each kind of text may repeat before it is a loop. Limits are in characters."""

from akasha_session.watch import wording
from akasha_session.watch.repeats import Repeat

_PROSE_LIMIT = 480
_DENSE_PROSE_LIMIT = 240
_QUOTED_LIMIT = 2400
_DATA_LIMIT = 3600
_SERIES_LIMIT = 6000

SAMPLE = 600
_LETTERS_PER_COUNTER = 24


def repeat_limit(repeat: Repeat, sample: str, *, code: bool, introduced: bool) -> int:
    """Return the span at which a repeat is a loop, given a sample of its rounds and where it stands."""
    letters = wording.count_letters(sample) / len(sample)
    lines = "\n" in sample
    # A character of Chinese says about as much as three letters.
    dense = len(wording.encode(sample)) > 2 * len(sample) and letters > 0.4
    if repeat.counters:
        # A sentence with a number on it says one thing again; rows of numbers are a series of facts.
        said = letters * repeat.period * (3 if dense else 1)
        if said >= _LETTERS_PER_COUNTER * repeat.counters and wording.is_prose(sample):
            limit = _DATA_LIMIT if code or introduced else _PROSE_LIMIT
        else:
            limit = _DATA_LIMIT if letters and repeat.counters == 1 else _SERIES_LIMIT
    elif sample.isspace():
        limit = _PROSE_LIMIT
    elif wording.is_punctuation(sample) and (not lines or repeat.period <= 4):
        limit = 2 * _PROSE_LIMIT if code else _PROSE_LIMIT
    elif not letters and (lines or code):
        limit = _DATA_LIMIT
    elif code or (introduced and lines):
        limit = _QUOTED_LIMIT
    elif dense:
        limit = min(_PROSE_LIMIT, max(_DENSE_PROSE_LIMIT, 12 * repeat.period))
    else:
        limit = _PROSE_LIMIT
    # Two copies are a draft and its revision, and a song may close on three of its chorus.
    return max(limit, 3 * repeat.period + 140)


def counters_matter(latest: str, stale: int, *, patience: float) -> bool:
    """Tell whether a repeat with counters, which is costly to find, could be near its limit."""
    # The first of three rounds is not stale.
    return stale >= patience * _DATA_LIMIT * 2 / 3 or wording.is_prose(latest)


def wordless_limit(sample: str, *, code: bool) -> int | None:
    """Return the span at which any mix of punctuation is a loop, or None for what may be a drawing."""
    if "\n" in sample:
        return None if code else _DATA_LIMIT
    return _DATA_LIMIT if code else 2 * _PROSE_LIMIT


def introduces(lead_in: str) -> bool:
    """Tell whether a line just before a repeat announces it with a colon, as one does a quotation."""
    return ":\n" in lead_in or "：\n" in lead_in
