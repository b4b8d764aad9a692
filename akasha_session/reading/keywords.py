"""Pick the words that set some messages apart from the rest of their session."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from akasha_session._patterns import lazy
from akasha_session.redaction import MARK
from akasha_session.search.query import STOP_WORDS
from akasha_session.search.terms import is_unspaced
from akasha_session.work.prose import folded, sentences

_KEYWORDS = 8
_WORD_LENGTHS = (4, 3, 2)
_WORD = lazy(r"(?<![a-z0-9_'])[a-zà-ɏͰ-ӿ][a-zà-ɏͰ-ӿ0-9_']*(?:[.-][a-z0-9_]+)*|[^\W\x00-\u10ff]+")
_URL = lazy(r"\w+://\S+")
# A contraction, a hash or a generated id.
_NO_WORD = lazy(r"'|\d[a-z]+\d")
_FUNCTION_WORDS = [word for word in STOP_WORDS if is_unspaced(word[0])]
# Chinese is split at its function words, and Japanese at its hiragana.
_BREAKS = lazy("|".join([*sorted(_FUNCTION_WORDS, key=len, reverse=True), "[ぁ-ゖ请也都就再这那些很]"]))
_FILLER = frozenset(
    """
    absolutely again already done excellent good great just let like look need next not now okay one only out
    over perfect please right see step still sure thanks use used using want yes
    """.split()  # noqa: SIM905
)


class Keywords:
    """Weigh words by how often messages use them, against a sample of the whole session."""

    def __init__(self, background: Sequence[str]) -> None:
        messages = [*map(_pieces, background)]
        self._background = [*map(" ".join, messages)]
        self._usual = Counter(word for pieces in messages for word in set(pieces))
        self._lexicon = _Lexicon(messages)
        self._rarity = cache(self._find_rarity)

    def of(self, texts: Sequence[str]) -> tuple[str, ...]:
        messages = [*map(_pieces, texts)]
        lexicon = _Lexicon(messages, self._lexicon)
        counts = Counter(word for pieces in messages for word in dict.fromkeys(_words(pieces, lexicon.words)))
        return tuple(
            sorted(counts, key=lambda word: counts[word] * self._rarity(word), reverse=True)[:_KEYWORDS]
        )

    def _find_rarity(self, word: str) -> float:
        if is_unspaced(word[0]):
            usual = len([text for text in self._background if word in text])
        else:
            usual = self._usual[word]
        return math.log(1 + len(self._background) / (1 + usual))


class _Lexicon:
    """The words of unspaced scripts in some messages and those of a `base`, found with no dictionary.

    A word stands alone, or has varied neighbours on both of its sides.
    """

    def __init__(self, messages: Iterable[list[str]], base: "_Lexicon | None" = None) -> None:
        #: The first neighbours that each stretch of characters was seen with.
        self._neighbours: dict[str, tuple[str, str]] = base._neighbours.copy() if base else {}
        self._varied_before: set[str] = base._varied_before.copy() if base else set()
        self._varied_after: set[str] = base._varied_after.copy() if base else set()
        runs = {piece for pieces in messages for piece in pieces if is_unspaced(piece[0])}
        for run in runs:
            self._add(run)
        alone = {run for run in runs if len(run) < max(_WORD_LENGTHS)}
        self.words: set[str] = alone.union(
            self._varied_before & self._varied_after, base.words if base else ()
        )

    def _add(self, run: str) -> None:
        around = [run, *run, run]  # the edge of each run counts as a neighbour of its own
        for size in _WORD_LENGTHS:
            for at, pair in enumerate(zip(around, around[size + 1 :], strict=False)):
                first = self._neighbours.setdefault(stretch := run[at : at + size], pair)
                if first is not pair:
                    if first[0] != pair[0]:
                        self._varied_before.add(stretch)
                    if first[1] != pair[1]:
                        self._varied_after.add(stretch)


def _pieces(text: str) -> list[str]:
    """Split a message's own prose into words and, in scripts with no spaces, runs of words."""
    prose = _URL.sub(" ", folded(" ".join(sentences(text.replace(MARK, " ")))))
    found = []
    for word in _WORD.findall(prose):
        if is_unspaced(word[0]):
            found += [run for run in _BREAKS.split(word) if len(run) > 1]
        elif 2 < len(word := word.removesuffix("'s").rstrip("'")) <= 40 and not _NO_WORD.search(word):
            found += [word] if word not in STOP_WORDS and word not in _FILLER else []
    return found


def _words(pieces: Iterable[str], known: set[str]) -> Iterator[str]:
    for piece in pieces:
        at = 0 if is_unspaced(piece[0]) else len(piece)
        if at:
            yield piece
        while at < len(piece):
            for size in _WORD_LENGTHS:
                if (word := piece[at : at + size]) in known:
                    yield word
                    at += len(word)
                    break
            else:
                at += 1
