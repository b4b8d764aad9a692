"""The contract between hosts and plugins: events, sources, hook specs and the `hookimpl` marker."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from akasha_hookspecs import history, specs
    from akasha_hookspecs.embedders import Embedder
    from akasha_hookspecs.events import (
        AgentIdle,
        AssistantMessage,
        Cancel,
        CompactionEnd,
        PromptContext,
        Refuse,
        ReminderRequest,
        SavedState,
        SessionEvent,
        SessionStart,
        StreamChunk,
        StreamEnd,
        StreamStart,
        TimerTick,
        ToolCall,
        ToolResult,
        TurnEnd,
        TurnStart,
        TurnStopping,
        UserMessage,
    )
    from akasha_hookspecs.sources import Breach, Header, Log, Reading, Source, long_path
    from akasha_hookspecs.specs import Observations, hookimpl

__all__ = [
    "AgentIdle",
    "AssistantMessage",
    "Breach",
    "Cancel",
    "CompactionEnd",
    "Embedder",
    "Header",
    "Log",
    "Observations",
    "PromptContext",
    "Reading",
    "Refuse",
    "ReminderRequest",
    "SavedState",
    "SessionEvent",
    "SessionStart",
    "Source",
    "StreamChunk",
    "StreamEnd",
    "StreamStart",
    "TimerTick",
    "ToolCall",
    "ToolResult",
    "TurnEnd",
    "TurnStart",
    "TurnStopping",
    "UserMessage",
    "history",
    "hookimpl",
    "long_path",
    "specs",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Loaded on first use: a command that only lists logs needs neither pluggy nor the events.
        if name in ("history", "specs"):
            return import_module(f"{__name__}.{name}")
        for module in ("sources", "embedders", "events", "specs") if name in __all__ else ():
            if name in (defined := vars(import_module(f"{__name__}.{module}"))):
                return globals().setdefault(name, defined[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
