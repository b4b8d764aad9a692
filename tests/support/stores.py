"""Look into an index, to compare two of them or to count what one holds."""

import sqlite3
from contextlib import closing
from pathlib import Path

from akasha_session import Memory
from akasha_session.sources.lines import read_lines
from akasha_session.store.bodies import unpack

_SESSION_COLUMNS = """id, scope, version, project, parent, archived, title, last_time_ms, last_seq,
    event_count, turn_count, segment_count, input_tokens, output_tokens, parse_fails, frame_fails"""


def indexed(data_dir, home):
    """Index a home once, and return the report."""
    with Memory(data_dir, home) as memory:
        return memory.index()


def say(akasha, prompt, reply="Noted.", session="s", scope="ann"):
    """Serve one turn."""
    with akasha.session(session, scope=scope).turn(prompt) as turn:
        turn.reply(reply)


def story(memory, session="s"):
    """Each segment of a session with its turn, once the index has caught up."""
    memory.index()
    return [(segment.turn, segment.text) for segment in memory.segments(session)]


def bodies(data_dir, kind=None):
    """The text of every segment that is not an inherited copy, in order."""
    with _open(data_dir) as db:
        rows = db.execute(
            """SELECT body FROM segments JOIN texts ON texts.id = text
               WHERE NOT inherited AND kind = coalesce(?, kind) ORDER BY session, ordinal""",
            (kind,),
        )
        return [unpack(body) for (body,) in rows]


def contents(data_dir):
    """All of an index, words included, but for the row ids, which depend on the order of work."""
    with _open(data_dir) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        names = dict(db.execute("SELECT key, id FROM sessions"))
        digests = dict(db.execute("SELECT id, digest FROM texts"))
        db.execute("CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab(main, words, row)")
        tables = {
            "sessions": db.execute(f"SELECT {_SESSION_COLUMNS} FROM sessions"),
            "texts": [
                (d, names[owner], body)
                for d, owner, body in db.execute("SELECT digest, owner, body FROM texts")
            ],
            "words": db.execute("SELECT * FROM vocabulary"),
            "segments": [
                (digests[text], names[key], *rest)
                for text, key, *rest in db.execute("SELECT * FROM segments")
            ],
        }
        for table in ("entries", "turns", "arcs", "folders"):
            tables[table] = [(names[key], *rest) for key, *rest in db.execute(f"SELECT * FROM {table}")]
        return {table: sorted(rows, key=repr) for table, rows in tables.items()}


def _open(data_dir):
    return closing(sqlite3.connect(Path(data_dir, "index.db")))


def found(data_dir, query, home=None, **options):
    """The session of each hit, after catching up."""
    with Memory(data_dir, home, **options) as memory:
        memory.index()
        return [hit.session for hit in memory.search(query, limit=1000).hits]


def files_holding(folder, text):
    """The files in which a text stands, compressed or not."""

    def content(path):
        return b"".join(read_lines(path)) if path.suffix in (".zstd", ".zst") else path.read_bytes()

    return [
        path.name for path in Path(folder).rglob("*") if path.is_file() and text.encode() in content(path)
    ]
