"""Decide what the rhythm bar says. Each change costs the user tokens, so it changes only with its meaning."""

from collections.abc import Mapping
from typing import Any

import msgspec
from attrs import Factory, define

from akasha_hookspecs import PromptContext, SavedState, TurnEnd, hookimpl
from akasha_session._recent import Recent, SessionKey
from akasha_session.models import Totals
from akasha_session.plugins.bar_text import Facts, Reading, render
from akasha_session.settings import Settings
from akasha_session.signals import Observation, Signals
from akasha_session.watch.density import MIN_CHARS, TIERS, tier_of

#: A tier, or the density part itself, is given up only this far below what brought it on.
_HYSTERESIS = 0.8


@define
class _Session:
    density: Reading | None = None
    folded_indexed: bool | None = None
    looping: bool = False
    told: bool = False
    shown: Facts = Factory(Facts)
    text: str = ""


class RhythmBar:
    def __init__(self, settings: Settings, signals: Signals, stored: Mapping[str, Totals]) -> None:
        """`stored` is what each event scope held at start-up, so that even a first request has a bar."""
        self._settings = settings
        self._sessions: Recent[SessionKey, _Session] = Recent(_Session)
        self._totals: Recent[str, Totals | None] = Recent(lambda: None)
        self._totals.update(stored)
        signals.subscribe(self._on_density, "density")
        signals.subscribe(self._on_index, "session-index", "session-index-skip")
        signals.subscribe(self._on_compaction, "session-compact")
        if settings.on_loop in ("notice", "cancel"):
            signals.subscribe(self._on_loop, "loop-watch")

    @hookimpl
    def akasha_prompt_context(self, event: PromptContext) -> str:
        session = self._sessions.use((event.scope, event.session))
        shown, session.told = session.shown, session.looping
        totals = self._totals.get(event.scope)
        tool = self._settings.search_tool if event.search_tool is None else event.search_tool
        facts = Facts(totals, session.density, session.folded_indexed, session.looping, tool)
        if facts != shown and (
            self._settings.exact_bar
            or _meaning(facts) != _meaning(shown)
            or _outgrown(shown.totals, facts.totals)
        ):
            session.text, session.shown = render(facts, self._settings), facts
        return session.text

    @hookimpl(tryfirst=True)
    def akasha_turn_end(self, event: TurnEnd) -> None:
        # A notice lasts until the model has had a turn with it.
        if (session := self._sessions.get((event.scope, event.session))) and session.told:
            session.looping = session.told = False

    @hookimpl
    def akasha_save_state(self, event: TurnEnd) -> dict[str, Any]:
        return {"bar": msgspec.to_builtins(self._sessions.use((event.scope, event.session)))}

    @hookimpl
    def akasha_restore_state(self, event: SavedState) -> None:
        session = self._sessions.put(
            (event.scope, event.session), msgspec.convert(event.state["bar"], _Session)
        )
        # The other process may have counted more lately than this one.
        shown, known = session.shown.totals, self._totals.get(event.scope)
        if shown and not (known and known.segments >= shown.segments):
            self._totals.put(event.scope, shown)

    def _session(self, observation: Observation) -> _Session:
        return self._sessions.use((observation.get("scope", ""), observation["session"]))

    def _on_density(self, observation: Observation) -> None:
        session, chars = self._session(observation), observation["chars"]
        held = None if self._settings.exact_bar else session.density
        reading = Reading(observation["rate"], observation["tag"], observation["turn"], observation["rounds"])
        if chars < MIN_CHARS * (_HYSTERESIS if held else 1):
            session.density = None
        elif not held or not self._hovers(held.tier, reading):
            session.density = reading

    def _hovers(self, tier: str, reading: Reading) -> bool:
        """Tell whether a reading has fallen only just below a tier."""
        with_margin = tier_of(reading.rate / _HYSTERESIS, self._settings.density_thresholds)
        return TIERS.index(reading.tier) < TIERS.index(tier) <= TIERS.index(with_margin)

    def _on_index(self, observation: Observation) -> None:
        if "segments" in observation:
            totals = Totals(observation["sessions"], observation["segments"])
            self._totals.put(observation.get("scope", ""), totals if totals.segments else None)

    def _on_compaction(self, observation: Observation) -> None:
        self._session(observation).folded_indexed = observation["indexed"]

    def _on_loop(self, observation: Observation) -> None:
        if not observation.get("repeat"):
            session = self._session(observation)
            session.looping, session.told = True, False


def _meaning(facts: Facts) -> tuple[object, ...]:
    return facts.density and facts.density.tier, facts.folded_indexed, facts.looping, facts.search_tool


def _outgrown(shown: Totals | None, now: Totals | None) -> bool:
    """Tell whether "N+" has become untrue, or too modest by half."""
    if not (shown and now):
        return shown != now
    pairs = (shown.segments, now.segments), (shown.sessions, now.sessions)
    return not all(said <= count < 2 * said for said, count in pairs)
