"""Searchable memory, loop detection and a rhythm bar for agent harnesses.

What this module exports is public, as are the other names in the manual. All else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from akasha_session.errors import AkashaError as AkashaError
    from akasha_session.errors import InvalidInput as InvalidInput
    from akasha_session.errors import LoopCancelled as LoopCancelled
    from akasha_session.errors import MissingExtra as MissingExtra
    from akasha_session.errors import NotFound as NotFound
    from akasha_session.errors import StoreError as StoreError
    from akasha_session.index.forgetting import Forgotten as Forgotten
    from akasha_session.index.report import IndexReport as IndexReport
    from akasha_session.memory import Memory as Memory
    from akasha_session.models import Segment as Segment
    from akasha_session.models import Session as Session
    from akasha_session.models import SessionList as SessionList
    from akasha_session.models import Totals as Totals
    from akasha_session.models import Turn as Turn
    from akasha_session.reading.check import CheckReport as CheckReport
    from akasha_session.reading.outline import Tree as Tree
    from akasha_session.reading.passage import Passage as Passage
    from akasha_session.reading.scan import SessionHealth as SessionHealth
    from akasha_session.reading.stats import Activity as Activity
    from akasha_session.reading.stats import Overview as Overview
    from akasha_session.reading.stats import Stats as Stats
    from akasha_session.reading.surface import Recall as Recall
    from akasha_session.reading.surface import Surface as Surface
    from akasha_session.reading.transcript import Message as Message
    from akasha_session.runtime import Akasha as Akasha
    from akasha_session.search import Hit as Hit
    from akasha_session.search import SearchResult as SearchResult
    from akasha_session.settings import Settings as Settings
    from akasha_session.transfer import ImportReport as ImportReport
    from akasha_session.watch.hits import LoopHit as LoopHit
    from akasha_session.watch.loops import LoopDetector as LoopDetector
    from akasha_session.watch.tool_loops import ToolLoopDetector as ToolLoopDetector
    from akasha_session.work.facts import Facts as Facts
    from akasha_session.work.sheet import Sheet as Sheet
    from akasha_session.work.tail import Tail as Tail

# Loaded on first use, so that a command or the worker pays only for what it runs.
_EXPORTS = {
    "errors": ("AkashaError", "InvalidInput", "LoopCancelled", "MissingExtra", "NotFound", "StoreError"),
    "index.forgetting": ("Forgotten",),
    "index.report": ("IndexReport",),
    "memory": ("Memory",),
    "models": ("Segment", "Session", "SessionList", "Totals", "Turn"),
    "reading.check": ("CheckReport",),
    "reading.outline": ("Tree",),
    "reading.passage": ("Passage",),
    "reading.scan": ("SessionHealth",),
    "reading.stats": ("Activity", "Overview", "Stats"),
    "reading.surface": ("Recall", "Surface"),
    "reading.transcript": ("Message",),
    "runtime": ("Akasha",),
    "search": ("Hit", "SearchResult"),
    "settings": ("Settings",),
    "transfer": ("ImportReport",),
    "watch.hits": ("LoopHit",),
    "watch.loops": ("LoopDetector",),
    "watch.tool_loops": ("ToolLoopDetector",),
    "work.facts": ("Facts",),
    "work.sheet": ("Sheet",),
    "work.tail": ("Tail",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
