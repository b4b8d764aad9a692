"""Hear from LangChain's callbacks what it tells no middleware: tokens, and that a run has failed."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from attrs import Factory, define
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.tracers.context import register_configure_hook
from langgraph.config import get_config

from akasha_session.hosts.turn import Turn


@define
class ChainRun:
    """A graph or a node that is running."""

    parent: "ChainRun | None"
    #: A graph's turns, one for each middleware of ours.
    turns: dict[object, Turn] = Factory(dict)
    #: Whether a node has replaced the history with a summary since the last request.
    summarized: bool = False


class _ChainWatch(BaseCallbackHandler):
    """Keep the chains that are running, and end a graph's turns however the graph ends."""

    run_inline = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self) -> None:
        self.running: dict[UUID | None, ChainRun] = {}

    def on_chain_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **__: Any) -> None:
        self.running[run_id] = ChainRun(self.running.get(parent_run_id))

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        run = self._end(run_id)
        update = outputs.get("messages") if isinstance(outputs, dict) else None
        if run and run.parent and isinstance(update, list) and len(update) > 1:
            run.parent.summarized |= getattr(update[0], "type", "") == "remove" and is_summary(update[1])

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, error)

    def _end(self, run_id: UUID, error: BaseException | None = None) -> ChainRun | None:
        run = self.running.pop(run_id, None)
        for turn in run.turns.values() if run else ():
            turn.end(error)
        return run


class TokenWatch(BaseCallbackHandler):
    """Feed one request's tokens to its turn, without causing the model to stream."""

    run_inline = raise_error = True

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._call: UUID | None = None

    def on_chat_model_start(
        self, *_: Any, run_id: UUID, metadata: dict[str, Any] | None = None, **__: Any
    ) -> None:
        if "lc_source" not in (metadata or ()):  # or else a middleware is asking a question of its own
            self._call = run_id
            self._turn.raise_if_cancelled()
            self._turn.request()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        if run_id == self._call:
            with self._turn.guard:
                self._hear_chunk(chunk.message if chunk else AIMessageChunk(content=token))
            self._turn.raise_if_cancelled()

    def on_stream_event(self, event: Any, *, run_id: UUID, **_: Any) -> None:
        if run_id == self._call:
            with self._turn.guard:
                delta, block = event.get("delta", {}), event.get("index", 0)
                for stream, field in ("text", "text"), ("reasoning", "reasoning"), ("tool-call", "args"):
                    self._turn.chunk(stream, block, delta.get(field, ""))
            self._turn.raise_if_cancelled()

    def _hear_chunk(self, message: AIMessageChunk) -> None:
        text, reasoning = words(message)
        self._turn.chunk("reasoning", 0, reasoning)
        self._turn.chunk("text", 0, text)
        for call in message.tool_call_chunks:
            self._turn.chunk("tool-call", call.get("index") or 0, call.get("args") or "")


def words(message: BaseMessage) -> tuple[str, str]:
    """Give a message's text and its reasoning."""
    if isinstance(message.content, str) and not message.additional_kwargs:  # spare each token the parsing
        return message.content, ""
    thoughts = [
        block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning"
    ]
    return str(message.text), "".join(thoughts)


def is_summary(message: object) -> bool:
    return isinstance(message, BaseMessage) and message.additional_kwargs.get("lc_source") == "summarization"


def running_graph() -> ChainRun:
    """Find the graph whose node is running."""
    node = _chains.running.get(getattr(get_config().get("callbacks"), "parent_run_id", None))
    if not (node and node.parent):
        raise LookupError("the agent's run was not announced to LangChain's callbacks")
    return node.parent


# LangChain adds the value of a registered variable to the callbacks of whatever starts to run.
_chains = _ChainWatch()
token_watch: ContextVar[TokenWatch | None] = ContextVar("akasha_tokens", default=None)
register_configure_hook(ContextVar("akasha_chains", default=_chains), inheritable=True)
register_configure_hook(token_watch, inheritable=False)
