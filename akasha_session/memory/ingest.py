"""Read changed logs into the store.

This thread decodes and projects one batch while another has SQLite write the last, which needs no GIL.
"""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import msgspec

from akasha_session.errors import StoreError
from akasha_session.logs.names import project_key
from akasha_session.logs.reader import LogReader, open_log
from akasha_session.logs.rows import NEWEST_VERSION
from akasha_session.memory.forgetting import Tombstones
from akasha_session.memory.plan import Job
from akasha_session.memory.projection import Projection
from akasha_session.memory.records import Cursor, Update
from akasha_session.memory.report import IndexReport, OnProgress, Progress
from akasha_session.memory.segmenter import Segmenter
from akasha_session.memory.store import Store
from akasha_session.memory.writer import Written, write_updates
from akasha_session.redaction.injected import BlockCutter

_BATCH_CHARS = 3 << 20
_CHARS_A_ROW = 50  # what a row weighs in a batch, besides its text


class Ingest:
    """Index some logs, adding to `report`."""

    def __init__(self, store: Store, injected_blocks: Sequence[str], report: IndexReport) -> None:
        self._store = store
        self._tombstones = Tombstones(store.path.parent)
        self._blocks = BlockCutter(injected_blocks)
        self._report = report
        self._batch: list[Update] = []
        self._weight = 0
        self._writing: Future[Written] | None = None
        self._overtaken: set[str] = set()

    def run(self, jobs: Sequence[Job], deadline: float, progress: OnProgress) -> None:
        """Index the logs. Where another process got ahead of us in one, go on from where it stands."""
        while jobs and self._report.complete:
            self._pass(jobs, deadline, progress)
            jobs = [job._replace(is_new=False) for job in jobs if job.log.path in self._overtaken]
            self._overtaken.clear()

    def _pass(self, jobs: Sequence[Job], deadline: float, progress: OnProgress) -> None:
        with ThreadPoolExecutor(1, "akasha-store") as writer:
            for update in self._updates(jobs, progress):
                self._batch.append(update)
                if self._weight >= _BATCH_CHARS:
                    self._collect()
                    try:
                        self._writing = writer.submit(self._write, self._batch)
                    except RuntimeError:  # the interpreter is exiting
                        self._count(self._write(self._batch))
                    self._batch, self._weight = [], 0
                    if time.monotonic() > deadline:
                        self._report.complete = False
                        break
            self._collect()
        if self._batch:
            self._count(self._write(self._batch))
            self._batch, self._weight = [], 0

    def _updates(self, jobs: Sequence[Job], progress: OnProgress) -> Iterator[Update]:
        done, total = 0, sum(job.log.size for job in jobs)
        for job in jobs:
            progress(Progress(job.log.path, done, total))
            try:
                with open_log(job.log.path) as file:
                    for update in self._read(job, file):
                        yield update
                        progress(Progress(job.log.path, done + min(file.tell(), job.log.size), total))
            except StoreError:
                raise
            except Exception as error:  # one bad log must not hide another
                self._report.errors.append(f"cannot index {job.log.path}: {error!r}")
            done += job.log.size

    def _read(self, job: Job, file: BinaryIO) -> Iterator[Update]:
        revision, cursor = self._resume(job)
        afresh = not cursor.fingerprint.matches(file)
        if afresh:
            cursor = Cursor()
        segmenter = Segmenter(cursor, f"{job.root}\0{job.scope}", job.header.id)
        projection = Projection(job.header, cursor, segmenter, self._blocks)
        reader = LogReader(file, cursor.position)
        reader.parse_fails, reader.frame_fails = lost_before = cursor.parse_fails, cursor.frame_fails
        known_before = len(cursor.unknown_types)

        def checkpoint(*, at_end: bool) -> Update:
            nonlocal revision, afresh
            cursor.position = reader.position
            cursor.parse_fails, cursor.frame_fails = reader.parse_fails, reader.frame_fails
            cursor.fingerprint = cursor.fingerprint.extended(file, reader.position.end)
            self._weight += segmenter.chars
            columns = _columns(job, cursor, at_end, reader.corrupt_end)
            rows = segmenter.take()
            update = Update(columns, revision, afresh, msgspec.msgpack.encode(cursor), rows)
            revision, afresh = str(columns["revision"]), False
            return update

        for rows in reader:
            projection.feed(rows)
            self._weight += _CHARS_A_ROW * len(rows)
            if self._weight + segmenter.chars >= _BATCH_CHARS:
                yield checkpoint(at_end=False)
                if job.log.path in self._overtaken:
                    return
        self._report.indexed += 1
        lost = reader.parse_fails - lost_before[0], reader.frame_fails + reader.corrupt_end - lost_before[1]
        self._report_oddities(job, *lost, cursor.unknown_types[known_before:], is_new=job.is_new)
        yield checkpoint(at_end=True)

    def _resume(self, job: Job) -> tuple[str | None, Cursor]:
        if job.is_new:
            return None, Cursor()
        with self._store.read() as db:
            row = db.execute(
                """SELECT revision, state FROM sessions JOIN cursors ON session = key
                   WHERE root = ? AND scope = ? AND id = ?""",
                (job.root, job.scope, job.header.id),
            ).fetchone()
        return (row[0], msgspec.msgpack.decode(row[1], type=Cursor)) if row else (None, Cursor())

    def _report_oddities(self, job: Job, rows: int, frames: int, unknown: list[str], *, is_new: bool) -> None:
        report = self._report
        report.parse_fails += rows
        report.frame_fails += frames
        if rows or frames:
            report.warn(f"{job.log.path} is damaged: {frames} frame(s) and {rows} line(s) could not be read")
        if is_new and job.header.version > NEWEST_VERSION:
            report.warn(
                f"log format v{job.header.version} is newer than v{NEWEST_VERSION}: read what is known"
            )
        for row_type in unknown:
            report.warn(f"skipped rows of the unknown type {row_type!r}")

    def _write(self, batch: list[Update]) -> Written:
        with self._store.write() as db:
            # Checked again here, as a session may be forgotten while its log is being read.
            kept = [
                u for u in batch if not self._tombstones.has(str(u.session["root"]), str(u.session["id"]))
            ]
            return write_updates(db, kept)

    def _collect(self) -> None:
        if self._writing:
            self._count(self._writing.result())
            self._writing = None

    def _count(self, written: Written) -> None:
        self._report.added += written.added
        self._report.skipped += written.copies
        self._overtaken |= written.overtaken


def _columns(job: Job, cursor: Cursor, at_end: bool, corrupt_end: bool) -> dict[str, object]:
    header = job.header
    return {
        "root": job.root,
        "scope": job.scope,
        "id": header.id,
        "path": job.log.path,
        "version": header.version,
        "cwd": header.cwd,
        "project": project_key(header.cwd),
        "parent": header.parent_session,
        "subagent": header.origin == "subagent",
        "archived": job.archived,
        "created_ms": header.created_at,
        **msgspec.structs.asdict(cursor.totals),
        "last_time_ms": cursor.totals.last_time_ms or header.created_at,
        "parse_fails": cursor.parse_fails,
        "frame_fails": cursor.frame_fails + corrupt_end,
        "size": job.log.size if at_end else -1,
        "mtime_ns": job.log.mtime_ns,
        "revision": f"{cursor.position.offset}.{cursor.position.skip}.{cursor.fingerprint.whole:08x}",
    }
