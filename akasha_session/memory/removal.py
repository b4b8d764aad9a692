"""Take segments and sessions out of the index, and settle who owns a text that several sessions hold."""

import json
import sqlite3
from collections.abc import Sequence

from akasha_session.memory.bodies import unpack
from akasha_session.search.terms import index_terms

_SESSION_TABLES = ("cursors", "entries", "turns", "arcs")
_LISTED = "(SELECT value FROM json_each(?))"


def drop_session(db: sqlite3.Connection, key: int) -> None:
    """Remove a session. What its forks inherited from it becomes theirs."""
    texts = db.execute("DELETE FROM segments WHERE session = ? RETURNING text", (key,)).fetchall()
    for table in _SESSION_TABLES:
        db.execute(f"DELETE FROM {table} WHERE session = ?", (key,))
    db.execute("DELETE FROM sessions WHERE key = ?", (key,))
    _release(db, [text for (text,) in texts])


def drop_segments(db: sqlite3.Connection, key: int, ordinals: Sequence[int]) -> int:
    """Remove some of a session's own segments, and count them."""
    texts = db.execute(
        f"DELETE FROM segments WHERE session = ? AND ordinal IN {_LISTED} RETURNING text",
        (key, json.dumps(ordinals)),
    ).fetchall()
    db.execute("UPDATE sessions SET segment_count = segment_count - ? WHERE key = ?", (len(texts), key))
    _release(db, [text for (text,) in texts])
    return len(texts)


def elect_owners(db: sqlite3.Connection, texts: Sequence[int]) -> None:
    """Give each text to the most original session that holds it, whichever was indexed first."""
    listed = (json.dumps(texts),)
    db.execute(
        f"""UPDATE segments SET inherited = session != (
                SELECT holder.session FROM segments AS holder JOIN sessions ON key = holder.session
                WHERE holder.text = segments.text
                ORDER BY subagent, parent IS NOT NULL, created_ms, id LIMIT 1)
            WHERE text IN {_LISTED}""",
        listed,
    )
    db.execute(
        f"""UPDATE sessions SET segment_count =
                (SELECT count(*) FROM segments WHERE session = key AND NOT inherited)
            WHERE key IN (SELECT session FROM segments WHERE text IN {_LISTED})""",
        listed,
    )


def _release(db: sqlite3.Connection, texts: list[int]) -> None:
    """Delete the texts that no session holds any more."""
    unheld = f"FROM texts WHERE id IN {_LISTED} AND NOT EXISTS (SELECT 1 FROM segments WHERE text = texts.id)"
    listed = (json.dumps(texts),)
    # A contentless table forgets a row only when told its words again.
    db.executemany(
        "INSERT INTO words(words, rowid, terms) VALUES ('delete', ?, ?)",
        (
            (text, index_terms(unpack(body)))
            for text, body in db.execute(f"SELECT id, body {unheld} ORDER BY id", listed)
        ),
    )
    db.execute(f"DELETE {unheld}", listed)
    elect_owners(db, texts)
