"""Time whole commands, and the model's tools, on a home that is already indexed."""

import statistics
import sys

from bench_index import akasha, seconds, timed

from akasha_session import Memory
from akasha_session.tools import call_tool

ROUNDS = 15
SEARCHES = {"word": "database", "question": "why does the test fail on import?", "chinese": "人工智能"}


def above_python(command, rounds):
    """Median milliseconds more than starting Python, the two taking turns."""
    gaps = [timed(command)[0] - timed([sys.executable, "-c", "pass"])[0] for _ in range(rounds)]
    return round(1000 * statistics.median(gaps))


def measure(data_dir, home):
    with Memory(data_dir, home) as memory:
        memory.index()
        session = memory.sessions(limit=1).rows[0].id
        calls = {"search": {"query": SEARCHES["question"]}, "read": {"seq": 40}, "tree": {}, "tail": {}}
        tools = {
            name: round(
                1000 * statistics.median(seconds(call_tool, memory, name, its) for _ in range(ROUNDS)), 1
            )
            for name, arguments in calls.items()
            for its in [arguments if name == "search" else arguments | {"session": session}]
        }
    places = ("--home", home, "--data-dir", data_dir)
    others = [["index"], ["stats"], ["sessions"], ["read", session, "40"]]
    others += [[name, session] for name in ("tree", "transcript", "tail", "facts", "check", "scan")]
    return {
        "search_ms": {
            name: above_python(akasha("search", query, *places), ROUNDS) for name, query in SEARCHES.items()
        },
        "other_commands_ms": {words[0]: above_python(akasha(*words, *places), 3) for words in others},
        "tools_ms": tools,
    }
