"""Find the segments that answer a query: parse, list matches, filter, rank the best, cut snippets."""

import sqlite3
import sys
from itertools import chain, islice

from akasha_session.errors import require_counts
from akasha_session.search.filters import Filters
from akasha_session.search.placements import Placement, Sieve
from akasha_session.search.postings import read_body
from akasha_session.search.query import parse_query
from akasha_session.search.ranking import choose_pool, rank
from akasha_session.search.results import Hit, LeftOut, SearchResult
from akasha_session.search.retrieval import Matches
from akasha_session.search.snippets import snippet
from akasha_session.store.reader import EVENT, loaded

__all__ = ["Filters", "Hit", "LeftOut", "SearchResult", "search"]

# How many candidates are ranked does not depend on the page, so that pages never overlap.
_RANKED_PER_WORD = 100
_MOST_RANKED = 400
_DETAILS = f"""
    SELECT s.id AS session, s.scope, s.title, s.project, g.seq, g.kind, g.turn, g.step, g.time_ms,
           g.replaced_by, '1.' || g.arc AS node, g.tool, g.outcome, {EVENT} AS event
    FROM segments g JOIN sessions s ON s.key = g.session WHERE g.text = ? AND g.session = ?
"""


def search(
    db: sqlite3.Connection, query: str, filters: Filters, *, limit: int = 10, offset: int = 0
) -> SearchResult:
    """Return one page of hits. The caller holds a read transaction."""
    require_counts(limit=limit, offset=offset)
    db.execute("PRAGMA cache_size = -16000")  # KiB; with the default, each search reads the same pages again
    sieve = Sieve(db, filters)
    matches = Matches(db, parse_query(query), *sieve.extent())
    placed = sieve.place(matches, matches.holds_quotes)
    size = min(_RANKED_PER_WORD * len(query.split(maxsplit=10)), _MOST_RANKED)
    pool, passed_over = choose_pool(placed, size)
    left_out = sieve.left_out()
    in_order = chain(rank(db, matches, pool), ((0.0, place) for place in chain(passed_over, placed)))
    page = list(islice(in_order, min(offset, sys.maxsize), min(offset + limit + 1, sys.maxsize)))
    hits = [_hit(db, matches, place, score) for score, place in page[:limit]]
    return SearchResult(query=query, hits=hits, more=len(page) > limit, left_out=left_out)


def _hit(db: sqlite3.Connection, matches: Matches, place: Placement, score: float) -> Hit:
    cursor = db.execute(_DETAILS, (place.text, place.session))
    details = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))
    details |= {name: loaded(details[name]) for name in ("session", "scope")}
    line, highlights = snippet(read_body(db, place.text), matches.query, matches.weights)
    on_surface = details["replaced_by"] is None
    return Hit(**details, snippet=line, highlights=highlights, score=round(score, 3), on_surface=on_surface)
