"""What has been forgotten. Tombstones outlive the index, and hold hashes and times but no name or text."""

import os
import time
from abc import ABC, abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from akasha_session.names import hashed_name
from akasha_session.paths import append_private

if TYPE_CHECKING:
    from akasha_session.sources.homes import SessionLog

_ANY = "\0any"
_UNFINISHED = "unfinished"


class Tombstones(ABC):
    """Marks, each with the time at which it was last set."""

    @abstractmethod
    def set(self, name: str) -> None:
        """Set a mark now."""

    @abstractmethod
    def time_ns(self, name: str) -> int:
        """Tell when a mark was set; 0 if it never was."""

    @abstractmethod
    def clear(self, name: str) -> None:
        """Take a mark away."""

    def bury_id(self, root: str, session: str) -> None:
        """Keep every log with this id out of the index for good, in one home."""
        self.set(f"v1/{_hashed(root, session)}")

    def bury_log(self, session: str, log: "SessionLog") -> None:
        """Keep one log out of the index for good, in any home. It is known by its first message."""
        source = log.home.source.name
        if opening := log.opening():
            self.set(f"v2/{_hashed('log', source, session, opening)}")
            self.set(f"v2/{_hashed('log', source, session)}")

    def has_id(self, root: str, session: str) -> bool:
        """Tell whether a session was forgotten in this very home."""
        return bool(self.time_ns(f"v1/{_hashed(root, session)}"))

    def hides(self, log: "SessionLog") -> bool:
        """Tell whether a host's log, wherever it lies now, is that of a forgotten session or its subagent."""
        root, source, header = log.home.root, log.home.source.name, log.header
        session = header.id
        if header.subagent and header.parent and self.has_id(root, header.parent):
            self.bury_id(root, session)
        may_have_moved = self.time_ns(f"v2/{_hashed('log', source, session)}")
        if not self.has_id(root, session):
            return bool(
                may_have_moved and self.time_ns(f"v2/{_hashed('log', source, session, log.opening())}")
            )
        if not may_have_moved:  # forgotten by release 0.1.0, with its parent, or before it had a message
            self.bury_log(session, log)
        return True

    def bury_runs(self, scope: str | None, session: str | None) -> None:
        """Keep out what is still to come from the runs under way. None is any scope, or any session."""
        self.set(_runs(scope, session))

    def ends_run(self, scope: str, session: str, began_ns: int) -> bool:
        """Tell whether a session was forgotten after a run of it began."""
        return any(0 < self.time_ns(mark) >= began_ns for mark in run_marks(scope, session))

    def ends_reading(self, scope: str, session: str, began_ns: int) -> bool:
        """Tell whether what was read of a session's journal since a time must be kept out of the index."""
        return self.ends_run(scope, session, began_ns)

    def bury_notes(self, scope: str) -> None:
        """Keep out the notes of a scope's runs that are under way, which may quote what was forgotten."""
        self.set(f"v2/{_hashed('notes', scope)}")

    def ends_notes(self, scope: str, began_ns: int) -> bool:
        return 0 < self.time_ns(f"v2/{_hashed('notes', scope)}") >= began_ns

    def has_session(self, scope: str, session: str) -> bool:
        """Tell whether a session was ever forgotten by name."""
        return bool(self.time_ns(_runs(scope, session)))

    def begin(self, scope: str | None, session: str | None) -> bool:
        """Note that an erasure is under way, and tell whether an earlier try did not finish."""
        was_begun = self.time_ns(name := f"{_runs(scope, session)}.{_UNFINISHED}")
        self.set(name)
        return bool(was_begun)

    def finish(self, scope: str | None, session: str | None) -> None:
        self.clear(f"{_runs(scope, session)}.{_UNFINISHED}")


class FileTombstones(Tombstones):
    """An empty file for each mark, which even a full disk has room for."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "forgotten"

    def set(self, name: str) -> None:
        append_private(self._folder / name).close()
        now = time.time_ns()  # the file system's own clock may be some milliseconds behind
        os.utime(self._folder / name, ns=(now, now))

    def time_ns(self, name: str) -> int:
        path = f"{self._folder}/{name}".replace("/", os.sep)  # a long path on Windows may have no slash
        try:
            return os.stat(path).st_mtime_ns or 1  # noqa: PTH116 (each turn's end asks)
        except (FileNotFoundError, NotADirectoryError):
            return 0

    def clear(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)


@lru_cache(256)  # a turn asks with each thing that it writes
def run_marks(scope: str, session: str) -> tuple[str, ...]:
    """Name the marks that end a session's runs."""
    return _runs(scope, session), _runs(scope, None), _runs(None, session)


def _hashed(*parts: str) -> str:
    return hashed_name("\0".join(parts))


def _runs(scope: str | None, session: str | None) -> str:
    return f"v2/{_hashed('runs', *(_ANY if name is None else repr(name) for name in (scope, session)))}"
