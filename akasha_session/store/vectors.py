"""The vectors of messages, and the queue of those that still lack them."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from akasha_session.store.bodies import unpack
from akasha_session.store.reader import Connection, stored
from akasha_session.store.words import TextFilter

#: The index's setting that names the embedder whose vectors it holds.
VECTORS_OF = "vectors_of"
#: Tool calls and reasoning get none: they are most of the text, and are looked for by their exact words.
EMBEDDED_KINDS = ("intent", "conclusion", "summary")


class Waiting(NamedTuple):
    text: int
    digest: int
    body: str


class Vectors:
    """A store's vectors, inside one transaction. A long text has several."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def lock(self) -> None:
        """Be the only one to change vectors until the transaction ends, as SQLite's one writer always is."""

    def begin_anew(self, *, wanted: bool) -> None:
        """Delete all vectors and, if new ones are `wanted`, queue every message."""
        self.lock()
        self._db.execute("DELETE FROM vectors")
        self._db.execute("DELETE FROM unembedded")
        if wanted:
            self._queue("1 = 1", ())

    def queue(self, texts: Collection[int]) -> None:
        """Queue those of some new texts that are messages."""
        self._queue("g.text IN (SELECT value FROM json_each(?))", (json.dumps(list(texts)),))

    def remove(self, texts: Collection[int]) -> None:
        if not texts:
            return
        self.lock()
        for table in "vectors", "unembedded":
            sql = f"DELETE FROM {table} WHERE text IN (SELECT value FROM json_each(?))"
            self._db.execute(sql, (json.dumps(list(texts)),))

    def waiting_count(self, scope: str | None = None) -> int:
        where, values = _of(scope)
        return int(self._db.execute(f"SELECT count(*) FROM unembedded WHERE {where}", values).fetchone()[0])

    def waiting(self, limit: int) -> list[Waiting]:
        """Give the newest messages that have no vectors."""
        return self._messages("SELECT text FROM unembedded ORDER BY time_ms DESC LIMIT ?", limit)

    def claim(self, limit: int, *, from_others: bool) -> list[Waiting]:
        """Undertake to embed some. Where replicas share the work, take theirs only last, and if told to."""
        return self.waiting(limit)

    def add(self, message: Waiting, vectors: Sequence[tuple[bytes, bytes]]) -> None:
        """Store a message's vectors, each with its signs, unless it has since been deleted or given some.

        Call `lock` first.
        """
        claim = """DELETE FROM unembedded
                   WHERE text = ? AND EXISTS (SELECT 1 FROM texts WHERE id = ? AND digest = ?)
                   RETURNING scope"""
        for (scope,) in self._db.execute(claim, (message.text, message.text, message.digest)).fetchall():
            rows = [(message.text, scope, signs, vector) for signs, vector in vectors]
            self._db.executemany("INSERT INTO vectors (text, scope, signs, vector) VALUES (?, ?, ?, ?)", rows)

    def passing(self, which: TextFilter, limit: int) -> list[int]:
        """List the ids of some of the vectors whose texts pass a filter."""
        if not which.narrows():
            where, values = _of(which.sessions.scope)
            sql = f"SELECT id FROM vectors WHERE {where}"
        else:
            where, values = which.sql()
            sql = f"""SELECT v.id FROM sessions s CROSS JOIN segments g CROSS JOIN vectors v
                      WHERE g.session = s.key AND v.text = g.text AND {where}"""
        return [vector for (vector,) in self._db.execute(f"{sql} LIMIT ?", [*values, limit])]

    def signs(self, scope: str | None, after: int) -> list[tuple[int, bytes]]:
        """Give the id and the signs of a scope's vectors, from some id on."""
        where, values = _of(scope)
        return list(
            self._db.execute(f"SELECT id, signs FROM vectors WHERE {where} AND id > ?", [*values, after])
        )

    def by_id(self, ids: Collection[int]) -> list[tuple[int, bytes]]:
        """Give the text and the numbers of some vectors."""
        return self._read("id", ids)

    def of_texts(self, texts: Collection[int]) -> list[tuple[int, bytes]]:
        """Give the text and the numbers of all the vectors that some texts have."""
        return self._read("text", texts)

    def _messages(self, choice: str, limit: int) -> list[Waiting]:
        sql = f"WITH u AS ({choice}) SELECT t.id, t.digest, t.body FROM u JOIN texts t ON t.id = u.text"
        return [Waiting(text, digest, unpack(body)) for text, digest, body in self._db.execute(sql, (limit,))]

    def _read(self, column: str, wanted: Collection[int]) -> list[tuple[int, bytes]]:
        sql = f"SELECT v.text, v.vector FROM json_each(?) j CROSS JOIN vectors v WHERE v.{column} = j.value"
        return list(self._db.execute(sql, (json.dumps(list(wanted)),)))

    def _queue(self, where: str, values: Sequence[object]) -> None:
        self._db.execute(
            f"""INSERT INTO unembedded (text, scope, time_ms)
                SELECT g.text, s.scope, g.time_ms FROM segments g, sessions s
                WHERE s.key = g.session AND {where} AND g.inherited = 0
                      AND g.kind IN ({", ".join("?" * len(EMBEDDED_KINDS))})
                ON CONFLICT DO NOTHING""",
            [*values, *EMBEDDED_KINDS],
        )


def _of(scope: str | None) -> tuple[str, list[object]]:
    return ("1 = 1", []) if scope is None else ("scope = ?", [stored(scope)])
