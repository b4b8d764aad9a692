"""What `publish` sends, and what it refuses to."""

import json
import subprocess
import sys

import pytest

from akasha_session import Memory
from support.machines import files_in, git, reasons


def stored(machine, book):
    """A log as the remote has it."""
    name = book.path.relative_to(book.home).as_posix()
    return subprocess.run(["git", "show", f"main:{name}"], cwd=machine.remote, capture_output=True).stdout


def test_it_names_the_remote_and_asks_first(machines):
    desk, _ = machines
    book = desk.book()
    for answer in ("n\n", ""):
        refused = desk.run("publish", "--repo", desk.repo, input=answer)
        assert refused.exit_code == 1
        assert str(desk.remote) in refused.stderr
        assert "not redacted" in refused.stderr
    assert "Would publish 1 new" in desk.run("publish", "--repo", desk.repo, "--dry-run").stdout
    assert not (desk.repo / "sessions").exists()

    assert "Published 1 new" in desk.run("publish", "--repo", desk.repo, input="y\n").stdout
    assert stored(desk, book) == book.path.read_bytes()
    again = json.loads(desk.run("publish", "--repo", desk.repo, "--json").stdout)
    assert (again["ok"], again["pushed"]) == (True, False)


def test_a_password_in_the_remotes_address_is_not_shown(machines):
    desk, _ = machines
    git(desk.repo, "remote", "set-url", "--push", "origin", "https://me:hunter2hunter2@example.invalid/s.git")
    assert desk.publish(dry_run=True).remote == "https://[redacted]@example.invalid/s.git"


def test_a_longer_or_diverged_log_in_the_repository_is_never_overwritten(machines):
    desk, laptop = machines
    longer, diverged = desk.book("longer"), desk.book("diverged")
    desk.publish()
    laptop.land()
    for book in (longer, diverged):
        book.exchange("At the desk.")
    desk.publish()
    published = files_in(desk.repo / "sessions")
    diverged.path = laptop.twin(diverged)
    diverged.exchange("On the laptop.")

    result = laptop.publish()

    assert (reasons(result), result.pushed) == ({"longer": "behind", "diverged": "diverged"}, False)
    assert files_in(laptop.repo / "sessions") == published


def test_a_migrated_log_joins_its_origin_unless_that_went_on_elsewhere(machines):
    desk, laptop = machines
    desk.book("migrated", version=3)
    went_on = desk.book("went-on", version=3)
    desk.publish()
    laptop.land()
    went_on.exchange("More in the old format.")
    desk.publish()
    migrated, _ = laptop.book("migrated"), laptop.book("went-on")
    assert reasons(laptop.publish()) == {"went-on": "diverged"}
    assert stored(laptop, migrated) == migrated.path.read_bytes()


@pytest.mark.parametrize("plain", [False, True])
def test_newline_conversion_and_ignore_rules_cannot_alter_or_drop_a_log(machines, plain):
    desk, laptop = machines
    desk.commit({".gitattributes": b"* text eol=crlf ident\n", ".gitignore": b"*.zstd\n*.jsonl\n"})
    for machine in machines:
        git(machine.repo, "config", "core.autocrlf", "true")
    book = desk.book(prompt="Keep $Id: this $ as it is.", plain=plain)
    assert desk.publish().pushed
    laptop.land()
    copies = [stored(desk, book), laptop.in_repo(book).read_bytes(), laptop.twin(book).read_bytes()]
    assert copies == [book.path.read_bytes()] * 3


@pytest.mark.parametrize(
    ("rule", "reason"), [("* text", "unsafe-attributes"), ("* filter=git-crypt", "repo-not-unlocked")]
)
def test_attributes_that_would_alter_or_expose_a_log_stop_it(machines, rule, reason):
    desk, _ = machines
    desk.book()
    (desk.repo / ".git" / "info").mkdir(exist_ok=True)
    (desk.repo / ".git" / "info" / "attributes").write_text(rule)
    assert desk.publish().reason == reason
    assert git(desk.repo, "status", "--porcelain") == git(desk.remote, "branch") == ""


def test_a_filter_applies_to_the_logs_but_not_to_our_attributes(machines):
    desk, _ = machines
    desk.commit({".gitattributes": b"sessions/** filter=scramble\n"})
    git(desk.repo, "config", "filter.scramble.clean", "git hash-object --stdin")
    book = desk.book(plain=True)
    assert desk.publish().pushed
    assert b"Hello" not in stored(desk, book)
    assert "-text" in git(desk.remote, "show", "main:sessions/.gitattributes")


def test_a_torn_end_a_forgotten_session_and_the_users_staged_files_stay_at_home(machines, tmp_path):
    desk, _ = machines
    book = desk.book()
    whole = book.path.read_bytes()
    book.append_bytes(whole[:20])
    desk.book("private")
    desk.book(".git")
    with Memory(tmp_path / "data", desk.home) as memory:
        memory.forget("private")
    (desk.repo / "draft.txt").write_text("mine")
    git(desk.repo, "add", "draft.txt")

    assert reasons(desk.publish(data_dir=tmp_path / "data")) == {"private": "forgotten", ".git": "invalid"}

    assert stored(desk, book) == whole
    assert len(git(desk.remote, "ls-tree", "-r", "main").splitlines()) == 2
    assert git(desk.repo, "status", "--porcelain") == "A  draft.txt"


@pytest.mark.parametrize("is_first_commit", [True, False])
def test_losing_a_race_to_push_leaves_a_checkout_that_can_go_on(machines, is_first_commit):
    desk, laptop = machines
    book = laptop.book("theirs")
    if not is_first_commit:
        laptop.publish()
        book.exchange("More.")
    desk.book("ours")

    lost = laptop.publish(confirm=lambda plan: desk.publish().pushed)

    assert (lost.reason, lost.exit, lost.added, lost.extended) == ("push-failed", 1, [], [])
    assert git(laptop.repo, "status", "--porcelain") == ""
    assert laptop.land().added == ["ours"]
    assert laptop.publish().pushed
    assert stored(laptop, book) == book.path.read_bytes()


@pytest.mark.skipif(sys.platform == "win32", reason="runs a shell script")
def test_a_refused_commit_keeps_the_users_own_attributes(machines):
    desk, _ = machines
    desk.book()
    hook, attributes = desk.repo / ".git/hooks/pre-commit", desk.repo / "sessions/.gitattributes"
    for path, text in [(hook, "#!/bin/sh\necho not today; exit 1\n"), (attributes, "*.md text\n")]:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    hook.chmod(0o700)
    assert "not today" in desk.publish().detail
    assert list(files_in(desk.repo / "sessions").values()) == [b"*.md text\n"]


def test_logs_that_an_interrupted_run_copied_are_committed_by_the_next(machines):
    desk, _ = machines
    book = desk.book()
    desk.in_repo(book).parent.mkdir(parents=True)
    desk.in_repo(book).write_bytes(book.path.read_bytes())
    assert desk.publish().added == ["s1"]
    assert stored(desk, book) == book.path.read_bytes()


def test_the_only_remote_serves_when_the_branch_has_no_upstream(machines):
    desk, _ = machines
    desk.book()
    git(desk.repo, "config", "--remove-section", "branch.main")
    assert desk.publish().pushed
    assert desk.land().ok
    git(desk.repo, "remote", "remove", "origin")
    assert desk.publish().exit == 5


@pytest.mark.parametrize(
    "rules",
    [b"sessions/--secret--/\n", b"\xef\xbb\xbfprivate\r\n", b"*\n!*/\n!.git*\n!*.zstd\n**/private/*\n"],
)
def test_a_folder_that_the_checkout_ignores_is_not_sent(machines, rules):
    desk, laptop = machines
    desk.commit({".gitignore": rules})
    desk.book("shared")
    folder = desk.book("private", cwd="/secret").path.parent
    (desk.sessions / "--secret--").mkdir()
    folder.rename(desk.sessions / "--secret--" / folder.name)
    assert reasons(desk.publish()) == {"private": "ignored"}
    assert laptop.land().added == ["shared"]


@pytest.mark.skipif(sys.platform == "win32", reason="makes a link")
def test_a_link_in_the_checkout_costs_only_the_sessions_behind_it(machines, tmp_path):
    desk, _ = machines
    desk.book("behind")
    desk.book("free", cwd="/another")
    (tmp_path / "outside").mkdir()
    (desk.repo / "sessions").mkdir()
    (desk.repo / "sessions" / "--project--").symlink_to(tmp_path / "outside")
    result = desk.publish()
    assert (result.added, reasons(result), files_in(tmp_path / "outside")) == (
        ["free"],
        {"behind": "link"},
        {},
    )
