"""Run the watchers over a session that is already history."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve, frozen

from akasha_hookspecs import history
from akasha_session.models import Session, Turn
from akasha_session.observation_log import read_observations
from akasha_session.redaction.excerpts import describe_hit
from akasha_session.watch.density import MIN_CHARS, THRESHOLDS, TIERS, WINDOW_TURNS, DensityWindow
from akasha_session.watch.hits import LoopHit, Sensitivity
from akasha_session.watch.loops import LoopDetector, Stream
from akasha_session.watch.turn import TurnWatch


class Limits(NamedTuple):
    """The settings that say when a session has degraded."""

    sensitivity: Sensitivity = "normal"
    density_turns: int = WINDOW_TURNS
    density_thresholds: tuple[float, ...] = THRESHOLDS

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Limits":
        return cls(**{name: settings[name] for name in cls._fields if name in settings})

    @classmethod
    def last_in_force(cls, data_dir: Path) -> "Limits":
        """Give those of the host that last started with this data directory."""
        starts = [{}, *read_observations(data_dir, "session-armed")]
        return cls.of(starts[-1])


@frozen
class DensityPoint:
    """The density window after one turn."""

    turn: int
    rate: float
    tier: str
    chars: int


@frozen
class Loop:
    """The first loop of one stream in one turn, and what that stream's loops cost until its next `Loop`."""

    turn: int
    seq: int
    stream: str
    type: str
    excerpt: str
    onset: int
    period: int
    steps: int = 0
    tokens: int = 0


@frozen
class SessionHealth:
    """A session's density by turn, its compactions and its loops."""

    session: str
    scope: str
    title: str
    density: list[DensityPoint]
    compactions: list[int]  # the turns in which, or just after which, one succeeded
    loops: list[Loop]
    thresholds: tuple[float, ...] = THRESHOLDS

    @property
    def peak(self) -> DensityPoint | None:
        """The densest window that held enough text to judge."""
        judged = (point for point in self.density if point.chars >= MIN_CHARS)
        return max(judged, key=lambda point: point.rate, default=None)

    @property
    def degraded(self) -> bool:
        """Whether the session looped, or its density reached orange."""
        return bool(self.loops) or (self.peak is not None and self.peak.tier in TIERS[2:])


def from_index(session: Session, turns: Iterable[Turn], limits: Limits) -> SessionHealth:
    """Give all that the index knows, which is everything but the loops."""
    window = DensityWindow(limits.density_turns, limits.density_thresholds)
    points, compactions = [], []
    for turn in turns:
        if density := window.add(turn.chars, turn.bold):
            points.append(DensityPoint(turn.turn, round(density.rate, 1), density.tier, density.chars))
        if turn.compactions:
            compactions.append(turn.turn)
    return SessionHealth(
        session.id, session.scope, session.title, points, compactions, [], tuple(limits.density_thresholds)
    )


def with_loops(
    health: SessionHealth, events: Iterable[history.Event], sensitivity: Sensitivity
) -> SessionHealth:
    """Add the loops that the live watch would have reported."""
    finder = _LoopFinder(sensitivity)
    for event in events:
        finder.take(event)
    finder.end_turn()
    return evolve(health, loops=list(finder.loops.values()))


class _LoopFinder:
    def __init__(self, sensitivity: Sensitivity) -> None:
        self.loops: dict[tuple[int, str], Loop] = {}
        self._sensitivity: Sensitivity = sensitivity
        self._watch, self._turn = TurnWatch(sensitivity), 0
        self._last_reply: history.Reply | None = None

    def take(self, event: history.Event) -> None:
        watch = self._watch
        self._turn = event.turn = event.turn or self._turn + isinstance(event, history.TurnBegan)
        match event:
            case history.TurnBegan():
                self.end_turn()
            case history.Prompt() | history.Task():
                watch.add_prompt()
            case history.Reply():
                self._last_reply = event
                watch.add_message(event.text, event.reasoning)
                self._check(event, "reasoning", event.reasoning)
                self._check(event, "text", event.text)
            case history.Usage():
                cached = event.cache_read_tokens + event.cache_write_tokens
                watch.add_usage(event.input_tokens + event.output_tokens + cached)
            case history.Call():
                watch.add_call(event.call_id, event.name, event.arguments)
                self._check(event, "tool-call", event.arguments)
            case history.Result():
                if hit := watch.add_result(event.call_id, event.text, event.outcome == "failed", event.media):
                    self._found(event, "tools", hit)

    def end_turn(self) -> None:
        for stream, hit in self._watch.finish().items():
            assert self._last_reply
            self._found(self._last_reply, stream, hit)
        for name, cost in self._watch.ledger.settle().items():
            key, loop = next(item for item in reversed(self.loops.items()) if item[1].stream == name)
            self.loops[key] = evolve(loop, steps=loop.steps + cost.steps, tokens=loop.tokens + cost.tokens)

    def _check(self, event: history.Event, stream: Stream, text: str) -> None:
        detector = LoopDetector(stream, sensitivity=self._sensitivity)
        if text and (hit := detector.feed(text) or detector.finish()):
            self._found(event, stream, hit)
            self._watch.add_stream(stream, detector)

    def _found(self, event: history.Event, stream: str, hit: LoopHit) -> None:
        self.loops.setdefault((event.turn, stream), Loop(event.turn, event.seq, stream, **describe_hit(hit)))
