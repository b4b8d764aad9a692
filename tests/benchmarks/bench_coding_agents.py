"""Time Claude Code and Codex: the first index of a home, and what the plugin adds to the real hosts."""

import os
import shutil
import statistics
import time
from contextlib import ExitStack, closing

import bench_index

from support.real_agents import ClaudeCode, Codex, ScriptedModel

CALLS = 20
ROUNDS = 9
PROMPTS = [
    f"Why does test number {number} of the exporter fail on the main branch?" for number in range(ROUNDS)
]


def first_index(scratch, claude_home, agentsview):
    """The two programs take turns, each as a user whose `.claude` is that home."""
    user, data_dir = scratch / "claude-user", scratch / "claude-data"
    user.mkdir()
    command = bench_index.akasha("link", "claude-code", claude_home, "--home", user, "--data-dir", data_dir)
    ours, theirs = [], []
    for _ in range(bench_index.ROUNDS):
        shutil.rmtree(data_dir, ignore_errors=True)
        ours.append((*bench_index.timed(command), bench_index.megabytes(data_dir)))
        if agentsview:
            theirs.append(bench_index.peer_first_index(agentsview, user, scratch / "peer", claude_home))
    return bench_index.compared(ours, theirs)


def overheads(scratch, claude_home):
    """Measure each host whose program is named, with `claude_home` as the history if there is one."""
    kinds = [kind for kind in (ClaudeCode, Codex) if os.environ.get(kind.VARIABLE)]
    with closing(ScriptedModel()) as model:
        return {kind.name: _overhead(kind, scratch / kind.name, model, claude_home) for kind in kinds}


def _overhead(kind, folder, model, claude_home):
    """The host with the plugin and the bare host take turns, so that both meet the same noise."""
    agents = plugged, _ = kind(folder / "plugged", model), kind(folder / "bare", model)
    plugged.install()
    if claude_home:
        plugged.akasha("link", "claude-code", str(claude_home))
    calls = [[plugged.shell(f"echo {n} {'x' * n}{turn}") for n in range(CALLS)] for turn in range(ROUNDS)]
    with ExitStack() as stack:
        sessions = [stack.enter_context(agent.running()) for agent in agents]
        for session in sessions:
            session.ask("Hello.")
        prompt = _added_ms(sessions, [[text] for text in PROMPTS])
        turn = _added_ms(sessions, [[text, *script] for text, script in zip(PROMPTS, calls, strict=True)])
    return {
        "ms_a_prompt": round(prompt, 1),
        "ms_a_tool_call": round((turn - prompt) / CALLS, 1),
        "ms_a_launch_with_its_prompt": round(_added_ms(agents, [[text] for text in PROMPTS])),
    }


def _added_ms(pair, turns):
    differences = []
    for turn in turns:
        plugged, bare = (bench_index.seconds(each.ask, *turn) for each in pair)
        differences.append(1000 * (plugged - bare))
        time.sleep(0.1)  # nobody answers sooner
    return statistics.median(differences)
