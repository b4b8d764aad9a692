"""Find where a query stands in a text, which the index does not tell, and cut the best passage."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice

from akasha_session.display import one_line
from akasha_session.search.query import Query
from akasha_session.search.terms import (
    HUMP,
    alphabet_spans,
    english_stem,
    fold,
    foreign_stems,
    is_english,
    is_in_word,
    is_unspaced,
)
from akasha_session.store.words import STEM_MARK, Term

Span = tuple[int, int]
Snippet = tuple[str, tuple[Span, ...]]

_WIDTH = 240  # characters
_LEAD = 60  # of them, before the first match
_SPANS_A_WORD = 20
_MOST_TRIES = 5_000  # keeps a short word cheap in a huge text
_LONGEST_WORD = 100
_VERSION = re.compile(r"\bv\d+\.\d")  # its number stands apart from the v
_ASCII_LETTERS = re.compile(r"[A-Za-z0-9]*")


class Spotter:
    """Find some weighed terms in texts."""

    def __init__(self, query: Query, weights: Mapping[Term, float]) -> None:
        self._weights = weights
        self._literals = [query.literal, *query.quotes] if query.whole else query.quotes
        self._signed = {query.parts[name]: name.lower() for name in query.signed}
        self._forms = {term: _Forms(term) for term in weights}

    def weight_in(self, text: str) -> float:
        """Sum the weights of the terms that a text holds."""
        line = _Line(text)
        return sum(weight for term, weight in self._weights.items() if any(self._forms[term].spans(line)))

    def snippet(self, body: str) -> Snippet:
        """Return one line of plain text, with `…` where it is cut, and the spans of the matches in it."""
        whole = _Line(" ".join(unicodedata.normalize("NFC", body).split()))
        start, end = _window(whole.text, self._focus(whole) if len(whole.text) > _WIDTH else 0)
        line = _Line(
            "…" * (start > 0) + one_line(whole.text[start:end]) + "…" * (end < len(whole.text)), whole
        )
        spans = [span for term in self._forms for span in self._spans(term, line)]
        spans += [span for literal in self._literals for span in _literal_spans(_flat(literal), line.flat)]
        return line.text, _merged(spans)

    def _spans(self, term: Term, line: "_Line") -> Iterable[Span]:
        signed = list(_literal_spans(self._signed[term], line.flat)) if term in self._signed else []
        return signed or self._forms[term].spans(line)

    def _focus(self, line: "_Line") -> int:
        """Return where the query as typed starts, or else the stretch with the rarest choice of words."""
        for literal in self._literals:
            for start, _ in _literal_spans(_flat(literal), line.flat):
                return start
        found = sorted(
            (start, number, self._weights[term])
            for number, term in enumerate(self._forms)
            for start, _ in islice(self._spans(term, line), _SPANS_A_WORD)
        )
        focus, most, end = 0, 0.0, 0
        for first, (start, _, _) in enumerate(found):
            while end < len(found) and found[end][0] < start + _WIDTH - 2 * _LEAD:
                end += 1
            worth = sum({number: weight for _, number, weight in found[first:end]}.values())
            if worth > most:
                focus, most = start, worth
        return focus


def has_literal(body: str, literal: str, *, joiner: str = "") -> bool:
    """Tell whether a text has a literal as whole words, in any case and spacing.

    A `joiner` counts as a letter.
    """
    lowered = unicodedata.normalize("NFC", body).lower()
    if any(_literal_spans(literal, lowered, joiner)):
        return True
    may_have = " " in literal and all(piece in lowered for piece in literal.split())  # respacing is slow
    return may_have and any(_literal_spans(literal, " ".join(lowered.split()), joiner))


class _Line:
    """A text, or a piece of one, beside its flat spelling."""

    def __init__(self, text: str, whole: "_Line | None" = None) -> None:
        self.text = text
        self.flat = _flat(text)
        self.is_foreign: bool = whole.is_foreign if whole else not is_english(text.encode(errors="replace"))


class _Forms:
    """The ways in which a term may be written. A word is looked for by its start, and then stemmed."""

    def __init__(self, term: Term) -> None:
        self._foreign = {spelling for spelling in term.spellings if spelling.startswith(STEM_MARK)}
        plain = [spelling for spelling in term.spellings if spelling not in self._foreign]
        self._runs = [_run(spelling) for spelling in plain if is_unspaced(spelling[0])]
        words = [word for spelling in plain if not is_unspaced(spelling[0]) for word in spelling.split()]
        self._prefixes = tuple(word[:-1] for word in words if word.endswith("*"))
        self._stems = {english_stem(word) for word in words}
        roots = [english_stem(word.rstrip("*")) for word in words]
        self._is_other_alphabet = any(alphabet_spans(plain[0]))
        self._starts = _shortest(roots)
        self._foreign_starts = _shortest([*roots, *(stem[1:] for stem in self._foreign)])

    def spans(self, line: _Line) -> Iterator[Span]:
        for run in self._runs:
            yield from ((start, start + len(run)) for start in _occurrences(run, line.flat))
        if self._is_other_alphabet:  # prefixes and vowel points leave such a word no fixed start
            for start, end in islice(alphabet_spans(line.text), _MOST_TRIES):
                if self._is_one(word := line.text[start:end].rstrip("،؛؟।").lower(), is_foreign=True):
                    yield start, start + len(word)
            return
        is_foreign = line.is_foreign
        for root in self._foreign_starts if is_foreign else self._starts:
            for start in _occurrences(root, line.flat):
                for end in _word_ends(line.text, start):
                    if self._is_one(line.text[start:end].lower(), is_foreign):
                        yield start, end
                        break

    def _is_one(self, written: str, is_foreign: bool) -> bool:
        word, stem = _folded_and_stemmed(written)
        if stem in self._stems or word.startswith(self._prefixes):
            return True
        return is_foreign and not self._foreign.isdisjoint(foreign_stems(written))


@lru_cache(maxsize=4096)
def _folded_and_stemmed(written: str) -> tuple[str, str]:
    word = fold(written).lower()
    return word, english_stem(word)


def _run(spelling: str) -> str:
    """Join overlapping pairs again, and the two halves into which folding parts a Thai vowel."""
    pairs = spelling.rstrip("*").split()
    return (spelling[0] + "".join(pair[1:2] for pair in pairs)).replace("\u0e4d\u0e32", "\u0e33")


def _shortest(roots: list[str]) -> list[str]:
    """Cut roots to starts that every form has, and drop those that another start finds too."""
    # A stemmer may change the last letter, and two letters may stand for one, as in ß and æ.
    cut = [root[:-1] if len(root) > 4 or (len(root) > 2 and root[-1] in "ei") else root for root in roots]
    starts = {re.sub(r"(?<=s)s.*|(?<=[aou])e.*", "", root) for root in cut}
    return [start for start in starts if not any(start.startswith(other) for other in starts - {start})]


def _occurrences(part: str, text: str) -> Iterator[int]:
    start = -1
    for _ in range(_MOST_TRIES):
        if (start := text.find(part, start + 1)) < 0:
            return
        yield start


def _word_ends(text: str, start: int) -> Iterator[int]:
    """Yield where the word that starts here ends, and where its first camelCase part does."""
    if start and is_in_word(text[start - 1]) and not HUMP.match(text, start):
        return
    end = letters.end() if (letters := _ASCII_LETTERS.match(text, start, start + _LONGEST_WORD)) else start
    while end < min(len(text), start + _LONGEST_WORD) and is_in_word(text[end]):
        end += 1
    yield end
    if hump := HUMP.search(text, start + 1, end):
        yield hump.start()


def _literal_spans(literal: str, line: str, joiner: str = "") -> Iterator[Span]:
    start = -1
    while (start := line.find(literal, start + 1)) >= 0:
        end = start + len(literal)
        if not _inside_word(line, start, joiner) and not _inside_word(line, end, joiner):
            yield start, end


def _inside_word(text: str, at: int, joiner: str) -> bool:
    if not 0 < at < len(text):
        return False
    return all(c == joiner or is_in_word(c) for c in text[at - 1 : at + 1]) and not _VERSION.match(
        text, at - 1
    )


def _flat(text: str) -> str:
    """Drop case, accents and width, keeping each character in its place."""
    if not text.isascii():
        text = _foldable().sub(lambda match: _base_letter(match[0]), text)
    return text.lower()


@cache
def _foldable() -> re.Pattern[str]:
    return re.compile(
        "[\xc0-\u024f\u1e00-\u1eff\u2f00-\u2fd5\uf900-\ufaff\uff10-\uff19\uff21-\uff5a\uff66-\uff9d]"
    )


@cache
def _base_letter(character: str) -> str:
    return fold(character)[:1].strip() or character


def _window(body: str, focus: int) -> Span:
    """Surround the focus, cutting at spaces where there are some nearby."""
    start = max(0, min(focus - _LEAD, len(body) - _WIDTH))
    end = min(len(body), start + _WIDTH)
    if start and (space := body.find(" ", start, min(focus, start + 20))) >= 0:
        start = space + 1
    if end < len(body) and (space := body.rfind(" ", end - 20, end)) >= 0:
        end = space
    return start, end


def _merged(spans: list[Span]) -> tuple[Span, ...]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)
