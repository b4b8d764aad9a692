"""The OpenAI Agents SDK: `AkashaRunner()` in place of `Runner`, and its `tools` among the agent's."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, cast

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    Runner,
    RunResult,
    RunResultStreaming,
    StreamEvent,
    Tool,
)

from akasha_session import tools
from akasha_session.errors import LoopCancelled
from akasha_session.hosts.adapter import Adapter, NameSource
from akasha_session.hosts.conversation import UNAVAILABLE, memory_tools, off_the_loop
from akasha_session.hosts.openai_agents.recorder import Recorder, current_recorder
from akasha_session.runtime import Akasha

__all__ = ["AkashaRunner", "LoopCancelled"]


def _function_tools(definitions: Iterable[tools.Tool]) -> Sequence[Tool]:
    async def answer(name: str, context: RunContextWrapper[Any], arguments: str) -> str:
        recorder = current_recorder.get()
        return await recorder.run_for(context).answer_async(name, arguments) if recorder else UNAVAILABLE

    return tuple(
        FunctionTool(
            tool.name,
            tool.description,
            dict(tool.parameters),
            partial(answer, tool.name),
            strict_json_schema=False,
            is_enabled=lambda _context, _agent: current_recorder.get() is not None,
        )
        for tool in definitions
    )


class AkashaRunner(Adapter):
    """Run agents as `Runner` does, remembering their runs and watching them for loops.

    `scope` and `session_id` are values, or functions of the `RunContextWrapper`. The session defaults to
    the run's `session` or `conversation_id`, else a new one; with no scope, it sees only itself.
    """

    #: The memory tools. They are hidden from the model in a run that no `AkashaRunner` started.
    tools = _function_tools(memory_tools(None))

    def __init__(
        self, akasha: Akasha | None = None, *, scope: NameSource = None, session_id: NameSource = None
    ) -> None:
        super().__init__(akasha, scope=scope, session_id=session_id)
        self.tools = _function_tools(memory_tools(self.akasha))

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """Do as `Runner.run` does, with its options as keywords."""
        recorder = Recorder(self, input, options)
        try:
            with recorder.watching():
                result = await Runner.run(starting_agent, input, **recorder.options)
        except BaseException as error:
            await off_the_loop(partial(recorder.end, None, error))
            raise
        await off_the_loop(partial(recorder.end, result))
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """Do as `Runner.run_sync` does, with its options as keywords."""
        recorder = Recorder(self, input, options)
        try:
            with recorder.watching():
                result = Runner.run_sync(starting_agent, input, **recorder.options)
        except BaseException as error:
            recorder.end(None, error)
            raise
        recorder.end(result)
        return result

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        """Do as `Runner.run_streamed` does, with its options as keywords."""
        recorder = Recorder(self, input, options)
        with recorder.watching():
            result = Runner.run_streamed(starting_agent, input, **recorder.options)
        _StreamEnding(recorder, result).attach()
        return result


class _StreamEnding:
    """End a streamed run's turn when both it and its reader are done: some errors reach only the reader."""

    def __init__(self, recorder: Recorder, result: RunResultStreaming) -> None:
        self._recorder, self._result = recorder, result
        self._events = cast(Callable[[], AsyncGenerator[StreamEvent]], result.stream_events)
        self._reading = False
        self._error: BaseException | None = None
        self._ending: asyncio.Future[None] | None = None

    def attach(self) -> None:
        self._result.stream_events = self._read  # type: ignore[method-assign]
        if task := self._result.run_loop_task:
            task.add_done_callback(lambda _: self._end_if_done())

    async def _read(self) -> AsyncIterator[StreamEvent]:
        self._reading = True
        try:
            async with aclosing(self._events()) as events:
                async for event in events:
                    yield event
        except Exception as error:
            self._error = error
            raise
        finally:
            self._reading = False
            if ending := self._end_if_done():
                await ending

    def _end_if_done(self) -> asyncio.Future[None] | None:
        result = self._result
        if (task := result.run_loop_task) and task.done() and not (self._reading or self._ending):
            error = self._error or (asyncio.CancelledError() if task.cancelled() else task.exception())
            self._ending = off_the_loop(partial(self._recorder.end, result, error))
        return self._ending
