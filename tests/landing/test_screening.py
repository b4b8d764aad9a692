"""Logs with secrets stay at home, and forgotten sessions travel in neither direction."""

import json
import subprocess
import sys

import pytest

from akasha_session import Memory
from support.machines import git, reasons
from support.processes import require

TOKEN = "ghp_" + "Zq7vK2mX9pL4wR8tB3nC6yH1" * 2


def sent(machine):
    """The sessions of which the remote has a log, in any commit."""
    paths = git(machine.remote, "log", "--all", "--name-only", "--format=").split()
    return {path.split("/")[2] for path in paths if "session." in path}


def copy_in(machine, book):
    machine.in_repo(book).parent.mkdir(parents=True, exist_ok=True)
    machine.in_repo(book).write_bytes(book.path.read_bytes())


def commit_as_publish(machine, *books):
    """Leave what a run leaves that is killed before its push."""
    for book in books:
        copy_in(machine, book)
    git(machine.repo, "add", "sessions")
    git(machine.repo, "commit", "--message", f"Publish {len(books)} session(s)")


def forget(machine, session, data_dir):
    with Memory(data_dir, machine.home) as memory:
        memory.forget(session)


def test_a_log_with_a_secret_stays_until_it_is_allowed(machines):
    desk, _ = machines
    desk.book("clean")
    desk.book("leaky", f"Use {TOKEN} for that.")
    desk.book("leaky-too", "数据库密码是 Maple2031", plain=True)

    run = desk.run("publish", "--repo", desk.repo, "--yes")

    assert run.exit_code == 0 and sent(desk) == {"clean"}
    assert "Left leaky (secret): its log holds a token (GitHub) in line" in run.stdout
    assert "--allow" in run.stdout and TOKEN[4:12] not in run.output and "Maple" not in run.output
    assert git(desk.repo, "status", "--porcelain") == ""
    desk.run("publish", "--repo", desk.repo, "--yes", "--allow", "leaky")
    assert sent(desk) == {"clean", "leaky"}


@pytest.mark.parametrize(
    "write",
    [
        lambda book: book.tool("browser", {"selector": "#password", "text": "maple"}, "typed"),
        lambda book: book.tool("bash", {"command": "env"}, "\x1b[32mDB_PASSWORD\x1b[0m=maple"),
        lambda book: book.event("plugin/unknown", {"note": TOKEN}),
        lambda book: book.event(
            "assistant/attempt", {"stream": [{"type": "text-chunks", "texts": list(TOKEN)}]}
        ),
    ],
    ids=["arguments", "result", "unknown-row", "stream-in-pieces"],
)
def test_a_secret_in_any_row_keeps_a_published_log_from_growing(machines, write):
    desk, _ = machines
    book = desk.book()
    desk.publish()
    published = desk.in_repo(book).read_bytes()
    book.start_turn()
    write(book)
    book.end_turn()
    assert reasons(desk.publish(dry_run=True)) == reasons(desk.publish()) == {"s1": "secret"}
    assert desk.in_repo(book).read_bytes() == published


def test_an_installed_rule_counts_too(machines, tmp_path, monkeypatch):
    desk, _ = machines
    (tmp_path / "cards-1.dist-info").mkdir()
    (tmp_path / "cards-1.dist-info/METADATA").write_text("Name: cards\nVersion: 1\n")
    (tmp_path / "cards-1.dist-info/entry_points.txt").write_text("[akasha]\ncards = card_rule\n")
    (tmp_path / "card_rule.py").write_text(
        "import re\n"
        "def akasha_redact(text):\n"
        "    assert 'boom' not in text, text\n"
        "    return re.sub(r'\\b\\d{13,19}\\b', '[card]', text)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    desk.book("clean")
    desk.book("card", "Charge 4111111111111111.")
    desk.book("unchecked", "boom")
    result = desk.publish()
    assert (result.added, reasons(result)) == (["clean"], {"card": "secret", "unchecked": "secret"})
    assert "card_rule" in result.left[0].detail and "boom" not in result.left[1].detail


def test_no_log_goes_unchecked_by_a_rule_that_only_its_host_has(machines, data_dir):
    class Cards:
        def akasha_redact(self, text):
            return text.replace("4111111111111111", "[card]")

    desk, _ = machines
    desk.book("card", "Charge 4111111111111111.")
    with Memory(data_dir, desk.home, plugins=[Cards()]) as memory:
        memory.index()
    result = desk.publish(data_dir=data_dir)
    assert reasons(result) == {"card": "secret"} and "Cards" in result.left[0].detail


def test_git_crypt_lets_a_secret_go_but_only_on_the_paths_that_it_covers(machines):
    require("git-crypt")
    desk, _ = machines
    subprocess.run(["git-crypt", "init"], cwd=desk.repo, check=True, capture_output=True)
    desk.commit({".gitattributes": b"sessions/*/covered*/** filter=git-crypt\n"})
    commit_as_publish(desk, desk.book("covered-earlier", TOKEN, plain=True))
    desk.book("covered", TOKEN, plain=True)
    desk.book("bare", TOKEN, plain=True)
    assert reasons(desk.publish()) == {"bare": "secret"}
    assert sent(desk) == {"covered", "covered-earlier"}
    assert TOKEN not in git(desk.remote, "log", "--patch", "--text", "main")


def test_a_secret_committed_before_encryption_began_does_not_go(machines):
    require("git-crypt")
    desk, _ = machines
    commit_as_publish(desk, desk.book("early", TOKEN, plain=True))
    subprocess.run(["git-crypt", "init"], cwd=desk.repo, check=True, capture_output=True)
    (desk.repo / ".git/info").mkdir(exist_ok=True)
    (desk.repo / ".git/info/attributes").write_text("*.jsonl filter=git-crypt\n")
    assert desk.publish().added == ["early"]
    assert TOKEN not in git(desk.remote, "log", "--patch", "--text", "main")


@pytest.mark.skipif(sys.platform == "win32", reason="runs Unix tools")
@pytest.mark.parametrize("command", ["cat", "base64", "gzip", "git hash-object --stdin", "false"])
def test_a_filter_that_does_not_encrypt_lets_no_secret_go(machines, command):
    desk, _ = machines
    desk.commit({".gitattributes": b"sessions/** filter=git-crypt\n"})
    git(desk.repo, "config", "filter.git-crypt.clean", command)
    desk.book(prompt=TOKEN)
    assert (reasons(desk.publish()), sent(desk)) == ({"s1": "secret"}, set())


def test_a_filter_that_fails_on_the_log_itself_stops_the_push(machines, tmp_path):
    desk, _ = machines
    script = tmp_path / "filter.py"
    script.write_text(
        "import os, sys\ndata = sys.stdin.buffer.read()\n"
        "sys.exit(1) if b'session' in data else sys.stdout.buffer.write(os.urandom(len(data)))\n"
    )
    desk.commit({".gitattributes": b"sessions/** filter=flaky\n"})
    git(desk.repo, "config", "filter.flaky.clean", f'"{sys.executable}" "{script}"'.replace("\\", "/"))
    desk.book(prompt=TOKEN, plain=True)
    assert (desk.publish().reason, sent(desk)) == ("not-encrypted", set())


@pytest.mark.parametrize("leave", [copy_in, commit_as_publish])
@pytest.mark.parametrize("is_first_commit", [True, False])
def test_what_an_interrupted_run_left_is_checked_again(machines, tmp_path, leave, is_first_commit):
    desk, _ = machines
    if not is_first_commit:
        desk.commit()
    for book in desk.book("clean"), desk.book("leaky", TOKEN), desk.book("private"):
        leave(desk, book)
    forget(desk, "private", tmp_path / "data")
    result = desk.publish(data_dir=tmp_path / "data")
    assert (reasons(result), sent(desk)) == ({"leaky": "secret", "private": "forgotten"}, {"clean"})


def test_the_torn_end_of_a_log_that_was_copied_earlier_does_not_go(machines):
    desk, _ = machines
    book = desk.book(plain=True)
    book.append_bytes(json.dumps({"text": TOKEN}).encode()[:-2])
    copy_in(desk, book)
    assert desk.publish().added == ["s1"]
    assert TOKEN not in git(desk.remote, "log", "--patch", "--text", "main")


def test_the_users_own_commit_with_a_secret_is_named_and_left_alone(machines):
    desk, _ = machines
    book = desk.book("leaky", TOKEN)
    copy_in(desk, book)
    desk.commit(push=False)
    guilty = git(desk.repo, "rev-parse", "HEAD")
    desk.in_repo(book).unlink()
    desk.commit(push=False)
    head = git(desk.repo, "rev-parse", "HEAD")

    result = desk.publish()

    assert (result.reason, result.exit, sent(desk)) == ("unpushed-commit", 1, set())
    assert guilty[:12] in result.detail and git(desk.repo, "rev-parse", "HEAD") == head
    assert desk.publish(allow=["leaky"]).pushed


@pytest.mark.parametrize("moves", [False, True])
def test_a_forgotten_session_is_neither_published_nor_landed_back(machines, tmp_path, moves):
    desk, laptop = machines
    data_dir = tmp_path / "data"
    shared = desk.book("shared")
    desk.publish()
    laptop.land()
    desk.book("private")
    for session in "shared", "private":
        forget(desk, session, data_dir)
    shared.path.unlink()
    if moves:
        desk.home = desk.home.rename(tmp_path / "moved")

    assert reasons(desk.publish(data_dir=data_dir, allow=["private"])) == {"private": "forgotten"}
    _, landed = desk.land_json("--data-dir", data_dir)

    assert (landed["added"], landed["left"][0]["reason"], sent(desk)) == ([], "forgotten", {"shared"})
