"""Which matches a search may return."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest
import zstandard

from akasha_session import Memory
from akasha_session.errors import InvalidInput
from akasha_session.search import LeftOut, text_filter
from akasha_session.store.reader import SessionFilter
from support.datasets import needs_datasets, recording
from support.logbook import Logbook


def places(result):
    return sorted((hit.session, hit.kind) for hit in result.hits)


def sessions(result):
    return sorted(hit.session for hit in result.hits)


def local_ms(*parts):
    return int(datetime(*parts).timestamp() * 1000)


def test_reasoning_and_subagents_are_left_out_and_counted_unless_asked_for(tmp_path, search):
    Logbook(tmp_path, "main").exchange("otter", reasoning="the otter, I think")
    Logbook(tmp_path, "sub", origin="subagent", parentSession="main", delegationDepth=1).exchange(
        "go", "an otter"
    )
    result = search("otter")
    assert (places(result), result.left_out) == ([("main", "intent")], LeftOut(reasoning=1, subagents=1))
    everything = search("otter", reasoning=True, subagents=True)
    assert (len(everything.hits), bool(everything.left_out)) == (3, False)
    assert places(search("otter", kind="process")) == [("main", "process")]
    assert places(search("otter", session="su")) == [("sub", "conclusion")]
    assert not search("otter", kind="intent").left_out
    assert not search('"otter!"').left_out


@pytest.mark.parametrize("kind", [["intent", "action"], "Intent, ACTION"])
def test_several_kinds(tmp_path, search, kind):
    log = Logbook(tmp_path)
    log.tool("grep", {"pattern": "otter"}, "none")
    log.exchange("otter", "no otter")
    assert places(search("otter", kind=kind)) == [("s1", "action"), ("s1", "intent")]


@pytest.mark.parametrize(
    ("project", "found"),
    [
        ("/srv/Shop/", ["posix"]),
        ("c:\\Work\\shop", ["windows"]),
        ("C:/work/shop/", ["windows"]),
        ("shop", ["posix", "windows"]),
        ("work/shop", ["windows"]),
        ("/shop", []),
        ("sh%", []),
        ("\udcff", []),
    ],
)
def test_project_by_path_or_name(tmp_path, search, project, found):
    for name, cwd in {"posix": "/srv/Shop", "windows": "C:\\Work\\Shop", "other": "/srv/workshop"}.items():
        Logbook(tmp_path, name, cwd=cwd).exchange("otter")
    assert sessions(search("otter", project=project)) == found


def test_archived_sessions(tmp_path, search):
    Logbook(tmp_path, "shelved").exchange("otter")
    (tmp_path / "sessions").rename(tmp_path / "_archived-sessions")
    Logbook(tmp_path, "active").exchange("otter")
    assert sessions(search("otter")) == ["active", "shelved"]
    assert sessions(search("otter", archived=True)) == ["shelved"]
    assert sessions(search("otter", archived=False)) == ["active"]


def test_a_text_shared_by_forks_is_one_hit_and_a_fork_sees_what_it_inherited(tmp_path, search):
    parent = Logbook(tmp_path, "parent")
    first, last = parent.exchange("otter")
    parent.fork("child").compact(first, last)
    assert sessions(search("otter")) == ["parent"]
    assert sessions(search("otter", session="child")) == ["child"]
    assert sessions(search("otter", folded=True)) == ["child"]


def test_another_scope_shows_in_no_hit_count_or_order(tmp_path):
    Logbook(tmp_path / "mine", "a").exchange("red otter")
    Logbook(tmp_path / "mine", "b").exchange("red heron")
    with Memory(tmp_path / "data", tmp_path / "mine") as owner:
        owner.index()
        mine = owner.scoped(owner.dsh.key)
        alone = mine.search("otter heron walrus", limit=2)
        theirs = Logbook(tmp_path / "theirs", "a")
        for _ in range(20):
            theirs.exchange("red heron", "red walrus", reasoning="red otter")
        with Memory(tmp_path / "data", tmp_path / "theirs") as other:
            other.index()
        shared = mine.search("otter heron walrus", limit=2)
        assert [hit.snippet for hit in shared.hits] == [hit.snippet for hit in alone.hits]
        assert (shared.more, shared.left_out) == (False, LeftOut())
        assert owner.search("walrus").hits
        assert owner.scoped("nobody").search("red").hits == []


def test_a_filter_reaches_past_any_number_of_newer_matches(tmp_path, search):
    Logbook(tmp_path, "old", time=local_ms(2020, 3, 25, 23)).exchange("otter")
    search("")
    log = Logbook(tmp_path, "new", time=local_ms(2020, 3, 26))
    for _ in range(600):
        log.exchange("otter", "otter")
    assert sessions(search("otter", until="2020-03-25")) == ["old"]
    assert sessions(search("otter", session="old")) == ["old"]
    assert "old" not in sessions(search("otter", since=date(2020, 3, 26), limit=2000))


@pytest.mark.parametrize(
    "day",
    [
        date(2026, 3, 25),
        *["2026-03-25", " 2026/3/25 ", "2026.03.25", "20260325", "2026年3月25日", "25/03/2026", "3/25/2026"],
        *["25 March 2026", "MAR 25, 2026", "25th of march, 2026", "25-Mar-2026"],
    ],
)
def test_a_date_stands_for_its_whole_day(day):
    filters = text_filter(SessionFilter(), since=day, until=day)
    assert (filters.since_ms, filters.until_ms) == (local_ms(2026, 3, 25), local_ms(2026, 3, 26) - 1)


UTC_MS = int(datetime(2026, 3, 25, 14, 30, tzinfo=UTC).timestamp() * 1000)


@pytest.mark.parametrize(
    ("until", "expected"),
    [
        ("2026-12", local_ms(2027, 1, 1) - 1),
        ("2026-03-25 14:30", local_ms(2026, 3, 25, 14, 30)),
        ("March 25, 2026 at 2:30 PM", local_ms(2026, 3, 25, 14, 30)),
        ("2026-03-25T14:30:00.000Z", UTC_MS),
        ("2026-03-25T22:30+08:00", UTC_MS),
        (datetime(2026, 3, 25, 14, 30, tzinfo=UTC), UTC_MS),
        (UTC_MS, UTC_MS),
        (str(UTC_MS), UTC_MS),
    ],
)
def test_other_spellings_of_a_time(until, expected):
    assert text_filter(SessionFilter(), until=until).until_ms == expected


@pytest.mark.parametrize(
    "since", ["1970-01-01", "1970-01-01T00:00:00Z", "1969-12-31 23:00", datetime(1900, 1, 1)]
)
def test_times_that_stand_for_always(tmp_path, search, since):
    Logbook(tmp_path).exchange("otter")
    assert len(search("otter", since=since, until=datetime(9999, 1, 1)).hits) == 1


@pytest.mark.parametrize(("since", "found"), [("7d", 1), ("2 weeks ago", 2), ("Yesterday", 1), ("90min", 0)])
def test_times_relative_to_now(tmp_path, search, since, found):
    for hours in (3, 240, 2400):
        then = datetime.now() - timedelta(hours=hours)
        Logbook(tmp_path, f"s{hours}", time=int(then.timestamp() * 1000)).exchange("otter")
    assert len(search("otter", since=since).hits) == found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "03/04/2026"}, "'03/04/2026'.*either way round"),
        ({"since": "3m"}, "3min.*3mo"),
        ({"until": "2026-02-30"}, "until='2026-02-30'"),
        ({"since": "soon"}, "'soon'.*2026-03-31"),
        ({"since": 1_790_000_000}, "milliseconds"),
        ({"since": float("nan")}, "nan"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "later than"),
        ({"kind": "thought"}, "'thought'.*intent"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(search, options, message):
    with pytest.raises(InvalidInput, match=message):
        search("otter", **options)


def test_folded_only_finds_what_compaction_took_off_the_surface(tmp_path, search):
    log = Logbook(tmp_path)
    first, last = log.exchange("otter one", "otter two")
    log.exchange("otter three")
    checkpoint = log.compact(first, last, "all about the otter")
    hits = search("otter", folded=True).hits
    assert sorted((hit.seq, hit.on_surface, hit.replaced_by) for hit in hits) == [
        (first, False, checkpoint),
        (last, False, checkpoint),
    ]


@needs_datasets
@pytest.mark.parametrize("scenario", ["compaction", "compaction-twice", "compaction-auto"])
def test_folded_only_agrees_with_the_host(tmp_path, scenario):
    [path] = recording(scenario).rglob("session*.zstd")
    with zstandard.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        rows = [json.loads(line) for line in lines]
    shadowed = {seq for row in rows for seq in row.get("data", {}).get("shadowedSeqs", ())}
    everyday_words = "the a is to of and in you I it this that"
    with Memory(tmp_path, recording(scenario)) as memory:
        memory.index()
        found = {hit.seq for hit in memory.search(everyday_words, limit=1000).hits}
        folded = {hit.seq for hit in memory.search(everyday_words, limit=1000, folded=True).hits}
    assert folded
    assert folded == found & shadowed
