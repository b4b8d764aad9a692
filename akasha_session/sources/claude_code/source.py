"""Claude Code's sessions: `projects/<folder>/<session>.jsonl`, with subagents in folders beside them.

The decoders load only once a log is opened.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from akasha_hookspecs import Header, Log
from akasha_session.paths import env_path
from akasha_session.sources.folders import logs_under
from akasha_session.sources.lines import LineSource, first_lines

if TYPE_CHECKING:
    from akasha_hookspecs.history import Event
    from akasha_session.sources.claude_code.events import Progress

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class ClaudeCodeSource(LineSource["Progress"]):
    """The sessions in Claude Code's config folder. A seq is the number of a row."""

    name = "claude-code"
    expires = True
    counts_rows = True

    @classmethod
    def default_folder(cls) -> Path:
        return env_path("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"

    def logs(self) -> Iterable[Log | OSError]:
        return logs_under(self.folder / "projects", (".jsonl",))

    def find(self, session: str, scope: str) -> Log | None:
        for project in self.folder.glob("projects/*") if _UUID.fullmatch(session) else ():
            with suppress(OSError):
                return Log.of(project / f"{session}.jsonl")
        return super().find(session, scope)

    def header(self, log: Log) -> Header | None:
        from akasha_session.sources.claude_code.events import read_header

        path = Path(log.path)
        return read_header(path, path.stem if _UUID.fullmatch(path.stem) else "")

    def is_foreign(self, log: Log) -> bool:
        from akasha_session.sources.claude_code.events import is_row

        lines = first_lines(log.path)
        return bool(lines) and not any(map(is_row, lines))

    def start(self, log: Log, header: Header) -> "Progress":
        from akasha_session.sources.claude_code.events import Progress

        above, in_session, _ = log.path.rpartition(f"{os.sep}subagents{os.sep}")
        session_folder = above if in_session and header.subagent else log.path.removesuffix(".jsonl")
        side_folder = os.fsencode(f"{session_folder}{os.sep}tool-results")
        cwd = crc32((header.cwd or "").encode())
        return Progress(header.subagent, side_folder, cwd, time_ms=header.created_ms)

    def parse(self, line: bytes, state: "Progress") -> "Iterable[Event]":
        return state.parse(line)
