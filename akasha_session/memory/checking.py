"""Check that logs keep their invariants, and that the index says what the logs do."""

import filecmp
import math
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import Factory, define, frozen

from akasha_session.logs.invariants import Invariants
from akasha_session.logs.locate import Root
from akasha_session.logs.reader import LogReader, open_log, read_header
from akasha_session.logs.rows import Header
from akasha_session.memory.forgetting import Tombstones
from akasha_session.memory.projection import Projection
from akasha_session.memory.records import Cursor
from akasha_session.memory.segmenter import Segmenter
from akasha_session.memory.sessions import Session, resolve_session, select_sessions
from akasha_session.redaction.injected import BlockCutter

_MAX_BREACHES = 100  # listed for one log


@frozen
class Finding:
    session: str
    seq: int | None
    rule: str
    message: str


@define(kw_only=True)
class CheckReport:
    """Only `problems` make it not `ok`: a note tells of something that a healthy log may have."""

    ok: bool = True
    index_agrees: bool = True
    sessions: int = 0  # checked
    unchecked: int = 0  # for lack of time
    events: int = 0
    problems: list[Finding] = Factory(list)
    notes: list[Finding] = Factory(list)


class Checker:
    """One check of what a scope can see."""

    def __init__(self, db: sqlite3.Connection, scope: str | None, injected_blocks: Sequence[str]) -> None:
        self._db = db
        self._scope = scope
        self._blocks = BlockCutter(injected_blocks)
        self._report = CheckReport()

    def run(
        self, name: str | None, roots: Sequence[Root], tombstones: Tombstones, seconds: float | None
    ) -> CheckReport:
        """Check one session, or all of them from the newest until time runs out."""
        db, report = self._db, self._report
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        only = None if name is None else resolve_session(db, self._scope, name)
        sessions = [only] if only else select_sessions(db, self._scope, "ORDER BY last_time_ms DESC")
        for session in sessions:
            try:
                self._check(session)
            except OSError as error:
                report.problems.append(Finding(session.id, None, "log", f"cannot read the log: {error}"))
            report.sessions += 1
            if time.monotonic() > deadline:
                break
        for root in roots:
            for path, header, scope in self._logs_not_indexed(root):
                if not tombstones.has(root.key, header.id) and (not only or header.id == only.id):
                    self._explain(root, path, header.id, scope)
        report.unchecked = len(sessions) - report.sessions
        report.ok = not report.problems
        return report

    def _check(self, session: Session) -> None:
        cursor, invariants = Cursor(), Invariants()
        digests: set[int] = set()
        segmenter = Segmenter(cursor, f"{session.root}\0{session.scope}", session.id)
        projection = Projection(read_header(session.path) or Header(), cursor, segmenter, self._blocks)
        with open_log(session.path) as file:
            reader = LogReader(file)
            for rows in reader:
                invariants.feed(rows)
                projection.feed(rows)
                digests.update(text.digest for text in segmenter.rows.texts)
                segmenter.rows.texts.clear()
        digests.update(text.digest for text in segmenter.take().texts)
        self._report.events += cursor.totals.event_count

        problems, notes = self._report.problems, self._report.notes
        if (frames := reader.frame_fails + reader.corrupt_end) or reader.parse_fails:
            lost = f"{frames} frame(s) and {reader.parse_fails} line(s) could not be read"
            problems.append(Finding(session.id, None, "damage", lost))
        problems += [Finding(session.id, *breach) for breach in invariants.breaches[:_MAX_BREACHES]]
        if rest := invariants.breaches[_MAX_BREACHES:]:
            problems.append(Finding(session.id, rest[0].seq, "more", f"{len(rest):,} more breaches follow"))
        if invariants.open_turn is not None:
            unfinished = f"turn {invariants.open_turn} has not ended: it is running, or its host was killed"
            notes.append(Finding(session.id, cursor.totals.last_seq, "open-turn", unfinished))
        if differences := list(self._differences(session, cursor, digests, invariants.surface)):
            self._disagree(session, differences)

    def _differences(
        self, session: Session, cursor: Cursor, digests: set[int], surface: list[int]
    ) -> Iterator[str]:
        if cursor.totals.event_count != session.event_count:
            yield f"it has {session.event_count:,} events and the log {cursor.totals.event_count:,}"
        texts = "SELECT digest FROM segments CROSS JOIN texts ON id = text WHERE session = ?"
        if (stored := {digest for (digest,) in self._db.execute(texts, (session.key,))}) != digests:
            yield f"it lacks {len(digests - stored):,} segment(s) and has {len(stored - digests):,} too many"
        live = "SELECT seq FROM entries WHERE session = ? AND replaced_by IS NULL ORDER BY position"
        if [seq for (seq,) in self._db.execute(live, (session.key,))] != surface:
            yield "its surface differs"

    def _disagree(self, session: Session, differences: list[str]) -> None:
        self._report.index_agrees = False
        stat = Path(session.path).stat()
        [indexed] = self._db.execute("SELECT size, mtime_ns FROM sessions WHERE key = ?", (session.key,))
        if indexed != (stat.st_size, stat.st_mtime_ns):
            self._report.notes.append(Finding(session.id, None, "behind", "the log is ahead of the index"))
        else:
            message = (
                f"the index disagrees with the log: {'; '.join(differences)}. Delete index.db to rebuild"
            )
            self._report.problems.append(Finding(session.id, None, "index", message))

    def _logs_not_indexed(self, root: Root) -> Iterator[tuple[str, Header, str]]:
        if root.home and self._scope not in (None, root.key):
            return
        indexed = {path for (path,) in self._db.execute("SELECT path FROM sessions")}
        scan = root.scan()
        for log in (log for log in scan.logs if log.path not in indexed):
            try:
                header = read_header(log.path)
            except OSError as error:
                scan.errors.append(f"cannot read {log.path}: {error.strerror}")
                continue
            if header and self._scope in (None, scope := root.scope_of(header.scope, log)):
                yield log.path, header, scope
        if self._scope in (None, root.key):  # an unreadable journal may be any scope's
            self._report.problems += [Finding("", None, "log", error) for error in scan.errors]

    def _explain(self, root: Root, path: str, session: str, scope: str) -> None:
        rivals = select_sessions(self._db, scope, "AND root = :root AND id = :id", root=root.key, id=session)
        if not rivals:
            self._report.index_agrees = False
            self._report.notes.append(Finding(session, None, "behind", f"{path} is not indexed yet"))
        elif Path(rivals[0].path).exists() and not filecmp.cmp(path, rivals[0].path, shallow=False):
            message = f"two different logs have this id: {rivals[0].path} is indexed, and {path} is not"
            self._report.notes.append(Finding(session, None, "duplicate-id", message))
