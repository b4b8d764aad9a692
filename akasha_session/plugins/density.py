"""Measure each turn's formatting density."""

from typing import Any

from attrs import define

from akasha_hookspecs import AssistantMessage, SavedState, TurnEnd, hookimpl
from akasha_session._recent import Recent, SessionKey
from akasha_session.settings import Settings
from akasha_session.signals import Signals
from akasha_session.watch.density import DensityWindow, count_formatting


@define
class _Session:
    window: DensityWindow
    chars: int = 0
    bold: int = 0
    turn: int = 0  # the last one's number
    turns_elsewhere: bool = False  # if so, this host's own count may be too low


class DensityWatch:
    def __init__(self, settings: Settings, signals: Signals) -> None:
        self._signals = signals
        self._sessions: Recent[SessionKey, _Session] = Recent(
            lambda: _Session(DensityWindow(settings.density_turns, settings.density_thresholds))
        )

    @hookimpl
    def akasha_assistant_message(self, event: AssistantMessage) -> None:
        session = self._sessions.use((event.scope, event.session))
        for chars, bold in map(count_formatting, (event.reasoning, event.text)):
            session.chars += chars
            session.bold += bold

    @hookimpl
    def akasha_turn_end(self, event: TurnEnd) -> None:
        session = self._sessions.use((event.scope, event.session))
        density = session.window.add(session.chars, session.bold)
        session.chars = session.bold = 0
        session.turn = max(event.turn, session.turn + 1) if session.turns_elsewhere else event.turn
        if density:
            self._signals.emit(
                "density",
                event.session,
                event.scope,
                turn=session.turn,
                rate=round(density.rate, 1),
                tag=density.tier,
                chars=density.chars,
                bold=density.bold,
                rounds=density.rounds,
            )

    @hookimpl
    def akasha_save_state(self, event: TurnEnd) -> dict[str, Any]:
        session = self._sessions.use((event.scope, event.session))
        return {"density": [session.turn, list(session.window.turns)]}

    @hookimpl
    def akasha_restore_state(self, event: SavedState) -> None:
        session = self._sessions.use((event.scope, event.session))
        session.turn, turns = event.state["density"]
        session.turns_elsewhere = True
        session.window.turns.clear()
        session.window.turns.extend(map(tuple, turns))
