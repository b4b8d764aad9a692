"""Measure each turn's formatting density."""

from attrs import define

from akasha_hookspecs import AssistantMessage, TurnEnd, hookimpl
from akasha_session._recent import Recent, SessionKey
from akasha_session.settings import Settings
from akasha_session.signals import Signals
from akasha_session.watch.density import DensityWindow, count_formatting


@define
class _Session:
    window: DensityWindow
    chars: int = 0
    bold: int = 0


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
        if density:
            self._signals.emit(
                "density",
                event.session,
                event.scope,
                turn=event.turn,
                rate=round(density.rate, 1),
                tag=density.tier,
                chars=density.chars,
                bold=density.bold,
                rounds=density.rounds,
            )
