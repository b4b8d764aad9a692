"""The surface: the ordered rows that the model sees."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from akasha_session.logs.rows import Row


class Entry(Protocol):
    @property
    def seq(self) -> int: ...


E = TypeVar("E", bound=Entry)


class Seq(NamedTuple):
    """An entry for a surface that need not keep its rows."""

    seq: int


def replaced_span(surface: Sequence[Entry], start: int, end: int) -> slice:
    """Find the positions that a replacement covers.

    A range runs by position, not by number. Only if damage took one of its ends do the numbers decide;
    if that finds nothing either, the span is empty and lies at the end.
    """
    last = None
    for position in reversed(range(len(surface))):
        seq = surface[position].seq
        if last is None and seq == end:
            last = position
        if last is not None and seq == start:
            return slice(position, last + 1)
    within = [
        at for at, entry in enumerate(surface) if start <= entry.seq <= end or entry.seq in (start, end)
    ]
    return slice(within[0], within[-1] + 1) if within else slice(len(surface), len(surface))


def apply(surface: list[E], row: Row, entry: E) -> list[E]:
    """Put a row's `entry` on the surface if it belongs there, and return the entries that it replaced."""
    if replaces := row.replaces:
        span = replaced_span(surface, *replaces)
        replaced, surface[span] = surface[span], [entry]
        return replaced
    if row.surface_op:
        surface.append(entry)
    return []


def fold(rows: Iterable[Row]) -> list[Row]:
    """Reduce a log's rows to those that the model sees now, in its order."""
    surface: list[Row] = []
    for row in rows:
        apply(surface, row, row)
    return surface
