import json

import pytest
from click.testing import CliRunner

from akasha_session.cli import main
from support.logbook import Logbook


@pytest.fixture
def run(tmp_path):
    log = Logbook(tmp_path / "home")
    log.start_turn()
    log.user("Fix the leap years. Never touch raw/.")
    log.tool("bash", {"command": "pytest"}, "pytest: command not found\n[exit code: 127]")
    log.tool("bash", {"command": "bin/test"}, "3 passed")
    log.tool("bash", {"command": "sed -i s/4/400/ lib/leap.py"}, "")
    log.end_turn()
    places = ["--home", str(log.home), "--data-dir", str(tmp_path / "data")]
    return lambda *arguments, **options: CliRunner().invoke(main, [*arguments, *places], **options)


def test_briefing(run):
    assert "- Never touch raw/." in run("briefing").stdout
    assert len(json.loads(run("briefing", "s1", "--budget", "80", "--json").stdout)["text"]) in range(1, 81)
    assert (run("briefing", "s2").exit_code, run("briefing", "--budget", "0").exit_code) == (1, 2)


def test_fixes(run):
    assert run("fixes", "pytest:", "command not found").stdout.startswith("bin/test\n    after: pytest\n")
    piped = run("fixes", "-", "--json", input="\ufeffzsh: command not found: pytest\r\n".encode())
    assert [fix["command"] for fix in json.loads(piped.stdout)["fixes"]] == ["bin/test"]
    assert run("fixes", "out of cheese").stdout == ""


def test_file_history(run):
    assert (
        "lib/leap.py written by sed -i s/4/400/ lib/leap.py\n    for: Fix"
        in run("file-history", "leap.py").stdout
    )
    assert json.loads(run("file-history", "eap.py", "--json").stdout)["changes"] == []
