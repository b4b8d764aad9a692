"""The arc tree: an outline of a session. Only its leaves' bounds are stored, so it is always current."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from attrs import frozen

from akasha_session.display import shorten
from akasha_session.errors import InvalidInput, NotFound, require_counts
from akasha_session.models import Session
from akasha_session.reading.keywords import Keywords
from akasha_session.store.reader import END, Reader
from akasha_session.work.prose import only_steers, reply_gist, request_gist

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

    def __init__(self, index: Reader, session: Session) -> None:
        self._index = index
        self._session = session
        self._widths = [index.arc_count(session.key)]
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
        return self._index.ordinals_of_arcs(self._session.key, (number - 1) * leaves + 1, number * leaves)

    def _descend(self, level: int, number: int, depth: int, keywords: Keywords) -> Iterator[Node]:
        below = range(1, self._widths[level - 2] + 1) if level > 1 else range(0)
        children = below[(number - 1) * _FAN_OUT : number * _FAN_OUT]
        span = self._span(level, number)
        messages = self._sample(span, _SAMPLED_MESSAGES)
        yield Node(
            name=f"{level}.{number}",
            level=level,
            keywords=keywords.of([message.text for message in messages]),
            gist=_gist(messages),
            children=tuple(f"{level - 1}.{child}" for child in children),
            **self._index.extent(self._session.key, span),
        )
        for child in children if depth > 1 else ():
            yield from self._descend(level - 1, child, depth - 1, keywords)

    def _sample(self, span: range, size: int) -> list[_Message]:
        """Read the starts of evenly spaced intents and conclusions; of a span with neither, its actions."""
        index, key = self._index, self._session.key
        places = index.placements(key, span, ("intent", "conclusion"))
        places = places or index.placements(key, span, ("action", "summary"))
        intents = [at for at, (_, kind) in enumerate(places) if kind == "intent"]
        others = [at for at, (_, kind) in enumerate(places) if kind != "intent"]
        chosen = [places[at] for at in sorted(_spread(intents, size // 2) + _spread(others, size // 2))]
        return [_Message(kind, index.text(text)[:_SAMPLED_CHARS]) for text, kind in chosen]


def _spread(items: list[int], size: int) -> list[int]:
    """Choose at most `size` items at even steps, the first and last among them."""
    if len(items) <= size:
        return items
    return [items[at * (len(items) - 1) // (size - 1)] for at in range(size)]


def _gist(messages: list[_Message]) -> str:
    """Tell what was asked, at up to three points, and what was last reported."""
    intents = [at for at, (kind, text) in enumerate(messages) if kind == "intent" and not only_steers(text)]
    asked = [messages[at].text for at in _spread(intents, 3)]
    share = GIST_CHARS // (len(asked) + 1) - 3
    others = [message for message in reversed(messages) if message.kind != "intent"]
    reports = (
        reply_gist(text, share) if kind == "conclusion" else shorten(text, share) for kind, text in others
    )
    sides = " / ".join(request_gist(text, share) for text in asked), next(filter(None, reports), "")
    opening = shorten(messages[0].text, share) if messages else ""
    return " → ".join(filter(None, sides)) or opening
