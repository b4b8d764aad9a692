"""A scripted host that drives the real plugins."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import akasha_hookspecs as events
from akasha_session.runtime import Akasha

_CHUNK_CHARS = 4

#: A tool's name, its arguments and its result, then True if it failed.
ToolUse = tuple[str, Mapping[str, Any], str] | tuple[str, Mapping[str, Any], str, bool]


class FakeClock:
    """A clock that moves only when told to."""

    def __init__(self, start: float = 1_800_000_000.0) -> None:
        self.now = start

    def time(self) -> float:
        return self.now

    def monotonic(self) -> float:
        return self.now


class Recorder:
    """A plugin that keeps every observation."""

    def __init__(self) -> None:
        self.observations: list[dict[str, Any]] = []

    @events.hookimpl(tryfirst=True)
    def akasha_startup(self, observations: events.Observations) -> None:
        observations.subscribe(lambda observation: self.observations.append(dict(observation)))


class StubHost:
    """Play turns into an `Akasha` that indexes inline, on a fake clock, and ignores installed plugins.

    Other keywords go to `Akasha`. Without `data_dir`, a temporary folder is used and removed on close.
    """

    def __init__(
        self,
        data_dir: Path | str | None = None,
        *,
        plugins: Iterable[object] = (),
        clock: FakeClock | None = None,
        **settings: Any,
    ) -> None:
        self.clock = clock or FakeClock()
        recorder = Recorder()
        #: Every observation so far, as in `hooks.jsonl`.
        self.observations = recorder.observations
        self._turns: Counter[tuple[str, str]] = Counter()
        self._call_numbers = count(1)
        settings = {"index_mode": "inline", "journal": True, "entry_points": False, **settings}
        with ExitStack() as stack:
            data_dir = data_dir or stack.enter_context(TemporaryDirectory(prefix="akasha-"))
            self.akasha = stack.enter_context(
                Akasha(data_dir, plugins=[*plugins, recorder], clock=self.clock, **settings)
            )
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def turn(
        self,
        user: str = "",
        text: str = "",
        reasoning: str = "",
        session: str = "stub",
        *,
        tools: Iterable[ToolUse] = (),
        scope: str = "",
    ) -> str:
        """Take a prompt, run `tools` one step each, stream the reply and end the turn.

        Return the text that was streamed, which is less than `text` if a plugin cancelled.
        """
        hook = self.akasha.hook
        who: dict[str, Any] = {"session": session, "scope": scope}
        self._turns[scope, session] += 1
        turn, steps = self._turns[scope, session], count(1)
        hook.akasha_turn_start(event=events.TurnStart(**who, turn=turn))
        if user:
            hook.akasha_user_message(event=events.UserMessage(**who, text=user))
        streamed, cancelled = "", any(self._use_tool(who, turn, next(steps), *use) for use in tools)
        if not cancelled:
            streamed, cancelled = self._reply(who, turn, next(steps), text, reasoning)
        if not cancelled:
            hook.akasha_turn_stopping(event=events.TurnStopping(**who, turn=turn))
        hook.akasha_turn_end(
            event=events.TurnEnd(**who, turn=turn, reason="aborted" if cancelled else "completed")
        )
        return streamed

    def compact(
        self,
        session: str = "stub",
        *,
        summary: str = "Earlier turns.",
        error: str | None = None,
        scope: str = "",
    ) -> None:
        """Fold the session so far into a summary, or fail to with `error`."""
        event = events.CompactionEnd(session=session, scope=scope, summary=summary, error=error)
        self.akasha.hook.akasha_compaction_end(event=event)

    def idle(self, session: str = "stub", *, scope: str = "") -> None:
        self.akasha.hook.akasha_agent_idle(event=events.AgentIdle(session=session, scope=scope))

    def tick(self, seconds: float = 30) -> None:
        """Move the clock, and run what falls due."""
        self.clock.now += seconds
        self.akasha.hook.akasha_timer_tick(event=events.TimerTick())

    def context(self, session: str = "stub", *, scope: str = "") -> str:
        """Give the bar."""
        return self.akasha.prompt_context(session, scope)

    def observed(self, kind: str) -> list[dict[str, Any]]:
        """List the observations of one kind."""
        return [observation for observation in self.observations if observation["kind"] == kind]

    def _reply(
        self, who: dict[str, Any], turn: int, step: int, text: str, reasoning: str
    ) -> tuple[str, bool]:
        hook = self.akasha.hook
        hook.akasha_stream_start(event=events.StreamStart(**who, turn=turn, step=step))
        reasoning, cancelled = self._stream(who, "reasoning", 0, reasoning)
        text, cancelled = ("", True) if cancelled else self._stream(who, "text", 1, text)
        hook.akasha_assistant_message(event=events.AssistantMessage(**who, text=text, reasoning=reasoning))
        hook.akasha_stream_end(event=events.StreamEnd(**who))
        return text, cancelled

    def _stream(self, who: dict[str, Any], stream: str, block: int, text: str) -> tuple[str, bool]:
        for end in range(_CHUNK_CHARS, len(text) + _CHUNK_CHARS, _CHUNK_CHARS):
            piece = text[end - _CHUNK_CHARS : end]
            chunk = events.StreamChunk(**who, text=piece, stream=stream, block=block, type=f"{stream}-delta")
            if self.akasha.hook.akasha_stream_chunk(event=chunk):
                return text[:end], True
        return text, False

    def _use_tool(
        self,
        who: dict[str, Any],
        turn: int,
        step: int,
        name: str,
        arguments: Mapping[str, Any],
        result: str,
        is_error: bool = False,
    ) -> bool:
        hook, call_id = self.akasha.hook, f"call-{next(self._call_numbers)}"
        self._reply(who, turn, step, "", "")
        hook.akasha_tool_call(
            event=events.ToolCall(**who, call_id=call_id, name=name, arguments=json.dumps(arguments))
        )
        outcome = events.ToolResult(**who, call_id=call_id, text=result, is_error=is_error)
        return bool(hook.akasha_tool_result(event=outcome))
