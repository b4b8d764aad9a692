"""Find the segments that answer a query."""

import re
import sqlite3

from akasha_session.memory.search.filters import KINDS, Filters
from akasha_session.memory.search.results import Hit, LeftOut, SearchResult
from akasha_session.memory.terms import index_terms

__all__ = ["KINDS", "Filters", "Hit", "LeftOut", "SearchResult", "search"]


def search(
    db: sqlite3.Connection, query: str, filters: Filters, *, limit: int = 10, offset: int = 0
) -> SearchResult:
    """Return one page of hits. The caller holds a read transaction."""
    words = re.findall(r"[^\W_]+", index_terms(query))
    rows = db.execute(
        """SELECT s.id, s.scope, g.seq, g.kind, t.body, -rank, g.turn, g.step, g.time_ms, g.replaced_by,
                  g.arc, s.title, s.project, g.tool, g.outcome
           FROM words JOIN segments g ON g.text = words.rowid JOIN sessions s ON s.key = g.session
           JOIN texts t ON t.id = g.text
           WHERE words MATCH ?1 AND (?2 IS NULL OR s.scope = ?2) AND (?3 IS NULL OR s.key = ?3)
             AND (?3 OR NOT g.inherited) AND (?4 OR g.kind != 'process') AND (NOT ?5 OR g.replaced_by)
           ORDER BY rank LIMIT ?6 OFFSET ?7""",
        (
            " OR ".join(f'"{word}"' for word in words) or '""',
            filters.scope,
            filters.session,
            filters.reasoning,
            filters.folded,
            limit + 1,
            offset,
        ),
    ).fetchall()
    hits = [
        Hit(
            session=r[0],
            scope=r[1],
            seq=r[2],
            kind=r[3],
            snippet=r[4][:240],
            highlights=(),
            score=r[5],
            turn=r[6],
            step=r[7],
            time_ms=r[8],
            on_surface=r[9] is None,
            replaced_by=r[9],
            node=f"1.{r[10]}",
            title=r[11],
            project=r[12],
            tool=r[13],
            outcome=r[14],
        )
        for r in rows[:limit]
    ]
    return SearchResult(query=query, hits=hits, more=len(rows) > limit, left_out=LeftOut())
