"""The full-text index, in FTS5."""

import sqlite3
from collections.abc import Iterable, Sequence

from akasha_session.store.words import Words


class Fts5Words(Words):
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, texts: Sequence[tuple[int, str]]) -> None:
        from akasha_session.store.writer import insert

        # They reach FTS5 in one statement, as it writes out a segment after each.
        self._db.execute("CREATE TEMP TABLE IF NOT EXISTS new_words (id INTEGER PRIMARY KEY, terms)")
        insert(self._db, "new_words", ("id", "terms"), texts)
        self._db.execute("INSERT INTO words (rowid, terms) SELECT id, terms FROM new_words")
        self._db.execute("DELETE FROM new_words")

    def remove(self, texts: Iterable[tuple[int, str]]) -> None:
        from akasha_session.search.terms import index_terms

        # A contentless table forgets a row only when told its words again.
        rows = ((text, index_terms(body)) for text, body in texts)
        self._db.executemany("INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)", rows)
