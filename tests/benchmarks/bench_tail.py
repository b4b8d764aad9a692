"""Compare the tail of a 40 MB log with that of a 1 MB log, in each format: bench_tail.py.

Sizes are those on disk. Every turn has the same shape, and its text is random so that it compresses no better
than a real log's. Times are medians of process time, with the two logs taking turns.
"""

import json
import random
import statistics
import string
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from akasha_session import Memory
from akasha_session.work.tail import MAX_BYTES
from support.logbook import Logbook

FORMATS = {"v0": {"version": 0}, "v3": {"version": 3}, "v4": {"version": 4}, "plain": {"plain": True}}
SIZES_MB = (1, 40)
REPEATS = 51


def write_log(home, megabytes, options):
    rng = random.Random(megabytes)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(20_000)]
    prose = " ".join(words)

    def text(chars):
        start = rng.randrange(len(prose) - chars)
        return prose[start : start + chars]

    book = Logbook(home, f"log-{megabytes}", **options)
    while book.path.stat().st_size < megabytes * 1_000_000:
        book.start_turn()
        book.user(text(300))
        for _ in range(3):
            call = book.call("bash", {"command": text(80)})
            book.flush()
            book.result(call, text(4000))
        if options.get("version") == 0:  # only this format has rows for the stream
            for _ in range(20):
                book.event("assistant/chunk", {"turn": book.turn, "step": 1, "chunk": {"text": text(40)}})
        book.assistant(text(800), reasoning=text(2000))
        book.end_turn()
        book.rows.clear()
    return book.path


def bytes_read_by_process():
    """The kernel's count, where there is one, as a check on the tail's own."""
    counters = Path("/proc/self/io")
    return int(counters.read_text().split()[1]) if counters.exists() else None


def measure_format(home, options):
    logs = [write_log(home, megabytes, options) for megabytes in SIZES_MB]
    memory = Memory(Path(home, "data"), home)

    def tail(log, **budgets):
        return memory.tail(log.parent.name, **budgets)

    times = [[], []]
    for _ in range(REPEATS):
        for log, taken in zip(logs, times, strict=True):
            start = time.process_time()
            result = tail(log)
            taken.append((time.process_time() - start) * 1000)
            assert result.text.count("\n## Turn ") == 4
    before = bytes_read_by_process()
    result = tail(logs[1])
    by_kernel = before and bytes_read_by_process() - before
    greedy = tail(logs[1], turns=1_000_000, budget_ms=60_000)
    for log in logs:
        log.unlink()
    small, large = map(statistics.median, times)
    return {
        "ms_1mb": round(small, 2),
        "ms_40mb": round(large, 2),
        "ratio": round(large / small, 2),
        "bytes_read_40mb": result.bytes,
        "bytes_read_by_kernel_count": by_kernel,
        "bytes_read_asking_for_every_turn": greedy.bytes,
    }


def measure(scratch_dir):
    formats = {
        name: measure_format(Path(scratch_dir, f"tail-{name}"), kind) for name, kind in FORMATS.items()
    }
    worst = max(figures["ratio"] for figures in formats.values())
    return {"byte_budget": MAX_BYTES, "worst_ratio": worst, "formats": formats}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(scratch), indent=2))
