"""The git checkout that sessions travel in."""

import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from akasha_session.errors import InvalidInput
from akasha_session.landing import outcomes
from akasha_session.landing.outcomes import Stopped
from akasha_session.landing.process import Finished, has_terminal, run
from akasha_session.landing.tree import Tree
from akasha_session.paths import checked_path, env_path, plain_path, real_path
from akasha_session.redaction import redact

TIMEOUT_MS = 120_000
_TIDYING_SECONDS = 30
_SAMPLE = b"A sample, to see what a filter does.\n" * 256
_ENCRYPTED = b"\0GITCRYPT\0"


class Upstream(NamedTuple):
    remote: str
    branch: str


class Repository:
    """Runs git in a checkout. All the commands together may take `timeout_ms`; our own work is not timed."""

    def __init__(self, path: Path | str | None, local_sessions: Path, timeout_ms: float) -> None:
        if timeout_ms <= 0:
            raise InvalidInput(f"timeout_ms is {timeout_ms}, but must be above 0")
        found = checked_path("repo", path) or env_path("DSH_SESSIONS_REPO")
        if found is None:
            raise Stopped(outcomes.NOT_CONFIGURED, "name a git checkout with --repo or DSH_SESSIONS_REPO")
        if not (found / ".git").exists():
            raise Stopped(outcomes.NOT_CONFIGURED, f"{found} is not the top folder of a git checkout")
        self.path, self.sessions = found, found / "sessions"
        local = real_path(local_sessions)
        if local.is_relative_to(plain_path(self.sessions)) or plain_path(found).is_relative_to(local):
            problem = f"git would write straight into {local}: use a checkout apart from the host's sessions"
            raise Stopped(outcomes.NOT_CONFIGURED, problem)
        self.seconds_left = timeout_ms / 1000
        #: Settings for our own git commands alone, each as "name=value".
        self.settings: list[str] = ["core.longpaths=true"]

    def git(self, *arguments: str, paths: Iterable[str] = (), failure: str = "git-failed") -> str:
        """Run git, with `paths` on its input, and return what it printed."""
        return os.fsdecode(self.output(*arguments, stdin=_listed(paths), failure=failure)).removesuffix("\n")

    def output(self, *arguments: str, stdin: bytes = b"", failure: str = "git-failed") -> bytes:
        """Run git, and return what it printed byte for byte."""
        code, out, err = self._run(arguments, stdin)
        if code:
            raise self._failure(failure, arguments[0], err or out)
        return out

    def ask(self, *arguments: str) -> str | None:
        """Run a git command whose failure is an answer: None."""
        code, out, _ = self._run(arguments)
        return None if code else os.fsdecode(out).strip()

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Pick the paths that the checkout's own ignore rules match. The user's global ones do not count."""
        options = ("--no-literal-pathspecs", "-c", "core.excludesFile=")
        code, out, err = self._run((*options, "check-ignore", "--no-index", "--stdin", "-z"), _listed(paths))
        if code not in (0, 1):  # 1 says that none is ignored
            raise self._failure("git-failed", "check-ignore", err)
        return set(os.fsdecode(out).split("\0"))

    def encrypts(self, path: str) -> bool:
        """Tell whether git stores a path encrypted, by having it store a sample under that name."""
        if self.git("check-attr", "-z", "filter", "--", path).split("\0")[2] in ("unset", "unspecified"):
            return False
        blob = self.output("hash-object", "-w", "--stdin", f"--path={path}", stdin=_SAMPLE).decode().strip()
        stored = self.output("cat-file", "blob", blob)
        # Only a cipher makes so dull a text hard to compress: no encoding does, nor Git LFS with its pointer.
        return len(zlib.compress(stored)) > 0.9 * len(_SAMPLE) and _SAMPLE[:64] not in stored

    def _failure(self, reason: str, command: str, output: bytes) -> Stopped:
        said = redact(output.decode(errors="replace")).strip()
        return Stopped(reason, f"git {command} failed in {self.path}: {said}")

    def _run(self, arguments: tuple[str, ...], stdin: bytes = b"") -> Finished:
        options = ["--literal-pathspecs", *(part for setting in self.settings for part in ("-c", setting))]
        deadline = time.monotonic() + self.seconds_left
        try:
            return run(
                ["git", *options, *arguments], self.path, deadline, stdin=stdin, own_group=not has_terminal()
            )
        finally:
            self.seconds_left = deadline - time.monotonic()

    def with_more_time(self) -> "Repository":
        """Allow for tidying up, even after the time ran out."""
        self.seconds_left = max(self.seconds_left, _TIDYING_SECONDS)
        return self

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs of ours out, provided that git is not at work here."""
        git_dir = Path(self.git("rev-parse", "--absolute-git-dir", failure=outcomes.NOT_CONFIGURED))
        if (index_lock := git_dir / "index.lock").exists():
            raise Stopped(outcomes.BUSY, f"git is at work: {index_lock} exists. If no git runs, delete it")
        try:
            lock = FileLock(git_dir / "akasha-session.flock").acquire(blocking=False)
        except Timeout:
            raise Stopped(outcomes.BUSY, f"another land or publish is using {self.path}") from None
        with lock:
            yield

    def commit_of(self, name: str = "HEAD") -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def contains(self, commit: str | None, earlier: str | None) -> bool:
        """Tell whether a commit's history holds another. None is the history of an empty repository."""
        if earlier is None or commit is None or earlier == commit:
            return earlier in (None, commit)
        return self.ask("merge-base", "--is-ancestor", earlier, commit) is not None

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def upstream(self) -> Upstream | None:
        branch = self.branch()
        remote, merge = (self.ask("config", f"branch.{branch}.{key}") for key in ("remote", "merge"))
        return Upstream(remote, merge.removeprefix("refs/heads/")) if branch and remote and merge else None

    def fetch(self, upstream: Upstream) -> str | None:
        """Fetch, and return the upstream's commit; None if nobody has pushed that branch yet."""
        self.git("fetch", "--quiet", "--no-recurse-submodules", upstream.remote, failure=outcomes.PULL_FAILED)
        return self.commit_of(f"refs/remotes/{upstream.remote}/{upstream.branch}")

    def fast_forward(self, commit: str | None) -> None:
        head = self.commit_of()
        if commit is None or self.contains(head, commit):
            return
        if not self.contains(commit, head):
            problem = (
                f"{self.path} and its upstream each have commits that the other lacks: merge them with git"
            )
            raise Stopped(outcomes.NON_FF, problem)
        self.git("merge", "--quiet", "--ff-only", commit, failure=outcomes.PULL_FAILED)

    def tree(self) -> Tree:
        """List the checkout's sessions, unless git-crypt still has any of them locked."""
        if self.sessions.is_symlink():
            raise Stopped(outcomes.NO_SESSIONS, f"{self.sessions} is a link, and links are not followed")
        tree = Tree(self.sessions)
        for log in tree.logs():
            with log.open("rb", buffering=0) as file:
                if file.read(len(_ENCRYPTED)) == _ENCRYPTED:
                    raise Stopped(outcomes.NOT_UNLOCKED, f"{log} is encrypted: run git-crypt unlock")
        return tree


def _listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
