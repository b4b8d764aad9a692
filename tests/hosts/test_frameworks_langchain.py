import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelResponse,
    ModelRetryMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from akasha_hookspecs import (
    AssistantMessage,
    CompactionEnd,
    SessionStart,
    StreamChunk,
    ToolCall,
    ToolResult,
    TurnEnd,
    UserMessage,
)
from akasha_session.hosts.langchain import AkashaMiddleware, LoopCancelled
from support.framework_apps import LangChainApp, Script, ScriptedChat, weather
from support.steering import Steering
from support.watched import watching

CHAT = {"configurable": {"thread_id": "chat"}}


@pytest.fixture
def akasha(tmp_path):
    with watching(tmp_path, plugins=[Steering]) as akasha:
        yield akasha
        assert akasha.is_sound()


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


# What other middleware removes, blocks or edits


def masked(message):
    return message.model_copy(update={"content": message.text.replace("sam@example.org", "[email]")})


class MasksState(AgentMiddleware):
    def before_model(self, state, runtime):
        return {"messages": [masked(message) for message in state["messages"]]}

    def after_model(self, state, runtime):
        return self.before_model(state, runtime)


class MasksCalls(AgentMiddleware):
    """Leave the prompt in the state as it is, and mask what the model sees and says."""

    def wrap_model_call(self, request, handler):
        messages = [masked(message).model_copy(update={"id": None}) for message in request.messages]
        response = handler(request.override(messages=[*messages, HumanMessage("Today is Monday.")]))
        return ModelResponse([masked(message) for message in response.result])


def agent_with(akasha, other, ours_first, *replies, tools=(weather,), **options):
    middleware = [AkashaMiddleware(akasha), other][:: 1 if ours_first else -1]
    model = Says(messages=iter(replies), disable_streaming=True)
    return create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver(), **options)


def asks(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call-{name}"}])


either_order = pytest.mark.parametrize("ours_first", [True, False])


@either_order
@pytest.mark.parametrize(
    "mask",
    [PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True), MasksState(), MasksCalls()],
)
def test_what_middleware_masks_is_stored_masked(akasha, mask, ours_first):
    def crm() -> str:
        """Look the customer up."""
        return "record of sam@example.org"

    agent = agent_with(akasha, mask, ours_first, asks("crm"), "write to sam@example.org", tools=[crm])
    agent.invoke({"messages": "who is sam@example.org then"}, CHAT)

    stored = [akasha.heard(kind, "text") for kind in (UserMessage, ToolResult, AssistantMessage)]
    assert "@" not in str(stored)
    assert [[text[:6] for text in texts] for texts in stored] == [["who is"], ["record"], ["", "write "]]


@either_order
@pytest.mark.parametrize("side", ["prompt", "result", "reply"])
def test_what_middleware_blocks_is_not_stored(akasha, side, ours_first):
    def text(at):
        return "sam@example.org" if at == side else "fine"

    def crm() -> str:
        """Look the customer up."""
        return text("result")

    block = PIIMiddleware("email", strategy="block", apply_to_output=True, apply_to_tool_results=True)
    with pytest.raises(PIIDetectionError):
        agent = agent_with(akasha, block, ours_first, asks("crm"), text("reply"), tools=[crm])
        agent.invoke({"messages": text("prompt")}, CHAT)

    assert "@" not in str(
        [akasha.heard(kind, "text") for kind in (UserMessage, ToolResult, AssistantMessage)]
    )


def test_a_blocked_prompt_that_the_checkpointer_kept_is_not_stored_with_the_next(akasha):
    class Blocks(AgentMiddleware):
        def before_model(self, state, runtime):
            if "secret" in state["messages"][-1].text:
                raise PermissionError

    agent = agent_with(akasha, Blocks(), True, "Fine.")
    with pytest.raises(PermissionError):
        agent.invoke({"messages": "a secret"}, CHAT)
    agent.invoke({"messages": "hello"}, CHAT)

    assert akasha.heard(UserMessage, "text") == ["hello"]


@either_order
def test_a_reply_that_middleware_replaces_and_context_that_it_adds_are_not_stored(akasha, ours_first):
    class Guardrail(AgentMiddleware):
        def before_model(self, state, runtime):
            return {"messages": [HumanMessage("Context: it is Monday.")]}

        def after_agent(self, state, runtime):
            return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage("I cannot say.")]}

    agent_with(akasha, Guardrail(), ours_first, "The code is 1234.").invoke({"messages": "The code?"}, CHAT)

    assert akasha.heard(UserMessage, "text") == ["The code?"]
    assert akasha.heard(AssistantMessage, "text") == ["I cannot say."]


@either_order
@pytest.mark.parametrize(
    ("decision", "city", "failed"),
    [
        ({"type": "edit", "edited_action": {"name": "weather", "args": {"city": "Rome"}}}, "Rome", False),
        ({"type": "reject", "message": "Not today."}, "Oslo", True),
    ],
)
def test_a_reviewed_call_is_stored_as_it_was_run(akasha, ours_first, decision, city, failed):
    review = HumanInTheLoopMiddleware({"weather": True})
    agent = agent_with(akasha, review, ours_first, asks("weather", city="Oslo"), "Done.")
    agent.invoke({"messages": "Well?"}, CHAT)
    agent.invoke(Command(resume={"decisions": [decision]}), CHAT)

    assert akasha.heard(ToolCall, "arguments") == [f'{{"city": "{city}"}}']
    assert akasha.heard(ToolResult, "is_error") == [failed]
    assert akasha.heard(AssistantMessage, "text") == ["", "Done."]
    assert akasha.heard(TurnEnd, "reason") == ["paused", "completed"]


def test_a_tool_that_asks_a_person_is_finished_in_the_next_turn(akasha):
    def weather(city: str) -> str:
        """Ask someone to look outside."""
        return interrupt(city)

    app = LangChainApp(akasha, tool=weather)
    app.ask("weather Oslo", mode="sync")
    app.agent.invoke(Command(resume="sleet"), CHAT)

    assert akasha.heard(ToolResult, "text")[-1] == "sleet"
    assert akasha.heard(AssistantMessage, "text") == ["", "Take a coat."]


def test_structured_output_completes_its_call_once(akasha):
    class Verdict(BaseModel):
        guilty: bool

    replies = asks("Verdict", guilty=True), asks("Verdict", guilty=False)
    agent = agent_with(akasha, MasksState(), True, *replies, response_format=ToolStrategy(Verdict))
    for prompt in "Well?", "Are you sure?":
        agent.invoke({"messages": prompt}, CHAT)

    assert akasha.heard(ToolCall, "arguments") == ['{"guilty": true}', '{"guilty": false}']
    assert akasha.heard(ToolResult, "is_error") == [False, False]


@wrap_model_call
def apologizes(request, handler):
    for _ in range(2):
        try:
            return handler(request)
        except Exception as error:
            reply = AIMessage(f"Sorry: {error}")
    return reply


@either_order
@pytest.mark.parametrize("catcher", [ModelRetryMiddleware(initial_delay=60), apologizes])
def test_middleware_that_catches_errors_hinders_neither_recovery_nor_a_stop(akasha, catcher, ours_first):
    model, middleware = ScriptedChat(messages=iter(()), script=Script()), [AkashaMiddleware(akasha), catcher]
    agent = create_agent(model, middleware=middleware[:: 1 if ours_first else -1])
    *_, (_, state) = agent.stream({"messages": "say AGAIN"}, stream_mode=["messages", "values"])

    assert state["messages"][-1].text == "Recovered."
    with pytest.raises(LoopCancelled):
        list(agent.stream({"messages": "insist AGAIN"}, stream_mode="messages"))
    assert akasha.heard(TurnEnd, "reason") == ["completed", "aborted"]


@pytest.mark.parametrize("mode", ["sync", "stream"])
def test_a_reminder_about_a_result_is_in_the_next_request_though_middleware_comes_after_ours(tmp_path, mode):
    with watching(tmp_path, on_loop="recover") as akasha:
        alone, followed = LangChainApp(akasha), LangChainApp(akasha, extras=[ModelRetryMiddleware()])
        for app in alone, followed:
            app.heeds = "no progress"
            assert app.ask("spin Oslo", None, mode=mode) == "Recovered."

    assert len(followed.requests) == len(alone.requests)


# A plain StateGraph


def plain_graph(memory, script, tools):
    model = memory.wrap_model(ScriptedChat(messages=iter(()), script=script))
    graph = StateGraph(MessagesState)
    graph.add_node(
        "chat", lambda state: {"messages": model.invoke([("system", "Be brief."), *state["messages"]])}
    )
    graph.add_node("tools", tools).add_conditional_edges("chat", tools_condition)
    return graph.add_edge(START, "chat").add_edge("tools", "chat")


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("own_node", [True, False])
def test_a_plain_graph_is_recorded_and_its_tools_answer(akasha, own_node, mode):
    memory = AkashaMiddleware(akasha, scope="ann")
    tools = ToolNode([weather, *memory.tools]) if own_node else memory.tool_node([weather])
    graph = plain_graph(memory, Script(), tools).compile(InMemorySaver())

    def ask(prompt, config=CHAT):
        arguments = {"messages": [("user", prompt)]}, config
        state = graph.invoke(*arguments) if mode == "sync" else asyncio.run(graph.ainvoke(*arguments))
        return state["messages"][-1].text

    assert [ask("weather Oslo"), ask("say AGAIN")] == ["Take a coat.", "Recovered."]
    assert akasha.heard(UserMessage, "text") == ["weather Oslo", "say AGAIN"]
    assert akasha.heard(AssistantMessage, "text") == ["", "Take a coat.", "Recovered."]
    assert akasha.heard(TurnEnd, "session") == ["chat", "chat"]
    assert "drizzle over Oslo" in ask("search drizzle", {"configurable": {"thread_id": "other"}})
    assert not any(akasha.heard(SessionStart, "subagent"))


def test_a_graph_in_another_scopes_tool_searches_its_own_scope(akasha):
    memory = AkashaMiddleware(akasha, scope="guest")
    graph = plain_graph(memory, Script(), ToolNode(memory.tools)).compile()
    found = []

    def delegate():
        """Let a guest's agent search."""
        found.append(graph.invoke({"messages": [("user", "search vault")]})["messages"][-1].text)

    app = LangChainApp(akasha, tool=delegate)
    app.ask("say The vault is behind the painting.", "earlier", "ann")
    app.ask("use delegate", user="ann")
    assert "No matches" in found[0]


def test_pictures_that_a_node_adds_after_a_result_are_progress(akasha):
    def look(state):
        result = ToolMessage("Screenshot attached.", tool_call_id=state["messages"][-1].tool_calls[0]["id"])
        shot = {"type": "image", "url": f"https://example.com/{len(state['messages'])}.png"}
        return {"messages": [result, HumanMessage([{"type": "text", "text": "spin Oslo"}, shot])]}

    graph = plain_graph(AkashaMiddleware(akasha), Script(), look).compile()
    with pytest.raises(GraphRecursionError):
        graph.invoke({"messages": [("user", "spin Oslo")]}, {"recursion_limit": 20})
    assert len(akasha.heard(ToolResult, "text")) >= 9
    assert not akasha.observed("loop-watch")


def test_a_plain_graphs_tool_loop_is_told_then_refused_then_stopped(tmp_path):
    with watching(tmp_path, on_loop="recover") as akasha:
        memory, script = AkashaMiddleware(akasha), Script()
        graph = plain_graph(memory, script, memory.tool_node([weather])).compile()
        with pytest.raises(LoopCancelled):
            graph.invoke({"messages": [("user", "spin Oslo")]})

    assert "made no progress" in str(script.requests[-2])
    assert "This call was not run" in script.requests[-1][-1][1]


def test_a_plain_graph_gets_back_a_rule_that_left_its_messages(tmp_path):
    with watching(tmp_path, reminder_wait_seconds=30) as akasha:
        memory, script = AkashaMiddleware(akasha), Script()
        model = memory.wrap_model(ScriptedChat(messages=iter(()), script=script).bind(tools=memory.tools))
        graph = summarizing_graph(model).compile(InMemorySaver())
        for prompt in "Never touch ledger.sql.", "Go on.":
            graph.invoke({"messages": [("user", prompt)]}, CHAT)

    *kept, (_, newest) = script.requests[-1]
    assert "ledger.sql" not in str(kept) and "ledger.sql" in newest
    assert "[akasha]" in newest


def test_branches_that_ask_at_once_all_get_their_answers(akasha):
    both_asking = threading.Barrier(2, timeout=30)

    def slow_model(messages):
        both_asking.wait()
        return AIMessage("Seen.")

    model, graph = AkashaMiddleware(akasha).wrap_model(RunnableLambda(slow_model)), StateGraph(MessagesState)
    for name in "left", "right":
        graph.add_node(name, lambda state: {"messages": model.invoke(state["messages"])}).add_edge(
            START, name
        )
    graph.compile().invoke({"messages": "Look."})

    assert akasha.heard(UserMessage, "text") == ["Look."]
    assert akasha.heard(AssistantMessage, "text") == ["Seen.", "Seen."]


def summarizing_graph(model):
    def summarize(state):
        return {
            "summary": "About vaults.",
            "messages": [RemoveMessage(old.id) for old in state["messages"][:-1]],
        }

    class State(MessagesState):
        summary: str

    steps = [("chat", lambda state: {"messages": model.invoke(state["messages"])}), summarize]
    return StateGraph(State).add_sequence(steps).add_edge(START, "chat")


def test_a_plain_graphs_summary_is_a_compaction(akasha):
    model = AkashaMiddleware(akasha).wrap_model(Says(messages=iter(["Noted."])))
    graph = summarizing_graph(model).compile()
    graph.invoke({"messages": [("user", "The vault code is tangerine")]})

    assert akasha.heard(CompactionEnd, "summary") == ["About vaults."]
    assert akasha.memory.search("tangerine", folded=True).hits


def test_a_graph_that_keeps_no_messages_is_recorded_by_its_requests(akasha):
    model = AkashaMiddleware(akasha).wrap_model(Says(messages=iter(["In UTC."])))
    graph = StateGraph(dict).add_node(
        "answer", lambda state: {"answer": model.invoke(state["question"]).text}
    )
    graph.add_edge(START, "answer").compile().invoke({"question": "How do we store times?"})

    assert akasha.heard(UserMessage, "text") == ["How do we store times?"]
    assert akasha.heard(AssistantMessage, "text") == ["In UTC."]
