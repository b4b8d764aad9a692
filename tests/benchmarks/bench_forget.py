"""Measure forgetting on SQLite, by the size of the index: bench_forget.py HOME..."""

import json
import sys
import tempfile
import time

from akasha_session import Memory


def measure(home):
    with tempfile.TemporaryDirectory() as data_dir, Memory(data_dir, home) as memory:
        memory.index()
        figures = {"index_mb": memory.overview().store_bytes >> 20}
        first, *others = (session.id for session in memory.sessions(limit=11).rows)
        for sessions in [first], others:
            wall, cpu = time.perf_counter(), time.process_time()
            memory.forget_many(sessions=sessions)
            figures[f"forget {len(sessions)}"] = {
                "seconds": round(time.perf_counter() - wall, 2),
                "cpu_seconds": round(time.process_time() - cpu, 2),
            }
    return figures


if __name__ == "__main__":
    print(json.dumps([measure(home) for home in sys.argv[1:]], indent=1))
