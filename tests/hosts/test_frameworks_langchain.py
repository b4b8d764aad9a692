import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
)
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import FakeListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from akasha_hookspecs import AssistantMessage, CompactionEnd, StreamChunk, ToolResult, TurnEnd, UserMessage
from akasha_session.hosts.langchain import AkashaMiddleware, LoopCancelled
from support.framework_apps import LangChainApp, ScriptedChat, weather
from support.watched import watching

CHAT = {"configurable": {"thread_id": "chat"}}


@pytest.fixture
def akasha(tmp_path):
    with watching(tmp_path) as akasha:
        yield akasha


class Says(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def test_history_passed_as_input_is_not_recorded_again(akasha):
    app = LangChainApp(akasha)
    first = app.forgetful.invoke({"messages": "one"}, CHAT)
    config = CHAT | {"callbacks": [BaseCallbackHandler()]}
    second = app.forgetful.invoke({"messages": [*first["messages"], "two"]}, config)

    assert akasha.heard(UserMessage, "text") == ["one", "two"]
    assert "[akasha]" in str(app.requests[-1])
    assert "[akasha]" not in str(second)


def test_a_summary_is_a_compaction_and_no_prompt(akasha):
    summarizer = FakeListChatModel(responses=["They spoke of a vault."])
    app = LangChainApp(
        akasha, extras=[SummarizationMiddleware(summarizer, trigger=("messages", 5), keep=("messages", 1))]
    )
    prompts = ["The vault code is tangerine", "hello", "afterwards", "later"]
    for prompt in prompts:
        app.ask(prompt, mode="stream")

    assert akasha.heard(UserMessage, "text") == prompts
    assert akasha.heard(CompactionEnd, "kept") == [1]
    assert "folded by compaction are searchable" in str(app.requests[-1])
    assert akasha.memory.search("tangerine", folded=True).hits
    assert not akasha.memory.search("afterwards", folded=True).hits


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_retried_request_stays_in_its_turn(akasha, ours_first):
    app = LangChainApp(None)
    middleware = [AkashaMiddleware(akasha), ModelRetryMiddleware(initial_delay=0, jitter=False)]
    model = ScriptedChat(messages=iter(()), script=app)
    create_agent(model, middleware=middleware[:: 1 if ours_first else -1]).invoke({"messages": "fail now"})

    assert len(app.requests) == 3
    assert akasha.heard(UserMessage, "text") == ["fail now"]
    assert len(akasha.heard(TurnEnd, "turn")) == 1


def test_another_middlewares_failure_ends_the_turn(akasha):
    app = LangChainApp(akasha, extras=[ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")])
    with pytest.raises(Exception, match="limit"):
        app.ask("weather Oslo")

    assert akasha.heard(TurnEnd, "reason") == ["error"]


def test_an_approved_call_is_recorded_once(akasha):
    app = LangChainApp(akasha, extras=[HumanInTheLoopMiddleware({"weather": True})])
    app.ask("weather Oslo", mode="sync")
    app.agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), CHAT)

    assert akasha.heard(UserMessage, "text") == ["weather Oslo"]
    assert akasha.heard(ToolResult, "text") == ["drizzle over Oslo"]
    assert akasha.heard(TurnEnd, "session") == ["chat", "chat"]


def test_a_subagent_has_a_session_of_its_own_in_the_same_scope(akasha):
    inner = LangChainApp(akasha).forgetful

    def delegate(city: str) -> str:
        """Ask another agent."""
        return inner.invoke({"messages": "say sunny"})["messages"][-1].text

    delegate.__name__ = weather.__name__
    LangChainApp(akasha, tool=delegate).ask("weather Oslo", user="ann", mode="sync")

    inner_session, outer_session = akasha.heard(TurnEnd, "session")
    assert inner_session != outer_session == "chat"
    assert akasha.heard(TurnEnd, "scope") == ["ann", "ann"]


def test_an_agent_may_be_a_node_of_a_larger_graph(akasha):
    graph = (
        StateGraph(MessagesState).add_node("agent", LangChainApp(akasha).forgetful).add_edge(START, "agent")
    )
    graph.compile().invoke({"messages": "weather Oslo"}, CHAT)

    assert akasha.heard(TurnEnd, "session") == ["chat"]


def test_a_reader_that_leaves_ends_the_turn(akasha):
    stream = LangChainApp(akasha).agent.stream({"messages": "weather Oslo"}, CHAT)
    next(stream)
    stream.close()

    assert akasha.heard(TurnEnd, "reason") == ["aborted"]


def test_reasoning_is_its_own_stream(akasha):
    model = Says(messages=iter([AIMessage("Yes.", additional_kwargs={"reasoning_content": "Hm, well."})]))
    agent = create_agent(model, middleware=[AkashaMiddleware(akasha)])
    list(agent.stream({"messages": "Well?"}, stream_mode="messages"))

    assert set(akasha.heard(StreamChunk, "stream")) == {"reasoning", "text"}
    assert akasha.heard(AssistantMessage, "reasoning") == ["Hm, well."]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_loop_is_cancelled_in_an_event_stream_too(tmp_path):
    with watching(tmp_path, on_loop="cancel") as akasha:
        agent = LangChainApp(akasha).agent
        with pytest.raises(LoopCancelled):
            list(agent.stream_events({"messages": "loop"}, CHAT, version="v3"))

        assert akasha.heard(TurnEnd, "reason") == ["aborted"]
