"""Stand between the OpenAI Agents SDK and its model: add the notes, and ask again when a reply loops."""

from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import aclosing
from typing import Any, cast

from agents import Model, ModelProvider, ModelResponse, Tool

from akasha_session.hosts import openai_items
from akasha_session.hosts.conversation import SEARCH_TOOL, Run
from akasha_session.hosts.notes import DICTIONARIES
from akasha_session.hosts.openai_items import STREAMS, as_item

_BLANK = {"role": "user", "content": ""}  # sent only if a note is put in it


class Requests:
    """What the models of one run share."""

    def __init__(self, run: Run, *, provider_keeps_history: bool) -> None:
        self.run = run
        self.provider_keeps_history = provider_keeps_history
        #: Those of the latest request.
        self.tools: Sequence[Tool] = ()


class WatchedProvider:
    def __init__(self, provider: ModelProvider, requests: Requests) -> None:
        self._provider, self._requests = provider, requests

    def __getattr__(self, name: str) -> Any:
        return getattr(self._provider, name)

    def get_model(self, model_name: str | None) -> Model:
        model = self._provider.get_model(model_name)
        return cast(Model, ModelProxy(lambda: model, self._requests))


class ModelProxy:
    """Pass for the model that `find` gives. The SDK decides much by a model's class."""

    def __init__(self, find: Callable[[], Model], requests: Requests) -> None:
        self._find, self._requests, self._run = find, requests, requests.run

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._find())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._find(), name)

    def _reports_dispatch(self, *, stream: bool) -> bool:
        return False  # the model would report as itself, and the SDK would be waiting to hear from us

    async def get_response(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: Any,
        tools: list[Tool],
        **options: Any,
    ) -> ModelResponse:
        dropped: list[ModelResponse] = []
        while True:
            response = await self._find().get_response(
                system_instructions=system_instructions,
                input=await self._noted(input, tools),
                model_settings=model_settings,
                tools=tools,
                **options,
            )
            if self._accepts(response.output):
                for earlier in dropped:
                    response.usage.add(earlier.usage)
                return response
            dropped.append(response)
            input = _to_resend(input, options)

    async def stream_response(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: Any,
        tools: list[Tool],
        *more: Any,
        **options: Any,
    ) -> AsyncGenerator[Any]:
        while True:
            noted, done = await self._noted(input, tools), []
            stream: Any = self._find().stream_response(
                system_instructions, noted, model_settings, tools, *more, **options
            )
            async with aclosing(stream):
                async for event in stream:
                    kind = getattr(event, "type", "")
                    if kind in STREAMS and self._loops(event, STREAMS[kind]):
                        self._run.accepts()
                        break
                    if kind == "response.output_item.done":
                        done.append(event.item)
                    elif kind == "response.completed" and not self._accepts(event.response.output or done):
                        input = _to_resend(input, options)
                        break
                    yield event
                else:
                    return

    async def _noted(self, items: Any, tools: list[Tool]) -> list[Any]:
        self._requests.tools = tools
        can_search = any(tool.name == SEARCH_TOOL for tool in tools)
        whole = not self._requests.provider_keeps_history
        if not any(map(DICTIONARIES.landmark, reversed(items))):  # only a summary, as after some handoffs
            items = [*items, _BLANK]
        noted = await self._run.request_async(items, can_search=can_search, whole=whole)
        return [item for item in noted if item is not _BLANK]

    def _loops(self, event: Any, stream: str) -> bool:
        with self._run.guard:
            return self._run.chunk(event.delta, stream, event.output_index)
        return False

    def _accepts(self, output: Iterable[Any]) -> bool:
        with self._run.guard:
            items = [as_item(item) for item in output]
            arguments = [arguments for _, arguments in openai_items.calls(items).values()]
            return self._run.accepts(*openai_items.words(items), arguments)
        return True


def _to_resend(items: Any, options: dict[str, Any]) -> Any:
    # A server's conversation has taken in the input of a finished response: only the note is new.
    return [] if options.get("conversation_id") else items
