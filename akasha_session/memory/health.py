"""Run the watchers over a session that is already history."""

import sqlite3
from collections.abc import Iterable, Iterator

from attrs import evolve, frozen

from akasha_session.errors import AkashaError
from akasha_session.logs.reader import read_rows
from akasha_session.logs.rows import Row
from akasha_session.memory.sessions import Session
from akasha_session.redaction.excerpts import describe_hit
from akasha_session.watch.density import MIN_CHARS, TIERS, DensityWindow
from akasha_session.watch.hits import LoopHit, Sensitivity
from akasha_session.watch.loops import LoopDetector, Stream
from akasha_session.watch.turn import TurnWatch


@frozen
class DensityPoint:
    """The density window after one turn."""

    turn: int
    rate: float
    tier: str
    chars: int


@frozen
class Loop:
    """The first loop of one stream in one turn."""

    turn: int
    seq: int
    stream: str
    type: str
    excerpt: str
    onset: int
    period: int


@frozen
class SessionHealth:
    session: str
    scope: str
    title: str
    density: list[DensityPoint]
    compactions: list[int]  # the turns in which, or just after which, one succeeded
    loops: list[Loop]

    @property
    def peak(self) -> DensityPoint | None:
        """The densest window that held enough text to judge."""
        judged = (point for point in self.density if point.chars >= MIN_CHARS)
        return max(judged, key=lambda point: point.rate, default=None)

    @property
    def degraded(self) -> bool:
        """Whether the session looped, or its density reached orange."""
        return bool(self.loops) or (self.peak is not None and self.peak.tier in TIERS[2:])


def from_index(db: sqlite3.Connection, session: Session) -> SessionHealth:
    """Give all that the index knows, which is everything but the loops."""
    window = DensityWindow()
    points, compactions = [], []
    turns = "SELECT turn, chars, bold, compactions FROM turns WHERE session = ? ORDER BY turn"
    for turn, chars, bold, compacted in db.execute(turns, (session.key,)):
        if density := window.add(chars, bold):
            points.append(DensityPoint(turn, round(density.rate, 1), density.tier, density.chars))
        if compacted:
            compactions.append(turn)
    return SessionHealth(session.id, session.scope, session.title, points, compactions, [])


def with_loops(health: SessionHealth, path: str, sensitivity: Sensitivity) -> SessionHealth:
    """Add the loops that the live watch would have reported for a log."""
    loops: dict[tuple[int, str], Loop] = {}
    try:
        for row, stream, hit in _hits(read_rows(path), sensitivity):
            turn = row.data.turn or 0
            loops.setdefault((turn, stream), Loop(turn, row.seq, stream, **describe_hit(hit)))
    except OSError as error:
        raise AkashaError(f"cannot read {path}: {error.strerror}") from error
    return evolve(health, loops=list(loops.values()))


def _hits(rows: Iterable[Row], sensitivity: Sensitivity) -> Iterator[tuple[Row, str, LoopHit]]:
    watch = TurnWatch(sensitivity)
    last_message: Row | None = None
    for row in rows:
        message, data = row.message, row.data
        outputs: dict[Stream, str] = {}
        if row.type == "turn/start":
            yield from _whole_turn_hits(watch, last_message)
            watch = TurnWatch(sensitivity)
        elif row.type == "assistant/message":
            last_message, outputs = row, {"reasoning": message.reasoning, "text": message.text}
            watch.add_message(outputs["text"], outputs["reasoning"])
        elif row.type == "tool/call":
            outputs = {"tool-call": data.arguments_json}
            watch.add_call(data.call_id, data.name, outputs["tool-call"])
        elif row.type == "tool/result" and (
            hit := watch.add_result(message.answered_call, message.text, message.failed)
        ):
            yield row, "tools", hit
        for stream, text in outputs.items():
            detector = LoopDetector(stream, sensitivity=sensitivity)
            if text and (hit := detector.feed(text) or detector.finish()):
                yield row, stream, hit
    yield from _whole_turn_hits(watch, last_message)


def _whole_turn_hits(watch: TurnWatch, last_message: Row | None) -> Iterator[tuple[Row, str, LoopHit]]:
    if last_message:
        yield from ((last_message, stream, hit) for stream, hit in watch.finish().items())
