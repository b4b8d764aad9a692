"""Order candidates by BM25 and by what surrounds them."""

import sqlite3
from collections import Counter, defaultdict
from itertools import pairwise

from akasha_session.memory.search.periods import DAY_MS
from akasha_session.memory.search.placements import Placement
from akasha_session.memory.search.postings import read_body
from akasha_session.memory.search.query import Term
from akasha_session.memory.search.retrieval import Matches, rarity
from akasha_session.memory.search.spotting import fold, word_spans

_KIND_WEIGHTS = {"action": 0.6, "process": 0.6}  # messages and summaries weigh 1
_NEIGHBOUR_SHARES = {1: 0.5, 2: 0.3, -1: 0.4, -2: 0.3}  # by how far a text stands after the one with the word
_SESSION_SHARE = 0.75
_NAMED_DATE_BOOST = 3.0
_TOLD_WITHIN_MS = 3 * DAY_MS  # what happened on a day is often told a little later
_REREAD = 50  # best candidates, whose text is looked at
_OPENING_BOOST = 1.5
_STATEMENT_BOOST = 1.1
_FULL_LENGTH = 400  # characters; a text gains up to half by having this much to say

Strengths = dict[Term, dict[int, float]]


def rank(db: sqlite3.Connection, matches: Matches, pool: list[Placement]) -> list[tuple[float, Placement]]:
    """Return the candidates with their scores, best first, and newest first among equals."""
    texts = {place.text for place in pool}
    strengths = {term: matches.strengths(term, texts) for term in matches.weights}
    scores = _in_context(matches, strengths, pool)
    _add_closeness(scores, matches, strengths)
    sessions = _session_scores(strengths, pool)
    periods = matches.query.periods
    for text, session, _, kind, time_ms in pool:
        scores[text] = (scores[text] + _SESSION_SHARE * sessions[session]) * _KIND_WEIGHTS.get(kind, 1)
        if periods and any(first <= time_ms <= last + _TOLD_WITHIN_MS for first, last in periods):
            scores[text] *= _NAMED_DATE_BOOST
    verbatim = matches.verbatim & texts
    for text in sorted(texts, key=lambda text: (text in verbatim, scores[text], text))[-_REREAD:]:
        roots = [root for term, held in strengths.items() if text in held for root in term.roots]
        scores[text] *= _wording_boost(read_body(db, text), roots)
    best = max(scores.values(), default=0)
    for text in verbatim:  # an identifier, path or error as typed beats any mere collection of its words
        scores[text] += best
    return sorted(((scores[place.text], place) for place in pool), reverse=True)


def _in_context(matches: Matches, strengths: Strengths, pool: list[Placement]) -> dict[int, float]:
    """Sum BM25 over the terms. For a term that it lacks, a text gets a share of its neighbour's."""
    at = {(place.session, place.ordinal): place.text for place in pool}
    neighbours: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    for step, share in _NEIGHBOUR_SHARES.items():
        for (session, ordinal), text in at.items():
            if (other := at.get((session, ordinal + step))) is not None:
                neighbours[text].append((other, share))
    scores = dict.fromkeys((place.text for place in pool), 0.0)
    for term, own in strengths.items():
        best = dict(own)
        for text in own.keys() & neighbours.keys():
            for other, share in neighbours[text]:
                if share * own[text] > best.get(other, 0):
                    best[other] = share * own[text]
        weight = matches.weights[term]
        for text, strength in best.items():
            scores[text] += weight * strength
    return scores


def _add_closeness(scores: dict[int, float], matches: Matches, strengths: Strengths) -> None:
    """Reward texts in which two words that follow each other in the query stand together."""
    for first, second in pairwise(term for term in strengths if term.word and not term.costly):
        if both := strengths[first].keys() & strengths[second].keys():
            for text in matches.postings.among(f'NEAR("{first.word}" "{second.word}", 1)', both):
                scores[text] += min(matches.weights[first], matches.weights[second])


def _session_scores(strengths: Strengths, pool: list[Placement]) -> dict[int, float]:
    """Score each session as one document, in which a term counts once for each candidate that holds it."""
    session_of = {place.text: place.session for place in pool}
    scores = dict.fromkeys(session_of.values(), 0.0)
    for held in strengths.values():
        uses = Counter(map(session_of.__getitem__, held))
        weight = rarity(len(uses), len(scores))
        for session, count in uses.items():
            scores[session] += weight * 2 * count / (count + 1)
    return scores


def _wording_boost(body: str, roots: list[str]) -> float:
    """Favour a text that opens with a word of the query, states rather than asks, and is not curt."""
    boost = 1 + min(len(body), _FULL_LENGTH) / _FULL_LENGTH / 2
    opening = body[:80].lstrip("#*->` \n")
    folded = fold(opening)
    if any(
        folded.startswith(root) and next(word_spans(root, opening, folded), (1,))[0] == 0 for root in roots
    ):
        boost *= _OPENING_BOOST
    ending = body[-_FULL_LENGTH:]
    return boost if "?" in ending or "？" in ending else boost * _STATEMENT_BOOST
