"""The hooks. A host calls those it has events for; a plugin implements those it cares about."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import pluggy

from akasha_hookspecs import events
from akasha_hookspecs.embedders import Embedder
from akasha_hookspecs.sources import Source

hookspec = pluggy.HookspecMarker("akasha")
hookimpl = pluggy.HookimplMarker("akasha")


class Observations(Protocol):
    """Where plugins publish what they notice, and hear what others do."""

    def emit(self, kind: str, session: str = "", scope: str = "", **fields: Any) -> None:
        """Publish one observation."""

    def subscribe(self, receiver: Callable[[Mapping[str, Any]], object], *kinds: str) -> None:
        """Call `receiver` with each observation of these kinds, or of every kind."""


@hookspec
def akasha_startup(observations: Observations) -> None:
    """Start work, before any event."""


@hookspec
def akasha_session_start(event: events.SessionStart) -> None:
    """Hear that a session was created or resumed."""


@hookspec
def akasha_turn_start(event: events.TurnStart) -> None:
    """Hear that a turn began."""


@hookspec
def akasha_user_message(event: events.UserMessage) -> None:
    """Hear what a person said."""


@hookspec
def akasha_stream_start(event: events.StreamStart) -> None:
    """Hear that a model request began to stream."""


@hookspec
def akasha_stream_chunk(event: events.StreamChunk) -> events.Cancel | None:
    """Hear a piece of a stream, quickly; return `Cancel` to ask that it stop."""


@hookspec
def akasha_stream_end(event: events.StreamEnd) -> None:
    """Hear that a stream ended."""


@hookspec
def akasha_assistant_message(event: events.AssistantMessage) -> None:
    """Hear the model's whole reply."""


@hookspec
def akasha_tool_call(event: events.ToolCall) -> events.Refuse | None:
    """Hear that the model called a tool; return `Refuse` to ask that it not be run."""


@hookspec
def akasha_tool_result(event: events.ToolResult) -> events.Cancel | None:
    """Hear a tool's result; return `Cancel` to ask that the turn stop."""


@hookspec
def akasha_turn_stopping(event: events.TurnStopping) -> None:
    """Hear that a turn is about to end."""


@hookspec
def akasha_turn_end(event: events.TurnEnd) -> None:
    """Hear that a turn ended."""


@hookspec
def akasha_compaction_end(event: events.CompactionEnd) -> None:
    """Hear that a compaction succeeded or failed."""


@hookspec
def akasha_agent_idle(event: events.AgentIdle) -> None:
    """Hear that the agent is waiting for its user."""


@hookspec
def akasha_timer_tick(event: events.TimerTick) -> None:
    """Do what has fallen due."""


@hookspec
def akasha_prompt_context(event: events.PromptContext) -> str | None:
    """Return a paragraph for the model's prompt, without waiting on anything."""


@hookspec
def akasha_reminder(event: events.ReminderRequest) -> str | None:
    """Return a paragraph for the host to add to the history, once. Do not return it again."""


@hookspec
def akasha_save_state(event: events.TurnEnd) -> Mapping[str, Any] | None:
    """Return a little JSON, under a name of your own, for the process that serves the next turn."""


@hookspec
def akasha_restore_state(event: events.SavedState) -> None:
    """Take up what another process saved, as a turn begins."""


@hookspec
def akasha_redact(text: str) -> str | None:
    """Return a text with your own kinds of secret taken out, or None to leave it as it is."""


@hookspec
def akasha_source() -> type[Source] | None:
    """Return a source, so that its host's sessions can be linked."""


@hookspec
def akasha_embedder() -> type[Embedder] | None:
    """Return an embedder, so that users can name it for search by meaning."""


@hookspec
def akasha_shutdown() -> None:
    """Finish pending work and let go of resources."""
