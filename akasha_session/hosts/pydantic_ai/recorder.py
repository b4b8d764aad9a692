"""Record one run of a Pydantic AI agent from its history, and watch its tools."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    DeferredToolRequests,
    FunctionToolset,
    ModelRequestNode,
    RunContext,
    Tool,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    WrapModelRequestHandler,
    WrapRunHandler,
)
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import (
    BaseToolCallPart,
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    NativeToolReturnPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import to_jsonable_python

from akasha_session import tools
from akasha_session.hosts.adapter import (
    NewInput,
    Outcome,
    calling_run,
    setting,
    token_counts,
)
from akasha_session.hosts.conversation import Conversation, Run
from akasha_session.hosts.pydantic_ai.model import WatchedModel, prompt_text

ID = "akasha"


class Outermost(AbstractCapability[Any]):
    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")  # to see what the others have made of a reply


class Recorder(Outermost):
    """Record one run. A reply is read from the history, once the run has gone on from it."""

    run: Run
    _ctx: RunContext[Any]  # of the latest request

    def __init__(self, conversation: Conversation) -> None:
        self.id = ID
        self._conversation = conversation
        self._compactions: list[CompactionPart | None] = []  # that are no news
        self._calls: dict[str, tuple[str, str]] = {}
        self._unsent: NewInput | None = None
        self._queued: list[str] = []
        self._owes_reply = self._is_preparing = self._has_asked = False

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(tool) for tool in self._conversation.tools], id=ID)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _WatchedTools(toolset, self)

    def get_wrapper_model(self, model: Model) -> Model:
        return WatchedModel(model, self.run, self._hear_request, self._ctx.cancel)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        self.run, self._ctx = self._conversation.turn(), ctx
        with self.run.guard:
            self._compactions.append(_last_compaction(ctx.messages)[0])
            self._calls = _calls(_last_response(ctx.messages))  # which may have waited for approval
        try:
            result = await handler()
        except BaseException as error:
            with self.run.guard:
                if not self._is_preparing:  # or else a filter may have refused them
                    self._hear_last_results(ctx.messages)
            await self.run.end_async(error)
            raise
        with self.run.guard:
            self.hear_reply(result.all_messages(), result.output)
            self._hear_last_results(result.all_messages())
        await self.run.end_async(reason="paused" if isinstance(result.output, DeferredToolRequests) else "")
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, ModelRequestNode):
            with self.run.guard:
                self.hear_reply(ctx.messages)
                self._unsent, self._queued = _new_input([node.request], ctx), _queued_prompts(ctx)
        return node

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        self._ctx, self._is_preparing = ctx, True
        response = await handler(request_context)
        self._owes_reply = self._has_asked = True
        self._is_preparing = False
        return response

    def hear_reply(self, messages: Sequence[ModelMessage], output: object = None) -> None:
        """Record the last response, if that is owed. Text `output` is its text as the app received it."""
        owed, self._owes_reply = self._owes_reply, False
        if not (owed and (response := _last_response(messages))):
            return
        usage, is_answer = response.usage, isinstance(output, str) and not response.tool_calls
        cached = usage.cache_read_tokens, usage.cache_write_tokens
        tokens = token_counts(usage.input_tokens, usage.output_tokens, *cached)
        self.run.reply(str(output) if is_answer else response.text or "", response.thinking or "", **tokens)
        self._calls = _calls(response)
        _new_input([response]).record(self.run, self._calls)  # of tools that the provider ran

    def _hear_request(self, sent: Sequence[ModelMessage]) -> None:
        unsent, self._unsent, self._is_preparing = self._unsent, None, False
        if unsent:
            still_queued = _queued_prompts(self._ctx)
            unsent.prompts += [prompt for prompt in self._queued if prompt not in still_queued]
            unsent.as_sent(_new_input(_last_requests(sent))).record(self.run, self._calls)
        self._notice_compaction(self._ctx.messages)
        self._notice_compaction(sent)  # one made for this request joins the history only with the reply

    def _hear_last_results(self, messages: Sequence[ModelMessage]) -> None:
        # Without a request of this run, the history may end with another run's results.
        calls = self._calls if self._has_asked and not self._owes_reply else {}
        NewInput(results=_new_input(_last_requests(messages)).results).record(self.run, calls)
        self._notice_compaction(messages)

    def _notice_compaction(self, messages: Sequence[ModelMessage]) -> None:
        part, kept = _last_compaction(messages)
        if part and part not in self._compactions:
            self._compactions.append(part)
            self.run.compacted(part.content or "", kept=kept)

    def _tool(self, tool: tools.Tool) -> Tool[Any]:
        async def answer(**arguments: Any) -> str:
            return await self.run.answer_async(tool.name, arguments)

        return Tool.from_schema(answer, tool.name, tool.description, tool.parameters)


@dataclass
class _WatchedTools(WrapperToolset[Any]):
    """Hear each call as it is about to run: approved, and with the arguments that it really gets."""

    recorder: Recorder

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        run, refusal = self.recorder.run, None
        with run.guard:
            self.recorder.hear_reply(ctx.messages)
            arguments = to_jsonable_python(tool_args, fallback=str, bytes_mode="base64")
            if ctx.tool_call_id in self.recorder._calls:  # or else another tool is calling this one
                refusal = run.tool_call(ctx.tool_call_id, name, arguments)
        if refusal is not None:
            raise ToolFailed(refusal)
        with setting(calling_run, lambda: run):
            return await super().call_tool(name, tool_args, ctx, tool)


def _new_input(messages: Sequence[ModelMessage], ctx: RunContext[Any] | None = None) -> NewInput:
    """Read prompts and results. Given the run's `ctx`, tell the person's words from a tool's attachments."""
    new = NewInput()
    for message in messages:
        results = [part for part in message.parts if isinstance(part, ToolReturnPart | NativeToolReturnPart)]
        prompts = [part for part in message.parts if isinstance(part, UserPromptPart)]
        attached = [part for part in prompts if results and (ctx is None or part.content != ctx.prompt)]
        new.prompts += [prompt_text(part) for part in prompts if ctx is None or part not in attached]
        for result in results:
            media = [*result.files, *(part.content for part in attached)]
            text = result.model_response_str(wrap_if_error=False)
            digestible = to_jsonable_python(media, fallback=str, bytes_mode="base64")
            new.results[result.tool_call_id] = Outcome(text, result.outcome != "success", digestible)
    return new


def _queued_prompts(ctx: RunContext[Any]) -> list[str]:
    return _new_input(
        [message for queued in ctx.pending_messages or () for message in queued.messages]
    ).prompts


def _calls(response: ModelResponse | None) -> dict[str, tuple[str, str]]:
    calls = [part for part in (response.parts if response else ()) if isinstance(part, BaseToolCallPart)]
    return {call.tool_call_id: (call.tool_name, call.args_as_json_str()) for call in calls}


def _last_response(messages: Sequence[ModelMessage]) -> ModelResponse | None:
    return next((message for message in reversed(messages) if isinstance(message, ModelResponse)), None)


def _last_requests(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    return list(takewhile(lambda message: isinstance(message, ModelRequest), reversed(messages)))[::-1]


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
