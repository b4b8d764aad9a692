"""Keep what was worked out for a session until that session changes."""

import threading
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from attrs import Factory, define

from akasha_session._recent import Recent
from akasha_session.models import Session

T = TypeVar("T")


@define
class _Slot:
    revision: str
    value: object = None
    filling: threading.Lock = Factory(threading.Lock)


class SessionCache:
    """The values last asked for. Threads that want the same one wait for the first to make it."""

    def __init__(self, capacity: int) -> None:
        self._slots: Recent[Hashable, _Slot | None] = Recent(lambda: None, capacity)
        self._lock = threading.Lock()
        self._hits = self._misses = 0

    def get(self, session: Session, what: Hashable, make: Callable[[], T]) -> T:
        name = _name(session, what)
        with self._lock:
            slot = self._slots.get(name)
            if slot and slot.revision == session.revision:
                self._hits += 1
            else:
                self._misses += 1
                slot = _Slot(session.revision)
            self._slots.put(name, slot)
        with slot.filling:
            if slot.value is None:
                slot.value = make()
            return cast(T, slot.value)

    def has(self, session: Session, what: Hashable) -> bool:
        """Tell whether `get` would answer at once."""
        slot = self._slots.get(_name(session, what))
        return slot is not None and slot.revision == session.revision and slot.value is not None

    def figures(self) -> dict[str, int]:
        return {"hits": self._hits, "misses": self._misses, "entries": len(self._slots)}


def _name(session: Session, what: Hashable) -> Hashable:
    # A rebuilt index hands out its keys again, so the path says whose key it is.
    return session.key, session.path, what
