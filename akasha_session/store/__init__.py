"""The store: where the index, the journal and the tombstones are kept. All SQL is in this package."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from akasha_session.errors import StoreError

if TYPE_CHECKING:
    from akasha_session.sources.journal import Journal
    from akasha_session.store.reader import Reader
    from akasha_session.store.tombstones import Tombstones
    from akasha_session.store.writer import Writer

#: The format of the index. An older one is rebuilt from the logs, and a newer one refused.
INDEX_VERSION = 2


class StoreReset(StoreError):
    """The index was damaged or out of date, and has been deleted. Indexing rebuilds it from the logs."""


class Store(ABC):
    """Lend transactions to any thread. Failures are raised as `StoreError`."""

    journal: "Journal"
    tombstones: "Tombstones"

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
    def scrub(self) -> None:
        """See to it that nothing deleted lingers, or raise."""

    @abstractmethod
    def close(self) -> None:
        """Let go of idle connections. The store can still be used."""
