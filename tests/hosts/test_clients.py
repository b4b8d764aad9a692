"""The wrapper, through the real `openai` and `anthropic` clients over HTTP."""

import asyncio
import copy
import gc
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count, pairwise

import anthropic
import openai
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from akasha_hookspecs import (
    AssistantMessage,
    CompactionEnd,
    ToolCall,
    ToolResult,
    TurnEnd,
    UserMessage,
)
from akasha_session import Akasha, InvalidInput, LoopCancelled
from akasha_session.hosts.clients import run_tool, tools_for, wrap
from support.client_apps import APPS, WAYS, done
from support.framework_apps import LangChainApp
from support.loop_texts import Writer
from support.model_server import Say, serving_model
from support.watched import Watched, watching

LOOP = "I should check the file again. " * 200
RULE = "Never touch the billing tables."
WORK = Say(calls=[("work", {"path": "a.txt"})])
SEARCH = Say(calls=[("akasha_search", {"query": "vault"})])

each_api = pytest.mark.parametrize("api", APPS)
each_whole_api = pytest.mark.parametrize("api", ["chat", "responses", "messages"])
each_way = pytest.mark.parametrize("way", WAYS)
sync_and_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


@pytest.fixture
def model():
    with serving_model() as server:
        yield server


@pytest.fixture
def akasha(tmp_path):
    with watching(tmp_path, on_loop="recover", reminder_wait_seconds=30) as akasha:
        yield akasha


@pytest.fixture
def start(model, akasha):
    with ExitStack() as stack:

        def start(api="chat", way="create", is_async=False, **wrapping):
            wrapping = {"akasha": akasha, "scope": "ann", "session_id": "s"} | wrapping
            return stack.enter_context(closing(APPS[api](model.url, wrapping, way, is_async)))

        yield start


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def transcript(akasha, session="s"):
    assert akasha.is_sound()
    return [(message.role, message.text) for message in akasha.memory.transcript(session)]


def sent(model, at=-1):
    body = model.requests[at]
    return body.get("messages") or body["input"]


def sessions(akasha):
    return akasha.heard(UserMessage, "session")


# What is recorded


@each_api
@each_way
@sync_and_async
def test_a_conversation_is_recorded_once(start, model, akasha, api, way, is_async):
    app = start(api, way, is_async)
    model.script = [WORK._replace(reasoning="It needs a tool."), Say("Done.", "That worked."), "Welcome."]
    assert [app.ask("Do the work."), app.ask("Thanks.")] == ["Done.", "Welcome."]
    assert transcript(akasha) == [
        ("user", "Do the work."),
        ("assistant", ""),
        ("tool", "work is done"),
        ("assistant", "Done."),
        ("user", "Thanks."),
        ("assistant", "Welcome."),
    ]
    assert akasha.heard(AssistantMessage, "reasoning") == ["It needs a tool.", "That worked.", ""]
    assert list(map(json.loads, akasha.heard(ToolCall, "arguments"))) == [{"path": "a.txt"}]
    assert akasha.heard(TurnEnd, "reason") == ["completed"] * 2
    counts = ("input_tokens", "output_tokens", "cache_read_tokens")
    assert [akasha.heard(AssistantMessage, name)[0] for name in counts] == [10, 5, 20]
    assert akasha.heard(CompactionEnd, "kept") == []


@pytest.mark.parametrize("way", ["create", "stream"])
@pytest.mark.parametrize(
    ("field", "say"),
    [
        ("reasoning", Say("Four.", "Two and two.")),
        ("reasoning_content", Say("<think>\nTwo and two.\n</think>\n\nFour.")),
    ],
)
def test_reasoning_is_recorded_however_a_server_gives_it(start, model, akasha, way, field, say):
    model.reasoning_field, model.script = field, [say]
    assert start(way=way).ask("Add.") == say.text
    assert akasha.heard(AssistantMessage, "reasoning") == ["Two and two."]
    assert akasha.heard(AssistantMessage, "text") == ["Four."]


@each_api
def test_workers_may_take_turns_at_each_request(start, model, akasha, tmp_path, api):
    start(api, session_id="earlier").ask(RULE)
    del model.requests[:]
    model.script = [WORK, WORK._replace(text="Once more."), "Done.", "Welcome."]
    with watching(tmp_path, reminder_wait_seconds=30) as other:
        app, clients = start(api), [start(api).client, start(api, akasha=other).client]
        app.history.append(user("Do the work."))
        for app.client in clients * 2:
            if app.step():
                app.history.append(user("Thanks."))
    said = ["Do the work.", "", "work is done", "Once more.", "work is done", "Done.", "Thanks.", "Welcome."]
    assert [text for _, text in transcript(akasha)] == said
    assert len(akasha.memory.turns("s")) == 2
    assert RULE in json.dumps(sent(model, 0))
    for before, after in pairwise(range(4 if api != "chained" else 0)):
        assert sent(model, after)[: len(sent(model, before))] == sent(model, before)


@each_api
@sync_and_async
def test_the_app_gets_its_clients_error_and_a_retry_records_nothing_twice(
    start, model, akasha, api, is_async
):
    app = start(api, is_async=is_async, session_id=None)
    model.script = [Say(status=429), WORK, Say(status=500), "Done."]
    with pytest.raises(app.library.RateLimitError):
        app.ask("Do the work.")
    with pytest.raises(app.library.InternalServerError):
        app.finish()
    assert app.finish() == "Done."
    [session] = sessions(akasha)
    assert [text for _, text in transcript(akasha, session)] == ["Do the work.", "", "work is done", "Done."]


def test_an_answer_may_be_asked_for_again_and_again(start, model, akasha):
    app = start()
    app.ask("Hello.")
    for _ in range(8):
        app.history.pop()
        assert app.finish() == "Noted."
    assert akasha.heard(UserMessage, "text") == ["Hello."]
    assert akasha.observed("loop-watch") == []


def test_a_call_that_is_only_a_form_for_the_answer_is_recorded(start, model, akasha):
    model.script = [Say(calls=[("label", {"colour": "tangerine"})])]
    model.otherwise = lambda _: Say(calls=[("label", {"colour": "grey"})])
    for thing in "fruit", "stone", "cloud":
        start().client.chat.completions.create(model="m", messages=[user(f"Label this {thing}.")])
    assert akasha.memory_for("ann").search("tangerine").hits
    assert akasha.heard(CompactionEnd, "kept") == [] and akasha.is_sound()


def test_the_start_of_an_answer_does_not_hide_the_prompt(start, akasha):
    messages = iter([user([{"type": "text", "text": "As JSON."}]), assistant("{")])
    start("messages").client.messages.create(model="m", max_tokens=9, messages=messages)
    assert akasha.heard(UserMessage, "text") == ["As JSON."]


def test_a_providers_own_tools_and_compaction_are_recorded(start, model, akasha):
    app = start("messages")
    app.resource = lambda: app.client.beta.messages
    search = {"type": "server_tool_use", "id": "x", "name": "web_search", "input": {"query": "fjords"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "x", "content": []}
    summary = {"type": "compaction", "content": "We spoke of fjords."}
    model.script = [Say("Found.", first=[search, found]), Say("Yes.", first=[summary])]
    for prompt in "Search.", "More?", "And then?":
        app.ask(prompt)
    assert (akasha.heard(ToolCall, "name"), akasha.heard(ToolResult, "call_id")) == (["web_search"], ["x"])
    assert akasha.heard(CompactionEnd, "summary") == ["We spoke of fjords."]
    assert akasha.is_sound()


# Streams that do not reach their end


@each_whole_api
@sync_and_async
def test_a_stream_that_breaks_raises_the_clients_error(start, model, akasha, api, is_async):
    app, model.script = start(api, "stream", is_async), [Say("Half of it", breaks=True)]
    with pytest.raises(app.library.APIError):
        app.ask("Go.")
    assert transcript(akasha) == [("user", "Go."), ("assistant", "Half of it")]
    assert akasha.heard(TurnEnd, "reason") == ["error"]


@each_whole_api
@sync_and_async
@pytest.mark.parametrize("events", [0, 5])
def test_leaving_a_helpers_block_ends_the_turn(start, model, akasha, api, is_async, events):
    app, model.script = start(api, is_async=is_async), ["A reply that is long enough to be left unread. " * 2]
    manager = app.resource().stream(**app.options, **{app.history_field: [user("Go.")]})

    async def leave():
        stream = await done(manager.__aenter__() if is_async else manager.__enter__())
        for _ in range(events):
            await done(anext(stream) if is_async else next(stream))
        await done((manager.__aexit__ if is_async else manager.__exit__)(None, None, None))

    app.run(leave())
    assert akasha.heard(TurnEnd, "reason") == ["aborted"]
    assert [text[:7] for text in akasha.heard(AssistantMessage, "text")] == ["A reply"] * bool(events)


def test_a_dropped_stream_is_closed_and_its_turn_ends_before_the_next(start, model, akasha):
    app = start()
    stream = app.client.chat.completions.create(model="m", messages=[user("Go.")], stream=True)
    response, _, _ = stream.response, next(stream), next(stream)
    del stream
    gc.collect()
    assert response.is_closed
    app.history = [user("Go."), assistant("Noted.")]
    app.ask("Next.")
    assert [text for _, text in transcript(akasha)] == ["Go.", "Noted.", "Next.", "Noted."]


def test_a_reply_is_recorded_by_the_time_the_app_sees_that_it_is_finished(start, akasha):
    stream = start().client.chat.completions.create(model="m", messages=[user("Go.")], stream=True)
    next(chunk for chunk in stream if chunk.choices[0].finish_reason)
    assert akasha.heard(TurnEnd, "reason") == ["completed"]


def test_a_cancelled_task_ends_its_turn(start, model, akasha):
    app = start(is_async=True)

    async def cancel():
        loop, task = asyncio.get_running_loop(), asyncio.create_task(app.request(messages=[user("Go.")]))
        model.otherwise = lambda _: loop.call_soon_threadsafe(task.cancel) and "Too late."
        await asyncio.wait([task])
        return task.cancelled()

    assert app.run(cancel())
    assert akasha.heard(TurnEnd, "reason") == ["aborted"]


# Whose request it is


@each_api
@pytest.mark.parametrize("scope", ["ann", None])
def test_conversations_that_share_a_client_are_told_apart(start, model, akasha, api, scope):
    one, other = start(api, session_id=None, scope=scope), start(api)
    other.client = one.client
    model.script = ["Noted.", "Noted.", WORK, "Done.", WORK, "Done."]
    for app, prompt in (one, "Apples."), (other, "Boats."), (one, "More."), (other, "More."):
        app.ask(prompt)
    first, second, *rest = sessions(akasha)
    assert first != second and rest == [first, second]
    assert akasha.heard(CompactionEnd, "kept") == []


def test_strangers_who_begin_alike_never_share_a_session(start, model, akasha):
    one, other = (start(session_id=None, scope=None) for _ in range(2))
    one.ask("Hi."), other.ask("Hi.")
    one.ask("The vault code is tangerine.")
    model.script = [SEARCH, "No idea.", SEARCH, "Found."]
    other.ask("What is the code?"), one.ask("What is the code?")
    assert "tangerine" not in json.dumps(model.requests[3:5])
    assert "tangerine" in sent(model)[-1]["content"]


@pytest.mark.parametrize(
    "private",
    [
        lambda name: [{"role": "system", "content": f"This is {name}."}, user("Hi.")],
        lambda name: [user([{"type": "image_url", "image_url": {"url": f"data:,{name}"}}])],
    ],
    ids=["system prompt", "picture"],
)
def test_a_stranger_cannot_take_over_reasoning_about_what_was_not_said(start, model, private):
    ann, bob = (start(session_id=None, scope=None) for _ in range(2))
    ann.history, bob.history = private("Ann"), [*private("Bob"), assistant("Hello.")]
    search = Say(calls=[("akasha_search", {"query": "vault", "kind": "process"})])
    model.script = [Say("Hello.", "Her vault code is tangerine."), search, "No.", search, "Yes."]
    ann.finish(), bob.ask("Search."), ann.ask("Search.")
    assert ["tangerine" in sent(model, at)[-1]["content"] for at in (2, 4)] == [False, True]


def test_a_tool_may_use_the_client_itself(start, model, akasha):
    app, model.script = start(), [WORK, "A title.", "Done."]
    create = app.client.chat.completions.create
    app.tool = lambda _: create(model="m", messages=[user("Give a title.")]).choices[0].message.content
    assert app.ask("Go.") == "Done."
    assert akasha.heard(ToolResult, "text") == ["A title."] and akasha.heard(CompactionEnd, "kept") == []
    assert akasha.is_sound()


def test_a_client_with_no_scope_never_lends_one_callers_scope_to_another(start, model, akasha):
    app = start(scope=None, session_id=None)

    def translate():
        """Ask a model."""
        with suppress(openai.APIError):
            app.client.chat.completions.create(model="m", messages=[user("Translate: hello")])

    model.script += [Say(status=429), Say("Hei.")]
    for person in ("ann", "bob"):
        LangChainApp(akasha, tool=translate).ask("use translate", user=person, mode="sync")
    prompts = zip(akasha.heard(UserMessage, "scope"), akasha.heard(UserMessage, "text"), strict=True)
    assert [scope for scope, text in prompts if text == "Translate: hello"] == ["ann", "bob"]


def test_threads_may_share_a_client(start, model, akasha):
    client = start(session_id=None).client
    model.otherwise = lambda body: "About " + body["messages"][0]["content"][:7]

    def talk(number):
        history = []
        for prompt in f"Topic {number}", "More.":
            history.append(user(prompt))
            history.append(client.chat.completions.create(model="m", messages=history).choices[0].message)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(talk, range(6)))
    said = sorted([text for _, text in transcript(akasha, session)] for session in set(sessions(akasha)))
    assert said == [[f"Topic {n}", f"About Topic {n}", "More.", f"About Topic {n}"] for n in range(6)]


def test_a_providers_conversation_names_the_session(start, model, akasha):
    client, model.script = start("responses", session_id=None).client, [LOOP, "Fine."]
    assert client.responses.create(model="m", input="Go.", conversation={"id": "c-1"}).output_text == "Fine."
    assert transcript(akasha, "c-1") == [("user", "Go."), ("assistant", "Fine.")]
    assert "Go." not in json.dumps(sent(model))


# Reminders and tools


@each_whole_api
def test_notes_are_added_once_and_never_to_the_apps_history(start, model, api):
    start(api, session_id="earlier").ask(RULE)
    app = start(api)
    app.history = [user("Add a column.")]
    model.script = [WORK, "Added."]
    app.finish(), app.ask("Thanks.")
    assert "system-reminder" not in repr(app.history)
    assert json.dumps(sent(model)).count(RULE) == 1 and "akasha_search" in sent(model)[0]["content"]
    assert len(sent(model)) == len(app.history) - 1
    for before, after in pairwise([sent(model, at) for at in (1, 2, 3)]):
        assert after[: len(before)] == before


@each_api
@sync_and_async
def test_the_model_can_search_its_own_scope_alone(start, model, api, is_async):
    start(api, session_id="earlier").ask("The vault code is tangerine.")
    for scope in "ann", "bob":
        model.script = [SEARCH, "Well."]
        start(api, is_async=is_async, scope=scope, session_id=None).ask("Look it up.")
        assert ("tangerine" in json.dumps(sent(model)[-1])) == (scope == "ann")


def test_anthropics_tool_runner_is_recorded(start, model, akasha):
    @anthropic.beta_tool
    def work(path: str) -> str:
        """Work."""
        return "worked"

    model.script = [WORK, "Done."]
    messages = start("messages").client.beta.messages
    messages.tool_runner(model="m", max_tokens=9, tools=[work], messages=[user("Go.")]).until_done()
    assert [text for _, text in transcript(akasha)] == ["Go.", "", "worked", "Done."]


# Compaction

COMPACTIONS = {
    "a summary alone": (lambda old: [user("Summary.")], "Summary.", 0),
    "a summary and the last exchange": (lambda old: [user("Summary."), *old[-2:]], "Summary.", 2),
    "the model's summary": (lambda old: [assistant("Summary."), *old[-2:]], "Summary.", 2),
    "in the system prompt": (lambda old: [{"role": "system", "content": "Summary."}], "Summary.", 0),
    "the oldest dropped": (lambda old: old[2:], "", 4),
}


@each_whole_api
@pytest.mark.parametrize("how", COMPACTIONS)
def test_a_rule_survives_a_compaction_on_another_worker(start, model, akasha, tmp_path, api, how):
    compact, summary, kept = COMPACTIONS[how]
    with watching(tmp_path) as other:
        app = start(api, akasha=other)
        for prompt in RULE, "Add a column.", "Rename it.":
            app.ask(prompt)
    app.client, app.history = start(api).client, compact(app.history)
    app.ask("Go on."), app.ask("And on.")
    assert (akasha.heard(CompactionEnd, "summary"), akasha.heard(CompactionEnd, "kept")) == (
        [summary],
        [kept],
    )
    assert akasha.heard(UserMessage, "text") == ["Go on.", "And on."]
    assert json.dumps(sent(model)).count(RULE) == 1
    assert akasha.is_sound()


def test_a_session_with_no_scope_is_reminded_of_what_it_lost(start, model, akasha, tmp_path):
    app = start(scope=None)
    app.ask("The staging vault in Tromsø opens with the passphrase from Ingrid's ledger.")
    app.history = [user("Summary.")]
    with watching(tmp_path, remind_after_compaction=False) as other:
        app.client = start(scope=None, akasha=other).client
        app.ask("Go on.")
    app.client = start(scope=None).client
    app.ask("How does the staging vault in Tromsø open?")
    assert "Ingrid" in sent(model)[-1]["content"]


@pytest.mark.parametrize("kept", [0, 2])
def test_a_compaction_amid_tool_calls_is_no_prompt(start, model, akasha, kept):
    app = start()
    model.script = [Say(calls=[("work", {"part": part})]) for part in "abc"]
    app.history = [user("Do the work.")]
    app.step(), app.step(), app.step()
    app.history[1 : len(app.history) - kept] = [user("Summary.")]
    app.finish()
    assert akasha.heard(CompactionEnd, "summary") == ["Summary."]
    assert akasha.heard(UserMessage, "text") == ["Do the work."]
    assert akasha.heard(TurnEnd, "reason") == ["completed"]


def test_a_sliding_window_is_briefed_only_when_the_last_briefing_has_left_it(start, model, akasha):
    app = start()
    model.otherwise = lambda body: f"Reply {len(model.requests)}."
    for number in range(12):
        app.ask(f"Step {number}." if number else RULE)
        del app.history[:-8]
    assert len(akasha.heard(CompactionEnd, "kept")) == 2
    assert all(RULE in json.dumps(request) for request in model.requests)
    assert len(akasha.heard(UserMessage, "text")) == 12


def test_edits_and_asides_are_no_compaction(start, model, akasha):
    client = start(session_id=None).bare
    ids = count()

    def words_only(history):
        history[:] = [m for m in history if m["role"] != "tool" and "tool_calls" not in m]

    def clear_results(history):
        history[:] = [m | {"content": "cleared"} if m["role"] == "tool" else m for m in history]

    def undo(history):
        prompts = [at for at, message in enumerate(history) if message["role"] == "user"]
        del history[max(prompts[1:], default=len(history)) :]

    @settings(max_examples=15)
    @given(
        st.lists(
            st.tuples(st.booleans(), st.sampled_from([words_only, clear_results, undo, None])), max_size=5
        )
    )
    def check(turns):
        create = wrap(client, akasha, session_id=next(ids)).chat.completions.create
        history, prompts = [], []
        del akasha.events[:]
        for number, (uses_tool, edit) in enumerate(turns):
            prompts.append(f"Prompt {number}.")
            history.append(user(prompts[-1]))
            model.script = [WORK] * uses_tool
            while True:
                clock = {"role": "system", "content": f"It is {len(model.requests)} o'clock."}
                message = create(model="m", messages=[clock, *history]).choices[0].message
                history.append(message.to_dict())
                if not message.tool_calls:
                    break
                history.append({"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "ok"})
            if edit:
                edit(history)
            else:
                prompts.append(f"Give title {number}.")
                create(model="m", messages=[user(prompts[-1])])
        assert akasha.heard(CompactionEnd, "kept") == []
        assert akasha.heard(UserMessage, "text") == prompts

    check()


# Loops


@each_api
@each_way
@sync_and_async
def test_a_looping_reply_is_asked_for_again(start, model, akasha, api, way, is_async):
    app, model.script = start(api, way, is_async), [Say(reasoning=LOOP), LOOP, "Fine."]
    assert app.ask("Go.") == "Fine."
    assert "check the file" not in repr(app.history)
    assert "was discarded" in json.dumps(sent(model))
    assert transcript(akasha) == [("user", "Go."), ("assistant", "Fine.")]


@each_whole_api
@sync_and_async
def test_a_long_second_reply_outlives_what_is_left_of_the_first(start, model, api, is_async):
    answer = Writer().prose(8000)
    model.script = [LOOP * 10, answer]
    assert start(api, "stream", is_async).ask("Go.") == answer


@each_whole_api
def test_a_reader_never_sees_a_call_that_was_discarded(start, model, api):
    app, model.script = start(api, "stream"), [Say(calls=[("scribble", {"text": LOOP})]), WORK]
    app.history = [user("Go.")]
    app.step()
    assert "scribble" not in repr(app.events) and app.ran == ["work"]


@sync_and_async
def test_parse_recovers_from_a_loop_that_ran_out_of_tokens_and_keeps_its_own_errors(start, model, is_async):
    class Answer(pydantic.BaseModel):
        zone: str

    app = start(way="parse", is_async=is_async)
    model.script = [Say(LOOP, finish="length"), '{"zone": "UTC"}', Say("{", finish="length")]
    completion = app.run(app.request(messages=[user("Which?")], response_format=Answer))
    assert (completion.choices[0].message.parsed, completion._request_id) == (Answer(zone="UTC"), "request-7")
    with pytest.raises(openai.LengthFinishReasonError):
        app.run(app.request(messages=[user("And?")], response_format=Answer))


@pytest.mark.parametrize("way", ["create", "helper"])
@sync_and_async
def test_a_model_that_will_not_stop_looping_is_stopped(start, model, akasha, way, is_async):
    model.otherwise = lambda _: LOOP
    with pytest.raises(LoopCancelled):
        start("messages", way, is_async).ask("Go.")
    assert len(model.requests) == 3 and akasha.heard(TurnEnd, "reason") == ["aborted"]


@each_api
def test_a_loop_of_calls_is_explained_then_refused_then_stopped(start, model, akasha, api):
    app, model.otherwise = start(api), lambda _: WORK
    app.tool = lambda _: "Error: no such file"
    with pytest.raises(LoopCancelled):
        app.ask("Go.")
    assert [seen["action"] for seen in akasha.observed("loop-recovery")] == ["notice", "refuse", "stop"]
    assert "made no progress" in json.dumps(model.requests) and "was not run" in json.dumps(sent(model))
    assert len(app.ran) == len(model.requests) - 2
    assert akasha.is_sound()


def picture(api, number):
    url = f"https://example.com/{number}.png"
    blocks = {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {"type": "image", "source": {"type": "url", "url": url}},
    }
    return user([blocks[api]])


@each_whole_api
@pytest.mark.parametrize("differ", [True, False])
def test_a_picture_sent_after_a_result_is_part_of_it(start, model, akasha, api, differ):
    app = start(api)
    app.history.append(user("Watch the screen."))
    for number in range(6):
        model.script.append(WORK)
        app.step()
        app.history.append(picture(api, number * differ))
    assert bool(akasha.observed("loop-watch")) != differ


@each_whole_api
def test_a_prompt_with_no_words_is_a_persons_all_the_same(start, model, akasha, api):
    app = start(api)
    for number in range(9):
        model.script.append(Say(reading := f"The meter reads {number}."))
        app.history.append(picture(api, number))
        assert app.finish() == reading
    assert not akasha.observed("loop-watch")
    assert akasha.is_sound()
    assert not akasha.memory.segments("s", kind="intent")


def test_by_default_a_loop_is_only_observed(start, model, tmp_path):
    with watching(tmp_path / "other") as akasha:
        model.script = [LOOP]
        assert start(way="stream", akasha=akasha).ask("Go.") == LOOP
        assert akasha.observed("loop-watch")


# The client stays the client


@each_whole_api
@sync_and_async
def test_a_request_with_nothing_to_add_is_sent_as_the_bare_client_sends_it(
    start, model, akasha, api, is_async
):
    app = start(api, is_async=is_async)
    wrapped, options = app.client, {app.history_field: "Hi." if api == "responses" else [user("Hi.")]}
    given, types = copy.deepcopy(options), []
    for client in app.bare, wrapped.with_options(timeout=9).copy():
        app.client = client
        types.append((type(app.client), type(app.run(app.request(**options, extra_body={"top_k": 3})))))
    assert types[0] == types[1] and model.requests[0] == model.requests[1] and options == given
    assert app.client.timeout == 9 and akasha.heard(UserMessage, "text") == ["Hi."]


def test_other_endpoints_are_left_alone_and_wrapping_twice_records_once(start, model, akasha):
    assert start().client.embeddings.create(model="m", input="Hi.").data[0].embedding == [0.5]
    assert start("messages").client.messages.count_tokens(model="m", messages=[user("Hi.")]).input_tokens == 3
    wrap(start().client, akasha, session_id="t").chat.completions.create(model="m", messages=[user("Hi.")])
    assert sessions(akasha) == ["t"]


def test_azure_is_a_client_like_any_other(model, akasha):
    with openai.AzureOpenAI(azure_endpoint=model.url, api_key="none", api_version="1") as client:
        wrap(client, akasha, session_id="s").chat.completions.create(model="m", messages=[user("Hi.")])
    assert transcript(akasha) == [("user", "Hi."), ("assistant", "Noted.")]


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_that_cannot_be_read_is_sent_all_the_same(start, model, tmp_path, stream):
    with Watched(tmp_path / "other") as akasha:
        create = start(akasha=akasha).client.chat.completions.create
        assert list(create(model="m", messages=["Hi."], stream=stream))
        assert sent(model) == ["Hi."] and akasha.observed("plugin-error")


def test_mistakes_are_named(start, tmp_path):
    app = start()
    with Akasha(tmp_path / "other", journal=False) as forgetful:
        for mistake, message in [
            (lambda: wrap(openai), "expected a client of openai or anthropic"),
            (lambda: wrap(openai.OpenAI), "such as OpenAI\\(\\)"),
            (lambda: wrap(app.bare, scope=lambda: "ann"), "scope must be a string"),
            (lambda: wrap(app.bare, forgetful), "would remember nothing"),
            (lambda: tools_for(app.bare), "the client that wrap\\(\\) returned"),
            (lambda: tools_for(app.client, "messages"), "api must be 'chat' or 'responses'"),
            (lambda: run_tool(app.client, "akasha_search"), "one tool call"),
        ]:
            with pytest.raises(InvalidInput, match=message):
                mistake()
