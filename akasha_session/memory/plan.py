"""Compare a root's logs with the index, to see what needs reading."""

import sqlite3
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from attrs import Factory, define

from akasha_session.logs.locate import LogFile, Root
from akasha_session.logs.names import parse_log_name
from akasha_session.memory.forgetting import Tombstones
from akasha_session.memory.report import IndexReport, OnProgress, Progress

if TYPE_CHECKING:
    from akasha_session.logs.rows import Header


class Known(NamedTuple):
    """A session as the index has it."""

    key: int
    scope: str
    id: str
    path: str
    size: int
    mtime_ns: int
    archived: bool


class Job(NamedTuple):
    """A log with something new in it."""

    root: str
    scope: str
    log: LogFile
    header: "Header"
    archived: bool
    is_new: bool


@define
class Plan:
    jobs: list[Job] = Factory(list)
    gone: list[Known] = Factory(list)
    archive_toggled: list[Known] = Factory(list)


def known_sessions(db: sqlite3.Connection, root: Root, only: tuple[str, str] | None = None) -> list[Known]:
    """List a root's sessions in the index, or `only` the one with this scope and id."""
    query = f"SELECT {', '.join(Known._fields)} FROM sessions WHERE root = ?"
    rows = db.execute(query + (" AND scope = ? AND id = ?" if only else ""), (root.key, *(only or ())))
    return [Known(*row) for row in rows]


def make_plan(
    root: Root,
    logs: Iterable[LogFile],
    known: Collection[Known],
    tombstones: Tombstones,
    report: IndexReport,
    progress: OnProgress,
) -> Plan:
    """Sort logs into unchanged and to be read. Only the latter are opened."""
    by_path = {session.path: session for session in known}
    by_id = {(session.scope, session.id): session for session in known}
    found: dict[tuple[str, str], tuple[LogFile, Header | None]] = {}
    unreadable = set()
    for log in logs:
        session, header = by_path.get(log.path), None
        if session and (session.size, session.mtime_ns) == (log.size, log.mtime_ns):
            identity = session.scope, session.id
        else:
            progress(Progress(log.path, 0, 0))
            try:
                header = _read_header(log)
            except OSError as error:
                report.errors.append(f"cannot read {log.path}: {error.strerror}")
                unreadable.add(log.path)
            if not header or tombstones.has(root.key, header.id):
                continue
            identity = root.scope_of(header.scope, log), header.id
        rival = found[identity][0] if identity in found else None
        if rival and not (log.in_archive or rival.in_archive):
            report.warn(f"{rival.path} and {log.path} have the same session id: only one is indexed")
        if not rival or _precedence(log) > _precedence(rival):
            found[identity] = log, header

    try:
        listed = root.listed_as_archived()
    except ValueError as error:
        report.warn(str(error))
        listed = frozenset(session.id for session in known if session.archived)
    plan = Plan(
        gone=[s for identity, s in by_id.items() if identity not in found and s.path not in unreadable]
    )
    for identity, (log, header) in found.items():
        archived = log.in_archive or identity[1] in listed
        if header:
            plan.jobs.append(Job(root.key, identity[0], log, header, archived, identity not in by_id))
            continue
        report.unchanged += 1
        if archived != by_id[identity].archived:
            plan.archive_toggled.append(by_id[identity])
    return plan


def _read_header(log: LogFile) -> "Header | None":
    from akasha_session.logs.reader import read_header  # the decoders load only if a log changed

    return read_header(log.path)


def _precedence(log: LogFile) -> tuple[object, ...]:
    """Rank the copies of one session's log."""
    return not log.in_archive, parse_log_name(Path(log.path).name), log.size
