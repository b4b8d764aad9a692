"""Keep observations in `logs/hooks.jsonl`, and read them back."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from akasha_session.paths import append_private
from akasha_session.redaction import redact
from akasha_session.signals import Observation, Signals

#: A file this large becomes `hooks.1.jsonl`, in place of the one before.
MAX_BYTES = 5 << 20


def log_paths(data_dir: Path) -> tuple[Path, Path]:
    """Give the older and the current file."""
    return data_dir / "logs" / "hooks.1.jsonl", data_dir / "logs" / "hooks.jsonl"


class ObservationLog:
    def __init__(self, data_dir: Path, signals: Signals) -> None:
        self._older, self._current = log_paths(data_dir)
        self._encode = json.JSONEncoder(ensure_ascii=False, default=lambda value: redact(str(value))).encode
        signals.subscribe(self.write)

    def write(self, observation: Observation) -> None:
        # Opened each time and written in one call, so that several hosts can share and rotate the file.
        line = f"{self._encode(observation)}\n".encode(errors="backslashreplace")
        with append_private(self._current) as file:
            file.write(line)
            is_full = file.tell() > MAX_BYTES
        if is_full:
            # Another writer may have rotated it already or, on Windows, have it open.
            with suppress(FileNotFoundError, PermissionError):
                if self._current.stat().st_size > MAX_BYTES:
                    self._current.replace(self._older)


def read_observations(data_dir: Path, *kinds: str) -> Iterator[Observation]:
    """Yield the logged observations of these kinds, or of all, oldest first. A torn line is passed over."""
    for path in filter(Path.exists, log_paths(data_dir)):
        for line in path.read_bytes().splitlines():
            try:
                observation = json.loads(line)
            except ValueError:
                continue
            if isinstance(observation, dict) and (not kinds or observation.get("kind") in kinds):
                yield observation
