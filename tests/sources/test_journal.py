from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from akasha_hookspecs import AssistantMessage, CompactionEnd, SessionStart, UserMessage
from akasha_session import Memory
from akasha_session.testing import StubHost
from akasha_session.tools import call_tool
from support.logbook import read_rows
from support.stores import bodies


def journal_of(data_dir):
    [path] = (data_dir / "journal").rglob("*.zstd")
    return path


def test_a_restarted_host_continues_the_same_sound_log(data_dir):
    for prompt in ("before", "after"):
        with StubHost(data_dir) as host:
            host.akasha.hook.akasha_session_start(event=SessionStart(session="stub", cwd="/srv/shop"))
            host.turn(prompt, "reply", tools=[("bash", {"command": "ls"}, "files")])
            host.compact()
    rows = list(read_rows(journal_of(data_dir)))
    assert [row.seq for row in rows] == list(range(len(rows)))
    with Memory(data_dir) as memory:
        session = memory.session("stub")
        assert (session.turn_count, session.project, session.version) == (2, "/srv/shop", 4)
        assert memory.check().ok
        assert memory.stats().folded == 7


def test_two_hosts_may_take_turns_in_one_session(data_dir):
    with StubHost(data_dir) as first, StubHost(data_dir) as second:
        for number, host in enumerate([first, second, first, second]):
            host.turn(f"question {number}")
    rows = list(read_rows(journal_of(data_dir)))
    assert [row.data.turn for row in rows if row.type == "turn/end"] == [1, 2, 3, 4]
    assert [row.seq for row in rows] == list(range(len(rows)))


def test_a_journal_torn_by_a_crash_goes_on(data_dir):
    with StubHost(data_dir) as host:
        host.turn("before")
    with journal_of(data_dir).open("ab") as file:
        file.write(journal_of(data_dir).read_bytes()[:30])
    with StubHost(data_dir) as host:
        host.turn("after")
    assert bodies(data_dir) == ["before", "after"]


def test_a_compaction_folds_all_but_what_it_kept(stub_host):
    stub_host.turn("old topic", "old topic answered")
    stub_host.turn("new topic", "new topic answered")
    stub_host.akasha.hook.akasha_compaction_end(event=CompactionEnd(session="stub", summary="Gist.", kept=2))
    folded = stub_host.akasha.memory.search("topic", folded=True).hits
    assert sorted(hit.snippet for hit in folded) == ["old topic", "old topic answered"]


def test_a_model_does_not_find_the_question_that_it_is_answering(stub_host):
    stub_host.turn("Which port?", "The proxy holds port 443.")
    stub_host.akasha.hook.akasha_user_message(
        event=UserMessage(session="stub", text="Remind me of the proxy.")
    )
    stub_host.idle()
    memory = stub_host.akasha.memory_for()
    replies = [call_tool(memory, "search", {"query": "proxy"}, session=asker) for asker in ("stub", "other")]
    assert [("443" in reply, "Remind" in reply) for reply in replies] == [(True, False), (True, True)]


def test_scopes_with_the_same_session_id_stay_apart(stub_host):
    stub_host.turn("a plan of north", scope="north")
    stub_host.turn("a plan of south", "and a reply", scope="south")
    for scope, segments in [("north", 1), ("south", 2)]:
        hits = stub_host.akasha.memory_for(scope).search("plan").hits
        assert [hit.snippet for hit in hits] == [f"a plan of {scope}"]
        assert f"{segments}+ segments in 1+" in stub_host.context(scope=scope)
    assert (stub_host.context(), stub_host.akasha.memory_for().search("plan").hits) == ("", [])


def test_forgetting_a_scope_removes_its_journal_and_lets_it_start_again(stub_host):
    data_dir = stub_host.akasha.settings.data_dir
    stub_host.turn("zanzibar", scope="leaver")
    stub_host.turn("harmless", scope="stayer")
    stub_host.akasha.memory.forget(scope="leaver")
    assert journal_of(data_dir) and bodies(data_dir) == ["harmless"]
    stub_host.turn("a fresh start", scope="leaver")
    stub_host.tick(30)
    assert bodies(data_dir) == ["harmless", "a fresh start"]


@given(session=st.text(min_size=1) | st.sampled_from(["..", "../../x", "CON", "x" * 5000]), scope=st.text())
def test_any_id_is_stored_whole_and_never_used_as_a_path(tmp_path_factory, session, scope):
    data_dir = tmp_path_factory.mktemp("data")
    with StubHost(data_dir) as host:
        host.turn("hello", session=session, scope=scope)
        assert host.akasha.memory_for(scope).search("hello").hits[0].session == session
        assert host.observed("session-index-error") == []
    assert len(journal_of(data_dir).relative_to(data_dir).parts) == 4


@pytest.mark.parametrize("bad", [{"text": None}, {"text": "x", "session": 7.5}, {"text": "x", "scope": None}])
def test_one_malformed_event_costs_no_other(stub_host, bad):
    stub_host.akasha.hook.akasha_user_message(event=UserMessage(**{"session": "stub"} | bad))
    stub_host.turn("hello")
    assert bodies(stub_host.akasha.settings.data_dir) == ["hello"]
    assert stub_host.observed("plugin-error")


def test_a_count_of_another_type_costs_no_event_that_waited_with_it(data_dir):
    with StubHost(data_dir, index_mode="worker") as host:
        hook = host.akasha.hook
        hook.akasha_user_message(event=UserMessage(session="stub", text="hello"))
        hook.akasha_assistant_message(
            event=AssistantMessage(session="stub", text="hi", input_tokens=Decimal(7))
        )
        hook.akasha_compaction_end(event=CompactionEnd(session="stub", summary="greetings", kept=None))
        assert host.akasha.catch_up(60)
    assert bodies(data_dir) == ["hello", "hi", "greetings"]


def test_forgetting_covers_events_that_were_still_waiting(data_dir):
    with StubHost(data_dir, index_mode="worker") as host:
        host.turn("first")
        assert host.akasha.catch_up(60)
        host.turn("zanzibar")
        host.akasha.memory_for().forget("stub")
    assert (bodies(data_dir), list(data_dir.glob("journal/*/*"))) == ([], [])


@pytest.mark.parametrize(
    "left", [lambda data: data[:20], lambda data: bytes(len(data))], ids=["torn", "zeros"]
)
def test_turns_after_a_crash_in_the_first_write_are_in_their_scope(data_dir, left):
    with StubHost(data_dir) as host:
        host.turn("heron", scope="ann")
    journal_of(data_dir).write_bytes(left(journal_of(data_dir).read_bytes()))
    with StubHost(data_dir) as host:
        host.turn("walrus", scope="ann")
        assert [hit.session for hit in host.akasha.memory_for("ann").search("walrus").hits] == ["stub"]
