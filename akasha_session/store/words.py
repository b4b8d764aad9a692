"""The words of each text, for search."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence


class Words(ABC):
    """A store's full-text index, inside one transaction."""

    @abstractmethod
    def add(self, texts: Sequence[tuple[int, str]]) -> None:
        """Take in new texts, each as its id and its `index_terms`."""

    @abstractmethod
    def remove(self, texts: Iterable[tuple[int, str]]) -> None:
        """Take out texts, each given as its id and its body."""
