"""Pick the words that set some messages apart from the rest of their session."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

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
        self._background = [*map(_pieces, background)]
        self._usual = Counter(word for pieces in self._background for word in set(pieces))

    def of(self, texts: Sequence[str]) -> tuple[str, ...]:
        messages = [*map(_pieces, texts)]
        known = _unspaced_words({piece for pieces in messages + self._background for piece in pieces})
        counts = Counter(word for pieces in messages for word in dict.fromkeys(_words(pieces, known)))

        def weight(word: str) -> float:
            usual = self._usual[word]
            if is_unspaced(word[0]):
                usual = sum(word in " ".join(pieces) for pieces in self._background)
            return counts[word] * math.log(1 + len(self._background) / (1 + usual))

        return tuple(sorted(counts, key=weight, reverse=True)[:_KEYWORDS])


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


def _unspaced_words(pieces: Iterable[str]) -> set[str]:
    """Find words with no dictionary: a word stands alone, or has varied neighbours on both of its sides."""
    before, after, words = defaultdict(set), defaultdict(set), set()
    for run in (piece for piece in pieces if is_unspaced(piece[0])):
        if len(run) < max(_WORD_LENGTHS):
            words.add(run)
        for size in _WORD_LENGTHS:
            for at in range(len(run) - size + 1):  # the edge of each run counts as a neighbour of its own
                before[run[at : at + size]].add(run[at - 1] if at else run)
                after[run[at : at + size]].add(run[at + size : at + size + 1] or run)
    return words | {word for word in before if len(before[word]) > 1 and len(after[word]) > 1}


def _words(pieces: Iterable[str], known: set[str]) -> Iterator[str]:
    for piece in pieces:
        at = 0 if is_unspaced(piece[0]) else len(piece)
        if at:
            yield piece
        while at < len(piece):
            word = next((piece[at : at + n] for n in _WORD_LENGTHS if piece[at : at + n] in known), "")
            at += len(word) or 1
            if word:
                yield word
