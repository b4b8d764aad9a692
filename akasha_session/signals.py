"""Observations: what the plugins notice, sent out as blinker signals."""

import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from blinker import Namespace, Signal

from akasha_session.clock import Clock
from akasha_session.names import name_of
from akasha_session.observation_log import Observation as Observation
from akasha_session.redaction import MARK, redact_value

#: The version of an observation's shape, kept in its field `v`.
FORMAT_VERSION = 1
_EVERY_KIND = "*"
_REPEAT_FAILURE_SECONDS = 300
_MAX_MESSAGE_CHARS = 500


class Signals:
    """One instance's signals, one for each kind. A receiver gets the observation, on the sender's thread."""

    def __init__(self, clock: Clock, redact: Callable[..., Any] = redact_value) -> None:
        self.redact = redact
        self._clock = clock
        self._signals = Namespace()
        self._last_failure: dict[tuple[str, type], float] = {}

    def signal(self, kind: str) -> Signal:
        """Give the blinker signal of one kind, or of every kind for "*"."""
        return self._signals.signal(kind)

    def subscribe(self, receiver: Callable[[Observation], object], *kinds: str) -> None:
        """Call `receiver` with each observation of these kinds, or of every kind."""
        for kind in kinds or (_EVERY_KIND,):
            self.signal(kind).connect(receiver, weak=False)

    def emit(self, kind: str, session: str = "", scope: str = "", **fields: Any) -> None:
        """Publish one observation, redacted. A receiver that raises does not keep it from the others."""
        now = datetime.fromtimestamp(self._clock.time(), UTC).isoformat(timespec="milliseconds")
        session, scope = ("" if name is None else name_of("a name", name) for name in (session, scope))
        observation = {"v": FORMAT_VERSION, "ts": now, "kind": kind, "session": session}
        if scope:
            observation["scope"] = scope
        observation |= {
            name: value if isinstance(value, int | float) else self._redacted(name, value)
            for name, value in fields.items()
        }
        for signal in (self.signal(_EVERY_KIND), self.signal(kind)):
            for receiver in signal.receivers_for(observation):
                try:
                    receiver(observation)
                except Exception as error:
                    self.report_failure(
                        getattr(receiver, "__qualname__", "a receiver"), error, session, scope
                    )

    def _redacted(self, name: str, value: object) -> object:
        if name == "sources":  # session ids, by which forgetting finds this observation
            return value
        try:
            return self.redact(value, name)
        except Exception:  # an app's own rule failed, perhaps the very failure that is being reported
            return redact_value(value, name) if name == "plugin" else MARK

    def report_failure(self, source: str, error: BaseException, session: str = "", scope: str = "") -> None:
        """Emit `plugin-error`, but not again and again for a source that fails on every chunk."""
        key, now = (source, type(error)), self._clock.monotonic()
        if key in self._last_failure and now - self._last_failure[key] < _REPEAT_FAILURE_SECONDS:
            return
        self._last_failure[key] = now
        self.emit("plugin-error", session, scope, plugin=source, message=describe(error))


def describe(error: BaseException) -> str:
    """Put an exception on one short, redacted line."""
    text = "".join(traceback.format_exception_only(error)).strip()
    return " ".join(redact_value(text).split())[:_MAX_MESSAGE_CHARS]
