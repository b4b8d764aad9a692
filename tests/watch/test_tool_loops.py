import json
from itertools import permutations

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import ToolLoopDetector
from akasha_session.errors import InvalidInput
from support.datasets import SHARED, needs_datasets


def call(tool, result="ok", *, error=False, **arguments):
    return tool, arguments, result, error


def rounds(count, calls):
    return [step for n in range(count) for step in calls(n)]


def hits(calls, **options):
    feed = ToolLoopDetector(**options).feed
    return [hit for step in calls if (hit := feed(*step))]


OPENING = [call("ls", "a.py b.py", path="."), call("read", "import b", path="a.py")]
SEARCH = call("grep", "nothing found", pattern="tide")
RED = call("bash", "1 failed", error=True, command="make test")

LOOPS = {
    "one call": [SEARCH] * 5,
    "two calls": [SEARCH, RED] * 4,
    "long cycle": rounds(3, lambda _: [call("read", f"text {n}", path=f"{n}.py") for n in range(9)]),
    "edit and undo": [call("edit", old="<", new=">"), RED, call("edit", old=">", new="<"), RED] * 4,
    "same write": [call("write", path="a.py", content="x = 1")] * 10,
    "timings": rounds(
        5, lambda n: [call("bash", f"10:00:0{n} failed in {n}.2s", error=True, command="make")]
    ),
    "new notes": rounds(5, lambda n: [call("bash", "no such file", command="cat x", description=f"Go {n}")]),
    "more spaces": rounds(5, lambda n: [call("bash", "a.py", command=f"ls {' ' * n}-a")]),
    "past the last page": rounds(5, lambda n: [call("list", "no rows", page=40 + n)]),
    "between plans": rounds(5, lambda n: [SEARCH, call("update_plan", step=f"look again {n}")]),
    "one refusal": rounds(10, lambda n: [call("edit", "text not in file", error=True, old=f"guess {n}")]),
    "new ids": rounds(5, lambda n: [call("get", f"attempt {n}: job c0ffee0{n} died", error=True, url="/a")]),
    "new temporary files": rounds(5, lambda n: [call("cc", f"/tmp/ccXyz{n}Q.o: no main", error=True)]),
    "reworded search": rounds(
        10,
        lambda n: [call("web_search", "1. Tide tables for the coast 2. Why tides turn", query=f"tide {n}")],
    ),
    "endless wait": [call("status", "queued", job=7)] * 10,
    "ever new edits": rounds(10, lambda n: [call("edit", old=f"a{n}", new=f"b{n}"), RED])[1:],
    "edits that run the tests": rounds(
        10, lambda n: [call("edit", f"Now line 9 is x = {n}\nFAILED test_x: 3 != 4", new=f"x = {n}")]
    ),
    "more and more options": rounds(
        8, lambda n: [call("bash", f"a.sh 31{' ' * n}", command=f"ls -l | cut -f {list(range(n + 1))}")]
    ),
    "variants in no order": [call("bash", "bad flag", error=True, command=f"tar -{n}") for n in "abacbcab"],
    "reworded command": [
        call("bash", "", command=f"find . -name junk {' '.join(flags)}")
        for flags in permutations(["-depth", "-delete", "-print0"])
    ],
    "empty searches": rounds(40, lambda n: [call("recall", "No matches.", query=f"boiler {n}")]),
    "empty searches that echo": rounds(
        40, lambda n: [call("web_search", f"No results found for 'Boiler {n}'.", query=f"Boiler {n}")]
    ),
    "empty searches in JSON": rounds(
        40, lambda n: [call("kb", json.dumps({"q": f"锅炉 {n}", "results": []}), q=f"锅炉 {n}")]
    ),
    "broken JSON": [("read", '{"path": ', "invalid arguments", True)] * 5,
}
HEALTHY = {
    "retry until it works": [RED] * 4 + [call("bash", "passed", command="make test")],
    "progress": rounds(60, lambda n: [call("status", f"{n}% copied", job=7)]),
    "patient poll": [call("status", "still running", job=7)] * 9 + [call("status", "finished", job=7)],
    "sleep and look": [call("bash", "", command="sleep 20"), call("bash", "0/3 up", command="pods")] * 8,
    "backing off": [call("get", "429 Too Many Requests", error=True, url="/a")] * 8,
    "countdown": rounds(30, lambda n: [call("status", f"{300 - 10 * n}s remaining", job=7)]),
    "pages of ids": rounds(30, lambda n: [call("list", f"deadbeef{n}", cursor=f"after {n}")]),
    "searches for what is gone": rounds(
        30,
        lambda n: [call("search", "No files found. Try a wider pattern or another folder.", query=f"q{n}")],
    ),
    "paging": rounds(300, lambda n: [call("read", f"row {n}", path="a.csv", offset=n)]),
    "a hard fix": rounds(6, lambda n: [call("edit", old=f"a{n}", new=f"b{n}"), RED]),
    "edit and lint": rounds(40, lambda n: [call("edit", old=f"a{n}"), call("lint", "0 errors")]),
    "edits of one file": rounds(40, lambda n: [call("edit", "a.py has been updated.", old=f"x = f{n}()")]),
    "one failure fewer": rounds(
        30, lambda n: [call("edit", "".join(f"\nFAILED test_{m}" for m in range(n, 31)), new=f"x = {n}")]
    ),
    "a growing log": rounds(30, lambda n: [call("tail", "Started\nError: no cache\n" + "." * n, path="log")]),
    "the same for each file": rounds(
        30, lambda n: [call("bash", "Formatted.", command=f"fmt -w src/{n}.go")]
    ),
    "filling a grid": rounds(100, lambda n: [call("set", row=n // 10, column=n % 10)]),
    "numbered files": rounds(30, lambda n: [call("bash", "", command=f"mkdir part{n}")]),
    "fruitless searches": rounds(30, lambda n: [call("grep", "No matches", error=True, pattern=f"p{n}")]),
    "a few things looked up in vain": rounds(
        12, lambda n: [call("kb", '{"results": [], "total": 0}', query=f"boiler model {n}")]
    ),
    "clean files": rounds(60, lambda n: [call("lint", f"No errors found in {n}.py", path=f"{n}.py")]),
    "key presses": [call("press", key="Tab")] * 8,
    "benchmark": rounds(8, lambda n: [call("bash", f"took 1.{n}s", command="./bench")]),
    "second reading": rounds(2, lambda _: [call("read", f"text {n}", path=f"{n}.py") for n in range(30)]),
    "review": rounds(2, lambda _: rounds(20, lambda n: [call("read", f"text {n}", path=f"{n}.py"), SEARCH])),
    "ticking off": rounds(20, lambda n: [call("todo_write", "saved", done=n)]),
    "notes as content": rounds(20, lambda n: [call("add_task", "added", description=f"task {n}")]),
}


@pytest.mark.parametrize("shape", LOOPS)
def test_a_loop_is_reported_once_with_its_first_call(shape):
    assert [(hit.type, hit.onset) for hit in hits(OPENING + LOOPS[shape] * 2)] == [("tool", len(OPENING))]
    assert hits(OPENING + LOOPS[shape])


@pytest.mark.parametrize("shape", HEALTHY)
def test_work_that_repeats_is_left_alone(shape):
    assert hits(OPENING + HEALTHY[shape]) == []


def test_a_second_loop_is_reported_after_progress():
    found = hits([SEARCH] * 9 + OPENING + [RED, SEARCH] * 9)
    assert [(hit.onset, hit.period) for hit in found] == [(0, 1), (11, 2)]


def test_equal_failures_are_reported_at_the_fifth_even_if_another_call_failed_so_first():
    other = call("bash", "1 failed", error=True, command="make check")
    assert not hits([other, *[RED] * 3]) and hits([other, *[RED] * 5])


def test_one_new_result_does_not_excuse_wandering():
    reads = [call("read", f"text {n}", path=f"{n}.py") for n in range(9)]
    assert hits(rounds(4, lambda n: [SEARCH, RED, reads[0], reads[n + 1]]))


def test_arguments_compare_alike_as_text_or_mapping_in_any_order():
    forms = [
        '{"a": 1, "b": [2]}',
        '{"b":[2],"a":1}',
        {"b": [2], "a": 1},
        {"a": 1, "b": (2,)},
        {"a": 1, "b": [2]},
    ]
    assert hits(("find", form, "nothing", False) for form in forms)


def test_context_holds_the_whole_call_and_is_not_printed():
    (hit,) = hits([call("bash", "denied", command="x" * 5000 + " token=abc")] * 5)
    assert hit.context.startswith(hit.excerpt) and hit.context.endswith('token=abc"}')
    assert len(hit.excerpt) == 60 and "token" not in repr(hit)


@pytest.mark.parametrize(("sensitivity", "calls"), [("high", 3), ("normal", 5), ("low", 10)])
def test_sensitivity_sets_the_number_of_rounds(sensitivity, calls):
    assert not hits([SEARCH] * (calls - 1), sensitivity=sensitivity)
    assert hits([SEARCH] * calls, sensitivity=sensitivity)


def test_a_wrong_sensitivity_is_named():
    with pytest.raises(InvalidInput, match="'loud'"):
        ToolLoopDetector(sensitivity="loud")


@given(
    arguments=st.one_of(
        st.text(),
        st.just("[" * 100_000),
        st.dictionaries(st.text() | st.integers(), st.binary() | st.floats() | st.just("\ud800")),
    ),
    result=st.none() | st.text() | st.just("\udfff"),
    failed=st.booleans(),
)
def test_any_call_repeated_long_enough_is_one_loop(arguments, result, failed):
    assert len(hits([("tool", arguments, result, failed)] * 12)) == 1


@needs_datasets
def test_data_set():
    with zstandard.open(SHARED / "data" / "loops" / "tool-calls.jsonl.zst", "rt", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    for row in rows:
        calls = [(c["name"], c["arguments"], c["result"], c["is_error"]) for c in row["calls"]]
        assert bool(hits(calls)) == (row["label"] == "loop"), row["id"]


@needs_datasets
def test_real_runs():
    runs = []
    for path in (SHARED / "data" / "trajectories").glob("*.zst"):
        with zstandard.open(path, "rt", encoding="utf-8") as lines:
            runs += map(json.loads, lines)
    alarms = {True: [], False: [], None: []}
    for run in runs:
        steps = [(step["tool"], step["arguments"], step["result"], step["error"]) for step in run["steps"]]
        alarms[run["loop"]].append(bool(hits(steps)))
    assert sum(alarms[True]) >= 0.75 * len(alarms[True]) and sum(alarms[False]) <= 0.01 * len(alarms[False])
