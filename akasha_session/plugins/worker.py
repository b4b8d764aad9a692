"""Run the indexer in a process of its own, or in the host's where there can be none."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from attrs import evolve, field, frozen

from akasha_session._background import after_fork
from akasha_session._processes import Child, Handler
from akasha_session.errors import StoreAway
from akasha_session.index.report import IndexReport, OnProgress
from akasha_session.memory import Memory
from akasha_session.models import Totals
from akasha_session.signals import Signals, describe

#: Long work is done in slices, so that a compaction need not wait behind a first index.
SLICE_SECONDS = 3.0
_NICENESS = 10
_MAX_FAILURES = 3
_DEATHS_TO_SET_ASIDE = 2
_HUNG_SECONDS = 180


@frozen
class IndexRequest:
    """Index one session, or else `scope` or `every_scope`, and count what `scope` holds."""

    scope: str
    session: str
    every_scope: bool
    set_aside: list[str] = field(factory=list)


@frozen
class IndexReply:
    report: IndexReport | None = None
    totals: Totals | None = None
    last_seq: int | None = None  # of the session, if it has a log
    error: str | None = None  # why there is no report
    is_away: bool = False  # that is the database server's absence, and no fault of a log

    @classmethod
    def of(cls, error: Exception) -> Self:
        return cls(error=describe(error), is_away=isinstance(error, StoreAway))


class Worker:
    """Run one request at a time: in a child process, or here if `in_process` or once that fails."""

    def __init__(self, signals: Signals, memory: Memory, *, in_process: bool) -> None:
        self.via = "inline" if in_process else "worker"
        self._signals = signals
        self._memory = memory
        self._child: Child | None = None
        self._failures = 0
        self._reading: str | None = None
        self._deaths: Counter[str] = Counter()  # by the log that was being read
        self._closed = False
        after_fork(self._disown)

    def run(self, request: IndexRequest) -> IndexReply:
        while self.via == "worker":
            if self._closed:
                return IndexReply(error="closed before indexing had finished")
            set_aside = [path for path, deaths in self._deaths.items() if deaths >= _DEATHS_TO_SET_ASIDE]
            try:
                reply = self._ask(evolve(request, set_aside=set_aside))
            except (OSError, ValueError) as error:
                self._failed(error)
            else:
                self._failures = 0
                return reply
        # A log that may have killed the worker even once is not brought into the host.
        return _perform(self._memory, evolve(request, set_aside=list(self._deaths)))

    def close(self, timeout: float) -> None:
        """Ask the process to end, and end it by force after `timeout`."""
        self._closed = True
        self._end(timeout)

    def _ask(self, request: IndexRequest) -> IndexReply:
        self._reading = None
        if not (child := self._child):
            child = self._child = Child(start_worker, self._memory._options)
            self._signals.emit("session-worker", event="started", pid=child.process.pid)
        watchdog = threading.Timer(_HUNG_SECONDS, child.process.kill)
        watchdog.daemon = True
        with suppress(RuntimeError):  # Python 3.12 starts no thread at exit, where closing has its own limit
            watchdog.start()
        try:
            reply: IndexReply = child.ask(request, self._now_reading)
        finally:
            watchdog.cancel()
        return reply

    def _now_reading(self, path: str) -> None:
        self._reading = path

    def _failed(self, error: Exception) -> None:
        self._end()
        if self._closed:
            return
        self._failures += 1
        self._signals.emit("session-worker", event="failed", message=str(error))
        if path := self._reading:
            self._deaths[path] += 1
            if self._deaths[path] == _DEATHS_TO_SET_ASIDE:
                self._failures = 0  # the log was at fault, not the worker
                self._signals.emit("session-worker", event="log-set-aside", path=path)
        if self._failures >= _MAX_FAILURES:
            self.via = "inline"
            self._signals.emit("session-worker", event="degraded-inline", setAside=list(self._deaths))

    def _end(self, timeout: float = 0) -> None:
        child, self._child = self._child, None
        if child:
            child.end(timeout)

    def _disown(self) -> None:
        """Leave the parent's worker to the parent; a forked child starts its own."""
        child, self._child = self._child, None
        if child:
            child.disown()


def start_worker(options: dict[str, Any]) -> Handler:
    """Answer each request with the paths that it opens, and then a reply."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    memory = Memory(**options)

    def handle(request: IndexRequest, tell: Callable[[str], None]) -> IndexReply:
        return _perform(memory, request, lambda progress: tell(progress.path))

    return handle


def _perform(memory: Memory, request: IndexRequest, progress: OnProgress | None = None) -> IndexReply:
    """Run a request, returning any failure in the reply."""
    view = memory.scoped(request.scope)
    try:
        report = (memory if request.every_scope else view).index(
            request.session or None, seconds=SLICE_SECONDS, progress=progress, set_aside=request.set_aside
        )
        found = view.find(request.session) if request.session else None
        return IndexReply(report, view.totals(), found.last_seq if found else None)
    except Exception as error:
        return IndexReply.of(error)
