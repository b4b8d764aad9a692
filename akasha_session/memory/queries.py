"""The half of `Memory` that only reads."""

import sqlite3
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from akasha_session import search
from akasha_session.memory.sessions import (
    Session,
    SessionList,
    Totals,
    find_session,
    latest_session,
    list_sessions,
    resolve_session,
    totals,
)
from akasha_session.memory.store import Store
from akasha_session.search.periods import Moment

# Each of these loads when its method is called, so that a search pays for none of them.
if TYPE_CHECKING:
    from akasha_session.memory.folding import Recall, Surface
    from akasha_session.memory.health import SessionHealth
    from akasha_session.memory.messages import Message
    from akasha_session.memory.passage import Passage
    from akasha_session.memory.segments import Segment, Turn
    from akasha_session.memory.stats import Overview, Stats
    from akasha_session.memory.tree import Tree
    from akasha_session.watch.hits import Sensitivity

T = TypeVar("T")


class Queries:
    """Search and read a store, as far as `scope` may see."""

    def __init__(self, store: Store) -> None:
        self._store = store
        #: The only scope in view; None is all of them.
        self.scope: str | None = None

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        offset: int = 0,
        session: str | None = None,
        project: str | None = None,
        kind: str | Iterable[str] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        folded: bool = False,
        archived: bool | None = None,
        reasoning: bool = False,
        subagents: bool = False,
        asker: str | None = None,
    ) -> search.SearchResult:
        """Find the segments that best answer any text, but for what the session `asker` is just saying."""

        def run(db: sqlite3.Connection) -> search.SearchResult:
            filters = search.Filters(
                scope=self.scope,
                session=resolve_session(db, self.scope, session).key if session else None,
                project=project,
                kinds=kind,
                since=since,
                until=until,
                folded=folded,
                archived=archived,
                reasoning=reasoning,
                subagents=subagents,
                asker=asker,
            )
            return search.search(db, query, filters, limit=limit, offset=offset)

        return self._read(run)

    def session(self, session: str | None = None) -> Session:
        """Look up a session by its id or a unique prefix of it. Here and below, None is the latest."""
        return self._read_session(session, lambda db, found: found)

    def find(self, session: str) -> Session | None:
        """Look up a session by its whole id; None unless exactly one has it."""
        return self._read(lambda db: find_session(db, self.scope, session))

    def sessions(
        self,
        *,
        offset: int = 0,
        limit: int | None = 50,
        project: str | None = None,
        archived: bool | None = None,
        subagents: bool = True,
    ) -> SessionList:
        """List sessions, the most recently active first."""
        listing = partial(list_sessions, project=project, archived=archived, subagents=subagents)
        return self._read(lambda db: listing(db, self.scope, offset=offset, limit=limit))

    def segments(
        self,
        session: str | None = None,
        *,
        turns: tuple[int, int] | None = None,
        node: str | None = None,
        kind: str | Iterable[str] | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> "list[Segment]":
        """Give a session's segments in order: all, or those of some turns (both included) or a tree node."""
        from akasha_session.memory.segments import END, ordinals_of_turns, walk
        from akasha_session.memory.tree import Arcs

        def run(db: sqlite3.Connection, found: Session) -> "list[Segment]":
            by_turn = ordinals_of_turns(db, found.key, *turns) if turns else range(END)
            by_node = Arcs(db, found).ordinals(node) if node else range(END)
            both = range(max(by_turn.start, by_node.start), min(by_turn.stop, by_node.stop))
            return list(walk(db, found.key, both, kind, offset=offset, limit=limit))

        return self._read_session(session, run)

    def turns(
        self,
        session: str | None = None,
        *,
        start: int | None = None,
        limit: int | None = None,
        back: bool = False,
    ) -> "list[Turn]":
        """List a session's turns from the number `start` on, or with `back` from there down."""
        from akasha_session.memory.segments import list_turns

        return self._read_session(session, lambda db, found: list_turns(db, found.key, start, limit, back))

    def read(
        self,
        session: str,
        seq: int,
        *,
        budget: int = 8000,
        context: int = 2,
        offset: int = 0,
        find: str | None = None,
        reasoning: bool = False,
    ) -> "Passage":
        """Give the segment at `seq` and `context` segments on each side, in `budget` characters.

        One that is too long for that is read from `offset`, or from just before the text `find`.
        """
        from akasha_session.memory.passage import read_passage

        passage = partial(read_passage, seq=seq, budget=budget, context=context, reasoning=reasoning)
        return self._read_session(session, partial(passage, offset=offset, find=find))

    def tree(
        self,
        session: str | None = None,
        node: str | None = None,
        *,
        depth: int = 1,
        offset: int = 0,
        limit: int | None = None,
    ) -> "Tree":
        """Outline `depth` levels of a session's arc tree, from a node or from a page of the top level."""
        from akasha_session.memory.tree import Arcs

        return self._read_session(
            session, lambda db, found: Arcs(db, found).tree(node, depth=depth, offset=offset, limit=limit)
        )

    def surface(self, session: str | None = None) -> "Surface":
        """List the rows that the model sees now, and those folded away."""
        from akasha_session.memory.folding import read_surface

        return self._read_session(session, read_surface)

    def recall(self, session: str | None = None) -> "Recall":
        """Account for the tokens that each replacement saved or added."""
        from akasha_session.memory.folding import account

        return self._read_session(session, account)

    def derive_messages(self, session: str | None = None) -> "list[Message]":
        """Give the model's history as it is now, from the log."""
        from akasha_session.memory.messages import derive_messages

        return derive_messages(self.session(session))

    def transcript(self, session: str | None = None) -> "list[Message]":
        """Give every message that was ever appended, from the log."""
        from akasha_session.memory.messages import transcript

        return transcript(self.session(session))

    def totals(self) -> Totals:
        """Count sessions and segments, quickly."""
        return self._read(lambda db: totals(db, self.scope))

    def overview(self) -> "Overview":
        """Describe what the index holds, without visiting each segment."""
        from akasha_session.memory.stats import read_overview

        return self._read(lambda db: read_overview(db, self.scope))

    def stats(self) -> "Stats":
        """Give the overview, and count segments by kind."""
        from akasha_session.memory.stats import read_stats

        return self._read(lambda db: read_stats(db, self.scope))

    def scan(
        self, session: str, *, loops: bool = True, sensitivity: "Sensitivity" = "normal"
    ) -> "SessionHealth":
        """Give a session's density by turn, compactions and loops. Only `loops` needs its whole log read."""
        from akasha_session.memory import health  # the decoders and detectors load only for this

        found = self.session(session)
        known = self._read(lambda db: health.from_index(db, found))
        return health.with_loops(known, found.path, sensitivity) if loops else known

    def _read_session(self, name: str | None, query: Callable[[sqlite3.Connection, Session], T]) -> T:
        def run(db: sqlite3.Connection) -> T:
            found = latest_session(db, self.scope) if name is None else resolve_session(db, self.scope, name)
            return query(db, found)

        return self._read(run)

    def _read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        with self._store.read() as db:
            return query(db)
