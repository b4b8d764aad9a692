"""Stand between a Pydantic AI agent and its model: add the notes, and ask again when a reply loops."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, NoReturn, cast

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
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
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from akasha_session.errors import LoopCancelled
from akasha_session.hosts.conversation import SEARCH_TOOL, Run
from akasha_session.hosts.notes import MessageForm, extended_content


class WatchedModel(WrapperModel):
    """Serve one attempt at a request. `hear` is shown its messages, and `cancel` stops the agent's run."""

    def __init__(
        self,
        model: Model,
        run: Run,
        hear: Callable[[Sequence[ModelMessage]], None],
        cancel: Callable[[], None],
    ) -> None:
        super().__init__(model)
        self.run, self._hear, self._cancel = run, hear, cancel
        self.dropped = RequestUsage()  # spent on replies that looped

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        while True:
            noted = await self._noted(messages, model_request_parameters)
            response = await self.wrapped.request(noted, model_settings, model_request_parameters)
            if await self.accepts(response):
                return self.with_all_usage(response)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        @asynccontextmanager
        async def ask() -> AsyncGenerator[StreamedResponse]:
            noted = await self._noted(messages, model_request_parameters)
            options = model_settings, model_request_parameters, run_context
            async with self.wrapped.request_stream(noted, *options) as stream:
                yield stream

        async with ask() as first:
            yield _WatchedStream(self, first, ask)

    async def accepts(self, response: ModelResponse) -> bool:
        try:
            with self.run.guard:
                arguments = (call.args_as_json_str() for call in response.tool_calls)
                if not self.run.accepts(response.text or "", response.thinking or "", arguments):
                    self.dropped += response.usage
                    return False
        except LoopCancelled as error:
            await self._stop(error)
        return True

    def with_all_usage(self, response: ModelResponse) -> ModelResponse:
        return (
            replace(response, usage=response.usage + self.dropped) if self.dropped.has_values() else response
        )

    async def _noted(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> list[ModelMessage]:
        with self.run.guard:
            self._hear(messages)
        try:
            can_search = any(tool.name == SEARCH_TOOL for tool in parameters.function_tools)
            parts = [part for message in messages for part in message.parts]
            noted = iter(await self.run.request_async(parts, _PARTS, can_search=can_search))
        except LoopCancelled as error:
            await self._stop(error)
        return [_with_parts(message, [next(noted) for _ in message.parts]) for message in messages]

    async def _stop(self, error: LoopCancelled) -> NoReturn:
        """Stop the framework's way, which gives the app the history and which no fallback catches."""
        self._cancel()
        await asyncio.sleep(0)
        raise asyncio.CancelledError from error


class _WatchedStream(StreamedResponse):
    """Pass a stream on, and follow one that loops with the next attempt's. Only the last is the response."""

    def __init__(
        self,
        model: WatchedModel,
        first: StreamedResponse,
        ask: Callable[[], AbstractAsyncContextManager[StreamedResponse]],
    ) -> None:
        super().__init__(first.model_request_parameters)
        self._model, self._stream, self._ask = model, first, ask

    def __aiter__(self) -> AsyncIterator[ModelResponseStreamEvent]:
        # The base class would add the final-result and part-end events a second time.
        self._event_iterator = self._event_iterator or self._get_event_iterator()
        return self._event_iterator

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        async with AsyncExitStack() as attempts:
            while True:
                events = cast(AsyncGenerator[ModelResponseStreamEvent], aiter(self._stream))
                async with aclosing(events):
                    async for event in events:
                        if self._loops(event):
                            with suppress(NotImplementedError):  # then it ends with the request
                                await self._stream.cancel()
                            break
                        self.final_result_event = self._stream.final_result_event
                        yield event
                if self.cancelled or await self._model.accepts(self._stream.get()):
                    return
                self._stream = await attempts.enter_async_context(self._ask())

    def _loops(self, event: ModelResponseStreamEvent) -> bool:
        if not isinstance(event, PartDeltaEvent | PartStartEvent):
            return False
        match event.delta if isinstance(event, PartDeltaEvent) else event.part:
            case TextPartDelta(content_delta=text) | TextPart(content=text):
                return self._model.run.chunk(text, "text", event.index)
            case ThinkingPartDelta(content_delta=str(text)) | ThinkingPart(content=text):
                return self._model.run.chunk(text, "reasoning", event.index)
            case ToolCallPartDelta(args_delta=str(text)) | ToolCallPart(args=str(text)):
                return self._model.run.chunk(text, "tool-call", event.index)
        return False

    def get(self) -> ModelResponse:
        return self._model.with_all_usage(self._stream.get())

    async def close_stream(self) -> None:
        self._cancelled = True
        await self._stream.cancel()

    def get_stream_cancel_errors(self) -> tuple[type[BaseException], ...]:
        return self._stream.get_stream_cancel_errors()

    @property
    def usage(self) -> RequestUsage:
        return self._stream.usage

    @property
    def model_name(self) -> str:
        return self._stream.model_name

    @property
    def provider_name(self) -> str | None:
        return self._stream.provider_name

    @property
    def provider_url(self) -> str | None:
        return self._stream.provider_url

    @property
    def timestamp(self) -> datetime:
        return self._stream.timestamp


def prompt_text(part: UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = [item.content if isinstance(item, TextContent) else item for item in items]
    return "\n".join(text for text in texts if isinstance(text, str))


def _with_parts(message: Any, parts: list[Any]) -> Any:
    is_same = all(new is old for new, old in zip(parts, message.parts, strict=True))
    return message if is_same else replace(message, parts=parts)


def _landmark(part: Any) -> Hashable | None:
    if isinstance(part, ToolReturnPart):  # one of a special kind has a shape that providers rely on
        return None if part.tool_kind else ("result", part.tool_call_id)
    return ("prompt", prompt_text(part)) if isinstance(part, UserPromptPart) else None


def _extended(part: Any, paragraph: str) -> Any:
    if isinstance(part, ToolReturnPart):
        text = extended_content(part.model_response_str(wrap_if_error=False), paragraph)
        return replace(part, content=[text, *part.files] if part.files else text)
    is_text = isinstance(part.content, str)
    return replace(
        part, content=extended_content(part.content, paragraph) if is_text else [*part.content, paragraph]
    )


_PARTS = MessageForm(_landmark, _extended)
