"""Figures about the index as a whole."""

import sqlite3

from attrs import frozen

from akasha_session.memory.search import KINDS
from akasha_session.memory.store import SCHEMA_VERSION

_IN_VIEW = "SELECT key FROM sessions WHERE ?1 IS NULL OR scope = ?1"


@frozen(kw_only=True)
class Stats:
    sessions: int
    archived: int
    subagents: int
    projects: int
    turns: int
    parse_fails: int
    frame_fails: int
    segments: int
    kinds: dict[str, int]
    folded: int  # segments that have left the surface
    replaces: int
    store_bytes: int
    schema_version: int = SCHEMA_VERSION


def collect(db: sqlite3.Connection, scope: str | None) -> Stats:
    [session_sums] = db.execute(
        f"""SELECT count(*), total(archived), total(subagent), count(DISTINCT project),
                   total(turn_count), total(parse_fails), total(frame_fails)
            FROM sessions WHERE key IN ({_IN_VIEW})""",
        (scope,),
    )
    sessions, archived, subagents, projects, turns, parse_fails, frame_fails = map(int, session_sums)
    by_kind = ", ".join(f"count(*) FILTER (WHERE kind = '{kind}')" for kind in KINDS)
    [(folded, *counts)] = db.execute(
        f"""SELECT count(replaced_by), {by_kind} FROM segments
            WHERE NOT inherited AND +session IN ({_IN_VIEW})""",
        (scope,),
    )
    [(replaces,)] = db.execute(
        f"SELECT count(removed_tokens) FROM entries WHERE session IN ({_IN_VIEW})",
        (scope,),
    )
    [(size,)] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    return Stats(
        sessions=sessions,
        archived=archived,
        subagents=subagents,
        projects=projects,
        turns=turns,
        parse_fails=parse_fails,
        frame_fails=frame_fails,
        segments=sum(counts),
        kinds=dict(zip(KINDS, counts, strict=True)),
        folded=folded,
        replaces=replaces,
        store_bytes=size,
    )
