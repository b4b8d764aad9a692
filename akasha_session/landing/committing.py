"""Commit logs byte for byte and push them, or else leave the checkout as it was."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from akasha_session.atomic import replacing
from akasha_session.landing import outcomes
from akasha_session.landing.outcomes import Stopped
from akasha_session.landing.repository import Repository, Upstream

_ATTRIBUTES = "sessions/.gitattributes"
# Whatever could alter a log on its way into git, except for a filter: git-crypt is one.
_CONVERSIONS = ("text", "ident", "working-tree-encoding")
_RULES = (
    b"session*.jsonl* -text -ident !working-tree-encoding -merge",
    b".gitattributes !filter !diff",  # git could not read these rules if git-crypt encrypted them
)
_OUR_MESSAGE = re.compile(r"Publish \d+ session\(s\)")
_PATHS_ON_INPUT = ("--pathspec-from-file=-", "--pathspec-file-nul")


def uncommitted(repository: Repository) -> set[str]:
    """List the files under `sessions/` that differ from the last commit."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
    status = repository.git("status", *options, "--", "sessions")
    return {entry[3:] for entry in status.split("\0") if entry}


@contextmanager
def transaction(repository: Repository) -> Iterator[list[str]]:
    """Yield a list for the paths that get written. On any failure, undo them and their commit.

    An unpushed commit would make the checkout diverge as soon as another machine publishes.
    """
    before = repository.commit_of()
    attributes = repository.path / _ATTRIBUTES
    if attributes.is_symlink():
        raise Stopped("unsafe-attributes", f"{attributes} is a link, and links are not followed")
    users_rules = attributes.read_bytes() if attributes.exists() else None
    written: list[str] = []
    try:
        yield written
    except BaseException:
        git = repository.with_more_time().git
        if written:
            if repository.commit_of() != before:
                git("update-ref", *(("HEAD", before) if before else ("-d", "HEAD")))
            git("add", "--force", *_PATHS_ON_INPUT, paths=written)
            source = f"--source={before or git('mktree')}"
            git("restore", source, "--staged", "--worktree", *_PATHS_ON_INPUT, paths=written)
        if users_rules is not None and _ATTRIBUTES in written:
            with replacing(attributes, keep_mode=True) as out:
                out.write(users_rules)
        raise


def switch_conversions_off(repository: Repository, paths: Collection[str], written: list[str]) -> None:
    """Have git store these paths as they are, here and in every clone; stop if something overrules that."""
    attributes = repository.path / _ATTRIBUTES
    rules = attributes.read_bytes().splitlines() if attributes.exists() else []
    if missing := [rule for rule in _RULES if rule not in rules]:
        with replacing(attributes, keep_mode=True) as out:
            out.write(b"\n".join([*rules, *missing, b""]))
    if missing or _ATTRIBUTES in uncommitted(repository):
        written.append(_ATTRIBUTES)
    fields = repository.git("check-attr", "--stdin", "-z", "filter", *_CONVERSIONS, paths=paths).split("\0")
    set_for = {(name, value): path for path, name, value in zip(*[iter(fields)] * 3, strict=False)}
    for (name, value), path in set_for.items():
        if value in ("unset", "unspecified"):
            continue
        if name != "filter":
            raise Stopped("unsafe-attributes", f"git would alter {path}: remove its {name} attribute")
        if not any(repository.ask("config", f"filter.{value}.{key}") for key in ("clean", "process")):
            problem = f"{path} should pass through {value}, which is not set up in {repository.path}"
            raise Stopped(outcomes.NOT_UNLOCKED, problem)


def commit(repository: Repository, paths: Collection[str], sessions: int) -> None:
    """Commit these paths, and nothing else that the user may have staged."""
    repository.git("add", "--force", *_PATHS_ON_INPUT, paths=paths)
    message = f"Publish {sessions} session(s)"
    repository.git("commit", "--quiet", "--only", "--message", message, *_PATHS_ON_INPUT, paths=paths)


def unpushed(repository: Repository, upstream: Upstream) -> dict[str, list[str]]:
    """List the commits that a push would send, newest first, each with the paths that it writes."""
    if not repository.commit_of():
        return {}
    commits = repository.git("rev-list", "--topo-order", "HEAD", "--not", f"--remotes={upstream.remote}")
    # Of a merge, -c lists only what is in none of its parents.
    options = ("-r", "-c", "-z", "--root", "--no-renames", "--no-commit-id", "--name-only", "--diff-filter=d")
    return {
        commit: list(filter(None, repository.git("diff-tree", *options, commit).split("\0")))
        for commit in commits.split()
    }


def take_back(repository: Repository, commits: dict[str, list[str]]) -> bool:
    """Undo the `unpushed` commits but leave their files, if they are all ours. Tell whether they were."""
    for commit, paths in commits.items():
        parents, _, message = repository.git("log", "-1", "--format=%P%n%s", commit).partition("\n")
        is_ours = _OUR_MESSAGE.fullmatch(message) and all(path.startswith("sessions/") for path in paths)
        if not is_ours or " " in parents:
            return False
    base = repository.commit_of(f"{list(commits)[-1]}^")
    repository.git("update-ref", *(("HEAD", base) if base else ("-d", "HEAD")))
    repository.git("reset", "--quiet", "--", "sessions")
    return True


def is_stored_as_it_is(repository: Repository, commit: str, path: str, file: Path) -> bool:
    """Tell whether a commit holds a file's very bytes, so that no filter has encrypted them."""
    unfiltered = repository.git("hash-object", "--no-filters", "--", str(file))
    return repository.git("rev-parse", f"{commit}:{path}") == unfiltered
