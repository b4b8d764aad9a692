"""Watch streams, tool calls and whole turns for loops."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import get_args

from attrs import Factory, asdict, define

from akasha_hookspecs import (
    AssistantMessage,
    Cancel,
    CompactionEnd,
    Refuse,
    ReminderRequest,
    SavedState,
    SessionEvent,
    SessionStart,
    StreamChunk,
    StreamEnd,
    StreamStart,
    ToolCall,
    ToolResult,
    TurnEnd,
    TurnStart,
    TurnStopping,
    UserMessage,
    hookimpl,
)
from akasha_session._recent import Recent, SessionKey
from akasha_session.memory import Memory
from akasha_session.plugins.loop_fixes import FixFinder
from akasha_session.plugins.loop_recovery import Cancelling, Observing, Recovering
from akasha_session.redaction.excerpts import describe_hit
from akasha_session.settings import Settings
from akasha_session.signals import Signals
from akasha_session.watch.hits import LoopHit
from akasha_session.watch.loops import LoopDetector, Stream
from akasha_session.watch.turn import TurnWatch

_STREAMS: dict[str, Stream] = {name: name for name in get_args(Stream)}
_MAX_PROBES = 8
_MAX_OPEN_TURNS = 512
_MAX_ENDED_TURNS = 128
_FULL_SIZED_TURNS = 32
_MAX_OPEN_STREAMS = 32  # of one turn


@define
class _Session:
    start: SessionStart | None = None
    ctx_chars: int = 0
    probed: set[str] = Factory(set)
    latest_run: str = ""
    latest_turn: int = 0


@define
class _Turn:
    """All that is large."""

    whole: TurnWatch
    policy: Observing
    #: Why this turn should stop before it says anything, given those before it.
    verdict: Cancel | None = None
    session: _Session = Factory(_Session)
    number: int = 0
    step: int = 0
    streams: dict[tuple[str, int, str], LoopDetector] = Factory(dict)
    reported: set[str] = Factory(set)
    checked: bool = False

    def shrink(self) -> None:
        self.whole.shrink()
        for detector in list(self.streams.values()):
            detector.shrink()


class LoopWatch:
    def __init__(self, settings: Settings, signals: Signals, memory: Memory) -> None:
        self._settings = settings
        self._signals = signals
        self._fixes = FixFinder(settings, signals, memory)
        self._sessions: Recent[SessionKey, _Session] = Recent(_Session)
        self._turns: Recent[tuple[str, str, str], _Turn | None] = Recent(lambda: None, _MAX_OPEN_TURNS)
        self._ended: Recent[SessionKey, _Turn | None] = Recent(lambda: None, _MAX_ENDED_TURNS)
        self._newest: deque[_Turn] = deque(maxlen=_FULL_SIZED_TURNS)

    @hookimpl
    def akasha_session_start(self, event: SessionStart) -> None:
        self._sessions.use((event.scope, event.session)).start = event

    @hookimpl
    def akasha_turn_start(self, event: TurnStart) -> None:
        self._turns.pop((event.scope, event.session, event.run), None)
        if event.resumed:  # the same answer again is what was asked for
            self._ended.pop((event.scope, event.session), None)
        self._turn(event, event.turn)

    @hookimpl
    def akasha_user_message(self, event: UserMessage) -> None:
        turn = self._turn(event)
        turn.whole.add_prompt()
        turn.policy, turn.verdict = self._policy(event, turn.whole), None

    @hookimpl
    def akasha_restore_state(self, event: SavedState) -> None:
        # Another process has had a turn since ours, which a person may have started.
        self._ended.pop((event.scope, event.session), None)

    @hookimpl
    def akasha_stream_start(self, event: StreamStart) -> None:
        turn = self._turn(event, event.turn)
        turn.step = event.step
        turn.policy.stream_started()
        _close_streams(turn, event.attempt)  # an id may be used again, by a retry or after a resume
        self._probe(event, turn.session, "start")

    @hookimpl
    def akasha_stream_chunk(self, event: StreamChunk) -> Cancel | None:
        # This runs for every few characters of output: keep the usual path to two lookups and a feed.
        turn = self._turns.get((event.scope, event.session, event.run)) or self._turn(event)
        session, text = turn.session, event.text
        if event.type not in session.probed:
            self._probe(event, session, event.type)
        if not text:
            return None
        session.ctx_chars += len(text)
        key = event.attempt, event.block, event.stream
        hit = (turn.streams.get(key) or self._open_stream(turn, key)).feed(text)
        if hit is None:
            return turn.verdict
        self._caught(event, turn, event.stream, hit)
        return turn.policy.stream_looped(event.stream, hit)

    @hookimpl
    def akasha_stream_end(self, event: StreamEnd) -> None:
        turn = self._turn(event)
        self._probe(event, turn.session, "end")
        for stream, detector in _close_streams(turn, event.attempt):
            if hit := detector.finish():
                self._caught(event, turn, stream, hit)
            turn.whole.add_stream(stream, detector)

    @hookimpl
    def akasha_assistant_message(self, event: AssistantMessage) -> None:
        turn = self._turn(event)
        turn.whole.add_message(event.text, event.reasoning)
        cached = event.cache_read_tokens + event.cache_write_tokens
        turn.whole.add_usage(event.input_tokens + event.output_tokens + cached)
        turn.policy.replied()

    @hookimpl
    def akasha_tool_call(self, event: ToolCall) -> Refuse | None:
        turn = self._turn(event)
        turn.whole.add_call(event.call_id, event.name, event.arguments)
        return turn.policy.screen(event)

    @hookimpl
    def akasha_tool_result(self, event: ToolResult) -> Cancel | None:
        turn = self._turn(event)
        if turn.policy.take_refusal(event.call_id):
            turn.whole.drop_call(event.call_id)
            return turn.policy.verdict()
        if (hit := turn.whole.add_result(event.call_id, event.text, event.is_error, event.media)) is None:
            return None
        self._caught(event, turn, "tools", hit)
        return turn.policy.calls_looped(hit, event)

    @hookimpl(trylast=True)  # by then a fix has usually been found
    def akasha_reminder(self, event: ReminderRequest) -> str | None:
        session = self._sessions.get((event.scope, event.session))
        turn = session and self._turns.get((event.scope, event.session, event.run or session.latest_run))
        return (turn and turn.policy.take_notice()) or None

    @hookimpl
    def akasha_turn_stopping(self, event: TurnStopping) -> None:
        if turn := self._turns.get((event.scope, event.session, event.run)):
            self._check_whole(event, turn)

    @hookimpl
    def akasha_turn_end(self, event: TurnEnd) -> None:
        if turn := self._turns.pop((event.scope, event.session, event.run), None):
            self._check_whole(event, turn)
            turn.streams.clear()
            turn.shrink()
            if event.reason != "aborted" and not turn.verdict:
                self._ended.put((event.scope, event.session), turn)

    @hookimpl
    def akasha_compaction_end(self, event: CompactionEnd) -> None:
        if not event.error:
            self._sessions.use((event.scope, event.session)).ctx_chars = 0

    def _turn(self, event: SessionEvent, number: int = 0) -> _Turn:
        """Find the run's open turn. Another number means that the last one's end never came."""
        key = event.scope, event.session, event.run
        turn = self._turns.get(key)
        if turn is None or (number and turn.number not in (0, number)):
            turn = self._new_turn(event)
        turn.session, turn.number = self._sessions.use(key[:2]), number or turn.number
        turn.session.latest_run, turn.session.latest_turn = event.run, turn.number
        self._turns.put(key, turn)
        return turn

    def _new_turn(self, event: SessionEvent) -> _Turn:
        """Go on from the session's last turn, until a prompt shows that a person started this one."""
        # Make room by shrinking an older turn: one that is still open may well have been abandoned.
        if len(self._newest) == _FULL_SIZED_TURNS:
            self._newest[0].shrink()
        if last := self._ended.pop((event.scope, event.session), None):
            turn = _Turn(last.whole, last.policy, verdict=last.policy.verdict())
        else:
            whole = TurnWatch(self._settings.sensitivity)
            turn = _Turn(whole, self._policy(event, whole))
        self._newest.append(turn)
        return turn

    def _policy(self, event: SessionEvent, whole: TurnWatch) -> Observing:
        if self._settings.on_loop == "recover":
            report = partial(self._report_recovery, event.scope, event.session)
            return Recovering(whole, self._settings.language, report, self._find_fix)
        return Cancelling() if self._settings.on_loop == "cancel" else Observing()

    def _find_fix(self, call: ToolCall, output: str) -> Callable[[], str]:
        return self._fixes.start(self._sessions.use((call.scope, call.session)).start, call, output)

    def _open_stream(self, turn: _Turn, key: tuple[str, int, str]) -> LoopDetector:
        if len(turn.streams) >= _MAX_OPEN_STREAMS:
            del turn.streams[next(iter(turn.streams))]
        stream = _STREAMS.get(key[2], "text")
        detector = turn.streams[key] = LoopDetector(stream, sensitivity=self._settings.sensitivity)
        return detector

    def _probe(self, event: SessionEvent, session: _Session, name: str) -> None:
        if name not in session.probed and len(session.probed) < _MAX_PROBES:
            session.probed.add(name)
            self._signals.emit(
                "loop-watch-probe", event.session, event.scope, type=name, ctxChars=session.ctx_chars
            )

    def _caught(self, event: SessionEvent, turn: _Turn, stream: str, hit: LoopHit) -> None:
        if stream not in turn.reported:
            turn.reported.add(stream)
            self._report(event, turn, stream, hit, phase="stream")

    def _check_whole(self, event: TurnStopping | TurnEnd, turn: _Turn) -> None:
        if turn.checked:
            return
        turn.checked, turn.number = True, event.turn
        for stream, hit in turn.whole.finish().items():
            self._report(event, turn, stream, hit, phase="turn", src="turn", repeat=stream in turn.reported)
        for name, cost in turn.whole.ledger.settle().items():
            self._signals.emit(
                "loop-cost", event.session, event.scope, turn=turn.number, stream=name, **asdict(cost)
            )
        if turn.whole.looping_turns and not turn.verdict:
            turn.policy.turn_idled()

    def _report_recovery(self, scope: str, session: str, action: str, stream: str) -> None:
        turn = self._sessions.use((scope, session)).latest_turn
        self._signals.emit("loop-recovery", session, scope, turn=turn, action=action, stream=stream)

    def _report(self, event: SessionEvent, turn: _Turn, stream: str, hit: LoopHit, **marks: object) -> None:
        self._signals.emit(
            "loop-watch",
            event.session,
            event.scope,
            turn=turn.number,
            step=turn.step,
            stream=stream,
            ctxChars=turn.session.ctx_chars,
            hit=describe_hit(hit),
            **marks,
        )


def _close_streams(turn: _Turn, attempt: str) -> list[tuple[str, LoopDetector]]:
    return [(key[2], turn.streams.pop(key)) for key in list(turn.streams) if key[0] == attempt]
