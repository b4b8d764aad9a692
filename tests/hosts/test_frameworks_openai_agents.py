import asyncio
import json
from types import SimpleNamespace

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputImage,
    function_tool,
    handoff,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseFunctionWebSearch, ResponseReasoningItem

from akasha_hookspecs import (
    AssistantMessage,
    StreamChunk,
    ToolCall,
    ToolResult,
    TurnEnd,
    UserMessage,
)
from akasha_session.hosts.openai_agents import AkashaRunner
from support.framework_apps import LOOP, OpenAIApp, weather
from support.steering import Steering
from support.watched import watching


@pytest.fixture
def akasha(tmp_path):
    with watching(tmp_path, plugins=[Steering]) as akasha:
        yield akasha
        assert akasha.is_sound()


def says(*texts):
    return ScriptedModel([[assistant_message(text)] if isinstance(text, str) else [text] for text in texts])


def test_history_passed_as_input_is_not_recorded_again(akasha):
    agent = Agent("assistant", model=says("First.", "Second."), tools=[*AkashaRunner.tools])
    first = AkashaRunner(akasha, session_id="chat").run_sync(agent, "one")
    prompt = {"role": "user", "content": [{"type": "input_text", "text": "two"}]}
    second = AkashaRunner(akasha, session_id="chat").run_sync(agent, [*first.to_input_list(), prompt])

    assert akasha.heard(UserMessage, "text") == ["one", "two"]
    assert akasha.heard(TurnEnd, "turn") == [1, 2]
    assert "[akasha]" in str(agent.model.last_call.input)
    assert "[akasha]" not in str(second.to_input_list())


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_the_bar_stays_out_of_the_apps_session(akasha, mode):
    app = OpenAIApp(akasha)
    for prompt in "hello", "weather Oslo":
        app.ask(prompt, mode=mode)

    stored = asyncio.run(app.sessions[None, "chat"].get_items())
    assert [item["content"] for item in stored if item.get("role") == "user"] == ["hello", "weather Oslo"]


def test_a_history_on_the_server_gets_each_bar_once(akasha):
    call = function_call("weather", {"city": "Oslo"}, call_id="call-1")
    model = says("One.", call, "Two.", "Three.")
    agent = Agent("assistant", model=model, tools=[function_tool(weather), *AkashaRunner.tools])
    for prompt in "one", "two", "three":
        AkashaRunner(akasha).run_sync(agent, prompt, conversation_id="conv_1")

    assert [str(call.input).count("[akasha]") for call in model.calls] == [0, 1, 0, 0]
    assert set(akasha.heard(TurnEnd, "session")) == {"conv_1"}


def test_the_apps_own_hooks_and_filter_still_run(akasha):
    heard = []

    class Theirs(RunHooks):
        async def on_llm_end(self, *arguments):
            heard.append("reply")

        async def on_tool_end(self, *arguments):
            heard.append("tool")

    def instruct(data):
        data.model_data.instructions = "Be brief."
        return data.model_data

    app = OpenAIApp(akasha, hooks=Theirs(), run_config=RunConfig(call_model_input_filter=instruct))
    app.ask("weather Oslo")

    assert heard == ["reply", "tool", "reply"]
    assert app.model.last_call.system_instructions == "Be brief."


def test_no_tool_is_named_or_offered_where_it_cannot_work(akasha):
    without_tools = Agent("assistant", model=says("One.", "Two."))
    for prompt in "one", "two":
        AkashaRunner(akasha, session_id="chat").run_sync(without_tools, prompt)
    unwatched = Agent("assistant", model=says("One."), tools=[*AkashaRunner.tools])
    Runner.run_sync(unwatched, "one")

    assert "akasha" not in str(without_tools.model.last_call.input)
    assert unwatched.model.last_call.tools == []


def test_handoffs_and_agents_as_tools_add_no_prompts(akasha):
    helper = Agent("helper", model=says("Helped."))
    ask_helper = function_call("ask", {"input": "inner question"}, call_id="call-2")
    expert = Agent("expert", model=says(ask_helper, "Done."), tools=[helper.as_tool("ask", "Ask.")])
    transfer = function_call("transfer_to_expert", {}, call_id="call-1")
    front = Agent("front", model=says(transfer), handoffs=[handoff(expert, input_filter=remove_all_tools)])

    assert AkashaRunner(akasha).run_sync(front, "help").last_agent is expert
    assert akasha.heard(UserMessage, "text") == ["help"]
    assert akasha.heard(ToolResult, "text")[-1] == "Helped."
    assert akasha.heard(TurnEnd, "reason") == ["completed"]


def test_a_resumed_run_keeps_its_scope(akasha):
    model = says(function_call("weather", {"city": "Oslo"}, call_id="call-1"), "Take a coat.")
    agent = Agent("assistant", model=model, tools=[function_tool(weather, needs_approval=True)])
    runner = AkashaRunner(akasha, scope=lambda ctx: ctx.context["user"], session_id="chat")
    state = runner.run_sync(agent, "weather?", context={"user": "ann"}).to_state()
    state.approve(state.get_interruptions()[0])
    runner.run_sync(agent, state)

    assert akasha.heard(UserMessage, "text") == ["weather?"]
    assert akasha.heard(ToolResult, "text") == ["drizzle over Oslo"]
    assert akasha.heard(TurnEnd, "scope") == ["ann", "ann"]


def test_reasoning_and_hosted_tools_are_recorded(akasha):
    thought = ResponseReasoningItem(
        id="1", type="reasoning", summary=[{"type": "summary_text", "text": "Hm."}]
    )
    search = ResponseFunctionWebSearch(
        id="2", type="web_search_call", status="completed", action={"type": "search", "query": "tides"}
    )
    model = ScriptedModel([[thought, search, assistant_message("High at noon.")]])
    AkashaRunner(akasha).run_sync(Agent("assistant", model=model), "When?")

    assert akasha.heard(AssistantMessage, "reasoning") == ["Hm."]
    assert [hit.kind for hit in akasha.memory.search("tides").hits] == ["action"]


def test_a_failed_tool_and_unreadable_arguments(akasha):
    def broken() -> str:
        raise OSError

    calls = function_call("broken", {}, call_id="1"), function_call("akasha_search", "[1]", call_id="2")
    agent = Agent("assistant", model=says(*calls, "Oh."), tools=[function_tool(broken), *AkashaRunner.tools])
    AkashaRunner(akasha).run_sync(agent, "go")

    assert akasha.heard(ToolResult, "is_error")[0]
    assert "JSON object" in akasha.heard(ToolResult, "text")[1]


@pytest.mark.parametrize("read", [True, False])
def test_a_stream_that_outruns_its_reader_is_one_turn(akasha, read):
    async def run():
        result = AkashaRunner(akasha).run_streamed(Agent("assistant", model=says(LOOP)), "go")
        if read:
            async for _ in result.stream_events():
                await asyncio.wait([result.run_loop_task])
        await result.run_loop_task
        await asyncio.sleep(0)

    asyncio.run(run())
    assert akasha.heard(StreamChunk, "text") == [LOOP]
    assert akasha.heard(AssistantMessage, "text") == [LOOP]
    assert akasha.heard(TurnEnd, "reason") == ["completed"]


# What filters and guardrails remove, block or edit


def stored(akasha):
    return [akasha.heard(kind, "text") for kind in (UserMessage, ToolResult, AssistantMessage)]


def run(runner, agent, input, streamed):
    async def stream():
        result = runner.run_streamed(agent, input)
        async for _ in result.stream_events():
            pass
        return result

    return asyncio.run(stream()) if streamed else runner.run_sync(agent, input)


async def trips_on_secrets(context, agent, text):
    await asyncio.sleep(0.02)  # the model is quicker
    return GuardrailFunctionOutput(None, tripwire_triggered="secret" in str(text))


both_ways = pytest.mark.parametrize("streamed", [False, True])


@both_ways
@pytest.mark.parametrize("parallel", [True, False])
def test_a_prompt_is_stored_only_once_its_guardrail_has_passed(akasha, parallel, streamed):
    guardrail = InputGuardrail(trips_on_secrets, run_in_parallel=parallel)
    call = function_call("weather", {"city": "Oslo"}, call_id="call-1")
    agent = Agent(
        "a", model=says(call, "Fine."), tools=[function_tool(weather)], input_guardrails=[guardrail]
    )
    run(AkashaRunner(akasha), agent, "hello", streamed)
    with pytest.raises(InputGuardrailTripwireTriggered):
        run(AkashaRunner(akasha), agent.clone(model=says("Your secret?")), "a secret", streamed)

    assert stored(akasha) == [["hello"], ["drizzle over Oslo"], ["", "Fine."]]


def test_a_blocked_prompt_that_the_apps_session_kept_is_not_stored_with_the_next(akasha):
    session, runner = SQLiteSession("chat"), AkashaRunner(akasha)
    agent = Agent("a", model=says("Fine."))
    guarded = agent.clone(input_guardrails=[InputGuardrail(trips_on_secrets, run_in_parallel=False)])
    with pytest.raises(InputGuardrailTripwireTriggered):
        runner.run_sync(guarded, "a secret", session=session)
    runner.run_sync(agent, "hello", session=session)

    assert "secret" in str(agent.model.last_call.input)
    assert akasha.heard(UserMessage, "text") == ["hello"]


@both_ways
def test_output_that_a_guardrail_blocks_is_not_stored(akasha, streamed):
    agent = Agent(
        "a", model=says("Fine.", "A secret."), output_guardrails=[OutputGuardrail(trips_on_secrets)]
    )
    agent.input_guardrails = [InputGuardrail(trips_on_secrets)]
    direct = agent.clone(
        model=says(function_call("tell", {}, call_id="call-1")),
        tools=[function_tool(lambda: "A secret.", name_override="tell")],
        tool_use_behavior="stop_on_first_tool",
    )
    run(AkashaRunner(akasha), agent, "one", streamed)
    for blocked in agent, direct:
        with pytest.raises(OutputGuardrailTripwireTriggered):
            run(AkashaRunner(akasha), blocked, "two", streamed)

    assert akasha.heard(UserMessage, "text")[:2] == ["one", "two"]
    assert "Fine." in str(stored(akasha)) and "secret" not in str(stored(akasha))


def test_a_result_that_a_tools_guardrail_replaces_is_stored_replaced(akasha):
    guardrail = ToolOutputGuardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("Withheld."))
    tool = function_tool(weather, tool_output_guardrails=[guardrail])
    model = says(function_call("weather", {"city": "Oslo"}, call_id="call-1"), "Oh.")
    AkashaRunner(akasha).run_sync(Agent("a", model=model, tools=[tool]), "Well?")

    assert akasha.heard(ToolResult, "text") == ["Withheld."]


def test_what_the_apps_filter_masks_is_stored_masked_and_what_it_adds_is_not_stored(akasha):
    def mask(data):
        items = json.loads(json.dumps(data.model_data.input).replace("over Oslo", "over [city]"))
        data.model_data.input = [{"role": "user", "content": "It is Monday."}, *items]
        return data.model_data

    OpenAIApp(akasha, run_config=RunConfig(call_model_input_filter=mask)).ask("weather over Oslo")

    assert stored(akasha)[:2] == [["weather over [city]"], ["drizzle over over [city]"]]


@both_ways
@pytest.mark.parametrize("scope", ["ann", None])
@pytest.mark.parametrize("approved", [True, False])
def test_a_run_with_no_session_id_resumes_in_its_session(akasha, scope, approved, streamed):
    model = says(function_call("weather", {"city": "Oslo"}, call_id="call-1"), "Done.")
    agent = Agent("a", model=model, tools=[function_tool(weather, needs_approval=True)])
    state = run(AkashaRunner(akasha, scope=scope), agent, "Well?", streamed).to_state()
    if scope:
        state = asyncio.run(RunState.from_json(agent, state.to_json()))
    (state.approve if approved else state.reject)(state.get_interruptions()[0])
    run(AkashaRunner(akasha, scope=scope), agent, state, streamed)

    assert len(set(akasha.heard(TurnEnd, "session"))) == 1
    assert akasha.heard(TurnEnd, "reason") == ["paused", "completed"]
    assert akasha.heard(ToolCall, "name") == ["weather"]
    assert akasha.heard(ToolResult, "is_error") == [not approved]


@both_ways
@pytest.mark.parametrize("options", [{}, {"input_filter": remove_all_tools}, {"nest_handoff_history": True}])
def test_a_handoff_loses_no_result_and_its_agent_keeps_its_own_model(akasha, options, streamed):
    calls = [
        function_call("weather", {"city": "Oslo"}, call_id="1"),
        function_call("transfer_to_b", {}, call_id="2"),
    ]
    expert = Agent("b", model=says("AGAIN", "Done."))
    front = Agent(
        "a",
        model=ScriptedModel([calls]),
        tools=[function_tool(weather)],
        handoffs=[handoff(expert, **options)],
    )

    assert run(AkashaRunner(akasha), front, "help", streamed).final_output == "Done."
    assert akasha.heard(UserMessage, "text") == ["help"]
    assert "drizzle over Oslo" in akasha.heard(ToolResult, "text")
    assert Steering.NOTE in str(expert.model.last_call.input)


def test_an_agent_that_runs_as_a_tool_resumes_with_its_own_model(akasha):
    model = says(function_call("weather", {"city": "Oslo"}, call_id="inner"), "Helped.")
    helper = Agent("helper", model=model, tools=[function_tool(weather, needs_approval=True)])
    model = says(function_call("ask", {"input": "Well?"}, call_id="outer"), "Done.")
    agent, runner = Agent("a", model=model, tools=[helper.as_tool("ask", "Ask.")]), AkashaRunner(akasha)
    state = runner.run_sync(agent, "help").to_state()
    state.approve(state.get_interruptions()[0])

    assert runner.run_sync(agent, state).final_output == "Done."
    assert akasha.heard(ToolResult, "text")[-1] == "Helped."


def test_a_model_that_is_chosen_by_name_is_watched_and_keeps_its_default_settings(akasha):
    def settings_of(runner, model):
        config = RunConfig(model_provider=SimpleNamespace(get_model=lambda name: model))
        assert runner.run_sync(Agent("a", model="gpt-5"), "hello", run_config=config).final_output == "Fine."
        return model.last_call.model_settings

    assert settings_of(AkashaRunner(akasha), says("AGAIN", "Fine.")) == settings_of(Runner, says("Fine."))


def test_a_conversation_on_the_server_is_sent_only_the_note_after_a_loop(akasha):
    agent = Agent("a", model=says("AGAIN", "Fine."))
    AkashaRunner(akasha).run_sync(agent, "hello", conversation_id="conv_1")

    assert Steering.NOTE in str(agent.model.last_call.input) and "hello" not in str(
        agent.model.last_call.input
    )


def test_pictures_that_differ_have_different_digests(akasha):
    pictures = iter("ABA")
    look = function_tool(lambda: ToolOutputImage(image_url=f"data:,{next(pictures)}"), name_override="look")
    model = says(*(function_call("look", {}, call_id=str(number)) for number in range(3)), "Seen.")
    AkashaRunner(akasha).run_sync(Agent("a", model=model, tools=[look]), "Watch.")

    one, two, three = akasha.heard(ToolResult, "media")
    assert one == three != two
