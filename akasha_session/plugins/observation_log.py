"""Keep observations in `logs/hooks.jsonl`, and pass failures on to `logging`."""

import json
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from akasha_session._recent import Recent
from akasha_session.observation_log import Observation, append_observation, blank_observations, log_paths
from akasha_session.signals import Signals
from akasha_session.telemetry import count

_REPEAT_WARNING_SECONDS = 300
_log = logging.getLogger("akasha_session")


class ObservationLog:
    """`is_forgotten` tells, by an event's scope and session, whether its observations are to be dropped.

    With no data directory, nothing is written.
    """

    def __init__(
        self, data_dir: Path | None, signals: Signals, is_forgotten: Callable[[str, str], bool]
    ) -> None:
        self._data_dir, self._paths, self._is_forgotten = (
            data_dir,
            data_dir and log_paths(data_dir),
            is_forgotten,
        )
        self._encode = json.JSONEncoder(
            ensure_ascii=False, default=lambda value: signals.redact(str(value))
        ).encode
        self._warned: Recent[str, float] = Recent(lambda: -math.inf)
        signals.subscribe(self.write)
        signals.subscribe(self.warn, "plugin-error", "session-index-error", "session-worker", "session-store")

    def write(self, observation: Observation) -> None:
        count("observations", kind=observation["kind"])
        if not (self._data_dir and self._paths):
            return
        scope, session = observation.get("scope", ""), observation["session"]
        if (scope or session) and self._is_forgotten(scope, session):
            return
        append_observation(self._paths, self._encode(observation))
        if (scope or session) and self._is_forgotten(scope, session):  # it was forgotten while we wrote
            blank_observations(
                self._data_dir, lambda seen: (seen.get("scope", ""), seen.get("session")) == (scope, session)
            )

    def warn(self, observation: Observation) -> None:
        """Tell the app of a failure, without naming a scope: its logs are beyond the reach of `forget`."""
        if observation.get("event") != "started":
            details = [observation.get(name) for name in ("plugin", "event", "path", "message")]
            message = ": ".join(map(str, filter(None, details)))
            if time.monotonic() - self._warned.use(message) > _REPEAT_WARNING_SECONDS:
                self._warned.put(message, time.monotonic())
                _log.warning("akasha-session %s: %s", observation["kind"], message)
