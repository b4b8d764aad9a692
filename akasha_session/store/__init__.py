"""The store: where the index, the journal and the tombstones are kept. All SQL is in this package."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from akasha_session.errors import MissingExtra, StoreError

if TYPE_CHECKING:
    from akasha_hookspecs import Log
    from akasha_session.sources.journal import Journal
    from akasha_session.store.address import PostgresAddress
    from akasha_session.store.reader import Known, Reader
    from akasha_session.store.tombstones import Tombstones
    from akasha_session.store.writer import Writer

#: The format of the index. An older one is rebuilt from the logs, and a newer one refused.
INDEX_VERSION = 2


class StoreReset(StoreError):
    """The index was damaged or out of date, and has been deleted. Indexing rebuilds it from the logs."""


class Backlog(NamedTuple):
    """Logs of the journal that the index is behind on, and what it has of them."""

    logs: "list[Log]"
    known: "list[Known]"
    store_id: str
    is_share: bool  # there may be more


class Store(ABC):
    """Lend transactions to any thread. Failures are raised as `StoreError`."""

    journal: "Journal"
    tombstones: "Tombstones"

    def connect(self) -> None:  # noqa: B027 (a file is made when it is first needed)
        """Raise now if the store's address is wrong."""

    def backlog(self, scope: str | None, *, shared: bool) -> Backlog | None:
        """List what needs indexing or, if `shared`, claim a part of it. None if only a scan can tell."""
        return None

    def is_being_written(self) -> bool:
        """Tell whether `write` would have to wait just now."""
        return False

    @abstractmethod
    def exists(self) -> bool:
        """Tell whether there is an index yet, without making one."""

    @abstractmethod
    def size(self) -> int:
        """Count the bytes of the index."""

    @abstractmethod
    def read(self) -> "AbstractContextManager[Reader]":
        """Open a transaction that sees one state of the index, and blocks nobody."""

    @abstractmethod
    def write(self) -> "AbstractContextManager[Writer]":
        """Open a transaction that commits unless it raises."""

    @abstractmethod
    def remembered(self, name: str) -> str | None:
        """Give a user's choice that outlives the index."""

    @abstractmethod
    def remember(self, name: str, value: str) -> None:
        """Keep such a choice."""

    @abstractmethod
    def scrub(self) -> None:
        """See to it that nothing deleted lingers, or raise."""

    @abstractmethod
    def close(self) -> None:
        """Let go of idle connections. The store can still be used."""


def open_store(data_dir: Path, address: "PostgresAddress | None") -> Store:
    """Make the store at an address, or else that in the data directory. Nothing is opened yet."""
    if not address:
        from akasha_session.store.sqlite.database import SqliteStore

        return SqliteStore(data_dir)
    try:
        from akasha_session.store.postgres import PostgresStore
    except ImportError as error:
        raise MissingExtra("a PostgreSQL store", error, "postgres") from error
    return PostgresStore(address)
