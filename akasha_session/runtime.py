"""`Akasha`: the plugin manager that a host embeds."""

import atexit
import os
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, cast

import attrs
import pluggy

from akasha_hookspecs import PromptContext, ReminderRequest, TimerTick, specs
from akasha_session._recent import MAX_SESSIONS
from akasha_session.clock import Clock
from akasha_session.errors import InvalidInput, StoreError
from akasha_session.extensions import installed_plugins, instance_of
from akasha_session.guard import GuardedPlugin
from akasha_session.index.forgetting import Forgotten, Target
from akasha_session.memory import Memory
from akasha_session.models import Totals
from akasha_session.names import Name, name_of
from akasha_session.plugins.conversations import Conversations
from akasha_session.plugins.density import DensityWatch
from akasha_session.plugins.journal import JournalWriter
from akasha_session.plugins.loop_watch import LoopWatch
from akasha_session.plugins.observation_log import ObservationLog
from akasha_session.plugins.reminders import Reminders
from akasha_session.plugins.rhythm_bar import RhythmBar
from akasha_session.plugins.scheduler import IndexScheduler
from akasha_session.settings import Settings
from akasha_session.signals import Signals
from akasha_session.sources.redactor import Redactor
from akasha_session.store.address import SQLITE, PostgresAddress
from akasha_session.store.sqlite.database import SqliteStore

if TYPE_CHECKING:
    from akasha_session.hosts.conversation import Conversation
    from akasha_session.reading.scan import Limits

#: How long a search waits for its scope to be indexed: enough to start the worker on a busy machine.
SCOPE_WAIT_SECONDS = 10


class _HostMemory(Memory):
    journal: JournalWriter | None = None
    settings: Settings

    def _find_limits(self) -> "Limits":
        from akasha_session.reading.scan import Limits

        return Limits.of(attrs.asdict(self.settings))

    def _erase(self, targets: list[Target]) -> Forgotten | None:
        if self.journal:
            self.journal.flush()  # so that a session whose first turn is under way is found
        return super()._erase(targets)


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
        try:
            plugins = list(map(instance_of, plugins))
        except TypeError as error:
            raise InvalidInput(f"cannot use a plugin: {error}") from error
        #: The whole index, as its owner sees it. Offer a model only `memory_for`.
        self.memory = _HostMemory(
            self.settings.data_dir,
            self.settings.dsh_home,
            store=self.settings.store or SQLITE,
            read_dsh=self.settings.dsh_home is not None,
            embedder=self.settings.embedder,
            linked=self.settings.linked,
            injected_blocks=self.settings.injected_blocks,
            plugins=plugins,
            entry_points=self.settings.entry_points,
        )
        self.memory._store.connect()
        self.memory.settings = self.settings
        self._redactor = Redactor(self.memory._extensions.rules.values())
        #: Subscribe to observations here.
        self.signals = Signals(clock, self._redactor.value)
        self._manager = pluggy.PluginManager("akasha")
        self._manager.add_hookspecs(specs)
        #: The hooks for a host to call, as in `hook.akasha_turn_end(event=...)`.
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
        for source, mistake in (mistake for plugin in self.plugins for mistake in plugin.mistakes):
            self.signals.report_failure(source, mistake)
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

    def prompt_context(self, session: Name, scope: Name = "", *, search_tool: str | None = None) -> str:
        """Give the text to add to a session's next request: its bar, or ""."""
        event = PromptContext(session=cast(str, session), scope=cast(str, scope), search_tool=search_tool)
        return _paragraphs(self.hook.akasha_prompt_context(event=event))

    def reminder(self, session: Name, scope: Name = "", *, run: str = "") -> str:
        """Give text to add to a session's history once, before its next request, or ""."""
        event = ReminderRequest(session=cast(str, session), scope=cast(str, scope), run=run)
        return _paragraphs(self.hook.akasha_reminder(event=event))

    def memory_for(self, scope: Name = "") -> Memory:
        """Give the view of the index that sessions with this event scope may see.

        With a journal, its `search` first catches up with that scope, whichever process served it.
        For a name that a user chose, which may be `default`, take `session(scope=name).memory`.
        """
        view = self._view(scope)
        if self.memory.journal:
            view._before_search = partial(self._is_caught_up, scope, SCOPE_WAIT_SECONDS)
        return view

    def catch_up(self, timeout: float = 2.0, *, scope: "Name | None" = None) -> bool:
        """Index every turn that has ended, or those of one scope, and tell whether `timeout` was enough."""
        return self._scheduler.catch_up(timeout, None if scope is None else name_of("scope", scope))

    def flush(self) -> bool:
        """Try to store the events that wait in memory, and tell whether all events so far are stored."""
        return not (self.memory.journal and self.memory.journal.flush())

    def close(self) -> None:
        """Finish pending work and end the worker. This also runs when the interpreter exits."""
        if not self._closed:
            self._closed = True
            atexit.unregister(self.close)
            self.hook.akasha_shutdown()
            for plugin in self.plugins:
                self._manager.unregister(plugin)
            self.memory.close()

    def _view(self, scope: Name) -> Memory:
        return self.memory.scoped(name_of("scope", scope) or self.memory.shared_scope)

    def _is_caught_up(self, scope: Name, seconds: float) -> bool:
        """Wait for an event scope to be indexed, and tell whether it is."""
        return self._closed or self._is_indexed(self._view(scope)) or self.catch_up(seconds, scope=scope)

    def _is_indexed(self, view: Memory) -> bool:
        """Ask a store that can tell, which is quicker than a word with the worker."""
        journal = self.memory.journal
        if view.scope == view.shared_scope or (journal and journal.flush(hurried=True)):
            return False
        backlog = view._store.backlog(view.scope, shared=False)
        return bool(backlog and not backlog.logs)

    def _built_in_plugins(self, clock: Clock) -> list[object]:
        settings, signals = self.settings, self.signals
        if settings.journal:
            self.memory.journal = JournalWriter(
                self.memory._store.journal,
                self.memory._store.tombstones,
                self._redactor,
                signals,
                clock,
                self.hook,
                shared_scope=self.memory.shared_scope,
                is_excluded=self.memory._indexer.excludes,
                inline=settings.index_mode == "inline",
            )
        journal = self.memory.journal
        self._scheduler = IndexScheduler(settings, signals, clock, self.memory, journal)
        self._conversations = Conversations()
        return [
            self._conversations,
            ObservationLog(None if settings.store else settings.data_dir, signals, self._is_forgotten),
            RhythmBar(settings, signals, {} if settings.store else self._stored_totals()),
            self._scheduler,
            *filter(None, [journal]),
            Reminders(settings, signals, self.memory),
            DensityWatch(settings, signals),
            LoopWatch(settings, signals, self.memory),
        ]

    def _is_forgotten(self, event_scope: str, session: str) -> bool:
        """Tell whether a session was forgotten: since its run began or, if its host keeps the log, ever."""
        tombstones, scope = self.memory._store.tombstones, event_scope or self.memory.shared_scope
        if journal := self.memory.journal:
            return tombstones.ends_run(scope, session, journal.began_ns((event_scope, session)))
        return tombstones.has_session(scope, session)

    def _stored_totals(self) -> dict[str, Totals]:
        """Count what the index holds, if that is quick. Creating or mending it is the worker's job."""
        with (
            closing(SqliteStore(self.settings.data_dir, busy_seconds=0.1)) as store,
            suppress(StoreError, OSError),
        ):
            if store.exists():
                with store.read() as index:
                    by_scope = index.totals_by_scope(limit=MAX_SESSIONS - 1)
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
            self._register(instance_of(plugin))
        except (pluggy.PluginValidationError, TypeError) as error:
            raise InvalidInput(f"cannot use the plugin {plugin!r}: {error}") from error

    def _register_installed(self) -> None:
        for name, plugin in installed_plugins():
            try:
                if isinstance(plugin, Exception):
                    raise plugin
                self._register_given(plugin)
            except Exception as error:
                self.signals.report_failure(name, error)


def _paragraphs(answers: list[object] | None) -> str:
    return "\n\n".join([part for part in reversed(answers or ()) if part and isinstance(part, str)])


def _plain(_owner: object, _setting: object, value: object) -> object:
    return str(value) if isinstance(value, Path | PostgresAddress) else value
