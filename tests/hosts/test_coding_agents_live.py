"""The plugin inside the real Claude Code and Codex."""

import json
import os
import re
import sys
from contextlib import closing

import pytest

from support.real_agents import SUMMARY, ClaudeCode, Codex, ScriptedModel, Use

RULE = "Never touch the legacy_invoices table."
DECISION = "We decided that the pelican exporter writes its timestamps in UTC, because Brest changes clocks."


@pytest.fixture
def make(tmp_path):
    def make(kind, **options):
        if not os.environ.get(kind.VARIABLE):
            pytest.skip(f"{kind.VARIABLE} names no program")
        return kind(tmp_path, model, **options)

    with closing(ScriptedModel()) as model:
        yield make


@pytest.fixture(params=[Codex, ClaudeCode], ids=lambda kind: kind.name)
def agent(request, make):
    agent = make(request.param)
    agent.install()
    return agent


def doctor(agent):
    findings = json.loads(agent.akasha("doctor", "--json").stdout)["findings"]
    return {finding["topic"].removeprefix(f"{agent.name} "): finding for finding in findings}


@pytest.mark.parametrize(("first", "second"), [(Codex, Codex), (Codex, ClaudeCode), (ClaudeCode, Codex)])
def test_what_was_said_in_one_session_reaches_another_unasked(make, first, second):
    agents = {kind: make(kind) for kind in {first, second}}
    for agent in agents.values():
        agent.install()
    agents[first].ask(DECISION, "Noted.")
    agents[second].ask("Which timestamps does the pelican exporter write?")
    assert "Brest changes clocks" in agents[second].model.seen


def test_the_model_gets_each_bar_once_and_can_search(agent):
    agent.ask(DECISION, "Noted.")
    with agent.running() as session:
        session.ask("Hello.")
        session.ask("Hello again.")
        session.ask("Look it up.", Use("search", {"query": "pelican"}, "mcp__akasha"))
    bars = re.findall(r"\[akasha\] Memory.*?mcp__akasha__search", agent.model.seen)
    assert len(bars) == len(set(bars)) > 0
    assert "Brest changes clocks" in json.dumps(agent.model.requests[-1][-2:])
    assert {finding["status"] for finding in doctor(agent).values()} == {"ok"}


@pytest.mark.parametrize("is_closed_after", [False, True])
def test_a_rule_survives_a_compaction(agent, is_closed_after):
    with agent.running() as session:
        session.ask(f"Add a discount column. {RULE}", agent.shell("echo added"), "Added.")
        session.ask("Thanks.")
        session.compact()
        if not is_closed_after:
            session.ask("Go on.")
    if is_closed_after:
        agent.ask("Go on.", resume=session.id)
    # Codex keeps some prompts through a compaction by itself, so look only in what we added.
    assert "legacy_invoices" in "".join(re.findall("<past-data-.*?</past-data-", agent.model.seen))


def test_a_rule_is_in_the_first_request_after_a_compaction_amid_a_turn(agent):
    with agent.running() as session:
        session.ask(f"Add a discount column. {RULE}")
        session.ask("Go on.", agent.shell("echo added")._replace(input_tokens=990_000), "Added.")
    assert SUMMARY in agent.model.seen
    assert "legacy_invoices" in "".join(re.findall("<past-data-.*?</past-data-", agent.model.seen))


def test_a_repeated_failing_command_is_interrupted(agent):
    with agent.running() as session:
        session.ask("Build it.", *[agent.shell("echo try >> tries; cat missing.txt")] * 12)
        assert (agent.project / "tries").read_text().count("try") == 5
        assert "made no progress" in agent.model.seen
        assert "This call was not run" in agent.model.seen
        if isinstance(agent, ClaudeCode):  # Codex lets no hook end a turn
            assert len(agent.model.requests) == 7
        session.ask("Try something else.", agent.shell("touch other"))
    assert (agent.project / "other").exists()
    if isinstance(agent, ClaudeCode):
        assert "aborted: akasha-session: stopped" in agent.akasha("tail", session.id).stdout


def test_an_edit_that_keeps_missing_is_interrupted(agent):
    file = agent.project / "a.txt"
    file.write_text("a\n")
    if isinstance(agent, Codex):
        script = [
            Use("apply_patch", "*** Begin Patch\n*** Update File: a.txt\n@@\n-x\n+y\n*** End Patch\n")
        ] * 7
    else:
        edit = Use("Edit", {"file_path": str(file), "old_string": "x", "new_string": "y"})
        script = [Use("Read", {"file_path": str(file)}), *[edit] * 7]
    agent.ask("Change it.", *script)
    assert "This call was not run" in agent.model.seen


def test_a_loop_is_interrupted_in_codexs_code_mode(make):
    codex = make(Codex, model_name="gpt-6.2-sol")
    codex.install()
    code = 'text(await tools.exec_command({cmd: "echo try >> tries; cat missing.txt", login: false}))'
    session = codex.ask("Build it.", *[Use("exec", code)] * 8)
    assert (codex.project / "tries").read_text().count("try") == 5
    assert "tool" in codex.akasha("scan", session).stdout


def test_a_failure_brings_back_its_fix(agent):
    (agent.project / "check.sh").write_text(
        "test -e ready || { echo 'Error: GAUGE is not configured'; exit 2; }"
    )
    (agent.project / "calibrate.sh").write_text("touch ready")
    check = agent.shell("sh check.sh")
    agent.ask("Run the check.", check, agent.shell("sh calibrate.sh"), check, agent.shell("true"))
    (agent.project / "ready").unlink()
    with agent.running() as session:
        session.ask("Hello.")
        before = len(agent.model.requests[-1])
        session.ask("Again.", check)
    assert "calibrate.sh" in json.dumps(agent.model.requests[-1][before:])


def test_the_host_works_on_with_our_python_removed(agent):
    settings = agent.server_file.read_text()
    agent.server_file.write_text(settings.replace(sys.executable, "/gone/python"))
    agent.ask("Make a file.", agent.shell("touch made"), "Made.")
    assert (agent.project / "made").exists()
    assert len(agent.model.requests) == 2
    assert "cannot run /gone/python" in doctor(agent)["plugin"]["detail"]


def test_the_host_works_on_with_our_settings_broken(agent):
    (agent.folder / "akasha" / "config.json").write_text("{")
    agent.ask("Make a file.", agent.shell("touch made"), "Made.")
    assert (agent.project / "made").exists()


def test_codex_runs_no_hook_until_its_user_trusts_it(make):
    codex = make(Codex)
    codex.ask(DECISION)
    before = codex.server_file.read_text()
    codex.install(trust=False)
    codex.ask("Hello.")
    assert "[akasha]" not in codex.model.seen
    assert "/hooks" in doctor(codex)["wiring"]["fix"]
    codex.akasha("uninstall", "codex")
    assert codex.server_file.read_text() == before
