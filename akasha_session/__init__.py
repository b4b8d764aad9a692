"""Searchable memory, loop detection and a rhythm bar for agent harnesses."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from akasha_session.errors import AkashaError, LoopCancelled
    from akasha_session.memory.api import Memory
    from akasha_session.runtime import Akasha
    from akasha_session.settings import Settings
    from akasha_session.watch.loops import LoopDetector, LoopHit
    from akasha_session.watch.tool_loops import ToolLoopDetector

__all__ = [
    "Akasha",
    "AkashaError",
    "LoopCancelled",
    "LoopDetector",
    "LoopHit",
    "Memory",
    "Settings",
    "ToolLoopDetector",
]

# Loaded on first use, so that a command or the worker pays only for what it runs.
_MODULES = {
    "Akasha": "runtime",
    "AkashaError": "errors",
    "LoopCancelled": "errors",
    "LoopDetector": "watch.loops",
    "LoopHit": "watch.loops",
    "Memory": "memory.api",
    "Settings": "settings",
    "ToolLoopDetector": "watch.tool_loops",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
