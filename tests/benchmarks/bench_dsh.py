"""What the plugin costs the real DeepSeek Harness: `python tests/benchmarks/bench_dsh.py`.

A host with the plugin and one without take turns at the same work. CPU time is read from /proc, so this
needs Linux.
"""

import random
import statistics
import string
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from akasha_session.hosts.dsh import patch_file
from akasha_session.observation_log import read_observations

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.real_dsh import ScriptedModel, Step, offline_dsh

ROUNDS = 15
STARTS = 7
STEPS = 20
CHUNKS = 2000


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def work(kind, rng):
    """Give a turn's script, and how many units it has."""
    if kind == "step":
        calls = [Step(tool="todo_write", arguments=todo(rng)) for _ in range(STEPS - 1)]
        return [*calls, "Done."], STEPS
    return [Step(prose(rng, 4 * CHUNKS), piece=4, pause=0.0005)], CHUNKS


def todo(rng):
    return {"todos": [{"content": prose(rng, 60).strip(), "status": "pending"}]}


def prose(rng, length):
    return "".join(rng.choices(string.ascii_lowercase + " " * 5, k=length))


def main(folder, model):
    patches = {"without": (), "with": (patch_file(folder / "data"),)}
    samples = defaultdict(list)
    for number in range(STARTS):
        for name, patch in patches.items():
            started = time.perf_counter()
            with offline_dsh(folder / name, model, patches=patch) as dsh:
                dsh.run("Hello.", session_id=f"start-{number}")
                samples["start to first reply, wall", name].append(time.perf_counter() - started)
                started = time.perf_counter()
            samples["shutdown, wall", name].append(time.perf_counter() - started)

    with ExitStack() as stack:
        hosts = {
            name: stack.enter_context(offline_dsh(folder / name, model, patches=patch))
            for name, patch in patches.items()
        }
        *_, armed = read_observations(folder / "data", "session-armed")
        for number in range(ROUNDS):
            for kind in ("step", "chunk"):
                script, units = work(kind, random.Random(number))
                for name, dsh in hosts.items():
                    model.script(*script)
                    host = dsh.client._proc.pid
                    before = time.perf_counter(), cpu_seconds(host), cpu_seconds(armed["pid"])
                    dsh.run("Go.", session_id=f"{kind}-{number}")
                    after = time.perf_counter(), cpu_seconds(host), cpu_seconds(armed["pid"])
                    for clock, start, end in zip(
                        ("wall", "host CPU", "sidecar CPU"), before, after, strict=True
                    ):
                        samples[f"{kind}, {clock}", name].append((end - start) / units)
                    time.sleep(0.2)  # let indexing end outside the other host's turn

    print(f"{'median ms':<28}{'without':>10}{'with':>10}{'paired difference':>20}")
    for measure in dict.fromkeys(measure for measure, _ in samples):
        plain, plugged = samples[measure, "without"], samples[measure, "with"]
        extra = [b - a for a, b in zip(plain, plugged, strict=True)]
        medians = [1000 * statistics.median(values) for values in (plain, plugged, extra)]
        print("{:<28}{:>10.3f}{:>10.3f}{:>+20.3f}".format(measure, *medians))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ScriptedModel() as scripted:
        main(Path(temporary), scripted)
