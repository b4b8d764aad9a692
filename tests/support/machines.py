"""Machines that share sessions through a bare git repository in a temporary folder."""

import json
import os
import subprocess

from click.testing import CliRunner

from akasha_session.cli import main
from akasha_session.landing.land import land
from akasha_session.landing.publish import publish
from support.logbook import Logbook
from support.processes import require


def git(folder, *arguments):
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace").strip()


def two_machines(folder, monkeypatch):
    """Make an empty remote and two machines with a clone of it. No git settings of the user's apply."""
    require("git")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    remote = folder / "remote.git"
    git(folder, "init", "--bare", "--initial-branch=main", "--template=", remote)
    return Machine(folder / "desk", remote), Machine(folder / "laptop", remote)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def reasons(result):
    return {left.session: left.reason for left in result.left}


class Machine:
    def __init__(self, folder, remote):
        self.remote, self.home, self.repo = remote, folder / "home", folder / "repo"
        self.sessions, self.state = self.home / "sessions", self.home / "sessions-land.json"
        self.home.mkdir(parents=True)
        git(folder, "-c", "init.defaultBranch=main", "clone", "--template=", remote, self.repo)

    def book(self, session="s1", prompt="Hello.", **options):
        """Start a session with one turn. Its cwd is the one that the host would give its project folder."""
        book = Logbook(self.home, session, **{"cwd": "/project"} | options)
        book.exchange(prompt)
        return book

    def twin(self, book):
        """Where this machine has, or would have, another machine's log."""
        return self.home / book.path.relative_to(book.home)

    def in_repo(self, book):
        return self.repo / book.path.relative_to(book.home)

    def publish(self, **options):
        return publish(self.repo, **{"dsh_home": self.home, "confirm": lambda plan: True} | options)

    def land(self, **options):
        return land(self.repo, dsh_home=self.home, **options)

    def commit(self, files=None, *, push=True):
        """Put files in the repository with git alone."""
        for name, content in (files or {}).items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_bytes(content)
        git(self.repo, "add", "--all")
        git(self.repo, "commit", "--allow-empty", "--message", f"From {self.repo.parent.name}")
        if push:
            git(self.repo, "push", "--set-upstream", "origin", "main")

    def run(self, *arguments, **options):
        return CliRunner().invoke(main, [*map(str, arguments), "--home", str(self.home)], **options)

    def land_json(self, *arguments):
        """Run the `land` command, and return its exit code and reason, and its whole reply."""
        result = self.run("land", "--json", "--repo", self.repo, *arguments)
        reply = json.loads(result.stdout)
        assert (reply["exit"], reply["ok"]) == (result.exit_code, result.exit_code == 0)
        return (result.exit_code, reply["reason"]), reply
