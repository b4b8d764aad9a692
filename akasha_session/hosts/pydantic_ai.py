"""Pydantic AI: `Agent(..., capabilities=[AkashaCapability()])`."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from pydantic_ai import AgentRunResult, FunctionToolset, ModelRequestNode, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler
from pydantic_ai.messages import (
    AgentStreamEvent,
    CompactionPart,
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    PartDeltaEvent,
    PartStartEvent,
    TextContent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from akasha_session.hosts.identity import NameSource
from akasha_session.hosts.link import Link
from akasha_session.hosts.turn import TOOL_PREFIX, Turn
from akasha_session.runtime import Akasha
from akasha_session.tools import TOOLS

__all__ = ["AkashaCapability"]

_ID = "akasha"


class AkashaCapability(AbstractCapability[Any]):
    """Remember an agent's runs, watch them for loops, and give the model the bar and the memory tools.

    `scope` and `session_id` are values, or functions of the `RunContext`. The session defaults to the
    run's `conversation_id`; with no scope, it sees only itself.
    """

    def __init__(
        self, akasha: Akasha | None = None, *, scope: NameSource = None, session_id: NameSource = None
    ) -> None:
        self.id = _ID
        self._link = Link(type(self).__name__, akasha, scope, session_id)
        self.akasha = self._link.akasha

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        return _Run(self._link.turn(ctx, ctx.conversation_id))


class _Run(AbstractCapability[Any]):
    def __init__(self, turn: Turn) -> None:
        self.id = _ID
        self._turn = turn
        self._compaction: CompactionPart | None = None

    @property
    def has_on_event(self) -> bool:
        # True would make every request a streamed one. Requests that the app streams are heard regardless.
        return False

    def get_instructions(self) -> Any:
        return lambda: InstructionPart(self._turn.bar(), name="bar", on_change="append", dynamic=True)

    def get_toolset(self) -> FunctionToolset[Any]:
        tools = [self._tool(tool.name, tool.description, tool.parameters) for tool in TOOLS]
        return FunctionToolset(tools, id=_ID)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        with self._turn.guard:
            self._turn.start()
            self._compaction, _ = _last_compaction(ctx.messages)
        try:
            result = await handler()
        except BaseException as error:
            self._finish(ctx.messages, error)
            raise
        self._finish(result.all_messages())
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, ModelRequestNode):
            with self._turn.guard:
                queued = [message for pending in ctx.pending_messages or () for message in pending.messages]
                self._hear(ctx, [node.request, *queued])
        return node

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        with self._turn.guard:
            if self._turn.cancel_reason:
                ctx.cancel()
            else:
                self._turn.request()
        return request_context

    def listens_to(self, event: AgentStreamEvent) -> bool:
        return isinstance(event, PartDeltaEvent | PartStartEvent)

    async def on_event(self, ctx: RunContext[Any], *, event: AgentStreamEvent) -> None:
        with self._turn.guard:
            if isinstance(event, PartDeltaEvent):
                self._hear_piece(event.index, event.delta)
            elif isinstance(event, PartStartEvent):
                self._hear_piece(event.index, event.part)
            if self._turn.cancel_reason:
                ctx.cancel()

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        turn, usage = self._turn, response.usage
        with turn.guard:
            self._notice_compaction(request_context.messages)
            turn.reply(response.text or "", response.thinking or "", usage.input_tokens, usage.output_tokens)
            for part in response.parts:
                if isinstance(part, ToolCallPart | NativeToolCallPart):
                    turn.tool_call(part.tool_call_id, part.tool_name, part.args_as_json_str())
            self._hear_results(response.parts)
        return response

    def _tool(self, name: str, description: str, parameters: Any) -> Tool[Any]:
        async def answer(**arguments: Any) -> str:
            return await self._turn.answer_async(name, arguments)

        return Tool.from_schema(answer, TOOL_PREFIX + name, description, parameters)

    def _hear(self, ctx: RunContext[Any], messages: Iterable[ModelMessage]) -> None:
        for message in messages:
            # Beside tool results, what looks like a prompt is content that a tool attached.
            from_tools = self._hear_results(message.parts)
            for part in message.parts:
                if isinstance(part, UserPromptPart) and (not from_tools or part.content == ctx.prompt):
                    self._turn.prompt(_prompt_text(part))

    def _hear_results(self, parts: Iterable[object]) -> bool:
        results = [part for part in parts if isinstance(part, ToolReturnPart | NativeToolReturnPart)]
        for result in results:
            text = result.model_response_str(wrap_if_error=False)
            self._turn.tool_result(result.tool_call_id, text, is_error=result.outcome != "success")
        return bool(results)

    def _hear_piece(self, block: int, piece: object) -> None:
        match piece:
            case TextPartDelta(content_delta=text) | TextPart(content=text):
                self._turn.chunk("text", block, text)
            case ThinkingPartDelta(content_delta=str(text)) | ThinkingPart(content=text):
                self._turn.chunk("reasoning", block, text)
            case ToolCallPartDelta(args_delta=str(text)) | ToolCallPart(args=str(text)):
                self._turn.chunk("tool-call", block, text)

    def _notice_compaction(self, messages: Sequence[ModelMessage]) -> None:
        part, kept = _last_compaction(messages)
        if part and part != self._compaction:
            self._compaction = part
            self._turn.compaction(part.content or "", kept=kept)

    def _finish(self, messages: Sequence[ModelMessage], error: BaseException | None = None) -> None:
        with self._turn.guard:
            if self._turn.has_replied:  # or else the history ends with another run's results
                for message in takewhile(lambda last: isinstance(last, ModelRequest), reversed(messages)):
                    self._hear_results(message.parts)
            self._notice_compaction(messages)
        self._turn.end(error)


def _prompt_text(part: UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = [item.content if isinstance(item, TextContent) else item for item in items]
    return "\n".join(text for text in texts if isinstance(text, str))


def _last_compaction(messages: Sequence[ModelMessage]) -> tuple[CompactionPart | None, int]:
    """Find the latest compaction, and count the replies, prompts and tool results after it."""
    kept = 0
    for message in reversed(messages):
        kept += isinstance(message, ModelResponse)
        for part in reversed(message.parts):
            if isinstance(part, CompactionPart):
                return part, kept
            kept += isinstance(part, UserPromptPart | ToolReturnPart | NativeToolReturnPart)
    return None, 0
