"""The store for a service: the journal, the index and the tombstones in one schema in PostgreSQL."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from akasha_hookspecs import Log
from akasha_session.sources.journal import JOURNAL
from akasha_session.store import Backlog, Store
from akasha_session.store.address import PostgresAddress
from akasha_session.store.postgres.database import Database
from akasha_session.store.postgres.journal import PostgresJournal, PostgresTombstones
from akasha_session.store.postgres.words import GinWords
from akasha_session.store.postgres.writer import PostgresWriter
from akasha_session.store.reader import Known, Reader, loaded, stored

_SHARE = 64  # logs that a replica claims at a time
_CLAIM = f"""UPDATE {{schema}}.logs SET is_claimed = true WHERE path = ANY (ARRAY(
    SELECT path FROM {{schema}}.logs WHERE is_behind AND NOT is_claimed
    LIMIT {_SHARE} FOR NO KEY UPDATE SKIP LOCKED)) RETURNING path"""
_BEHIND = f"""SELECT (SELECT value FROM {{schema}}.settings WHERE name = 'store_id'), behind.*
    FROM (SELECT) AS always LEFT JOIN (
        SELECT l.path, l.size, l.changed_ns, {", ".join(f"s.{name}" for name in Known._fields)}
        FROM {{schema}}.logs l LEFT JOIN LATERAL (
            SELECT * FROM {{schema}}.sessions
            WHERE scope = l.scope AND id = l.session AND root = '{JOURNAL}' LIMIT 1
        ) s ON true WHERE l.is_behind AND %s) AS behind ON true"""


class PostgresStore(Store):
    def __init__(self, address: PostgresAddress) -> None:
        self._database = Database(address)
        self.journal = PostgresJournal(self._database)
        self.tombstones = PostgresTombstones(self._database)

    def connect(self) -> None:
        self._database.open()

    def exists(self) -> bool:
        return True

    def size(self) -> int:
        [(size,)] = self._database.call(
            """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
               WHERE relnamespace = '{schema}'::regnamespace AND relkind = 'r'
                     AND relname NOT IN ('logs', 'batches', 'tombstones')"""
        )
        return int(size)

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self._database.transaction(writes=False) as db:
            yield Reader(db, GinWords(db))

    @contextmanager
    def write(self) -> Iterator[PostgresWriter]:
        with self._database.transaction(writes=True) as db:
            yield PostgresWriter(db)

    def remembered(self, name: str) -> str | None:
        rows = self._database.call("SELECT value FROM {schema}.settings WHERE name = ?", [name])
        return str(json.loads(rows[0][0])) if rows else None

    def remember(self, name: str, value: str) -> None:
        with self.write() as index:
            index.save_setting(name, value)

    def backlog(self, scope: str | None, *, shared: bool) -> Backlog:
        claimed = [path for (path,) in self._database.call(_CLAIM)] if shared else []
        # The last share takes in all others, whose replicas may have died.
        if is_share := len(claimed) == _SHARE:
            rows = self._database.call(_BEHIND % "l.path = ANY (?::text[])", [claimed])
        elif scope:
            rows = self._database.call(_BEHIND % "l.scope = ?", [stored(scope)])
        else:
            rows = self._database.call(_BEHIND % "true")
        return Backlog(
            [Log(*row[1:4]) for row in rows if row[1]],
            [Known._make(loaded(v) if isinstance(v, str) else v for v in row[4:]) for row in rows if row[4]],
            json.loads(rows[0][0]),
            is_share,
        )

    def scrub(self) -> None:
        """Do nothing: no query can see a deleted row, and the server's vacuum reclaims its space."""

    def close(self) -> None:
        self._database.close()
