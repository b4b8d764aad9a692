"""When each session is due for indexing. Pure bookkeeping: the caller brings the time and the lock."""

import math

from attrs import define

from akasha_session._recent import MAX_SESSIONS, Recent, SessionKey

#: The key of the job that catches up with every log.
EVERYTHING: SessionKey = ("", "")


@define
class Job:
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


class IndexQueue:
    def __init__(self) -> None:
        self._jobs: dict[SessionKey, Job] = {}
        self._history: Recent[SessionKey, _History] = Recent(_History)

    def add(self, job: Job, *, not_within: float = 0) -> bool:
        """Queue a job, no sooner than `not_within` after its session's last; tell if that backs off."""
        if len(self._jobs) >= MAX_SESSIONS and job.key not in self._jobs:
            job = Job(EVERYTHING, job.trigger, job.queued, job.due)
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

    def take(self, now: float) -> Job | None:
        """Remove and return the job that has been due longest."""
        job = min(self._jobs.values(), key=lambda job: job.due, default=None)
        if job is None or job.due > now:
            return None
        if job.wanted_seq is not None:
            self._history.use(job.key).last_run = now
        return self._jobs.pop(job.key)

    def next_due(self) -> float:
        return min((job.due for job in self._jobs.values()), default=math.inf)

    def hurry(self, now: float) -> None:
        """Make every job due that is not backing off."""
        for job in self._jobs.values():
            if job.due > now and self._history.use(job.key).blocked_until <= now:
                job.due = now

    def back_off(self, job: Job, until: float) -> None:
        """Try a failed job again later, and no other of its session before."""
        self._history.use(job.key).blocked_until = until
        self.add(job)
        if waiting := self._jobs.get(job.key):
            waiting.due = until
