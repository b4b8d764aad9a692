"""Per-session state that cannot grow without end."""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

#: A session's scope, as its events give it, and its id.
SessionKey = tuple[str, str]
MAX_SESSIONS = 2048


class Recent(OrderedDict[K, V]):
    """A mapping that forgets the key least lately used. `get` and `[]` do not count as use."""

    def __init__(self, factory: Callable[[], V], limit: int = MAX_SESSIONS) -> None:
        super().__init__()
        self._factory = factory
        self._limit = limit

    def use(self, key: K) -> V:
        """Give the value of a key, made now if it is new."""
        value = self.get(key)
        return self.put(key, self._factory() if value is None else value)

    def snapshot(self) -> list[tuple[K, V]]:
        """List the items, though other threads may be changing them."""
        # Listing the keys lets no thread run. Making a pair may, by starting a garbage collection.
        return [(key, value) for key in list(self) if (value := self.get(key)) is not None]

    def put(self, key: K, value: V) -> V:
        self[key] = value
        with suppress(KeyError):  # another of the host's threads was quicker
            self.move_to_end(key)
            if len(self) > self._limit:
                self.popitem(last=False)
        return value
