"""The folders of logs that one `Memory` reads, and the way from a session to its log."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from akasha_hookspecs import Header, Log, Reading, Source
from akasha_session.errors import InvalidInput, NotFound
from akasha_session.extensions import Extensions
from akasha_session.names import DEFAULT_SCOPE, hashed_name
from akasha_session.paths import checked_path
from akasha_session.sources.copies import COPIES, Copies
from akasha_session.sources.dsh.layout import DshHome
from akasha_session.sources.dsh.source import DshSource
from akasha_session.sources.journal import JOURNAL, Journal
from akasha_session.sources.links import Link, read_links

if TYPE_CHECKING:
    from akasha_hookspecs.history import Event
    from akasha_session.models import Session


class Home(NamedTuple):
    """One source's folder. `root` names it in the index; the journal's `scope` is in each log's header."""

    root: str
    source: Source
    scope: str | None
    copies: Copies | None = None


class SessionLog(NamedTuple):
    """A session's log, with the `source` that can read it: its home's, or that of the home's copies."""

    home: Home
    source: Source
    log: Log
    header: Header

    @property
    def scope(self) -> str:
        return self.home.scope or self.header.scope or ""

    def read(self, bookmark: bytes = b"") -> "closing[Reading]":
        return closing(self.source.read(self.log, self.header, bookmark))

    def events(self) -> "Iterator[Event]":
        """Yield every event as it was logged, unredacted."""
        try:
            with self.read() as reading:
                for run in reading:
                    yield from run
        except OSError as error:
            raise _unreadable(self.header.id, error) from error

    def opening(self) -> str:
        """Sum up the first message, which moving, recompressing and migrating a log leave as it is."""
        from akasha_hookspecs.history import Prompt, Reply, Task

        first = next((event for event in self.events() if isinstance(event, Prompt | Task | Reply)), None)
        return f"{first.id}@{first.time_ms}:{crc32(first.text.encode(errors='replace'))}" if first else ""


class Homes:
    """The journal, a DSH home, some `given` folders and, if `linked`, those linked in the data directory."""

    def __init__(
        self,
        data_dir: Path,
        journal: Journal,
        dsh: DshHome | None,
        given: Mapping[str, Path | str],
        extensions: Extensions,
        *,
        linked: bool,
    ) -> None:
        self._data_dir, self._dsh, self._extensions, self._linked = data_dir, dsh, extensions, linked
        self._journal, self.journal = journal, Home(JOURNAL, journal, None)
        self._given = [self.link_to(name, folder) for name, folder in given.items()]
        links = read_links(data_dir)
        is_linked = linked and links.homes and (not dsh or Link("dsh", str(dsh.home)) in links.homes)
        #: The scope of sessions whose host names none.
        self.shared_scope = links.scope if is_linked else dsh.key if dsh else DEFAULT_SCOPE

    def current(self, problems: list[str] | None = None) -> list[Home]:
        """List the homes as they are linked now, and add to `problems` those whose source is missing."""
        links = read_links(self._data_dir)
        scopes = dict.fromkeys(self._given, self.shared_scope)
        scopes |= dict.fromkeys(links.homes if self._linked else (), links.scope)
        homes = {}
        if dsh := self._dsh:
            scope = scopes.pop(Link("dsh", str(dsh.home)), self.shared_scope)
            homes[dsh.key] = Home(dsh.key, DshSource(dsh.home, dsh), scope)
        for link, scope in scopes.items():
            try:
                home = self.home_of(link, scope)
            except InvalidInput as error:
                (problems if problems is not None else []).append(f"cannot read {link.folder}: {error}")
            else:
                homes.setdefault(home.root, home)
        return [*homes.values(), self.journal]

    def excluded(self) -> list[str]:
        return read_links(self._data_dir).excluded

    def link_to(self, name: str, folder: Path | str | None) -> Link:
        """Check a source's name and folder. With no folder, it is the host's usual one."""
        source = self._extensions.source(name.strip().lower())
        if not (
            path := checked_path(f"the folder of {name}", folder or source.default_folder(), must_exist=True)
        ):
            raise InvalidInput(f"name the folder in which {name} keeps its sessions")
        return Link(source.name, str(path))

    def home_of(self, link: Link, scope: str) -> Home:
        source = self._extensions.source(link.source)(Path(link.folder))
        root = source.home.key if isinstance(source, DshSource) else f"{link.source}:{link.folder}"
        return Home(root, source, scope, self.copies_of(root) if source.expires else None)

    def copies_of(self, root: str) -> Copies:
        return Copies(self._data_dir / COPIES / hashed_name(root))

    def erase_copies(self, session: str, *, besides: Collection[str]) -> None:
        """Delete a session's copies, `besides` those of some roots. A home that moved has left one behind."""
        spared = {self.copies_of(root).folder for root in besides}
        for folder in set((self._data_dir / COPIES).glob("*")) - spared:
            Copies(folder).erase(session)

    def log_of(self, session: "Session") -> SessionLog:
        """Open the log of an indexed session, which may lie in a home that is not read here."""
        home = self.journal
        if session.root != JOURNAL:
            home = self.home_of(link_of(session), session.scope)._replace(root=session.root)
        source, log = home.source, Log(session.path, session.size, 0, session.archived)
        if (copies := home.copies) and (
            Path(log.path).parent == copies.folder or not Path(log.path).exists()
        ):
            source, log = copies, copies.find(session.id, session.scope) or log
        try:
            header = source.header(log) or Header(session.id)
        except OSError as error:
            raise _unreadable(session.id, error) from error
        return SessionLog(home._replace(scope=home.scope and session.scope), source, log, header)

    def find(self, session: str, scope: str | None) -> list[SessionLog]:
        """Find the logs of a session by its whole id, without the index."""
        found = self.journalled(session, scope)
        for home in self.current():
            if home.scope and scope in (None, home.scope) and (log := home.source.find(session, home.scope)):
                found += filter(lambda each: each.header.id == session, [_opened(home, log, Header(session))])
        return found

    def beginning_with(self, prefix: str, scope: str | None) -> list[SessionLog]:
        """Find the logs whose ids begin so, without the index. A host's must have that in their paths too."""
        found = []
        for home in self.current():
            logs = (log for log in home.source.logs() if isinstance(log, Log))
            found += [_opened(home, log, Header("")) for log in logs if prefix in log.path or not home.scope]
        return [log for log in found if log.header.id.startswith(prefix) and scope in (None, log.scope)]

    def journalled(self, session: str | None, scope: str | None) -> list[SessionLog]:
        """List the journal's logs with this id, or in this scope, or both."""
        unknown = Header(session or "", scope=scope)
        return [_opened(self.journal, log, unknown) for log in self._journal.logs_of(session, scope)]


def link_of(session: "Session") -> Link:
    """Give the home that a host's session was read from."""
    folder = Path(session.root.partition(":")[2])
    return Link(session.source, str(folder.parent if session.source == DshSource.name else folder))


def _unreadable(session: str, error: OSError) -> NotFound:
    return NotFound(f"cannot read the log of session {session!r}: {error.strerror}")


def _opened(home: Home, log: Log, otherwise: Header) -> SessionLog:
    header = None
    with suppress(OSError):  # reading it will give the cause
        header = home.source.header(log)
    return SessionLog(home, home.source, log, header or otherwise)
