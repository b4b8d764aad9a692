"""Notice that the part of a log already read is no longer what it was."""

import os
from typing import BinaryIO, NamedTuple
from zlib import crc32

_EDGE_BYTES = 4096
_READ_BYTES = 1 << 20


class Fingerprint(NamedTuple):
    """Checksums of a file's first `length` bytes: of all of them, and of their two ends."""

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


def _edges(file: BinaryIO, length: int) -> int:
    head = _checksum(file, 0, min(length, _EDGE_BYTES))
    return _checksum(file, max(0, length - _EDGE_BYTES), length, head)


def _checksum(file: BinaryIO, start: int, end: int, value: int = 0) -> int:
    file.seek(start)
    for offset in range(start, end, _READ_BYTES):
        value = crc32(file.read(min(_READ_BYTES, end - offset)), value)
    return value
