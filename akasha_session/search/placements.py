"""Apply the filters: tell where each matching text stands, if it stands anywhere that was asked for."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from akasha_session.search.filters import Filters
from akasha_session.search.results import LeftOut
from akasha_session.store.reader import SessionFilter, stored

_NARROW = 20_000  # segments: up to here, listing what the filters allow is cheaper than testing each match
_BATCH = 128
_OUTSIDE_ASKING_TURN = """s.id != :asker OR g.replaced_by IS NOT NULL OR NOT EXISTS (
    SELECT 1 FROM turns t WHERE t.session = g.session AND t.turn = g.turn AND t.ended IS NULL)"""


class Placement(NamedTuple):
    """A text in a session."""

    text: int
    session: int
    ordinal: int
    kind: str
    time_ms: int


class Sieve:
    """The filters of one search, which counts what it holds back for not having been asked for."""

    def __init__(self, db: sqlite3.Connection, filters: Filters) -> None:
        self._db = db
        self._held_back: Counter[str] = Counter()
        self._values: dict[str, object] = {
            "kinds": " ".join(filters.kinds) or None,
            "since": filters.since,
            "until": filters.until,
            "asker": filters.asker and stored(filters.asker),
            "folded": filters.folded or None,
            "reasoning": filters.reasoning or "process" in filters.kinds,
            "subagents": filters.subagents or filters.session is not None,
        }
        which = SessionFilter(
            filters.scope, key=filters.session, project=filters.project, archived=filters.archived
        )
        self._sessions, values = which.sql()
        for number, value in enumerate(values):
            self._sessions = self._sessions.replace("?", f":value{number}", 1)
            self._values[f"value{number}"] = value
        self._segments = self._where(
            kinds="instr(:kinds, g.kind)",
            since="g.time_ms >= :since",
            until="g.time_ms <= :until",
            folded="g.replaced_by IS NOT NULL",
            asker=_OUTSIDE_ASKING_TURN,
        )

    def extent(self) -> tuple[int, set[int] | None]:
        """Return how many texts are searched, and which, if the filters leave only a few sessions."""
        if self._sessions == "1 = 1":
            return int(self._db.execute("SELECT total(segment_count) FROM sessions").fetchone()[0]), None
        sql = f"""SELECT total(segment_count), total(segment_count * chosen), min(chosen)
                  FROM (SELECT segment_count, {self._sessions} AS chosen FROM sessions s)"""
        everything, chosen, all_chosen = self._db.execute(sql, self._values).fetchone()
        if all_chosen or chosen > _NARROW:
            return int(everything), None
        sql = f"""SELECT json_group_array(g.text) FROM sessions s CROSS JOIN segments g ON g.session = s.key
                  WHERE {self._sessions}"""
        texts = set(json.loads(self._db.execute(sql, self._values).fetchone()[0]))
        return len(texts), texts

    def place(self, texts: Iterable[int], accept: Callable[[int], bool]) -> Iterator[Placement]:
        """Yield the texts that pass and that `accept` takes, in order; of a fork's copies, the original."""
        sql = f"""
            SELECT g.text, g.session, g.ordinal, g.kind, g.time_ms, g.inherited,
                   CASE WHEN s.subagent AND NOT :subagents THEN 'subagents'
                        WHEN g.kind = 'process' AND NOT :reasoning THEN 'reasoning' ELSE '' END
            FROM json_each(:texts) j CROSS JOIN segments g ON g.text = j.value
            CROSS JOIN sessions s ON s.key = g.session
            WHERE {self._segments} AND {self._sessions}
            ORDER BY 7, 6"""
        remaining = iter(texts)
        while batch := list(islice(remaining, _BATCH)):
            rows = self._db.execute(sql, self._values | {"texts": json.dumps(batch)}).fetchall()
            best = {row[0]: row for row in reversed(rows)}
            for row in filter(None, map(best.get, batch)):
                if not accept(row[0]):
                    continue
                if row[6]:
                    self._held_back[row[6]] += 1
                else:
                    yield Placement._make(row[:5])

    def left_out(self) -> LeftOut:
        """Report what has been held back so far."""
        return LeftOut(**self._held_back)

    def _where(self, **conditions: str) -> str:
        active = [f"({sql})" for name, sql in conditions.items() if self._values[name] is not None]
        return " AND ".join(active) or "1"
