import json

import pytest
from click.testing import CliRunner

from akasha_hookspecs import history
from akasha_session import Memory
from akasha_session.cli import main
from akasha_session.hosts.dsh import install
from akasha_session.sources.dsh.events import Translator
from akasha_session.testing import StubHost
from support.prose import prose

LOOP = "Let me check the file once more again. " * 100
RED = ("bash", {"command": "pytest -q"}, "No module named pytest", True)
READ = [("read", {"path": f"{n}.py"}, f"text {n}") for n in range(5)]


def command(folder, *arguments):
    result = CliRunner().invoke(main, [*arguments, "--data-dir", str(folder / "data"), "--home", str(folder)])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_the_live_watch_and_a_scan_agree_on_what_loops_cost(tmp_path):
    with StubHost(tmp_path / "data") as host:
        host.turn("Test it.", "No luck.", tools=[*READ, *[RED] * 8, *READ[:1]])
        host.turn("Explain.", prose(1000) + " " + LOOP)
        for _ in range(7):
            host.turn("", "I will now compare the schemas.")
    live, scanned = command(tmp_path, "loopwatch", "--json"), command(tmp_path, "scan", "--json")
    for loops in live["loops"], scanned["sessions"][0]["loops"]:
        assert [(loop["stream"], loop["steps"]) for loop in loops] == [("tools", 8), ("text", 1), ("text", 6)]
        assert loops[1]["tokens"] == pytest.approx(len(LOOP) / 4, rel=0.02)
    assert live["tokens"] == pytest.approx(scanned["tokens"], rel=0.02)
    for name in "loopwatch", "scan":
        assert "Loops cost 15 steps and about 1," in command(tmp_path, name)


def test_a_tool_loop_costs_the_tokens_that_the_host_reported(tmp_path):
    with StubHost(tmp_path / "data") as host, host.akasha.session("s").turn("Test it.") as run:
        for number in range(6):
            run.request([])
            run.reply(input_tokens=100, output_tokens=10, cache_read_tokens=1000)
            run.use_tool(str(number), "bash", {"command": "make"}, lambda *_: "No rule")
    assert (
        command(tmp_path, "loopwatch", "--json")["tokens"]
        == command(tmp_path, "scan", "--json")["tokens"]
        == 6660
    )


def test_a_scan_judges_as_the_live_watch_is_configured(tmp_path):
    text = f"{prose(3000)} {'**so** ' * 10}"
    with StubHost(tmp_path / "data", density_thresholds=(1, 2, 300), sensitivity="high") as host:
        host.turn("Go.", text, tools=[RED] * 3)
        host.idle()
        assert host.akasha.memory.scan("stub").peak.tier == "orange"
    with Memory(tmp_path / "data", tmp_path) as memory:
        assert (memory.scan("stub").peak.tier, len(memory.scan("stub").loops)) == ("orange", 1)
    assert command(tmp_path, "scan", "--sensitivity", "normal", "--json")["steps"] == 0
    install(tmp_path, tmp_path / "data", settings={"density_thresholds": [1, 2, 3]})
    (health,) = command(tmp_path, "scan", "--json")["sessions"]
    assert (health["peak"]["tier"], health["loops"]) == ("red", [])


def test_a_result_in_a_log_tells_its_pictures_apart():
    def media(*blocks):
        row = {"type": "tool/result", "seq": 1, "time": 1, "data": {"message": {"content": blocks}}}
        (result,) = Translator().parse(json.dumps(row).encode())
        assert isinstance(result, history.Result)
        return result.media

    one, other = ({"type": "image", "attachment": {"attachmentId": name}} for name in "ab")
    assert media(one) == media({"type": "tool-result", "content": [one]}) != media(other)
    assert media({"type": "text", "text": "plain"}) == ""
