"""Compare a home's logs with the index, to see what needs reading."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from attrs import Factory, define

from akasha_hookspecs import Log, Source
from akasha_session.errors import NotFound
from akasha_session.index.report import IndexReport, OnProgress, Progress
from akasha_session.sources.homes import Home, SessionLog
from akasha_session.sources.lines import open_log
from akasha_session.store.reader import Known

_COMPARED_BYTES = 1 << 20


class Job(NamedTuple):
    """A log with something new in it. Its header has the id that the index knows it by."""

    log: SessionLog
    host_id: str
    archived: bool
    is_new: bool
    planned_ns: int


@define
class Plan:
    jobs: list[Job] = Factory(list)
    gone: list[Known] = Factory(list)
    archive_toggled: list[Known] = Factory(list)


class _Claim(NamedTuple):
    """A log that says it is some session's. It is `opened` unless the index has it as it is."""

    source: Source
    log: Log
    known: Known | None
    opened: SessionLog | None


class Planner:
    """Work out what some logs of one home mean for some `known` sessions. Only changed logs are opened."""

    def __init__(
        self,
        home: Home,
        known: Collection[Known],
        is_unwanted: Callable[[SessionLog], bool],
        report: IndexReport,
        progress: OnProgress,
    ) -> None:
        self._home, self._is_unwanted, self._report, self._progress = home, is_unwanted, report, progress
        self._known = known
        self._by_path = {session.path: session for session in known if home.scope in (None, session.scope)}
        self._claims: defaultdict[tuple[str, str], list[_Claim]] = defaultdict(list)
        self._unreadable: set[str] = set()
        self._began_ns = time.time_ns()

    def claimed(self) -> list[str]:
        return [session for _, session in self._claims]

    def add(self, source: Source, logs: Iterable[Log]) -> None:
        for log in logs:
            known = self._by_path.get(log.path)
            if known and known.size == log.size and known.mtime_ns == log.mtime_ns:
                self._claims[known.scope, known.host_id].append(_Claim(source, log, known, None))
            elif opened := self._open(source, log):
                self._claims[opened.scope, opened.header.id].append(_Claim(source, log, known, opened))

    def plan(self, others: Callable[[set[tuple[str, str]]], list[Known]] = lambda _: []) -> Plan:
        """Make the plan. `others` finds, by scope and id, the sessions that were counted as unchanged."""
        try:
            listed = self._home.source.archived()
        except ValueError as error:
            self._report.warn(str(error))
            listed = {session.host_id for session in self._known if session.archived}
        plan, by_id = Plan(), {(each.scope, each.id): each for each in self._known}
        concerned = {*self._claims, *((self._home.scope or "", session) for session in listed)}
        for other in others(concerned.difference(by_id)):
            log = Log(other.path, other.size, other.mtime_ns, bool(other.archived))
            self._claims[other.scope, other.id].append(_Claim(self._home.source, log, other, None))
            by_id[other.scope, other.id] = other
            self._report.unchanged -= 1  # it is counted anew below
        given: set[tuple[str, str]] = set()
        for (scope, host_id), claims in self._claims.items():
            if (scope, host_id) in given:  # the copy of a second log, which has come back
                continue
            for session, claim in self._named(host_id, claims) if claims[1:] else [(host_id, claims[0])]:
                given.add((scope, session))
                archived, known = claim.log.archived or host_id in listed, by_id.pop((scope, session), None)
                if known and known is claim.known and not claim.opened:
                    self._report.unchanged += 1
                    if archived != known.archived:
                        plan.archive_toggled.append(known)
                elif opened := claim.opened or self._open(claim.source, claim.log):
                    named = opened._replace(header=opened.header._replace(id=session))
                    plan.jobs.append(Job(named, host_id, archived, not known, self._began_ns))
        plan.gone = [session for session in by_id.values() if session.path not in self._unreadable]
        return plan

    def _open(self, source: Source, log: Log) -> SessionLog | None:
        self._progress(Progress(log.path, 0, 0))
        try:
            header = source.header(log)
            if not header and source.is_foreign(log):
                self._report.warn(f"{log.path} is left out: it is in no known format of {source.name}")
            opened = header and SessionLog(self._home, source, log, header)
            return opened if opened and not self._is_unwanted(opened) else None
        except Exception as error:  # one bad log must not hide another
            self._report.errors.append(
                f"cannot read {log.path}: {getattr(error, 'strerror', None) or error!r}"
            )
            self._unreadable.add(log.path)
            return None

    def _named(self, host_id: str, claims: list[_Claim]) -> list[tuple[str, _Claim]]:
        """Give the id to one of several logs that claim it, and one of its own to each that is no copy."""

        def precedence(claim: _Claim) -> tuple[object, ...]:
            is_twin = claim.known and claim.known.id != host_id
            return not claim.log.archived, not is_twin, claim.log.size, claim.log.path

        first, *others = sorted(claims, key=precedence, reverse=True)
        named = [(host_id, first)]
        for claim in others:
            is_twin = claim.known and claim.known.id != host_id
            if is_twin or not self._is_copy(claim, first):
                named.append((f"{host_id}~{crc32(claim.log.path.encode(errors='replace')):08x}", claim))
                if not is_twin:
                    self._report.warn(
                        f"{first.log.path} and {claim.log.path} have the same session id:"
                        f" the second is indexed as {named[-1][0]}"
                    )
        return named

    def _is_copy(self, claim: _Claim, of: _Claim) -> bool:
        """Tell whether a log is an earlier state of another, perhaps in an earlier format."""
        try:
            if Path(claim.log.path).suffixes != Path(of.log.path).suffixes:
                logs = [each.opened or self._open(each.source, each.log) for each in (claim, of)]
                return len({log and log.opening() for log in logs}) == 1
            with open_log(claim.log.path) as copy, open_log(of.log.path) as original:
                parts = iter(lambda: copy.read(_COMPARED_BYTES), b"")
                return all(part == original.read(len(part)) for part in parts)
        except (OSError, NotFound):
            return False
