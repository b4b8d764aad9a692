"""Feed a recording of DSH's live events, or a session log, through the hooks as if it were happening."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, cast

from attrs import evolve
from pluggy import HookRelay

import akasha_hookspecs as live
from akasha_hookspecs import Header, Log, Source, history
from akasha_session.errors import InvalidInput, NotFound
from akasha_session.extensions import Extensions
from akasha_session.hosts.dsh.translate import dispatch
from akasha_session.hosts.relay import relay
from akasha_session.sources.decode import loads, salvage
from akasha_session.sources.dsh.events import Translator
from akasha_session.sources.dsh.rows import Row
from akasha_session.sources.surface import Kept
from akasha_session.testing.stub_host import StubHost

#: Replayed sessions are journalled apart from all others.
SCOPE = "replay"
_CHUNK_CHARS = 32
_SNIFF_BYTES = 1 << 20
_END_OF_TIME = 1e11  # seconds; no date can be made of much more

LiveEvent = dict[str, Any]


class Replay:
    """Play files into a stub host. A change of a bar joins its observations, with the kind `bar`."""

    def __init__(self, host: StubHost) -> None:
        self.bars: dict[str, str] = {}
        self.unreadable = 0
        self._host = host
        self._kept: defaultdict[str, Kept] = defaultdict(Kept)
        self._summaries: dict[str, str] = {}
        self._hook = cast(HookRelay, _Rewriting(host.akasha.hook, self._rewrite))

    def play(self, path: Path) -> None:
        if _holds_live_events(path):
            self._play_live_events(path)
        else:
            self._play_log(*_recognise(path))
        self._host.akasha.catch_up()
        for session in self.bars:
            self._look_at_bar(session)

    def _play_live_events(self, path: Path) -> None:
        translators: defaultdict[str, Translator] = defaultdict(Translator)
        with path.open("rb") as lines:
            for line in filter(bytes.strip, lines):
                if not (message := _live_event(line)):
                    self.unreadable += 1
                    continue
                self._move_to(session := message["sessionId"], message.get("at"))
                if "event" not in message:
                    dispatch(self._hook, message)
                elif row := salvage(json.dumps(message["event"]), Row):
                    self._play_row(session, translators[session].translate(row))

    def _play_log(self, source: Source, log: Log, header: Header) -> None:
        session, turn = header.id, 0
        self._move_to(session, header.created_ms)
        self._hook.akasha_session_start(event=live.SessionStart(session=session, cwd=header.cwd))
        with closing(source.read(log, header)) as reading:
            for row in _rows(event for run in reading for event in run):
                for event in row:
                    turn = event.turn = event.turn or turn + isinstance(event, history.TurnBegan)
                self._move_to(session, row[0].time_ms)
                self._stream(session, row)
                self._play_row(session, row)
                if any(isinstance(event, history.TurnEnded) for event in row):
                    self._hook.akasha_agent_idle(event=live.AgentIdle(session=session))
        self.unreadable += reading.lost_lines + reading.lost_frames

    def _move_to(self, session: str, time_ms: object) -> None:
        if session not in self.bars:
            self.bars[session] = ""
            with suppress(NotFound):  # an earlier replay of the session would otherwise be continued
                self._host.akasha.memory_for(SCOPE).forget(session)
        if isinstance(time_ms, int) and self._host.clock.now < time_ms / 1000 < _END_OF_TIME:
            self._host.clock.now = time_ms / 1000

    def _stream(self, session: str, row: Sequence[history.Event]) -> None:
        """Stream a logged reply or call again."""
        for event in row:
            if isinstance(event, history.Reply):
                texts = {"reasoning": event.reasoning, "text": event.text}
            elif isinstance(event, history.Call):
                texts = {"tool-call": event.arguments}
            else:
                continue
            self._hook.akasha_stream_start(
                event=live.StreamStart(session=session, turn=event.turn, step=event.step)
            )
            for block, (stream, text) in enumerate(texts.items()):
                for piece in _pieces(text):
                    chunk = live.StreamChunk(
                        session=session, text=piece, stream=stream, block=block, type=f"{stream}-delta"
                    )
                    self._hook.akasha_stream_chunk(event=chunk)
            self._hook.akasha_stream_end(event=live.StreamEnd(session=session))

    def _play_row(self, session: str, row: Sequence[history.Event]) -> None:
        for event in row:
            self._kept[session].follow(event)
            if isinstance(event, history.Summary):
                self._summaries[session] = event.text
            if isinstance(event, history.Reply):
                self._look_at_bar(session)
        relay(self._hook, session, row)

    def _look_at_bar(self, session: str) -> None:
        if (bar := self._host.context(session, scope=SCOPE)) != self.bars[session]:
            self.bars[session] = bar
            self._host.akasha.signals.emit("bar", session, SCOPE, text=bar)

    def _rewrite(self, event: live.SessionEvent) -> live.SessionEvent:
        if isinstance(event, live.CompactionEnd):  # the journal needs more than a compaction's end says
            event.summary, event.kept = (
                self._summaries.pop(event.session, ""),
                self._kept[event.session].count,
            )
        return evolve(event, scope=SCOPE)


class _Rewriting:
    """A hook relay that changes each event on its way."""

    def __init__(self, hook: HookRelay, rewrite: Callable[[live.SessionEvent], live.SessionEvent]) -> None:
        self._hook = hook
        self._rewrite = rewrite

    def __getattr__(self, name: str) -> Callable[..., object]:
        return lambda event: getattr(self._hook, name)(event=self._rewrite(event))


def _holds_live_events(path: Path) -> bool:
    with path.open("rb") as file:
        return any(map(_live_event, file.read(_SNIFF_BYTES).split(b"\n", 8)[:8]))


def _live_event(line: bytes) -> LiveEvent | None:
    try:
        message = loads(line)
    except ValueError:
        return None
    is_one = isinstance(message, dict) and "on" in message and isinstance(message.get("sessionId"), str)
    return message if is_one else None


def _recognise(path: Path) -> tuple[Source, Log, Header]:
    """Find the source that reads a message or a turn out of a file."""
    extensions, log = Extensions(), Log.of(path)
    for name in extensions.source_names():
        source = extensions.source(name)(path.parent)
        with suppress(ValueError):
            if header := source.header(log):
                with closing(source.read(log, header)) as reading:
                    events = (event for run in reading for event in run)
                    if any(
                        isinstance(event, history.Prompt | history.Reply | history.Call) for event in events
                    ):
                        return source, log, header
    raise InvalidInput(
        f"{path} is neither a session log nor a recording of live events:"
        f" its format is none of {', '.join(extensions.source_names())}, or it holds no message"
    )


def _rows(events: Iterable[history.Event]) -> Iterator[list[history.Event]]:
    """Group events by row, and give each reply's row its usage, which Codex logs some rows later."""
    since_reply: list[list[history.Event]] = []
    for _, of_row in groupby(events, lambda event: event.seq):
        row = list(of_row)
        if any(isinstance(event, history.Reply | history.TurnBegan) for event in row):
            yield from since_reply
            since_reply = []
        elif since_reply:
            since_reply[0] += [event for event in row if isinstance(event, history.Usage)]
        since_reply.append(row)
    yield from since_reply


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _CHUNK_CHARS] for start in range(0, len(text), _CHUNK_CHARS))
