"""Turn the host's events into indexing jobs, and run them off its thread."""

import math
import threading
import time

from akasha_hookspecs import AgentIdle, CompactionEnd, SessionEvent, TurnEnd, TurnStart, hookimpl
from akasha_session._recent import Recent
from akasha_session.clock import Clock
from akasha_session.memory.api import Memory
from akasha_session.plugins.background import Background, after_fork
from akasha_session.plugins.index_job import Reply
from akasha_session.plugins.index_outcome import RETRY_SECONDS, announce, judge
from akasha_session.plugins.index_queue import EVERYTHING, IndexQueue, Job
from akasha_session.plugins.journal import Journal
from akasha_session.plugins.worker import Worker
from akasha_session.settings import Settings
from akasha_session.signals import Signals, describe

CLOSE_SECONDS = 5.0
_MIN_BACKOFF_SECONDS = 1.0
_ANY_ROW = -1


class IndexScheduler:
    def __init__(
        self,
        settings: Settings,
        signals: Signals,
        clock: Clock,
        memory: Memory,
        journal: Journal | None,
    ) -> None:
        self._settings = settings
        self._signals = signals
        self._clock = clock
        self._shared_scope = memory.shared_scope
        self._journal = journal
        self._worker = Worker(settings, signals, memory)
        self._inline = settings.index_mode == "inline"
        self._background = Background("akasha-index", self._run_due, signals.report_failure)
        self._counted_scopes: Recent[str, bool] = Recent(bool)
        self._store_id = ""
        self._reset()
        after_fork(self._reset)
        self._queue.add(Job(EVERYTHING, "start", now := clock.monotonic(), now))

    @hookimpl
    def akasha_turn_start(self, event: TurnStart) -> None:
        # The bar of a scope that is new to this process needs its totals.
        if event.scope and not self._counted_scopes.use(event.scope):
            self._counted_scopes.put(event.scope, True)
            self._trigger(event, "start")

    @hookimpl
    def akasha_turn_end(self, event: TurnEnd) -> None:
        self._trigger(event, "turn-end", self._wanted(event.seq), self._settings.debounce_seconds)

    @hookimpl
    def akasha_agent_idle(self, event: AgentIdle) -> None:
        self._trigger(event, "idle", _ANY_ROW)

    @hookimpl
    def akasha_compaction_end(self, event: CompactionEnd) -> None:
        if not event.error and self._trigger(event, "compaction", self._wanted(event.seq)):
            self._signals.emit("session-compact", event.session, event.scope, indexed=False)

    @hookimpl
    def akasha_timer_tick(self) -> None:
        self._proceed()

    @hookimpl
    def akasha_shutdown(self) -> None:
        deadline = time.monotonic() + CLOSE_SECONDS
        try:
            self.catch_up(CLOSE_SECONDS)
        finally:
            self._background.stop(0)
            self._worker.close(max(0, deadline - time.monotonic()))
            self._background.stop(1)

    def catch_up(self, timeout: float) -> bool:
        with self._changed:
            self._queue.hurry(self._clock.monotonic())
        self._proceed()
        with self._changed:
            return self._changed.wait_for(
                lambda: not self._running and self._queue.next_due() > self._clock.monotonic(), timeout
            )

    def _reset(self) -> None:
        """Start empty, as a forked child must: what waits is its parent's to run."""
        self._queue = IndexQueue()
        self._changed = threading.Condition()
        self._running = False
        self._set_timer()

    def _set_timer(self) -> None:
        self._timer_due = self._clock.monotonic() + (self._settings.timer_seconds or math.inf)

    def _wanted(self, seq: int | None) -> int:
        return _ANY_ROW if seq is None or self._journal else seq

    def _trigger(
        self, event: SessionEvent, trigger: str, wanted_seq: int | None = None, debounce: float = 0
    ) -> bool:
        """Queue a job, and tell whether its session is backing off."""
        started, now = time.perf_counter(), self._clock.monotonic()
        job = Job((event.scope, event.session), trigger, now, now, 0, wanted_seq, trigger == "compaction")
        with self._changed:
            sleeps_until = self._queue.next_due()
            held_back = self._queue.add(job, not_within=debounce)
            job.host_ms += _ms_since(started)
        if self._inline or job.due < sleeps_until:
            self._proceed()
        return held_back

    def _proceed(self) -> None:
        if self._inline:
            self._run_due()
        # Inline with the host's own clock, only its ticks can say that time has passed.
        if not self._inline or self._clock is time:
            self._background.wake()

    def _run_due(self) -> float | None:
        """Run the jobs that are due, unless another thread is, and give the seconds until the next."""
        while True:
            with self._changed:
                now = self._clock.monotonic()
                if now >= self._timer_due:
                    self._set_timer()
                    self._queue.add(Job(EVERYTHING, "timer", now, now))
                if self._running or not (job := self._queue.take(now)):
                    wait = min(self._queue.next_due(), self._timer_due) - now
                    return None if self._running or wait > threading.TIMEOUT_MAX else wait
                self._running = True
            try:
                self._run(job, now)
            finally:
                with self._changed:
                    self._running = False
                    self._changed.notify_all()

    def _run(self, job: Job, now: float) -> None:
        scope, session = job.key
        started = time.perf_counter()
        if self._journal and (failure := self._journal.flush().get(job.key)):
            reply = Reply(error=describe(failure))
        else:
            reply = self._worker.run(scope or self._shared_scope, session)
        verdict, ms = judge(job, reply), _ms_since(started)
        job.host_ms += ms if self._inline else 0
        announce(self._signals, job, reply, verdict, ms=ms, lag=now - job.queued, via=self._worker.via)
        with self._changed:
            job.queued = job.due = self._clock.monotonic()
            job.host_ms = 0
            if reply.report and reply.report.store_id != self._store_id:
                if self._store_id and job.key != EVERYTHING:
                    self._queue.add(Job(EVERYTHING, "rebuild", job.due, job.due))
                self._store_id = reply.report.store_id
            if verdict == "failed":
                self._queue.back_off(job, job.due + max(self._settings.backoff_seconds, _MIN_BACKOFF_SECONDS))
            elif verdict == "unfinished":
                self._queue.add(job)
            elif verdict == "early":
                job.due += RETRY_SECONDS[job.retries]
                job.retries += 1
                self._queue.add(job)


def _ms_since(started: float) -> float:
    return round(1000 * (time.perf_counter() - started), 3)
