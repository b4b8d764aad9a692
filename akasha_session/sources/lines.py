"""Read a log of JSON lines, plain or in zstd frames, from any earlier position and in spite of damage."""

import io
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Generic, NamedTuple, TypeVar
from zlib import crc32

from akasha_hookspecs import Header, Log, Reading, Source, long_path
from akasha_session._sharing import open_shared
from akasha_session.sources.frames import MAGIC, Frames

# The decoders load only once a log is read: every command lists logs, and most find nothing new.
if TYPE_CHECKING:
    import msgspec

    from akasha_hookspecs.history import Event

#: A longer line is counted as lost.
MAX_LINE_BYTES = 64 << 20
_BUFFER_BYTES = 1 << 16
_EDGE_BYTES = 4096
_READ_BYTES = 1 << 20
_TELLING_LINES = 8
_BLANK = b" \t\r\xef\xbb\xbf"

State = TypeVar("State", bound="msgspec.Struct")


class LineSource(Source, Generic[State]):
    """A source whose host appends lines to a file. It says what a line means, and the rest is done here.

    `State` is what it must remember from line to line. That is stored unredacted, so it must hold no text.
    """

    #: Whether a seq comes from counting rows, and so is unknown unless the log is read from its start.
    counts_rows: ClassVar[bool] = False

    @abstractmethod
    def start(self, log: Log, header: Header) -> State:
        """Give the state before the first line."""

    @abstractmethod
    def parse(self, line: bytes, state: State) -> "Iterable[Event]":
        """Give one line's events, and move the state along. Raise ValueError if it cannot be read."""

    def rescue(self, line: bytes, state: State) -> "Iterable[Event]":
        """Give what can be saved of a line that `parse` refused."""
        return ()

    def warnings(self, state: State) -> Sequence[str]:
        """Say what was odd about the lines so far."""
        return ()

    def read(self, log: Log, header: Header, bookmark: bytes = b"") -> "LineReading[State]":
        return LineReading(self, open_log(log.path), self.start(log, header), bookmark)

    def read_part(self, log: Log, header: Header, data: bytes, *, compressed: bool) -> "LineReading[State]":
        """Read some bytes of a log, from a line or anywhere among frames, as if none came before."""
        part = io.BytesIO(data)
        part.name = ".zstd" if compressed else ""
        return LineReading(self, part, self.start(log, header))


class Position(NamedTuple):
    """A place between two lines: `skip` decoded bytes past the file offset `offset`."""

    offset: int = 0
    skip: int = 0
    end: int = 0  # how much of the file the lines before it came from


class LineReader:
    """Iterate over an open log, a list of lines at a time.

    After each list, `position` is where a later reader can go on, and the counts cover all before it.
    A `start` in the middle of a frame begins at the next whole one.
    """

    def __init__(self, file: BinaryIO, start: Position | None = None) -> None:
        self.position = start or Position()
        self.lost_lines = 0
        self.lost_frames = 0
        self._frames = Frames(file, self.position.offset, compressed=is_compressed(file))

    @property
    def corrupt_end(self) -> bool:
        """Whether unreadable frames follow `position`. They join `lost_frames` once lines follow them."""
        return self._frames.corrupt_end

    def __iter__(self) -> Iterator[list[bytes]]:
        first_frame, skip, _ = self.position
        partial = bytearray()
        overlong = False
        for data, frame, before, end, closes_frame, lost in self._frames:
            after = Position(end, 0, end) if closes_frame else Position(frame, before + len(data), end)
            if lost:
                self.lost_frames += lost
                self.position, partial, overlong = Position(frame, 0, frame), bytearray(), False
            if skip > before and frame == first_frame:
                data, before = data[skip - before :], skip
            lines = [line[:-1] for line in io.BytesIO(data)]  # many times quicker than `split`
            rest = data[data.rfind(b"\n") + 1 :]
            if rest:
                lines.pop()
            if lines and overlong:
                self.lost_lines += 1
                lines[0], overlong = b"", False
            elif lines and partial:
                lines[0], partial = bytes(partial + lines[0]), bytearray()
            if not overlong:
                partial += rest
            if len(partial) > MAX_LINE_BYTES:
                partial, overlong = bytearray(), True
            if not (partial or overlong):
                self.position = max(after, self.position)
            elif lines:
                self.position = self._inside(frame, before + len(data) - len(rest), end)
            yield lines
        # An editor may have dropped the last newline. No part of a line parses, so this is not a torn one.
        if _is_whole(last := bytes(partial)):
            self.position = after
            yield [last]

    def _inside(self, frame: int, decoded: int, end: int) -> Position:
        if self._frames.compressed:
            return Position(frame, decoded, end)
        return Position(frame + decoded, 0, frame + decoded)


class Fingerprint(NamedTuple):
    """Checksums of a file's first `length` bytes, to notice that they are no longer what they were."""

    length: int = 0
    whole: int = 0
    edges: int = 0
    inode: int = 0
    file_size: int = 0

    def extended(self, file: BinaryIO, length: int) -> "Fingerprint":
        """Cover more of the file, leaving its read position alone."""
        resume, stat = file.tell(), os.fstat(file.fileno())
        length = max(length, self.length)
        whole, edges = _checksum(file, self.length, length, self.whole), _edges(file, length)
        file.seek(resume)
        return Fingerprint(length, whole, edges, stat.st_ino % 2**63, stat.st_size)

    def matches(self, file: BinaryIO) -> bool:
        """Check the file. One that only grew in place is checked at the ends alone, whatever its size."""
        stat = os.fstat(file.fileno())
        grew_in_place = stat.st_ino % 2**63 == self.inode and stat.st_size > self.file_size
        return self.matches_edges(file) and (grew_in_place or _checksum(file, 0, self.length) == self.whole)

    def matches_edges(self, file: BinaryIO) -> bool:
        return file.seek(0, os.SEEK_END) >= self.length and _edges(file, self.length) == self.edges


class _Bookmark(NamedTuple):
    position: Position
    fingerprint: Fingerprint
    lost_lines: int
    lost_frames: int
    state: bytes


class LineReading(Reading, Generic[State]):
    """Go on from a bookmark if the log still begins as it did."""

    def __init__(
        self, source: LineSource[State], file: BinaryIO, state: State, bookmark: bytes = b""
    ) -> None:
        import msgspec

        self._source, self._file = source, file
        mark = msgspec.msgpack.decode(bookmark, type=_Bookmark) if bookmark else None
        if mark and mark.fingerprint.matches(file):
            self.resumed, state = True, msgspec.msgpack.decode(mark.state, type=type(state))
        else:
            mark = _Bookmark(Position(), Fingerprint(), 0, 0, b"")
        self._state, self._fingerprint = state, mark.fingerprint
        self.lines = LineReader(file, mark.position)
        self.lost_lines = self.lines.lost_lines = mark.lost_lines
        self.lost_frames = self.lines.lost_frames = mark.lost_frames

    def __iter__(self) -> "Iterator[Sequence[Event]]":
        reader, parse, state = self.lines, self._source.parse, self._state
        for lines in reader:
            events: list[Event] = []
            for line in filter(None, lines):
                try:
                    events += parse(line, state)
                except ValueError:
                    if line.strip(_BLANK):
                        reader.lost_lines += 1
                        events += self._source.rescue(line, state)
            self.progress, self.lost_lines = reader.position.end, reader.lost_lines
            self.lost_frames = reader.lost_frames
            yield events
        self.lost_frames = reader.lost_frames + reader.corrupt_end
        self.warnings = self._source.warnings(state)

    def bookmark(self) -> bytes:
        import msgspec

        reader, encode = self.lines, msgspec.msgpack.encode
        self._fingerprint = self._fingerprint.extended(self._file, reader.position.end)
        lost = reader.lost_lines, reader.lost_frames
        return encode(_Bookmark(reader.position, self._fingerprint, *lost, encode(self._state)))

    def close(self) -> None:
        self._file.close()


def open_log(path: Path | str) -> BinaryIO:
    """Open a log for reading. The host stays free to write, move or delete it."""
    return open(long_path(path), "rb", buffering=_BUFFER_BYTES, opener=open_shared)


def read_lines(path: Path | str) -> Iterator[bytes]:
    """Yield a log's whole lines, decoding no more of it than is asked for."""
    with open_log(path) as file:
        for lines in LineReader(file):
            yield from filter(None, lines)


def first_lines(path: Path | str) -> list[bytes]:
    """Give enough of a log's lines to tell its format by, without the blank ones."""
    return list(islice((line for line in read_lines(path) if line.strip(_BLANK)), _TELLING_LINES))


def is_compressed(file: BinaryIO) -> bool:
    """Tell a compressed log by its name, or for a renamed copy by its first bytes."""
    file.seek(0)
    return str(getattr(file, "name", "")).endswith((".zstd", ".zst")) or file.read(4) == MAGIC


def _is_whole(line: bytes) -> bool:
    from akasha_session.sources.decode import loads

    try:
        return line.rstrip().endswith(b"}") and isinstance(loads(line), dict)
    except ValueError:
        return False


def _edges(file: BinaryIO, length: int) -> int:
    head = _checksum(file, 0, min(length, _EDGE_BYTES))
    return _checksum(file, max(0, length - _EDGE_BYTES), length, head)


def _checksum(file: BinaryIO, start: int, end: int, value: int = 0) -> int:
    file.seek(start)
    for offset in range(start, end, _READ_BYTES):
        value = crc32(file.read(min(_READ_BYTES, end - offset)), value)
    return value
