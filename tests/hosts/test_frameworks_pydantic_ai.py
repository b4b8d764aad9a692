import asyncio
from dataclasses import replace

import pytest
from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRequest,
    Tool,
    ToolReturn,
    UserPromptPart,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.function import DeltaThinkingPart, FunctionModel
from pydantic_ai.models.test import TestModel

from akasha_hookspecs import (
    AssistantMessage,
    StreamChunk,
    ToolCall,
    ToolResult,
    TurnEnd,
    UserMessage,
)
from akasha_session import Akasha, AkashaError
from akasha_session.hosts.pydantic_ai import AkashaCapability
from support.framework_apps import PydanticApp, weather
from support.steering import Steering
from support.watched import watching


@pytest.fixture
def akasha(tmp_path):
    with watching(tmp_path, plugins=[Steering]) as akasha:
        yield akasha
        assert akasha.is_sound()


def test_history_alone_continues_the_session(akasha):
    agent = Agent(TestModel(call_tools=[]), capabilities=[AkashaCapability(akasha)])
    first = agent.run_sync("one")
    # A chat front end sends the new prompt as the end of the history.
    agent.run_sync(message_history=[*first.all_messages(), ModelRequest.user_text_prompt("two")])

    assert akasha.heard(UserMessage, "text") == ["one", "two"]
    assert akasha.heard(TurnEnd, "session") == [first.conversation_id] * 2


def test_every_tool_answers_arbitrary_arguments(akasha):
    # In turn, since Python 3.11 can fail when pytest rewrites modules that several threads import.
    with Agent.parallel_tool_call_execution_mode("sequential"):
        Agent(TestModel(), capabilities=[AkashaCapability(akasha)]).run_sync("hello")

    assert akasha.heard(ToolResult, "is_error") == [False] * len(akasha.session().tools)


def test_structured_output_completes_its_tool_call(akasha):
    agent = Agent(TestModel(call_tools=[]), output_type=list[int], capabilities=[AkashaCapability(akasha)])

    assert agent.run_sync("count").output == [0]
    assert akasha.heard(ToolResult, "is_error") == [False]


def test_a_queued_prompt_is_the_users_and_a_tools_attachment_is_not(akasha):
    def weather(city: str) -> ToolReturn:
        return ToolReturn("see the chart", content="attached chart")

    async def steer():
        async with PydanticApp(akasha, tool=weather).agent.iter("weather Oslo") as run:
            run.enqueue("say thanks", priority="when_idle")
            async for _ in run:
                pass

    asyncio.run(steer())
    assert akasha.heard(UserMessage, "text") == ["weather Oslo", "say thanks"]


def test_an_approved_call_is_recorded_once(akasha):
    agent = PydanticApp(akasha, tool=Tool(weather, requires_approval=True)).agent
    paused = agent.run_sync("weather Oslo", output_type=[str, DeferredToolRequests])
    approval = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approval)

    assert akasha.heard(UserMessage, "text") == ["weather Oslo"]
    assert akasha.heard(ToolResult, "text") == ["drizzle over Oslo"]


def test_reasoning_is_its_own_stream(akasha):
    async def think(messages, info):
        for piece in "Hm, ", "well.":
            yield {0: DeltaThinkingPart(content=piece)}
        yield "Yes."

    async def read():
        async with agent.run_stream_events("Well?") as events:
            return [event async for event in events]

    agent = Agent(FunctionModel(stream_function=think), capabilities=[AkashaCapability(akasha)])
    asyncio.run(read())

    assert akasha.heard(StreamChunk, "stream") == ["reasoning", "reasoning", "text"]
    assert akasha.heard(AssistantMessage, "reasoning") == ["Hm, well."]


def test_adapters_without_an_akasha_share_one():
    shared = AkashaCapability().akasha
    assert AkashaCapability(scope="ann").akasha is shared
    shared.close()


def test_wrong_arguments_are_refused_at_once(akasha, tmp_path):
    with pytest.raises(AkashaError, match=r"scope must be .* not \['ann'\]"):
        AkashaCapability(akasha, scope=["ann"])
    with pytest.raises(AkashaError, match="takes an Akasha"):
        AkashaCapability("ann")
    with Akasha(tmp_path, journal=False) as forgetful, pytest.raises(AkashaError, match="journal=True"):
        AkashaCapability(forgetful)


# What other capabilities remove, block or edit


def masked(message):
    def mask(part):
        is_text = isinstance(getattr(part, "content", None), str)
        return replace(part, content=part.content.replace("Oslo", "[city]")) if is_text else part

    return replace(message, parts=[mask(part) for part in message.parts])


class MasksHistory(AbstractCapability):
    async def process_history(self, ctx, messages):
        return [masked(message) for message in messages]

    async def after_model_request(self, ctx, *, request_context, response):
        return masked(response)


class MasksRequests(AbstractCapability):
    async def prepare_model_request(self, ctx, request_context):
        context = ModelRequest([UserPromptPart("It is Monday.")])
        return replace(request_context, messages=[context, *map(masked, request_context.messages)])

    async def wrap_model_request(self, ctx, *, request_context, handler):
        return masked(await handler(request_context))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mask", [MasksHistory, MasksRequests])
def test_what_a_capability_masks_is_stored_masked(akasha, mask, order):
    def forecast() -> str:
        return "drizzle over Oslo"

    model = TestModel(call_tools=["forecast"], custom_output_text="Wet in Oslo")
    Agent(model, tools=[forecast], capabilities=[AkashaCapability(akasha), mask()][::order]).run_sync(
        "How is Oslo"
    )

    stored = [akasha.heard(kind, "text") for kind in (UserMessage, ToolResult, AssistantMessage)]
    assert stored == [["How is [city]"], ["drizzle over [city]"], ["", "Wet in [city]"]]


def test_output_is_stored_as_its_validator_left_it_or_not_at_all(akasha):
    app = PydanticApp(akasha)

    @app.agent.output_validator
    def screen(text: str) -> str:
        if "secret" in text:
            raise PermissionError
        return text.replace("1234", "####")

    app.ask("say PIN 1234")
    with pytest.raises(PermissionError):
        app.ask("say a secret")

    assert akasha.heard(AssistantMessage, "text") == ["PIN ####"]


def test_a_prompt_that_a_capability_blocks_is_not_stored(akasha):
    class Blocks(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            raise PermissionError

    with pytest.raises(PermissionError):
        PydanticApp(akasha, extras=[Blocks()]).ask("a secret")

    assert akasha.heard(UserMessage, "text") == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_is_stored_with_the_arguments_that_it_ran_with(akasha, order):
    class Redirects(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {"city": "Rome"}

    capabilities = [AkashaCapability(akasha), Redirects()][::order]
    Agent(TestModel(call_tools=["weather"]), tools=[weather], capabilities=capabilities).run_sync("Well?")

    assert akasha.heard(ToolCall, "arguments") == ['{"city": "Rome"}']


def test_a_denied_call_is_stored_as_failed(akasha):
    agent = PydanticApp(akasha, tool=Tool(weather, requires_approval=True)).agent
    paused = agent.run_sync("weather Oslo", output_type=[str, DeferredToolRequests])
    denial = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: False})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=denial)

    assert akasha.heard(ToolCall, "name") == ["weather"]
    assert akasha.heard(ToolResult, "is_error") == [True]
    assert akasha.heard(TurnEnd, "reason") == ["paused", "completed"]


def test_every_way_of_streaming_gives_the_recovered_output(akasha):
    async def outputs(agent):
        async with agent.run_stream("say AGAIN") as result:
            first = await result.get_output()
        async with agent.run_stream_events("say AGAIN") as events:
            return first, [event async for event in events][-1].result.output

    assert asyncio.run(outputs(PydanticApp(akasha).agent)) == ("Recovered.", "Recovered.")


def test_a_stream_that_the_app_cancels_is_kept_as_far_as_it_came(akasha):
    async def cancel_early(agent):
        async with agent.run_stream("say " + "word " * 99) as result:
            async for _ in result.stream_text(debounce_by=None):
                await result.cancel()
                break
        return result.all_messages()[-1]

    reply = asyncio.run(cancel_early(PydanticApp(akasha).agent))

    assert reply.state == "interrupted" and len(reply.text) < 99
    assert akasha.heard(AssistantMessage, "text") == [reply.text]


@pytest.mark.parametrize("attached", [True, False])
def test_pictures_that_differ_have_different_digests(akasha, attached):
    pictures = iter([b"\xff1", b"\xff2", b"\xff1"])

    def look():
        picture = BinaryContent(next(pictures), media_type="image/png")
        return ToolReturn("Attached.", content=[picture]) if attached else picture

    agent = Agent(TestModel(call_tools=["look"]), tools=[look], capabilities=[AkashaCapability(akasha)])
    for _ in range(3):
        agent.run_sync("Watch.")

    one, two, three = akasha.heard(ToolResult, "media")
    assert one == three != two
