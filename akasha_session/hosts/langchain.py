"""LangChain: `create_agent(..., middleware=[AkashaMiddleware()])`."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import ContextVar
from itertools import takewhile
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from akasha_session.hosts.bar_trail import Landmark
from akasha_session.hosts.identity import NameSource
from akasha_session.hosts.langchain_callbacks import TokenWatch, is_summary, running_graph, token_watch, words
from akasha_session.hosts.link import Link, setting
from akasha_session.hosts.turn import SEARCH_TOOL, TOOL_PREFIX, UNAVAILABLE, LoopCancelled, Turn
from akasha_session.runtime import Akasha
from akasha_session.tools import TOOLS

__all__ = ["AkashaMiddleware", "LoopCancelled"]

T = TypeVar("T")
Request = ModelRequest[Any]
Response = ModelResponse[Any]

#: The turn whose tool is running.
_current: ContextVar[Turn | None] = ContextVar("akasha_turn", default=None)


def _tool(name: str, description: str, parameters: Any) -> StructuredTool:
    def answer(**arguments: Any) -> str:  # LangChain moves this off the event loop
        return turn.answer(name, arguments) if (turn := _current.get()) else UNAVAILABLE

    return StructuredTool(
        name=TOOL_PREFIX + name, description=description, args_schema=parameters, func=answer
    )


class AkashaMiddleware(AgentMiddleware[Any, Any]):
    """Remember an agent's runs, watch them for loops, and give the model the bar and the memory tools.

    `scope` and `session_id` are values, or functions of the `Runtime`. The session defaults to the
    run's `thread_id`, else a new one; with no scope, it sees only itself.
    """

    tools = tuple(_tool(tool.name, tool.description, tool.parameters) for tool in TOOLS)

    def __init__(
        self, akasha: Akasha | None = None, *, scope: NameSource = None, session_id: NameSource = None
    ) -> None:
        self._link = Link(type(self).__name__, akasha, scope, session_id)
        self.akasha = self._link.akasha

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        if not (turn := self._turn()):
            return handler(request)
        with setting(token_watch, TokenWatch(turn)):
            return _heard_response(turn, handler(_prepared(turn, request)))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if not (turn := self._turn()):
            return await handler(request)
        with setting(token_watch, TokenWatch(turn)):
            return _heard_response(turn, await handler(_prepared(turn, request)))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]) -> T:
        with setting(_current, turn := self._turn()):
            return _heard_outcome(turn, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T:
        with setting(_current, turn := self._turn()):
            return _heard_outcome(turn, await handler(request))

    def _turn(self) -> Turn | None:
        """Give the running graph's turn, which its first request or, on resuming, tool call begins."""
        try:
            graph = running_graph()
            if self not in graph.turns:
                turn = self._link.turn(get_runtime(), _thread_id, within=_current.get())
                if graph.turns.setdefault(self, turn) is turn:  # tools run on several threads
                    turn.start()
            return graph.turns[self]
        except Exception as error:
            self.akasha.signals.report_failure(self.name, error)
            return None


def _thread_id(_runtime: object) -> Any:
    return get_config().get("configurable", {}).get("thread_id")


def _prepared(turn: Turn, request: Request) -> Request:
    with turn.guard:
        _hear_history(turn, request.state["messages"])
        bar = turn.bar(can_search=any(getattr(tool, "name", "") == SEARCH_TOOL for tool in request.tools))
        messages: list[AnyMessage] = turn.conversation.trail.weave(
            request.messages, bar, _landmark, HumanMessage
        )
        request = request.override(messages=messages)
    turn.raise_if_cancelled()
    return request


def _hear_history(turn: Turn, messages: Sequence[BaseMessage]) -> None:
    """Record what follows the model's last message, and a summary that has just been made."""
    _hear(turn, reversed(list(takewhile(lambda last: not isinstance(last, AIMessage), reversed(messages)))))
    if (graph := running_graph()).summarized and is_summary(messages[0]):
        graph.summarized = False
        turn.compaction(str(messages[0].text), kept=len(messages) - 1)


def _heard_response(turn: Turn, response: Response) -> Response:
    with turn.guard:
        _hear(turn, response.result)
    return response


def _heard_outcome(turn: Turn | None, outcome: T) -> T:
    # The result of a tool that returns a `Command` is heard with the next request.
    if turn and isinstance(outcome, ToolMessage):
        with turn.guard:
            _hear(turn, [outcome])
    return outcome


def _hear(turn: Turn, messages: Iterable[BaseMessage]) -> None:
    for message in messages:
        match message:
            case HumanMessage() if "lc_source" not in message.additional_kwargs:
                turn.prompt(str(message.text))
            case ToolMessage():
                turn.tool_result(message.tool_call_id, str(message.text), is_error=message.status == "error")
            case AIMessage():
                usage: Any = message.usage_metadata or {}
                turn.reply(*words(message), usage.get("input_tokens", 0), usage.get("output_tokens", 0))
                for call in message.tool_calls:
                    arguments = json.dumps(call["args"], ensure_ascii=False, default=str)
                    turn.tool_call(call["id"] or "", call["name"], arguments)


def _landmark(message: BaseMessage) -> Landmark:
    key = message.tool_call_id if isinstance(message, ToolMessage) else str(message.text)
    return Landmark((message.type, key), from_user=isinstance(message, HumanMessage))
