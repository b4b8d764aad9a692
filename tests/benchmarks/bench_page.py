"""Time the page and the route.

bench_page.py                  opening a session of 5,000 turns against one of 50
bench_page.py DATA_DIR HOME    every op, on the longest session of a home
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.logbook import Logbook
from support.prose import prose
from support.serving import CHROMIUM, chromium, serving

SIZES = {"short": 50, "long": 5000}
# From following a link until its turns are laid out.
OPEN = """(fragment) => new Promise((done) => {
  const start = performance.now();
  const watcher = new MutationObserver(() => {
    if (!document.querySelector(".turn")) return;
    watcher.disconnect();
    document.body.offsetHeight;
    done(performance.now() - start);
  });
  watcher.observe(document.body, { childList: true, subtree: true });
  location.hash = fragment;
})"""


def write_session(home, name, turns):
    book = Logbook(home, name)
    for turn in range(turns):
        book.start_turn()
        book.user(prose(150, seed=3 * turn))
        book.tool("bash", {"command": f"make step-{turn}"}, prose(600, seed=3 * turn + 1))
        book.assistant(prose(900, bold=turn % 30, seed=3 * turn + 2))
        book.end_turn()


def milliseconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def compare(what, time_one, rounds):
    """Time the two sessions by turns, each opened at its middle."""
    pairs = [[time_one(name, turns // 2) for name, turns in SIZES.items()] for _ in range(rounds)]
    short, long = (statistics.median(times) for times in zip(*pairs, strict=True))
    return {
        f"{what}_50_ms": round(short, 1),
        f"{what}_5000_ms": round(long, 1),
        f"{what}_ratio": round(long / short, 2),
    }


def in_browser(server, rounds):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(server.link)

        def open_session(name, turn):
            elapsed = page.evaluate(OPEN, f"session={name}&turn={turn}")
            page.locator(".findings").get_by_text("No loops").wait_for(timeout=120_000)
            page.locator(".brand").click()
            page.locator(".keys").wait_for()
            return elapsed

        return compare("page", open_session, rounds)


def measure(scratch_dir, rounds=15):
    """Return median milliseconds to open each session, by the route and in a browser, and their ratios.

    `ratio` is the browser's, or the route's where there is no browser. No cache holds a transcript.
    """
    home = Path(scratch_dir, "page-home")
    for name, turns in SIZES.items():
        write_session(home, name, turns)
    with serving(Path(scratch_dir, "page-data"), home) as server:
        while not server.op("pulse")["complete"]:
            pass

        def fetch(name, turn):
            return milliseconds(server.op, "transcript", session=name, wait=False, **{"from": turn})

        figures = compare("route", fetch, rounds) | (in_browser(server, rounds) if CHROMIUM else {})
    return figures | {"ratio": figures.get("page_ratio", figures["route_ratio"])}


def measure_ops(data_dir, home, rounds=9):
    """Return each op's milliseconds with `wait=false`: at first, then the median. `catch_up` is the wait."""
    with serving(data_dir, home) as server:
        while not server.op("pulse")["complete"]:
            pass
        longest = max(server.op("sessions", limit=500)["rows"], key=lambda row: row["turn_count"])
        its = {"session": longest["session_id"]}
        requests = {
            **{op: (op, {}) for op in ("status", "sessions", "choices", "activity", "pulse")},
            **{op: (op, its) for op in ("session", "surface", "recall", "transcript", "tree", "scan")},
            "loops": ("scan", its | {"loops": True}),
            "search": ("search", {"q": longest["title"]}),
            "catch_up": ("pulse", {"wait": True}),
            "sync": ("sync", {}),
        }
        figures = {}
        for name, (op, given) in requests.items():
            first, *rest = (milliseconds(server.op, op, **{"wait": False} | given) for _ in range(rounds + 1))
            figures[name] = [round(first, 1), round(statistics.median(rest), 1)]
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure_ops(*sys.argv[1:3]) if sys.argv[1:] else measure(scratch)))
