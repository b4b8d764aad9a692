"""Look up what once worked after the error that a loop keeps meeting, without holding up the host."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from attrs import frozen

from akasha_hookspecs import SessionStart, ToolCall
from akasha_session.errors import StoreError
from akasha_session.memory import Memory
from akasha_session.plugins.reminders import listener_for
from akasha_session.settings import Settings
from akasha_session.signals import Signals


@frozen
class FixFinder:
    _settings: Settings
    _signals: Signals
    _memory: Memory

    def start(self, start: SessionStart | None, call: ToolCall, output: str) -> Callable[[], str]:
        """Begin to look, and give a function that waits briefly for the text to show, or ""."""
        found: list[str] = []
        thread = threading.Thread(
            target=lambda: found.append(self._find(start, call, output)), name="akasha-fix", daemon=True
        )
        thread.start()
        # Counted from now, so that it overlaps with the host's wait for other reminders.
        deadline = time.monotonic() + self._settings.reminder_wait_seconds

        def collect() -> str:
            thread.join(deadline - time.monotonic())
            return "".join(found)

        return collect

    def _find(self, start: SessionStart | None, call: ToolCall, output: str) -> str:
        try:
            listener = listener_for(call, start, self._settings, self._memory)
            listener.told = []  # if the model has heard of the fix, it has not heeded it
            with suppress(StoreError):  # indexing reports that
                return fix.text if (fix := listener.on_failure(call, output)) else ""
        except Exception as error:
            self._signals.report_failure("LoopWatch", error, call.session, call.scope)
        return ""
