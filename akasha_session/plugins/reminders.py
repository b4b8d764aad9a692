"""Tell the model what it needs from memory, unasked: the hooks note what is due, and a thread looks it up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from attrs import Factory, define

from akasha_hookspecs import (
    CompactionEnd,
    ReminderRequest,
    SavedState,
    SessionEvent,
    SessionStart,
    ToolCall,
    ToolResult,
    TurnEnd,
    TurnStart,
    UserMessage,
    hookimpl,
)
from akasha_session._background import after_fork
from akasha_session._recent import Recent, SessionKey
from akasha_session.errors import StoreError
from akasha_session.memory import Memory
from akasha_session.settings import Settings
from akasha_session.signals import Signals
from akasha_session.sources.dsh.events import exit_code
from akasha_session.work.reminding import Listener, Reminder, Trigger

# Waking up takes a little of the time that the host has promised.
_SHARE_OF_THE_WAIT = 0.85
_MAX_LOOKUPS = 8
_OPEN_CALLS = 32
_FAILURES = 4
_CALL_CHARS = 4000
_TEXT_CHARS = 20_000

_Lookup = Callable[[Listener], Reminder | None]


@define
class _Session:
    listener: Listener | None = None
    start: SessionStart | None = None
    turn: int = 0
    prompt: str = ""
    calls: dict[str, ToolCall] = Factory(dict)
    failures: list[tuple[ToolCall, str]] = Factory(list)
    is_new_here: bool = True
    has_folded: bool = False
    due: dict[Trigger, _Lookup] = Factory(dict)
    #: Look-ups that have been started, and whose answers the host has not had.
    awaited: dict[Trigger, "Future[Reminder | None]"] = Factory(dict)
    asked_ns: int = 0


class Reminders:
    def __init__(self, settings: Settings, signals: Signals, memory: Memory) -> None:
        self._settings, self._signals, self._memory = settings, signals, memory
        self._reset()
        after_fork(self._reset)

    @hookimpl
    def akasha_session_start(self, event: SessionStart) -> None:
        session = self._session(event)
        session.start = event
        if session.listener:
            session.listener.start = event

    @hookimpl
    def akasha_turn_start(self, event: TurnStart) -> None:
        self._session(event).turn = event.turn

    @hookimpl
    def akasha_user_message(self, event: UserMessage) -> None:
        session = self._session(event)
        session.prompt, session.failures = event.text[:_TEXT_CHARS], []
        for stale in ("prompt", "failure"):
            session.due.pop(stale, None)
            session.awaited.pop(stale, None)
        # A session that sees only itself has nothing to be reminded of until it has lost something.
        if self._settings.remind_on_prompt and (session.has_folded or not self._is_alone(event)):
            session.due["prompt"] = partial(Listener.on_prompt, prompt=session.prompt)

    @hookimpl
    def akasha_tool_call(self, event: ToolCall) -> None:
        if self._settings.remind_on_failure and len(event.arguments) <= _CALL_CHARS:
            calls = self._session(event).calls
            calls[event.call_id] = event
            if len(calls) > _OPEN_CALLS:
                calls.pop(next(iter(calls)), None)

    @hookimpl
    def akasha_tool_result(self, event: ToolResult) -> None:
        session = self._session(event)
        if (call := session.calls.pop(event.call_id, None)) and (event.is_error or exit_code(event.text)):
            output = event.text
            if len(output) > _TEXT_CHARS:
                output = f"{output[: _TEXT_CHARS // 2]}\n{output[-_TEXT_CHARS // 2 :]}"
            session.failures = [*session.failures, (call, output)][-_FAILURES:]
            session.due["failure"] = partial(_first_fix, failures=session.failures)

    @hookimpl
    def akasha_compaction_end(self, event: CompactionEnd) -> None:
        if not event.error:
            session = self._session(event)
            session.is_new_here, session.has_folded = False, True
            session.awaited.clear()
            self._listener(event).told = []
            if self._settings.remind_after_compaction:
                session.due["compaction"] = partial(Listener.after_compaction, summary=event.summary)

    @hookimpl
    def akasha_reminder(self, event: ReminderRequest) -> str | None:
        session = self._session(event)
        if session.is_new_here and self._settings.remind_new_session and not self._is_alone(event):
            others = [
                (key[1], other.start.cwd if other.start else None)
                for key, other in self._sessions.snapshot()
                if key[0] == event.scope and other.turn and other is not session
            ]
            session.due["new-session"] = partial(Listener.at_the_start, prompt=session.prompt, others=others)
        session.is_new_here = False
        if session.awaited and self._may_quote_the_forgotten(event, session):
            session.awaited.clear()
        is_due = session.due and all(future.done() for future in list(session.awaited.values()))
        if is_due and (started := self._look_up(event, session)):
            seconds = self._settings.reminder_wait(after_compaction="compaction" in started)
            wait(started.values(), seconds * _SHARE_OF_THE_WAIT)
            for trigger in (trigger for trigger, future in started.items() if not future.done()):
                self._signals.emit("reminder-late", event.session, event.scope, trigger=trigger)
        return self._deliver(event, session) if session.awaited else None

    @hookimpl
    def akasha_save_state(self, event: TurnEnd) -> dict[str, object]:
        session = self._session(event)
        return {"told": (session.listener and session.listener.told) or [], "folded": session.has_folded}

    @hookimpl
    def akasha_restore_state(self, event: SavedState) -> None:
        self._listener(event).told = list(event.state.get("told", ()))
        self._session(event).has_folded = event.state.get("folded", True)

    def _reset(self) -> None:
        """Start empty, as a forked child must: its parent's threads are not here."""
        self._sessions: Recent[SessionKey, _Session] = Recent(_Session)
        self._threads = threading.Semaphore(_MAX_LOOKUPS)

    def _session(self, event: SessionEvent) -> _Session:
        return self._sessions.use((event.scope, event.session))

    def _is_alone(self, event: SessionEvent) -> bool:
        return self._settings.keeps_apart(event.scope)

    def _may_quote_the_forgotten(self, event: SessionEvent, session: _Session) -> bool:
        """Tell whether anything in the scope was forgotten since the late answers were asked for."""
        scope = event.scope or self._memory.shared_scope
        try:
            return self._memory._store.tombstones.ends_notes(scope, session.asked_ns)
        except StoreError:
            return True

    def _look_up(self, event: SessionEvent, session: _Session) -> dict[Trigger, "Future[Reminder | None]"]:
        """Start what is due, unless so many look-ups hang that another would only add to them."""
        if not self._threads.acquire(blocking=False):
            return {}
        listener = self._listener(event)
        due, session.due, session.failures = session.due, {}, []
        # What says most goes first, so that the others need not repeat it.
        order = sorted(due, key=lambda trigger: trigger in ("prompt", "failure"))
        started: dict[Trigger, Future[Reminder | None]] = {trigger: Future() for trigger in order}
        session.awaited |= started
        session.asked_ns = time.time_ns()

        def run() -> None:
            for trigger, future in started.items():
                reminder = None
                try:
                    with suppress(StoreError):  # indexing reports that
                        reminder = due[trigger](listener)
                except Exception as error:
                    self._signals.report_failure("Reminders", error, event.session, event.scope)
                future.set_result(reminder)
            self._threads.release()

        threading.Thread(target=run, name="akasha-reminder", daemon=True).start()
        return started

    def _listener(self, event: SessionEvent) -> Listener:
        session = self._session(event)
        session.listener = session.listener or listener_for(
            event, session.start, self._settings, self._memory
        )
        return session.listener

    def _deliver(self, event: SessionEvent, session: _Session) -> str:
        """Hand over the answers that have come. One that is late goes with the next request."""
        texts = []
        for trigger, future in session.awaited.copy().items():
            if not future.done() or session.awaited.pop(trigger, None) is None:  # another run took it
                continue
            if reminder := future.result():
                texts.append(reminder.text)
                self._signals.emit(
                    "reminder",
                    event.session,
                    event.scope,
                    turn=session.turn,
                    trigger=trigger,
                    shared_scope=self._memory.shared_scope,  # whose it is, if the host names no scope
                    **reminder._asdict(),
                )
        return "\n\n".join(texts)


def listener_for(
    event: SessionEvent, start: SessionStart | None, settings: Settings, memory: Memory
) -> Listener:
    """Make the listener of an event's session, which sees only what that session may."""
    view = memory.scoped(event.scope or memory.shared_scope)
    view._mends = False  # rebuilding an index is the worker's job
    language = None if settings.language == "en" else settings.language  # by default, the user's own
    return Listener(view, event.session, start, language, alone=settings.keeps_apart(event.scope))


def _first_fix(listener: Listener, failures: list[tuple[ToolCall, str]]) -> Reminder | None:
    return next(filter(None, (listener.on_failure(*failure) for failure in failures)), None)
