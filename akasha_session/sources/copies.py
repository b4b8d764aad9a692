"""Redacted copies of the logs that a host deletes by itself, so that their sessions outlive them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from akasha_hookspecs import Header, Log
from akasha_session._sharing import delete_when_free, when_free
from akasha_session.names import hashed_name
from akasha_session.paths import append_private
from akasha_session.sources.lines import LineSource, read_lines

if TYPE_CHECKING:
    from akasha_hookspecs.history import Event

#: The folder of copies in the data directory. Its last part is the format's version.
COPIES = Path("copies", "v1")
_SUFFIX = ".jsonl.zst"


class Copies(LineSource[Any]):
    """One home's copies. A copy's first line is its header, and each other `[number, kind, event]`."""

    name = "copies"

    def logs(self, besides: Iterable[str] = ()) -> list[Log | OSError]:
        """List the copies, `besides` those of some sessions."""
        try:
            names = set(os.listdir(self.folder))  # noqa: PTH208 (there may be thousands)
        except FileNotFoundError:
            return []
        except OSError as error:
            return [error]
        names.difference_update(hashed_name(session) + _SUFFIX for session in besides)
        return [Log.of(f"{self.folder}{os.sep}{name}") for name in sorted(names) if name.endswith(_SUFFIX)]

    def find(self, session: str, scope: str) -> Log | None:
        return Log.of(path) if (path := self._path(session)).exists() else None

    def header(self, log: Log) -> Header | None:
        from akasha_session.sources.decode import loads

        try:
            return Header(**loads(next(read_lines(log.path), b"")))
        except (ValueError, TypeError):
            return None

    def start(self, log: Log, header: Header) -> Any:
        return [0]

    def parse(self, line: bytes, state: Any) -> "Iterable[Event]":
        import msgspec

        from akasha_hookspecs import history

        if line.startswith(b"{"):
            return ()
        try:
            number, kind, fields = msgspec.json.decode(line)
            event: Event = msgspec.convert(fields, getattr(history, kind))
        except (msgspec.DecodeError, AttributeError) as error:
            raise ValueError("not an event") from error
        if number < state[0]:  # written again after a crash
            return ()
        state[0] = number + 1
        return (event,)

    def add(self, header: Header, first: int, events: "Sequence[Event]") -> None:
        """Append a session's events from the number `first` on. With 0, begin its copy anew."""
        import json

        import msgspec
        import zstandard

        from akasha_session.atomic import DRAFT_SUFFIX

        rows = [(number, type(event).__name__, event) for number, event in enumerate(events, first)]
        lines = msgspec.json.Encoder().encode_lines(rows)
        path = self._path(header.id)
        if is_new := not (first and path.exists()):
            lines = json.dumps(header._asdict()).encode() + b"\n" + lines
        target = path.with_name(path.name + DRAFT_SUFFIX) if is_new else path
        with append_private(target) as file:
            if is_new:
                file.truncate(0)
            frame = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(lines)
            while frame:
                frame = frame[file.write(frame) :]
        if is_new:
            when_free(lambda: target.replace(path))

    def erase(self, session: str) -> None:
        for path in self.folder.glob(f"{hashed_name(session)}*"):
            delete_when_free(path)

    def _path(self, session: str) -> Path:
        return self.folder / (hashed_name(session) + _SUFFIX)
