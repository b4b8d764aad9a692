"""Send this machine's sessions to the repository that the others land from."""

from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from attrs import Factory, define

from akasha_session.landing import committing, outcomes
from akasha_session.landing.copying import (
    Content,
    Copy,
    log_name,
    plan_addition,
    plan_extension,
    plan_migration,
)
from akasha_session.landing.outcomes import Leave, Left, Stopped, fail_on_io_errors
from akasha_session.landing.repository import TIMEOUT_MS, Repository, Upstream
from akasha_session.landing.screen import Screen
from akasha_session.landing.tree import Folder, Tree
from akasha_session.memory import Memory
from akasha_session.paths import checked_path, plain_path, real_path
from akasha_session.redaction import redact
from akasha_session.sources.dsh.layout import DshHome, parse_log_name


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


@define
class _Plan:
    #: The paths to commit, each with the copy that makes it; None if an interrupted run made it.
    copies: dict[str, Copy | None] = Factory(dict)
    #: Those of the paths that may go only encrypted.
    with_secrets: list[str] = Factory(list)


def publish(
    repo: Path | str | None = None,
    *,
    confirm: Callable[[Publication], bool],
    dsh_home: Path | str | None = None,
    data_dir: Path | str | None = None,
    store: str | None = None,
    sessions_dir: Path | str | None = None,
    allow: Collection[str] = (),
    timeout_ms: float = TIMEOUT_MS,
    dry_run: bool = False,
) -> Publication:
    """Copy logs into a checkout, commit them and push. Only a wrong argument raises.

    A log that holds a secret is left, unless the repository encrypts it or `allow` has its session's id.
    The others go unredacted, so nothing is copied until `confirm` has seen the plan and returned true.
    """
    root, memory = DshHome.locate(dsh_home), Memory(data_dir, dsh_home, store=store)
    screen = Screen(memory, {allow} if isinstance(allow, str) else set(allow))
    sessions = checked_path("sessions_dir", sessions_dir, must_exist=True) or root.sessions
    result = Publication()
    try:
        repository = Repository(repo, sessions, timeout_ms)
        with memory, repository.claimed():
            upstream = _destination(repository, result)
            newest = None if dry_run else _pull(repository, upstream)
            _screen_unpushed(repository, upstream, screen, dry_run=dry_run)
            plan = _plan(Tree(sessions), repository, screen, result)
            if dry_run:
                result.reason = "dry-run"
            elif plan.copies or repository.commit_of() != newest:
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


def _screen_unpushed(repository: Repository, upstream: Upstream, screen: Screen, *, dry_run: bool) -> None:
    """Keep earlier commits from taking along a log that may not go. A push sends a file's history too."""
    commits = committing.unpushed(repository, upstream)
    for commit, path in ((commit, path) for commit, paths in commits.items() for path in paths):
        try:
            _screen_committed(repository, screen, commit, PurePosixPath(path))
        except Leave as error:
            if not dry_run and committing.take_back(repository, commits):
                return
            problem = f"commit {commit[:12]} in {repository.path} is not pushed yet, and has {path}: {error}"
            advice = "Publishing undoes such commits if all are its own; else take that one out with git"
            raise Stopped("unpushed-commit", f"{problem}. {advice}") from error


def _screen_committed(repository: Repository, screen: Screen, commit: str, path: PurePosixPath) -> None:
    if path.parts[0] != "sessions" or not parse_log_name(path.name):
        return
    with TemporaryDirectory() as scratch:
        log = Path(scratch, path.parent.name, path.name)
        log.parent.mkdir()
        log.write_bytes(repository.output("cat-file", "--filters", f"{commit}:{path}"))
        folder = Folder.read(log.parent)
        screen.refuse_forgotten(folder)
        is_plain = committing.is_stored_as_it_is(repository, commit, str(path), log)
        if folder.session in screen.allowed or (not is_plain and repository.encrypts(str(path))):
            return
        content = Content.read(log)
        if content.torn_end():
            raise Leave("damaged", "its end is torn, and cannot be checked for secrets")
        if why := screen.why_secret(content):
            raise Leave("secret", why)


def _plan(local: Tree, repository: Repository, screen: Screen, result: Publication) -> _Plan:
    theirs, uncommitted = repository.tree(), committing.uncommitted(repository)
    plan, kept_back = _Plan(), _kept_back(local, repository)
    result.left += local.links
    for folder in local:
        twin = theirs.twin_of(folder)
        try:
            screen.refuse_forgotten(folder)
            if folder.path in kept_back:
                raise Leave("ignored", "the checkout's ignore rules name its folder")
            step = _step(folder, twin, theirs)
            copy = step if isinstance(step, Copy) else None
            path = f"sessions/{theirs.place_of(step.path if isinstance(step, Copy) else step)}"
            if not copy and path not in uncommitted:
                continue
            content = copy.content if copy else Content.read(repository.path / path)
            if folder.session not in screen.allowed and (why := screen.why_secret(content)):
                if not repository.encrypts(path):
                    raise Leave("secret", why)
                plan.with_secrets.append(path)
        except (Leave, OSError) as error:
            result.left.append(Left.because(folder.session, error))
            continue
        (result.extended if twin and copy else result.added).append(folder.session)
        if twin and not copy and content.torn_end():  # which was not screened, so write the log without it
            copy = Copy(content, twin, log_name(content.path))
        plan.copies[path] = copy
    return plan


def _kept_back(local: Tree, repository: Repository) -> set[Path]:
    """Find the folders that the user told git to ignore. A rule for a kind of file keeps no log back."""
    places = {log: f"sessions/{local.place_of(log.parent)}/" for log in local.logs()}
    # Git refuses to look past a link, and no log is copied through one.
    top = plain_path(repository.path)
    places = {log: place for log, place in places.items() if real_path(top / place) == top / place}
    ignored = repository.ignored(path for log, place in places.items() for path in (place, place + log.name))
    return {log.parent for log, place in places.items() if {place, place + log.name} <= ignored}


def _step(folder: Folder, twin: Folder | None, theirs: Tree) -> Copy | Path:
    """Give the copy to make, or the checkout's log if it is the same already."""
    if folder.path.name.lower().rstrip(".") == ".git":
        raise Leave("invalid", f"git cannot store a folder named {folder.path.name}")
    if twin is None:
        return plan_addition(folder, theirs, compressed=log_name(folder.log()).compressed)
    step = plan_migration(folder, twin) or plan_extension(folder.log(), twin)
    if step == "shorter":
        raise Leave("behind", "the repository has more of this session: land it first")
    return step if isinstance(step, Copy) else twin.log()


def _send(repository: Repository, upstream: Upstream, plan: _Plan) -> None:
    if all(path.endswith(".zstd") for path in plan.copies):
        # Git would spend most of its time trying to shrink what is compressed already.
        repository.settings += ["core.compression=0", "pack.window=0"]
    with committing.transaction(repository) as written:
        if plan.copies:
            committing.switch_conversions_off(repository, plan.copies, written)
            for path, copy in plan.copies.items():
                try:
                    if copy:
                        copy.write()
                except Leave as error:
                    raise Stopped(error.reason, f"{error}: publish again") from error
                written.append(path)
            committing.commit(repository, written, len(plan.copies))
        for path in plan.with_secrets:
            if committing.is_stored_as_it_is(repository, "HEAD", path, repository.path / path):
                raise Stopped("not-encrypted", f"{path} holds a secret, and git's filter did not encrypt it")
        target = f"HEAD:refs/heads/{upstream.branch}"
        repository.git("push", "--quiet", "--set-upstream", upstream.remote, target, failure="push-failed")
