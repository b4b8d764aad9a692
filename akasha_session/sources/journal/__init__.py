"""The journal: the log that we keep for a host that keeps none, as a source like any other."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from akasha_hookspecs import Header, Log, Source
from akasha_session._recent import Recent
from akasha_session._sharing import delete_when_free
from akasha_session.names import SET_APART, UNKNOWN, current_scope, hashed_name
from akasha_session.paths import append_private, make_private_dir
from akasha_session.sources.dsh.layout import log_in, logs_under
from akasha_session.sources.dsh.source import DshFormat

if TYPE_CHECKING:
    from uuid import UUID

    from akasha_hookspecs import SessionEvent
    from akasha_session.sources.journal.file import JournalFile

#: The journal's name as a source, and its root in the index.
JOURNAL = "journal"
#: Beside a log: what plugins saved at the end of its last turn.
STATE_FILE = "state.v1.json"
LOCK_FILE = "session.lock"
_MAX_OPEN_FILES = 256
_NOTES = "notes.v1"


class Entry(NamedTuple):
    """A redacted event, and when it happened."""

    event: "SessionEvent"
    time_ms: int


class Place(NamedTuple):
    """Where a run stands in its session."""

    turn: int
    step: int


class Batch(NamedTuple):
    """Which of a live run's entries some are, so that a second try cannot double them. Times are our own."""

    run: "UUID"
    first: int  # how many of the run's entries are stored already
    began_ns: int
    waited_ns: int  # since when these have been waiting


def forgotten_with(header: Header) -> list[str]:
    """Name the sessions whose forgetting ends a run: its own and, in a subagent, its parent."""
    return [header.id, header.parent] if header.subagent and header.parent else [header.id]


class Journal(Source):
    """A source that can be written to, by any number of processes."""

    name = JOURNAL

    @property
    def is_away(self) -> bool:
        """Whether a write would keep its caller waiting. One that succeeds in good time ends that."""
        return False

    @abstractmethod
    def append(
        self,
        header: Header,
        entries: Sequence[Entry],
        place: Place | None,
        state: str | None = None,
        batch: Batch | None = None,
    ) -> Place | None:
        """Store one run's events, all or none, and give what to pass as `place` with its next ones.

        Calls for one session do not overlap within a process. A `state` replaces the session's last.
        A `batch` is dropped if its session was forgotten after its run began. After an OSError or a
        StoreError, try again.
        """

    @abstractmethod
    def state(self, session: str, scope: str) -> str:
        """Give the state that was last appended to a session, or ""."""

    @abstractmethod
    def logs_of(self, session: str | None, scope: str | None) -> list[Log]:
        """List the logs with this id, or in this scope, or both."""

    @abstractmethod
    def erase(self, log: Log) -> None:
        """Delete a log, if it is still there."""

    @abstractmethod
    def notes(self, session: str, scope: str) -> list[str]:
        """List what was added to a session's requests, which its host's history does not hold."""

    @abstractmethod
    def add_notes(self, session: str, scope: str, notes: Sequence[str]) -> None:
        """Keep more notes, each a line of ASCII, if the session has a log. They go when it does."""

    @abstractmethod
    def erase_notes(self, scope: str) -> None:
        """Delete the notes of a whole scope, any of which may quote a session that is being forgotten."""


class FileJournal(Journal, DshFormat):
    """A log in DSH's v4 format for each session, in folders named by hashes of its scope and id."""

    def __init__(self, folder: Path, ends_run: Callable[[str, str, int], bool]) -> None:
        super().__init__(folder)
        self._ends_run = ends_run
        self._files: Recent[tuple[str, str], JournalFile | None] = Recent(lambda: None, _MAX_OPEN_FILES)

    def logs(self) -> list[Log | OSError]:
        return logs_under(self.folder)

    def logs_again(self, known: Collection[str]) -> list[Log | OSError]:
        return logs_under(self.folder, known)

    def find(self, session: str, scope: str) -> Log | None:
        return log_in(_folder_of(self.folder, scope, session))

    def logs_of(self, session: str | None, scope: str | None) -> list[Log]:
        scopes = (
            ["*"]
            if scope is None
            else [hashed_name(s) for s in (scope, SET_APART + scope) if current_scope(s) == scope]
        )
        name = "*" if session is None else hashed_name(session)
        if session is None or scope is None:
            folders = [folder for top in scopes for folder in self.folder.glob(f"{top}/{name}")]
        else:  # each new session asks this, and a pattern is slow to compile
            folders = [self.folder / top / name for top in scopes]
        return list(filter(None, map(log_in, folders)))

    def header(self, log: Log) -> Header | None:
        """Read a header. A log whose scope is lost, or is not its folder's, is kept apart from all scopes."""
        from akasha_session.sources.journal.file import exact_names

        if not (header := super().header(log)):
            return None
        session, scope = exact_names(log.path) or (header.id, header.scope)
        folder = Path(log.path).parents[1].name
        known = current_scope(scope) if scope and hashed_name(scope) == folder else UNKNOWN + folder
        return header._replace(id=session, scope=known)

    def append(
        self,
        header: Header,
        entries: Sequence[Entry],
        place: Place | None,
        state: str | None = None,
        batch: Batch | None = None,
    ) -> Place | None:
        scope, session = header.scope or "", header.id
        if self._is_dropped(header, batch):
            return None
        try:
            return self._file(scope, session).append(header, entries, place, state)
        finally:
            if self._is_dropped(header, batch):  # it was forgotten while we wrote
                for log in self.logs_of(session, scope):
                    with suppress(OSError):
                        self.erase(log)

    def _is_dropped(self, header: Header, batch: Batch | None) -> bool:
        return batch is not None and any(
            self._ends_run(header.scope or "", session, batch.began_ns) for session in forgotten_with(header)
        )

    def _file(self, scope: str, session: str) -> "JournalFile":
        from akasha_session.sources.journal.file import JournalFile

        if not (file := self._files.get(key := (scope, session))):
            earlier = self.logs_of(session, scope) if scope.startswith("~") else []
            folder = _folder_of(self.folder, scope, session)
            file = JournalFile(Path(earlier[0].path).parent if earlier else folder)
        self._files.put(key, file)
        return file

    def state(self, session: str, scope: str) -> str:
        try:
            return (_folder_of(self.folder, scope, session) / STATE_FILE).read_text("ascii", "replace")
        except OSError:
            return ""

    def erase(self, log: Log) -> None:
        folder = Path(log.path).parent
        for path in folder.glob("*"):
            if path.name != LOCK_FILE:
                delete_when_free(path)
        with suppress(OSError):  # a later run is writing, or the scope has other sessions
            (folder / LOCK_FILE).unlink(missing_ok=True)
            folder.rmdir()
            folder.parent.rmdir()

    def notes(self, session: str, scope: str) -> list[str]:
        try:
            return self._notes_file(session, scope).read_text("ascii", errors="replace").splitlines()
        except FileNotFoundError:
            return []

    def add_notes(self, session: str, scope: str, notes: Sequence[str]) -> None:
        make_private_dir(self.folder)  # or a journal that cannot be written would pass for a forgotten one
        if (path := self._notes_file(session, scope)).parent.exists():
            with append_private(path) as file:
                file.write("".join(f"\n{note}" for note in notes).encode())  # a torn line spoils no other

    def erase_notes(self, scope: str) -> None:
        for path in self.folder.glob(f"{hashed_name(scope)}/*/{_NOTES}"):
            delete_when_free(path)

    def _notes_file(self, session: str, scope: str) -> Path:
        return _folder_of(self.folder, scope, session) / _NOTES


@lru_cache(_MAX_OPEN_FILES)
def _folder_of(journal: Path, scope: str, session: str) -> Path:
    return journal / hashed_name(scope) / hashed_name(session)
