"""LangChain: `create_agent(..., middleware=[AkashaMiddleware()])`, or the same object in a `StateGraph`."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config
from langgraph.prebuilt import ToolNode
from langgraph.runtime import get_runtime

from akasha_session.errors import LoopCancelled
from akasha_session.hosts.adapter import Adapter, NameSource
from akasha_session.hosts.conversation import SEARCH_TOOL, UNAVAILABLE, Guard, memory_tools
from akasha_session.hosts.langchain.callbacks import Withdrawn, running_node
from akasha_session.hosts.langchain.messages import MESSAGES, messages_in
from akasha_session.hosts.langchain.recorder import GraphRecorder
from akasha_session.runtime import Akasha
from akasha_session.tools import Tool

__all__ = ["AkashaMiddleware", "LoopCancelled"]

T = TypeVar("T")
Request = ModelRequest[Any]
Response = ModelResponse[Any]
Messages = list[Any]

_beginning = threading.Lock()  # tools run on several threads


class AkashaMiddleware(Adapter, AgentMiddleware[Any, Any]):
    """Remember an agent's runs, watch them for loops, and give the model the bar, reminders and tools.

    `scope` and `session_id` are values, or functions of the `Runtime`. The session defaults to the
    run's `thread_id`, else a new one; with no scope, it sees only itself.
    """

    def __init__(
        self, akasha: Akasha | None = None, *, scope: NameSource = None, session_id: NameSource = None
    ) -> None:
        super().__init__(akasha, scope=scope, session_id=session_id)
        self.tools = [self._tool(tool) for tool in memory_tools(self.akasha)]

    def wrap_model(self, model: Runnable[LanguageModelInput, T]) -> Runnable[LanguageModelInput, T]:
        """Give a model for the nodes of a `StateGraph` to call. Bind its tools first."""
        can_search = SEARCH_TOOL in str(getattr(model, "kwargs", ""))

        def ask(input: LanguageModelInput, config: RunnableConfig) -> T:
            return self._ask(_as_messages(input), lambda sent: model.invoke(sent, config), can_search)

        async def ask_async(input: LanguageModelInput, config: RunnableConfig) -> T:
            return await self._ask_async(
                _as_messages(input), lambda sent: model.ainvoke(sent, config), can_search
            )

        return RunnableLambda(ask, ask_async, name="akasha")

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]] = (), **options: Any) -> ToolNode:
        """Give a `ToolNode` for a `StateGraph`, with these tools and the memory tools."""
        own = [tool for tool in self.tools if not any(tool is given for given in tools)]
        wrappers: dict[str, Any] = {
            "wrap_tool_call": self.wrap_tool_call,
            "awrap_tool_call": self.awrap_tool_call,
        }
        return ToolNode([*tools, *own], **wrappers | options)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        def send(messages: Messages) -> Response:
            return handler(request.override(messages=messages))

        return self._ask(request.messages, send, _can_search(request), _is_last(handler))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        def send(messages: Messages) -> Awaitable[Response]:
            return handler(request.override(messages=messages))

        return await self._ask_async(request.messages, send, _can_search(request), _is_last(handler))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]
    ) -> T | ToolMessage:
        if not (recorder := self._recorder()):
            return handler(request)
        try:
            with recorder.tool_use(request.state, request.tool_call["id"]):
                return handler(request)
        except Withdrawn as refusal:
            return _refused(request, refusal)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T | ToolMessage:
        if not (recorder := self._recorder()):
            return await handler(request)
        try:
            with recorder.tool_use(request.state, request.tool_call["id"]):
                return await handler(request)
        except Withdrawn as refusal:
            return _refused(request, refusal)

    def _ask(
        self, messages: Messages, send: Callable[[Messages], T], can_search: bool, is_last: bool = True
    ) -> T:
        if not (recorder := self._recorder()):
            return send(messages)
        with recorder.requesting(messages, is_last=is_last) as is_watched:
            while is_watched:
                noted = recorder.run.request(messages, MESSAGES, can_search=can_search)
                with recorder.attempt() as attempt:
                    attempt.replies = _replies(response := send(noted))
                if attempt.is_accepted:
                    return response
        return send(messages)

    async def _ask_async(
        self,
        messages: Messages,
        send: Callable[[Messages], Awaitable[T]],
        can_search: bool,
        is_last: bool = True,
    ) -> T:
        if not (recorder := self._recorder()):
            return await send(messages)
        with recorder.requesting(messages, is_last=is_last) as is_watched:
            while is_watched:
                noted = await recorder.run.request_async(messages, MESSAGES, can_search=can_search)
                with recorder.attempt() as attempt:
                    attempt.replies = _replies(response := await send(noted))
                if attempt.is_accepted:
                    return response
        return await send(messages)

    def _recorder(self) -> GraphRecorder | None:
        """Give the running graph's recorder, which its first request or, on resuming, tool call begins."""
        with Guard(self.akasha.signals, self.name):
            graph = running_node().graph
            if self not in graph.listeners:
                conversation = self.conversation(get_runtime(), _thread_id)
                if not conversation.is_subagent and any(chain.is_tool for chain in graph.lineage()):
                    conversation = conversation.subagent()
                with _beginning:
                    if self not in graph.listeners:
                        graph.listeners[self] = GraphRecorder(conversation.turn(), graph)
            return cast(GraphRecorder, graph.listeners[self])
        return None

    def _nearest_recorder(self) -> GraphRecorder | None:
        """Give our recorder of the running graph or of one around it. Another's may have another scope."""
        with Guard(self.akasha.signals, self.name):
            for chain in running_node().graph.lineage():
                if self in chain.listeners:
                    return cast(GraphRecorder, chain.listeners[self])
        return None

    def _tool(self, tool: Tool) -> StructuredTool:
        def answer(**arguments: Any) -> str:  # LangChain moves this off the event loop
            recorder = self._nearest_recorder() or self._recorder()
            return recorder.run.answer(tool.name, arguments) if recorder else UNAVAILABLE

        return StructuredTool(
            name=tool.name, description=tool.description, args_schema=tool.parameters, func=answer
        )


def _thread_id(_runtime: object) -> Any:
    return get_config().get("configurable", {}).get("thread_id")


def _can_search(request: Request) -> bool:
    return any(getattr(tool, "name", "") == SEARCH_TOOL for tool in request.tools)


def _is_last(handler: object) -> bool:
    """Tell whether the model comes next. If in doubt it does not, which is only slower."""
    return getattr(handler, "__name__", "").startswith("_execute_model")


def _as_messages(input: LanguageModelInput) -> Messages:
    return convert_to_messages([input] if isinstance(input, str) else input)


def _replies(response: object) -> list[BaseMessage]:
    return response.result if isinstance(response, ModelResponse) else messages_in(response)


def _refused(request: ToolCallRequest, refusal: Withdrawn) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(str(refusal), tool_call_id=call["id"], name=call["name"], status="error")
