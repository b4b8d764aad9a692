"""`logs/hooks.jsonl`: append observations, read them back, and blank those that are to be forgotten."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from akasha_session.paths import append_private

#: A file this large becomes `hooks.1.jsonl`, in place of the one before.
MAX_BYTES = 5 << 20

Observation = Mapping[str, Any]


def log_paths(data_dir: Path) -> tuple[Path, Path]:
    """Give the older and the current file."""
    return data_dir / "logs" / "hooks.1.jsonl", data_dir / "logs" / "hooks.jsonl"


def append_observation(paths: tuple[Path, Path], line: str) -> None:
    # Opened each time and written in one call, so that several hosts can share and rotate the file.
    older, current = paths
    with append_private(current) as file:
        file.write(f"{line}\n".encode(errors="backslashreplace"))
        is_full = file.tell() > MAX_BYTES
    if is_full:
        # Another writer may have rotated it already or, on Windows, have it open.
        with suppress(FileNotFoundError, PermissionError):
            if current.stat().st_size > MAX_BYTES:
                current.replace(older)


def read_observations(data_dir: Path, *kinds: str) -> Iterator[Observation]:
    """Yield the logged observations of these kinds, or of all, oldest first. A torn line is passed over."""
    may_fit = re.compile("|".join(map(re.escape, kinds)).encode()).search  # parsing is the slow part
    for path in filter(Path.exists, log_paths(data_dir)):
        for observation in filter(None, map(_parse, filter(may_fit, path.read_bytes().split(b"\n")))):
            if not kinds or observation.get("kind") in kinds:
                yield observation


def blank_observations(data_dir: Path, is_doomed: Callable[[Observation], bool]) -> None:
    """Write spaces over some observations, and over torn ones. In place, it loses no other writer's line."""
    for path in reversed(log_paths(data_dir)):  # the current file first, as it may become the older one
        with suppress(FileNotFoundError, NotADirectoryError), path.open("r+b") as file:
            offset = 0
            for line in file.read().split(b"\n"):
                if line.strip() and (not (observation := _parse(line)) or is_doomed(observation)):
                    file.seek(offset)
                    file.write(b" " * len(line))
                offset += len(line) + 1


def _parse(line: bytes) -> Observation | None:
    try:
        observation = json.loads(line)
    except ValueError:
        return None
    return observation if isinstance(observation, dict) else None
