"""Time indexing: a first index against agentsview's, a large home, and one new turn."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import zstandard

from akasha_session import Memory
from support.logbook import Logbook, read_rows

ROUNDS = 3


def timed(command, environment=None):
    """Run a command; return its wall seconds and the peak MB of its largest process."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), env=environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def akasha(*arguments):
    return [sys.executable, "-m", "akasha_session", *arguments]


def our_first_index(home, data_dir):
    shutil.rmtree(data_dir, ignore_errors=True)
    return *timed(akasha("index", "--home", home, "--data-dir", data_dir)), megabytes(data_dir)


def peer_first_index(agentsview, home, scratch, claude_home=None):
    shutil.rmtree(scratch, ignore_errors=True)
    (scratch / "user").mkdir(parents=True)
    if claude_home:
        (scratch / "user" / ".claude").symlink_to(claude_home.resolve())
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch / "user"),
        "DSH_HOME": str(home),
        "AGENTSVIEW_DATA_DIR": str(scratch / "data"),
        "AGENTSVIEW_NO_DAEMON": "1",
        "AGENTSVIEW_TELEMETRY_ENABLED": "0",
        "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    }
    offline = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]
    return *timed([*offline, agentsview, "sync"], environment), megabytes(scratch / "data")


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.glob("*.db*")) / 1e6


def summary(runs):
    medians = (round(statistics.median(column), 2) for column in zip(*runs, strict=True))
    return dict(zip(("seconds", "peak_mb", "store_mb"), medians, strict=True))


def compared(ours, theirs):
    figures = {"ours": summary(ours)}
    if theirs:
        figures["agentsview"] = summary(theirs)
        figures["ratio"] = round(figures["ours"]["seconds"] / figures["agentsview"]["seconds"], 2)
    return figures


def first_index(scratch, home, large_home, agentsview):
    """The two programs take turns, so that both meet the same noise."""
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(our_first_index(home, scratch / "usual"))
        if agentsview:
            theirs.append(peer_first_index(agentsview, home, scratch / "peer"))
    figures = compared(ours, theirs)
    if large_home:
        figures["large"] = summary([our_first_index(large_home, scratch / "large")])
        figures["large_ratio"] = round(figures["large"]["seconds"] / figures["ours"]["seconds"], 1)
    return figures


def decoded_rows(path):
    with zstandard.open(path, "rb") as file:
        return [json.loads(line) for line in file.read().splitlines()]


def turns_of(home):
    for path in sorted(Path(home).glob("sessions/*/*/*.zstd")):
        turn = []
        for row in decoded_rows(path)[1:]:
            turn.append(row)
            if row["type"] == "turn/end":
                yield turn
                turn = []


def append_turn(log, rows):
    """Add a turn of another session, in as many frames as the host would write."""
    log.turn += 1
    for row in rows:
        data = row["data"] | {"turn": log.turn} if "turn" in row["data"] else row["data"]
        log.event(row["type"], data, **{key: row[key] for key in row.keys() & {"surfaceOp"}})
        if row["type"] in ("tool/call", "step/start", "turn/end"):
            log.flush()
    log.rows.clear()


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def one_new_turn(scratch, home):
    """Add the same turns to a log of 40 MB on disk and to a small one, each in a store of its own."""
    turns = turns_of(home)
    logs = {size: Logbook(scratch / f"home-{size}") for size in (40_000_000, 100_000)}
    for size, log in logs.items():
        while log.path.stat().st_size < size:
            append_turn(log, next(turns))
    memories = [Memory(log.home / "data", log.home) for log in logs.values()]
    for memory in memories:
        memory.index()
    times = [[], []]
    for _, turn in zip(range(100), turns, strict=False):
        for log, memory, taken in zip(logs.values(), memories, times, strict=True):
            append_turn(log, turn)
            taken.append(seconds(memory.index))
    large, small = map(statistics.median, times)
    again = min(seconds(lambda: sum(1 for _ in read_rows(logs[40_000_000].path))) for _ in range(ROUNDS))
    return {
        "ms_in_40mb": round(1000 * large, 2),
        "ms_in_small": round(1000 * small, 2),
        "ms_to_parse_again": round(1000 * again),
        "times_faster": round(again / large),
        "ratio_to_small": round(large / small, 2),
    }
