"""Time the watch on tool calls whose arguments and results come to 2 KB."""

import json
import random
import time

from akasha_session import ToolLoopDetector

CALLS = 2000
_WORDS = ["def", "return", "self", "value", "index", "cache", "request", "config", "import", "error", "None"]


def listing(rng, size):
    lines = (
        f"{n:6}\t    {' '.join(rng.choices(_WORDS, k=5))}_{rng.randrange(999)}" for n in range(size // 20)
    )
    return "\n".join(lines)[:size]


def log(rng, size):
    line = "2026-03-01T10:{:02}:07Z request_id={:032x} GET /items answered in {} ms\n"
    return "".join(line.format(n % 60, rng.getrandbits(128), rng.randrange(99)) for n in range(size // 50))[
        :size
    ]


def tool_call_costs():
    """Microseconds of process time for one call, by what it holds."""
    rng, failure = random.Random(1), listing(random.Random(2), 2000)
    kinds = {
        "read": lambda n: ("read", json.dumps({"path": f"{n}.py"}), listing(rng, 2000), False),
        "write": lambda n: (
            "write",
            json.dumps({"path": f"{n}.py", "text": listing(rng, 2000)}),
            "ok",
            False,
        ),
        "same_failure": lambda n: ("bash", json.dumps({"command": f"make part{n}"}), failure, True),
        "log_full_of_ids": lambda n: (
            "bash",
            json.dumps({"command": f"tail {n}.log"}),
            log(rng, 2000),
            False,
        ),
    }
    costs = {}
    for kind, make in kinds.items():
        calls, feed = list(map(make, range(CALLS))), ToolLoopDetector().feed
        start = time.process_time()
        for call in calls:
            feed(*call)
        costs[kind] = round(1e6 * (time.process_time() - start) / CALLS, 1)
    return costs
