"""The contract of an embedder, which turns texts into vectors for search by meaning."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar


class Embedder(ABC):
    """One model. Return a subclass from the hook `akasha_embedder`, and users can ask for "NAME:MODEL".

    It is made at start-up, so it should load its model only when it first has to embed.
    """

    name: ClassVar[str]

    def __init__(self, model: str) -> None:
        #: This is remembered and given to other processes, so it must mean the same in any of them.
        self.model = model

    @abstractmethod
    def embed(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Sequence[float]]:
        """Give a vector for each redacted text, of up to about 700 characters. Any thread may call this."""
