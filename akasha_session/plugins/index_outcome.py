"""Judge how an indexing job went, and put that into observations."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from akasha_session.plugins.index_job import Reply
from akasha_session.plugins.index_queue import Job
from akasha_session.signals import Signals

#: The waits for a host that writes its log a little after the event.
RETRY_SECONDS = (0.05, 0.25, 1.0, 5.0)
_SLOW_MS = 1500
_MAX_MESSAGES = 5

#: "early": the log is missing or short, and worth another look. "short": it stayed so.
Verdict = Literal["done", "unfinished", "early", "short", "failed"]


def judge(job: Job, reply: Reply) -> Verdict:
    is_one_session = bool(job.key[1])
    if not reply.report or (is_one_session and reply.report.errors):
        return "failed"
    if not reply.report.complete:
        return "unfinished"
    if job.wanted_seq is not None and (reply.last_seq is None or reply.last_seq < job.wanted_seq):
        return "early" if job.retries < len(RETRY_SECONDS) else "short"
    return "done"


def announce(
    signals: Signals, job: Job, reply: Reply, verdict: Verdict, *, ms: float, lag: float, via: str
) -> None:
    scope, session = job.key
    emit: Callable[..., None] = partial(signals.emit, session=session, scope=scope, trigger=job.trigger)
    report, totals = reply.report, reply.totals
    if problems := report.errors if report else [reply.error or ""]:
        emit("session-index-error", message="; ".join(problems[:_MAX_MESSAGES]))
    if report and totals:
        counts = {"sessions": totals.sessions, "segments": totals.segments}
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
        elif verdict == "done":
            emit("session-index-skip", reason="unchanged", **counts)
    if verdict == "short":
        emit("session-index-skip", reason="log-missing" if reply.last_seq is None else "log-short")
    if ms > _SLOW_MS:
        emit("session-index-slow", ms=ms)
    if job.after_compaction and verdict not in ("unfinished", "early"):
        emit("session-compact", indexed=verdict == "done")
