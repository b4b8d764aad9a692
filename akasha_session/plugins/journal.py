"""Write a log for a host that keeps none, so that there is one way into the index."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID, uuid4

from attrs import Factory, define, evolve
from pluggy import HookRelay

from akasha_hookspecs import (
    AssistantMessage,
    CompactionEnd,
    Header,
    SavedState,
    SessionEvent,
    SessionStart,
    ToolCall,
    ToolResult,
    TurnEnd,
    TurnStart,
    TurnStopping,
    UserMessage,
    hookimpl,
)
from akasha_session._background import Background, after_fork
from akasha_session._recent import Recent, SessionKey
from akasha_session.clock import Clock
from akasha_session.errors import StoreAway, StoreError
from akasha_session.index.calls import without_recall
from akasha_session.redaction import MARK
from akasha_session.signals import Signals, describe
from akasha_session.sources.journal import Batch, Entry, Journal, Place
from akasha_session.sources.redactor import Redactor
from akasha_session.store.tombstones import Tombstones
from akasha_session.telemetry import count, traced

#: While the store refuses writes, this much waits in memory; later events are dropped and reported.
MAX_WAITING_CHARS = 64 << 20
_BURST_CHARS = 1 << 18  # a run that has this much waiting writes it before its hook returns
_CHARS_AN_EVENT = 200
_GATHER_SECONDS = 0.2
_RETRY_SECONDS = 5.0
_AWAY_RETRY_SECONDS = 0.5
_LOCK_POLL_SECONDS = 0.05
_MAX_OPEN_RUNS = 1 << 15
_LOCKS = 32
_TEXT_FIELDS: dict[type, tuple[str, ...]] = {
    TurnStart: (),
    TurnStopping: (),
    UserMessage: ("text",),
    AssistantMessage: ("text", "reasoning"),
    ToolCall: ("call_id", "name", "arguments"),
    ToolResult: ("call_id", "text"),
    TurnEnd: ("reason",),
    CompactionEnd: ("summary",),
}


@define(eq=False)
class _Run:
    """One turn on its way to the journal."""

    key: SessionKey
    began_ns: int
    id: UUID = Factory(uuid4)
    stored: int = 0  # entries
    fresh: list[Entry] = Factory(list)
    fresh_chars: int = 0
    fresh_ns: int = 0  # when the first of those came
    #: Redacted, and refused by the store so far.
    refused: list[Entry] = Factory(list)
    refused_chars: int = 0
    refused_ns: int = 0
    place: Place | None = None
    state: str | None = None  # what plugins saved at its end
    has_ended: bool = False


class JournalWriter:
    """Hooks gather a run's events. A turn is written before its last hook returns, an open one soon after.

    While the store is away, hooks leave all writing to a thread.
    """

    _counting: threading.Lock

    def __init__(
        self,
        journal: Journal,
        tombstones: Tombstones,
        redactor: Redactor,
        signals: Signals,
        clock: Clock,
        hook: HookRelay,
        *,
        shared_scope: str,
        is_excluded: Callable[[str | None], bool],
        inline: bool,
    ) -> None:
        self._journal, self._tombstones = journal, tombstones
        self._redactor, self._signals, self._clock = redactor, signals, clock
        self._shared_scope, self._is_excluded, self._inline = shared_scope, is_excluded, inline
        self._starts: Recent[SessionKey, SessionStart | None] = Recent(lambda: None, _MAX_OPEN_RUNS)
        self._hook = hook
        self._states: Recent[SessionKey, int] = Recent(int)  # a hash of the one that plugins here have
        self._latest: Recent[SessionKey, _Run | None] = Recent(lambda: None)
        self._background = Background("akasha-journal", self._step, signals.report_failure)
        self._reset()
        after_fork(self._reset)

    @hookimpl
    def akasha_session_start(self, event: SessionStart) -> None:
        self._starts.put((event.scope, event.session), event)

    @hookimpl(tryfirst=True)
    def akasha_turn_start(self, event: TurnStart) -> None:
        self._open.pop((event.scope, event.session, event.run), None)
        self._gather(event)
        self.restore(event)

    @hookimpl
    def akasha_user_message(self, event: UserMessage) -> None:
        self._gather(event)

    @hookimpl
    def akasha_assistant_message(self, event: AssistantMessage) -> None:
        counts = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        self._gather(event, {name: int(getattr(event, name) or 0) for name in counts})

    @hookimpl
    def akasha_tool_call(self, event: ToolCall) -> None:
        self._gather(event)

    @hookimpl
    def akasha_tool_result(self, event: ToolResult) -> None:
        self._gather(event)

    @hookimpl
    def akasha_turn_end(self, event: TurnEnd) -> None:
        self._gather(event, now=True, state=self._saved_state(event))
        if run := self._open.pop((event.scope, event.session, event.run), None):
            run.has_ended = True

    @hookimpl(tryfirst=True)
    def akasha_compaction_end(self, event: CompactionEnd) -> None:
        if not event.error:
            self._gather(event, {"kept": int(event.kept or 0)}, now=True)

    @hookimpl(tryfirst=True)
    def akasha_shutdown(self) -> None:
        self._background.stop(0)
        self.flush()

    def restore(self, event: SessionEvent) -> None:
        """Give the plugins what another process has saved for a session since they last saved."""
        saved = self._journal.state(event.session, event.scope or self._shared_scope)
        if saved and hash(saved) != self._states.get(key := (event.scope, event.session)):
            self._states.put(key, hash(saved))
            with suppress(ValueError):  # it is being written
                state = SavedState(session=event.session, scope=event.scope, state=json.loads(saved))
                self._hook.akasha_restore_state(event=state)

    def checkpoint(self, event: TurnEnd) -> None:
        """Write a turn and its state as its end would, but leave it open for any process to go on with."""
        pause = TurnStopping(session=event.session, scope=event.scope, run=event.run, turn=event.turn)
        self._gather(pause, now=True, state=self._saved_state(event))

    def notes(self, key: SessionKey) -> list[str]:
        """List the notes that any process has kept for a session."""
        return self._journal.notes(key[1], key[0] or self._shared_scope)

    def keep_notes(self, key: SessionKey, notes: Sequence[str], began_ns: int) -> None:
        """Keep the notes of a run that has ended, each a line of JSON."""
        scope, journal = key[0] or self._shared_scope, self._journal
        journal.add_notes(key[1], scope, notes)
        if self._tombstones.ends_notes(scope, began_ns):
            journal.erase_notes(scope)

    def began_ns(self, key: SessionKey) -> int:
        """Tell when a session's latest run in this process began; 0 if there has been none."""
        return run.began_ns if (run := self._latest.get(key)) else 0

    def flush(self, key: SessionKey | None = None, *, hurried: bool = False) -> dict[SessionKey, Exception]:
        """Write all that waits, or that of one session, and return the sessions for which that failed."""
        with self._counting:
            waiting = [run for run in self._waiting if key in (None, run.key)]
        return self._write_all(waiting, hurried=hurried)

    def _reset(self) -> None:
        """Start empty, as a forked child must: what waits is its parent's to write."""
        self._open: Recent[tuple[str, str, str], _Run | None] = Recent(lambda: None, _MAX_OPEN_RUNS)
        self._waiting: dict[_Run, None] = {}
        self._waiting_chars = 0
        self._held_up: set[_Run] = set()  # those that wait for the store
        self._told_unavailable = False
        self._telling = threading.RLock()
        self._counting = threading.Lock()
        self._writing = [threading.Lock() for _ in range(_LOCKS)]
        self._gathering = False

    def _gather(
        self,
        event: SessionEvent,
        numbers: dict[str, Any] | None = None,
        *,
        now: bool = False,
        state: str | None = None,
    ) -> None:
        # Checked here, where the failure is the event's own, and not later amid other events.
        texts = [getattr(event, name) for name in _text_fields(event)]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError(f"the texts of {type(event).__name__} must be strings")
        if self._held_up and self._waiting_chars > MAX_WAITING_CHARS:
            count("journal.dropped")
            raise BufferError("the journal cannot be written and its buffer is full: events are being lost")
        entry = Entry(evolve(event, **(numbers or {})), int(self._clock.time() * 1000))
        key, run_key = (event.scope, event.session), (event.scope, event.session, event.run)
        with self._counting:
            if not (run := self._open.get(run_key)):
                self._latest.put(key, run := _Run(key, self._beginning(key)))
            self._open.put(run_key, run)
            run.fresh_ns = run.fresh_ns if run.fresh else time.time_ns()
            run.fresh.append(entry)
            run.state = state
            run.fresh_chars += (chars := _CHARS_AN_EVENT + sum(map(len, texts)))
            self._waiting_chars += chars
            self._waiting[run] = None
        if now or self._inline or run.fresh_chars > _BURST_CHARS:
            with self._counting:  # what could not be written before, or never ended, goes first
                earlier = [each for each in self._waiting if each.key == key and self._is_over(each)]
            if not self._write_all([*earlier, run], hurried=True):
                return
        if not self._gathering:
            self._background.wake()

    def _beginning(self, key: SessionKey) -> int:
        """Date a new run. A subagent's is part of its parent's, and is forgotten with that."""
        start = self._starts.get(key)
        parents = self._latest.get((key[0], str(start.parent))) if start and start.subagent else None
        return parents.began_ns if parents and not parents.has_ended else time.time_ns()

    def _saved_state(self, event: TurnEnd) -> str | None:
        try:
            parts = self._hook.akasha_save_state(event=event)
            state = json.dumps({name: value for part in parts for name, value in part.items()})
        except Exception as error:  # a plugin's bad state must not cost the turn
            self._signals.report_failure("akasha_save_state", error, event.session, event.scope)
            return None
        self._states.put((event.scope, event.session), hash(state))
        return state

    def _is_over(self, run: _Run) -> bool:
        last = (run.fresh or run.refused)[-1:]
        return bool(last) and self._open.get((*run.key, last[0].event.run)) is not run

    def _step(self) -> float | None:
        """Wait a moment after the first event, so that those that follow it share a frame."""
        self._gathering = not self._gathering
        if self._gathering:
            return _GATHER_SECONDS
        if not (failures := self.flush()):
            return None
        return _AWAY_RETRY_SECONDS if isinstance(next(iter(failures.values())), StoreAway) else _RETRY_SECONDS

    def _write_all(self, runs: Sequence[_Run], *, hurried: bool) -> dict[SessionKey, Exception]:
        """Write runs in order, until the store is found to be away. If `hurried`, do not go and see."""
        failures: dict[SessionKey, Exception] = {}
        away: Exception | None = None
        for run in runs:
            lock = self._writing[hash(run.key) % _LOCKS]
            while not away and not lock.acquire(timeout=_LOCK_POLL_SECONDS):
                away = self._absence() if hurried else None
            if not (failure := away):
                try:
                    held_up_by = failures.get(run.key) or (self._absence() if hurried else None)
                    failure = self._write(run, held_up_by)
                finally:
                    lock.release()
            if failure:
                failures[run.key] = failure
                away = failure if isinstance(failure, StoreAway) else None
                with self._counting:
                    self._held_up.update({run} & self._waiting.keys())
        for (scope, session), failure in failures.items():
            self._signals.report_failure("Journal", failure, session, scope)
        with self._telling:
            if failures and self._held_up and not self._told_unavailable:
                self._told_unavailable = True
                self._signals.emit(
                    "session-store", event="unavailable", message=describe(next(iter(failures.values())))
                )
            elif self._told_unavailable and not self._held_up:
                self._told_unavailable = False
                self._signals.emit("session-store", event="recovered")
        return failures

    def _absence(self) -> StoreAway | None:
        return StoreAway("the database is slow or away, and events wait") if self._journal.is_away else None

    def _write(self, run: _Run, held_up_by: Exception | None) -> Exception | None:
        with self._counting:
            waited_ns = run.refused_ns if run.refused else run.fresh_ns
            fresh, chars, run.fresh, run.fresh_chars = run.fresh, run.fresh_chars, [], 0
        entries, failure = [*run.refused, *map(self._redacted, fresh)], held_up_by
        try:
            if entries and not failure:
                self._append(run, entries, waited_ns)
        except Exception as error:
            failure = error
        # Anything else is a malformed event, which no retry would mend.
        is_refused = isinstance(failure, OSError | StoreError)
        with self._counting:
            chars += run.refused_chars
            if is_refused:
                run.refused, run.refused_chars, run.refused_ns = entries, chars, waited_ns
            else:
                run.refused, run.refused_chars = [], 0
                run.stored += len(entries)
                self._waiting_chars -= chars
            if not (run.refused or run.fresh):
                self._waiting.pop(run, None)
                self._held_up.discard(run)
        return failure

    def _append(self, run: _Run, entries: list[Entry], waited_ns: int) -> None:
        scope, session = run.key[0] or self._shared_scope, run.key[1]
        start = self._starts.get(run.key) or SessionStart(session=session)
        cwd, parent = start.cwd and str(start.cwd), None if start.parent is None else str(start.parent)
        if self._is_excluded(cwd):
            return
        header = Header(session, entries[0].time_ms, cwd, parent, bool(start.subagent), scope=scope)
        batch = Batch(run.id, run.stored, run.began_ns, waited_ns)
        with traced("journal.write"):
            run.place = self._journal.append(header, entries, run.place, run.state, batch)

    def _redacted(self, entry: Entry) -> Entry:
        event = entry.event
        for name in _text_fields(event):
            text = str.__str__(getattr(event, name))  # it may be of a subclass
            try:
                if name == "call_id":  # it must go on matching its twin
                    text = text.encode(errors="replace").decode()
                elif name == "arguments":
                    text = self._redactor.json(text)
                else:
                    text = self._redactor.text(without_recall(text))
            except Exception as error:  # an app's own rule failed, and may have had something to take out
                text = MARK
                self._signals.report_failure("akasha_redact", error, event.session, event.scope)
            setattr(event, name, text)
        return entry


def _text_fields(event: SessionEvent) -> tuple[str, ...]:
    """Name an event's texts. A host may have made a subclass of its kind."""
    return next(_TEXT_FIELDS[kind] for kind in type(event).__mro__ if kind in _TEXT_FIELDS)
