"""Pick the words that set some messages apart from the rest of their session."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from akasha_session.redaction import MARK
from akasha_session.search.language import STOP_WORDS
from akasha_session.search.terms import is_cjk

_KEYWORDS = 8
_LONGEST_CJK_WORD = 4
_WORD = re.compile(r"[a-zà-ɏͰ-ӿ][a-zà-ɏͰ-ӿ0-9_]*(?:[.-][a-z0-9_]+)*|[^\W\x00-\u10ff]+")
# With no dictionary, Chinese is split at its function words, and Japanese at its hiragana.
_BREAKS = re.compile("|".join([*sorted(filter(is_cjk, STOP_WORDS), key=len, reverse=True), "[ぁ-ゖ]"]))
_FILLER = frozenset(
    """
    again already done just let like look need next not now okay one only out over please see still sure
    thanks use used using want yes
    """.split()  # noqa: SIM905
)


class Keywords:
    """Weigh words by how often messages use them, against a sample of the whole session."""

    def __init__(self, background: Sequence[str]) -> None:
        self._size = len(background)
        self._usual = _count(background)

    def of(self, texts: Sequence[str]) -> tuple[str, ...]:
        counts = _count(texts)

        def weight(word: str) -> float:
            return counts[word] * math.log(1 + self._size / (1 + self._usual[word]))

        return tuple(sorted(counts, key=weight, reverse=True)[:_KEYWORDS])


def _count(texts: Sequence[str]) -> Counter[str]:
    return Counter([word for text in texts for word in dict.fromkeys(_words(text))])


def _words(text: str) -> Iterator[str]:
    for word in _WORD.findall(text.replace(MARK, " ").lower()):
        if word.isascii() or not is_cjk(word[0]):
            if 2 < len(word) <= 40 and word not in STOP_WORDS and word not in _FILLER:
                yield word
            continue
        for run in _BREAKS.split(word):
            if len(run) > _LONGEST_CJK_WORD:
                yield from (run[at : at + 2] for at in range(0, len(run) - 1, 2))
            elif len(run) > 1:
                yield run
