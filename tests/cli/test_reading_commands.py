import json
import re

import pytest
from click.testing import CliRunner

from akasha_session import Memory
from akasha_session.cli import main
from support.logbook import Logbook
from support.processes import run_python

CONTROLS = "\x1b]0;owned\x07\x9b2J\r\u202e"
COMMANDS = {
    "search table": "hits",
    "read tides 3": "excerpts",
    "sessions": "rows",
    "tree": "nodes",
    "surface": "entries",
    "surface --folded": "folded",
    "surface tides --messages --reasoning": "messages",
    "transcript --reasoning": "messages",
    "recall": "pairs",
    "check": "notes",
}


@pytest.fixture
def log(tmp_path):
    log = Logbook(tmp_path, "tides", cwd=f"/srv/{CONTROLS}")
    log.compact(*log.exchange(f"Which zone {CONTROLS} for the table?", "Store UTC, 不用本地时间."))
    log.start_turn()
    log.assistant(f"An index on the table {CONTROLS}", reasoning=f"Kelp {CONTROLS}")
    log.tool(f"bash{CONTROLS}", {"command": "describe table"}, CONTROLS)
    log.flush()
    return log


@pytest.fixture
def run(tmp_path, log):
    def run(line, *, status=0, color=False):
        arguments = [*line.split(), "--home", str(tmp_path), "--data-dir", str(tmp_path / "data")]
        result = CliRunner().invoke(main, arguments, color=color, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.mark.parametrize(("line", "field"), COMMANDS.items())
def test_each_command_catches_up_gives_json_and_prints_no_controls(run, line, field):
    as_json, as_text = run(f"{line} --json").stdout, run(line, color=True).output
    assert json.loads(as_json)[field]
    assert "tides" in as_text or "seq" in as_text
    assert not re.search("[\x1b\x07\x9b\r\u202e]", as_json + re.sub(r"\x1b\[\d+m", "", as_text))


def test_search_highlights_matches_only_on_a_terminal(run):
    assert "不用\x1b[31m\x1b[1m本地\x1b[0m时间" in run("search 本地", color=True).stdout
    assert "Store UTC, 不用本地时间." in run("search 本地").stdout


def test_search_takes_every_filter(run):
    def seqs(filters):
        return sorted(
            hit["seq"] for hit in json.loads(run(f"search table UTC --json {filters}").stdout)["hits"]
        )

    assert seqs("--folded -s tid") == [2, 3]
    assert seqs("-k intent -k action --active --since 2020-01-01") == [2, 14]
    assert seqs("--archived") == seqs("--until 2020") == seqs("-p other") == seqs("--scope other") == []


def test_search_says_what_to_try_next(run):
    assert "--offset 1" in run("search table -n 1").stderr
    assert "add --reasoning" in run("search kelp").stderr
    assert "fewer filters" in run("search zebra --folded").stdout
    assert "Try other words." in run("search zebra").stdout


def test_an_empty_home_is_named(run, log):
    log.path.unlink()
    assert "found no session logs in" in run("search table").stderr
    assert "No sessions." in run("sessions").stdout
    assert "no sessions yet" in run("tree", status=1).stderr


def test_failures_and_usage_errors_differ(run, log):
    assert "begins with 'nope'" in run("read nope 1", status=1).stderr
    assert json.loads(run("search a --kind odd --json", status=2).stdout)["ok"] is False
    run("surface --folded --messages", status=2)
    log.seq += 5
    seq = log.end_turn() - 1
    assert f"problem: tides seq {seq}: " in run("check", status=1).stdout


def test_a_search_of_unchanged_logs_loads_no_tables_decoders_or_servers(tmp_path, run):
    for source in "claude-code", "codex":
        (tmp_path / source).mkdir()
        with Memory(tmp_path / "data", tmp_path) as memory:
            memory.link(source, tmp_path / source)
    run("index")
    script = """
        import sys
        from akasha_session.cli import main
        main(["search", "table", "--json", *sys.argv[1:]], standalone_mode=False)
        print(sorted({"rich", "msgspec", "mcp", "pluggy", "filelock"} & set(sys.modules)))
    """
    assert run_python(script, "--home", tmp_path, "--data-dir", tmp_path / "data").endswith("\n[]\n")


def test_search_and_sessions_name_a_project_alike(tmp_path, run):
    Logbook(tmp_path, "nested", cwd="/srv/Shop/api").exchange("kelp")
    assert [row["id"] for row in json.loads(run("sessions -p shop/api --json").stdout)["rows"]] == ["nested"]
    assert len(json.loads(run("search kelp -p shop/api --json").stdout)["hits"]) == 1


def test_an_empty_page_says_why(run):
    assert run("search table --offset 50").stdout == "No more matches.\n"
    assert "fewer filters" in run("search walrus --active").stdout


def test_a_secret_in_the_name_of_a_tool_is_not_shown(log, run):
    token = "ghp_" + "aB3dE6gH9j" * 4
    block = {"type": "tool-call", "id": "c", "name": f"login {token}", "arguments": "{}"}
    log.event("assistant/message", {"message": {"content": [block]}}, surfaceOp="append")
    log.tool(f"login {token}", {}, "welcome")
    log.flush()
    for line in ("search welcome", "transcript"):
        assert "login [redacted]" in run(line).stdout
        assert token not in run(f"{line} --json").stdout
