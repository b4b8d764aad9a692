"""The words of each text. A store looks words up; parsing, ranking and snippets stand above it."""

import json
from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from akasha_session.store.bodies import unpack
from akasha_session.store.reader import EVENT, Connection, SessionFilter, loaded, stored

#: Begins a word that is a stem in some language other than English. No other word has it.
STEM_MARK = "§"

# A text's key holds its group, its length and its id. So a list of matches tells what BM25 needs of each text
# without a look-up, and is sorted with messages first, then the shortest, and only then the newest.
MESSAGES, ACTIONS, REASONING = range(3)
_GROUPS = {"action": ACTIONS, "process": REASONING}
ID_BITS = 32
_ID_MASK = (1 << ID_BITS) - 1
_LENGTH_CLASSES = 64
_LENGTHS = [32 * 2 ** (number / 4) for number in range(_LENGTH_CLASSES)]  # bytes
_LONGEST_OF_CLASS = [round(length * 2 ** (1 / 8)) for length in _LENGTHS[:-1]]


def group_of(kind: str) -> int:
    return _GROUPS.get(kind, MESSAGES)


def shape_of(kind: str, size: int) -> int:
    """Sum up a text's group and its length in bytes as one small number, which is `key >> ID_BITS`."""
    return group_of(kind) * _LENGTH_CLASSES + bisect(_LONGEST_OF_CLASS, size)


def shapes() -> list[tuple[int, float]]:
    """List the group and the length of every shape, in order."""
    return [(group, length) for group in range(REASONING + 1) for length in _LENGTHS]


def key_of(text: int, shape: int) -> int:
    return shape << ID_BITS | _ID_MASK - text


def text_of(key: int) -> int:
    return _ID_MASK - (key & _ID_MASK)


def text_sql(key: str) -> str:
    """Write `text_of` for a column."""
    return f"({_ID_MASK} - ({key} & {_ID_MASK}))"


class Wording(NamedTuple):
    """How a text is indexed.

    A word is a run of ASCII letters and digits and of any characters beyond ASCII. The store ignores the case
    of ASCII, and applies the Porter stemmer to these words and to those of a `Term`.
    """

    shape: int
    words: str  # in order; `search.terms.index_words` gives the same again for the same text
    stems: str  # each begins with STEM_MARK; another release of the stemmers may give others


class NewText(NamedTuple):
    id: int
    scope: str  # as the sessions table has it
    wording: Wording


class Term(NamedTuple):
    """Something that a text can hold, in any of some spellings.

    A spelling is one or more words in lower case, between single spaces, which must follow each other in the
    text. If it ends in `*`, its last word may go on. If `near`, each spelling has two words, which may
    stand in either order and with one word between them.
    """

    spellings: tuple[str, ...]
    near: bool = False


class TextFilter(NamedTuple):
    """Which segments are meant. None is any."""

    sessions: SessionFilter = SessionFilter()
    kinds: tuple[str, ...] = ("intent", "conclusion", "summary", "action")
    since_ms: int | None = None
    until_ms: int | None = None
    during: tuple[tuple[int, int], ...] = ()  # any of these stretches of time, both ends included
    folded: bool = False
    tool: str | None = None
    outcome: str | None = None

    def keys(self) -> range:
        """Give a range in which the key of every such text lies."""
        groups, size = [group_of(kind) for kind in self.kinds], _LENGTH_CLASSES << ID_BITS
        return range(min(groups) * size, (max(groups) + 1) * size)

    def narrows(self) -> bool:
        """Tell whether it asks for more than a scope and a range of keys."""
        groups = [group_of(kind) for kind in self.kinds]
        kinds = [
            kind for kind in (*TextFilter().kinds, "process") if min(groups) <= group_of(kind) <= max(groups)
        ]
        plain = TextFilter(SessionFilter(scope=self.sessions.scope), self.kinds)
        return self != plain or len(set(self.kinds)) < len(kinds)

    def sql(self) -> tuple[str, list[object]]:
        """Write the condition on a segment `g` and its session `s`, and give its values."""
        where, values = self.sessions.sql()
        optional = {
            "g.time_ms >= ?": self.since_ms,
            "g.time_ms <= ?": self.until_ms,
            "lower(g.tool) = lower(?)": self.tool and stored(self.tool),
            "g.outcome = ?": self.outcome,
        }
        given = {condition: value for condition, value in optional.items() if value is not None}
        conditions = [f"g.kind IN ({', '.join('?' * len(self.kinds))})", *given, where]
        conditions += ["g.replaced_by IS NOT NULL"] * self.folded
        if self.during:
            conditions.append(f"({' OR '.join(['g.time_ms BETWEEN ? AND ?'] * len(self.during))})")
        return " AND ".join(conditions), [*self.kinds, *given.values(), *values, *chain(*self.during)]


class Place(NamedTuple):
    """A text in a session."""

    text: int
    session: int
    turn: int
    ordinal: int
    kind: str
    time_ms: int
    subagent: int
    files: str | None  # one path a line
    result_at: int | None
    in_view: int  # the asking session's model still sees it
    in_open_turn: int  # of those, it belongs to the turn under way


class Words(ABC):
    """A store's full-text index, inside one transaction."""

    def __init__(self, db: Connection) -> None:
        self.db = db

    @abstractmethod
    def add(self, texts: Sequence[NewText]) -> None:
        """Take in new texts, each under `key_of(text.id, text.wording.shape)`."""

    @abstractmethod
    def remove(self, texts: Collection[int]) -> None:
        """Take out some texts, whose bodies are still there."""

    @abstractmethod
    def keys(self, texts: Collection[int]) -> list[int]:
        """Give the keys of some texts, in any order."""

    @abstractmethod
    def count(self, terms: Sequence[Term], scope: str | None, most: int | None = None) -> list[int]:
        """Count, for each term, the texts of any kind that hold it, in one scope or in all, up to `most`."""

    @abstractmethod
    def holders(self, terms: Sequence[Term], which: TextFilter, limit: int | None = None) -> list[int]:
        """List the lowest keys of the texts that hold all these terms and pass the filter, in order."""

    @abstractmethod
    def uses(self, terms: Sequence[Term], keys: Collection[int]) -> list[dict[int, int]]:
        """Give, for each term, those of some texts that hold it, and how often.

        Stems are not counted, so a text that has only those has 0. For a term that is `near`, or has a
        spelling of several words, 1 will do.
        """

    def places(self, texts: Collection[int], which: TextFilter, asker: str | None = None) -> dict[int, Place]:
        """Place the texts that pass a filter, each in the most original session that does.

        `asker` is the id of the session for which the search is made.
        """
        where, values = which.sql()
        in_view = "s.id = ? AND g.replaced_by IS NULL"
        is_open = "EXISTS (SELECT 1 FROM turns WHERE session = g.session AND turn = g.turn AND ended IS NULL)"
        seen = f"CASE WHEN {in_view} THEN 1 ELSE 0 END, CASE WHEN {in_view} AND {is_open} THEN 1 ELSE 0 END"
        rows = self.db.execute(
            f"""SELECT g.text, g.session, g.turn, g.ordinal, g.kind, g.time_ms, s.subagent, g.files,
                       g.result_at, {seen if asker else "0, 0"}
                FROM json_each(?) j CROSS JOIN segments g CROSS JOIN sessions s
                WHERE g.text = j.value AND s.key = g.session AND {where}
                ORDER BY s.subagent DESC, g.inherited DESC, g.session DESC""",
            [*([stored(asker)] * 2 if asker else ()), json.dumps(list(texts)), *values],
        )
        return {row[0]: Place._make(row) for row in rows}

    def bodies(self, texts: Collection[int]) -> Iterator[tuple[int, str]]:
        """Yield some texts with their ids. They may be large, so each is unpacked only when it is reached."""
        sql = "SELECT t.id, t.body FROM json_each(?) j CROSS JOIN texts t WHERE t.id = j.value"
        return ((text, unpack(body)) for text, body in self.db.execute(sql, (json.dumps(list(texts)),)))

    def details(self, places: Sequence[Place]) -> list[dict[str, Any]]:
        """Give what a hit says of each place, by the names of its fields."""
        columns = {
            **{name: f"s.{name}" for name in ("scope", "source", "title", "project")},
            **{name: f"g.{name}" for name in ("seq", "step", "replaced_by", "tool", "outcome")},
            "session": "s.id",
            "node": "'1.' || g.arc",
            "event": EVENT,
        }
        rows = self.db.execute(
            f"""SELECT g.text, g.session, {", ".join(columns.values())}
                FROM json_each(?) j CROSS JOIN segments g CROSS JOIN sessions s
                WHERE g.text = j.value AND s.key = g.session""",
            (json.dumps([place.text for place in places]),),
        )
        found = {(text, session): row for text, session, *row in rows}
        return [
            {
                name: loaded(v) if isinstance(v, str) else v
                for name, v in zip(columns, found[place[:2]], strict=True)
            }
            for place in places
        ]
