"""The source for DeepSeek Harness. It loads its decoders only once a log is opened."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from akasha_hookspecs import Breach, Header, Log
from akasha_session.paths import dsh_home_path, plain_path
from akasha_session.sources.dsh.layout import DshHome, folder_name, log_in, logs_under
from akasha_session.sources.lines import LineSource, read_lines

if TYPE_CHECKING:
    from akasha_hookspecs.history import Event
    from akasha_session.sources.dsh.events import Translator


class DshFormat(LineSource["Translator"]):
    """Logs in DSH's format, v0 to v4, wherever they lie."""

    def header(self, log: Log) -> Header | None:
        from akasha_session.sources.dsh.events import read_header

        return read_header(log.path, Path(log.path).parent.name)

    def start(self, log: Log, header: Header) -> "Translator":
        from akasha_session.sources.dsh.events import Translator

        return Translator(header.subagent, header.created_ms, header.version)

    def parse(self, line: bytes, state: "Translator") -> "Iterable[Event]":
        return state.parse(line)

    def rescue(self, line: bytes, state: "Translator") -> "Iterable[Event]":
        return state.rescue(line)

    def warnings(self, state: "Translator") -> Sequence[str]:
        return state.warnings()

    def breaches(self, log: Log) -> Iterable[Breach]:
        from akasha_session.sources.dsh.invariants import Invariants
        from akasha_session.sources.dsh.rows import read_rows

        invariants = Invariants()
        invariants.feed(read_rows(read_lines(log.path)))
        return invariants.breaches


class DshSource(DshFormat):
    """The active and archived sessions of one DSH home."""

    name = "dsh"

    def __init__(self, folder: Path, home: DshHome | None = None) -> None:
        super().__init__(folder)
        self.home = home or DshHome(folder, folder / "sessions", folder / "_archived-sessions")

    @classmethod
    def default_folder(cls) -> Path:
        return dsh_home_path()

    def logs(self) -> list[Log | OSError]:
        return self.logs_again(())

    def logs_again(self, known: Collection[str]) -> list[Log | OSError]:
        return logs_under(self.home.sessions, known) + logs_under(self.home.archive, known, archived=True)

    def find(self, session: str, scope: str) -> Log | None:
        for top in self.home.sessions, self.home.archive:
            for project in top.glob("*"):
                if log := log_in(project / folder_name(session), archived=top is self.home.archive):
                    return log
        return None

    def covers(self, path: str) -> bool:
        lies_in = plain_path(path).is_relative_to
        tops = (top for top in (self.home.sessions, self.home.archive) if lies_in(plain_path(top)))
        return self.home.sessions.is_dir() and any(top.is_dir() for top in tops)

    def archived(self) -> Collection[str]:
        return self.home.listed_as_archived()
