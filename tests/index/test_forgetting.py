import enum
import json
import shutil
import sqlite3
import threading
import uuid
from contextlib import closing

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from akasha_hookspecs import AssistantMessage, SessionStart, TurnEnd, TurnStart, UserMessage
from akasha_session import Akasha, InvalidInput, Memory, NotFound, StoreError
from akasha_session.cli import main
from akasha_session.testing import FakeClock, StubHost
from akasha_session.tools import call_tool
from support.logbook import Logbook
from support.stores import files_holding, found, say

LOOP = "The diagnosis is zebrafever, as I said before. " * 100


def test_only_a_whole_id_is_forgotten(data_dir):
    with StubHost(data_dir) as host:
        host.turn("heron", session="chat-1", scope="a")
        host.turn("walrus", session="chat-12", scope="b")
        host.akasha.memory.forget("chat-1")
        with pytest.raises(NotFound, match="whole id"):
            host.akasha.memory.forget("chat-1")
    assert (found(data_dir, "heron"), found(data_dir, "walrus")) == ([], ["chat-12"])


def test_an_id_that_two_scopes_use_needs_its_scope(data_dir):
    with StubHost(data_dir) as host:
        for scope in "ab":
            host.turn(f"heron {scope}", scope=scope)
        with pytest.raises(InvalidInput, match="name the scope"):
            host.akasha.memory.forget("stub")
        host.akasha.memory_for("a").forget("stub")
        assert [hit.scope for hit in host.akasha.memory.search("heron").hits] == ["b"]
        assert "b" in {json.loads(line).get("scope") for line in _observations(data_dir)}


def _observations(data_dir):
    return filter(bytes.strip, (data_dir / "logs" / "hooks.jsonl").read_bytes().splitlines())


@pytest.mark.parametrize("what", [{"scope": "patient-4471"}, {"session": "visit-9"}])
def test_no_file_holds_the_text_or_the_names_while_the_host_runs_on(data_dir, what):
    with StubHost(data_dir) as host:
        for number in range(60):
            host.turn(f"ordinary words {number}", session=f"other-{number % 7}", scope="stayer")
            host.turn(f"zebrafever {number}", LOOP[: 100 * number], session="visit-9", scope="patient-4471")
        assert files_holding(data_dir, "zebrafever")
        host.akasha.memory.forget(**what)
        host.tick(300)
        for trace in "zebrafev", "patient-4471", "visit-9":
            assert files_holding(data_dir, trace) == []
        assert host.akasha.memory.totals().sessions == 7


@pytest.mark.parametrize("what", [{"scope": "leaver"}, {"session": "s"}])
@pytest.mark.parametrize("was_stored", [True, False])
def test_a_run_in_flight_elsewhere_brings_nothing_back(data_dir, what, was_stored):
    who = {"session": "s", "scope": "leaver"}
    with StubHost(data_dir, index_mode="worker") as other, Memory(data_dir) as memory:
        hook = other.akasha.hook
        if was_stored:
            other.turn("zebrafever", **who)
        hook.akasha_turn_start(event=TurnStart(**who, turn=2))
        hook.akasha_user_message(event=UserMessage(**who, text="zebrafever again"))
        try:
            memory.forget(**what)
        except NotFound:
            assert not was_stored
        hook.akasha_assistant_message(event=AssistantMessage(**who, text=LOOP))
        hook.akasha_turn_end(event=TurnEnd(**who, turn=2))
    assert found(data_dir, "zebrafever") == files_holding(data_dir, "leaver") == []


def test_forgetting_amid_busy_threads_leaves_only_later_turns(data_dir):
    with StubHost(data_dir, index_mode="worker") as host:
        forgotten, stop = threading.Event(), threading.Event()

        def chat(session):
            while not stop.is_set():
                host.turn("later" if forgotten.is_set() else "earlier", session=session, scope="u")
                stop.wait(0.002)

        host.turn("earlier", scope="u")
        threads = [threading.Thread(target=chat, args=(f"s{number}",)) for number in range(3)]
        with Memory(data_dir) as memory:
            for thread in threads:
                thread.start()
            forgotten.set()
            stop.wait(0.05)
            memory.forget(scope="u")
            stop.set()
        for thread in threads:
            thread.join()
    assert found(data_dir, "earlier") == []


def test_it_says_when_a_reader_keeps_it_from_finishing_and_a_retry_does(data_dir, monkeypatch):
    monkeypatch.setattr("akasha_session.store.sqlite.database._CHECKPOINT_SECONDS", 0.05)
    with StubHost(data_dir) as host:
        host.turn("zebrafever", session="s")
        with closing(sqlite3.connect(data_dir / "index.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM texts").fetchall()
            with pytest.raises(StoreError, match=r"not wholly forgotten.*another program is reading"):
                host.akasha.memory.forget("s")
        assert host.akasha.memory.forget("s").sessions == ["s"]
        assert files_holding(data_dir, "zebrafev") == []


def test_a_forgotten_log_stays_out_when_its_home_moves_but_a_namesake_does_not(tmp_path, data_dir):
    Logbook(tmp_path / "a").exchange("heron")
    Logbook(tmp_path / "a", "s2").exchange("walrus")
    Logbook(tmp_path / "another").exchange("ibis")
    with Memory(data_dir, tmp_path / "a") as memory:
        memory.forget("s1")
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert found(data_dir, "heron", tmp_path / "b") == []
    assert found(data_dir, "walrus", tmp_path / "b") == ["s2"]
    assert found(data_dir, "ibis", tmp_path / "another") == ["s1"]


def test_search_does_not_blame_the_home_for_a_forgotten_session(home, data_dir):
    Logbook(home).exchange("heron")
    places = ["--home", str(home), "--data-dir", str(data_dir)]
    assert CliRunner().invoke(main, ["forget", "s1", *places]).exit_code == 0
    assert "--home" not in CliRunner().invoke(main, ["search", "heron", *places]).output


def test_many_are_forgotten_at_once_by_name_and_by_age(data_dir):
    clock = FakeClock(1_700_000_000)
    with StubHost(data_dir, clock=clock) as host:
        host.turn("heron", session="stale", scope="a")
        host.turn("heron", session="revived", scope="a")
        clock.now = 1_750_000_000
        for scope, session in ("a", "revived"), ("b", "one"), ("c", "two"), ("d", "three"), ("d", "kept"):
            host.turn("heron", session=session, scope=scope)
        memory = host.akasha.memory
        forgotten = memory.forget_many(scopes=["b", "c", "nobody"], sessions=["three"])
        assert forgotten.sessions == ["one", "three", "two"]
        with pytest.raises(InvalidInput, match="list of names"):
            memory.forget_many(scopes="ad")
    done = CliRunner().invoke(main, ["forget", "--idle-since", "2025-01-01", "--data-dir", str(data_dir)])
    assert done.output == "Forgot stale\n"
    assert set(found(data_dir, "heron")) == {"revived", "kept"}


@pytest.fixture(params=["sqlite", "postgres"])
def idle_akasha(request, data_dir):
    """An instance on each store that indexes only when asked to."""
    store = request.getfixturevalue("url") if request.param == "postgres" else "sqlite"
    with Akasha(data_dir, store=store, index_mode="thread", debounce_seconds=999) as akasha:
        yield akasha


def delegate(akasha, session, parent):
    start = SessionStart(session=session, scope="ann", parent=parent, subagent=True)
    akasha.hook.akasha_session_start(event=start)
    akasha.hook.akasha_user_message(event=UserMessage(session=session, scope="ann", text="zebrafever"))
    akasha.hook.akasha_turn_end(event=TurnEnd(session=session, scope="ann", turn=1))


def remaining(akasha):
    akasha.memory.index()
    return [session.id for session in akasha.memory.sessions().rows]


def test_subagents_that_are_not_indexed_yet_go_with_their_session(idle_akasha):
    say(idle_akasha, "zebrafever", session="0")
    delegate(idle_akasha, "child", 0)
    delegate(idle_akasha, "grandchild", "child")
    delegate(idle_akasha, "stranger", "another")
    assert idle_akasha.memory.forget(0).sessions == ["0", "child", "grandchild"]
    assert remaining(idle_akasha) == ["stranger"]


@pytest.mark.parametrize("what", [{"scope": "ann"}, {"session": "s"}])
def test_a_subagent_of_a_run_in_flight_brings_nothing_back(idle_akasha, what):
    with idle_akasha.session("s", scope="ann").turn("zebrafever"):
        idle_akasha.memory.forget(**what)
        delegate(idle_akasha, "late", "s")
    with idle_akasha.session("s", scope="ann").turn("afresh"):
        delegate(idle_akasha, "wanted", "s")
    assert sorted(remaining(idle_akasha)) == ["s", "wanted"]


def test_forgetting_in_bulk_counts_a_session_whose_first_turn_is_under_way(data_dir):
    with Akasha(data_dir, index_mode="thread") as akasha, akasha.session("s", scope="ann").turn("zebrafever"):
        assert akasha.memory.scoped("ann").forget_many(sessions=["s"]).sessions == ["s"]


def test_a_later_subagent_of_a_hosts_forgotten_session_stays_out(home, data_dir):
    Logbook(home).exchange("heron")
    with Memory(data_dir, home) as memory:
        memory.forget("s1")
    Logbook(home, "late", parentSession="s1", origin="subagent").exchange("heron")
    assert found(data_dir, "heron", home) == []


def test_what_a_tool_recalled_does_not_outlive_its_session(data_dir):
    with StubHost(data_dir) as host:
        host.turn("I have zebrafever since May.", session="visit-9")
        recalled = call_tool(host.akasha.memory_for(), "search", {"query": "May"})
        assert "zebrafever" in recalled
        host.turn("What was it?", tools=[("akasha_search", {"query": "May"}, recalled)], session="later")
        host.akasha.memory.forget("visit-9")
    assert files_holding(data_dir, "zebrafever") == files_holding(data_dir, "visit-9") == []


def test_an_export_does_not_quote_a_forgotten_session(home, data_dir):
    Logbook(home).exchange("I have zebrafever since May.")
    with Memory(data_dir, home) as memory:
        memory.index()
        later = Logbook(home, "later")
        later.start_turn()
        later.tool(
            "akasha_search", {}, call_tool(memory.scoped(memory.shared_scope), "search", {"query": "May"})
        )
        later.end_turn()
        memory.forget("s1")
        exported = json.dumps(list(memory.export()))
    assert "akasha_search" in exported and "zebrafever" not in exported


def test_the_second_log_with_an_id_is_forgotten_alone(tmp_path, home, data_dir):
    Logbook(home).exchange("heron")
    (other := Logbook(tmp_path / "other")).exchange("heron too")
    shutil.copytree(other.path.parent, home / "sessions" / "elsewhere" / "s1")
    with Memory(data_dir, home) as memory:
        memory.forget(max(found(data_dir, "heron", home)))
    (data_dir / "index.db").unlink()
    assert found(data_dir, "heron", home) == ["s1"]


@pytest.mark.parametrize("what", [{"scope": "ann"}, {"session": "s"}, {"session": "s", "scope": "ann"}])
def test_a_journal_that_lost_its_header_is_forgotten_too(data_dir, what):
    with StubHost(data_dir) as host:
        say(host.akasha, "zebrafever")
    [log] = data_dir.rglob("*.zstd")
    log.write_bytes(log.read_bytes()[10:])
    assert found(data_dir, "zebrafever")
    with Memory(data_dir) as memory:
        memory.forget(**what)
    assert files_holding(data_dir, "zebrafever") == []


def test_a_plugins_own_observations_are_forgotten_and_are_no_obstacle(data_dir):
    with StubHost(data_dir) as host:
        host.turn("heron", session=7, scope=0)
        host.akasha.signals.emit("mine", 7, 0, note="zebrafever")
        host.akasha.signals.emit("mine", "other", sources=3)
        host.akasha.memory.forget(scope=0)
    assert files_holding(data_dir, "zebrafever") == []


def test_an_event_cannot_enter_a_scope_by_the_prefix_that_sets_names_apart(data_dir):
    with StubHost(data_dir) as host:
        host.turn("heron", scope="~scope:ann")
        assert host.akasha.memory_for("ann").search("heron").hits == []
        assert host.akasha.memory_for("~scope:ann").search("heron").hits


class Tenant(str, enum.Enum):  # noqa: UP042 (this kind prints as its name)
    NORTH = "north"


@pytest.mark.parametrize("name", [0, 7, uuid.UUID(int=7), Tenant.NORTH, "~bob", "a\0b", "caf\udce9", " x "])
def test_a_name_is_the_same_in_every_interface(data_dir, name):
    text = name.value if isinstance(name, Tenant) else str(name)
    with StubHost(data_dir) as host:
        host.turn("heron", session=name, scope=name)
        with host.akasha.session(name, scope=name).turn("heron again"):
            pass
        hits = host.akasha.memory_for(name).search("heron", session=name, asker=name).hits
        assert [(hit.session, hit.scope) for hit in hits] == [(text, text)] * 2
        assert host.akasha.memory.scoped(name).tail(name).ok
    done = CliRunner().invoke(main, ["forget", text, "--scope", text, "--data-dir", str(data_dir)])
    assert (done.exit_code, found(data_dir, "heron")) == (0, [])


@settings(max_examples=15)
@given(
    st.sets(
        st.text(st.sampled_from("aA?\0 \ud800\udce9\U0010fffd\\é"), min_size=1, max_size=3),
        min_size=2,
        max_size=4,
    )
)
def test_different_names_never_merge(tmp_path_factory, names):
    with StubHost(tmp_path_factory.mktemp("data")) as host:
        for name in names:
            host.turn("heron", session=name, scope="one")
            host.turn("heron", session="one", scope=name)
        assert {hit.session for hit in host.akasha.memory_for("one").search("heron").hits} == names
        for name in names:
            assert [hit.scope for hit in host.akasha.memory_for(name).search("heron").hits] == [name]


@pytest.mark.parametrize("scope", [None, "", 1.5, True, ["a"]])
def test_what_is_no_name_is_no_scope(stub_host, scope):
    with pytest.raises(InvalidInput, match="scope"):
        stub_host.akasha.memory.scoped(scope)
