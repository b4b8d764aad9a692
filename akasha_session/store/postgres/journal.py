"""The journal and the tombstones, as tables.

A write stores a run's events as they are, so it need not know what other replicas wrote, and takes one round
trip. Turns, steps and seqs are worked out when a log is read, by the code that writes a journal's file.
"""

import errno
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import msgspec

import akasha_hookspecs as live
from akasha_hookspecs import Breach, Header, Log, Reading
from akasha_hookspecs.history import Event
from akasha_session.errors import InvalidInput
from akasha_session.sources.dsh.events import Translator
from akasha_session.sources.dsh.invariants import Invariants
from akasha_session.sources.dsh.rows import Row, read_rows
from akasha_session.sources.journal import JOURNAL, Batch, Entry, Journal, Place, forgotten_with
from akasha_session.sources.journal.composer import Composer
from akasha_session.sources.journal.file import FORMAT_VERSION
from akasha_session.store.postgres.database import Database
from akasha_session.store.postgres.writer import PostgresWriter
from akasha_session.store.reader import stored
from akasha_session.store.tombstones import Tombstones, run_marks

#: Of a scope and a session's id together, since an entry of a B-tree has a limit.
MAX_NAME_BYTES = 2000
_BATCHES_A_READ = 256
#: What is stored of each event, under the name of its class. This is a stored format.
_FIELDS: dict[str, tuple[str, ...]] = {
    "TurnStart": ("turn",),
    "UserMessage": ("text",),
    "AssistantMessage": (
        "text",
        "reasoning",
        "input_tokens",
        "output_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
    ),
    "ToolCall": ("call_id", "name", "arguments"),
    "ToolResult": ("call_id", "text", "is_error"),
    "TurnEnd": ("turn", "reason"),
    "CompactionEnd": ("summary", "kept"),
}


class PostgresTombstones(Tombstones):
    def __init__(self, database: Database) -> None:
        self._database = database

    def set(self, name: str) -> None:
        self._database.call("SELECT {schema}.set_tombstone(?)", [name])

    def time_ns(self, name: str) -> int:
        rows = self._database.call("SELECT set_ns FROM {schema}.tombstones WHERE name = ?", [name])
        return int(rows[0][0] - self._database.lead_ns) if rows else 0

    def clear(self, name: str) -> None:
        self._database.call("DELETE FROM {schema}.tombstones WHERE name = ?", [name])

    def ends_reading(self, scope: str, session: str, began_ns: int) -> bool:
        return False  # the writer sees that the log is gone, under the lock that erasing takes


class PostgresJournal(Journal):
    def __init__(self, database: Database) -> None:
        super().__init__(Path())
        self._database = database

    @property
    def is_away(self) -> bool:
        return self._database.is_away

    def append(
        self,
        header: Header,
        entries: Sequence[Entry],
        place: Place | None,
        state: str | None = None,
        batch: Batch | None = None,
    ) -> None:
        database, scope = self._database, header.scope or ""
        names = [stored(scope), stored(header.id)]
        if (size := len("".join(names).encode())) > MAX_NAME_BYTES:
            raise InvalidInput(
                f"a scope and a session's id have {size:,} bytes, and the limit is {MAX_NAME_BYTES:,}"
            )
        run, first, began_ns, waited_ns = batch or (uuid4(), 0, time.time_ns(), time.time_ns())
        marks = {mark for session in forgotten_with(header) for mark in run_marks(scope, session)}
        while entries:
            [(taken,)] = database.call(
                "SELECT {schema}.append(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    *names,
                    json.dumps(header._replace(version=FORMAT_VERSION)),
                    state,
                    f"{{{','.join(marks)}}}",
                    began_ns + database.lead_ns,
                    waited_ns + database.lead_ns,
                    database.is_away or waited_ns < database.back_ns,
                    run,
                    first,
                    len(entries),
                    msgspec.json.encode(list(map(_record, entries))),
                ],
                hurried=bool(batch) and not database.is_away,
            )
            entries, first = entries[taken:], first + taken

    def state(self, session: str, scope: str) -> str:
        sql = "SELECT (SELECT state FROM {schema}.logs WHERE scope = ? AND session = ?), {schema}.now_ns()"
        asked_ns = time.time_ns()
        [(state, server_ns)] = self._database.call(sql, [stored(scope), stored(session)], hurried=True)
        self._database.set_clock(asked_ns, server_ns)
        return state or ""

    def logs(self) -> list[Log]:
        return self.logs_of(None, None)

    def find(self, session: str, scope: str) -> Log | None:
        return next(iter(self.logs_of(session, scope)), None)

    def logs_of(self, session: str | None, scope: str | None) -> list[Log]:
        given = {
            column: name for column, name in [("session", session), ("scope", scope)] if name is not None
        }
        where = " AND ".join(f"{column} = ?" for column in given) or "true"
        sql = f"SELECT path, size, changed_ns FROM {{schema}}.logs WHERE {where}"
        return [Log(*row) for row in self._database.call(sql, list(map(stored, given.values())))]

    def covers(self, path: str) -> bool:
        return True

    def header(self, log: Log) -> Header:
        if not (rows := self._database.call("SELECT header FROM {schema}.logs WHERE path = ?", [log.path])):
            raise FileNotFoundError(errno.ENOENT, "it has been erased", log.path)
        return Header(*json.loads(rows[0][0]))

    def read(self, log: Log, header: Header, bookmark: bytes = b"") -> "_BatchReading":
        return _BatchReading(self._database, log, header, bookmark)

    def breaches(self, log: Log) -> Iterable[Breach]:
        invariants = Invariants()
        for rows in self.read(log, self.header(log)).rows():
            invariants.feed(rows)
        return invariants.breaches

    def erase(self, log: Log) -> None:
        """Delete a log, and with it what the index has of it."""
        with self._database.transaction(writes=True) as db:
            index = PostgresWriter(db)
            for scope, session in db.execute("SELECT scope, session FROM logs WHERE path = ?", [log.path]):
                index.lock([scope])
                if not db.execute("DELETE FROM logs WHERE path = ?", [log.path]).rowcount:
                    return
                db.execute("DELETE FROM batches WHERE log = ?", [log.path])
                db.execute("DELETE FROM request_notes WHERE scope = ? AND session = ?", [scope, session])
                sql = "SELECT key FROM sessions WHERE scope = ? AND id = ? AND root = ?"
                index.drop([key for (key,) in db.execute(sql, [scope, session, JOURNAL])])

    def notes(self, session: str, scope: str) -> list[str]:
        sql = "SELECT note FROM {schema}.request_notes WHERE scope = ? AND session = ? ORDER BY number"
        return [note for (note,) in self._database.call(sql, [stored(scope), stored(session)], hurried=True)]

    def add_notes(self, session: str, scope: str, notes: Sequence[str]) -> None:
        self._database.call(
            """INSERT INTO {schema}.request_notes (scope, session, note)
               SELECT scope, session, new FROM {schema}.logs l, unnest(?::text[]) AS new
               WHERE scope = ? AND session = ? AND NOT EXISTS (
                   SELECT FROM {schema}.request_notes
                   WHERE scope = l.scope AND session = l.session AND note = new)
               FOR KEY SHARE OF l""",
            [list(notes), stored(scope), stored(session)],
            hurried=True,
        )

    def erase_notes(self, scope: str) -> None:
        self._database.call("DELETE FROM {schema}.request_notes WHERE scope = ?", [stored(scope)])


class _Bookmark(msgspec.Struct):
    composer: Composer
    translator: Translator
    size: int = 0  # of the batches read, which are all up to that size
    due_ns: int = 0  # the latest of theirs
    open_runs: dict[UUID, Place] = msgspec.field(default_factory=dict)


class _BatchReading(Reading):
    """Go on from a bookmark, unless a batch that came late belongs before it."""

    def __init__(self, database: Database, log: Log, header: Header, bookmark: bytes) -> None:
        self._database, self._path = database, log.path
        if bookmark:
            self._mark = msgspec.msgpack.decode(bookmark, type=_Bookmark)
            self._unread = self._list()
            self.resumed = self._mark.composer.name == log.path and all(
                due_ns >= self._mark.due_ns for due_ns, _ in self._unread
            )
        if not self.resumed:
            translator = Translator(header.subagent, header.created_ms, header.version)
            self._mark = _Bookmark(Composer(name=log.path), translator)
            self._unread = self._list()

    def __iter__(self) -> Iterator[Sequence[Event]]:
        translate = self._mark.translator.translate
        return ([event for row in rows for event in translate(row)] for rows in self.rows())

    def rows(self) -> Iterator[list[Row]]:
        mark, unread = self._mark, self._unread
        while unread:
            count = _readable_at_once(unread)
            batches, unread = unread[:count], unread[count:]
            for run, entries in self._database.call(
                """SELECT run, entries FROM {schema}.batches WHERE log = ? AND size > ? AND size <= ?
                   ORDER BY due_ns, size""",
                [self._path, mark.size, end := max(size for _, size in batches)],
            ):
                events = map(_entry, msgspec.json.decode(entries))
                if place := mark.composer.compose(events, mark.open_runs.pop(run, None)):
                    mark.open_runs[run] = place
            composed, mark.composer.rows = mark.composer.rows, []
            mark.due_ns, mark.size, self.progress = batches[-1][0], end, end
            yield list(read_rows(map(msgspec.json.encode, composed)))

    def bookmark(self) -> bytes:
        return msgspec.msgpack.encode(self._mark)

    def _list(self) -> list[tuple[int, int]]:
        sql = "SELECT due_ns, size FROM {schema}.batches WHERE log = ? AND size > ? ORDER BY due_ns, size"
        return self._database.call(sql, [self._path, self._mark.size])


def _readable_at_once(unread: list[tuple[int, int]]) -> int:
    """Count the next few batches, and any that were written before them, so that a size marks the place."""
    written = sorted(size for _, size in unread)
    furthest = 0
    for count, (_, size) in enumerate(unread, 1):
        furthest = max(furthest, size)
        if count >= _BATCHES_A_READ and furthest == written[count - 1]:
            return count
    return len(unread)


def _record(entry: Entry) -> tuple[str, int, dict[str, Any]]:
    kind = type(entry.event).__name__
    values = {name: getattr(entry.event, name) for name in _FIELDS[kind]}
    # A host's own count of turns is of no use, and its flag may be of any type.
    values |= {"turn": 0} if "turn" in values else {}
    values |= {"is_error": bool(values["is_error"])} if "is_error" in values else {}
    return kind, entry.time_ms, values


def _entry(record: list[Any]) -> Entry:
    kind, time_ms, values = record
    return Entry(getattr(live, kind)(session="", **values), time_ms)
