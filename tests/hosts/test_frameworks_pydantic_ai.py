import asyncio

import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRequest, Tool, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CompactionResult
from pydantic_ai.messages import CompactionPart
from pydantic_ai.models.function import DeltaThinkingPart, FunctionModel
from pydantic_ai.models.test import TestModel

from akasha_hookspecs import AssistantMessage, CompactionEnd, StreamChunk, ToolResult, TurnEnd, UserMessage
from akasha_session import Akasha, AkashaError
from akasha_session.hosts.pydantic_ai import AkashaCapability
from support.framework_apps import PydanticApp, weather
from support.watched import watching


@pytest.fixture
def akasha(tmp_path):
    with watching(tmp_path) as akasha:
        yield akasha


def test_history_alone_continues_the_session(akasha):
    agent = Agent(TestModel(call_tools=[]), capabilities=[AkashaCapability(akasha)])
    first = agent.run_sync("one")
    # A chat front end sends the new prompt as the end of the history.
    agent.run_sync(message_history=[*first.all_messages(), ModelRequest.user_text_prompt("two")])

    assert akasha.heard(UserMessage, "text") == ["one", "two"]
    assert akasha.heard(TurnEnd, "session") == [first.conversation_id] * 2


def test_every_tool_answers_arbitrary_arguments(akasha):
    Agent(TestModel(), capabilities=[AkashaCapability(akasha)]).run_sync("hello")

    assert akasha.heard(ToolResult, "is_error") == [False] * 5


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


class FoldOnce(AbstractCapability):
    async def before_run(self, ctx):
        if ctx.prompt == "fold":
            ctx.request_compaction()

    async def compact_history(self, ctx, request):
        part = CompactionPart("They spoke of a vault.")
        messages = [ModelRequest([part]), request.messages[-1]]
        return CompactionResult(messages=messages, part=part, handler="fold", kept_from=1)


def test_compaction_is_reported_once_and_folded_text_is_found(akasha):
    app = PydanticApp(akasha, extras=[FoldOnce()])
    for prompt in "The vault code is tangerine", "fold", "hello":
        app.ask(prompt)

    assert akasha.heard(CompactionEnd, "summary") == ["They spoke of a vault."]
    assert "folded by compaction are searchable" in str(app.requests[-1])
    assert akasha.memory.search("tangerine", folded=True).hits
    assert not akasha.memory.search('"fold"', folded=True).hits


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
