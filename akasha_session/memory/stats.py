"""Figures about the index as a whole."""

import sqlite3

from attrs import asdict, frozen

from akasha_session.memory.store import SCHEMA_VERSION
from akasha_session.search import KINDS

_IN_VIEW = "SELECT key FROM sessions WHERE :scope IS NULL OR scope = :scope"


@frozen(kw_only=True)
class Overview:
    sessions: int
    archived: int
    subagents: int
    projects: int
    turns: int
    parse_fails: int
    frame_fails: int
    segments: int
    replaces: int
    store_bytes: int
    schema_version: int = SCHEMA_VERSION


@frozen(kw_only=True)
class Stats(Overview):
    kinds: dict[str, int]
    folded: int  # segments that have left the surface


def read_overview(db: sqlite3.Connection, scope: str | None) -> Overview:
    cursor = db.execute(
        f"""SELECT count(*) AS sessions, total(archived) AS archived, total(subagent) AS subagents,
                   count(DISTINCT project) AS projects, total(turn_count) AS turns,
                   total(parse_fails) AS parse_fails, total(frame_fails) AS frame_fails,
                   total(segment_count) AS segments,
                   (SELECT count(*) FROM entries
                    WHERE removed_tokens IS NOT NULL AND +session IN ({_IN_VIEW})) AS replaces,
                   (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size) AS store_bytes
            FROM sessions WHERE key IN ({_IN_VIEW})""",
        {"scope": scope},
    )
    figures = zip(cursor.description, cursor.fetchone(), strict=True)
    return Overview(**{column[0]: int(figure) for column, figure in figures})


def read_stats(db: sqlite3.Connection, scope: str | None) -> Stats:
    by_kind = ", ".join(f"count(*) FILTER (WHERE kind = '{kind}')" for kind in KINDS)
    [(folded, *counts)] = db.execute(
        f"""SELECT count(replaced_by), {by_kind} FROM segments
            WHERE NOT inherited AND +session IN ({_IN_VIEW})""",
        {"scope": scope},
    )
    kinds = dict(zip(KINDS, counts, strict=True))
    return Stats(**asdict(read_overview(db, scope)), kinds=kinds, folded=folded)
