"""What all commands share, and those that index, watch and replay."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from akasha_session.cli import COMMANDS, main
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.prose import prose

LOOP = "\x1b[31m I will try the same thing again. " * 40


@pytest.fixture
def run(home, data_dir):
    def run(*arguments, code=0, own_data=True):
        places = ["--home", str(home), "--data-dir", str(data_dir)] * own_data
        result = CliRunner().invoke(main, [*map(str, arguments), *places], catch_exceptions=False, color=True)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_takes_the_shared_options_and_is_documented(name):
    usage = CliRunner().invoke(main, [name, "--help"]).output
    assert all(option in usage for option in ("--json", "--data-dir", "--home"))
    assert f"| `{name}" in (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")


def test_the_list_of_commands_cuts_no_sentence_short():
    listing = CliRunner().invoke(main, ["--help"]).output.partition("Commands:")[2]
    assert all(f"\n  {name} " in listing for name in COMMANDS) and "..." not in listing


def test_index_stats_and_forget(run, home):
    assert "found no session logs" in run("index")
    Logbook(home, "first-session").exchange("hello")
    assert "Added 2 segments from 1 log (" in run("index")
    assert run("index", "--json")["added"] == 0
    assert run("stats", "--json")["kinds"]["intent"] == 1
    assert "Segments" in run("stats")
    assert run("forget", "first-session") == "Forgot first-session\n"
    assert run("stats", "--json")["sessions"] == 0


def test_unlinking_the_dsh_home_says_that_it_is_still_read(run):
    run("link", "dsh")
    assert "read without a link" in run("unlink", "dsh")


def test_errors_name_their_cause_and_set_the_exit_code(run):
    assert "'nobody'" in run("forget", "nobody", code=1)
    assert run("forget", "nobody", "--json", code=1)["ok"] is False
    assert "session or a scope" in run("forget", code=2)
    assert "no such folder" in run("stats", "--home", "no/such/home", code=2, own_data=False)


def test_loopwatch_and_density_sum_up_the_observations(run, data_dir):
    assert "No loop" in run("loopwatch") and "No turn" in run("density")
    with StubHost(data_dir) as host:
        host.turn("go", LOOP, session="looping")
        host.turn("go", prose(1000, bold=50), session="bold")
    with (data_dir / "logs" / "hooks.jsonl").open("a") as file:
        file.write('{"kind": "density", "torn')
    assert run("loopwatch", "--json")["types"] == {"exact": 1}
    assert "same thing" in run("loopwatch") and "\x1b[31m" not in run("loopwatch")
    assert [(row["rate"], row["tag"]) for row in run("density", "--session", "bo", "--json")["sessions"]] == [
        (50.0, "orange")
    ]
    assert "orange" in run("density")


def test_scan_lists_the_sessions_that_degraded(run, home):
    Logbook(home, "healthy").exchange("go", prose(3000, bold=10))
    Logbook(home, "bold").exchange("go", prose(3000, bold=400))
    log = Logbook(home, "looping")
    log.exchange("go", "fine", LOOP)
    log.start_turn()
    for _ in range(8):
        log.tool("bash", {"command": "make"}, "no rule")
    log.end_turn()
    found = {row["session"]: row for row in run("scan", "--json")["sessions"]}
    assert (sorted(found), found["bold"]["peak"]["tier"]) == (["bold", "looping"], "red")
    assert [(loop["turn"], loop["stream"]) for loop in found["looping"]["loops"]] == [
        (1, "reasoning"),
        (2, "tools"),
    ]
    assert "2 of 3 sessions degraded" in run("scan") and "healthy" in run("scan", "--all")


def test_replay_keeps_nothing_unless_given_a_data_directory(run, home, private_home):
    log = Logbook(home)
    log.compact(*log.exchange("remember the walrus", LOOP))
    printed = run("replay", log.path, own_data=False)
    assert all(part in printed for part in ("text loop", "a compaction succeeded", "The bar of s1"))
    assert "\x1b[31m" not in printed and list(private_home.iterdir()) == []
    for _ in range(2):
        run("replay", log.path)
    assert len(run("search", "walrus", "--folded", "--scope", "replay", "--json")["hits"]) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n\r\n"])
def test_replay_reads_live_events_however_they_were_saved(run, tmp_path, newline):
    frames = [{"type": "start", "turn": 3}, {"type": "chunk", "chunk": {"type": "text-delta", "text": LOOP}}]
    lines = [
        json.dumps({"on": "agent/assistant-stream", "sessionId": "s", "frame": frame}) for frame in frames
    ]
    path = tmp_path / "live-events.jsonl"
    path.write_bytes(newline.join([*lines, "broken"]).encode("utf-8-sig"))
    printed = run("replay", path)
    assert "turn 3: text loop" in printed and "1 line(s)" in printed


def test_replay_refuses_another_kind_of_file(run, tmp_path):
    (tmp_path / "notes.txt").write_text("just some notes\n")
    assert "neither a session log" in run("replay", tmp_path / "notes.txt", code=2)
    assert "name a log file" in run("replay", tmp_path, code=2)


def test_the_demo_shows_the_whole_story_and_keeps_nothing(run, private_home):
    printed = run("demo", own_data=False)
    story = ["Memory:", "yellow", "orange", "caught mid-stream", "are searchable"]
    story += [
        "- Never edit ledger.sql",
        "you said never to edit",
        "before: `uv run pytest",
        "Floats cannot hold",
    ]
    places = [" ".join(printed.split()).index(part) for part in story]
    assert (places, list(private_home.iterdir())) == (sorted(places), [])
    assert "记忆" in run("demo", "--language", "zh", "--json")["bar"]
