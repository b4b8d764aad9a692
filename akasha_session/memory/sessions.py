"""Look up the sessions in the index."""

import sqlite3

from attrs import field, fields, frozen

from akasha_session.errors import InvalidInput, NotFound
from akasha_session.logs.names import project_key

_MAX_NAMED = 5
_MAX_ROWS = 2**62
#: A project is named by its whole path, or by its last parts in any case.
IN_PROJECT = "project = :project OR lower(substr(project, -length(:project) - 1)) = lower('/' || :project)"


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


@frozen
class SessionList:
    """One page of sessions, and how many there are on all pages."""

    total: int
    rows: list[Session]


def require_counts(least: int = 0, /, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, int) or value < least:
            raise InvalidInput(f"{name} must be a whole number from {least} up, not {value!r}")


def project_name(typed: str | None) -> str:
    """Spell a project filter for `IN_PROJECT`; empty if there is none."""
    return project_key((typed or "").strip().encode(errors="replace").decode())


def page(offset: int, limit: int | None) -> str:
    """Write the SQL for one page of rows."""
    limit = _MAX_ROWS if limit is None else limit
    require_counts(offset=offset, limit=limit)
    return f"LIMIT {min(limit, _MAX_ROWS):d} OFFSET {min(offset, _MAX_ROWS):d}"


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


def find_session(db: sqlite3.Connection, scope: str | None, name: str) -> Session | None:
    """Find the one session with exactly this id, and not another whose id only begins the same."""
    found = select_sessions(db, scope, "AND id = :name", name=name.encode(errors="replace").decode())
    return found[0] if [session.id for session in found] == [name] else None


def ambiguous(name: str, found: list[tuple[str, str]]) -> InvalidInput:
    """Make the error for a name that fits several sessions, each given by its scope and id."""
    same_id = len({session for _, session in found}) == 1
    names = [f"scope {scope}" if same_id else session for scope, session in found[:_MAX_NAMED]]
    advice = "name the scope" if same_id else "give more of the id"
    return InvalidInput(f"{name!r} fits {len(found)} sessions ({', '.join(names)}): {advice}")


def latest_session(db: sqlite3.Connection, scope: str | None) -> Session:
    """Find the session that was active last, preferring one that is not a subagent's."""
    if not (found := select_sessions(db, scope, "ORDER BY subagent, last_time_ms DESC, id LIMIT 1")):
        raise NotFound("there are no sessions yet")
    return found[0]


def list_sessions(
    db: sqlite3.Connection,
    scope: str | None,
    *,
    offset: int,
    limit: int | None,
    project: str | None,
    archived: bool | None,
    subagents: bool,
) -> SessionList:
    clause = f"""AND (:project = '' OR {IN_PROJECT}) AND archived = coalesce(:archived, archived)
                 AND (:subagents OR NOT subagent)"""
    values = {"project": project_name(project), "archived": archived, "subagents": subagents}
    count = f"SELECT count(*) FROM sessions WHERE (:scope IS NULL OR scope = :scope) {clause}"
    [(total,)] = db.execute(count, {"scope": scope, **values})
    order = f"ORDER BY last_time_ms DESC, id {page(offset, limit)}"
    return SessionList(total, select_sessions(db, scope, f"{clause} {order}", **values))


def totals(db: sqlite3.Connection, scope: str | None) -> Totals:
    query = "SELECT count(*), coalesce(sum(segment_count), 0) FROM sessions"
    rows = db.execute(query) if scope is None else db.execute(f"{query} WHERE scope = ?", (scope,))
    return Totals(*rows.fetchone())


def totals_by_scope(db: sqlite3.Connection, *, limit: int) -> dict[str, Totals]:
    """Count the scopes that hold anything, taking those with the newest sessions."""
    query = """SELECT scope, count(*), sum(segment_count) AS segments FROM sessions
               GROUP BY scope HAVING segments ORDER BY max(key) DESC LIMIT ?"""
    return {scope: Totals(*counts) for scope, *counts in db.execute(query, (limit,))}
