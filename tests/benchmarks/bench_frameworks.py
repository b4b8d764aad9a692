"""Time each framework's scripted app with and without its adapter: bench_frameworks.py [ROUNDS].

Times are the host process's CPU, background threads included and the indexing worker not. The two
variants alternate, and the least of the rounds is taken.
"""

import asyncio
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from akasha_session import Akasha
from support.framework_apps import APPS
from support.loop_texts import Writer

RUNS = 20
CHUNKS = 2000
sessions = count()


async def seconds_a_run(app, prompt, runs, mode):
    started = time.process_time()
    for _ in range(runs):
        await app.ask_async(prompt, f"session-{next(sessions)}", "ann", mode)
    akasha.catch_up(30)
    return (time.process_time() - started) / runs


async def measure(make_app, rounds):
    long_prompt = "say " + Writer().words(CHUNKS * 4)[: CHUNKS * 8]
    jobs = ("hello", RUNS, "async"), (long_prompt, 1, "stream"), ("hello", 1, "stream")
    times = {False: [], True: []}
    for _ in range(rounds):
        for watched, taken in times.items():
            app = make_app(akasha if watched else None)
            taken.append([await seconds_a_run(app, *job) for job in jobs])
    for taken in times.values():
        run, long, short = map(min, zip(*taken, strict=True))
        yield 1e3 * run, 1e6 * (long - short) / CHUNKS


async def main(rounds):
    print(
        f"{'':14}{'ms a run':>16}{'µs a chunk':>18}\n{'':14}{'bare':>8}{'added':>8}{'bare':>10}{'added':>8}"
    )
    for name, make_app in APPS.items():
        (run, chunk), (watched_run, watched_chunk) = [costs async for costs in measure(make_app, rounds)]
        print(f"{name:14}{run:8.2f}{watched_run - run:8.2f}{chunk:10.1f}{watched_chunk - chunk:8.1f}")


with tempfile.TemporaryDirectory() as folder, Akasha(folder) as akasha:
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 9))
