"""The contract of a source: it finds one host's logs, and turns them into the events of `history`."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

if TYPE_CHECKING:  # listing logs should not pay for the events' classes
    from akasha_hookspecs.history import Event

_EVENTS_A_RUN = 256
# Windows stops at 260 UTF-16 units for a file and 248 for a folder. This leaves room to change a suffix.
_LONG_PATH_UNITS = 240


def long_path(path: str | os.PathLike[str], *, room: int = 0) -> str:
    r"""Spell a path so that it works at any length, and with `room` more characters joined to it.

    On Windows, a long one gets the prefix `\\?\`, without which it seems not to exist. Others are unchanged.
    """
    text = os.fspath(path)
    if sys.platform == "win32" and not text.startswith("\\\\?\\"):
        whole = os.path.abspath(text)  # noqa: PTH100 (after the prefix, "/" and ".." have no meaning)
        if len(whole.encode("utf-16-le", "surrogatepass")) // 2 + room >= _LONG_PATH_UNITS:
            return f"\\\\?\\UNC{whole[1:]}" if whole.startswith("\\\\") else f"\\\\?\\{whole}"
    return text


class Log(NamedTuple):
    """One session's log. It is read again whenever its size or time has changed."""

    path: str
    size: int
    mtime_ns: int
    archived: bool = False

    @classmethod
    def of(cls, path: str | os.PathLike[str], *, archived: bool = False) -> "Log":
        """Describe a file as it is now, by a path that can be opened however long it is."""
        stat = os.stat(path := long_path(path))  # noqa: PTH116 (a scan does this for every log)
        return cls(path, stat.st_size, stat.st_mtime_ns, archived)


class Header(NamedTuple):
    """What a log says of its session. `parent` is the session that it was forked from, or works for."""

    id: str
    created_ms: int = 0
    cwd: str | None = None
    parent: str | None = None
    subagent: bool = False
    title: str = ""  # where the host keeps that outside the log
    version: int = 0  # of the log's format
    scope: str | None = None  # only for logs that many people share a folder of


class Breach(NamedTuple):
    """A place where a log breaks one of its host's rules."""

    seq: int
    rule: str
    message: str


class Reading:
    """One pass over a log, a run of events at a time. This plain kind always reads the whole log."""

    #: Whether it goes on from the bookmark that it was given. If not, what was read before is dropped.
    resumed = False
    #: The lines that could not be read, since the start of the log.
    lost_lines = 0
    #: The same for compressed frames.
    lost_frames = 0
    #: How far into the log it has come, in the unit of `Log.size`.
    progress = 0
    #: What a user should know, such as that the format is newer than the source.
    warnings: Sequence[str] = ()

    def __init__(self, events: "Iterable[Event]" = ()) -> None:
        self._events = iter(events)

    def __iter__(self) -> "Iterator[Sequence[Event]]":
        while run := list(islice(self._events, _EVENTS_A_RUN)):
            yield run

    def bookmark(self) -> bytes:
        """Say where to go on after the last run. This is stored unredacted, so it must hold no text."""
        return b""

    def close(self) -> None:
        """Let go of the log."""


class Source(ABC):
    """The sessions of one host, in one folder. Return a subclass from the hook `akasha_source`."""

    #: How users name it, in `link`, `--source` and `Memory(sources=...)`.
    name: ClassVar[str]
    #: Whether the host deletes old logs by itself. Their sessions then stay in memory.
    expires: ClassVar[bool] = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def default_folder(cls) -> Path | None:
        """Tell where the host keeps its files for this user, whether or not they are there."""
        return None

    @abstractmethod
    def logs(self) -> Iterable[Log | OSError]:
        """List every log, and the error of each folder that cannot be listed. Open none: this runs often."""

    def logs_again(self, known: Collection[str]) -> Iterable[Log | OSError]:
        """Do as `logs` does, where it is quicker for knowing the paths that it listed before."""
        return self.logs()

    def find(self, session: str, scope: str) -> Log | None:
        """Find one session's log. By default, that is the first whose file is named after it."""
        logs = (log for log in self.logs() if isinstance(log, Log))
        return next((log for log in logs if Path(log.path).name.partition(".")[0].endswith(session)), None)

    def covers(self, path: str) -> bool:
        """Tell whether `logs` would list this path if a log were there. If not, its session is kept."""
        return self.folder.is_dir()

    def archived(self) -> Collection[str]:
        """Name the archived sessions whose logs have not moved; raise ValueError if that is unknown."""
        return ()

    @abstractmethod
    def header(self, log: Log) -> Header | None:
        """Read who a log belongs to; None if it holds no session yet, or is not this host's."""

    def is_foreign(self, log: Log) -> bool:
        """Tell whether a log without a header has an unknown format, of which its user should hear."""
        return False

    @abstractmethod
    def read(self, log: Log, header: Header, bookmark: bytes = b"") -> Reading:
        """Read a log's events, from a bookmark that an earlier reading gave if that is still good."""

    def breaches(self, log: Log) -> Iterable[Breach]:
        """Check a log against its host's own rules."""
        return ()
