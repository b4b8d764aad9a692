"""Apply a batch of updates to the tables, inside the caller's transaction."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from attrs import Factory, define
from msgspec.structs import astuple

from akasha_session.logs.surface import replaced_span
from akasha_session.memory.records import Arc, Entry, Segment, Text, Turn, Update
from akasha_session.memory.removal import drop_segments, drop_session, elect_owners

# Few sizes: each is a cached statement, which keeps its last values alive.
_ROWS_A_STATEMENT = (128, 8, 1)
_SEGMENT_COLUMNS = ("text", "session", "inherited", *Segment.__struct_fields__[:-1])
_ENTRY_COLUMNS = ("session", "arrival", "seq", "type", "tokens", "position", "removed_tokens")


@define
class Written:
    """Segments added, copies recognised, and the logs whose update another process had overtaken."""

    added: int = 0
    copies: int = 0
    overtaken: set[str] = Factory(set)


class _Live(NamedTuple):
    arrival: int
    seq: int
    tokens: int
    position: int


def write_updates(db: sqlite3.Connection, updates: Sequence[Update]) -> Written:
    """Write updates of different sessions."""
    written = Written()
    accepted = []
    for update in updates:
        if (key := _write_session(db, update)) is None:
            written.overtaken.add(str(update.session["path"]))
            continue
        accepted.append((key, update.rows))
        if update.rows.retracted:
            written.added -= drop_segments(db, key, update.rows.retracted)
    _write_texts(db, [(key, text) for key, rows in accepted for text in rows.texts], written)
    turns = [(key, *astuple(turn)) for key, rows in accepted for turn in rows.turns]
    arcs = [(key, *astuple(arc)) for key, rows in accepted for arc in rows.arcs]
    _insert(db, "REPLACE INTO turns", ("session", *Turn.__struct_fields__), turns)
    _insert(db, "REPLACE INTO arcs", ("session", *Arc.__struct_fields__), arcs)
    for key, rows in accepted:
        _write_entries(db, key, rows.entries)
    return written


def _write_session(db: sqlite3.Connection, update: Update) -> int | None:
    columns = update.session
    stored = "SELECT key, revision FROM sessions WHERE root = :root AND scope = :scope AND id = :id"
    key, revision = db.execute(stored, columns).fetchone() or (None, None)
    if revision != update.expected_revision:
        return None
    if update.afresh and key is not None:
        drop_session(db, key)
    names, values = ", ".join(columns), ", ".join(f":{name}" for name in columns)
    upsert = f"""INSERT INTO sessions ({names}) VALUES ({values})
                 ON CONFLICT (root, scope, id) DO UPDATE SET ({names}) = ({values}) RETURNING key"""
    [(key,)] = db.execute(upsert, columns)
    db.execute("REPLACE INTO cursors VALUES (?, ?)", (key, update.cursor))
    return int(key)


def _write_texts(db: sqlite3.Connection, texts: list[tuple[int, Text]], written: Written) -> None:
    digests = json.dumps([text.digest for _, text in texts])
    known = "SELECT digest, texts.id FROM json_each(?) JOIN texts ON digest = value"
    ids: dict[int, int] = dict(db.execute(known, (digests,)))
    [(last_id,)] = db.execute("SELECT coalesce(max(id), 0) FROM texts")
    bodies, words, segments, shared = [], [], [], []
    added: Counter[int] = Counter()
    for key, (digest, packed, terms, segment) in texts:
        if is_copy := digest in ids:
            shared.append(ids[digest])
        else:
            ids[digest] = last_id = last_id + 1
            bodies.append((last_id, digest, packed))
            words.append((last_id, terms))
            added[key] += 1
        segments.append((ids[digest], key, is_copy, *astuple(segment)[:-1]))
    _insert(db, "INSERT INTO texts", ("id", "digest", "body"), bodies)
    # A message that one log holds twice keeps its first place.
    _insert(db, "INSERT OR IGNORE INTO segments", _SEGMENT_COLUMNS, segments)
    _write_words(db, words)
    counts = [(count, key) for key, count in added.items()]
    db.executemany("UPDATE sessions SET segment_count = segment_count + ? WHERE key = ?", counts)
    if shared:
        elect_owners(db, shared)
    written.added += len(bodies)
    written.copies += len(shared)


def _write_words(db: sqlite3.Connection, words: list[tuple[int, str]]) -> None:
    """Pass them to FTS5 in one statement, as it writes out a segment after each."""
    db.execute("CREATE TEMP TABLE IF NOT EXISTS new_words (id INTEGER PRIMARY KEY, terms)")
    _insert(db, "INSERT INTO new_words", ("id", "terms"), words)
    db.execute("INSERT INTO words (rowid, terms) SELECT id, terms FROM new_words")
    db.execute("DELETE FROM new_words")


def _write_entries(db: sqlite3.Connection, key: int, entries: list[Entry]) -> None:
    """Store entries. The stored surface is read only when something replaces a part of it."""
    if not any(entry.replaces for entry in entries):
        appended = [(key, *entry[:-1], entry.arrival, None) for entry in entries]
        _insert(db, "INSERT INTO entries", _ENTRY_COLUMNS, appended)
        return
    stored = f"SELECT {', '.join(_Live._fields)} FROM entries WHERE session = ? AND replaced_by IS NULL"
    surface = [_Live(*row) for row in db.execute(f"{stored} ORDER BY position", (key,))]
    rows, folded = [], []
    for arrival, seq, row_type, tokens, replaces in entries:
        span = replaced_span(surface, *replaces) if replaces else slice(len(surface), None)
        replaced = surface[span]
        position = replaced[0].position if replaced else arrival
        surface[span] = [_Live(arrival, seq, tokens, position)]
        removed_tokens = sum(old.tokens for old in replaced) if replaces else None
        rows.append((key, arrival, seq, row_type, tokens, position, removed_tokens))
        folded += [(seq, key, old.arrival, old.seq) for old in replaced]
    _insert(db, "INSERT INTO entries", _ENTRY_COLUMNS, rows)
    for table, column in (("entries", "arrival"), ("segments", "entry")):
        db.executemany(
            f"UPDATE {table} SET replaced_by = ? WHERE session = ? AND {column} = ? AND seq = ?", folded
        )


def _insert(
    db: sqlite3.Connection, verb: str, columns: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    """Insert many rows a statement, since after each this thread must wait for the GIL."""
    start, one_row = f"{verb} ({','.join(columns)}) VALUES ", f"({','.join('?' * len(columns))})"
    done = 0
    for size in _ROWS_A_STATEMENT:
        while len(part := rows[done : done + size]) == size:
            db.execute(start + ",".join([one_row] * size), list(chain.from_iterable(part)))
            done += size
