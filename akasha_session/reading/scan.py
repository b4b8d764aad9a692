"""Run the watchers over a session that is already history."""

from collections.abc import Iterable, Iterator

from attrs import evolve, frozen

from akasha_hookspecs import history
from akasha_session.models import Session, Turn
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


def from_index(session: Session, turns: Iterable[Turn]) -> SessionHealth:
    """Give all that the index knows, which is everything but the loops."""
    window = DensityWindow()
    points, compactions = [], []
    for turn, chars, bold, compacted in ((t.turn, t.chars, t.bold, t.compactions) for t in turns):
        if density := window.add(chars, bold):
            points.append(DensityPoint(turn, round(density.rate, 1), density.tier, density.chars))
        if compacted:
            compactions.append(turn)
    return SessionHealth(session.id, session.scope, session.title, points, compactions, [])


def with_loops(
    health: SessionHealth, events: Iterable[history.Event], sensitivity: Sensitivity
) -> SessionHealth:
    """Add the loops that the live watch would have reported."""
    loops: dict[tuple[int, str], Loop] = {}
    for event, stream, hit in _hits(events, sensitivity):
        loops.setdefault((event.turn, stream), Loop(event.turn, event.seq, stream, **describe_hit(hit)))
    return evolve(health, loops=list(loops.values()))


def _hits(
    events: Iterable[history.Event], sensitivity: Sensitivity
) -> Iterator[tuple[history.Event, str, LoopHit]]:
    watch, turn = TurnWatch(sensitivity), 0
    last_reply: history.Reply | None = None
    for event in events:
        turn = event.turn = event.turn or turn + isinstance(event, history.TurnBegan)
        outputs: dict[Stream, str] = {}
        match event:
            case history.TurnBegan():
                yield from _whole_turn_hits(watch, last_reply)
                watch = TurnWatch(sensitivity)
            case history.Reply():
                last_reply, outputs = event, {"reasoning": event.reasoning, "text": event.text}
                watch.add_message(event.text, event.reasoning)
            case history.Call():
                outputs = {"tool-call": event.arguments}
                watch.add_call(event.call_id, event.name, event.arguments)
            case history.Result() if hit := watch.add_result(
                event.call_id, event.text, event.outcome == "failed"
            ):
                yield event, "tools", hit
        for stream, text in outputs.items():
            detector = LoopDetector(stream, sensitivity=sensitivity)
            if text and (hit := detector.feed(text) or detector.finish()):
                yield event, stream, hit
    yield from _whole_turn_hits(watch, last_reply)


def _whole_turn_hits(
    watch: TurnWatch, last_reply: history.Reply | None
) -> Iterator[tuple[history.Event, str, LoopHit]]:
    if last_reply:
        yield from ((last_reply, stream, hit) for stream, hit in watch.finish().items())
