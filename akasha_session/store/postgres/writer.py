"""Change the index while other replicas do. No row is shared between scopes, so a scope is what is locked."""

from collections.abc import Collection, Iterable, Sequence
from zlib import crc32

from akasha_session.sources.journal import JOURNAL
from akasha_session.store.postgres.vectors import PostgresVectors
from akasha_session.store.postgres.words import GinWords
from akasha_session.store.reader import Connection, stored
from akasha_session.store.records import Update
from akasha_session.store.writer import Writer, Written

_LOCKS = 512  # that scopes are spread over, as the server has room for only some thousands


class PostgresWriter(Writer):
    def __init__(self, db: Connection) -> None:
        super().__init__(db, GinWords(db))

    def lock(self, scopes: Iterable[str]) -> None:
        """Keep other writers out of some scopes, spelled as they are stored, until the transaction ends."""
        self._take_locks({crc32(scope.encode()) % _LOCKS for scope in scopes})

    @property
    def vectors(self) -> PostgresVectors:
        return PostgresVectors(self.db)

    def change_embedder(self, name: str | None) -> None:
        self._take_locks(range(_LOCKS))  # a text being indexed meanwhile would be queued by nobody
        super().change_embedder(name)

    def apply(self, updates: Sequence[Update]) -> Written:
        """Write updates, but for those of logs that were erased while they were being read."""
        self.lock(stored(str(update.session["scope"])) for update in updates)
        paths = [update.session["path"] for update in updates if update.session["root"] == JOURNAL]
        sql = "SELECT path FROM logs WHERE path = ANY (?::text[])"
        erased = set(paths).difference(path for (path,) in self.db.execute(sql, [paths]))
        places = [place for place, update in enumerate(updates) if update.session["path"] not in erased]
        written = super().apply([updates[place] for place in places])
        written.overtaken = {places[place] for place in written.overtaken}
        # Last, since a turn that ends meanwhile waits for its log's row.
        self.db.execute(
            """UPDATE logs SET is_behind = false, is_claimed = false FROM sessions s
               WHERE logs.path = ANY (?::text[]) AND logs.is_behind AND logs.size = s.size
                     AND (s.root, s.scope, s.id) = (?, logs.scope, logs.session)""",
            [paths, JOURNAL],
        )
        return written

    def drop(self, keys: Collection[int]) -> None:
        if not keys:
            return
        self.lock(scope for (scope,) in self._each("SELECT scope FROM sessions WHERE key IN ({})", keys))
        self.db.execute(
            """UPDATE logs SET is_behind = true FROM sessions s
               WHERE s.key = ANY (?::bigint[]) AND logs.path = s.path AND NOT logs.is_behind""",
            [list(keys)],
        )
        super().drop(keys)

    def _take_locks(self, numbers: Iterable[int]) -> None:
        sql = "SELECT pg_advisory_xact_lock(hashtext(current_schema), n) FROM unnest(?::int[]) AS n"
        self.db.execute(sql, [sorted(numbers)])

    def _new_text_ids(self, count: int) -> Iterable[int]:
        rows = self.db.execute("SELECT nextval('text_ids') FROM generate_series(1, ?::int)", (count,))
        return [text for (text,) in rows.fetchall()]

    def _body(self, packed: str | bytes) -> str | bytes:
        return packed.encode() if isinstance(packed, str) else packed
