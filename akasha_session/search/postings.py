"""Look-ups in the full-text table, and the texts behind it."""

import json
import sqlite3
from collections.abc import Callable, Collection
from functools import cache

from akasha_session.store.bodies import unpack

_BM25_CEILING = 2.2  # k1 + 1 in SQLite's bm25()
_LARGE = 100_000  # texts
_AMONG = "rowid BETWEEN ? AND ? AND +rowid IN (SELECT value FROM json_each(?))"  # `+`: one scan, not many


class Postings:
    """The texts that match expressions, in the whole index or `within` a set of texts."""

    def __init__(self, db: sqlite3.Connection, total: int, within: set[int] | None) -> None:
        self._db = db
        self._decode = _quick_decoder() if total > _LARGE else _decode
        self._within = within
        self.narrow = within is not None
        self._range = (min(within), max(within)) if within else (1, 0)

    def count(self, expression: str) -> int:
        """Count the matches in the whole index."""
        return int(self._db.execute("SELECT count(*) FROM words(?)", (expression,)).fetchone()[0])

    def every(self, expression: str) -> set[int]:
        """Return all matches. One JSON array is far cheaper than a row for each."""
        sql = "SELECT json_group_array(rowid) FROM words(?)"
        if self._within is None:
            return self._decode(self._db.execute(sql, (expression,)).fetchone()[0])
        [(array,)] = self._db.execute(f"{sql} WHERE rowid BETWEEN ? AND ?", (expression, *self._range))
        return self._decode(array) & self._within

    def newest(self, expression: str, limit: int) -> set[int]:
        """Return the matches in the whole index that were indexed last."""
        sql = "SELECT json_group_array(id) FROM (SELECT rowid AS id FROM words(?) ORDER BY 1 DESC LIMIT ?)"
        return self._decode(self._db.execute(sql, (expression, limit)).fetchone()[0])

    def among(self, expression: str, texts: Collection[int]) -> list[int]:
        """Return those of the texts that match."""
        return [text for (text,) in self._select_among("rowid", expression, texts)]

    def strengths(self, expression: str, texts: Collection[int]) -> dict[int, float]:
        """Return BM25's factor for frequency and length, about 1 for one use in a text of usual length."""
        # An enormous column weight saturates that factor and leaves SQLite's IDF, which is divided out:
        # it is zero for a word in half of a small index, and it counts the texts of every scope.
        factor = f"{_BM25_CEILING} * bm25(words) / bm25(words, 1e12)"
        return dict(self._select_among(f"rowid, ifnull({factor}, 1)", expression, texts))

    def _select_among(self, columns: str, expression: str, texts: Collection[int]) -> sqlite3.Cursor:
        bounds = min(texts, default=1), max(texts, default=0)
        sql = f"SELECT {columns} FROM words(?) WHERE {_AMONG}"
        return self._db.execute(sql, (expression, *bounds, json.dumps(list(texts))))


def _decode(array: str) -> set[int]:
    return set(json.loads(array))


@cache
def _quick_decoder() -> Callable[[str], set[int]]:
    import msgspec  # a tenth of a command's time, which only the long lists of a large index repay

    return msgspec.json.Decoder(set[int]).decode


def read_body(db: sqlite3.Connection, text: int) -> str:
    """Return one text. Bodies may be large, so they are never held many at a time."""
    return unpack(db.execute("SELECT body FROM texts WHERE id = ?", (text,)).fetchone()[0])
