"""Change the index, inside one transaction. No other writer may be at work in the same scopes."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from attrs import Factory, define
from msgspec.structs import astuple

from akasha_session.sources.surface import replaced_span
from akasha_session.store.reader import TOKEN_COLUMNS, Connection, Reader, stored
from akasha_session.store.records import ArcRow, EntryRow, NoteRow, Rows, SegmentRow, TextRow, TurnRow, Update
from akasha_session.store.vectors import VECTORS_OF, Vectors
from akasha_session.store.words import NewText

# Few sizes: each is a cached statement, which keeps its last values alive.
_ROWS_A_STATEMENT = (128, 8, 1)
_SEGMENT_COLUMNS = ("text", "session", "inherited", *SegmentRow.__struct_fields__[:-1])
_ENTRY_COLUMNS = ("session", "arrival", "seq", "type", "tokens", "position", "removed_tokens")
#: Every table with a column `session`, but for `segments`.
_SESSION_TABLES = ("cursors", "entries", "turns", "arcs", "folders", "notes")
#: Of the sessions that hold one text, it belongs to the first in this order, whichever was indexed first.
_ORIGINALITY = "s.subagent, s.parent IS NOT NULL, s.created_ms, s.id"


@define
class Written:
    """Segments added, copies recognised, and the place of each update that another process had overtaken."""

    added: int = 0
    copies: int = 0
    overtaken: set[int] = Factory(set)


class _Live(NamedTuple):
    arrival: int
    seq: int
    tokens: int
    position: int


class Writer(Reader):
    @property
    def vectors(self) -> Vectors:
        return Vectors(self.db)

    def change_embedder(self, name: str | None) -> None:
        """Hold the vectors of another embedder from now on, or of none."""
        if self.setting(VECTORS_OF) != name:
            self.save_setting(VECTORS_OF, name)
            self.vectors.begin_anew(wanted=bool(name))

    def save_setting(self, name: str, value: object) -> None:
        upsert(self.db, "settings", ("name",), ("value",), [(name, json.dumps(value))])

    def set_archived(self, flags: Iterable[tuple[bool, int]]) -> None:
        self.db.executemany("UPDATE sessions SET archived = ? WHERE key = ?", [(int(f), k) for f, k in flags])

    def apply(self, updates: Sequence[Update]) -> Written:
        """Write updates of different sessions."""
        written, accepted = Written(), dict[int, Rows]()
        for place, update in enumerate(updates):
            if (key := self._write_session(update)) is None:
                written.overtaken.add(place)
                continue
            accepted[key] = update.rows
            if update.rows.retracted:
                written.added -= self._drop_segments(key, update.rows.retracted)
        sharing = self._write_texts(
            [(key, text) for key, rows in accepted.items() for text in rows.texts], written
        )
        for table, shape in ("turns", TurnRow), ("arcs", ArcRow):
            number, *others = shape.__struct_fields__
            parts = [(key, *astuple(part)) for key, rows in accepted.items() for part in getattr(rows, table)]
            upsert(
                self.db, table, ("session", number), others, list({part[:2]: part for part in parts}.values())
            )
        folders = [(key, folder) for key, rows in accepted.items() for folder in rows.folders]
        insert(self.db, "folders", ("session", "folder"), folders, "ON CONFLICT DO NOTHING")
        notes = [(key, *note) for key, rows in accepted.items() for note in rows.notes]
        insert(self.db, "notes", ("session", *NoteRow._fields), notes)
        for key, rows in accepted.items():
            self._write_entries(key, rows.entries)
        forks = self._each("SELECT key FROM sessions WHERE inherits = 1 AND key IN ({})", accepted)
        self._recount(sharing.union(key for (key,) in forks))
        return written

    def drop(self, keys: Collection[int]) -> None:
        """Remove sessions. What their forks inherited from them becomes the forks' own."""
        held = list(self._each("DELETE FROM segments WHERE session IN ({}) RETURNING text, inherited", keys))
        for table, column in *((table, "session") for table in _SESSION_TABLES), ("sessions", "key"):
            self.db.executemany(f"DELETE FROM {table} WHERE {column} = ?", [(key,) for key in keys])
        self._release([text for text, inherited in held if not inherited])

    def _write_session(self, update: Update) -> int | None:
        columns = {name: stored(v) if isinstance(v, str) else v for name, v in update.session.items()}
        identity = [columns[name] for name in ("root", "scope", "id")]
        lookup = "SELECT key, revision FROM sessions WHERE root = ? AND scope = ? AND id = ?"
        key, revision = self.db.execute(lookup, identity).fetchone() or (None, None)
        if revision != update.expected_revision:
            return None
        if key is not None and not update.afresh:
            assignments = ", ".join(f"{name} = ?" for name in columns)
            self.db.execute(f"UPDATE sessions SET {assignments} WHERE key = ?", [*columns.values(), key])
        else:
            if key is not None:
                self.drop([key])
            sql = f"INSERT INTO sessions ({', '.join(columns)}) VALUES ({_marks(len(columns))}) RETURNING key"
            [(key,)] = self.db.execute(sql, list(columns.values()))
        upsert(self.db, "cursors", ("session",), ("state",), [(key, update.cursor)])
        return int(key)

    def _write_texts(self, texts: list[tuple[int, TextRow]], written: Written) -> set[int]:
        """Store texts, and give the sessions that now share one and so need counting again."""
        known = self._each(
            "SELECT digest, id, owner FROM texts WHERE digest IN ({})", [t.digest for _, t in texts]
        )
        found: dict[int, tuple[int, int]] = {digest: (text, owner) for digest, text, owner in known}
        concerned = {key for key, _ in texts}.union(owner for _, owner in found.values())
        ranked = self._each(f"SELECT s.key, {_ORIGINALITY} FROM sessions s WHERE s.key IN ({{}})", concerned)
        rank = {key: originality for key, *originality in ranked}
        new_ids = iter(self._new_text_ids(len({text.digest for _, text in texts}.difference(found))))
        scopes = dict(self._each("SELECT key, scope FROM sessions WHERE key IN ({})", concerned))
        bodies, words, segments, handed_over, sharing = [], [], [], [], set()
        added: Counter[int] = Counter()
        for key, row in texts:
            digest, packed, wording, segment = astuple(row)
            if digest not in found:
                found[digest] = (new_id := next(new_ids)), key
                bodies.append((new_id, digest, key, self._body(packed)))
                words.append(NewText(new_id, scopes[key], wording))
                added[key] += 1
            text, owner = found[digest]
            if owner != key:
                sharing.add(key)
                if rank[key] < rank[owner]:
                    handed_over.append((text, owner, key))
                    sharing.add(owner)
                    found[digest] = text, (owner := key)
            segments.append((text, key, int(owner != key), *astuple(segment)[:-1]))
        insert(self.db, "texts", ("id", "digest", "owner", "body"), bodies)
        # A message that one log holds twice keeps its first place.
        insert(self.db, "segments", _SEGMENT_COLUMNS, segments, "ON CONFLICT DO NOTHING")
        self.words.add(words)
        if bodies and self.setting(VECTORS_OF):
            self.vectors.queue([text for text, *_ in bodies])
        disowned = [(text, earlier) for text, earlier, _ in handed_over]
        self.db.executemany("UPDATE segments SET inherited = 1 WHERE text = ? AND session = ?", disowned)
        self.db.executemany(
            "UPDATE texts SET owner = ? WHERE id = ?", [(key, text) for text, _, key in handed_over]
        )
        counts = [(count, key) for key, count in added.items()]
        self.db.executemany("UPDATE sessions SET segment_count = segment_count + ? WHERE key = ?", counts)
        written.added += len(bodies)
        written.copies += len(texts) - len(bodies)
        return sharing

    def _new_text_ids(self, count: int) -> Iterable[int]:
        """Give unused ids, rising. This way holds where there is one writer at a time."""
        [(last,)] = self.db.execute("SELECT coalesce(max(id), 0) FROM texts")
        return range(last + 1, last + 1 + count)

    def _body(self, packed: str | bytes) -> str | bytes:
        return packed

    def _write_entries(self, key: int, entries: list[EntryRow]) -> None:
        """Store entries. The stored surface is read only when something replaces a part of it."""
        if not any(entry.replaces for entry in entries):
            appended = [(key, e.arrival, e.seq, e.type, e.tokens, e.arrival) for e in entries]
            insert(self.db, "entries", _ENTRY_COLUMNS[:-1], appended)
            return
        live = f"SELECT {', '.join(_Live._fields)} FROM entries WHERE session = ? AND replaced_by IS NULL"
        surface = [_Live(*row) for row in self.db.execute(f"{live} ORDER BY position", (key,))]
        rows, folded = [], []
        for arrival, seq, row_type, tokens, replaces in map(astuple, entries):
            span = replaced_span(surface, *replaces) if replaces else slice(len(surface), None)
            replaced = surface[span]
            position = replaced[0].position if replaced else arrival
            surface[span] = [_Live(arrival, seq, tokens, position)]
            removed_tokens = sum(old.tokens for old in replaced) if replaces else None
            rows.append((key, arrival, seq, row_type, tokens, position, removed_tokens))
            folded += [(seq, key, old.arrival, old.seq) for old in replaced]
        insert(self.db, "entries", _ENTRY_COLUMNS, rows)
        for table, column in (("entries", "arrival"), ("segments", "entry")):
            sql = f"UPDATE {table} SET replaced_by = ? WHERE session = ? AND {column} = ? AND seq = ?"
            self.db.executemany(sql, folded)

    def _drop_segments(self, key: int, ordinals: Sequence[int]) -> int:
        """Remove some of a session's own segments, and count them."""
        sql = "DELETE FROM segments WHERE ordinal IN ({}) AND session = ? RETURNING text"
        texts = [text for (text,) in self._each(sql, ordinals, key)]
        self.db.execute(
            "UPDATE sessions SET segment_count = segment_count - ? WHERE key = ?", (len(texts), key)
        )
        self._release(texts)
        return len(texts)

    def _release(self, texts: Sequence[int]) -> None:
        """Give texts that lost their owner to another session that holds them, or else delete them."""
        holders = f"""SELECT g.text, g.session FROM ({{}}) j CROSS JOIN segments g CROSS JOIN sessions s
                      WHERE g.text = j.value AND s.key = g.session ORDER BY {_ORIGINALITY}"""
        heirs: dict[int, int] = dict(reversed(list(self._each(holders, texts))))
        self.db.executemany(
            "UPDATE segments SET inherited = 0 WHERE text = ? AND session = ?", list(heirs.items())
        )
        self.db.executemany(
            "UPDATE texts SET owner = ? WHERE id = ?", [(key, text) for text, key in heirs.items()]
        )
        self._recount(set(heirs.values()))
        unheld = sorted(set(texts).difference(heirs))
        self.words.remove(unheld)
        self.vectors.remove(unheld)
        self.db.executemany("DELETE FROM texts WHERE id = ?", [(text,) for text in unheld])

    def _recount(self, keys: Collection[int]) -> None:
        """Count what is some sessions' own. A turn is inherited if its first segment is."""
        each = [(key,) for key in keys]
        self.db.executemany(
            """UPDATE turns SET inherited = coalesce((
                   SELECT g.inherited FROM segments g WHERE g.session = turns.session
                   AND g.ordinal = turns.first_ordinal AND g.ordinal < turns.end_ordinal), 0)
               WHERE session = ?""",
            each,
        )
        tokens = ", ".join(f"coalesce(sum(turns.{name}), 0)" for name in TOKEN_COLUMNS)
        self.db.executemany(
            f"""UPDATE sessions SET
                    (segment_count, inherits) = (SELECT count(*) - coalesce(sum(inherited), 0),
                                                        coalesce(max(inherited), 0)
                                                 FROM segments WHERE session = key),
                    ({", ".join(TOKEN_COLUMNS)}) =
                        (SELECT {tokens} FROM turns WHERE session = key AND inherited = 0)
                WHERE key = ?""",
            each,
        )

    def _each(self, sql: str, listed: Collection[int], *others: object) -> Iterator[Any]:
        """Run a statement that has `{}` in place of a list of numbers."""
        yield from self.db.execute(
            sql.format("SELECT value FROM json_each(?)"), (json.dumps(list(listed)), *others)
        ).fetchall()


def insert(
    db: Connection, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]], ending: str = ""
) -> None:
    """Insert many rows a statement, since after each this thread may have to wait for the GIL."""
    start, one_row = f"INSERT INTO {table} ({','.join(columns)}) VALUES ", f"({_marks(len(columns))})"
    done = 0
    for size in _ROWS_A_STATEMENT:
        while len(part := rows[done : done + size]) == size:
            db.execute(f"{start}{','.join([one_row] * size)} {ending}", list(chain.from_iterable(part)))
            done += size


def upsert(
    db: Connection, table: str, key: Sequence[str], others: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    changes = ", ".join(f"{name} = excluded.{name}" for name in others)
    insert(db, table, [*key, *others], rows, f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}")


def _marks(count: int) -> str:
    return ",".join("?" * count)
