"""Bring the index up to date with the logs."""

import json
import math
import sqlite3
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from akasha_session.logs.locate import Root, log_in
from akasha_session.memory.forgetting import Tombstones
from akasha_session.memory.plan import Job, Known, Plan, known_sessions, make_plan
from akasha_session.memory.removal import drop_session
from akasha_session.memory.report import IndexReport, OnProgress
from akasha_session.memory.store import Store, StoreReset


class Indexer:
    """Index the logs under some roots. Any number of processes may do so in one store at once."""

    def __init__(
        self,
        store: Store,
        roots: Sequence[Root],
        tombstones: Tombstones,
        injected_blocks: Sequence[str] | None,
    ) -> None:
        self._store = store
        self.roots = roots
        self._tombstones = tombstones
        self._injected_blocks = injected_blocks

    def run(
        self,
        only: tuple[str, str] | None = None,
        *,
        seconds: float | None = None,
        progress: OnProgress | None = None,
        set_aside: Collection[str] = (),
    ) -> IndexReport:
        """Index everything, or `only` the session with this scope and id."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        tell = progress or (lambda _: None)

        def attempt() -> IndexReport:
            report = IndexReport()
            jobs = [job for root in self.roots for job in self._prepare(root, only, set_aside, report, tell)]
            if jobs:
                self._ingest(jobs, report, deadline, tell)
            return report

        try:
            return attempt()
        except StoreReset as reset:
            report = attempt()
            report.warn(str(reset))
            return report

    def _prepare(
        self,
        root: Root,
        only: tuple[str, str] | None,
        set_aside: Collection[str],
        report: IndexReport,
        progress: OnProgress,
    ) -> list[Job]:
        # Read before the scan, so that a session which another process adds meanwhile is not taken for gone.
        with self._store.read() as db:
            known = known_sessions(db, root, only)
            report.store_id = _setting(db, "store_id") or ""
        if only:
            log = root.find(*only) or (log_in(Path(known[0].path).parent) if known else None)
            logs, scan_errors = [log] if log else [], []
        else:
            scan = root.scan()
            logs, scan_errors = scan.logs, scan.errors
        report.errors += scan_errors
        if only:
            report.errors += [f"{log.path} is set aside" for log in logs if log.path in set_aside]
        logs = [log for log in logs if log.path not in set_aside]
        plan = make_plan(root, logs, known, self._tombstones, report, progress)
        may_prune = not only and not scan_errors and root.sessions.is_dir()
        plan.gone = [session for session in plan.gone if may_prune and _is_gone(root, session, set_aside)]
        self._tidy(plan)
        report.pruned += len(plan.gone)
        return plan.jobs

    def _tidy(self, plan: Plan) -> None:
        for session in plan.gone:
            with self._store.write() as db:
                drop_session(db, session.key)
        if plan.archive_toggled:
            flags = [(not session.archived, session.key) for session in plan.archive_toggled]
            with self._store.write() as db:
                db.executemany("UPDATE sessions SET archived = ? WHERE key = ?", flags)

    def _ingest(self, jobs: list[Job], report: IndexReport, deadline: float, progress: OnProgress) -> None:
        # The decoders load only if a log changed.
        from akasha_session.memory import partner
        from akasha_session.memory.ingest import Ingest

        blocks = self.blocks_in_force()
        ingest = Ingest(self._store, blocks, report)
        # Oldest first: text ids then follow time, which search relies on for very common words.
        jobs.sort(key=lambda job: job.header.created_at)
        # A time limit means background work, which should leave the other cores to the host.
        ours, theirs = partner.split(jobs) if deadline == math.inf else (jobs, [])
        if not theirs:
            ingest.run(ours, deadline, progress)
            return
        with partner.working_on(theirs, self._store.path.parent, blocks) as their_report:
            ingest.run(ours, deadline, progress)
            if done := their_report():
                report.add(done)
            else:
                ingest.run([job._replace(is_new=False) for job in theirs], deadline, progress)

    def blocks_in_force(self) -> Sequence[str]:
        """Keep a host's own list in the index, so that a command run beside it cuts the same blocks."""
        stored = stored_blocks(self._store)
        if self._injected_blocks is None or list(self._injected_blocks) == stored:
            return stored
        with self._store.write() as db:
            db.execute(
                "REPLACE INTO settings VALUES ('injected_blocks', ?)", (json.dumps(self._injected_blocks),)
            )
        return self._injected_blocks


def stored_blocks(store: Store) -> list[str]:
    """Give the injected blocks that a host has left in the index, else the default ones."""
    from akasha_session.redaction.injected import INJECTED_BLOCKS  # a search needs no redaction loaded

    with store.read() as db:
        saved = _setting(db, "injected_blocks")
    return list(json.loads(saved) if saved else INJECTED_BLOCKS)


def _setting(db: sqlite3.Connection, name: str) -> str | None:
    return next(
        (value for (value,) in db.execute("SELECT value FROM settings WHERE name = ?", (name,))), None
    )


def _is_gone(root: Root, session: Known, set_aside: Collection[str]) -> bool:
    """Tell a deleted log from one in an archive folder that this run was not told about, or cannot see."""
    scanned = (top for top in root.tops if Path(session.path).is_relative_to(top))
    return session.path not in set_aside and (not session.archived or any(top.is_dir() for top in scanned))
