"""Find session logs on disk."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from attrs import Factory, define, frozen

from akasha_session.logs.names import folder_name, hashed_name, parse_log_name
from akasha_session.paths import dsh_home_path, env_path

JOURNAL = "journal"
#: The scope of journalled sessions whose host names none.
DEFAULT_SCOPE = "default"
_MAX_DEPTH = 4


class LogFile(NamedTuple):
    """The log that counts in one session's folder."""

    path: str
    size: int
    mtime_ns: int
    in_archive: bool = False


@define
class Scan:
    """The logs under a root. With any `errors`, some may be missing."""

    logs: list[LogFile] = Factory(list)
    errors: list[str] = Factory(list)


@frozen(kw_only=True)
class Root:
    """A tree of session folders: a DSH home's, or our journal."""

    key: str
    sessions: Path
    archive: Path | None = None
    home: Path | None = None

    @classmethod
    def of_dsh(cls, home: Path | str | None = None) -> "Root":
        """Locate a DSH home's logs. An explicit home beats every environment variable."""
        path = dsh_home_path(home)
        sessions = (None if home else env_path("DSH_SESSIONS_DIR", must_exist=True)) or path / "sessions"
        archive = (None if home else env_path("DSH_ARCHIVE_DIR")) or path / "_archived-sessions"
        return cls(key=f"dsh:{sessions.resolve()}", sessions=sessions, archive=archive, home=path)

    @classmethod
    def of_journal(cls, data_dir: Path) -> "Root":
        return cls(key=JOURNAL, sessions=data_dir / JOURNAL)

    @property
    def tops(self) -> list[Path]:
        return [self.sessions, self.archive] if self.archive else [self.sessions]

    def scope_of(self, header_scope: str | None, log: LogFile) -> str:
        """A DSH home is one scope. A journal that lost its header is kept apart from all of them."""
        return self.key if self.home else header_scope or f"unknown:{Path(log.path).parents[1].name}"

    def journal_folder(self, scope: str, session: str) -> Path:
        return self.sessions / hashed_name(scope) / hashed_name(session)

    def scan(self) -> Scan:
        """List every log, active ones first."""
        scan = Scan()
        for top in self.tops:
            scan.logs += _walk(str(top), scan.errors, in_archive=top is self.archive)
        return scan

    def find(self, scope: str, session: str) -> LogFile | None:
        """Find a session's log by the name of its folder, active before archived."""
        if not self.home:
            return log_in(self.journal_folder(scope, session))
        for top in self.tops if scope == self.key else ():
            for project in top.glob("*/"):
                if log := log_in(project / folder_name(session), in_archive=top is self.archive):
                    return log
        return None

    def listed_as_archived(self) -> frozenset[str]:
        """Read the ids that the host itself has archived; raise ValueError if its list is unreadable."""
        if not self.home:
            return frozenset()
        path = self.home / "storages" / "workspace.json"
        try:
            return frozenset(json.loads(path.read_bytes()).get("global", {}).get("archivedSessionIds") or ())
        except FileNotFoundError:
            return frozenset()
        except (OSError, ValueError, AttributeError, TypeError) as error:
            raise ValueError(f"cannot read the archived sessions in {path}: {error}") from error


def log_in(folder: Path | str, *, in_archive: bool = False) -> LogFile | None:
    """Pick the log that counts in a session's folder."""
    try:
        with os.scandir(folder) as entries:
            return _winner(list(entries), in_archive)
    except OSError:
        return None


def _walk(folder: str, errors: list[str], *, in_archive: bool, depth: int = 0) -> Iterator[LogFile]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        log = _winner(entries, in_archive)
        folders = [entry.path for entry in entries if entry.is_dir()]
    except FileNotFoundError:
        return
    except OSError as error:
        errors.append(f"cannot list {folder}: {error.strerror}")
        return
    if log:
        yield log
    if depth < _MAX_DEPTH:
        for child in folders:
            yield from _walk(child, errors, in_archive=in_archive, depth=depth + 1)


def _winner(entries: list[os.DirEntry[str]], in_archive: bool) -> LogFile | None:
    named = [(name, entry) for entry in entries if (name := parse_log_name(entry.name)) and entry.is_file()]
    logs = [entry for _, entry in sorted(named, key=lambda pair: pair[0], reverse=True)]
    if not logs:
        return None
    winner = logs[0] if len(logs) == 1 else next((log for log in logs if _has_rows(log.path)), logs[0])
    stat = os.stat(winner.path)  # noqa: PTH116 (on Windows, a listing has stale sizes for open files)
    return LogFile(winner.path, stat.st_size, stat.st_mtime_ns, in_archive)


def _has_rows(path: str) -> bool:
    # Imported here: listing logs that have not changed should not pay for the decoders.
    from akasha_session.logs.reader import read_rows

    return next(read_rows(path), None) is not None
