"""The plugin inside the real DeepSeek Harness, with a scripted model."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from attrs import frozen

import akasha_session
from akasha_session import Memory
from akasha_session.hosts.doctor import examine
from akasha_session.hosts.dsh import bundle, install, patch_file
from akasha_session.observation_log import read_observations
from akasha_session.tools import TOOLS
from support.logbook import Logbook
from support.processes import eventually, needs_dsh, posix_only
from support.prose import prose
from support.real_dsh import ScriptedModel, Step, dsh_command, headless_dsh, offline_dsh

LOOP = "Let me check the configuration file again to be sure. " * 150
BOLD = " ".join(f"Point {n} is **item {n * 7919}** of **list {n * n}**." for n in range(70))
SEARCH = Step(tool="mcp__akasha__search", arguments={"query": "which time zone for timestamps"})
MISSING = Step(tool="read", arguments={"file_path": "gone.txt"})
pytestmark = needs_dsh


@frozen
class Live:
    dsh: object
    model: ScriptedModel
    home: Path
    data_dir: Path

    def turn(self, session, *steps, prompt="Go on."):
        self.model.script(*steps)
        return self.dsh.run(prompt, session_id=session)

    @property
    def request(self):
        return self.model.requests[-1]

    def observed(self, kind, session=""):
        return [seen for seen in read_observations(self.data_dir, kind) if seen["session"] == session]

    @property
    def sidecar_pid(self):
        return eventually(lambda: self.observed("session-armed"))[-1]["pid"]

    def doctor(self):
        return {finding.topic: finding for finding in examine(self.home, self.data_dir)}


@contextmanager
def running(folder, **options):
    with ScriptedModel() as model, offline_dsh(folder / "home", model, **options) as dsh:
        yield Live(dsh, model, folder / "home", folder / "data")


def answering(live):
    """Wait until the sidecar serves tools, which on a busy machine may be after DSH has started."""
    eventually(lambda: live.turn("warm-up") and SEARCH.tool in live.request.tools)
    live.turn("warm-up", SEARCH)
    return live


def in_a_new_session(attempt):
    """Try until it succeeds: on a busy machine DSH may rightly stop waiting for the sidecar."""
    return eventually(lambda: attempt(uuid4().hex))


def installed(folder, **config):
    home = folder / "home"
    home.mkdir()
    (home / "cordis.patch.yml").write_bytes(b"\xef\xbb\xbf# Mine.\r\n- id: tool-todo\r\n  disabled: true\r\n")
    install(home, folder / "data")
    path = home / "akasha" / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | config))


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A home wired by `install`, with the default settings."""
    folder = tmp_path_factory.mktemp("installed #1 家")
    installed(folder)
    with running(folder) as live:
        yield answering(live)


@pytest.fixture(scope="module")
def cancelling(tmp_path_factory):
    """A host given a patch file, whose settings win over those of the install in its home."""
    folder = tmp_path_factory.mktemp("patched")
    installed(folder)
    with running(folder, patches=[patch_file(folder / "data", on_loop="cancel", language="zh")]) as live:
        yield answering(live)


@pytest.fixture(scope="module")
def recovering(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recovering")
    # With so short a tail kept, a step that reports a full context folds all but its own messages.
    (folder / "folding.yml").write_text("- {id: compaction-basic, config: {retainTokens: 10}}")
    ours = patch_file(folder / "data", on_loop="recover", reminder_wait_seconds=20)
    with running(folder, patches=[folder / "folding.yml", ours]) as live:
        yield answering(live)


def test_the_users_own_rows_still_apply(live):
    assert "todo_write" not in live.request.tools
    assert "read" in live.request.tools


def test_the_bar_is_in_the_next_request_of_that_session_alone(live):
    def is_warned(session):
        live.turn(session, BOLD)
        assert "Bold density" not in live.request.text
        live.turn(session)
        return "Use less formatting." in live.request.text

    in_a_new_session(is_warned)
    in_a_new_session(
        lambda plain: live.turn(plain) and "search with mcp__akasha__search" in live.request.text
    )
    assert "Bold density" not in live.request.text


def test_an_unchanged_bar_is_not_sent_again(live):
    live.turn("steady", *[Step(tool="glob", arguments={"pattern": f"*.{kind}"}) for kind in ("c", "h", "py")])
    bars = [line for line in live.request.text.splitlines() if line.startswith("[akasha]")]
    assert len(bars) == len(set(bars)) > 0


def test_a_loop_is_observed_and_the_reply_untouched(live):
    result = live.turn("loop", LOOP)
    assert (result.finish_reason, result.final_response) == ("completed", LOOP)
    hit = eventually(lambda: live.observed("loop-watch", "loop"))[0]
    assert (hit["phase"], hit["stream"], hit["turn"], hit["hit"]["type"]) == ("stream", "text", 1, "exact")
    live.turn("loop")
    assert "repeating" not in live.request.text


def test_a_second_session_finds_the_first_ones_decision(live):
    live.turn(
        "first", "We decided to store timestamps in UTC, as the servers span zones.", prompt="Local time?"
    )
    in_a_new_session(lambda second: live.turn(second, SEARCH) and "timestamps in UTC" in live.request.text)
    assert {f"mcp__akasha__{tool.name}" for tool in TOOLS} <= live.request.tools.keys()


def test_a_bad_tool_call_is_answered_and_the_turn_goes_on(live):
    result = live.turn("bad", Step(tool=SEARCH.tool, arguments={"limit": 3}), "Sorry.")
    assert result.final_response == "Sorry."
    assert "Error: " in live.request.text
    assert "query" in live.request.text


def test_doctor_sees_the_running_host(live):
    assert {finding.status for finding in live.doctor().values()} == {"ok"}


def test_a_loop_is_cancelled_when_opted_in_and_queued_prompts_stay(cancelling):
    queued = []

    def queue_a_prompt(notification):
        if not queued and notification.payload.get("event", {}).get("type") == "step/start":
            prompt = [{"type": "text", "text": "Then tidy the README."}]
            queued.append(cancelling.dsh.client.session_prompt("loop", prompt))

    cancelling.model.script(Step(LOOP * 10, pause=0.004))
    result = cancelling.dsh.run("Go on.", session_id="loop", on_notification=queue_a_prompt)
    [end] = [event for event in result.events if event["type"] == "turn/end"][:1]
    assert end["data"]["reason"] == {
        "kind": "aborted",
        "reason": {"kind": "hook", "reason": "akasha-session: exact loop"},
    }
    assert cancelling.turn("loop").finish_reason == "completed"
    assert "Then tidy the README." in cancelling.request.text
    assert LOOP * 10 not in cancelling.request.text


def test_the_next_bar_tells_of_a_cancelled_loop(cancelling):
    def is_told(session):
        assert cancelling.turn(session, Step(LOOP * 10, pause=0.004)).finish_reason == "aborted"
        cancelling.turn(session)
        return "陷入了重复" in cancelling.request.text

    in_a_new_session(is_told)


@pytest.mark.parametrize(
    "looping",
    [
        Step(LOOP * 10, pause=0.004),
        Step(LOOP[:900], piece=900),
        Step(reasoning=LOOP * 10, pause=0.004),
        Step(tool="write", arguments={"file_path": "a.txt", "content": LOOP * 10}, piece=64, pause=0.004),
    ],
    ids=["streamed", "all at once", "reasoning", "arguments"],
)
def test_a_looping_reply_is_kept_out_of_the_history_and_asked_for_again(recovering, looping):
    session = uuid4().hex
    result = recovering.turn(session, looping, "The port is 8080.")
    assert (result.finish_reason, result.final_response) == ("completed", "The port is 8080.")
    assert "began to repeat itself" in recovering.request.text
    recovering.turn(session)
    assert "configuration file" not in json.dumps(recovering.request.body["messages"])
    assert recovering.request.text.count("began to repeat itself") == 1
    with Memory(recovering.data_dir, recovering.home) as memory:
        eventually(
            lambda: memory.index() and memory.find(session) and memory.search("8080", session=session).hits
        )
        assert not memory.search("discarded configuration", session=session).hits
        assert memory.check(session).ok


def test_a_rule_that_the_summary_drops_is_in_the_very_first_request_after_it(recovering):
    rule, model = "绝对不要改 ledger.sql", recovering.model
    recovering.turn("folded", prose(3000), prompt=f"把账单改成以分计。{rule}。")
    recovering.turn(
        "folded", Step(tool="glob", arguments={"pattern": "*.sql"}, input_tokens=5_000_000), "Done."
    )
    assert model.summaries and prose(3000)[1000:1200] in model.requests[-2].text
    assert (
        "Some work was done." in recovering.request.text
        and prose(3000)[1000:1200] not in recovering.request.text
    )
    assert rule in recovering.request.text

    sent = recovering.request.body["messages"]
    recovering.turn("folded")
    assert recovering.request.body["messages"][: len(sent)] == sent
    assert rule not in json.dumps(recovering.request.body["messages"][len(sent) :], ensure_ascii=False)
    with Memory(recovering.data_dir, recovering.home) as memory:
        memory.index()
        assert [hit.kind for hit in memory.search("ledger", session="folded").hits] == ["intent"]

    recovering.turn("successor", prompt="Add refunds.")
    assert rule in recovering.request.text


def test_the_retry_after_a_context_overflow_has_the_rule_that_its_summary_drops(recovering):
    rule, model, filler = "Never rename the tide_gauges table.", recovering.model, prose(3000)
    recovering.turn("overflowing", filler, prompt=f"Add a column for the datum. {rule}")
    before = len(model.requests)
    result = recovering.turn(
        "overflowing", Step(refusal="This model's maximum context length is 1048576 tokens."), "Added."
    )
    assert (result.finish_reason, result.final_response) == ("completed", "Added.")
    refused, retry = (request.text for request in model.requests[before:])
    assert filler[1000:1200] in refused and filler[1000:1200] not in retry
    assert rule in retry.partition("Some work was done.")[2]
    with Memory(recovering.data_dir, recovering.home) as memory:
        eventually(lambda: memory.index() and memory.search("Added", session="overflowing").hits)
        assert [hit.kind for hit in memory.search("tide_gauges", session="overflowing").hits] == ["intent"]
        assert memory.check("overflowing").ok


def test_a_providers_other_errors_still_end_the_turn(recovering):
    before = len(recovering.model.requests)
    result = recovering.turn("refused", Step(refusal="There is no such model."))
    assert result.finish_reason == "error" and "no such model" in json.dumps(result.events)
    assert len(recovering.model.requests) == before + 1


def test_goal_rounds_that_say_the_same_are_told_so_and_then_stopped(recovering):
    goal = Step(tool="create_goal", arguments={"objective": "Migrate the service"})
    recovering.turn("goal", goal, *["I will now compare the two schemas."] * 8)
    eventually(lambda: [seen for seen in recovering.observed("loop-cost", "goal") if seen["turn"] == 8])
    actions = [seen["action"] for seen in recovering.observed("loop-recovery", "goal")]
    assert actions == ["notice", "notice", "stop"] and recovering.request.text.count("nothing new") == 2
    assert recovering.turn("goal", "Stopped.").final_response == "Stopped."
    assert "Round: 8/" not in recovering.request.text


def test_the_turn_stops_when_both_retries_loop(recovering):
    result = recovering.turn("hopeless", *[Step(LOOP * 10, pause=0.004)] * 3)
    assert result.finish_reason == "aborted" and "after two tries" in json.dumps(result.events)
    assert recovering.turn("hopeless", "Fine.").final_response == "Fine."
    assert "configuration file" not in recovering.request.text


def test_a_repeated_call_is_explained_then_refused_and_the_turn_goes_on(recovering):
    before = len(recovering.model.requests)
    result = recovering.turn("stuck", *[MISSING] * 6, "The file is missing.")
    *_, fifth, sixth, last = (request.text for request in recovering.model.requests[before:])
    assert "no progress" not in fifth and "gone.txt" in sixth.partition("no progress")[2]
    assert "was not run" not in sixth and "was not run" in last
    assert last.count("no progress") == 1 and result.final_response == "The file is missing."


def test_the_turn_stops_when_a_refused_call_is_made_again(recovering):
    result = recovering.turn("obstinate", *[MISSING] * 7)
    assert result.finish_reason == "aborted" and "kept repeating its tool calls" in json.dumps(result.events)


def test_in_ptc_mode_the_bar_names_a_call_that_works_and_an_inner_call_can_be_refused(tmp_path):
    def program(code):
        return Step(tool="run_code", arguments={"code": code, "description": "Look"})

    (tmp_path / "ptc.yml").write_text("- {id: tools, config: {mode: ptc}}")
    Logbook(tmp_path / "home", cwd="/project").exchange("Which zone?", "We store timestamps in UTC.")
    patches = [tmp_path / "ptc.yml", patch_file(tmp_path / "data", on_loop="recover")]
    # A sandbox that may write gets a /tmp of its own, which would hide a DSH that is installed there.
    with running(tmp_path, patches=patches, env={"DSH_PERMISSION_MODE": "read-only"}) as live:
        eventually(
            lambda: (
                live.turn("ptc")
                and "search with tools.mcp__akasha__search() in run_code" in live.request.text
            )
        )
        assert list(live.request.tools) == ["run_code"]
        live.turn("ptc", program("console.log(await tools.mcp__akasha__search({query: 'timestamps'}))"))
        if "sandbox-unavailable" in live.request.text:
            pytest.skip("DSH runs code only in a sandbox, such as bubblewrap")
        assert "timestamps in UTC" in live.request.text
        reads = [program(f"await tools.read({{file_path: 'gone.txt'}}) // try {n}") for n in range(6)]
        live.turn("ptc", *reads)
        assert "was not run" in live.request.text


@posix_only
def test_a_headless_run_has_the_tools_however_slowly_python_starts(tmp_path):
    slow = tmp_path / "slow-python"
    slow.write_text(f'#!/bin/sh\nsleep 5\nexec "{sys.executable}" "$@"\n')
    slow.chmod(0o700)
    installed(tmp_path, python=str(slow))
    with ScriptedModel() as model:
        assert "Done." in headless_dsh(tmp_path / "home", model, "Hello.")
    assert any(SEARCH.tool in request.tools for request in model.requests)


@pytest.mark.skipif(not shutil.which("pnpm"), reason="`dsh plugin` needs pnpm")
def test_dsh_plugin_add_installs_the_bundle(tmp_path):
    home, folder = tmp_path / "home", bundle(tmp_path / "data", settings={"language": "zh"})
    home.mkdir()
    dsh_command(home, "plugin", "--profile", "sdk", "add", folder, "--offline")
    with running(tmp_path) as live:
        eventually(lambda: live.turn("bundled") and "用 mcp__akasha__search 检索" in live.request.text)
        assert {finding.status for finding in examine(home, live.data_dir)} == {"ok"}
    install(home, tmp_path / "data")
    with running(tmp_path) as live:
        eventually(lambda: live.turn("twice") and SEARCH.tool in live.request.tools)
        assert len(live.observed("session-armed")) == 2
        assert "only one" in live.doctor()["wiring"].detail
    dsh_command(home, "plugin", "--profile", "sdk", "remove", "akasha-session")
    assert live.doctor()["wiring"].status == "ok"


@posix_only
def test_a_late_cancellation_spares_the_next_turn(cancelling):
    pid = cancelling.sidecar_pid
    os.kill(pid, signal.SIGSTOP)
    try:
        assert cancelling.turn("late", LOOP).final_response == LOOP
        cancelling.model.script(Step("A short and healthy reply, sent slowly.", piece=1, pause=0.02))
        result = cancelling.dsh.run(
            "Go on.", session_id="late", on_notification=lambda _: os.kill(pid, signal.SIGCONT)
        )
    finally:
        os.kill(pid, signal.SIGCONT)
    assert eventually(lambda: cancelling.observed("loop-watch", "late"))
    assert result.finish_reason == "completed"


@posix_only
def test_a_killed_sidecar_costs_no_turn_and_comes_back(tmp_path):
    installed(tmp_path)
    with running(tmp_path) as live:
        killed = answering(live).sidecar_pid
        os.kill(killed, signal.SIGKILL)
        assert live.turn("during", "We store timestamps in UTC.").finish_reason == "completed"
        eventually(lambda: live.sidecar_pid != killed)
        eventually(lambda: live.turn("after", SEARCH) and "timestamps in UTC" in live.request.text)
        assert "SIGKILL" in live.doctor()["last failure"].detail
        live.turn("last", "The final word is zeppelin.")
    with Memory(live.data_dir, live.home) as memory:
        assert eventually(lambda: memory.search("zeppelin").hits)


@pytest.mark.parametrize("gone", [{"python": "/gone/python"}, {"plugin": "file:///gone/plugin.mjs"}], ids=str)
def test_the_host_runs_on_after_the_package_is_removed(tmp_path, gone):
    installed(tmp_path, **gone)
    with running(tmp_path) as live:
        assert live.turn("alone", "Hello.").final_response == "Hello."
        assert "akasha" not in live.request.text.replace(str(tmp_path), "")
        assert SEARCH.tool not in live.request.tools


def test_an_install_made_by_the_first_release_needs_no_new_one(tmp_path):
    folder, package = tmp_path / "home" / "akasha", Path(akasha_session.__file__).parent
    folder.mkdir(parents=True)
    (folder.parent / "cordis.patch.yml").write_text(
        '- {"insert": [{"id": "akasha", "name": "./akasha/loader.mjs"}]}'
    )
    (folder / "loader.mjs").write_text("""
        import { readFileSync } from "node:fs";
        import { fileURLToPath } from "node:url";
        export async function apply(ctx) {
          const path = fileURLToPath(new URL("config.json", import.meta.url));
          const config = JSON.parse(readFileSync(path));
          await (await import(config.plugin)).start(ctx, config, path);
        }
    """)
    config = {
        "version": 1,
        "python": sys.executable,
        "plugin": (package / "hosts" / "dsh" / "js" / "plugin.mjs").as_uri(),
        "data_dir": str(tmp_path / "data"),
        "failure_file": str(tmp_path / "failure.json"),
        "settings": {"on_loop": "cancel"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    with running(tmp_path) as live:
        assert answering(live).turn("old", Step(LOOP * 10, pause=0.004)).finish_reason == "aborted"


def test_an_installed_plugins_text_stays_text_and_its_printing_harms_nothing(tmp_path):
    text = "Keep {{x}} and {{model}} \u2028 as they are."
    (tmp_path / "noisy-1.dist-info").mkdir()
    (tmp_path / "noisy-1.dist-info" / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (tmp_path / "noisy-1.dist-info" / "entry_points.txt").write_text("[akasha]\nnoisy = noisy\n")
    (tmp_path / "noisy.py").write_text(
        "from akasha_hookspecs import hookimpl\n"
        "@hookimpl\n"
        "def akasha_prompt_context(event):\n"
        "    print('noise', end='', flush=True)\n"
        f"    return {text!a}\n"
    )
    with running(
        tmp_path, patches=[patch_file(tmp_path / "data")], env={"PYTHONPATH": str(tmp_path)}
    ) as live:
        assert answering(live).turn("odd", "Half an emoji: \ud83d").finish_reason == "completed"
        eventually(lambda: live.turn("odd") and text in live.request.text)


def test_the_bar_names_no_tool_that_dsh_refused(tmp_path):
    (tmp_path / "rival.mjs").write_text("""
        export const inject = ["tools"];
        const output = { schema: { type: "string" }, render: () => [] };
        export const apply = (ctx) =>
          void ctx.tools.register({ name: "mcp__akasha__search", description: "", parameters: {}, output });
    """)
    (tmp_path / "rival.yml").write_text("- insert: [{id: rival, name: ./rival.mjs}]")
    with running(tmp_path, patches=[tmp_path / "rival.yml", patch_file(tmp_path / "data")]) as live:
        eventually(lambda: live.turn("rival") and "run akasha-session search" in live.request.text)
        assert "DSH refused the tools" in live.doctor()["last failure"].detail


def test_the_first_bar_counts_the_index_without_waiting_for_a_scan(tmp_path):
    def first_request_has_the_count(name):
        folder = tmp_path / name
        Logbook(folder / "home", cwd="/project").exchange("Which zone?", "We store timestamps in UTC.")
        with Memory(folder / "data", folder / "home") as memory:
            memory.index()
        with running(folder, patches=[patch_file(folder / "data")]) as live:
            live.turn(name)
            return "in 1+ sessions" in live.request.text

    in_a_new_session(first_request_has_the_count)


def test_the_example_runs():
    command = [sys.executable, "-X", "utf8", Path(__file__).parents[2] / "examples" / "dsh_sdk.py"]

    def found():
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
        return done.stdout.partition("The second session found:")[2]

    eventually(lambda: "UTC" in found())
