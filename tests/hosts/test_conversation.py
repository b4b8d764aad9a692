"""`akasha.session`, as a harness of one's own uses it."""

import asyncio
import threading
from itertools import pairwise
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from akasha_hookspecs import (
    AssistantMessage,
    CompactionEnd,
    SessionStart,
    ToolResult,
    TurnEnd,
    TurnStart,
    UserMessage,
    hookimpl,
)
from akasha_session import Akasha, AkashaError, LoopCancelled
from akasha_session.hosts.notes import DICTIONARIES, weave
from support.steering import Steering
from support.watched import watching

HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture
def steering():
    return Steering()


@pytest.fixture
def akasha(tmp_path, steering):
    with watching(tmp_path, plugins=[steering]) as akasha:
        yield akasha


def test_a_turn_is_recorded_and_found_by_its_own_scope_alone(akasha):
    with akasha.session(7, scope=UUID(int=1), cwd="/srv/shop").turn("What is the vault code?") as turn:
        turn.request(HELLO)
        assert turn.reply(input_tokens=3, cache_read_tokens=40)
        assert turn.use_tool("1", "vault", {}, lambda *_: {"code": "tangerine"}) == '{"code": "tangerine"}'

    def search(**scope):
        with akasha.session(**scope).turn() as turn:
            return turn.answer("akasha_search", {"query": "vault"})

    assert "tangerine" in search(scope=str(UUID(int=1)))
    assert "tangerine" not in search() + search(scope=None) + search(scope="bob")
    assert akasha.heard(AssistantMessage, "cache_read_tokens") == [40]
    assert akasha.heard(SessionStart, "cwd")[0] == "/srv/shop"


def test_only_the_same_name_gives_the_same_scope(akasha):
    names = st.lists(st.sampled_from(["~", "session:", "scope:", "default", "dsh:", "a"]), max_size=3)

    @given(names.map("".join), names.map("".join), names.map("".join))
    def holds(one, other, session):
        scope = akasha.session(session, scope=one).scope
        assert scope not in ("", "default") and not scope.startswith("dsh:")
        assert scope != akasha.session(other, scope=None).scope or (not one and session == other)
        assert not one or (scope == akasha.session(session, scope=other).scope) == (one == other)

    holds()
    with pytest.raises(AkashaError, match=r"scope must be .* not \['ann'\]"):
        akasha.session("chat", scope=["ann"])


@pytest.mark.parametrize("name", ["default", "~scope:default", "~session:chat", "ann"])
def test_a_sessions_memory_is_its_users_alone_whatever_their_name(akasha, name):
    for scope in (..., None, "default", "~scope:default", "~session:chat", "ann"):
        akasha.session("chat", scope=scope).turn(f"The vault belongs to {scope}.").end()

    hits = akasha.session(scope=name).memory.search("vault").hits

    assert [hit.snippet for hit in hits] == [f"The vault belongs to {name}."]


def test_a_subclass_of_an_event_is_remembered(akasha):
    class Typed(UserMessage):
        pass

    with akasha.session("chat").turn() as turn:
        akasha.hook.akasha_user_message(event=Typed(session="chat", run=turn.id, text="Open the vault."))

    assert [hit.snippet for hit in akasha.session().memory.search("vault").hits] == ["Open the vault."]


def test_overlapping_turns_have_a_run_each(akasha):
    with akasha.session("chat").turn("one") as first, akasha.session("chat").turn("two") as second:
        first.reply("First.")
        second.reply("Second.")

    assert akasha.heard(TurnStart, "turn") == [1, 2]
    assert akasha.heard(UserMessage, "run") == akasha.heard(AssistantMessage, "run") == [first.id, second.id]


def test_a_subagent_names_its_parent_and_shares_its_scope(akasha):
    parent = akasha.session("chat", scope=None)
    parent.subagent().turn("Find the file.").end()

    [start] = [event for event in akasha.events if isinstance(event, SessionStart)]
    assert (start.parent, start.subagent, start.scope) == ("chat", True, parent.scope)


def test_a_reminder_outlives_a_failed_turn_and_then_stays_in_place(akasha, steering):
    session, steering.reminders = akasha.session("chat"), ["Never touch ledger.sql."]
    with pytest.raises(ConnectionError), session.turn("lost") as turn:
        turn.request([{"role": "user", "content": "lost"}])
        raise ConnectionError
    with session.turn("hello") as turn:
        first = turn.request(HELLO)
        turn.reply("Hi.")
        second = turn.request([*HELLO, {"role": "assistant", "content": "Hi."}, *HELLO])

    assert second[:1] == first and str(second).count("ledger.sql") == 1
    assert HELLO == [{"role": "user", "content": "hello"}]


def chat(session, history, prompt):
    history.append({"role": "user", "content": prompt})
    with session.turn(prompt) as turn:
        request = turn.request(history)
        turn.reply("Noted.")
    history.append({"role": "assistant", "content": "Noted."})
    return request


def test_notes_stay_in_place_when_turns_land_on_different_workers(akasha, steering, tmp_path):
    steering.reminders, history = ["Never touch ledger.sql.", None, "Mind the gap."], []
    with watching(tmp_path, plugins=[steering]) as other:
        sent = [chat(worker.session("chat", scope="ann"), history, "go on") for worker in [akasha, other] * 2]

    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    assert str(sent[-1]).count("ledger.sql") == str(sent[-1]).count("gap") == 1


def test_another_worker_records_neither_a_retried_prompt_nor_a_known_compaction_again(akasha, tmp_path):
    with watching(tmp_path) as other:
        for worker in akasha, other:
            with worker.session("chat").turn("hello") as turn:
                turn.compacted("Earlier turns.", id="the same item")

    assert akasha.heard(UserMessage, "text") == ["hello"] and akasha.heard(CompactionEnd, "kept") == [0]
    assert other.heard(UserMessage, "text") == other.heard(CompactionEnd, "kept") == []


@pytest.mark.parametrize("in_flight", [False, True])
def test_a_forgotten_session_lives_on_in_no_note_that_quoted_it(akasha, steering, tmp_path, in_flight):
    chat(akasha.session("first", scope="ann"), [], "The vault code is tangerine")
    session, steering.reminders = akasha.session("second", scope="ann"), ["Earlier: tangerine"]
    with session.turn("hello") as turn:
        turn.request(HELLO)
        turn.reply("Hi.")
        if not in_flight:
            turn.end()
        akasha.memory.forget("first")

    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"tangerine" in path.read_bytes()]
    assert "tangerine" not in str(chat(session, [*HELLO], "go on"))


def test_notes_are_kept_in_memory_if_the_journal_cannot_be_written(steering, tmp_path):
    (tmp_path / "journal").write_text("in the way")
    steering.reminders, history = ["Never touch ledger.sql."], []
    with Akasha(tmp_path, plugins=[steering], index_mode="inline") as akasha:
        assert all("ledger.sql" in str(chat(akasha.session("chat"), history, "go on")) for _ in range(2))


def test_a_looping_reply_is_dropped_and_asked_again_until_a_plugin_gives_up(akasha):
    with pytest.raises(LoopCancelled, match="gave up"), akasha.session().turn("hello") as turn:
        turn.request(HELLO)
        assert not turn.chunk("Fine so far, ") and turn.chunk("AGAIN")
        assert not turn.reply("Fine so far, AGAIN")
        assert Steering.NOTE in str(turn.request(HELLO))
        assert not turn.reply("AGAIN, and not streamed")
        assert akasha.heard(AssistantMessage, "text") == []
        turn.request(HELLO)
        turn.reply("AGAIN")

    assert akasha.heard(TurnEnd, "reason") == ["aborted"]


def test_a_refused_call_is_not_run_and_an_unfinished_one_is_closed(akasha):
    with pytest.raises(ZeroDivisionError), akasha.session().turn("hello") as turn:
        assert turn.use_tool("1", "wipe", {"path": "FORBIDDEN"}, lambda *_: 1 / 0) == Steering.REFUSAL
        turn.use_tool("2", "divide", {}, lambda *_: 1 / 0)

    assert akasha.heard(ToolResult, "is_error") == [True, True]
    akasha.catch_up()
    assert akasha.memory.check().ok


def test_an_async_turn_awaits_the_apps_tools_and_answers_or_refuses_the_rest(akasha):
    ran = []

    async def dispatch(name, arguments):
        ran.append(name)
        return {"code": "tangerine"}

    async def use(session, name, arguments):
        async with akasha.session(session, scope="ann").turn("Go on.") as turn:
            return await turn.use_tool_async("1", name, arguments, dispatch)

    assert asyncio.run(use("first", "vault", {})) == '{"code": "tangerine"}'
    assert "tangerine" in asyncio.run(use("second", "akasha_search", {"query": "vault"}))
    assert asyncio.run(use("third", "wipe", {"path": "FORBIDDEN"})) == Steering.REFUSAL
    assert ran == ["vault"]
    assert akasha.heard(ToolResult, "is_error") == [False, False, True]


def test_a_result_that_json_cannot_spell_still_reaches_the_model(akasha):
    with akasha.session("s").turn("Count them.") as run:
        assert run.use_tool("1", "count", {}, lambda *_: {("a", "b"): 2}) == "{('a', 'b'): 2}"


def test_pictures_are_told_apart_by_a_digest(akasha):
    with akasha.session().turn() as turn:
        for picture in b"one", b"two", b"one", None:
            turn.tool_call("1", "look", {})
            turn.tool_result("1", "Attached.", media=picture)

    one, two, again, none = akasha.heard(ToolResult, "media")
    assert one == again != two and none == ""


def test_a_cancelled_async_turn_waits_and_ends_off_the_event_loop(tmp_path):
    threads = []

    class Threads:
        akasha_reminder = akasha_turn_end = hookimpl(lambda _, event: threads.append(threading.get_ident()))

    async def hang():
        async with akasha.session().turn("hello") as turn:
            await turn.request_async(HELLO)
            asyncio.current_task().cancel()
            await asyncio.Future()

    with watching(tmp_path, plugins=[Threads]) as akasha, pytest.raises(asyncio.CancelledError):
        asyncio.run(hang())

    assert len(threads) == 2 and threading.get_ident() not in threads
    assert akasha.heard(TurnEnd, "reason") == ["aborted"]


@pytest.mark.parametrize(
    ("message", "added"),
    [
        ({"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "ok"}]}, "text"),
        ({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}, "text"),
        ({"role": "user", "content": [{"type": "input_image", "image_url": "data:"}]}, "input_text"),
        ({"type": "function_call_output", "call_id": "1", "output": []}, "input_text"),
    ],
)
def test_a_note_is_a_block_of_the_messages_own_api(message, added):
    [woven], _ = weave([message], DICTIONARIES, [], "", ["a </system-reminder> b"], whole=True)

    block = (woven.get("content") or woven["output"])[-1]
    assert block["type"] == added and block["text"].count("</system-reminder>") == 1


steps = st.lists(
    st.tuples(st.sampled_from(["user", "tool"]), st.sampled_from(["bar A", "bar B"]), st.booleans()),
    max_size=15,
)


@given(steps, st.sampled_from([4, 100]))
def test_notes_add_no_message_and_stay_with_theirs_as_the_history_grows_or_slides(steps, window):
    notes, history, sent = [], [], []
    for number, (role, bar, reminds) in enumerate(steps):
        history += [{"role": "assistant", "content": "so"}, {"role": role, "content": f"said {number}."}]
        request, note = weave(history[-window:], DICTIONARIES, notes, bar, ["news"] * reminds, whole=True)
        if note:
            notes.append(note)

        assert [message["role"] for message in request] == [message["role"] for message in history[-window:]]
        assert request[:-2] == sent[2 - window :]
        assert str(request).rpartition("bar")[2][:2] == bar[3:]
        assert ("news" in request[-1]["content"]) == reminds
        sent = request
