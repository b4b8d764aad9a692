"""Turn the host's events into indexing jobs, run them off its thread, and say how they went."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from attrs import define

from akasha_hookspecs import AgentIdle, CompactionEnd, SessionEvent, TurnEnd, TurnStart, hookimpl
from akasha_session._background import Background, after_fork
from akasha_session._recent import MAX_SESSIONS, Recent, SessionKey
from akasha_session.clock import Clock
from akasha_session.memory import Memory
from akasha_session.plugins.journal import JournalWriter
from akasha_session.plugins.worker import IndexReply, IndexRequest, Worker
from akasha_session.settings import Settings
from akasha_session.signals import Signals
from akasha_session.telemetry import count, measure, traced

CLOSE_SECONDS = 5.0
_MIN_BACKOFF_SECONDS = 1.0
_ANY_ROW = -1
#: The waits for a host that writes its log a little after the event.
RETRY_SECONDS = (0.05, 0.25, 1.0, 5.0)
_SLOW_MS = 1500
_MAX_MESSAGES = 5

#: "early": the log is missing or short, and worth another look. "short": it stayed so.
Verdict = Literal["done", "unfinished", "early", "short", "failed"]
#: The key of the job that catches up with every log.
EVERYTHING: SessionKey = ("", "")


@define
class _Job:
    """The merged triggers of one session."""

    key: SessionKey
    trigger: str
    queued: float
    due: float
    host_ms: float = 0.0
    wanted_seq: int | None = None  # the log is short until it holds this row; None if it may be missing
    after_compaction: bool = False
    retries: int = 0


@define
class _History:
    last_run: float = -math.inf
    blocked_until: float = -math.inf


class _Queue:
    """When each session is due. Pure bookkeeping: the caller brings the time and the lock."""

    def __init__(self) -> None:
        self._jobs: dict[SessionKey, _Job] = {}
        self._history: Recent[SessionKey, _History] = Recent(_History)

    def add(self, job: _Job, *, not_within: float = 0) -> bool:
        """Queue a job, no sooner than `not_within` after its session's last; tell if that backs off."""
        if len(self._jobs) >= MAX_SESSIONS and job.key not in self._jobs:
            job = _Job(EVERYTHING, job.trigger, job.queued, job.due)
        history = self._history.use(job.key)
        backing_off = history.blocked_until > job.due
        job.due = max(job.due, history.blocked_until, history.last_run + not_within)
        if waiting := self._jobs.get(job.key):
            job.trigger = job.trigger if job.due <= waiting.due else waiting.trigger
            job.queued, job.due = min(job.queued, waiting.queued), min(job.due, waiting.due)
            job.host_ms += waiting.host_ms
            job.after_compaction |= waiting.after_compaction
            wanted = [seq for seq in (job.wanted_seq, waiting.wanted_seq) if seq is not None]
            job.wanted_seq = max(wanted, default=None)
        self._jobs[job.key] = job
        return backing_off

    def take(self, now: float) -> _Job | None:
        """Remove and return the job that has been due longest."""
        job = min(self._jobs.values(), key=lambda job: job.due, default=None)
        if job is None or job.due > now:
            return None
        if job.wanted_seq is not None:
            self._history.use(job.key).last_run = now
        return self._jobs.pop(job.key)

    def due(self, key: SessionKey) -> float:
        return job.due if (job := self._jobs.get(key)) else math.inf

    def next_due(self) -> float:
        return min((job.due for job in self._jobs.values()), default=math.inf)

    def hurry(self, now: float) -> None:
        """Make every job due that is not backing off."""
        for job in self._jobs.values():
            if job.due > now and self._history.use(job.key).blocked_until <= now:
                job.due = now

    def back_off(self, job: _Job, until: float) -> None:
        """Try a failed job again later, and no other of its session before."""
        self._history.use(job.key).blocked_until = until
        self.add(job)
        if waiting := self._jobs.get(job.key):
            waiting.due = until


class IndexScheduler:
    def __init__(
        self,
        settings: Settings,
        signals: Signals,
        clock: Clock,
        memory: Memory,
        journal: JournalWriter | None,
    ) -> None:
        self._settings = settings
        self._signals = signals
        self._clock = clock
        self._shared_scope = memory.shared_scope
        self._journal = journal
        self._inline = settings.index_mode == "inline"
        # A worker could not load a source or rule of redaction that is only an object in this process.
        in_process = settings.index_mode != "worker" or bool(memory._extensions.given)
        self._worker = Worker(signals, memory, in_process=in_process)
        self._background = Background("akasha-index", self._run_due, signals.report_failure)
        self._counted_scopes: Recent[str, bool] = Recent(bool)
        self._store_id = ""
        self._closed = False
        self._reset()
        after_fork(self._reset)
        self._queue.add(_Job(EVERYTHING, "start", now := clock.monotonic(), now))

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
            self._finish_queue(CLOSE_SECONDS)
        finally:
            self._closed = True
            self._background.stop(0)
            self._worker.close(max(0, deadline - time.monotonic()))
            self._background.stop(1)

    def catch_up(self, timeout: float, scope: str | None = None) -> bool:
        """Index what waits. With a journal or linked homes, that takes in what other processes logged."""
        if not (timeout or self._inline):  # a caller that polls would never see the end of new jobs
            return self._finish_queue(0)
        key, now = (scope or "", ""), self._clock.monotonic()
        if self._journal or (self._settings.linked and not scope):
            with self._changed:
                self._queue.add(_Job(key, "catch-up", now, -math.inf))
        if not (self._journal and scope):
            return self._finish_queue(timeout)
        # A busy service always has other scopes' jobs waiting, and they can go on doing so.
        self._proceed()
        with self._changed:
            self._changed.wait_for(
                lambda: self._running != key and self._queue.due(key) > self._clock.monotonic(), timeout
            )
            return self._running != key and self._queue.due(key) == math.inf

    def _finish_queue(self, timeout: float) -> bool:
        with self._changed:
            self._queue.hurry(self._clock.monotonic())
        self._proceed()
        with self._changed:
            return self._changed.wait_for(
                lambda: not self._running and self._queue.next_due() > self._clock.monotonic(), timeout
            )

    def _reset(self) -> None:
        """Start empty, as a forked child must: what waits is its parent's to run."""
        self._queue = _Queue()
        self._changed = threading.Condition()
        self._running: SessionKey | None = None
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
        job = _Job((event.scope, event.session), trigger, now, now, 0, wanted_seq, trigger == "compaction")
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
                    self._queue.add(_Job(EVERYTHING, "timer", now, now))
                if self._running or self._closed or not (job := self._queue.take(now)):
                    wait = min(self._queue.next_due(), self._timer_due) - now
                    return None if self._running or wait > threading.TIMEOUT_MAX else wait
                self._running = job.key
            try:
                self._run(job, now)
            finally:
                with self._changed:
                    self._running = None
                    self._changed.notify_all()

    def _run(self, job: _Job, now: float) -> None:
        scope, session = job.key
        started = time.perf_counter()
        if self._journal and (
            failure := self._journal.flush(job.key if session else None, hurried=True).get(job.key)
        ):
            reply = IndexReply.of(failure)
        else:
            with traced("index.job", trigger=job.trigger):
                reply = self._worker.run(
                    IndexRequest(scope or self._shared_scope, session, job.key == EVERYTHING)
                )
        if self._closed and not reply.report:  # cut short by us, and left for the next start
            return
        verdict, ms = _judge(job, reply), _ms_since(started)
        job.host_ms += ms if self._inline else 0
        _announce(self._signals, job, reply, verdict, ms=ms, lag=now - job.queued, via=self._worker.via)
        with self._changed:
            job.queued = job.due = self._clock.monotonic()
            job.host_ms = 0
            if reply.report and reply.report.store_id != self._store_id:
                if self._store_id and job.key != EVERYTHING:
                    self._queue.add(_Job(EVERYTHING, "rebuild", job.due, job.due))
                self._store_id = reply.report.store_id
            if verdict == "failed":
                seconds = 0 if reply.is_away else self._settings.backoff_seconds
                self._queue.back_off(job, job.due + max(seconds, _MIN_BACKOFF_SECONDS))
            elif verdict == "unfinished":
                self._queue.add(job)
            elif verdict == "early":
                job.due += RETRY_SECONDS[job.retries]
                job.retries += 1
                self._queue.add(job)


def _ms_since(started: float) -> float:
    return round(1000 * (time.perf_counter() - started), 3)


def _judge(job: _Job, reply: IndexReply) -> Verdict:
    is_one_session = bool(job.key[1])
    if not reply.report or (is_one_session and reply.report.errors):
        return "failed"
    if not reply.report.complete:
        return "unfinished"
    if job.wanted_seq is not None and (reply.last_seq is None or reply.last_seq < job.wanted_seq):
        return "early" if job.retries < len(RETRY_SECONDS) else "short"
    return "done"


def _announce(
    signals: Signals, job: _Job, reply: IndexReply, verdict: Verdict, *, ms: float, lag: float, via: str
) -> None:
    scope, session = job.key
    emit: Callable[..., None] = partial(signals.emit, session=session, scope=scope, trigger=job.trigger)
    measure("index.lag", lag, trigger=job.trigger)
    report, totals = reply.report, reply.totals
    if problems := report.errors if report else [reply.error or ""]:
        emit("session-index-error", message="; ".join(problems[:_MAX_MESSAGES]))
    if report and totals:
        counts = {"sessions": totals.sessions, "segments": totals.segments}
        count("segments.indexed", report.added)
        if report.indexed or report.added or report.pruned:
            emit(
                "session-index",
                added=report.added,
                skipped=report.skipped,
                parseFails=report.parse_fails,
                frameFails=report.frame_fails,
                ms=ms,
                hostMs=round(job.host_ms, 3),
                lagMs=round(1000 * lag, 1),
                via=via,
                **counts,
                **({"warnings": report.warnings[:_MAX_MESSAGES]} if report.warnings else {}),
            )
        elif verdict == "done" and job.trigger != "catch-up":
            emit("session-index-skip", reason="unchanged", **counts)
    if verdict == "short":
        emit("session-index-skip", reason="log-missing" if reply.last_seq is None else "log-short")
    if ms > _SLOW_MS:
        emit("session-index-slow", ms=ms)
    if job.after_compaction and verdict not in ("unfinished", "early"):
        emit("session-compact", indexed=verdict == "done")
