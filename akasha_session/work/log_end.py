"""Read a log's last turns, going no further back from its end than they need."""

import io
import os
import time
from collections import deque
from typing import BinaryIO

from attrs import Factory, define

from akasha_session.logs.reader import LogReader
from akasha_session.logs.rows import Header, Row
from akasha_session.sources.frames import MAGIC

IO_TRUNCATED = "budget-io-truncated"
TIME_TRUNCATED = "budget-time-truncated"

_HEAD_BYTES = 1 << 12
_FIRST_STEP_BYTES = 1 << 15
_GROWTH = 4
_SHOWN_TYPES = frozenset(
    {"user/message", "steering/message", "assistant/message", "tool/call", "tool/result", "turn/end"}
    | {"compaction/summary", "compact/summary"}
)


@define
class Turn:
    """The rows of one turn that are worth showing. It is `whole` unless it began before what was read."""

    number: int | None
    time_ms: int
    whole: bool
    rows: list[Row] = Factory(list)


@define
class LogEnd:
    turns: deque[Turn]
    header: Header | None = None
    bytes: int = 0
    file_size: int = 0
    frames: int = 0
    records: int = 0
    damaged: int = 0
    last_time_ms: int = 0
    truncated: str | None = None

    def add(self, row: Row, *, from_start: bool) -> None:
        self.records += 1
        self.last_time_ms = row.time or self.last_time_ms
        is_start, is_shown = row.type == "turn/start", row.type in _SHOWN_TYPES and not row.replaces
        if not (is_start or is_shown):
            return
        turn, number = self.turns[-1] if self.turns else None, row.data.turn
        # Any row may open a turn, since damage can take its `turn/start`.
        if turn is None or is_start or (number and turn.number and number != turn.number):
            turn = Turn(number, row.time, whole=is_start or from_start or turn is not None)
            self.turns.append(turn)
        turn.number = turn.number or number
        if is_shown:
            turn.rows.append(row)


class _Window:
    """The first few and the last many bytes of a file, each read once and all within a budget."""

    def __init__(self, file: BinaryIO, budget: int) -> None:
        self._file = file
        self.start = self.file_size = os.fstat(file.fileno()).st_size
        self.head = file.read(min(_HEAD_BYTES, budget // 4))
        self.data = b""
        self.bytes_read = len(self.head)
        self._lowest = max(self.start - budget + len(self.head), len(self.head))
        self.compressed = str(file.name).endswith(".zstd") or self.head.startswith(MAGIC)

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

    def reader(self, data: bytes) -> LogReader:
        buffer = io.BytesIO(data)
        buffer.name = ".zstd" if self.compressed else ""
        return LogReader(buffer)


def read_end(file: BinaryIO, turns: int, max_bytes: int, deadline: float) -> LogEnd:
    """Widen a window on an unbuffered file until it holds `turns` turns or a budget runs out."""
    window = _Window(file, max_bytes)
    window.grow()
    end = _decode(window, turns, float("inf"))
    assert end is not None
    while window.start and not (len(end.turns) == turns and end.turns[0].whole):
        if not window.can_grow:
            end.truncated = IO_TRUNCATED
            break
        window.grow()
        if not (wider := _decode(window, turns, deadline)):
            end.truncated = TIME_TRUNCATED
            break
        end = wider
    if not end.header:
        head = window.reader(window.head)
        next(iter(head), None)
        end.header = head.header
    end.bytes, end.file_size = window.bytes_read, window.file_size
    return end


def _decode(window: _Window, turns: int, deadline: float) -> LogEnd | None:
    """Read the window's rows. One that is not finished in time lacks the newest, and so is of no use."""
    from_start = not window.start
    reader = window.reader(
        window.data if from_start or window.compressed else window.data.partition(b"\n")[2]
    )
    end = LogEnd(deque(maxlen=turns))
    cut_frames = 0 if from_start else None
    for rows in reader:
        if time.monotonic() > deadline:
            return None
        if cut_frames is None:  # what the reader skipped to reach its first frame was cut by us
            cut_frames = reader.frame_fails
        end.frames += window.compressed and not reader.position.skip
        for row in rows:
            end.add(row, from_start=from_start)
    if cut_frames is not None:
        end.damaged = reader.frame_fails - cut_frames + reader.parse_fails + reader.corrupt_end
    end.header = reader.header
    return end
