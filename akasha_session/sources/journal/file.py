"""Append to one session's journal, which several processes may share."""

import json
from collections.abc import Sequence
from contextlib import suppress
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


class JournalFile:
    """Remembers where the log stood, and reads only what others have added since."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock  # slow to import, and only a writer needs it

        self._path = folder / f"session.v{FORMAT_VERSION}.jsonl.zstd"
        self._lock = FileLock(folder / LOCK_FILE, timeout=_LOCK_SECONDS, mode=0o600)
        self._composer, self._seen = Composer(), Fingerprint()

    def append(
        self, header: Header, entries: Sequence[Entry], place: Place | None, state: str | None
    ) -> Place | None:
        """Write the entries as one frame: all of them, or none and an OSError."""
        make_private_dir(self._path.parent)
        with self._lock, append_private(self._path) as file, open_log(self._path) as written:
            try:
                self._catch_up(written)
                place = self._composer.compose(entries, place)
                frames = _frame(msgspec.json.Encoder().encode_lines(self._composer.rows))
                if not (size := file.seek(0, 2)):
                    frames = _frame(_header_line(header)) + frames
                try:
                    while frames:
                        frames = frames[file.write(frames) :]
                except OSError:
                    file.truncate(size)
                    raise
                self._composer.rows = []
                self._seen = self._seen.extended(written, file.tell())
            except BaseException:
                self._rewind()
                raise
            if state:  # it is only a help, and a reader takes a torn one for none
                with (
                    suppress(OSError),
                    open(self._path.with_name(STATE_FILE), "wb", opener=open_private) as saved,
                ):
                    saved.write(state.encode())
        return place

    def _rewind(self) -> None:
        self._composer, self._seen = Composer(), Fingerprint()

    def _catch_up(self, file: BinaryIO) -> None:
        """Follow the rows that we did not write. A torn frame stays: readers step over it."""
        if not self._seen.matches_edges(file):
            self._rewind()
        if file.seek(0, 2) > self._seen.length:
            for lines in LineReader(file, Position(self._seen.length)):
                for row in read_rows(lines):
                    self._composer.follow(row)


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
