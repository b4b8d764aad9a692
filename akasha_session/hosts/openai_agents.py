"""The OpenAI Agents SDK: `AkashaRunner()` in place of `Runner`, and its `tools` among the agent's."""

import asyncio
import dataclasses
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import takewhile
from typing import Any, ClassVar, cast

from agents import (
    Agent,
    FunctionTool,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    RunItem,
    Runner,
    RunResult,
    RunResultStreaming,
    StreamEvent,
    Tool,
    ToolCallOutputItem,
)
from agents.run import CallModelData, ModelInputData

from akasha_session.hosts import openai_items
from akasha_session.hosts.identity import NameSource
from akasha_session.hosts.link import Link, setting
from akasha_session.hosts.turn import SEARCH_TOOL, TOOL_PREFIX, UNAVAILABLE, LoopCancelled, Turn
from akasha_session.runtime import Akasha
from akasha_session.tools import TOOLS

__all__ = ["AkashaRunner", "LoopCancelled"]

_STREAMS = {
    "response.output_text.delta": "text",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "tool-call",
    "response.custom_tool_call_input.delta": "tool-call",
}
_SERVER_HISTORY_OPTIONS = ("conversation_id", "previous_response_id", "auto_previous_response_id")

_current: ContextVar["_Run | None"] = ContextVar("akasha_run", default=None)


async def _answer(name: str, context: RunContextWrapper[Any], arguments: str) -> str:
    run = _current.get()
    return await run.turn_for(context).answer_async(name, arguments) if run else UNAVAILABLE


class AkashaRunner:
    """Run agents as `Runner` does, remembering their runs and watching them for loops.

    `scope` and `session_id` are values, or functions of the `RunContextWrapper`. The session defaults to
    the run's `session` or `conversation_id`, else a new one; with no scope, it sees only itself.
    """

    #: The memory tools. They are hidden from the model in a run that no `AkashaRunner` started.
    tools: ClassVar[Sequence[Tool]] = tuple(
        FunctionTool(
            TOOL_PREFIX + tool.name,
            tool.description,
            dict(tool.parameters),
            partial(_answer, tool.name),
            strict_json_schema=False,
            is_enabled=lambda _context, _agent: _current.get() is not None,
        )
        for tool in TOOLS
    )

    def __init__(
        self, akasha: Akasha | None = None, *, scope: NameSource = None, session_id: NameSource = None
    ) -> None:
        self._link = Link(type(self).__name__, akasha, scope, session_id)
        self.akasha = self._link.akasha

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with _Run(self._link, options).watching() as run:
            return run.finished(await Runner.run(starting_agent, input, **run.options))

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with _Run(self._link, options).watching() as run:
            return run.finished(Runner.run_sync(starting_agent, input, **run.options))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        with _Run(self._link, options).watching() as run:
            result = Runner.run_streamed(starting_agent, input, **run.options)
        _Stream(run, result).attach()
        return result


class _Run:
    """One run's state. The app's own hooks and input filter go on working beside ours."""

    def __init__(self, link: Link, options: dict[str, Any]) -> None:
        config = options.get("run_config") or {}
        config = RunConfig(**config) if isinstance(config, dict) else config
        self.turn: Turn | None = None
        self.agent: Agent[Any] | None = None
        self.options: dict[str, Any] = options | {
            "hooks": _Hooks(self, options.get("hooks") or RunHooks()),
            "run_config": dataclasses.replace(config, call_model_input_filter=self._filter),
        }
        self._link = link
        self._their_filter = config.call_model_input_filter

    def turn_for(self, context: RunContextWrapper[Any]) -> Turn:
        """Give the turn, begun only now because a resumed run brings its own context."""
        if not self.turn:
            self.turn = self._link.turn(context, self._own_session)
            self.turn.start()
        return self.turn

    @contextmanager
    def watching(self) -> Iterator["_Run"]:
        try:
            with setting(_current, self):
                yield self
        except BaseException as error:
            self.end(getattr(getattr(error, "run_data", None), "new_items", ()), error)
            raise

    def finished(self, result: RunResult) -> RunResult:
        self.end(result.new_items)
        return result

    def end(self, items: Sequence[RunItem], error: BaseException | None = None) -> None:
        if turn := self.turn:
            with turn.guard:  # results that no request followed
                last = takewhile(lambda item: isinstance(item, ToolCallOutputItem), reversed(items))
                openai_items.hear_input(turn, [item.to_input_item() for item in last][::-1])
            turn.end(error)

    def _own_session(self, _context: object) -> str | None:
        session = self.options.get("session")
        return cast(
            "str | None", self.options.get("conversation_id") if session is None else session.session_id
        )

    async def _filter(self, data: CallModelData[Any]) -> ModelInputData:
        # An agent that runs as a tool inherits this filter, and is not ours.
        turn = self.turn if data.agent is self.agent else None
        if turn:
            with turn.guard:
                openai_items.hear_input(turn, data.model_data.input)
                openai_items.notice_compaction(turn, data.model_data.input)
            turn.raise_if_cancelled()
        filtered = self._their_filter(data) if self._their_filter else data.model_data
        request = await filtered if inspect.isawaitable(filtered) else filtered
        if turn:
            with turn.guard:
                turn.request()
                return dataclasses.replace(request, input=self._with_bar(turn, data.agent, request.input))
        return request

    def _with_bar(self, turn: Turn, agent: Agent[Any], items: list[Any]) -> list[Any]:
        bar = turn.bar(can_search=any(tool.name == SEARCH_TOOL for tool in agent.tools))
        trail = turn.conversation.trail
        place = trail.extend if any(map(self.options.get, _SERVER_HISTORY_OPTIONS)) else trail.weave
        return place(items, bar, openai_items.landmark, lambda text: {"role": "user", "content": text})


class _Hooks(RunHooks[Any]):
    def __init__(self, run: _Run, theirs: RunHooks[Any]) -> None:
        self._run = run
        self._theirs = theirs
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(theirs, name))

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        self._run.turn_for(context)
        self._run.agent = agent
        await self._theirs.on_agent_start(context, agent)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        turn, usage = self._run.turn_for(context), response.usage
        with turn.guard:
            items = response.to_input_items()
            openai_items.hear_output(turn, items, usage.input_tokens, usage.output_tokens)
            openai_items.notice_compaction(turn, items)
        await self._theirs.on_llm_end(context, agent, response)


class _Stream:
    """Listen as the app reads a streamed run: the SDK shows deltas to no hook.

    The reader may lag behind the run, so the turn ends when both are done.
    """

    def __init__(self, run: _Run, result: RunResultStreaming) -> None:
        self._run = run
        self._result = result
        self._events = cast(Callable[[], AsyncGenerator[StreamEvent]], result.stream_events)
        self._reading = False

    def attach(self) -> None:
        self._result.stream_events = self._read  # type: ignore[method-assign]
        if task := self._result.run_loop_task:
            task.add_done_callback(lambda _: self._end_if_done())

    async def _read(self) -> AsyncIterator[StreamEvent]:
        self._reading = True
        blocks: dict[tuple[int, int], int] = {}
        responses = 0
        try:
            async with aclosing(self._events()) as events:
                async for event in events:
                    if event.type == "raw_response_event" and (turn := self._run.turn):
                        data: Any = event.data
                        with turn.guard:
                            responses += data.type == "response.created"
                            if stream := _STREAMS.get(data.type):
                                block = blocks.setdefault((responses, data.output_index), len(blocks))
                                turn.chunk(stream, block, data.delta)
                        if turn.cancel_reason and data.type in _STREAMS:
                            self._result.cancel()
                            turn.end(error := LoopCancelled(turn.cancel_reason))
                            raise error
                    yield event
        finally:
            self._reading = False
            self._end_if_done()

    def _end_if_done(self) -> None:
        if (task := self._result.run_loop_task) and task.done() and not self._reading:
            error = asyncio.CancelledError() if task.cancelled() else task.exception()
            self._run.end(self._result.new_items, error)
