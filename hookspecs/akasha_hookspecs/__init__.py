"""The contract between hosts and plugins: events, hook specs and the `hookimpl` marker."""

from akasha_hookspecs import specs
from akasha_hookspecs.events import (
    AgentIdle,
    AssistantMessage,
    Cancel,
    CompactionEnd,
    PromptContext,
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
from akasha_hookspecs.specs import Observations, hookimpl

__all__ = [
    "AgentIdle",
    "AssistantMessage",
    "Cancel",
    "CompactionEnd",
    "Observations",
    "PromptContext",
    "SessionEvent",
    "SessionStart",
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
    "hookimpl",
    "specs",
]
