"""Keep a server's index up to date in the background."""

import threading
import time
from typing import NamedTuple, Self

from akasha_session._background import Background
from akasha_session.errors import InvalidInput
from akasha_session.index.report import IndexReport
from akasha_session.memory import Memory

#: How long a server waits for the index before it answers from what is there.
WAIT_SECONDS = 2.0
_CLOSE_SECONDS = 5


class SyncResult(NamedTuple):
    """How a run ended: with a report, or with an error."""

    time_ms: int
    report: IndexReport | None
    error: str | None = None


class _Closed(BaseException):
    """Stops a run from its progress callback, past the indexer's guard around each log."""


class Sync:
    """Run `Memory.index` on one thread: on request, and `interval` seconds (unless 0) after the last run.

    Requests made during a run share the next one, which sees all that was written before they were made.
    """

    def __init__(self, memory: Memory, *, interval: float = 0) -> None:
        if not 0 <= interval <= threading.TIMEOUT_MAX:
            raise InvalidInput(f"the sync interval must be 0 or more seconds, not {interval!r}")
        self.last: SyncResult | None = None
        self._memory = memory
        self._interval = interval
        self._changed = threading.Condition()
        self._wanted = self._begun = self._finished = 0  # runs
        self._closed = False
        self._background = Background("akasha-sync", self._run, lambda name, error: None)
        if interval:
            self._background.start(after=interval)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def syncing(self) -> bool:
        with self._changed:
            return max(self._wanted, self._begun) > self._finished

    def start(self) -> None:
        """Ask for a run, without waiting."""
        with self._changed:
            self._wanted = self._begun + 1
            self._background.wake()

    def catch_up(self, seconds: float = WAIT_SECONDS) -> bool:
        """Ask for a run, wait for it at most `seconds`, and tell whether the index is complete."""
        with self._changed:
            self.start()
            run = self._wanted
            self._changed.wait_for(lambda: self._finished >= run or self._closed, seconds)
            return self._finished >= run and bool(self.last and self.last.report)

    def close(self) -> None:
        """Stop. What a run under way has written stays, and the next one goes on from there."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._background.stop(_CLOSE_SECONDS)

    def _run(self) -> float | None:
        with self._changed:
            self._begun += 1
        report, error = None, None
        try:
            report = self._memory.index(progress=self._stop_if_closed, vectors=False)
        except _Closed:
            return None
        except Exception as failure:  # the server answers from what it has, and tries again
            error = str(failure)
        with self._changed:
            self.last = SyncResult(int(time.time() * 1000), report, error)
            self._finished += 1
            self._changed.notify_all()
        return self._interval or None

    def _stop_if_closed(self, progress: object) -> None:
        if self._closed:
            raise _Closed
