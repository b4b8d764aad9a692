"""Decode a file of zstd frames one block at a time, stepping over damage.

A block inflates to at most 128 KiB, so memory stays bounded whatever a frame holds.
"""

import os
from collections import deque
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import zstandard

MAGIC = zstandard.FRAME_HEADER
#: A frame is refused if it may inflate past this size, and does so far better than any real log.
MAX_FRAME_BYTES = 1 << 30
_BOMB_RATIO = 200
_BOMB_SAMPLE_BYTES = 4 << 20
_SKIPPABLE_SUFFIX = b"\x2a\x4d\x18"
_RLE_BLOCK = 1
_READ_BYTES = 1 << 17
_SEARCH_BYTES = 1 << 13


class Piece(NamedTuple):
    """Some decoded bytes, and where they came from."""

    data: bytes
    frame: int  # the file offset at which decoding must start to reach them
    before: int  # how many decoded bytes lie between that offset and them
    end: int  # the file offset up to which they needed the file
    closes_frame: bool
    lost_frames: int = 0  # damaged frames stepped over just before


class _Truncated(Exception):
    pass


class _Corrupt(Exception):
    pass


_UNREADABLE = _Truncated, _Corrupt, zstandard.ZstdError


class Frames:
    """The pieces of a log from `offset` on. A torn or corrupt end is left for a later read."""

    def __init__(self, file: BinaryIO, offset: int, *, compressed: bool) -> None:
        self._file = file
        self._offset = offset
        self.compressed = compressed
        #: Whether the file ends in bytes that more writing cannot make whole.
        self.corrupt_end = False

    def __iter__(self) -> Iterator[Piece]:
        return self._frames() if self.compressed else self._plain()

    def _plain(self) -> Iterator[Piece]:
        # What comes later may not continue a torn last line: a host cuts that off before it writes on.
        size, offset = self._file.seek(0, os.SEEK_END), self._file.seek(self._offset)
        while offset < size and (data := self._file.read(min(_READ_BYTES, size - offset))):
            yield Piece(data, offset, 0, offset + len(data), True)
            offset += len(data)

    def _frames(self) -> Iterator[Piece]:
        context = zstandard.ZstdDecompressor()
        offset, lost = self._file.seek(self._offset), 0
        while True:
            try:
                for piece in self._frame(context, offset):
                    if lost:
                        piece, lost, self.corrupt_end = piece._replace(lost_frames=lost), 0, False
                    yield piece
                offset = piece.end
            except _UNREADABLE as error:
                # A wrong length looks like a torn end, until a whole frame turns up after it.
                following = self._next_magic(offset + 1)
                if self._is_readable(context, offset):  # the host has written it meanwhile
                    return
                self.corrupt_end |= not isinstance(error, _Truncated)
                if following is None:
                    return
                offset, lost = self._file.seek(following), lost + 1

    def _is_readable(self, context: zstandard.ZstdDecompressor, start: int) -> bool:
        """Try a frame again. Once another has been seen after it, the host is done with it."""
        self._file.seek(start)
        try:
            deque(self._frame(context, start), maxlen=0)
        except _UNREADABLE:
            return False
        return True

    def _frame(self, context: zstandard.ZstdDecompressor, start: int) -> Iterator[Piece]:
        head = self._read(5)
        if head[1:4] == _SKIPPABLE_SUFFIX and head[0] >> 4 == 5:
            end = start + 8 + int.from_bytes(head[4:] + self._read(3), "little")
            self._file.seek(end - 1)
            self._read(1)
            yield Piece(b"", start, 0, end, True)
            return
        if head[:4] != MAGIC:
            raise _Corrupt
        checksum_size = head[4] & 4
        head += self._read(_header_rest(head[4]))
        decompress = context.decompressobj().decompress
        end, decoded, last, vetted = start, 0, False, False
        while not last:
            block_head = self._read(3)
            size, last = _block_size(block_head)
            # The checksum goes in with the last block, so that a frame of one block is all or nothing.
            block = head + block_head + self._read(size + checksum_size * last)
            data, head = decompress(block), b""
            end += len(block)
            yield Piece(data, start, decoded, end, last)
            decoded += len(data)
            if not (last or vetted) and decoded > max(_BOMB_SAMPLE_BYTES, _BOMB_RATIO * (end - start)):
                self._refuse_bomb(end, MAX_FRAME_BYTES - decoded)
                vetted = True

    def _refuse_bomb(self, offset: int, allowance: int) -> None:
        for _ in range(allowance // zstandard.BLOCKSIZE_MAX):
            size, last = _block_size(self._read(3))
            if last:
                self._file.seek(offset)
                return
            self._file.seek(size, 1)
        raise _Corrupt

    def _read(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise _Truncated
        return data

    def _next_magic(self, offset: int) -> int | None:
        while True:
            self._file.seek(offset)
            window = self._file.read(_SEARCH_BYTES)
            if (found := window.find(MAGIC)) >= 0:
                return offset + found
            if len(window) < _SEARCH_BYTES:
                return None
            offset += len(window) - len(MAGIC) + 1


def _header_rest(descriptor: int) -> int:
    """Count the bytes of a frame header that follow its descriptor (RFC 8878, 3.1.1.1)."""
    single_segment = descriptor >> 5 & 1
    return 1 - single_segment + (0, 1, 2, 4)[descriptor & 3] + (single_segment, 2, 4, 8)[descriptor >> 6]


def _block_size(header: bytes) -> tuple[int, bool]:
    """Give a block's stored size, and whether it is its frame's last."""
    bits = int.from_bytes(header, "little")
    if bits >> 3 > zstandard.BLOCKSIZE_MAX:
        raise _Corrupt
    return 1 if bits >> 1 & 3 == _RLE_BLOCK else bits >> 3, bool(bits & 1)
