"""Look up which texts hold each term, reading no more of a very common word than the first pages need."""

from akasha_session.search.postings import Postings
from akasha_session.search.query import Term

_MOST_TERMS = 24  # the commonest terms of a longer query are dropped
_COMMON = 10_000  # texts
_NEWEST = 2_000
_SEEK_COST = 4  # looking for one text among a word's matches costs as much as reading this many


class Holders(dict[Term, set[int]]):
    """The texts of each term that occurs, in the query's order.

    Until `complete` is called, a very common word has only its newest texts and those that hold more of the
    query. A very common phrase, which only adds to its words, never has more than its newest.
    """

    def __init__(self, postings: Postings, terms: list[Term]) -> None:
        self._postings = postings
        # Counting first pays only where a word may be very common, which a CJK pair seldom is.
        listed = {t: postings.every(t.expression) for t in terms if t.cjk or postings.narrow}
        listed |= {t: postings.newest(t.expression, _NEWEST) for t in terms if t.parts and t not in listed}
        self.counts = {t: len(listed[t]) if t in listed else postings.count(t.expression) for t in terms}
        kept = sorted(filter(self.counts.get, terms), key=self.counts.__getitem__)[:_MOST_TERMS]
        self._partial = self._very_common([term for term in kept if term.word], listed)
        others = [term for term in kept if term.word and term not in self._partial]
        listed |= self._samples(others, {term: listed[term] for term in kept if not term.word})
        for term in filter(kept.__contains__, terms):
            self[term] = listed[term] if term in listed else postings.every(term.expression)

    def complete(self) -> set[int]:
        """Read the rest of the very common words, and return the texts that no term had before."""
        whole = {term: self._postings.every(term.expression) for term in self._partial}
        found = set[int]().union(*whole.values()).difference(*self.values())
        self.update(whole)
        return found

    def _very_common(self, words: list[Term], listed: dict[Term, set[int]]) -> list[Term]:
        """Pick the words among whose matches it is cheaper to look for all rarer ones than to read them."""
        rarer = 0
        for at, term in enumerate(words):
            if self.counts[term] > max(_COMMON, _SEEK_COST * rarer):
                return [term for term in words[at:] if term not in listed]
            rarer += self.counts[term]
        return []

    def _samples(self, others: list[Term], phrases: dict[Term, set[int]]) -> dict[Term, set[int]]:
        newest = self._postings.newest
        together = newest(_joined("AND", self._partial), _NEWEST) if len(self._partial) > 1 else set()
        samples = {term: newest(term.expression, _NEWEST) | together for term in self._partial}
        for term, texts in samples.items():
            texts.update(*(held for phrase, held in phrases.items() if term.word in phrase.parts))
            if others:
                texts |= self._postings.every(f"({term.expression}) AND ({_joined('OR', others)})")
        return samples


def _joined(operator: str, terms: list[Term]) -> str:
    return f" {operator} ".join(f"({term.expression})" for term in terms)
