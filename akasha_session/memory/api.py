"""`Memory`: the one way into the index, for Python, commands, servers and tools alike."""

import copy
import sqlite3
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from akasha_session.errors import InvalidInput
from akasha_session.logs.locate import DEFAULT_SCOPE, Root
from akasha_session.memory import forgetting
from akasha_session.memory.indexer import Indexer
from akasha_session.memory.queries import Queries, T
from akasha_session.memory.report import IndexReport, OnProgress
from akasha_session.memory.store import Store, StoreReset
from akasha_session.paths import data_dir_path

if TYPE_CHECKING:
    from akasha_session.memory.checking import CheckReport


class Memory(Queries):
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
        super().__init__(Store(self.data_dir))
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

    def check(self, session: str | None = None, *, seconds: float | None = None) -> "CheckReport":
        """Check one log, or with None all of them, and the index against them. Stop after about `seconds`."""
        from akasha_session.memory.checking import Checker  # it needs the decoders

        roots, tombstones = self._indexer.roots, forgetting.Tombstones(self.data_dir)
        return self._read(
            lambda db: Checker(db, self.scope, self._indexer.blocks_in_force()).run(
                session, roots, tombstones, seconds
            )
        )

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
            return super()._read(query)
        except StoreReset:
            self.index()
            return super()._read(query)
