"""`Akasha`: the plugin manager that a host embeds."""

import atexit
import os
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self

import attrs
import pluggy

from akasha_hookspecs import PromptContext, ReminderRequest, TimerTick, specs
from akasha_session._recent import MAX_SESSIONS
from akasha_session.clock import Clock
from akasha_session.errors import InvalidInput, StoreError
from akasha_session.guard import GuardedPlugin
from akasha_session.memory.api import Memory
from akasha_session.memory.forgetting import Forgotten
from akasha_session.memory.sessions import Totals, totals_by_scope
from akasha_session.memory.store import Store
from akasha_session.plugins.density import DensityWatch
from akasha_session.plugins.journal import Journal
from akasha_session.plugins.loop_watch import LoopWatch
from akasha_session.plugins.observation_log import ObservationLog
from akasha_session.plugins.rhythm_bar import RhythmBar
from akasha_session.plugins.scheduler import IndexScheduler
from akasha_session.settings import Settings
from akasha_session.signals import Signals

if TYPE_CHECKING:
    from akasha_session.hosts.conversation import Conversation
    from akasha_session.names import Name

ENTRY_POINT_GROUP = "akasha"


class _HostMemory(Memory):
    journal: Journal | None = None

    def forget(self, session: str | None = None, *, scope: str | None = None) -> Forgotten:
        if self.journal:
            self.journal.flush()  # events written afterwards would bring the session back
        return super().forget(session, scope=scope)


class Akasha:
    """Take a host's events through `hook`, and give back a rhythm bar.

    Other keywords are `Settings`. Only wrong ones raise; later failures become observations.
    A host that passes its own `clock` sends `akasha_timer_tick` when it moves.
    """

    def __init__(
        self,
        data_dir: Path | str | None = None,
        dsh_home: Path | str | None = None,
        *,
        plugins: Iterable[object] = (),
        clock: Clock = time,
        **settings: Any,
    ) -> None:
        self.settings = Settings.of(data_dir=data_dir, dsh_home=dsh_home, **settings)
        self.signals = Signals(clock)
        #: The whole index, as its owner sees it. Offer a model only `memory_for`.
        self.memory = _HostMemory(
            self.settings.data_dir,
            self.settings.dsh_home,
            read_dsh=self.settings.dsh_home is not None,
            injected_blocks=self.settings.injected_blocks,
        )
        self._manager = pluggy.PluginManager("akasha")
        self._manager.add_hookspecs(specs)
        self.hook = self._manager.hook
        #: Every plugin, guarded. A host with its own `PluginManager("akasha")` can register these on it.
        self.plugins: list[GuardedPlugin] = []
        self._closed = False

        for plugin in self._built_in_plugins(clock):
            self._register(plugin)
        for plugin in plugins:
            self._register_given(plugin)
        if self.settings.entry_points:
            self._register_installed()
        self.hook.akasha_startup(observations=self.signals)
        self.signals.emit(
            "session-armed", pid=os.getpid(), **attrs.asdict(self.settings, value_serializer=_plain)
        )
        self.hook.akasha_timer_tick(event=TimerTick())
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def session(
        self,
        id: "Name | None" = None,
        *,
        scope: "Name | EllipsisType | None" = ...,
        cwd: Path | str | None = None,
    ) -> "Conversation":
        """Give a session whose turns call the hooks for you. With no `id` it is a new one.

        Leave out `scope` to share the host's one scope. With None or "" the session sees only itself.
        """
        from akasha_session.hosts.conversation import Conversation  # which is built on this class

        return Conversation(self, id, scope=scope, cwd=cwd)

    def prompt_context(self, session: str, scope: str = "", *, search_tool: str | None = None) -> str:
        """Give the text to add to a session's next request: its bar, or ""."""
        event = PromptContext(session=session, scope=scope, search_tool=search_tool)
        return _paragraphs(self.hook.akasha_prompt_context(event=event))

    def reminder(self, session: str, scope: str = "", *, run: str = "") -> str:
        """Give text to add to a session's history once, before its next request, or ""."""
        event = ReminderRequest(session=session, scope=scope, run=run)
        return _paragraphs(self.hook.akasha_reminder(event=event))

    def memory_for(self, scope: str = "") -> Memory:
        """Give the view of the index that sessions with this event scope may see."""
        return self.memory.scoped(scope or self.memory.shared_scope)

    def catch_up(self, timeout: float = 2.0) -> bool:
        """Index what is waiting, debounced or not, and tell whether `timeout` seconds were enough."""
        return self._scheduler.catch_up(timeout)

    def close(self) -> None:
        """Finish pending work and end the worker. This also runs when the interpreter exits."""
        if not self._closed:
            self._closed = True
            atexit.unregister(self.close)
            self.hook.akasha_shutdown()
            for plugin in self.plugins:
                self._manager.unregister(plugin)
            self.memory.close()

    def _built_in_plugins(self, clock: Clock) -> list[object]:
        settings, signals = self.settings, self.signals
        journal = Journal(settings, signals, clock, self.memory.shared_scope) if settings.journal else None
        self.memory.journal = journal
        self._scheduler = IndexScheduler(settings, signals, clock, self.memory, journal)
        return [
            ObservationLog(settings.data_dir, signals),
            RhythmBar(settings, signals, self._stored_totals()),
            self._scheduler,
            *filter(None, [journal]),
            DensityWatch(settings, signals),
            LoopWatch(settings, signals),
        ]

    def _stored_totals(self) -> dict[str, Totals]:
        """Count what the index holds, if that is quick. Creating or mending it is the worker's job."""
        with closing(Store(self.settings.data_dir, busy_seconds=0.1)) as store, suppress(StoreError, OSError):
            if store.path.exists():
                with store.read() as db:
                    by_scope = totals_by_scope(db, limit=MAX_SESSIONS - 1)
                shared = by_scope.get(self.memory.shared_scope)
                return by_scope | ({"": shared} if shared else {})
        return {}

    def _register(self, plugin: object) -> None:
        guarded = GuardedPlugin(plugin, self._manager, self.signals)
        try:
            self._manager.register(guarded, f"{guarded.name}#{len(self.plugins)}")
        except Exception:
            if self._manager.is_registered(guarded):  # older pluggy keeps the hooks that were valid
                self._manager.unregister(guarded)
            raise
        self.plugins.append(guarded)

    def _register_given(self, plugin: object) -> None:
        try:
            self._register(plugin() if isinstance(plugin, type) else plugin)
        except (pluggy.PluginValidationError, TypeError) as error:
            raise InvalidInput(f"cannot use the plugin {plugin!r}: {error}") from error

    def _register_installed(self) -> None:
        for entry_point in metadata.entry_points(group=ENTRY_POINT_GROUP):
            try:
                self._register_given(entry_point.load())
            except Exception as error:
                self.signals.report_failure(entry_point.name, error)


def _paragraphs(answers: list[object] | None) -> str:
    return "\n\n".join([part for part in reversed(answers or ()) if part and isinstance(part, str)])


def _plain(_owner: object, _setting: object, value: object) -> object:
    return str(value) if isinstance(value, Path) else value
