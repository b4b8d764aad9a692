"""Send this machine's sessions to the repository that the others land from."""

from collections.abc import Callable
from pathlib import Path

from attrs import Factory, define

from akasha_session.landing import committing, outcomes
from akasha_session.landing.copying import (
    Copy,
    name_of,
    plan_addition,
    plan_extension,
    plan_migration,
)
from akasha_session.landing.outcomes import Leave, Left, Stopped, fail_on_io_errors
from akasha_session.landing.repository import TIMEOUT_MS, Repository, Upstream
from akasha_session.landing.tree import Folder, Tree
from akasha_session.paths import checked_path, data_dir_path
from akasha_session.redaction import redact
from akasha_session.sources.dsh.layout import DshHome
from akasha_session.store.tombstones import FileTombstones


@define(kw_only=True)
class Publication:
    """What a publication sends, or sent. `remote` is the address pushed to, less any credentials."""

    ok: bool = True
    reason: str | None = None
    detail: str | None = None
    exit: int = 0
    remote: str | None = None
    added: list[str] = Factory(list)
    extended: list[str] = Factory(list)
    left: list[Left] = Factory(list)
    pushed: bool = False


def publish(
    repo: Path | str | None = None,
    *,
    confirm: Callable[[Publication], bool],
    dsh_home: Path | str | None = None,
    data_dir: Path | str | None = None,
    sessions_dir: Path | str | None = None,
    timeout_ms: float = TIMEOUT_MS,
    dry_run: bool = False,
) -> Publication:
    """Copy logs into a checkout, commit them and push. Only a wrong argument raises.

    Logs go unredacted, so nothing is copied until `confirm` has seen the plan and returned true.
    """
    root, tombstones = DshHome.locate(dsh_home), FileTombstones(data_dir_path(data_dir))
    sessions = checked_path("sessions_dir", sessions_dir, must_exist=True) or root.sessions
    result = Publication()
    try:
        repository = Repository(repo, sessions, timeout_ms)
        with repository.claimed():
            upstream = _destination(repository, result)
            newest = None if dry_run else _pull(repository, upstream)
            plan = _plan(Tree(sessions), repository, result, lambda id: tombstones.has_log(root.key, id))
            if dry_run:
                result.reason = "dry-run"
            elif plan or repository.commit_of() != newest:
                if not confirm(result):
                    raise Stopped("not-confirmed", f"nothing was sent to {result.remote}")
                _send(repository, upstream, plan)
                result.pushed = True
            fail_on_io_errors(result.left)
    except (Stopped, OSError) as error:
        stop = Stopped.of(error)
        result.ok, result.reason, result.detail, result.exit = False, stop.reason, str(stop), stop.exit
        if not result.pushed:
            result.added, result.extended = [], []
    return result


def _destination(repository: Repository, result: Publication) -> Upstream:
    """Choose the branch's upstream, or else the only remote that there is."""
    upstream = repository.upstream()
    if upstream is None:
        remotes, branch = repository.git("remote").split(), repository.branch()
        if len(remotes) != 1 or not branch:
            raise Stopped(outcomes.NO_UPSTREAM, f"the branch in {repository.path} has no upstream to push to")
        upstream = Upstream(remotes[0], branch)
    addresses = repository.git("remote", "get-url", "--push", "--all", upstream.remote)
    result.remote = redact(", ".join(addresses.splitlines()))
    return upstream


def _pull(repository: Repository, upstream: Upstream) -> str | None:
    newest = repository.fetch(upstream)
    repository.fast_forward(newest)
    return newest


def _plan(
    local: Tree, repository: Repository, result: Publication, is_forgotten: Callable[[str], bool]
) -> dict[str, Copy | None]:
    """Give the paths to commit, each with the copy that makes it; None if an interrupted run made it."""
    theirs, uncommitted = repository.tree(), committing.uncommitted(repository)
    plan: dict[str, Copy | None] = {}
    kept_back = _kept_back(local, repository)
    result.left += local.links
    for folder in local:
        twin = theirs.twin_of(folder)
        try:
            if is_forgotten(folder.session):
                raise Leave("forgotten", "you had this session forgotten")
            if folder.path in kept_back:
                raise Leave("ignored", "the checkout's ignore rules name its folder")
            step = _step(folder, twin, theirs)
        except (Leave, OSError) as error:
            result.left.append(Left.because(folder.session, error))
            continue
        copy = step if isinstance(step, Copy) else None
        path = (step.path if isinstance(step, Copy) else step).relative_to(repository.path).as_posix()
        if copy or path in uncommitted:
            plan[path] = copy
            (result.extended if twin and copy else result.added).append(folder.session)
    return plan


def _kept_back(local: Tree, repository: Repository) -> set[Path]:
    """Find the folders that the user told git to ignore. A rule for a kind of file keeps no log back."""
    places = {log: f"sessions/{log.parent.relative_to(local.root).as_posix()}/" for log in local.logs()}
    # Git refuses to look past a link, and no log is copied through one.
    top = repository.path
    places = {log: place for log, place in places.items() if (top / place).resolve() == top / place}
    ignored = repository.ignored(path for log, place in places.items() for path in (place, place + log.name))
    return {log.parent for log, place in places.items() if {place, place + log.name} <= ignored}


def _step(folder: Folder, twin: Folder | None, theirs: Tree) -> Copy | Path:
    """Give the copy to make, or the checkout's log if it is the same already."""
    if folder.path.name.lower().rstrip(".") == ".git":
        raise Leave("invalid", f"git cannot store a folder named {folder.path.name}")
    if twin is None:
        return plan_addition(folder, theirs, compressed=name_of(folder.log()).compressed)
    step = plan_migration(folder, twin) or plan_extension(folder.log(), twin)
    if step == "shorter":
        raise Leave("behind", "the repository has more of this session: land it first")
    return step if isinstance(step, Copy) else twin.log()


def _send(repository: Repository, upstream: Upstream, plan: dict[str, Copy | None]) -> None:
    if all(path.endswith(".zstd") for path in plan):
        # Git would spend most of its time trying to shrink what is compressed already.
        repository.settings += ["core.compression=0", "pack.window=0"]
    with committing.transaction(repository) as written:
        if plan:
            committing.switch_conversions_off(repository, plan, written)
            for path, copy in plan.items():
                try:
                    if copy:
                        copy.write()
                except Leave as error:
                    raise Stopped(error.reason, f"{error}: publish again") from error
                written.append(path)
            committing.commit(repository, written, f"Publish {len(plan)} session(s)")
        target = f"HEAD:refs/heads/{upstream.branch}"
        repository.git("push", "--quiet", "--set-upstream", upstream.remote, target, failure="push-failed")
