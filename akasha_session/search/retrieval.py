"""List a query's matches, the most promising first, without scoring each of them."""

import math
import sqlite3
from collections.abc import Iterator
from itertools import accumulate, islice

from akasha_session.search.coverage import by_coverage
from akasha_session.search.holders import Holders
from akasha_session.search.postings import Postings, read_body
from akasha_session.search.query import Query
from akasha_session.search.spotting import has_literal, has_verbatim

_SCORED = 1_000  # postings of the rarest words, whose frequency in a candidate is looked up
_SEEDS = 20  # best candidates, whose neighbours move up with them
_VERBATIM_TRIES = 1_000
_ENOUGH_VERBATIM = 10


def rarity(matches: int, total: int) -> float:
    """Return the inverse document frequency, in the form that is never negative."""
    return math.log(1 + (max(total - matches, 0) + 0.5) / (matches + 0.5))


class Matches:
    """The texts that match a query, before any filter but `within`."""

    def __init__(self, db: sqlite3.Connection, query: Query, total: int, within: set[int] | None) -> None:
        self._db = db
        self.query = query
        self.postings = Postings(db, total, within)
        self.holders = Holders(self.postings, query.terms)
        self.weights = {term: rarity(self.holders.counts[term], total) for term in self.holders}
        #: Some of the texts that have the query as typed, if it has punctuation.
        self.verbatim = set(islice(self._verbatim(), _ENOUGH_VERBATIM))

    def __iter__(self) -> Iterator[int]:
        """Yield each match once, by the weight of the terms it holds, and newest first among equals."""
        required = self.query.required_expression
        allowed = self.postings.every(required) if required else None
        ordered = self._by_weight(allowed)
        seeds = [*sorted(self.verbatim, reverse=True), *self._best_of_one_word(), *islice(ordered, _SEEDS)]
        # An answer often shares few words with the query, and stands next to a text that shares many.
        near = (seed + step for seed in seeds for step in (0, 1, 2, -1, -2))
        matching = self.holders.values() if allowed is None else [allowed]
        first = dict.fromkeys(text for text in near if any(text in texts for texts in matching))
        yield from first
        yield from (text for text in ordered if text not in first)

    def holds_quotes(self, text: int) -> bool:
        """Tell whether a text has each quoted phrase as written; the index ignores endings and marks."""
        if not self.query.required:
            return True
        body = read_body(self._db, text).lower()
        return all(has_literal(body, phrase) for phrase in self.query.required)

    def strengths(self, texts: set[int]) -> dict[int, float]:
        """Return BM25's factor for frequency and length, averaged over the rarest words of each text."""
        words = [t for t in self.holders if t.word and not (t.prefix and self.holders.counts[t] > _SCORED)]
        words.sort(key=self.weights.__getitem__, reverse=True)
        affordable = sum(
            spent <= _SCORED for spent in accumulate(self.holders.counts[term] for term in words)
        )
        expression = " OR ".join(term.expression for term in words[: max(1, affordable)])
        found = self.postings.strengths(expression, texts) if words else {}
        return dict.fromkeys(texts, min(found.values(), default=1.0)) | found

    def _by_weight(self, allowed: set[int] | None) -> Iterator[int]:
        def ordered(only: set[int] | None) -> Iterator[int]:
            return by_coverage([(self.weights[term], texts) for term, texts in self.holders.items()], only)

        yield from ordered(allowed)
        if allowed is None:
            yield from ordered(self.holders.complete())

    def _best_of_one_word(self) -> list[int]:
        """Let BM25 choose where all matches hold the same terms, if there are few enough to score."""
        if len(self.holders) != 1:
            return []
        [(term, texts)] = self.holders.items()
        if not _SEEDS < len(texts) <= _SCORED:
            return []
        strengths = self.postings.strengths(term.expression, texts)
        return sorted(texts, key=lambda text: (strengths[text], text), reverse=True)[:_SEEDS]

    def _verbatim(self) -> Iterator[int]:
        """Look for `user_name` behind all the texts that say "user name", which are the same to the index."""
        whole, literal = self.query.whole, self.query.literal
        if whole and whole in self.holders and not literal.replace(" ", "").isalnum():
            newest = sorted(self.holders[whole], reverse=True)[:_VERBATIM_TRIES]
            yield from (text for text in newest if has_verbatim(read_body(self._db, text), literal))
