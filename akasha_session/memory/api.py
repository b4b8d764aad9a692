"""`Memory`: the one way into the index, for Python, commands, servers and tools alike."""

import copy
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from akasha_session.errors import InvalidInput
from akasha_session.logs.locate import DEFAULT_SCOPE, Root
from akasha_session.memory import forgetting, search, sessions, stats
from akasha_session.memory.indexer import Indexer, OnProgress
from akasha_session.memory.report import IndexReport
from akasha_session.memory.search.periods import Moment
from akasha_session.memory.store import Store, StoreReset
from akasha_session.paths import data_dir_path

if TYPE_CHECKING:
    from akasha_session.memory.health import SessionHealth
    from akasha_session.watch.hits import Sensitivity

T = TypeVar("T")


class Memory:
    """Index and read the sessions of a DSH home and of the journal. Safe to share between threads.

    Nothing is read from the logs until `index` is called. With `read_dsh=False`, no DSH home is.
    """

    def __init__(
        self,
        data_dir: Path | str | None = None,
        dsh_home: Path | str | None = None,
        *,
        read_dsh: bool = True,
        injected_blocks: Sequence[str] | None = None,
    ) -> None:
        self.data_dir = data_dir_path(data_dir)
        self.dsh = Root.of_dsh(dsh_home) if read_dsh else None
        #: The scope of sessions whose host names none: the DSH home's, if there is one.
        self.shared_scope = self.dsh.key if self.dsh else DEFAULT_SCOPE
        #: The only scope in view; None is all of them.
        self.scope: str | None = None
        self._store = Store(self.data_dir)
        roots = [*filter(None, [self.dsh]), Root.of_journal(self.data_dir)]
        self._indexer = Indexer(self._store, roots, forgetting.Tombstones(self.data_dir), injected_blocks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def scoped(self, scope: str) -> Self:
        """Make a view of the same index that can read one scope and no other."""
        if self.scope not in (None, scope):
            raise InvalidInput(f"this view sees one scope, and {scope!r} is another")
        view = copy.copy(self)
        view.scope = scope
        return view

    def index(
        self,
        session: str | None = None,
        *,
        seconds: float | None = None,
        progress: OnProgress | None = None,
        set_aside: Collection[str] = (),
    ) -> IndexReport:
        """Catch up with every log, or only that of the session with this whole id.

        Stop early after about `seconds`. The logs at the paths `set_aside` are not opened.
        """
        only = (self.scope or self.shared_scope, session) if session else None
        return self._indexer.run(only, seconds=seconds, progress=progress, set_aside=set_aside)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        offset: int = 0,
        session: str | None = None,
        project: str | None = None,
        kind: str | Iterable[str] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        folded: bool = False,
        archived: bool | None = None,
        reasoning: bool = False,
        subagents: bool = False,
    ) -> search.SearchResult:
        """Find the segments that best answer any text."""

        def run(db: sqlite3.Connection) -> search.SearchResult:
            filters = search.Filters(
                scope=self.scope,
                session=sessions.resolve_session(db, self.scope, session).key if session else None,
                project=project,
                kinds=kind,
                since=since,
                until=until,
                folded=folded,
                archived=archived,
                reasoning=reasoning,
                subagents=subagents,
            )
            return search.search(db, query, filters, limit=limit, offset=offset)

        return self._read(run)

    def session(self, session: str) -> sessions.Session:
        """Look up a session by its id or a unique prefix of it."""
        return self._read(lambda db: sessions.resolve_session(db, self.scope, session))

    def totals(self) -> sessions.Totals:
        """Count sessions and segments, quickly."""
        return self._read(lambda db: sessions.totals(db, self.scope))

    def stats(self) -> stats.Stats:
        """Describe what the index holds."""
        return self._read(lambda db: stats.collect(db, self.scope))

    def scan(
        self, session: str, *, loops: bool = True, sensitivity: "Sensitivity" = "normal"
    ) -> "SessionHealth":
        """Give a session's density by turn, compactions and loops. Only `loops` needs its whole log read."""
        from akasha_session.memory import health  # the decoders and detectors load only for this

        found = self.session(session)
        known = self._read(lambda db: health.from_index(db, found))
        return health.with_loops(known, found.path, sensitivity) if loops else known

    def forget(self, session: str | None = None, *, scope: str | None = None) -> forgetting.Forgotten:
        """Remove a session, or else a whole scope, from the journal and the index for good.

        A host's own logs are left alone, and never indexed again.
        """
        view = self if scope is None else self.scoped(scope)
        if session is None and scope is None:
            raise InvalidInput("name a session or a scope to forget")
        self.index()
        return forgetting.forget(self._store, self.data_dir, view.scope, session)

    def _read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._store.read() as db:
                return query(db)
        except StoreReset:
            self.index()
            with self._store.read() as db:
                return query(db)
