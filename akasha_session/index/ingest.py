"""Read changed logs into the store, a batch at a time."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import msgspec

from akasha_hookspecs import Reading
from akasha_hookspecs.history import Event, Result
from akasha_session.errors import StoreError
from akasha_session.index.cursor import Cursor
from akasha_session.index.plan import Job
from akasha_session.index.projection import Policy, Projection
from akasha_session.index.report import IndexReport, OnProgress, Progress
from akasha_session.store import Store
from akasha_session.store.reader import SessionFilter
from akasha_session.store.records import Update

_BATCH_CHARS = 3 << 20
_MOST_BATCH_CHARS = 5 << 20
_GATHERED_EVENTS, _GATHERED_RUNS = 256, 64  # runs are counted too, since one event may be huge
_GATHERED_CHARS = 1 << 20  # a short row may bring in a long text from another file
_CHARS_AN_EVENT = 50  # what an event weighs in a batch, besides its text


class _Step(NamedTuple):
    """An update, and the events that it adds to the session's copy, from the number `first_event` on."""

    job: Job
    update: Update
    first_event: int
    events: list[Event]
    ends_log: bool


class Ingest:
    """Index some logs, adding to `report`."""

    def __init__(self, store: Store, policy: Policy, report: IndexReport) -> None:
        self._store = store
        self._policy = policy
        self._report = report
        self._weight = 0
        self._overtaken: set[str] = set()

    def run(self, jobs: Sequence[Job], deadline: float, progress: OnProgress) -> None:
        """Index the logs. Where another process got ahead of us in one, go on from where it stands."""
        while jobs and self._report.complete:
            self._pass(jobs, deadline, progress)
            jobs = [job._replace(is_new=False) for job in jobs if job.log.log.path in self._overtaken]
            self._overtaken.clear()

    def _pass(self, jobs: Sequence[Job], deadline: float, progress: OnProgress) -> None:
        batch = []
        for step in self._steps(jobs, progress):
            batch.append(step)
            if not step.ends_log or self._is_due(self._weight):
                self._write(batch)
                batch = []
                if time.monotonic() > deadline:
                    self._report.complete = False
                    break
        if batch:
            self._write(batch)

    def _is_due(self, weight: int) -> bool:
        """Tell whether to write a batch now. While another process writes, it is better to read on."""
        return weight >= _MOST_BATCH_CHARS or (weight >= _BATCH_CHARS and not self._store.is_being_written())

    def _steps(self, jobs: Sequence[Job], progress: OnProgress) -> Iterator[_Step]:
        done, total = 0, sum(job.log.log.size for job in jobs)
        for job in jobs:
            path, size = job.log.log[:2]
            progress(Progress(path, done, total))
            try:
                revision, cursor = self._resume(job)
                with job.log.read(cursor.bookmark) as reading:
                    for step in self._read(job, reading, revision, cursor if reading.resumed else Cursor()):
                        yield step
                        progress(Progress(path, done + min(reading.progress, size), total))
            except StoreError:
                raise
            except Exception as error:  # one bad log must not hide another
                self._report.errors.append(f"cannot index {path}: {error!r}")
            done += size

    def _read(self, job: Job, reading: Reading, revision: str | None, cursor: Cursor) -> Iterator[_Step]:
        projection, afresh = Projection(job.log, cursor, self._policy), not reading.resumed
        segmenter, needs_copy = projection.segmenter, job.log.home.copies not in (None, job.log.source)
        lost_before, warned_before = (reading.lost_lines, reading.lost_frames), cursor.warnings
        kept: list[Event] = []

        def checkpoint(*, at_end: bool) -> _Step:
            nonlocal revision, afresh, kept
            cursor.bookmark = reading.bookmark()
            self._weight += segmenter.chars
            rows, state = segmenter.take(), msgspec.msgpack.encode(cursor)
            columns = _columns(job, cursor, reading, at_end)
            # Made of the content, so that two processes which have read as far agree on it.
            columns["revision"] = latest = f"{cursor.next_event}.{crc32(state):08x}"
            update = Update(columns, revision, afresh, state, rows)
            step = _Step(job, update, cursor.next_event - len(kept), kept, at_end)
            revision, afresh, kept = latest, False, []
            return step

        for events in _gathered(reading):
            cleaned = projection.feed(events)
            if needs_copy:
                kept += cleaned
            self._weight += _CHARS_AN_EVENT * len(events)
            if self._is_due(self._weight + segmenter.chars):
                yield checkpoint(at_end=False)
                if job.log.log.path in self._overtaken:
                    return
        self._report.indexed += 1
        self._report_damage(job, reading.lost_lines - lost_before[0], reading.lost_frames - lost_before[1])
        cursor.warnings = list(map(self._policy.redactor.text, reading.warnings))
        for warning in cursor.warnings:
            if warning not in warned_before:
                self._report.warn(warning)
        yield checkpoint(at_end=True)

    def _resume(self, job: Job) -> tuple[str | None, Cursor]:
        if job.is_new:
            return None, Cursor()
        with self._store.read() as index:
            saved = index.cursor(SessionFilter(job.log.scope, job.log.header.id, root=job.log.home.root))
        return (saved[0], msgspec.msgpack.decode(saved[1], type=Cursor)) if saved else (None, Cursor())

    def _report_damage(self, job: Job, lines: int, frames: int) -> None:
        report = self._report
        report.parse_fails += lines
        report.frame_fails += frames
        if lines or frames:
            report.warn(
                f"{job.log.log.path} is damaged: {frames} frame(s) and {lines} line(s) could not be read"
            )

    def _write(self, batch: list[_Step]) -> None:
        # Not in a thread: that would hold the store's lock twice as long, waiting for the GIL.
        with self._store.write() as index:
            steps = [step for step in batch if not self._was_forgotten(step.job)]
            written = index.apply([step.update for step in steps])
            for place, (job, update, first_event, events, _) in enumerate(steps):
                if place in written.overtaken:
                    self._overtaken.add(job.log.log.path)
                # Under the store's lock, so that the copy has each event once and is never behind the index.
                elif events and (copies := job.log.home.copies):
                    copies.add(
                        job.log.header._replace(title=str(update.session["title"])), first_event, events
                    )
        self._weight = 0
        self._report.added += written.added
        self._report.skipped += written.copies

    def _was_forgotten(self, job: Job) -> bool:
        """Ask again at the last moment, as a session may be forgotten while its log is being read."""
        tombstones, log = self._store.tombstones, job.log
        if log.home.scope:
            return tombstones.has_id(log.home.root, job.host_id)
        return tombstones.ends_reading(log.scope, job.host_id, job.planned_ns)


def _gathered(reading: Reading) -> Iterator[list[Event]]:
    """Join short runs of events: each kind of work is quicker when it is done for many in a row."""
    events: list[Event] = []
    chars = 0
    for count, run in enumerate(reading, 1):
        events += run
        chars += sum([len(event.text) for event in run if type(event) is Result])
        if len(events) >= _GATHERED_EVENTS or chars >= _GATHERED_CHARS or not count % _GATHERED_RUNS:
            yield events
            events, chars = [], 0
    yield events


def _columns(job: Job, cursor: Cursor, reading: Reading, at_end: bool) -> dict[str, object]:
    home, _, log, header = job.log
    return {
        "root": home.root,
        "source": home.source.name,
        "scope": job.log.scope,
        "id": header.id,
        "host_id": job.host_id,
        "path": log.path,
        "version": header.version,
        "parent": header.parent,
        "subagent": int(header.subagent),
        "archived": int(job.archived),
        "created_ms": header.created_ms,
        **msgspec.structs.asdict(cursor.columns),
        "last_time_ms": cursor.columns.last_time_ms or header.created_ms,
        "parse_fails": reading.lost_lines,
        "frame_fails": reading.lost_frames,
        "size": log.size if at_end else -1,
        "mtime_ns": log.mtime_ns,
    }
