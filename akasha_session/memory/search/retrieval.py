"""List a query's matches, the most promising first, without scoring each of them."""

import math
import sqlite3
from collections.abc import Collection, Iterator
from itertools import islice

from akasha_session.memory.search.postings import Postings, read_body
from akasha_session.memory.search.query import Query, Term
from akasha_session.memory.search.spotting import fold, literal_span

_MOST_TERMS = 32  # words; the commonest of a longer query are dropped
_BUDGET = 20_000  # postings that are read to choose candidates
_LITERAL_TRIES = 1000  # texts that are opened to look for the query as typed
_LITERAL_FINDS = 100
_SEEDS = 20  # best candidates, whose neighbours become candidates too


def rarity(matches: int, total: int) -> float:
    """Return the inverse document frequency, in the form that is never negative."""
    return math.log(1 + (max(total - matches, 0) + 0.5) / (matches + 0.5))


class Matches:
    """The texts that match a query, before any filter but `within`."""

    def __init__(self, db: sqlite3.Connection, query: Query, total: int, within: set[int] | None) -> None:
        self._db = db
        self.query = query
        self.postings = postings = Postings(db, within)
        self._listed = {term: postings.every(term.expression) for term in query.terms if term.costly}
        self._counts = {
            term: len(self._listed[term]) if term.costly else postings.count(term.expression)
            for term in query.terms
        }
        self._rarest = sorted(filter(self._counts.get, query.terms), key=self._counts.__getitem__)
        del self._rarest[_MOST_TERMS:]
        self.weights = {
            term: rarity(self._counts[term], total) for term in query.terms if term in self._rarest
        }
        self.verbatim = set(islice(self._verbatim(), _LITERAL_FINDS))

    def __iter__(self) -> Iterator[int]:
        """Yield each match once: by the weight of the terms it is known to hold, then newest first."""
        if not self.weights:
            return
        required = self.query.required_expression
        allowed = set(self.postings.every(required)) if required else None
        promise, complete = self._promise()
        order = sorted(promise if allowed is None else allowed & promise.keys(), reverse=True)
        order.sort(key=promise.__getitem__, reverse=True)
        # An answer often shares few words with the query, and stands next to a text that shares many.
        near = [seed + step for seed in order[:_SEEDS] for step in (0, 1, 2, -1, -2)]
        first = dict.fromkeys(
            text for text in near if text in promise and (allowed is None or text in allowed)
        )
        yield from first
        yield from (text for text in order if text not in first)
        if not complete:
            rest = self.postings.every(required or _joined("OR", self.weights))
            yield from (text for text in reversed(rest) if text not in promise)

    def holds_quotes(self, text: int) -> bool:
        """Tell whether a text has each quoted phrase as written; the index ignores endings and marks."""
        return not self.query.required or self._holds(text, self.query.required)

    def strengths(self, term: Term, texts: Collection[int]) -> dict[int, float]:
        """Return how strongly each of the texts that hold a term holds it."""
        if term.costly and (not term.word or self._counts[term] > _BUDGET // 10):
            return dict.fromkeys(set(texts).intersection(self._listed[term]), 1.0)
        return self.postings.strengths(term.expression, texts)

    def _promise(self) -> tuple[dict[int, float], bool]:
        """Sum the weights of terms for each text, rarest first; tell whether the budget covered them all."""
        promise: dict[int, float] = {}
        unread: list[Term] = []
        left = _BUDGET
        for term in self._rarest:
            if self._counts[term] <= left:
                left -= self._counts[term]
                _add(
                    promise,
                    self._listed.get(term) or self.postings.every(term.expression),
                    self.weights[term],
                )
            else:
                unread.append(term)
        if words := [term for term in unread if not term.costly]:
            # What holds every word is a candidate, however common each of them is.
            every_word = _joined("AND", [term for term in self._rarest if term.word and not term.costly])
            weight = sum(map(self.weights.__getitem__, words))
            _add(promise, self.postings.newest(every_word, _BUDGET // 10), weight)
        for term in filter(self._listed.__contains__, unread):
            _add(promise, self._listed[term][-_BUDGET // 10 :], self.weights[term])
        _add(promise, self.verbatim, sum(self.weights.values()))
        return promise, not unread

    def _verbatim(self) -> Iterator[int]:
        if whole := self.query.whole:
            texts = self._listed.get(whole) or self.postings.every(whole.expression)
            for text in islice(reversed(texts), _LITERAL_TRIES):
                if self._holds(text, [self.query.literal]):
                    yield text

    def _holds(self, text: int, literals: list[str]) -> bool:
        folded = fold(read_body(self._db, text))
        return all(literal_span(literal, folded) for literal in literals)


def _joined(operator: str, terms: Collection[Term]) -> str:
    return f" {operator} ".join(f"({term.expression})" for term in terms)


def _add(totals: dict[int, float], texts: Collection[int], weight: float) -> None:
    shared = {text: totals[text] + weight for text in filter(totals.__contains__, texts)}
    totals.update(dict.fromkeys(texts, weight))
    totals.update(shared)
