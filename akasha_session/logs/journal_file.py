"""Append to one session's journal, which several processes may share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zstandard

from akasha_session.logs.composer import Composer
from akasha_session.logs.fingerprint import Fingerprint
from akasha_session.logs.reader import LogReader, Position, open_log
from akasha_session.paths import append_private, make_private_dir

#: The journal's format is DSH's v4, with `scope` in the header.
FORMAT_VERSION = 4
_LOCK_SECONDS = 10


class JournalFile:
    """Remembers where the log stood, and reads only what others have added since."""

    def __init__(self, folder: Path, scope: str, session: str) -> None:
        self._path = folder / f"session.v{FORMAT_VERSION}.jsonl.zstd"
        self._header = {"type": "session", "version": FORMAT_VERSION, "id": session, "scope": scope}
        self._composer, self._seen = Composer(), Fingerprint()

    @contextmanager
    def appending(self, created_ms: int, cwd: str | None) -> Iterator[Composer]:
        """Write the rows composed inside as one frame: all of them, or none and an OSError."""
        from filelock import FileLock  # slow to import, and a host with its own log never needs it

        make_private_dir(self._path.parent)
        lock = FileLock(self._path.with_name("session.lock"), timeout=_LOCK_SECONDS, mode=0o600)
        with lock, append_private(self._path) as file:
            try:
                self._catch_up()
                yield self._composer
                frames = _frame(self._composer.rows)
                if not (size := file.seek(0, 2)):
                    frames = _frame([self._header | {"createdAt": created_ms, "cwd": cwd}]) + frames
                try:
                    while frames:
                        frames = frames[file.write(frames) :]
                except OSError:
                    file.truncate(size)
                    raise
                self._composer.rows = []
                with open_log(self._path) as written:
                    self._seen = self._seen.extended(written, file.tell())
            except BaseException:
                self._rewind()
                raise

    def _rewind(self) -> None:
        self._composer, self._seen = Composer(), Fingerprint()

    def _catch_up(self) -> None:
        """Follow the rows that we did not write. A torn frame stays: readers step over it."""
        with open_log(self._path) as file:
            if not self._seen.matches_edges(file):
                self._rewind()
            for rows in LogReader(file, Position(self._seen.length)):
                for row in rows:
                    self._composer.follow(row)


def _frame(rows: list[dict[str, object]]) -> bytes:
    if not rows:
        return b""
    text = "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    return zstandard.ZstdCompressor(write_checksum=True).compress(text.encode(errors="replace"))
