"""A scripted host that drives the real plugins."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import akasha_hookspecs as events
from akasha_session.runtime import Akasha
from akasha_session.store.address import SQLITE

_CHUNK_CHARS = 4
_MAX_REPEATS = 5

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
        #: The reminders that plugins have given so far.
        self.reminders: list[str] = []
        #: The notes with which a reply was asked for again.
        self.notes: list[str] = []
        #: The reasons for which calls were refused.
        self.refusals: list[str] = []
        #: The reasons for which turns were stopped.
        self.stops: list[str] = []
        self._turns: Counter[tuple[str, str]] = Counter()
        settings = {
            "index_mode": "inline",
            "journal": True,
            "store": SQLITE,  # a test must not reach the database that AKASHA_STORE names
            "entry_points": False,
            "reminder_wait_seconds": 30,
            **settings,
        }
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
        """Close the `Akasha` inside, and delete any temporary folder."""
        self._resources.close()

    def turn(
        self,
        user: str = "",
        text: str = "",
        reasoning: str = "",
        session: str = "stub",
        *,
        tools: Iterable[ToolUse] = (),
        retries: Iterable[str] = (),
        scope: str = "",
    ) -> str:
        """Take a prompt, run `tools` one step each, stream the reply and end the turn.

        Return the text that was streamed, which is less than `text` if a plugin cancelled. If a plugin has
        the model asked again, it gives the next of `retries`, and after those the same reply as before.
        """
        self._turns[scope, session] += 1
        replies = [(reasoning, text), *(("", retry) for retry in retries)]
        replies += replies[-1:] * _MAX_REPEATS
        return _Turn(self, session, scope, self._turns[scope, session]).play(user, tools, replies)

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
        """Say that the agent is waiting for its user."""
        self.akasha.hook.akasha_agent_idle(event=events.AgentIdle(session=session, scope=scope))

    def tick(self, seconds: float = 30) -> None:
        """Move the clock, and run what falls due."""
        self.clock.now += seconds
        self.akasha.hook.akasha_timer_tick(event=events.TimerTick())

    def context(self, session: str = "stub", *, scope: str = "") -> str:
        """Give the bar."""
        return self.akasha.prompt_context(session, scope)

    def reminder(self, session: str = "stub", *, scope: str = "") -> str:
        """Ask for a reminder, as `turn` does before each request, and keep it in `reminders`."""
        if reminder := self.akasha.reminder(session, scope):
            self.reminders.append(reminder)
        return reminder

    def observed(self, kind: str) -> list[dict[str, Any]]:
        """List the observations of one kind."""
        return [observation for observation in self.observations if observation["kind"] == kind]


class _Stopped(Exception):
    """A plugin cancelled the turn, after `streamed`."""

    def __init__(self, streamed: str = "") -> None:
        self.streamed = streamed


class _Turn:
    """One turn, played as a host that does all that plugins ask would play it."""

    def __init__(self, host: StubHost, session: str, scope: str, number: int) -> None:
        self._host, self._hook = host, host.akasha.hook
        self._who: dict[str, Any] = {"session": session, "scope": scope}
        self._number, self._step = number, 0

    def play(self, user: str, tools: Iterable[ToolUse], replies: Iterable[tuple[str, str]]) -> str:
        self._hook.akasha_turn_start(event=events.TurnStart(**self._who, turn=self._number))
        if user:
            self._hook.akasha_user_message(event=events.UserMessage(**self._who, text=user))
        try:
            for use in tools:
                self._use_tool(*use)
            streamed, reason = self._reply(replies), "completed"
            self._hook.akasha_turn_stopping(event=events.TurnStopping(**self._who, turn=self._number))
        except _Stopped as stopped:
            streamed, reason = stopped.streamed, "aborted"
        self._hook.akasha_turn_end(event=events.TurnEnd(**self._who, turn=self._number, reason=reason))
        return streamed

    def _reply(self, replies: Iterable[tuple[str, str]]) -> str:
        """Stream one reply after another, until one is not sent back with a note."""
        for reasoning, text in replies:
            self._host.reminder(self._who["session"], scope=self._who["scope"])
            self._step += 1
            start = events.StreamStart(**self._who, turn=self._number, step=self._step)
            self._hook.akasha_stream_start(event=start)
            reasoning, cancels = self._stream("reasoning", 0, reasoning)
            text, cancels = ("", cancels) if cancels else self._stream("text", 1, text)
            notes = [cancel.note for cancel in cancels]
            is_dropped = bool(notes) and all(notes)
            if not is_dropped:
                message = events.AssistantMessage(**self._who, text=text, reasoning=reasoning)
                self._hook.akasha_assistant_message(event=message)
            self._hook.akasha_stream_end(event=events.StreamEnd(**self._who))
            self._obey(cancels, text)
            if not is_dropped:
                return text
        raise _Stopped

    def _stream(self, stream: str, block: int, text: str) -> tuple[str, list[events.Cancel]]:
        for end in range(_CHUNK_CHARS, len(text) + _CHUNK_CHARS, _CHUNK_CHARS):
            piece, kind = text[end - _CHUNK_CHARS : end], f"{stream}-delta"
            chunk = events.StreamChunk(**self._who, text=piece, stream=stream, block=block, type=kind)
            if cancels := self._hook.akasha_stream_chunk(event=chunk):
                return text[:end], cancels
        return text, []

    def _use_tool(self, name: str, arguments: Mapping[str, Any], result: str, is_error: bool = False) -> None:
        self._reply([("", "")])
        call_id = f"call-{self._number}-{self._step}"
        call = events.ToolCall(**self._who, call_id=call_id, name=name, arguments=json.dumps(arguments))
        if refusals := self._hook.akasha_tool_call(event=call):
            result, is_error = refusals[0].reason, True
            self._host.refusals.append(result)
        outcome = events.ToolResult(**self._who, call_id=call_id, text=result, is_error=is_error)
        self._obey(self._hook.akasha_tool_result(event=outcome))

    def _obey(self, cancels: list[events.Cancel], streamed: str = "") -> None:
        if reasons := [cancel.reason for cancel in cancels if not cancel.note]:
            self._host.stops.append(reasons[0])
            raise _Stopped(streamed)
        self._host.notes.extend(cancel.note for cancel in cancels)
