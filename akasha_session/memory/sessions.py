"""Look up the sessions in the index."""

import sqlite3

from attrs import field, fields, frozen

from akasha_session.errors import InvalidInput, NotFound

_MAX_NAMED = 5


@frozen
class Session:
    """One session. `key` and `revision` together change whenever its content does."""

    key: int
    root: str
    scope: str
    id: str
    path: str
    version: int
    cwd: str | None
    project: str
    parent: str | None
    subagent: bool = field(converter=bool)
    archived: bool = field(converter=bool)
    created_ms: int
    title: str
    last_time_ms: int
    last_seq: int
    event_count: int
    turn_count: int
    segment_count: int
    input_tokens: int
    output_tokens: int
    parse_fails: int
    frame_fails: int
    revision: str


@frozen
class Totals:
    sessions: int
    segments: int


def select_sessions(
    db: sqlite3.Connection, scope: str | None, clause: str = "", **values: object
) -> list[Session]:
    """Read the sessions that `scope` may see, narrowed by an SQL clause such as "AND id = :id"."""
    names = [column.name for column in fields(Session)]
    rows = db.execute(
        f"SELECT {', '.join(names)} FROM sessions WHERE (:scope IS NULL OR scope = :scope) {clause}",
        {"scope": scope, **values},
    )
    return [Session(*row) for row in rows]


def resolve_session(db: sqlite3.Connection, scope: str | None, name: str) -> Session:
    """Find the one session with this id, or else with an id that begins so."""
    if not name:
        raise InvalidInput("the session id is empty")
    name = name.encode(errors="replace").decode()
    found = select_sessions(db, scope, "AND id = :name", name=name) or select_sessions(
        db, scope, "AND substr(id, 1, length(:name)) = :name ORDER BY id", name=name
    )
    if not found:
        raise NotFound(f"no session has an id that begins with {name!r}")
    if len(found) > 1:
        raise ambiguous(name, [(session.scope, session.id) for session in found])
    return found[0]


def ambiguous(name: str, found: list[tuple[str, str]]) -> InvalidInput:
    """Make the error for a name that fits several sessions, each given by its scope and id."""
    same_id = len({session for _, session in found}) == 1
    names = [f"scope {scope}" if same_id else session for scope, session in found[:_MAX_NAMED]]
    advice = "name the scope" if same_id else "give more of the id"
    return InvalidInput(f"{name!r} fits {len(found)} sessions ({', '.join(names)}): {advice}")


def totals(db: sqlite3.Connection, scope: str | None) -> Totals:
    query = "SELECT count(*), coalesce(sum(segment_count), 0) FROM sessions WHERE ?1 IS NULL OR scope = ?1"
    return Totals(*db.execute(query, (scope,)).fetchone())
