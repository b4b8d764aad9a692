"""Check that logs keep their invariants, and that the index says what the logs do."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

from attrs import Factory, define, frozen

from akasha_hookspecs import Log
from akasha_session.errors import NotFound
from akasha_session.index.cursor import Cursor
from akasha_session.index.indexer import Indexer
from akasha_session.index.projection import Projection
from akasha_session.models import Session
from akasha_session.sources.homes import Home, SessionLog
from akasha_session.sources.surface import Seq, apply
from akasha_session.store.reader import Known, Reader, SessionFilter

_MAX_BREACHES = 100  # listed for one log


@frozen
class Finding:
    """One thing that `check` found, and the rule that it comes under."""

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
    """One check of what a scope can see. Findings name a log by its file alone, as a model may read them."""

    def __init__(self, index: Reader, indexer: Indexer, scope: str | None) -> None:
        self._index, self._indexer, self._scope = index, indexer, scope
        self._report = CheckReport()

    def run(self, only: Session | None, seconds: float | None) -> CheckReport:
        """Check one session, or all of them from the newest until time runs out."""
        report, deadline = self._report, time.monotonic() + (math.inf if seconds is None else seconds)
        sessions = [only] if only else self._index.sessions(SessionFilter(self._scope), "recent")
        for session in sessions:
            try:
                self._check(session)
            except (OSError, NotFound) as error:
                reason = getattr(error.__cause__ or error, "strerror", None) or error
                report.problems.append(Finding(session.id, None, "log", f"cannot read the log: {reason}"))
            report.sessions += 1
            if time.monotonic() > deadline:
                break
        for home in self._indexer.homes.current():
            if home.scope is None or self._scope in (None, home.scope):
                self._look_for_others(home, only)
        report.unchecked = len(sessions) - report.sessions
        report.ok = not report.problems
        return report

    def _check(self, session: Session) -> None:
        log = self._indexer.homes.log_of(session)
        log, cursor = log._replace(header=log.header._replace(id=session.id)), Cursor()
        projection = Projection(log, cursor, self._indexer.policy(log))
        digests: set[int] = set()
        surface: list[Seq] = []
        with log.read() as reading:
            for events in reading:
                for event in projection.feed(events):
                    apply(surface, event, Seq(event.seq))
                digests.update(projection.segmenter.take_digests())
        digests.update(text.digest for text in projection.segmenter.take().texts)
        self._report.events += cursor.columns.event_count

        problems, notes = self._report.problems, self._report.notes
        breaches = list(log.source.breaches(log.log))
        if reading.lost_frames or reading.lost_lines:
            lost = f"{reading.lost_frames} frame(s) and {reading.lost_lines} line(s) could not be read"
            problems.append(Finding(session.id, None, "damage", lost))
        problems += [Finding(session.id, *breach) for breach in breaches[:_MAX_BREACHES]]
        if rest := breaches[_MAX_BREACHES:]:
            problems.append(Finding(session.id, rest[0].seq, "more", f"{len(rest):,} more breaches follow"))
        if cursor.turn.turn and cursor.turn.ended is None:
            unfinished = f"turn {cursor.turn.turn} has not ended: it is running, or its host was killed"
            notes.append(Finding(session.id, cursor.columns.last_seq, "open-turn", unfinished))
        [known] = self._index.known(SessionFilter(key=session.key))
        if known.id != known.host_id:
            notes.append(
                Finding(session.id, None, "duplicate-id", f"another log has its id, {known.host_id}")
            )
        if differences := list(self._differences(session, cursor, digests, surface)):
            self._disagree(log, known, differences)

    def _differences(
        self, session: Session, cursor: Cursor, digests: set[int], surface: list[Seq]
    ) -> Iterator[str]:
        if cursor.columns.event_count != session.event_count:
            yield f"it has {session.event_count:,} events and the log {cursor.columns.event_count:,}"
        if (stored := self._index.digests(session.key)) != digests:
            yield f"it lacks {len(digests - stored):,} segment(s) and has {len(stored - digests):,} too many"
        live = [row for row in self._index.shown(session.key) if row.replaced_by is None]
        if [Seq(row.seq) for row in sorted(live, key=lambda row: row.position)] != surface:
            yield "its surface differs"

    def _disagree(self, log: SessionLog, known: Known, differences: list[str]) -> None:
        self._report.index_agrees = False
        now = Log.of(known.path) if Path(known.path).exists() else log.source.find(known.host_id, known.scope)
        if not now or (now.size, now.mtime_ns) != (known.size, known.mtime_ns):
            self._report.notes.append(Finding(known.id, None, "behind", "the log is ahead of the index"))
        else:
            message = (
                f"the index disagrees with the log: {'; '.join(differences)}. Delete index.db to rebuild"
            )
            self._report.problems.append(Finding(known.id, None, "index", message))

    def _look_for_others(self, home: Home, only: Session | None) -> None:
        """Report the logs that the index lacks, and the folders that cannot be read."""
        known = self._index.known(SessionFilter(root=home.root))
        paths, ids = {each.path for each in known}, {(each.scope, each.host_id) for each in known}
        for log in home.source.logs():
            try:
                if isinstance(log, OSError):
                    raise log
                header = None if log.path in paths else home.source.header(log)
            except OSError as error:
                if self._scope in (None, home.scope):  # an unreadable journal may be any scope's
                    message = f"cannot read {Path(error.filename or '').name}: {error.strerror}"
                    self._report.problems.append(Finding("", None, "log", message))
                continue
            if not header or (only and header.id != only.id):
                continue
            found = SessionLog(home, home.source, log, header)
            is_missing = self._scope in (None, found.scope) and (found.scope, header.id) not in ids
            if is_missing and not self._indexer.is_unwanted(found):
                self._report.index_agrees = False
                self._report.notes.append(Finding(header.id, None, "behind", "its log is not indexed yet"))
