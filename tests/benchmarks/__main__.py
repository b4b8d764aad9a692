"""Run the benchmarks: python tests/benchmarks HOME [--large-home DIR] [--agentsview PROGRAM] [--only NAME]"""

import argparse
import compileall
import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import bench_coding_agents
import bench_commands
import bench_hooks
import bench_index
import bench_loops
import bench_page
import bench_redaction
import bench_reminders
import bench_search
import bench_tail

import akasha_hookspecs
import akasha_session


def benchmarks(scratch, home, large_home, agentsview, claude_home=None):
    searched = (scratch / "large", large_home) if large_home else (scratch / "usual", home)
    return {
        "first-index": lambda: bench_index.first_index(scratch, home, large_home, agentsview),
        "claude-code-index": lambda: (
            claude_home and bench_coding_agents.first_index(scratch, claude_home, agentsview)
        ),
        "coding-agents": lambda: bench_coding_agents.overheads(scratch, claude_home),
        "one-new-turn": lambda: bench_index.one_new_turn(scratch, home),
        "redaction": lambda: bench_redaction.measure(home),
        "hooks": lambda: bench_hooks.hook_costs(scratch, home),
        "tool-calls": bench_loops.tool_call_costs,
        "event-loop": lambda: bench_hooks.event_loop_lag(scratch, home),
        "search": lambda: bench_search.measure(*searched),
        "reminders": lambda: bench_reminders.measure(*searched),
        "commands": lambda: bench_commands.measure(scratch / "usual", home),
        "tail": lambda: bench_tail.measure(scratch),
        "page": lambda: bench_page.measure(scratch),
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("home", type=Path, help="a DSH home of at least 42 MB, which is only read")
parser.add_argument("--large-home", type=Path, help="one ten times the size")
parser.add_argument("--claude-home", type=Path, help="a config folder of Claude Code, which is only read")
parser.add_argument("--agentsview", default=shutil.which("agentsview"), help="the peer to compare with")
parser.add_argument("--only", action="append", choices=benchmarks(Path(), None, None, None))
options = parser.parse_args()

# An installed package comes compiled; a checkout may not be.
for package in (akasha_session, akasha_hookspecs):
    compileall.compile_dir(package.__path__[0], quiet=1)
with tempfile.TemporaryDirectory() as folder:
    inputs = options.home, options.large_home, options.agentsview, options.claude_home
    for name, run in benchmarks(Path(folder), *inputs).items():
        if not options.only or name in options.only:
            print(name, json.dumps(run(), ensure_ascii=False), flush=True)
