"""Read the index, inside one transaction."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from attrs import fields

from akasha_session.errors import require_counts
from akasha_session.models import Segment, Session, Totals, Turn
from akasha_session.store.bodies import unpack

if TYPE_CHECKING:
    from akasha_session.store.words import Words

#: Past every ordinal, turn and row.
END = 2**62
#: The event type of a segment `g`. A call with no result, or a summary with no checkpoint, has no entry.
EVENT = """coalesce(
    (SELECT type FROM entries WHERE session = g.session AND arrival = g.entry),
    CASE g.kind WHEN 'intent' THEN 'user/message' WHEN 'action' THEN 'tool/call'
                WHEN 'summary' THEN 'compaction/summary' ELSE 'assistant/message' END)"""
TOKEN_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_SESSION_COLUMNS = ", ".join(column.name for column in fields(Session))
_TURN_COLUMNS = ", ".join(column.name for column in fields(Turn))
#: The columns of a segment that are given out as they are stored.
_PLAIN_COLUMNS = "ordinal, seq, turn, step, time_ms, kind, tool, outcome, exit_code, result_at"
_PLAIN_FIELDS = _PLAIN_COLUMNS.split(", ")
_ORDERS = {
    "recent": "last_time_ms DESC, id",
    "latest": "subagent, last_time_ms DESC, id",  # a person's own sessions first
    "id": "id",
}
_ESCAPE = "\U0010fffd"
_QUARTER_HOUR_MS = 900_000  # every time zone's day begins on one


class Connection(Protocol):
    """A database connection that takes `?` for a value, and lists an array's numbers with `json_each(?)`."""

    def execute(self, sql: str, values: Sequence[Any] = ..., /) -> Any: ...

    def executemany(self, sql: str, rows: Any, /) -> Any: ...


class SessionFilter(NamedTuple):
    """Which sessions are meant. None is any."""

    scope: str | None = None
    id: str | None = None
    prefix: str | None = None
    key: int | None = None
    root: str | None = None
    source: str | None = None
    project: str | None = None  # its path, or some folders of that; takes in subfolders and worktrees
    parent: str | None = None
    archived: bool | None = None
    subagent: bool | None = None
    exact_project: str | None = None  # as `Session.project` spells it

    def sql(self) -> tuple[str, list[object]]:
        """Write the condition on a session `s`, and give its values."""
        given = {name: value for name, value in self._asdict().items() if value is not None}
        project, prefix = given.pop("project", "").strip(), given.pop("prefix", None)
        conditions = [f"s.{name.removeprefix('exact_')} = ?" for name in given]
        values: list[object] = [stored(v) if isinstance(v, str) else int(v) for v in given.values()]
        if prefix is not None:
            conditions.append("s.id >= ? AND s.id < ?")
            values += [stored(prefix), stored(prefix) + "\U0010ffff"]
        if project:
            from akasha_session.projects import project_pattern

            text, is_path = project_pattern(project)
            like = "%" * (not is_path) + re.sub(r"[!%_]", r"!\g<0>", text) + "%"
            conditions.append(
                "EXISTS (SELECT 1 FROM folders WHERE session = s.key AND folder LIKE ? ESCAPE '!')"
            )
            values.append(like)
        return " AND ".join(conditions) or "1 = 1", values


class Known(NamedTuple):
    """A session's log, as the index last saw it."""

    key: int
    scope: str
    id: str
    host_id: str  # differs from `id` in the second of two logs that claim one
    path: str
    size: int
    mtime_ns: int
    archived: bool


#: Equals the `Log` of a session for as long as the index has nothing to learn from that.
Stamp = tuple[str, int, int, int | None]


class Shown(NamedTuple):
    """A message that is or was on a session's surface."""

    arrival: int
    seq: int
    type: str
    tokens: int
    position: int
    removed_tokens: int | None  # of a replacement: what it took off the surface
    replaced_by: int | None


class Note(NamedTuple):
    """Something of a session's work that other sessions may look up. `key` and `session` name its session."""

    key: int
    session: str
    seq: int
    place: int  # its order among the notes on that row
    turn: int
    time_ms: int
    text: str


class Reader:
    """The questions that the product asks of its index. Sessions are named by their `key`."""

    def __init__(self, db: Connection, words: "Words") -> None:
        self.db = db
        self.words = words

    def setting(self, name: str) -> Any:
        """Give a value that was saved for every program that uses this index; None if there is none."""
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def sessions(
        self, which: SessionFilter, order: str = "id", offset: int = 0, limit: int | None = None
    ) -> list[Session]:
        where, values = which.sql()
        sql = f"SELECT {_SESSION_COLUMNS} FROM sessions s WHERE {where} ORDER BY {_ORDERS[order]}"
        return [Session(*_loaded(row)) for row in self.db.execute(f"{sql} {_page(offset, limit)}", values)]

    def totals(self, which: SessionFilter) -> Totals:
        where, values = which.sql()
        sql = f"SELECT count(*), coalesce(sum(segment_count), 0) FROM sessions s WHERE {where}"
        return Totals(*self.db.execute(sql, values).fetchone())

    def totals_by_scope(self, limit: int) -> dict[str, Totals]:
        """Count the scopes that hold anything, taking those with the newest sessions."""
        sql = """SELECT scope, count(*), sum(segment_count) FROM sessions
                 GROUP BY scope HAVING sum(segment_count) > 0 ORDER BY max(key) DESC LIMIT ?"""
        return {loaded(scope): Totals(*counts) for scope, *counts in self.db.execute(sql, (limit,))}

    def origins(self, which: SessionFilter) -> list[list[str]]:
        """List each pair of a project and a source that some session has, the most recently active first."""
        where, values = which.sql()
        sql = f"""SELECT project, source FROM sessions s WHERE {where}
                  GROUP BY project, source ORDER BY max(last_time_ms) DESC, project, source"""
        return [*map(_loaded, self.db.execute(sql, values))]

    def has_other_root(self, root: str) -> bool:
        sql = "SELECT 1 FROM sessions WHERE root < ? OR root > ? LIMIT 1"  # unlike !=, this uses the index
        return bool(self.db.execute(sql, (root, root)).fetchone())

    def known(self, which: SessionFilter, keys: Collection[int] | None = None) -> list[Known]:
        """List the sessions that pass a filter, or those of them with some keys."""
        where, values = which.sql()
        if keys is not None:
            where += " AND s.key IN (SELECT value FROM json_each(?))"
            values.append(json.dumps(list(keys)))
        rows = self.db.execute(f"SELECT {', '.join(Known._fields)} FROM sessions s WHERE {where}", values)
        return [Known._make(_loaded(row)) for row in rows]

    def stamps(self, which: SessionFilter, scope: str | None) -> dict[Stamp, int]:
        """Give sessions' keys by their stamps. Every command reads them all, so they have few columns.

        No log has the stamp of a session that lies outside `scope`, or is the second to claim its id.
        """
        where, values = which.sql()
        in_scope, scopes = SessionFilter(scope).sql()
        rows = self.db.execute(
            # Through the keys, so that rows are read in the order in which they are stored.
            f"""SELECT path, size, mtime_ns, CASE WHEN id = host_id AND {in_scope} THEN archived END, key
                FROM sessions s WHERE key IN (SELECT key FROM sessions s WHERE {where})""",
            [*scopes, *values],
        )
        return {(loaded(path), size, mtime_ns, archived): key for path, size, mtime_ns, archived, key in rows}

    def ids(self, which: SessionFilter) -> list[str]:
        where, values = which.sql()
        return [
            loaded(name) for (name,) in self.db.execute(f"SELECT id FROM sessions s WHERE {where}", values)
        ]

    def cursor(self, which: SessionFilter) -> tuple[str, bytes] | None:
        """Give a session's revision, and what the indexer needs to go on from there."""
        where, values = which.sql()
        sql = f"SELECT revision, state FROM sessions s JOIN cursors ON session = key WHERE {where}"
        row = self.db.execute(sql, values).fetchone()
        return (row[0], bytes(row[1])) if row else None

    def segments(
        self,
        key: int,
        ordinals: range = range(END),
        kinds: Collection[str] = (),
        *,
        turns: tuple[int, int] = (-END, END),
        backwards: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> Iterator[Segment]:
        """Yield the segments of some kinds, or of all, in a range of ordinals and of turns."""
        rows = self.db.execute(
            f"""SELECT {EVENT}, g.replaced_by, t.body, g.arc, g.files, g.inherited, {_PLAIN_COLUMNS}
                FROM segments g JOIN texts t ON t.id = g.text
                WHERE g.session = ? AND g.ordinal >= ? AND g.ordinal < ?
                      AND g.turn BETWEEN ? AND ? {_of(kinds)}
                ORDER BY g.ordinal {"DESC" if backwards else "ASC"} {_page(offset, limit)}""",
            (key, ordinals.start, ordinals.stop, *(min(turn, END) for turn in turns), *kinds),
        )
        for event, replaced_by, body, arc, files, inherited, *plain in rows.fetchall():
            yield Segment(
                **dict(zip(_PLAIN_FIELDS, plain, strict=True)),
                event=event,
                text=unpack(body),
                replaced_by=replaced_by,
                on_surface=replaced_by is None,
                node=f"1.{arc}",
                files=tuple(files.split("\n")) if files else (),
                inherited=bool(inherited),
            )

    def placements(self, key: int, ordinals: range, kinds: Collection[str]) -> list[tuple[int, str]]:
        """List the id of the text and the kind of some segments, in order, without reading the texts."""
        sql = "SELECT text, kind FROM segments g WHERE session = ? AND ordinal >= ? AND ordinal < ?"
        return list(
            self.db.execute(
                f"{sql} {_of(kinds)} ORDER BY ordinal", (key, ordinals.start, ordinals.stop, *kinds)
            )
        )

    def text(self, text_id: int) -> str:
        return unpack(self.db.execute("SELECT body FROM texts WHERE id = ?", (text_id,)).fetchone()[0])

    def digests(self, key: int) -> set[int]:
        sql = "SELECT digest FROM segments g JOIN texts t ON t.id = g.text WHERE g.session = ?"
        return {digest for (digest,) in self.db.execute(sql, (key,))}

    def extent(self, key: int, ordinals: range = range(END)) -> dict[str, int]:
        """Count some segments, and give their first and last turn, seq and time."""
        columns = "turn", "seq", "time_ms"
        row = self.db.execute(
            f"""SELECT count(*), {", ".join(f"min({name}), max({name})" for name in columns)}
                FROM segments WHERE session = ? AND ordinal >= ? AND ordinal < ?""",
            (key, ordinals.start, ordinals.stop),
        ).fetchone()
        names = ["segments", *(f"{end}_{name}" for name in columns for end in ("first", "last"))]
        return {name: value or 0 for name, value in zip(names, row, strict=True)}

    def last_seq(self, key: int) -> int | None:
        """Give the highest seq that has a segment."""
        [(last,)] = self.db.execute("SELECT max(seq) FROM segments WHERE session = ?", (key,))
        return None if last is None else int(last)

    def ordinal_at(self, key: int, seq: int, *, reasoning: bool) -> int:
        """Find the first segment at or after a seq; of a reply, its reasoning or else its text."""
        [(ordinal,)] = self.db.execute(
            f"""SELECT ordinal FROM segments WHERE session = ? AND seq >= ?
                ORDER BY seq, kind {"!=" if reasoning else "="} 'process', ordinal LIMIT 1""",
            (key, seq),
        )
        return int(ordinal)

    def turns(
        self, key: int, start: int | None = None, limit: int | None = None, *, back: bool = False
    ) -> list[Turn]:
        which = "turn <= ? ORDER BY turn DESC" if back else "turn >= ? ORDER BY turn"
        bound = (END if back else 0) if start is None else max(-END, min(start, END))
        sql = f"SELECT {_TURN_COLUMNS} FROM turns WHERE session = ? AND {which} {_page(0, limit)}"
        return [Turn(*row) for row in self.db.execute(sql, (key, bound))]

    def ordinals_of_turns(self, key: int, first: int, last: int) -> range:
        return self._ordinals("turns", "turn", key, first, last)

    def ordinals_of_arcs(self, key: int, first: int, last: int) -> range:
        return self._ordinals("arcs", "arc", key, first, last)

    def arc_count(self, key: int) -> int:
        [(count,)] = self.db.execute("SELECT coalesce(max(arc), 0) FROM arcs WHERE session = ?", (key,))
        return int(count)

    def shown(self, key: int) -> list[Shown]:
        """List all that was ever on a session's surface, in the log's order."""
        sql = f"SELECT {', '.join(Shown._fields)} FROM entries WHERE session = ? ORDER BY arrival"
        return list(map(Shown._make, self.db.execute(sql, (key,))))

    def shown_texts(self, key: int) -> Iterator[tuple[int, str]]:
        """Yield the arrival and the text of each segment that was on the surface, in order."""
        sql = """SELECT entry, body FROM segments g JOIN texts t ON t.id = g.text
                 WHERE session = ? AND entry IS NOT NULL ORDER BY ordinal"""
        return ((arrival, unpack(body)) for arrival, body in self.db.execute(sql, (key,)))

    def notes(self, which: SessionFilter, kind: str, subject: str | None, limit: int) -> list[Note]:
        """List the latest notes of a kind, on one subject or on any, the newest first."""
        where, values = which.sql()
        about = [] if subject is None else [subject]
        sql = f"""SELECT s.key, s.id, n.seq, n.place, n.turn, n.time_ms, n.text
                  FROM notes n JOIN sessions s ON s.key = n.session
                  WHERE {where} AND n.kind = ? {"AND n.subject = ?" * len(about)}
                  ORDER BY n.time_ms DESC, n.seq DESC, n.place DESC {_page(0, limit)}"""
        return [Note(*_loaded(row)) for row in self.db.execute(sql, [*values, kind, *about])]

    def forks(self, key: int) -> list[Session]:
        """List the other sessions that hold copies of a session's own messages."""
        sql = """SELECT DISTINCT copy.session FROM segments own JOIN segments copy ON copy.text = own.text
                 WHERE own.session = ? AND own.inherited = 0 AND copy.session != own.session"""
        keys = [fork for (fork,) in self.db.execute(sql, (key,))]
        return [session for fork in keys for session in self.sessions(SessionFilter(key=fork))]

    def overview(self, which: SessionFilter) -> dict[str, int]:
        where, values = which.sql()
        sums = {
            "archived": "archived",
            "subagents": "subagent",
            "turns": "turn_count",
            "segments": "segment_count",
        }
        sums |= {name: name for name in ("parse_fails", "frame_fails", "replaces")}
        row = self.db.execute(
            f"""SELECT count(*), count(DISTINCT project), {", ".join(f"sum({c})" for c in sums.values())}
                FROM sessions s WHERE {where}""",
            values,
        ).fetchone()
        return {
            name: int(value or 0) for name, value in zip(["sessions", "projects", *sums], row, strict=True)
        }

    def kind_counts(self, which: SessionFilter) -> list[tuple[str, int, int]]:
        """Count each kind's segments, and those of them that are folded."""
        where, values = which.sql()
        session = "session" if which.scope else "+session"  # for all of them, a scan beats the index
        sql = f"""SELECT kind, count(*), count(replaced_by) FROM segments
                  WHERE inherited = 0 AND {session} IN (SELECT key FROM sessions s WHERE {where})
                  GROUP BY kind"""
        return list(self.db.execute(sql, values))

    def activity(self, which: SessionFilter, since_ms: int) -> list[tuple[Any, ...]]:
        """Give the start of each quarter of an hour, and a project's and source's turns and tokens in it."""
        where, values = which.sql()
        sql = f"""SELECT t.time_ms / {_QUARTER_HOUR_MS} * {_QUARTER_HOUR_MS}, s.project, s.source, count(*),
                         {", ".join(f"sum(t.{name})" for name in TOKEN_COLUMNS)}
                  FROM sessions s JOIN turns t ON t.session = s.key
                  WHERE {where} AND t.inherited = 0 AND t.time_ms >= ? GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
        return list(self.db.execute(sql, [*values, since_ms]))

    def _ordinals(self, table: str, number: str, key: int, first: int, last: int) -> range:
        [(start, stop)] = self.db.execute(
            f"""SELECT min(first_ordinal), max(end_ordinal) FROM {table}
                WHERE session = ? AND {number} BETWEEN ? AND ?""",
            (key, min(first, END), min(last, END)),
        )
        return range(start or 0, stop or 0)


def stored(name: str) -> str:
    """Spell a name or path so that a database can hold it, NULs and lone surrogates too. No two merge."""
    if name.isprintable():
        return name
    return re.sub(f"[\0\ud800-\udfff{_ESCAPE}]", lambda odd: f"{_ESCAPE}{ord(odd[0]):06x}", name)


def loaded(name: str) -> str:
    """Undo `stored`."""
    return (
        re.sub(f"{_ESCAPE}([0-9a-f]{{6}})", lambda odd: chr(int(odd[1], 16)), name)
        if _ESCAPE in name
        else name
    )


def _loaded(row: Sequence[Any]) -> list[Any]:
    return [loaded(value) if type(value) is str and not value.isascii() else value for value in row]


def _of(kinds: Collection[str]) -> str:
    return f"AND g.kind IN ({', '.join('?' * len(kinds))})" if kinds else ""


def _page(offset: int, limit: int | None) -> str:
    limit = END if limit is None else limit
    require_counts(offset=offset, limit=limit)
    return f"LIMIT {min(limit, END):d} OFFSET {min(offset, END):d}"
