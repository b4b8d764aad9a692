"""The `land` command's exit codes, its script, and when it skips."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from akasha_session.landing.land import land
from support.machines import files_in, git
from support.processes import eventually, is_running

COUNTS = "merged 2 new session(s); kept 5 existing; skipped 1 archived-only"
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="runs a shell script")


@pytest.fixture
def desk(machines):
    machines[0].book()
    machines[0].publish()
    return machines[0]


@pytest.fixture
def laptop(machines, desk):
    return machines[1]


@pytest.fixture
def landed(laptop):
    assert laptop.land().added == ["s1"]
    return laptop


@pytest.fixture
def script(tmp_path):
    def write(body, name="merge.sh"):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o700)
        return path

    return write


def test_a_landing_reports_its_counts_and_saves_its_state(desk, laptop):
    outcome, reply = laptop.land_json()
    head = git(desk.repo, "rev-parse", "HEAD")
    expected = {"skipped": False, "mergedCount": 1, "keptCount": 0, "skippedArchivedCount": 0}
    expected |= {"repoHeadBefore": None, "repoHeadAfter": head}
    assert outcome == (0, None)
    assert {key: reply[key] for key in expected} == expected
    assert reply["durationMs"] >= 0
    state = json.loads(laptop.state.read_text())
    assert datetime.fromisoformat(state.pop("at")) <= datetime.now(UTC)
    assert state == {"schemaVersion": 1, "ok": True, "repoHead": head, "localCount": 1}


def test_a_dry_run_writes_nothing(laptop):
    git(laptop.repo, "pull")
    outcome, reply = laptop.land_json("--dry-run")
    assert (outcome, reply["added"]) == ((0, "dry-run"), ["s1"])
    assert list(laptop.home.iterdir()) == []


def test_the_environment_can_name_the_repository_and_the_state(laptop, tmp_path):
    env = {"DSH_SESSIONS_REPO": str(laptop.repo), "DSH_SESSIONS_LAND_STATE": str(tmp_path / "state.json")}
    result = laptop.run("land", "--verbose", "--sessions-dir", tmp_path / "logs", env=env)
    assert result.stdout.splitlines() == ["Merged 1 session(s); kept 0; skipped 0 archived here.", "New: s1"]
    assert (tmp_path / "state.json").exists()
    assert (tmp_path / "logs" / "--project--" / "s1").is_dir()


def test_without_a_usable_checkout_the_exit_is_2(laptop, tmp_path):
    unset = laptop.run("land")
    assert unset.exit_code == 2
    assert "DSH_SESSIONS_REPO" in unset.stderr
    for folder in (tmp_path / "absent", laptop.home, laptop.remote):
        assert laptop.land_json("--repo", folder)[0] == (2, "repo-not-configured")
    assert land(laptop.repo, dsh_home=laptop.repo).reason == "repo-not-configured"


def test_an_encrypted_log_stops_everything_with_4(desk, laptop):
    desk.commit({"sessions/--z--/z/session.v4.jsonl.zstd": b"\0GITCRYPT\0" + bytes(30)})
    assert laptop.land_json()[0] == (4, "repo-not-unlocked")
    assert not laptop.sessions.exists()


def test_a_failed_pull_exits_5_having_merged_what_the_checkout_holds(laptop):
    git(laptop.repo, "pull")
    laptop.remote.rename(laptop.remote.with_name("gone"))
    outcome, reply = laptop.land_json()
    assert (outcome, reply["added"]) == ((5, "degraded-pull:git pull failed"), ["s1"])
    assert json.loads(laptop.state.read_text())["ok"] is False


def test_no_upstream_exits_5(landed):
    git(landed.repo, "branch", "--unset-upstream")
    assert landed.land_json()[0] == (5, "degraded-pull:no upstream set")


def test_a_repository_without_sessions_exits_5(machines):
    assert machines[0].land_json()[0] == (5, "degraded-pull:sessions dir not found")


def test_diverged_histories_exit_7(desk, landed):
    landed.commit(push=False)
    desk.book("s2")
    desk.publish()
    before = files_in(landed.sessions)
    outcome, reply = landed.land_json()
    assert (outcome, reply["repoHeadAfter"]) == ((7, "non-ff-pull"), reply["repoHeadBefore"])
    assert files_in(landed.sessions) == before


def test_git_at_work_exits_9(laptop):
    (laptop.repo / ".git" / "index.lock").touch()
    assert laptop.land_json()[0] == (9, "repo-busy")


def test_another_run_at_work_exits_9(desk):
    seen = []
    desk.book("s2")
    desk.publish(confirm=lambda plan: seen.append(desk.land_json()[0]))
    assert seen == [(9, "repo-busy")]


def test_a_log_that_cannot_be_written_exits_1(laptop):
    laptop.sessions.mkdir()
    (laptop.sessions / "--project--").touch()
    assert laptop.land_json()[0] == (1, "io-error")


def test_missing_programs_exit_8(laptop, tmp_path, monkeypatch):
    assert laptop.land_json("--ps", tmp_path / "absent.ps1")[0] == (8, "ps-script-missing")
    (tmp_path / "notes.txt").write_text("not a program")
    assert laptop.land_json("--ps", tmp_path / "notes.txt")[0] == (8, "spawn-failed")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert laptop.land_json()[0] == (8, "spawn-failed")


@needs_sh
def test_a_script_merges_instead_and_its_last_counts_are_taken(laptop, script):
    body = f'[ "$1" = -Pull ] && git pull -q && echo "{COUNTS.replace("2", "9")}" && echo "{COUNTS}"'
    outcome, reply = laptop.land_json("--ps", script(body))
    assert outcome == (0, None)
    assert [reply[key] for key in ("mergedCount", "keptCount", "skippedArchivedCount")] == [2, 5, 1]
    assert not laptop.sessions.exists()
    assert laptop.land_json("--ps", script("exit 1"))[0] == (0, "skipped-unchanged")


@needs_sh
def test_a_ps1_script_goes_through_pwsh(laptop, script, tmp_path, monkeypatch):
    script(f'echo "$@" > "{tmp_path}/called"; echo "{COUNTS}"', "pwsh")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("DSH_SESSIONS_LAND_PS", str(script("", "merge.ps1")))
    assert laptop.land_json()[0] == (0, None)
    assert (tmp_path / "called").read_text() == f"-NoProfile -File {tmp_path / 'merge.ps1'} -Pull\n"


@needs_sh
@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        (f"echo 'WARNING: git pull failed' >&2; echo '{COUNTS}'", (5, "degraded-pull:git pull failed")),
        (f"echo 'no upstream set'; echo '{COUNTS}'", (5, "degraded-pull:no upstream set")),
        ("echo 'sessions dir not found'", (5, "degraded-pull:sessions dir not found")),
        ("echo 'all done'", (6, "output-unparsed")),
        (f"git commit -q --amend -m Rewritten; echo '{COUNTS}'", (7, "non-ff-pull")),
        (f"echo '{COUNTS}'; exit 3", (8, "script-exit-3")),
    ],
)
def test_what_a_script_does_wrong_has_its_exit_code(landed, script, body, outcome):
    assert landed.land_json("--no-skip", "--ps", script(body))[0] == outcome
    assert json.loads(landed.state.read_text())["ok"] is False


@needs_sh
def test_a_script_that_hangs_exits_8(laptop, script):
    assert laptop.land_json("--ps", script("sleep 60"), "--timeout-ms", 500)[0] == (8, "timeout")


@needs_sh
def test_an_unattended_pull_that_hangs_leaves_no_process_behind(laptop, script, tmp_path):
    pid = tmp_path / "pid"
    git(laptop.repo, "config", "remote.origin.uploadpack", script(f"echo $$ > '{pid}'; exec sleep 120"))
    command = [sys.executable, "-m", "akasha_session", "land", "--repo", laptop.repo, "--home", laptop.home]

    def timed_out_in_the_pull():
        done = subprocess.run([*command, "--timeout-ms", "1000"], capture_output=True, start_new_session=True)
        assert done.returncode == 8
        return pid.exists() and pid.read_text()

    helper = int(eventually(timed_out_in_the_pull))
    eventually(lambda: not is_running(helper))


def test_an_unchanged_repository_is_skipped_without_renewing_the_state(landed):
    landed.book("more-here")
    state = landed.state.read_bytes()
    outcome, reply = landed.land_json()
    assert (outcome, reply["skipped"]) == ((0, "skipped-unchanged"), True)
    assert landed.state.read_bytes() == state


def with_state(**changes):
    def change(machine):
        machine.state.write_text(json.dumps(json.loads(machine.state.read_text()) | changes))

    return change


def hours_from_now(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda machine: machine.state.unlink(), "no-state"),
        (lambda machine: machine.state.write_text('{"ok": tr'), "no-state"),
        (with_state(schemaVersion=2), "no-state"),
        (with_state(at="yesterday"), "no-state"),
        (with_state(localCount=None), "no-state"),
        (with_state(ok=False), "last-run-incomplete"),
        (with_state(at=hours_from_now(-7)), "state-too-old"),
        (with_state(at=hours_from_now(2)), "clock-went-back"),
        (with_state(sessionsDir="/elsewhere"), "other-sessions-dir"),
        (lambda machine: machine.commit(push=False), "head-moved"),
        (lambda machine: shutil.rmtree(machine.sessions), "local-count-shrank"),
        (lambda machine: machine.remote.rename(machine.remote.with_name("gone")), "upstream-unknown"),
    ],
)
def test_each_reason_not_to_skip(landed, change, why):
    change(landed)
    result = landed.land()
    assert (result.skipped, result.not_skipped_because) == (False, why)
    assert result.kept_count + result.merged_count == 1


def test_a_moved_upstream_is_not_skipped(desk, landed):
    desk.book("s2")
    desk.publish()
    result = landed.land()
    assert (result.not_skipped_because, result.added) == ("upstream-moved", ["s2"])


@pytest.mark.parametrize(
    ("flags", "why"), [(["--no-skip"], "no-skip"), (["--max-age-ms", 0], "state-too-old")]
)
def test_flags_that_prevent_a_skip(landed, flags, why):
    assert landed.land_json(*flags)[1]["notSkippedBecause"] == why
