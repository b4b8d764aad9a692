"""Read a log's rows from any earlier position, recovering what a damaged log still holds."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from akasha_session.logs.names import session_id
from akasha_session.logs.rows import Header, Row
from akasha_session.sources.decode import DECODE_ERRORS, salvage
from akasha_session.sources.frames import MAGIC, Frames

#: A longer row is counted as lost.
MAX_ROW_BYTES = 64 << 20
_BUFFER_BYTES = 1 << 16
_ROW_START = re.compile(rb'\{"type":"[\w/-]+","seq":')
decode_clean_row = msgspec.json.Decoder(Row).decode
_BLANK = b" \t\r\xef\xbb\xbf"


class Position(NamedTuple):
    """A place between two rows: `skip` decoded bytes past the file offset `offset`."""

    offset: int = 0
    skip: int = 0
    end: int = 0  # how much of the file the rows before it came from


class LogReader:
    """Iterate over an open log, a list of rows at a time.

    After each list, `position` is where a later reader can go on, and the counts cover all before it.
    A `start` in the middle of a frame begins at the next whole one.
    """

    def __init__(self, file: BinaryIO, start: Position | None = None) -> None:
        self.position = start or Position()
        self.header: Header | None = None
        self.parse_fails = 0
        self.frame_fails = 0
        self._frames = Frames(file, self.position.offset, compressed=is_compressed(file))

    @property
    def corrupt_end(self) -> bool:
        """Whether unreadable frames follow `position`. They join `frame_fails` once rows follow them."""
        return self._frames.corrupt_end

    def __iter__(self) -> Iterator[list[Row]]:
        first_frame, skip, _ = self.position
        partial = bytearray()
        overlong = False
        for data, frame, before, end, closes_frame, lost in self._frames:
            after = Position(end, 0, end) if closes_frame else Position(frame, before + len(data), end)
            if lost:
                self.frame_fails += lost
                self.position, partial, overlong = Position(frame, 0, frame), bytearray(), False
            if skip > before and frame == first_frame:
                data, before = data[skip - before :], skip
            *lines, rest = data.split(b"\n")
            if lines and overlong:
                self.parse_fails += 1
                lines[0], overlong = b"", False
            elif lines and partial:
                lines[0], partial = bytes(partial + lines[0]), bytearray()
            if not overlong:
                partial += rest
            if len(partial) > MAX_ROW_BYTES:
                partial, overlong = bytearray(), True
            if not (partial or overlong):
                self.position = max(after, self.position)
            elif lines:
                self.position = self._inside(frame, before + len(data) - len(rest), end)
            yield self._rows(lines)
        # An editor may have dropped the last newline. No part of a row parses, so this is not a torn one.
        last = bytes(partial)
        if last.rstrip().endswith(b"}") and salvage(last, Row) is not None:
            self.position = after
            yield self._rows([last])

    def _inside(self, frame: int, decoded: int, end: int) -> Position:
        if self._frames.compressed:
            return Position(frame, decoded, end)
        return Position(frame + decoded, 0, frame + decoded)

    def _rows(self, lines: list[bytes]) -> list[Row]:
        rows = []
        for line in filter(None, lines):
            try:
                row: Row | None = decode_clean_row(line)
            except DECODE_ERRORS:
                row = self._recover(line)
            if row is None:
                continue
            if row.type == "session":
                self.header = self.header or salvage(line, Header)
            else:
                rows.append(row)
        return rows

    def _recover(self, line: bytes) -> Row | None:
        if not line.strip(_BLANK):
            return None
        if row := salvage(line, Row):
            return row
        self.parse_fails += 1
        # A write that was cut short leaves its stump in front of the next row.
        starts = [match.start() for match in _ROW_START.finditer(line, 1)]
        return salvage(line[starts[-1] :], Row) if starts else None


def open_log(path: Path | str) -> BinaryIO:
    """Open a log for reading. The host's lock is the writer's alone."""
    return Path(path).open("rb", buffering=_BUFFER_BYTES)


def is_compressed(file: BinaryIO) -> bool:
    """Tell a compressed log by its name, or for a renamed copy by its first bytes."""
    file.seek(0)
    return str(getattr(file, "name", "")).endswith(".zstd") or file.read(4) == MAGIC


def read_rows(path: Path | str) -> Iterator[Row]:
    """Yield every readable row of a log."""
    with open_log(path) as file:
        for rows in LogReader(file):
            yield from rows


def read_header(path: Path | str) -> Header | None:
    """Read a log's header, or make one up from its folder; None if its first write is still under way."""
    with open_log(path) as file:
        reader = LogReader(file)
        rows = next((rows for rows in reader if rows or reader.header), [])
    if not (reader.header or rows or reader.parse_fails or reader.corrupt_end):
        return None
    header = reader.header or Header(created_at=rows[0].time if rows else 0)
    header.id = header.id or session_id(Path(path).parent.name)
    return header
