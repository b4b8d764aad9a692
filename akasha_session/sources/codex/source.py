"""Codex's sessions: `rollout-<time>-<thread>.jsonl` under `sessions/` and `archived_sessions/`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from akasha_hookspecs import Header, Log
from akasha_session.paths import env_path
from akasha_session.sources.folders import logs_under
from akasha_session.sources.lines import LineReading, LineSource, first_lines, open_log

# The decoders load only once a log is opened.
if TYPE_CHECKING:
    from akasha_hookspecs.history import Event
    from akasha_session.sources.codex.events import Progress

_SUFFIXES = (".jsonl", ".jsonl.zst")
#: A file that a revert began has an id of its own after its thread's.
_FILE_NAME = re.compile(r"rollout-[\dT-]{19}-([\w-]{36})(?:_([\w-]{36}))?\.jsonl(?:\.zst)?$")


class CodexSource(LineSource["Progress"]):
    """The sessions in `CODEX_HOME`. A seq is the number of a row, through all the files of a thread."""

    name = "codex"
    counts_rows = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._threads: dict[str, list[Log]] = {}  # each one's files, oldest first
        self._files: dict[str, Log] = {}

    @classmethod
    def default_folder(cls) -> Path:
        return env_path("CODEX_HOME") or Path.home() / ".codex"

    def logs(self) -> Iterable[Log | OSError]:
        """List the newest file of each thread, which stands for the earlier ones too."""
        others, files, threads = [], {}, dict[str, list[Log]]()
        for log in chain(
            logs_under(self.folder / "archived_sessions", _SUFFIXES, archived=True),
            logs_under(self.folder / "sessions", _SUFFIXES),
        ):
            if isinstance(log, Log) and (named := _FILE_NAME.search(log.path)):
                files[named[2] or named[1]] = log
                threads.setdefault(named[1], []).append(log)
            else:
                others.append(log)
        for thread, logs in threads.items():
            if logs[1:]:  # one that is being packed or archived is there twice
                by_name = {Path(log.path).name.partition(".")[0]: log for log in logs}
                threads[thread] = [by_name[name] for name in sorted(by_name, key=_age)]
        self._threads, self._files = threads, files
        return [*others, *(logs[-1] for logs in threads.values())]

    def find(self, session: str, scope: str) -> Log | None:
        self.logs()
        return self._threads[session][-1] if session in self._threads else super().find(session, scope)

    def header(self, log: Log) -> Header | None:
        from akasha_session.sources.codex.rows import read_header

        header = read_header(log.path)
        return header and header._replace(title=self._titles.get(header.id, ""))

    def is_foreign(self, log: Log) -> bool:
        return bool(first_lines(log.path))  # its very first line would be the header

    def start(self, log: Log, header: Header) -> "Progress":
        from akasha_session.sources.codex.events import Progress

        cwd = crc32((header.cwd or "").encode())
        return Progress(header.id, header.subagent, cwd, time_ms=header.created_ms, origin=header.id)

    def parse(self, line: bytes, state: "Progress") -> "Iterable[Event]":
        return state.parse(line)

    def read(self, log: Log, header: Header, bookmark: bytes = b"") -> "_ThreadReading":
        return _ThreadReading(self, log, self.start(log, header), bookmark)

    def earlier_files(self, log: Log) -> list[tuple[Log, int]]:
        """List the files that hold what came before a log, each with the ordinal at which its part ends."""
        from akasha_session.sources.codex.rows import NO_END, read_meta

        if not (named := _FILE_NAME.search(log.path)):
            return []
        if not self._files and (named[2] or ((meta := read_meta(log.path)) and meta.history_base)):
            self.logs()
        own = [other for other in self._threads.get(named[1], ()) if _age(other.path) < _age(log.path)]
        earlier, oldest, end = [(other, NO_END) for other in own], (own or [log])[0], NO_END
        while (
            (meta := read_meta(oldest.path))
            and (base := meta.history_base)
            and base.end_ordinal_exclusive < end
        ):
            if not (parent := self._files.get(base.thread_id)):
                break
            oldest, end = parent, base.end_ordinal_exclusive
            earlier.insert(0, (parent, end))
        return earlier

    @cached_property
    def _titles(self) -> dict[str, str]:
        from akasha_session.sources.codex.rows import read_titles

        return read_titles(self.folder / "session_index.jsonl")


class _ThreadReading(LineReading["Progress"]):
    """Read a log after the files that it goes on from: a fork and a revert copy nothing."""

    def __init__(self, source: CodexSource, log: Log, state: "Progress", bookmark: bytes) -> None:
        super().__init__(source, open_log(log.path), state, bookmark)
        self._earlier = [] if self.resumed else source.earlier_files(log)

    def __iter__(self) -> "Iterator[Sequence[Event]]":
        from akasha_session.sources.codex.rows import NO_END

        state = self._state
        for log, state.end_ordinal in self._earlier:
            with closing(LineReading(self._source, open_log(log.path), state)) as reading:
                yield from reading
        self._earlier, state.end_ordinal = [], NO_END
        yield from super().__iter__()

    def bookmark(self) -> bytes:
        return b"" if self._earlier else super().bookmark()


def _age(path: str) -> str:
    """Order a thread's files. The id that a revert adds begins with its time."""
    return Path(path).name.partition(".")[0].partition("_")[2]
