"""Append to one session's journal, which several processes may share."""

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import zstandard

from akasha_hookspecs import Header
from akasha_session.paths import append_private, make_private_dir, open_private
from akasha_session.sources.dsh.rows import read_rows
from akasha_session.sources.journal import LOCK_FILE, STATE_FILE, Entry, Place
from akasha_session.sources.journal.composer import Composer
from akasha_session.sources.lines import Fingerprint, LineReader, Position, open_log, read_lines

#: The journal's format is DSH's v4, with `scope` in the header.
FORMAT_VERSION = 4
_LOCK_SECONDS = 10
_LOCK_POLL_SECONDS = 0.005


class JournalFile:
    """Remembers where the log stood, and reads only what others have added since."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"session.v{FORMAT_VERSION}.jsonl.zstd"
        self._folder, self._lock_path, self._state_path = folder, folder / LOCK_FILE, folder / STATE_FILE
        self._composer, self._seen = Composer(), Fingerprint()

    def append(
        self, header: Header, entries: Sequence[Entry], place: Place | None, state: str | None
    ) -> Place | None:
        """Write the entries as one frame: all of them, or none and an OSError."""
        make_private_dir(self._folder)
        with _locked(self._lock_path), open(self._path, "a+b", buffering=0, opener=open_private) as file:
            try:
                self._catch_up(file)
                # A crash may have torn the first write, and without a header the log is in no scope.
                opening = _frame(_header_line(header)) if self._composer.is_empty else b""
                place = self._composer.compose(entries, place)
                frames = opening + _frame(msgspec.json.Encoder().encode_lines(self._composer.rows))
                size = file.seek(0, os.SEEK_END)
                try:
                    while frames:
                        frames = frames[file.write(frames) :]
                except OSError:
                    file.truncate(size)
                    raise
                self._composer.rows = []
                self._seen = self._seen.extended(file, file.tell())
            except BaseException:
                self._rewind()
                raise
            if state:  # it is only a help, and a reader takes a torn one for none
                with suppress(OSError):
                    _overwrite(self._state_path, state.encode())
        return place

    def _rewind(self) -> None:
        self._composer, self._seen = Composer(), Fingerprint()

    def _catch_up(self, file: BinaryIO) -> None:
        """Follow the rows that we did not write. A torn frame stays: readers step over it."""
        if not self._seen.matches_edges(file):
            self._rewind()
        if file.seek(0, os.SEEK_END) > self._seen.length:
            with open_log(self._path) as written:
                for lines in LineReader(written, Position(self._seen.length)):
                    for row in read_rows(lines):
                        self._composer.follow(row)


if sys.platform == "win32":

    def _locked(path: Path) -> AbstractContextManager[object]:
        from filelock import FileLock  # slow to import, and only a writer needs it

        return FileLock(path, timeout=_LOCK_SECONDS, mode=0o600)

else:
    import fcntl

    @contextmanager
    def _locked(path: Path) -> Iterator[None]:
        """Take the lock that `filelock` would, whose own bookkeeping costs more than writing a turn."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            with append_private(path) as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    time.sleep(_LOCK_POLL_SECONDS)
                    continue
                try:
                    if os.fstat(file.fileno()).st_nlink:  # else the session was erased meanwhile
                        yield
                        return
                finally:
                    fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a child has been forked
        raise TimeoutError(f"another process holds {path}")


def _overwrite(path: Path, data: bytes) -> None:
    # Emptying the file first would make ext4 go to the disk when it is closed.
    def keeping_content(name: str, flags: int) -> int:
        return open_private(name, flags & ~os.O_TRUNC)

    with open(path, "wb", buffering=0, opener=keeping_content) as file:
        file.truncate(file.write(data))


def exact_names(path: str) -> tuple[str, str] | None:
    """Read a header's id and scope with any lone surrogates, which other readers turn into "?"."""
    try:
        header = json.loads(next(read_lines(path), b""))
        names = header["id"], header["scope"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return names if all(isinstance(name, str) for name in names) else None


def _header_line(header: Header) -> bytes:
    row = {"type": "session", "version": FORMAT_VERSION, "id": header.id, "scope": header.scope}
    row |= {"createdAt": header.created_ms, "cwd": header.cwd}
    lineage = {"parentSession": header.parent, "origin": header.subagent and "subagent"}
    row |= {name: value for name, value in lineage.items() if value}
    return json.dumps(row, separators=(",", ":")).encode() + b"\n"


def _frame(lines: bytes) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(lines) if lines else b""
