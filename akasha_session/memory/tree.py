"""The arc tree: an outline of a session. Only its leaves' bounds are stored, so it is always current."""

import json
import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from attrs import frozen

from akasha_session.display import shorten
from akasha_session.errors import InvalidInput, NotFound
from akasha_session.memory.bodies import unpack
from akasha_session.memory.keywords import Keywords
from akasha_session.memory.segments import END
from akasha_session.memory.sessions import Session, require_counts

GIST_CHARS = 400
_TOP_NODES = 2
_FAN_OUT = 4
_TOP_LEVEL = 3
_NAME = re.compile(r"(\d)\.(\d{1,9})")
_SAMPLED_MESSAGES = 24
_SAMPLED_CHARS = 500


@frozen(kw_only=True)
class Node:
    """A stretch of a session, named "level.number". Its ranges include both ends."""

    name: str
    level: int
    first_turn: int
    last_turn: int
    first_seq: int
    last_seq: int
    first_time_ms: int
    last_time_ms: int
    segments: int
    keywords: tuple[str, ...]
    gist: str
    children: tuple[str, ...]


@frozen(kw_only=True)
class Tree:
    """The nodes asked for, each before its children."""

    session: str
    levels: int
    top_nodes: int  # how many the top level has
    nodes: list[Node]


class _Message(NamedTuple):
    kind: str
    text: str


class Arcs:
    """The shape of one session's tree."""

    def __init__(self, db: sqlite3.Connection, session: Session) -> None:
        self._db = db
        self._session = session
        [(leaves,)] = db.execute("SELECT coalesce(max(arc), 0) FROM arcs WHERE session = ?", (session.key,))
        self._widths: list[int] = [leaves]
        while self._widths[-1] > _TOP_NODES and len(self._widths) < _TOP_LEVEL:
            self._widths.append(-(-self._widths[-1] // _FAN_OUT))

    def tree(self, node: str | None, *, depth: int, offset: int, limit: int | None) -> Tree:
        """Describe `depth` levels, from a node or else from a page of the top level."""
        require_counts(1, depth=depth)
        require_counts(offset=offset, limit=limit or 0)
        levels, width = len(self._widths), self._widths[-1]
        top = [(levels, number) for number in range(1, width + 1)[offset:][:limit]]
        keywords = Keywords([message.text for message in self._sample(range(END), 2 * _SAMPLED_MESSAGES)])
        roots = [self._parse(node)] if node else top
        nodes = [found for root in roots for found in self._descend(*root, depth, keywords)]
        return Tree(session=self._session.id, levels=levels, top_nodes=width, nodes=nodes)

    def ordinals(self, node: str) -> range:
        return self._span(*self._parse(node))

    def _parse(self, node: str) -> tuple[int, int]:
        if not (name := _NAME.fullmatch(node.strip())):
            raise InvalidInput(f'{node!r} is not a node: they are named "level.number", such as "1.2"')
        level, number = int(name[1]), int(name[2])
        if not (1 <= level <= len(self._widths) and 1 <= number <= self._widths[level - 1]):
            lasts = ", ".join(f"{level}.{width}" for level, width in enumerate(self._widths, 1))
            raise NotFound(f"session {self._session.id!r} has no node {node}: its levels end at {lasts}")
        return level, number

    def _span(self, level: int, number: int) -> range:
        leaves = _FAN_OUT ** (level - 1)
        [(start, stop)] = self._db.execute(
            "SELECT min(first_ordinal), max(end_ordinal) FROM arcs WHERE session = ? AND arc BETWEEN ? AND ?",
            (self._session.key, (number - 1) * leaves + 1, number * leaves),
        )
        return range(start, stop)

    def _descend(self, level: int, number: int, depth: int, keywords: Keywords) -> Iterator[Node]:
        below = range(1, self._widths[level - 2] + 1) if level > 1 else range(0)
        children = below[(number - 1) * _FAN_OUT : number * _FAN_OUT]
        span = self._span(level, number)
        cursor = self._db.execute(
            """SELECT min(turn) AS first_turn, max(turn) AS last_turn, min(seq) AS first_seq,
                      max(seq) AS last_seq, min(time_ms) AS first_time_ms, max(time_ms) AS last_time_ms,
                      count(*) AS segments
               FROM segments WHERE session = ? AND ordinal >= ? AND ordinal < ?""",
            (self._session.key, span.start, span.stop),
        )
        ranges = {
            column[0]: value or 0 for column, value in zip(cursor.description, cursor.fetchone(), strict=True)
        }
        messages = self._sample(span, _SAMPLED_MESSAGES)
        yield Node(
            name=f"{level}.{number}",
            level=level,
            keywords=keywords.of([message.text for message in messages]),
            gist=_gist(messages),
            children=tuple(f"{level - 1}.{child}" for child in children),
            **ranges,
        )
        for child in children if depth > 1 else ():
            yield from self._descend(level - 1, child, depth - 1, keywords)

    def _sample(self, span: range, size: int) -> list[_Message]:
        """Read the starts of evenly spaced intents and conclusions; of a span with neither, its actions."""
        query = """SELECT text, kind FROM segments
                   WHERE session = ? AND ordinal >= ? AND ordinal < ? AND instr(?, kind) ORDER BY ordinal"""
        bounds = self._session.key, span.start, span.stop
        places = (
            self._db.execute(query, (*bounds, "intent conclusion")).fetchall()
            or self._db.execute(query, (*bounds, "action summary")).fetchall()
        )
        intents = [at for at, (_, kind) in enumerate(places) if kind == "intent"]
        others = [at for at, (_, kind) in enumerate(places) if kind != "intent"]
        chosen = [places[at] for at in sorted(_spread(intents, size // 2) + _spread(others, size // 2))]
        bodies = dict(
            self._db.execute(
                "SELECT texts.id, body FROM json_each(?) CROSS JOIN texts ON texts.id = value",
                (json.dumps([text for text, _ in chosen]),),
            )
        )
        return [_Message(kind, unpack(bodies[text])[:_SAMPLED_CHARS]) for text, kind in chosen]


def _spread(items: list[int], size: int) -> list[int]:
    """Choose at most `size` items at even steps, the first and last among them."""
    if len(items) <= size:
        return items
    return [items[at * (len(items) - 1) // (size - 1)] for at in range(size)]


def _gist(messages: list[_Message]) -> str:
    """Tell what was asked, at up to three points, and what was last concluded."""
    intents = [at for at, message in enumerate(messages) if message.kind == "intent"]
    asked = [messages[at].text for at in _spread(intents, 3)]
    concluded = [message.text for message in messages if message.kind != "intent"][-1:]
    share = GIST_CHARS // max(1, len(asked) + len(concluded)) - 3
    sides = (" / ".join(shorten(text, share) for text in side) for side in (asked, concluded))
    return " → ".join(filter(None, sides))
