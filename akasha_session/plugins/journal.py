"""Write a log for a host that keeps none, so that there is one way into the index."""

import threading
from collections import deque
from typing import NamedTuple

from attrs import evolve

from akasha_hookspecs import (
    AssistantMessage,
    CompactionEnd,
    SessionEvent,
    SessionStart,
    ToolCall,
    ToolResult,
    TurnEnd,
    TurnStart,
    UserMessage,
    hookimpl,
)
from akasha_session._recent import Recent, SessionKey
from akasha_session.clock import Clock
from akasha_session.logs.composer import Composer
from akasha_session.logs.journal_file import JournalFile
from akasha_session.logs.locate import Root
from akasha_session.memory.actions import redact_json
from akasha_session.plugins.background import Background, after_fork
from akasha_session.redaction import redact
from akasha_session.settings import Settings
from akasha_session.signals import Signals

#: While the disk refuses writes, this much waits in memory; later events are dropped and reported.
MAX_WAITING_CHARS = 64 << 20
_CHARS_AN_EVENT = 200
_GATHER_SECONDS = 0.2
_RETRY_SECONDS = 5.0
_MAX_OPEN_FILES = 256


class _Waiting(NamedTuple):
    event: SessionEvent
    time_ms: int
    weight: int


class Journal:
    """Hooks only queue their events. They are redacted and written on a thread, or at once if inline."""

    def __init__(self, settings: Settings, signals: Signals, clock: Clock, shared_scope: str) -> None:
        self._root = Root.of_journal(settings.data_dir)
        self._inline = settings.index_mode == "inline"
        self._signals = signals
        self._clock = clock
        self._shared_scope = shared_scope
        self._files: Recent[SessionKey, JournalFile | None] = Recent(lambda: None, _MAX_OPEN_FILES)
        self._cwds: Recent[SessionKey, str | None] = Recent(lambda: None)
        self._background = Background("akasha-journal", self._step, signals.report_failure)
        self._reset()
        after_fork(self._reset)

    @hookimpl
    def akasha_session_start(self, event: SessionStart) -> None:
        self._cwds.put((event.scope, event.session), event.cwd and str(event.cwd))

    @hookimpl
    def akasha_turn_start(self, event: TurnStart) -> None:
        self._queue(event)

    @hookimpl
    def akasha_user_message(self, event: UserMessage) -> None:
        self._queue(event, event.text)

    @hookimpl
    def akasha_assistant_message(self, event: AssistantMessage) -> None:
        read, written = int(event.input_tokens or 0), int(event.output_tokens or 0)
        self._queue(evolve(event, input_tokens=read, output_tokens=written), event.text, event.reasoning)

    @hookimpl
    def akasha_tool_call(self, event: ToolCall) -> None:
        self._queue(event, event.call_id, event.name, event.arguments)

    @hookimpl
    def akasha_tool_result(self, event: ToolResult) -> None:
        self._queue(event, event.call_id, event.text)

    @hookimpl(tryfirst=True)
    def akasha_turn_end(self, event: TurnEnd) -> None:
        self._queue(event, event.reason)

    @hookimpl(tryfirst=True)
    def akasha_compaction_end(self, event: CompactionEnd) -> None:
        if not event.error:
            self._queue(evolve(event, kept=int(event.kept or 0)), event.summary)

    @hookimpl(tryfirst=True)
    def akasha_shutdown(self) -> None:
        self._background.stop(0)
        self.flush()

    def flush(self) -> dict[SessionKey, Exception]:
        """Write all that waits, and return the sessions for which that failed."""
        with self._writing:
            while self._incoming:
                waiting = self._incoming.popleft()
                self._unwritten.setdefault((waiting.event.scope, waiting.event.session), []).append(waiting)
            failures: dict[SessionKey, Exception] = {}
            for key in list(self._unwritten):
                try:
                    self._write(key, self._unwritten[key])
                except OSError as error:
                    failures[key] = error
                    continue
                except Exception as error:  # a malformed event, which no retry would mend
                    failures[key] = error
                self._written_chars += sum(waiting.weight for waiting in self._unwritten.pop(key))
        for (scope, session), failure in failures.items():
            self._signals.report_failure("Journal", failure, session, scope)
        return failures

    def _reset(self) -> None:
        """Start empty, as a forked child must: what waits is its parent's to write."""
        self._incoming: deque[_Waiting] = deque()
        self._unwritten: dict[SessionKey, list[_Waiting]] = {}
        self._queued_chars = self._written_chars = 0
        self._writing = threading.Lock()
        self._counting = threading.Lock()
        self._gathering = False
        self._files.clear()

    def _queue(self, event: SessionEvent, *texts: str) -> None:
        # Checked here, where the failure is the event's own, and not later amid other events.
        if not all(isinstance(text, str) for text in texts):
            raise TypeError(f"the texts of {type(event).__name__} must be strings")
        weight = _CHARS_AN_EVENT + sum(map(len, texts))
        with self._counting:
            if self._queued_chars - self._written_chars > MAX_WAITING_CHARS:
                raise BufferError(
                    "the journal cannot be written and its buffer is full: events are being lost"
                )
            self._queued_chars += weight
        self._incoming.append(_Waiting(event, int(self._clock.time() * 1000), weight))
        if self._inline:
            self.flush()
        elif not self._gathering:
            self._background.wake()

    def _step(self) -> float | None:
        """Wait a moment after the first event, so that those that follow it share a frame."""
        self._gathering = not self._gathering
        if self._gathering:
            return _GATHER_SECONDS
        return _RETRY_SECONDS if self.flush() else None

    def _write(self, key: SessionKey, events: list[_Waiting]) -> None:
        scope, session = key[0] or self._shared_scope, key[1]
        file = self._files.get(key) or JournalFile(self._root.journal_folder(scope, session), scope, session)
        self._files.put(key, file)
        with file.appending(events[0].time_ms, self._cwds.get(key)) as composer:
            for event, composer.time_ms, _ in events:
                _compose(composer, event)


def _compose(composer: Composer, event: SessionEvent) -> None:
    match event:
        case TurnStart():
            composer.start_turn()
        case UserMessage():
            composer.user_message(redact(event.text))
        case AssistantMessage():
            text, reasoning = redact(event.text), redact(event.reasoning)
            composer.assistant_message(text, reasoning, event.input_tokens, event.output_tokens)
        case ToolCall():
            composer.tool_call(event.call_id, event.name, redact_json(event.arguments))
        case ToolResult():
            composer.tool_result(event.call_id, redact(event.text), bool(event.is_error))
        case TurnEnd():
            composer.end_turn(redact(event.reason))
        case CompactionEnd():
            composer.compaction(redact(event.summary), event.kept)
