"""Tell when text that compresses to little, yet has no fixed period, goes round in circles."""

from collections import Counter

import zstandard

from akasha_session.watch import wording
from akasha_session.watch.loop_rules import SAMPLE

# Characters without news that make a loop: of sentences outside code, and of anything else.
SENTENCE_LIMIT = 1600
_LIST_LIMIT = 3000
_SHUFFLE_LIMIT = 480
_SHUFFLE_ROUNDS = 4
# Fewer recurring sentences than this are a column of answers, such as yes and no.
_SMALLEST_STOCK = 4

_MEMORY = 12_000
_CHARS_PER_NEWS = 400
_SETTLED_USES = 3
_COUNTER_DIGITS = 6
_NEAR_VERBATIM = 0.065
_TEMPLATE_USES = 8
_CHARS_PER_NUMBER = 64
_STOPS = ".!?。！？।؟"


def shuffled_span(text: str, stale: int, *, patience: float) -> int:
    """Return how many last characters only deal out the same few sentences, or 0 if too few do."""
    limit = int(patience * _SHUFFLE_LIMIT)
    text = text[-max(stale, limit) :]
    if len(text) < limit or wording.has_digits(text):
        return 0
    # The first and the last may be cut short.
    statements = list(filter(None, _statements(text)[1:-1]))
    uses = Counter(statements)
    stock = [said for said, count in uses.items() if count > 1]
    if len(stock) < _SMALLEST_STOCK:
        return 0
    rounds = sum(map(len, statements)) / sum(map(len, uses))
    if rounds < patience * _SHUFFLE_ROUNDS or not _is_sentences(text):
        return 0
    return len(text) - text.find(stock[0])


def circling_span(text: str, stale: int, *, code: bool, patience: float) -> int:
    """Return how many of the `stale` last characters go round in circles, or 0 if too few do."""
    # Comments and docstrings in code reuse their words too much to be judged as sentences.
    sentences = not code and _is_sentences(text[-SAMPLE:])
    long_span = int(patience * _LIST_LIMIT)
    span = int(patience * SENTENCE_LIMIT) if sentences else long_span
    if stale < span:
        return 0
    if (sentences or _recycles_rows(text[-span:])) and not _has_news(text, span, counting=not code):
        while span < min(stale, _MEMORY) and not _has_news(text, span + SAMPLE, counting=not code):
            span += SAMPLE
        return min(span, stale)
    return long_span if sentences and stale >= long_span and _fills_template(text[-long_span:]) else 0


def _has_news(text: str, span: int, *, counting: bool) -> bool:
    """Tell whether the last `span` characters bring new words or numbers; `counting` on is no news."""
    allowed = span // _CHARS_PER_NEWS
    before, recent = text[-span - _MEMORY : -span], text[-span:]
    # The first and the last may be cut short.
    uses, known = Counter(wording.words(recent)[1:-1]), Counter(wording.words(before))
    # A word that is only on its second use may belong to a draft that is being copied out.
    allowed -= sum(not known[word] or known[word] + count < _SETTLED_USES for word, count in uses.items())
    if allowed < 0:
        return True
    seen = set(wording.numbers(before))
    for number in wording.numbers(recent)[1:-1]:
        if number not in seen:
            allowed -= not (counting and b"%d" % (int(number[-_COUNTER_DIGITS:]) - 1) in seen)
            seen.add(number)
    return allowed < 0


def _recycles_rows(text: str) -> bool:
    """Tell whether data repeats whole rows, since a few words in new arrangements are what a table is."""
    if wording.count_letters(text) < 0.3 * (len(text) - text.count(" ")):
        return False
    if _SETTLED_USES * sum(map(len, set(_statements(text)))) < len(text):
        return True
    data = wording.encode(text)
    return len(zstandard.compress(data, 1)) < _NEAR_VERBATIM * len(data)


def _fills_template(text: str) -> bool:
    """Tell whether sentences change only in an odd word, and so list no files, keys or figures."""
    if any(mark in text for mark in "`/_|") or _CHARS_PER_NUMBER * len(wording.numbers(text)) > len(text):
        return False
    words = wording.words(text)
    return sum(uses for uses in Counter(words).values() if uses >= _TEMPLATE_USES) > 0.7 * len(words)


def _statements(text: str) -> list[str]:
    for stop in _STOPS:
        # A stop in a name or a number has no space after it.
        text = text.replace(f"{stop} " if stop.isascii() else stop, "\n")
    return text.split("\n")


def _is_sentences(sample: str) -> bool:
    # A handful of words around many numbers is a notation, such as a list of moves.
    notation = len(set(wording.words(sample)[1:-1])) <= 12 <= len(wording.numbers(sample))
    listed = "\n" in sample and not any(stop in sample for stop in _STOPS)
    return not notation and not listed and wording.is_prose(sample)
