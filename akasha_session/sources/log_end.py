"""Read a log's last turns, going no further back from its end than they need."""

import os
import time
from collections import deque
from contextlib import closing
from typing import Any, BinaryIO

from attrs import Factory, define

from akasha_hookspecs import history
from akasha_session._sharing import open_shared
from akasha_session.index.calls import has_recall
from akasha_session.sources.frames import MAGIC
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.lines import LineSource

IO_TRUNCATED = "budget-io-truncated"
TIME_TRUNCATED = "budget-time-truncated"
UNKNOWN_SEQ = -1

_HEAD_BYTES = 1 << 12
_FIRST_STEP_BYTES = 1 << 15
_GROWTH = 4
_OF_A_TURN = (
    history.Prompt,
    history.Task,
    history.Report,
    history.Goal,
    history.Reply,
    history.Call,
    history.Result,
    history.Summary,
    history.TurnEnded,
)


@define
class LastTurn:
    """The events of one turn. It is `whole` unless it began before what was read.

    Its `number` is None if its host numbers no turns, and the log was not read from its start.
    """

    number: int | None
    time_ms: int
    whole: bool
    events: list[history.Event] = Factory(list)


@define
class LogEnd:
    """The last turns of a log, unredacted. The counts are of what was read."""

    turns: deque[LastTurn]
    bytes: int = 0
    file_size: int = 0
    frames: int = 0
    records: int = 0
    damaged: int = 0
    last_time_ms: int = 0
    truncated: str | None = None
    _last_seq: int | None = None

    def add(self, event: history.Event, *, from_start: bool) -> None:
        self.records += event.seq != self._last_seq
        self._last_seq, self.last_time_ms = event.seq, event.time_ms or self.last_time_ms
        is_start = isinstance(event, history.TurnBegan)
        is_reminder = isinstance(event, history.Context) and has_recall(event.text)
        if not (is_start or is_reminder or isinstance(event, _OF_A_TURN)):
            return
        turn, number = self.turns[-1] if self.turns else None, event.turn or None
        if is_start and from_start and not number:
            number = ((turn and turn.number) or 0) + 1
        # Any event may open a turn, since damage can take its beginning.
        if turn is None or is_start or (number and turn.number and number != turn.number):
            turn = LastTurn(number, event.time_ms, whole=is_start or from_start or turn is not None)
            self.turns.append(turn)
        turn.number = turn.number or number
        if not is_start:
            turn.events.append(event)


class _Window:
    """The first few and the last many bytes of a file, each read once and all within a budget."""

    def __init__(self, file: BinaryIO, budget: int) -> None:
        self._file = file
        self.start = self.file_size = os.fstat(file.fileno()).st_size
        self.head = file.read(min(_HEAD_BYTES, budget // 4))
        self.data = b""
        self.bytes_read = len(self.head)
        self._lowest = max(self.start - budget + len(self.head), len(self.head))
        self.compressed = str(file.name).endswith((".zstd", ".zst")) or self.head.startswith(MAGIC)

    @property
    def can_grow(self) -> bool:
        return self.start > self._lowest

    def grow(self) -> None:
        start = max(self._lowest, self.start - max(_FIRST_STEP_BYTES, len(self.data) * (_GROWTH - 1)))
        self._file.seek(start)
        earlier = self._file.read(max(0, self.start - start))
        self.bytes_read += len(earlier)
        self.start, self.data = start, earlier + self.data
        if start == len(self.head):
            self.start, self.data = 0, self.head + self.data


def read_end(log: SessionLog, turns: int, max_bytes: int, deadline: float) -> LogEnd:
    """Widen a window on a log's end until it holds `turns` turns or a budget runs out; raise OSError."""
    if not isinstance(source := log.source, LineSource) or (source.counts_rows and log.log.size <= max_bytes):
        return _read_whole(log, turns)
    with open(log.log.path, "rb", buffering=0, opener=open_shared) as file:
        window = _Window(file, max_bytes)
        window.grow()
        end = _decode(source, log, window, turns, float("inf"))
        assert end is not None
        while window.start and not (len(end.turns) == turns and end.turns[0].whole):
            if not window.can_grow:
                end.truncated = IO_TRUNCATED
                break
            window.grow()
            if not (wider := _decode(source, log, window, turns, deadline)):
                end.truncated = TIME_TRUNCATED
                break
            end = wider
    end.bytes, end.file_size = window.bytes_read, window.file_size
    return end


def _read_whole(log: SessionLog, turns: int) -> LogEnd:
    end = LogEnd(deque(maxlen=turns), bytes=log.log.size, file_size=log.log.size)
    with log.read() as reading:
        for event in (event for run in reading for event in run):
            end.add(event, from_start=True)
    end.damaged = reading.lost_lines + reading.lost_frames
    return end


def _decode(
    source: LineSource[Any], log: SessionLog, window: _Window, turns: int, deadline: float
) -> LogEnd | None:
    """Read the window's events. One that is not finished in time lacks the newest, and so is of no use."""
    from_start = not window.start
    data = window.data if from_start or window.compressed else window.data.partition(b"\n")[2]
    end = LogEnd(deque(maxlen=turns))
    cut_frames = 0 if from_start else None
    with closing(source.read_part(log.log, log.header, data, compressed=window.compressed)) as reading:
        for events in reading:
            if time.monotonic() > deadline:
                return None
            if cut_frames is None:  # what the reader skipped to reach its first frame was cut by us
                cut_frames = reading.lost_frames
            end.frames += window.compressed and not reading.lines.position.skip
            for event in events:
                end.add(event, from_start=from_start)
                if source.counts_rows and not from_start:
                    event.seq = UNKNOWN_SEQ
    if cut_frames is not None:
        end.damaged = reading.lost_frames - cut_frames + reading.lost_lines
    return end
