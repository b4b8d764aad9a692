"""Feed a recording of DSH's live events, or a session log, through the hooks as if it were happening."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from attrs import evolve
from pluggy import HookRelay

from akasha_hookspecs import CompactionEnd, SessionEvent
from akasha_session.errors import InvalidInput, NotFound
from akasha_session.hosts.dsh.translate import dispatch, dispatch_row
from akasha_session.logs import surface
from akasha_session.logs.reader import LogReader, open_log, read_header, read_rows
from akasha_session.logs.rows import Row, text_of
from akasha_session.sources.decode import loads, salvage
from akasha_session.testing.stub_host import StubHost

#: Replayed sessions are journalled apart from all others.
SCOPE = "replay"
_CHUNK_CHARS = 32
_SNIFF_BYTES = 1 << 20
_END_OF_TIME = 1e11  # seconds; no date can be made of much more

Message = dict[str, Any]


class Replay:
    """Play files into a stub host. A change of a bar joins its observations, with the kind `bar`."""

    def __init__(self, host: StubHost) -> None:
        self.bars: dict[str, str] = {}
        self.unreadable = 0
        self._host = host
        self._surfaces: dict[str, list[Row]] = {}
        self._compactions: dict[str, dict[str, Any]] = {}
        self._hook = cast(HookRelay, _Rewriting(host.akasha.hook, self._rewrite))

    def play(self, path: Path) -> None:
        for message in self._live_events(path) if _holds_live_events(path) else self._log_events(path):
            self._play(message)
        if not self.bars:
            raise InvalidInput(f"{path} is neither a session log nor a recording of live events")
        self._host.akasha.catch_up()
        for session in self.bars:
            self._look_at_bar(session)

    def _play(self, message: Message) -> None:
        session, clock = message["sessionId"], self._host.clock
        if session not in self.bars:
            self.bars[session] = ""
            self._begin(session)
        if isinstance(at := message.get("at"), int) and clock.now < at / 1000 < _END_OF_TIME:
            clock.now = at / 1000
        if (row := message.get("row")) is None:
            dispatch(self._hook, message)
            return
        self._follow_surface(session, row)
        if row.type == "step/start":
            self._look_at_bar(session)
        dispatch_row(self._hook, session, row)

    def _begin(self, session: str) -> None:
        """Drop an earlier replay of the session, which would otherwise be continued."""
        memory = self._host.akasha.memory_for(SCOPE)
        if memory.find(session):
            with suppress(NotFound):  # forgetting catches up first, and its journal may be gone
                memory.forget(session)

    def _look_at_bar(self, session: str) -> None:
        if (bar := self._host.context(session, scope=SCOPE)) != self.bars[session]:
            self.bars[session] = bar
            self._host.akasha.signals.emit("bar", session, SCOPE, text=bar)

    def _follow_surface(self, session: str, row: Row) -> None:
        """Work out what a compaction kept, which the journal needs and `compaction/end` does not say."""
        rows = self._surfaces.setdefault(session, [])
        surface.apply(rows, row, row)
        if row.type == "compaction/summary":
            self._compactions[session] = {"summary": text_of(row.data.summary)}
        elif row.replaces and row.type == "user/message":
            later = rows[rows.index(row) + 1 :]
            kept = sum(entry.message.source.kind in ("user", "model", "tool") for entry in later)
            self._compactions.setdefault(session, {})["kept"] = kept

    def _rewrite(self, event: SessionEvent) -> SessionEvent:
        details = self._compactions.pop(event.session, {}) if isinstance(event, CompactionEnd) else {}
        return evolve(event, scope=SCOPE, **details)

    def _live_events(self, path: Path) -> Iterator[Message]:
        with path.open("rb") as lines:
            for line in filter(bytes.strip, lines):
                if message := _live_event(line):
                    yield message
                else:
                    self.unreadable += 1

    def _log_events(self, path: Path) -> Iterator[Message]:
        if not (header := read_header(path)) or next(read_rows(path), None) is None:
            return
        session = {"sessionId": header.id}
        yield {**session, "on": "session/created", "cwd": header.cwd, "at": header.created_at}
        with open_log(path) as file:
            reader = LogReader(file)
            for row in (row for rows in reader for row in rows):
                if row.type == "assistant/message":
                    yield from ({**session, "on": "agent/assistant-stream", "frame": f} for f in _frames(row))
                yield {**session, "row": row, "at": row.time}
                if row.type == "turn/end":
                    yield {**session, "on": "agent/status", "status": "idle"}
        self.unreadable += reader.parse_fails + reader.frame_fails + reader.corrupt_end


class _Rewriting:
    """A hook relay that changes each event on its way."""

    def __init__(self, hook: HookRelay, rewrite: Callable[[SessionEvent], SessionEvent]) -> None:
        self._hook = hook
        self._rewrite = rewrite

    def __getattr__(self, name: str) -> Callable[..., object]:
        return lambda event: getattr(self._hook, name)(event=self._rewrite(event))


def _holds_live_events(path: Path) -> bool:
    with path.open("rb") as file:
        return any(map(_live_event, file.read(_SNIFF_BYTES).split(b"\n", 8)[:8]))


def _live_event(line: bytes) -> Message | None:
    try:
        message = loads(line)
    except ValueError:
        return None
    if not (isinstance(message, dict) and "on" in message and isinstance(message.get("sessionId"), str)):
        return None
    return {**message, "row": salvage(json.dumps(message["event"]), Row) if "event" in message else None}


def _frames(row: Row) -> Iterator[Message]:
    """Stream a logged message again."""
    yield {"type": "start", "turn": row.data.turn or 0, "step": row.data.step or 0}
    for index, block in enumerate(row.message.blocks):
        field, text = (
            ("argumentsDelta", block.arguments) if block.type == "tool-call" else ("text", block.text)
        )
        for start in range(0, len(text), _CHUNK_CHARS):
            chunk = {"type": f"{block.type}-delta", "index": index, field: text[start : start + _CHUNK_CHARS]}
            yield {"type": "chunk", "chunk": chunk}
    yield {"type": "end"}
