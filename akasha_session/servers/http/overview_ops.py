"""The ops with which the page looks across all sessions."""

import time

import attrs

from akasha_session.errors import NotFound
from akasha_session.memory import Memory
from akasha_session.models import Session
from akasha_session.reading.stats import local_day
from akasha_session.servers.http.ops import Call, Reply, sync_state
from akasha_session.servers.http.page_ops import loop_row
from akasha_session.store.reader import SessionFilter

_SCAN_SECONDS = 1.0
_WATCHED_SESSIONS = 20


def pulse(call: Call) -> Reply:
    """Give what of `status` is cheap enough to poll, and a `revision` that changes with the index."""
    totals, latest = call.memory.totals(), call.memory.sessions(limit=_WATCHED_SESSIONS).rows
    return attrs.asdict(totals) | sync_state(call) | {"revision": f"{hash((totals, *latest)):x}"}


def choices(call: Call) -> Reply:
    """List the projects and the sources, the most recently active first."""
    memory = call.memory
    origins = memory._read(lambda index: index.origins(SessionFilter(memory.scope)))
    return {
        "projects": list(dict.fromkeys(project for project, _ in origins if project)),
        "sources": list(dict.fromkeys(source for _, source in origins)),
    }


def activity(call: Call) -> Reply:
    """Give turns and tokens by day, project and source, and to their owner the folders of the logs."""
    memory = call.memory
    rows = [attrs.asdict(row) | {"day": row.day.isoformat()} for row in memory.activity()]
    folders = None if memory.scope else _folders(memory)
    return {"sessions": memory.totals().sessions, "rows": rows, "folders": folders}


def loops(call: Call) -> Reply:
    """Give the loops of the sessions that were active `since` a day.

    Finding them takes a read of each log. The sessions that this call had no time for are `unread`.
    """
    since, deadline = call.given.day("since"), time.monotonic() + _SCAN_SECONDS
    rows: list[Reply] = []
    unread = 0
    for session in call.memory.sessions(limit=None).rows:
        if since and local_day(session.last_time_ms) < since:
            continue
        if time.monotonic() < deadline or call.digests.has(session, "loops"):
            rows += call.digest(session, "loops", _own_loops)
        else:
            unread += 1
    return {"rows": rows, "unread": unread}


def changes(call: Call) -> Reply:
    """Give the changes to a `file`, newest first."""
    given = call.given
    start = given.number("offset")
    end = start + given.limit(20, most=500)
    found = call.memory.file_history(given.required("file"), given.text("project"), limit=end + 1)
    rows = [attrs.asdict(change) | {"session_id": change.session} for change in found[start:end]]
    return {"rows": rows, "more": len(found) > end}


OPS = {op.__name__: op for op in (pulse, choices, activity, loops, changes)}


def _folders(memory: Memory) -> list[str]:
    dsh = [str(memory.dsh.home)] if memory.dsh else []
    return list(dict.fromkeys([*dsh, *(home.folder for home in memory.links().homes), str(memory.data_dir)]))


def _own_loops(view: Memory, session: Session) -> list[Reply]:
    """Find a session's loops, but for those that it inherited as a fork."""
    try:
        found = view.scan(session.id).loops
        times = {turn.turn: turn.time_ms for turn in view.turns(session.id) if not turn.inherited}
    except NotFound:  # it has just gone, or its log has
        return []
    whose = {"session_id": session.id} | {
        name: getattr(session, name) for name in ("scope", "title", "project", "source")
    }
    return [
        whose | loop_row(loop) | {"time": times[loop.turn], "day": local_day(times[loop.turn]).isoformat()}
        for loop in found
        if loop.turn in times
    ]
