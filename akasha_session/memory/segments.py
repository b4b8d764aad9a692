"""Read a session's segments and turns in order."""

import sqlite3
from collections.abc import Iterable, Iterator

from attrs import fields, frozen

from akasha_session.errors import InvalidInput
from akasha_session.memory.bodies import unpack
from akasha_session.memory.event_column import EVENT
from akasha_session.memory.sessions import page
from akasha_session.search.filters import Filters

#: Past every ordinal.
END = 2**62
_SELECT = f"""
    SELECT g.ordinal, g.seq, g.turn, g.step, g.time_ms, g.kind, {EVENT},
           t.body AS text, g.replaced_by, '1.' || g.arc AS node, g.tool, g.outcome, g.exit_code, g.files,
           g.inherited
    FROM segments g INDEXED BY segments_by_ordinal CROSS JOIN texts t ON t.id = g.text
    WHERE g.session = ? AND g.ordinal >= ? AND g.ordinal < ?
          AND instr(coalesce(nullif(?, ''), g.kind), g.kind)
"""


@frozen(kw_only=True)
class Segment:
    """One message, summary or tool call with its result, redacted."""

    ordinal: int  # its place in the session
    seq: int
    turn: int
    step: int
    time_ms: int
    kind: str
    event: str  # the type of the row at `seq`
    text: str
    on_surface: bool
    replaced_by: int | None
    node: str  # the leaf of the arc tree that holds it
    tool: str | None
    outcome: str | None  # of an action: ok, failed or pending
    exit_code: int | None
    files: tuple[str, ...]
    inherited: bool  # a fork's copy


@frozen
class Turn:
    """One turn. `chars` and `bold` give its formatting density."""

    turn: int
    time_ms: int
    first_ordinal: int
    end_ordinal: int  # exclusive
    chars: int
    bold: int
    compactions: int
    ended: str | None  # the host's reason; None while the turn is open


def walk(
    db: sqlite3.Connection,
    key: int,
    ordinals: range,
    kinds: str | Iterable[str] | None = None,
    *,
    backwards: bool = False,
    offset: int = 0,
    limit: int | None = None,
) -> Iterator[Segment]:
    """Yield the segments of some kinds in a range of ordinals."""
    cursor = db.execute(
        f"{_SELECT} ORDER BY g.ordinal {'DESC' if backwards else 'ASC'} {page(offset, limit)}",
        (key, ordinals.start, ordinals.stop, " ".join(Filters(kinds=kinds).kinds)),
    )
    names = [column[0] for column in cursor.description]
    for row in cursor.fetchall():
        values = dict(zip(names, row, strict=True))
        values["text"] = unpack(values["text"])
        values["files"] = tuple(values["files"].split("\n")) if values["files"] else ()
        values["inherited"] = bool(values["inherited"])
        yield Segment(**values, on_surface=values["replaced_by"] is None)


def ordinals_of_turns(db: sqlite3.Connection, key: int, first: int, last: int) -> range:
    """Find where some turns begin and end, both included."""
    if not 0 <= first <= last:
        raise InvalidInput(f"turns {first}-{last} is no range: give the earlier turn first")
    [(start, stop)] = db.execute(
        "SELECT min(first_ordinal), max(end_ordinal) FROM turns WHERE session = ? AND turn BETWEEN ? AND ?",
        (key, min(first, END), min(last, END)),
    )
    return range(start or 0, stop or 0)


def list_turns(
    db: sqlite3.Connection, key: int, start: int | None, limit: int | None, back: bool
) -> list[Turn]:
    names = ", ".join(column.name for column in fields(Turn))
    which = "turn <= ? ORDER BY turn DESC" if back else "turn >= ? ORDER BY turn"
    bound = (END if back else 0) if start is None else start
    rows = db.execute(
        f"SELECT {names} FROM turns WHERE session = ? AND {which} {page(0, limit)}", (key, bound)
    )
    return [Turn(*row) for row in rows]
