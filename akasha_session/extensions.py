"""The sources, embedders and rules of redaction that plugins bring, for every process alike."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from akasha_session.errors import InvalidInput

if TYPE_CHECKING:
    from akasha_hookspecs import Embedder, Source

ENTRY_POINT_GROUP = "akasha"
EXTENSION_HOOKS = ("akasha_source", "akasha_redact", "akasha_embedder")
#: Named here, so that a command loads only those that it reads.
_BUILT_IN_SOURCES = {
    "dsh": ("dsh.source", "DshSource"),
    "claude-code": ("claude_code.source", "ClaudeCodeSource"),
    "codex": ("codex.source", "CodexSource"),
}


class Extensions:
    """What some `given` plugins bring, and with `entry_points` the installed ones, loaded on first use."""

    def __init__(self, given: Iterable[object] = (), *, entry_points: bool = True) -> None:
        #: Those of the given plugins that bring anything. No other process can load them.
        self.given = [instance_of(plugin) for plugin in given if _extends(plugin)]
        self._entry_points = entry_points

    @cached_property
    def rules(self) -> dict[str, Callable[[str], str | None]]:
        """Each redaction rule, by the name of its plugin."""
        return _implementations("akasha_redact", [*self.given, *self._installed])

    @property
    def given_rules(self) -> list[str]:
        return sorted(_implementations("akasha_redact", self.given))

    def source_names(self) -> list[str]:
        return sorted({*_BUILT_IN_SOURCES, *self._sources})

    def source(self, name: str) -> "type[Source]":
        """Find a source by its name."""
        if name in _BUILT_IN_SOURCES:
            module, class_name = _BUILT_IN_SOURCES[name]
            found: type[Source] = getattr(import_module(f"akasha_session.sources.{module}"), class_name)
            return found
        if name not in self._sources:
            raise InvalidInput(f"there is no source {name!r}: choose from {', '.join(self.source_names())}")
        return self._sources[name]

    def embedder(self, name: str) -> "type[Embedder]":
        """Find an embedder by its name."""
        from akasha_session.search.embedders import LocalEmbedder, OpenAIEmbedder

        known: dict[str, type[Embedder]] = {each.name: each for each in (LocalEmbedder, OpenAIEmbedder)}
        if name not in known:
            offers = _implementations("akasha_embedder", [*self._installed, *self.given]).values()
            known |= {embedder.name: embedder for offer in offers if (embedder := offer())}
        if name not in known:
            raise InvalidInput(f"there is no embedder {name!r}: choose from {', '.join(known)}")
        return known[name]

    @cached_property
    def _sources(self) -> "dict[str, type[Source]]":
        offers = _implementations("akasha_source", [*self._installed, *self.given]).values()
        return {source.name: source for offer in offers if (source := offer())}

    @cached_property
    def _installed(self) -> list[object]:
        if not self._entry_points:
            return []
        return [instance_of(plugin) for _, plugin in installed_plugins() if _extends(plugin)]


def installed_plugins() -> Iterator[tuple[str, object]]:
    """Yield the name of each installed plugin with what it names, or with the error of loading that."""
    from importlib import metadata

    for entry_point in metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            yield entry_point.name, entry_point.load()
        except Exception as error:
            yield entry_point.name, error


def instance_of(plugin: object) -> object:
    """Give a plugin that may have been named by its class."""
    return plugin() if isinstance(plugin, type) else plugin


def _extends(plugin: object) -> bool:
    return any(hasattr(plugin, hook) for hook in EXTENSION_HOOKS)


def _implementations(hook: str, plugins: list[object]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for plugin in plugins:
        if function := getattr(plugin, hook, None):
            name = getattr(plugin, "__name__", type(plugin).__name__)
            found[f"{name}#{len(found)}" if name in found else name] = function
    return found
