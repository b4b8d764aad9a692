"""Order candidates by BM25 and by what surrounds them."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

from akasha_session.search.periods import DAY_MS
from akasha_session.search.placements import Placement
from akasha_session.search.postings import read_body
from akasha_session.search.query import Term
from akasha_session.search.retrieval import Matches, rarity
from akasha_session.search.spotting import has_verbatim, opens_with

_KIND_WEIGHTS = {"action": 0.5, "process": 0.5}  # messages and summaries weigh 1
_NEIGHBOUR_SHARES = {1: 0.5, 2: 0.3, -1: 0.4, -2: 0.3}  # by how far a text stands after the one with the word
_MOST_PASSED_OVER = 1_000
_SESSION_SHARE = 0.75
_NAMED_DATE_BOOST = 3.0
_TOLD_WITHIN_MS = 3 * DAY_MS  # what happened on a day is often told a little later
_REREAD = 30  # best candidates, whose text is looked at
_OPENING_BOOST = 1.5
_STATEMENT_BOOST = 1.1
_FULL_LENGTH = 400  # characters; a text gains up to half by having this much to say

Held = dict[Term, set[int]]


def choose_pool(placed: Iterator[Placement], size: int) -> tuple[list[Placement], list[Placement]]:
    """Take the candidates to rank, and return them with those passed over on the way.

    Tool output can hold every word of a query many times a day, so look past it for messages.
    """
    pool = list(islice(placed, size))
    passed_over: list[Placement] = []
    wanted = size // 4 - sum(place.kind not in _KIND_WEIGHTS for place in pool)
    while wanted > 0 and len(passed_over) < _MOST_PASSED_OVER and (place := next(placed, None)):
        if place.kind in _KIND_WEIGHTS:
            passed_over.append(place)
        else:
            pool.append(place)
            wanted -= 1
    return pool, passed_over


def rank(db: sqlite3.Connection, matches: Matches, pool: list[Placement]) -> list[tuple[float, Placement]]:
    """Return the candidates with their scores, best first, and newest first among equals."""
    texts = {place.text for place in pool}
    holders = {term: texts & held for term, held in matches.holders.items()}
    scores = _in_context(matches, holders, pool)
    _add_closeness(scores, matches, holders)
    sessions = _session_scores(matches, holders, pool)
    periods = matches.query.periods
    for text, session, _, kind, time_ms in pool:
        scores[text] = (scores[text] + _SESSION_SHARE * sessions[session]) * _KIND_WEIGHTS.get(kind, 1)
        if periods and any(first <= time_ms <= last + _TOLD_WITHIN_MS for first, last in periods):
            scores[text] *= _NAMED_DATE_BOOST
    _reread(db, scores, matches, holders)
    return sorted(((scores[place.text], place) for place in pool), reverse=True)


def _in_context(matches: Matches, holders: Held, pool: list[Placement]) -> dict[int, float]:
    """Sum BM25 over the terms. For a term that it lacks, a text gets a share of its neighbour's."""
    at = {(place.session, place.ordinal): place.text for place in pool}
    strengths = matches.strengths(set(at.values()))
    lent: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    for step, share in _NEIGHBOUR_SHARES.items():
        for (session, ordinal), text in at.items():
            if (other := at.get((session, ordinal + step))) is not None:
                lent[text].append((other, share * strengths[text]))
    scores = dict.fromkeys(strengths, 0.0)
    for term, held in holders.items():
        best = {text: strengths[text] for text in held}
        for text in held & lent.keys():
            for other, strength in lent[text]:
                if strength > best.get(other, 0):
                    best[other] = strength
        weight = matches.weights[term]
        for text, strength in best.items():
            scores[text] += weight * strength
    return scores


def _add_closeness(scores: dict[int, float], matches: Matches, holders: Held) -> None:
    """Reward texts where neighbours in the query stand together. CJK pairs overlap, so need no such help."""
    for first, second in pairwise(term for term in holders if term.word and not term.cjk):
        if both := holders[first] & holders[second]:
            for text in matches.postings.among(f'NEAR("{first.word}" "{second.word}", 1)', both):
                scores[text] += min(matches.weights[first], matches.weights[second])


def _session_scores(matches: Matches, holders: Held, pool: list[Placement]) -> dict[int, float]:
    """Score each session as one document, in which a term counts once for each candidate that holds it."""
    session_of = {place.text: place.session for place in pool}
    scores = dict.fromkeys(session_of.values(), 0.0)
    for term, held in holders.items():
        uses = Counter(map(session_of.__getitem__, held))
        weight = min(rarity(len(uses), len(scores)), matches.weights[term])
        for session, count in uses.items():
            scores[session] += weight * 2 * count / (count + 1)
    return scores


def _reread(db: sqlite3.Connection, scores: dict[int, float], matches: Matches, holders: Held) -> None:
    """Raise the best texts by their wording, and put those that have the query as typed above all others."""
    query = matches.query
    phrased = holders.get(query.whole, set()) if query.whole else set()
    roots = tuple(root for term in holders for root in term.roots)
    verbatim = []
    best = sorted(scores, key=lambda t: (t in matches.verbatim, t in phrased, scores[t], t))[-_REREAD:]
    for text in best:
        body = read_body(db, text)
        scores[text] *= _wording_boost(body, roots)
        if text in phrased and has_verbatim(body, query.literal):
            verbatim.append(text)
    top = max(scores.values(), default=0)
    for text in verbatim:
        scores[text] += top


def _wording_boost(body: str, roots: tuple[str, ...]) -> float:
    """Favour a text that opens with a word of the query, states rather than asks, and is not curt."""
    boost = 1 + min(len(body), _FULL_LENGTH) / _FULL_LENGTH / 2
    if opens_with(body, roots):
        boost *= _OPENING_BOOST
    ending = body[-_FULL_LENGTH:]
    return boost if "?" in ending or "？" in ending else boost * _STATEMENT_BOOST
