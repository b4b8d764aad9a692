"""Hear from LangChain's callbacks what it tells no middleware: what really runs, and how a graph ends."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from threading import Thread
from typing import Any, NamedTuple, Protocol, cast
from uuid import UUID

from attrs import Factory, define
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk, BaseMessage, RemoveMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.tracers.context import register_configure_hook
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from akasha_session.hosts.conversation import Run
from akasha_session.hosts.langchain.messages import key_of, messages_in, summary_in, words


class StreamCut(GraphBubbleUp):
    """Leave a looping stream. Middleware that retries, or falls back, lets a `GraphBubbleUp` pass."""


class Withdrawn(BaseException):
    """Leave a call before its tool or model runs, past any middleware that would try it again."""


class GraphListener(Protocol):
    def node_ended(self) -> None: ...

    def graph_ended(self, outputs: object, error: BaseException | None) -> None: ...


@define
class Chain:
    """Something that is running: a graph, a node, a tool or any other runnable."""

    parent: "Chain | None"
    is_tool: bool = False
    node_name: str | None = None
    input: object = None

    # Of a graph:
    listeners: dict[object, GraphListener] = Factory(dict)
    #: The history as its first node found it.
    opening: list[BaseMessage] | None = None
    #: What its nodes have written since the last request.
    written: dict[object, BaseMessage] = Factory(dict)
    #: A summary that has replaced part of the history since the last request.
    summary: str | None = None
    has_reviewed: bool = False  # whether middleware has gone over a reply
    paused_in: str | None = None
    has_failed: bool = False  # in a node, as when a guardrail raises

    def lineage(self) -> Iterator["Chain"]:
        chain: Chain | None = self
        while chain:
            yield chain
            chain = chain.parent

    def take_in(self, node_name: str, outputs: object, error: BaseException | None) -> None:
        """Note how one of this graph's nodes ended."""
        if isinstance(error, GraphInterrupt):
            self.paused_in = node_name
        elif isinstance(error, ParentCommand):  # a handoff
            outputs = error.args[0]
        elif isinstance(error, Exception):
            self.has_failed = True
        self.has_reviewed |= node_name.endswith(".after_model")
        self.summary = summary_in(outputs) or self.summary
        for message in messages_in(outputs) if self.listeners else ():
            if isinstance(message, RemoveMessage):
                self.written.pop(message.id, None)
            else:
                self.written[key_of(message)] = message


class _Quiet(BaseCallbackHandler):
    ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = ignore_retry = True


class _Chains(_Quiet):
    """Keep the chains that are running."""

    run_inline = raise_error = True

    def __init__(self) -> None:
        self.running: dict[UUID | None, Chain] = {}
        self.endings: dict[UUID, Thread] = {}

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **more: Any
    ) -> None:
        graph = self.running.get(parent_run_id)
        self.running[run_id] = chain = Chain(graph, input=inputs)
        if graph and any(tag.startswith("graph:step:") for tag in more.get("tags") or ()):
            chain.node_name = more.get("name") or ""
            if graph.opening is None and chain.node_name != "__start__":
                graph.opening = messages_in(inputs)

    def on_tool_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **__: Any) -> None:
        self.running[run_id] = Chain(self.running.get(parent_run_id), is_tool=True)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        if graph := self._end(run_id, outputs, None):
            for listener in list(graph.listeners.values()):
                listener.node_ended()

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, None, error)

    def on_tool_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self.running.pop(run_id, None)

    on_tool_error = on_tool_end

    def _end(self, run_id: UUID, outputs: object, error: BaseException | None) -> Chain | None:
        """Forget a chain. If it was a node, give its graph."""
        if not (chain := self.running.pop(run_id, None)):
            return None
        if chain.listeners:
            self._tell_listeners(run_id, chain, outputs, error)
        if chain.parent and chain.node_name is not None:
            chain.parent.take_in(chain.node_name, outputs, error)
            return chain.parent
        return None

    def _tell_listeners(
        self, run_id: UUID, graph: Chain, outputs: object, error: BaseException | None
    ) -> None:
        def tell() -> None:
            for listener in graph.listeners.values():
                listener.graph_ended(outputs, error)
            self.endings.pop(run_id, None)

        try:
            asyncio.get_running_loop()
        except RuntimeError:
            tell()
        else:  # they write to the disk
            thread = self.endings[run_id] = Thread(
                target=copy_context().run, args=[tell], name="akasha-turn-end"
            )
            thread.start()


class _Endings(_Quiet):
    """Wait for a graph's listeners. An async run calls this handler on a thread, after those inline."""

    ignore_agent = True

    @property
    def ignore_chain(self) -> bool:
        return not _chains.endings  # or else every async chain of the process would wait for a thread

    def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        if thread := _chains.endings.get(run_id):
            thread.join()

    on_chain_error = on_chain_end


class ModelWatch(BaseCallbackHandler):
    """Feed one request's tokens to its run, without causing the model to stream, and note what was sent."""

    run_inline = raise_error = ignore_chain = ignore_agent = True

    def __init__(self, run: Run) -> None:
        self._run = run
        self._call: UUID | None = None
        self._is_cut = False
        self.sent: list[BaseMessage] = []  # in the latest call
        self._sent_by_reply: dict[str | None, list[BaseMessage]] = {}
        self.is_hidden = False  # whether the app keeps these tokens from its own readers

    def sent_for(self, replies: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Give the messages that brought this reply. Middleware may have made other calls of its own."""
        return self._sent_by_reply.get(replies[0].id if replies else None, self.sent)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        if "lc_source" not in (more.get("metadata") or ()):  # or else a middleware asks a question of its own
            self._leave_if_cut()
            if self._call:
                self._run.restart()
            self._call, self.sent = run_id, messages[0]
            self.is_hidden = "nostream" in (more.get("tags") or ())

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if run_id == self._call:
            with self._run.guard:
                reply = cast(ChatGeneration, response.generations[0][0]).message
                self._sent_by_reply[reply.id] = self.sent

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        if run_id == self._call:
            with self._run.guard:
                message = chunk.message if chunk else AIMessageChunk(content=token)
                text, reasoning = words(message)
                self._hear(reasoning, "reasoning", 0)
                self._hear(text, "text", 0)
                for call in message.tool_call_chunks:
                    self._hear(call.get("args") or "", "tool-call", call.get("index") or 0)
            self._leave_if_cut()

    def on_stream_event(self, event: Any, *, run_id: UUID, **_: Any) -> None:
        if run_id == self._call:
            with self._run.guard:
                delta, block = event.get("delta", {}), event.get("index", 0)
                for stream, field in ("text", "text"), ("reasoning", "reasoning"), ("tool-call", "args"):
                    self._hear(delta.get(field, ""), stream, block)
            self._leave_if_cut()

    def _hear(self, text: str, stream: str, block: int) -> None:
        self._is_cut = self._run.chunk(text, stream, block)

    def _leave_if_cut(self) -> None:
        if self._is_cut:
            raise StreamCut("the reply was looping")


class RequestGate(_Quiet):
    """Show a request to `is_ready` as the model is about to get it, and withdraw it if that says no."""

    raise_error = ignore_chain = ignore_agent = True  # not inline: `is_ready` may wait
    ignore_chat_model = False

    def __init__(self, is_ready: Callable[[list[BaseMessage]], bool]) -> None:
        self._is_ready = is_ready

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **_: Any) -> None:
        if not self._is_ready(messages[0]):
            raise Withdrawn


class ToolWatch(_Quiet):
    """Hear a call as its tool starts, which is after every middleware's edit or approval."""

    run_inline = raise_error = ignore_chain = True

    def __init__(self, call_id: str | None, hear: Callable[[str, Any], str | None]) -> None:
        self._call_id, self._hear = call_id, hear

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **more: Any) -> None:
        if more.get("tool_call_id") == self._call_id:
            inputs = more.get("inputs")
            refusal = self._hear(serialized["name"], {"input": input_str} if inputs is None else inputs)
            if refusal is not None:
                raise Withdrawn(refusal)


class Place(NamedTuple):
    graph: Chain
    state: object
    in_tool: bool


def running_node() -> Place:
    """Find the node that is running."""
    in_tool = False
    innermost = _chains.running.get(getattr(get_config().get("callbacks"), "parent_run_id", None))
    for chain in innermost.lineage() if innermost else ():
        if chain.node_name is not None and chain.parent:
            return Place(chain.parent, chain.input, in_tool)
        in_tool |= chain.is_tool
    raise LookupError("this is not running in a node of a graph")


# LangChain adds the value of a registered variable to the callbacks of whatever starts to run.
_chains, _endings = _Chains(), _Endings()
call_watch: ContextVar[ModelWatch | ToolWatch | None] = ContextVar("akasha_call", default=None)
request_gate: ContextVar[RequestGate | None] = ContextVar("akasha_gate", default=None)
register_configure_hook(ContextVar("akasha_chains", default=_chains), inheritable=True)
register_configure_hook(ContextVar("akasha_endings", default=_endings), inheritable=True)
register_configure_hook(request_gate, inheritable=False)
register_configure_hook(call_watch, inheritable=False)
