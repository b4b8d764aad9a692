"""Time whole commands, and the model's tools, on an indexed home: bench_commands.py DATA_DIR HOME"""

import json
import statistics
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

from bench_index import akasha, seconds, timed

from akasha_session import Memory
from akasha_session.tools import call_tool

ROUNDS = 15
SEARCHES = {"word": "database", "question": "why does the test fail on import?", "chinese": "人工智能"}
ERROR = "ModuleNotFoundError: No module named 'pytest'"
OF_A_SESSION = (
    "tree",
    "surface",
    "recall",
    "tail",
    "briefing",
    "facts",
    "handoff",
    "transcript",
    "check",
    "scan",
    "export",
)


def above_python(command, rounds):
    """Median milliseconds more than starting Python, the two taking turns."""
    gaps = [timed(command)[0] - timed([sys.executable, "-c", "pass"])[0] for _ in range(rounds)]
    return round(1000 * statistics.median(gaps))


def measure(data_dir, home):
    """Give milliseconds. What concerns one session is asked of the longest."""
    with Memory(data_dir, home) as memory:
        memory.index()
        longest = max(memory.sessions(limit=None).rows, key=lambda session: session.size)
        its = {"session": longest.id}
        calls = {
            "search": {"query": SEARCHES["question"]},
            "read": its | {"seq": longest.last_seq // 2},
            "tree": its,
            "tail": its,
            "history": {"what": "stopped"},
        }
        tools = {
            name: round(
                1000 * statistics.median(seconds(call_tool, memory, name, given) for _ in range(ROUNDS)), 1
            )
            for name, given in calls.items()
        }
    places = ("--home", home, "--data-dir", data_dir)
    others = [["index"], ["stats"], ["sessions"], ["fixes", ERROR], ["file-history", "module_1.py"]]
    others += [["read", longest.id, longest.last_seq // 2], *([name, longest.id] for name in OF_A_SESSION)]
    return {
        "search_ms": {
            name: above_python(akasha("search", query, *places), ROUNDS) for name, query in SEARCHES.items()
        },
        "other_commands_ms": {words[0]: above_python(akasha(*words, *places), 3) for words in others},
        "tools_ms": tools,
    }


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:3])))
