"""Find where a query's words and literal texts stand in a body. The index only tells that they do."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from akasha_session.memory.search.language import inflects

Span = tuple[int, int]

_FIRST_WIDE = "\u2e80"  # scripts from here on put no spaces between words
_MOST_TRIES = 2000  # keeps a short word cheap in a huge body
_LETTERS = re.compile(r"[a-z0-9]*")


def fold(text: str) -> str:
    """Drop case, accents and width, keeping each character in its place."""
    if not text.isascii():
        text = _foldable().sub(lambda match: _base_letter(match[0]), text)
    return text.lower()


def word_spans(root: str, body: str, folded: str) -> Iterator[Span]:
    """Yield the words, and parts of identifiers, that have this root."""
    start = -1
    for _ in range(_MOST_TRIES):
        if (start := folded.find(root, start + 1)) < 0:
            return
        end = start + len(root)
        if root[0] >= _FIRST_WIDE:
            yield start, end
        elif not _inside_word(folded, start) or body[start].isupper():
            # As typed, the letters stop at the next hump; folded, they run on through capitals and accents.
            for text in (folded, body):
                ending = _LETTERS.match(text, end)
                if ending and inflects(root, ending[0]):
                    yield start, ending.end()
                    break


def literal_span(literal: str, folded: str) -> Span | None:
    """Find a folded text as whole words, however it is spaced or wrapped."""
    first, *rest = literal.split()
    start = -1
    while (start := folded.find(first, start + 1)) >= 0:
        end = start + len(first)
        for piece in rest:
            gap = end
            while folded[end : end + 1].isspace():
                end += 1
            if end == gap or not folded.startswith(piece, end):
                break
            end += len(piece)
        else:
            if not _inside_word(folded, start) and not _inside_word(folded, end):
                return start, end
    return None


def _inside_word(text: str, at: int) -> bool:
    pair = text[at - 1 : at + 1] if at else ""
    return len(pair) == 2 and pair.isalnum() and max(pair) < _FIRST_WIDE


@cache
def _foldable() -> re.Pattern[str]:
    return re.compile("[\u00c0-\u024f\u1e00-\u1eff\u2f00-\u2fd5\uf900-\ufaff\uff01-\uff9d]")


@cache
def _base_letter(character: str) -> str:
    return unicodedata.normalize("NFKD", character)[0]
