"""Bring the sessions of other machines into this one's DSH home."""

import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from attrs import define

from akasha_session.atomic import replacing
from akasha_session.clock import Clock
from akasha_session.errors import InvalidInput
from akasha_session.landing import outcomes
from akasha_session.landing.merging import COMPRESSIONS, Merge, merge
from akasha_session.landing.outcomes import Stopped, fail_on_io_errors
from akasha_session.landing.repository import TIMEOUT_MS, Repository
from akasha_session.landing.screen import Screen
from akasha_session.landing.script import run_script
from akasha_session.landing.tree import Tree
from akasha_session.memory import Memory
from akasha_session.paths import checked_path, dsh_home_path, env_path
from akasha_session.sources.decode import loads
from akasha_session.sources.dsh.layout import DshHome

MAX_AGE_MS = 6 * 3600 * 1000
# A session left for one of these may well land next time, so that run must not be skipped.
_PASSING = frozenset({"open-in-host", "lock-unavailable", "changed", "mixed-root"})


@define(kw_only=True)
class Landing(Merge):
    """How a landing went. `detail` puts a failure's `reason` into words."""

    ok: bool = True
    reason: str | None = None
    detail: str | None = None
    exit: int = 0
    skipped: bool = False
    not_skipped_because: str | None = None
    repo_head_before: str | None = None
    repo_head_after: str | None = None
    duration_ms: int = 0


def land(
    repo: Path | str | None = None,
    *,
    dsh_home: Path | str | None = None,
    data_dir: Path | str | None = None,
    store: str | None = None,
    sessions_dir: Path | str | None = None,
    archive_dir: Path | str | None = None,
    script: Path | str | None = None,
    state_file: Path | str | None = None,
    compression: str | None = None,
    timeout_ms: float = TIMEOUT_MS,
    max_age_ms: float = MAX_AGE_MS,
    dry_run: bool = False,
    skip: bool = True,
    clock: Clock = time,
) -> Landing:
    """Pull a checkout and merge its sessions into the host's. Only a wrong argument raises.

    A dry run does not pull: it tells what would be merged from the checkout as it stands.
    """
    if compression not in (None, *COMPRESSIONS):
        raise InvalidInput(f"compression is {compression!r}, but must be one of {', '.join(COMPRESSIONS)}")
    if max_age_ms < 0:
        raise InvalidInput(f"max_age_ms is {max_age_ms}, but must not be negative")
    started = clock.monotonic()
    root = DshHome.locate(dsh_home)
    root = root._replace(
        sessions=checked_path("sessions_dir", sessions_dir) or root.sessions,
        archive=checked_path("archive_dir", archive_dir) or root.archive,
    )
    state_path = checked_path("state_file", state_file) or env_path("DSH_SESSIONS_LAND_STATE")
    memory = Memory(data_dir, dsh_home, store=store)
    run = _Run(
        root=root,
        screen=Screen(memory),
        script=checked_path("script", script) or env_path("DSH_SESSIONS_LAND_PS"),
        state_path=state_path or dsh_home_path(dsh_home) / "sessions-land.json",
        compression=compression,
        max_age_ms=max_age_ms if skip else None,
        clock=clock,
        result=Landing(),
    )
    result = run.result
    try:
        with memory:
            run.start(Repository(repo, root.sessions, timeout_ms), dry_run=dry_run)
    except (Stopped, OSError) as error:
        stop = Stopped.of(error)
        result.ok, result.reason, result.detail, result.exit = False, stop.reason, str(stop), stop.exit
    result.duration_ms = round((clock.monotonic() - started) * 1000)
    return result


class State(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True):
    schema_version: Literal[1]
    ok: bool
    repo_head: str | None
    local_count: int
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    sessions_dir: str | None = None  # only if it is not the home's own

    def save(self, path: Path) -> None:
        with replacing(path) as out:
            out.write(msgspec.json.encode(self) + b"\n")


def _load_state(path: Path) -> State | None:
    """Read the state; None if there is none that we can trust."""
    try:
        return msgspec.convert(loads(path.read_bytes()), State)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


def _why_not_skip(last: State | None, now: State, *, max_age_ms: float) -> str | None:
    """Give the reason to land again, as far as this machine can tell without asking the remote."""
    if last is None:
        return "no-state"
    age_ms = (now.at - last.at).total_seconds() * 1000
    reasons = {
        "last-run-incomplete": not last.ok,
        "clock-went-back": age_ms < 0,
        "state-too-old": age_ms >= max_age_ms,
        "head-moved": now.repo_head is None or now.repo_head != last.repo_head,
        "other-sessions-dir": now.sessions_dir != last.sessions_dir,
        "local-count-shrank": now.local_count < last.local_count,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


@define(kw_only=True)
class _Run:
    root: DshHome
    screen: Screen
    script: Path | None
    state_path: Path
    compression: str | None
    max_age_ms: float | None
    clock: Clock
    result: Landing

    def start(self, repository: Repository, *, dry_run: bool) -> None:
        result = self.result
        if self.script and not self.script.is_file():
            raise Stopped("ps-script-missing", f"there is no script {self.script}")
        with repository.claimed(), ExitStack() as stack:
            result.repo_head_before = result.repo_head_after = repository.commit_of()
            if dry_run:
                result.reason, incoming = "dry-run", repository.tree()
                if not self.script:
                    self._merge_tree(incoming, dry_run=True)
                return
            stack.push(lambda failure, *_: self._record(repository, failed=failure is not None))
            repository.tree()
            self._land(repository)

    def _land(self, repository: Repository) -> None:
        result = self.result
        why = result.not_skipped_because = self._why_not_skip()
        newest = failure = None
        # A script pulls for itself, so with one we fetch only to see whether we may skip.
        if not (why and self.script):
            try:
                newest = self._fetch(repository)
            except Stopped as stop:
                failure, why = stop, why or "upstream-unknown"
        if not (why or repository.contains(result.repo_head_before, newest)):
            why = "upstream-moved"
        result.not_skipped_because = why
        if why is None:
            result.skipped, result.reason = True, "skipped-unchanged"
        elif failure and failure.reason == "timeout":
            raise failure
        elif self.script:
            run_script(self.script, repository, self.root, result)
            repository.tree()
        else:
            # With no way to pull, what the checkout already holds is still worth having.
            self._merge(repository, newest)
            if failure:
                raise failure
            if not repository.sessions.is_dir():
                raise Stopped(outcomes.NO_SESSIONS, f"there is no {repository.sessions}: publish first")

    def _fetch(self, repository: Repository) -> str | None:
        if upstream := repository.upstream():
            return repository.fetch(upstream)
        if self.script:
            return None
        raise Stopped(outcomes.NO_UPSTREAM, f"the branch in {repository.path} has no upstream to pull")

    def _merge(self, repository: Repository, newest: str | None) -> None:
        repository.fast_forward(newest)
        self._merge_tree(repository.tree(), dry_run=False)
        fail_on_io_errors(self.result.left)

    def _merge_tree(self, incoming: Tree, *, dry_run: bool) -> None:
        merge(incoming, self.root, self.screen, self.result, compression=self.compression, dry_run=dry_run)

    def _why_not_skip(self) -> str | None:
        if self.max_age_ms is None:
            return "no-skip"
        return _why_not_skip(_load_state(self.state_path), self._state(ok=True), max_age_ms=self.max_age_ms)

    def _record(self, repository: Repository, *, failed: bool) -> None:
        result = self.result
        if result.skipped:
            return
        with suppress(Stopped):
            result.repo_head_after = repository.with_more_time().commit_of()
        is_complete = not (failed or any(left.reason in _PASSING for left in result.left))
        try:
            self._state(ok=is_complete).save(self.state_path)
        except OSError as error:
            result.warnings.append(f"cannot save the state in {self.state_path}: {error.strerror}")

    def _state(self, *, ok: bool) -> State:
        sessions, now = self.root.sessions, datetime.fromtimestamp(self.clock.time(), UTC)
        elsewhere = None if sessions == self.root.home / "sessions" else str(sessions)
        return State(1, ok, self.result.repo_head_after, len(Tree(sessions)), now, elsewhere)
