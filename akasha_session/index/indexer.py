"""Bring the index up to date with the logs."""

import math
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from akasha_hookspecs import Log
from akasha_session.errors import AkashaError
from akasha_session.extensions import Extensions
from akasha_session.index.plan import Job, Plan, Planner
from akasha_session.index.report import IndexReport, OnProgress
from akasha_session.sources.homes import Home, Homes, SessionLog
from akasha_session.sources.journal import JOURNAL, Journal
from akasha_session.store import Backlog, Store, StoreReset
from akasha_session.store.reader import Known, SessionFilter

# These need the decoders and the rules of redaction, which load only if a log has changed.
if TYPE_CHECKING:
    from akasha_session.index.projection import Policy
    from akasha_session.sources.redactor import Redactor


class Indexer:
    """Index the logs of some homes. Any number of processes may do so in one store at once.

    A host's `injected_blocks` and the names of its redaction rules are kept in the index, so that a command
    run beside it does as the host does, or else leaves the logs alone. `options` make a `Memory` like ours.
    """

    def __init__(
        self,
        store: Store,
        homes: Homes,
        extensions: Extensions,
        injected_blocks: Sequence[str] | None,
        options: dict[str, object],
    ) -> None:
        self.store, self.homes = store, homes
        self._extensions, self._injected_blocks, self._options = extensions, injected_blocks, options

    def run(
        self,
        scope: str | None = None,
        session: str | None = None,
        *,
        seconds: float | None = None,
        progress: OnProgress | None = None,
        set_aside: Collection[str] = (),
        journal: bool = True,
    ) -> IndexReport:
        """Index everything, or a scope, or one session of it."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        tell = progress or (lambda _: None)

        def attempt() -> IndexReport:
            report = IndexReport()
            homes = [home for home in self.homes.current(report.errors) if journal or home.scope]
            which = SessionFilter(scope, session)
            # Only a sweep in the background may leave some of the work to other replicas.
            shared = seconds is not None and not scope
            backlog = self.store.backlog(scope, shared=shared) if journal and not session else None
            jobs = []
            for home in homes:
                if backlog and not home.scope:
                    jobs += self._prepare_backlog(backlog, set_aside, report, tell)
                else:
                    jobs += self._prepare(home, which, set_aside, report, tell)
            if jobs or self._extensions.given:
                self._ingest(jobs, report, deadline, tell)
            report.complete &= not (backlog and backlog.is_share)
            return report

        try:
            return attempt()
        except StoreReset as reset:
            report = attempt()
            report.warn(str(reset))
            return report

    def redactor(self, log: SessionLog | None = None, *, cut_blocks: bool = True) -> "Redactor":
        """Make the redactor for a host's `log`, or for the journal, which was redacted as it was written."""
        from akasha_session.redaction.injected import INJECTED_BLOCKS
        from akasha_session.sources.redactor import Redactor

        is_hosts = bool(log and log.home.scope)
        if is_hosts and (lacking := self.lacking_rules()):
            raise AkashaError(lacking)
        blocks = self._injected_blocks
        if blocks is None or (is_hosts and not self._reads_hosts()):
            blocks = self._setting("injected_blocks")
        tags = (INJECTED_BLOCKS if blocks is None else blocks) if cut_blocks else ()
        return Redactor(self._extensions.rules.values(), tags)

    def policy(self, log: SessionLog | None = None) -> "Policy":
        from akasha_session.index.projection import Policy

        return Policy(self.redactor(log), self.homes.excluded())

    def as_remembered(self, log: SessionLog) -> SessionLog:
        """Give a log that reads without what its session did in excluded projects."""
        from akasha_session.index.exclusion import Excluding

        may_have_visited = (
            log.home.scope and self.homes.excluded()
        )  # a journal's session stays where it began
        return log._replace(source=Excluding(log.source, self.excludes)) if may_have_visited else log

    def is_unwanted(self, log: SessionLog) -> bool:
        """Tell whether a log is that of a forgotten session, or began in an excluded project."""
        return bool(log.home.scope and self.store.tombstones.hides(log)) or self.excludes(log.header.cwd)

    def excludes(self, cwd: str | None) -> bool:
        from akasha_session.projects import is_within, locate, project_pattern

        excluded = self.homes.excluded() if cwd else []
        return bool(excluded) and is_within(locate(cwd).folders, list(map(project_pattern, excluded)))

    def _prepare_backlog(
        self, backlog: Backlog, set_aside: Collection[str], report: IndexReport, progress: OnProgress
    ) -> list[Job]:
        home, report.store_id = self.homes.journal, backlog.store_id
        planner = Planner(home, backlog.known, self.is_unwanted, report, progress)
        planner.add(home.source, (log for log in backlog.logs if log.path not in set_aside))
        return planner.plan().jobs

    def _prepare(
        self,
        home: Home,
        which: SessionFilter,
        set_aside: Collection[str],
        report: IndexReport,
        progress: OnProgress,
    ) -> list[Job]:
        scope, only = which.scope, which.id
        if scope and home.scope not in (None, scope):
            return []
        of_home = which._replace(root=home.root, scope=None if home.scope else scope)
        # Read before the scan, so that a session which another process adds meanwhile is not taken for gone.
        with self.store.read() as index:
            stamps = index.stamps(of_home, home.scope)
            report.store_id = index.setting("store_id") or ""
        errors_before, paths = len(report.errors), {stamp[0] for stamp in stamps}
        found = _one_log(home, scope, only, paths) if scope and only else _all_logs(home, scope, paths)
        logs = _listed(found, report)
        is_complete = not only and len(report.errors) == errors_before
        if only:
            report.errors += [f"{log.path} is set aside" for log in logs if log.path in set_aside]
        # Nearly all logs are as the index has them. The planner hears only of the rest.
        changed = [log for log in logs if not stamps.pop(log, None)]
        report.unchanged += (unchanged := len(logs) - len(changed))
        known = self._known([of_home], stamps.values()) if stamps else []
        planner = Planner(home, known, self.is_unwanted, report, progress)
        planner.add(home.source, [log for log in changed if log.path not in set_aside])
        if home.copies and is_complete:
            with self.store.read() as index:
                have_logs = set(index.ids(of_home)) - {each.id for each in known if each.id == each.host_id}
            planner.add(
                home.copies, _listed(home.copies.logs(besides={*have_logs, *planner.claimed()}), report)
            )

        def others(names: set[tuple[str, str]]) -> list[Known]:
            wanted = [(scope, id) for scope, id in names if unchanged and only in (None, id)]
            sessions = self._known([of_home._replace(scope=scope, id=id) for scope, id in wanted])
            return [each for each in sessions if each.path in paths]  # another process may have added some

        plan = planner.plan(others)
        plan.gone = [each for each in plan.gone if is_complete and _is_gone(home, each, set_aside)]
        plan.gone += self._left_behind(home, [job for job in plan.jobs if job.is_new])
        self._tidy(plan)
        report.pruned += len(plan.gone)
        return plan.jobs

    def _known(self, filters: list[SessionFilter], keys: Collection[int] | None = None) -> list[Known]:
        if not filters:
            return []
        with self.store.read() as index:
            return [session for which in filters for session in index.known(which, keys)]

    def _left_behind(self, home: Home, arrivals: list[Job]) -> list[Known]:
        """Find what the index has of some new logs from where they lay before their home was moved."""
        if not (arrivals and home.scope):
            return []
        with self.store.read() as index:
            namesakes = [
                index.known(SessionFilter(key=session.key))[0]
                for job in arrivals
                for session in index.sessions(SessionFilter(id=job.host_id, source=home.source.name))
                if session.root != home.root and session.created_ms == job.log.header.created_ms
            ]
        return [known for known in namesakes if not Path(known.path).exists()]

    def _tidy(self, plan: Plan) -> None:
        if plan.gone or plan.archive_toggled:
            with self.store.write() as index:
                index.drop([session.key for session in plan.gone])
                index.set_archived((not session.archived, session.key) for session in plan.archive_toggled)

    def _ingest(self, jobs: list[Job], report: IndexReport, deadline: float, progress: OnProgress) -> None:
        from akasha_session.index import partner

        self._save_settings()
        if any(job.log.home.scope for job in jobs) and (lacking := self.lacking_rules()):
            report.errors.append(lacking)
            jobs = [job for job in jobs if not job.log.home.scope]
        # Oldest first: text ids then follow time.
        jobs.sort(key=lambda job: job.log.header.created_ms)
        # A time limit means background work, which should leave the other cores to the host.
        may_share = deadline == math.inf and not self._extensions.given
        ours, theirs = partner.split(jobs) if may_share else (jobs, [])
        with partner.working_on(theirs, self._options) as their_report:
            from akasha_session.index.ingest import Ingest  # the partner loads it meanwhile

            ingest = Ingest(self.store, self.policy(), report)
            ingest.run(ours, deadline, progress)
            if done := their_report():
                report.add(done)
            else:
                ingest.run([job._replace(is_new=False) for job in theirs], deadline, progress)

    def _save_settings(self) -> None:
        """Keep the host's settings in the index, and begin it anew if a rule of redaction is new to it."""
        applied, rules = set(self._setting("rules") or ()), self._extensions.rules
        wanted: dict[str, object] = {"rules": sorted(applied.union(rules))}
        if self._injected_blocks is not None and (self._reads_hosts() or not self._holds_hosts()):
            wanted["injected_blocks"] = list(self._injected_blocks)
        if given := self._extensions.given_rules:
            wanted["given_rules"] = given
        if all(self._setting(name) == value for name, value in wanted.items()):
            return
        with self.store.write() as index:
            stale = [] if applied.issuperset(rules) else [each.key for each in index.known(SessionFilter())]
            index.drop(stale)
            for name, value in wanted.items():
                index.save_setting(name, value)
        if stale:
            self.store.scrub()
            raise StoreReset(
                f"the index is being redacted anew, by {', '.join(sorted(rules.keys() - applied))}"
            )

    def _reads_hosts(self) -> bool:
        return any(home.scope for home in self.homes.current())

    def _holds_hosts(self) -> bool:
        """Tell whether the index has a host's sessions. An app that shares it leaves their settings alone."""
        with self.store.read() as index:
            return index.has_other_root(JOURNAL)

    def lacking_rules(self) -> str:
        """Say which of a host's rules of redaction is not loaded here; "" if all are."""
        if lacking := sorted(set(self._setting("given_rules") or ()).difference(self._extensions.rules)):
            return (
                f"a host redacts its logs with the plugin {lacking[0]}, which is not loaded here, so they"
                " are not read: install it with an entry point or, if it is unwanted, delete the index"
            )
        return ""

    def _setting(self, name: str) -> list[str] | None:
        if not self.store.exists():
            return None

        def read() -> list[str] | None:
            with self.store.read() as index:
                value: list[str] | None = index.setting(name)
            return value

        try:
            return read()
        except StoreReset:  # its settings are in the index that took its place
            return read()


def _all_logs(home: Home, scope: str | None, known: Collection[str]) -> list[Log | OSError]:
    try:
        if scope and isinstance(home.source, Journal):
            return list(home.source.logs_of(None, scope))
        return list(home.source.logs_again(known))
    except OSError as error:
        return [error]


def _one_log(home: Home, scope: str, session: str, known: Collection[str]) -> list[Log | OSError]:
    """Find a session's log where its host puts it, unless the index has it from another folder."""
    found = home.source.find(session, scope)
    if (
        known
        and (path := Path(min(known))).exists()
        and (not found or Path(found.path).parent != path.parent)
    ):
        return (
            [] if home.copies and path.parent == home.copies.folder and not found else [found or Log.of(path)]
        )
    return [found] if found else []


def _listed(found: list[Log | OSError], report: IndexReport) -> list[Log]:
    report.errors += [f"cannot list {e.filename}: {e.strerror}" for e in found if isinstance(e, OSError)]
    return [log for log in found if isinstance(log, Log)]


def _is_gone(home: Home, session: Known, set_aside: Collection[str]) -> bool:
    """Tell a deleted log from one in a folder that this run was not told about, or cannot see."""
    return session.path not in set_aside and home.source.covers(session.path)
