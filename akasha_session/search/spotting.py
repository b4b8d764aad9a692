"""Find where a query's words and literal texts stand in a body. The index only tells that they do."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from akasha_session.search.language import inflects

Span = tuple[int, int]

_FIRST_WIDE = "\u2e80"  # scripts from here on put no spaces between words
_MOST_TRIES = 10_000  # keeps a short word cheap in a huge body
_LETTERS = re.compile(r"[a-z0-9]*")
_VERSION = re.compile(r"\bv\d+\.\d")  # its number stands apart from the v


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


def opens_with(body: str, roots: tuple[str, ...]) -> bool:
    """Tell whether a text's first word, after any markup, has one of these roots."""
    lowered = body[:40].lstrip("#*->` \n").lower()
    return lowered.startswith(roots) and any(
        start == 0 for root in roots for start, _ in word_spans(root, lowered, lowered)
    )


def one_line(text: str) -> str:
    """Make each run of white space one space."""
    return " ".join(text.split())


def has_verbatim(body: str, literal: str) -> bool:
    """Tell whether a body has a one-line, lower-case text, other than inside a longer identifier."""
    return has_literal(body.lower(), literal, joiner="_")


def has_literal(lowered: str, literal: str, *, joiner: str = "") -> bool:
    """Tell whether a lower-case body has a one-line text, in any spacing. Respacing is the slow part."""
    if literal_span(literal, lowered, joiner=joiner):
        return True
    may_have = " " in literal and all(piece in lowered for piece in literal.split())
    return may_have and literal_span(literal, one_line(lowered), joiner=joiner) is not None


def literal_span(literal: str, line: str, *, joiner: str = "") -> Span | None:
    """Find a text as whole words. A `joiner` counts as a letter."""
    start = -1
    while (start := line.find(literal, start + 1)) >= 0:
        end = start + len(literal)
        if not _inside_word(line, start, joiner) and not _inside_word(line, end, joiner):
            return start, end
    return None


def _inside_word(text: str, at: int, joiner: str = "") -> bool:
    for character in text[at - 1 : at + 1]:
        if character != joiner and not (character < _FIRST_WIDE and character.isalnum()):
            return False
    return 0 < at < len(text) and not _VERSION.match(text, at - 1)


@cache
def _foldable() -> re.Pattern[str]:
    return re.compile(
        "[\u00c0-\u024f\u1e00-\u1eff\u2f00-\u2fd5\uf900-\ufaff\uff10-\uff19\uff21-\uff5a\uff66-\uff9d]"
    )


@cache
def _base_letter(character: str) -> str:
    return unicodedata.normalize("NFKD", character)[0]
