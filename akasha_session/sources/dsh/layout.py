"""Where DSH keeps its logs, and how it spells sessions and projects on disk."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from akasha_hookspecs import Log, long_path
from akasha_session.paths import dsh_home_path, env_path, real_path
from akasha_session.sources.lines import read_lines

NEWEST_VERSION = 4
_MAX_DEPTH = 4
_MANY_LOGS = 1000
_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(\.zstd)?")
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]|^\.\.?\Z")
_ESCAPES = re.compile(r"(?:~[0-9A-F]{4})+")


class DshHome(NamedTuple):
    """The folders of one DSH home."""

    home: Path
    sessions: Path
    archive: Path

    @classmethod
    def locate(cls, home: Path | str | None = None) -> "DshHome":
        """Find a home's folders. An explicit home beats every environment variable."""
        path = dsh_home_path(home)
        sessions = (None if home else env_path("DSH_SESSIONS_DIR", must_exist=True)) or path / "sessions"
        archive = (None if home else env_path("DSH_ARCHIVE_DIR")) or path / "_archived-sessions"
        return cls(path, sessions, archive)

    @property
    def key(self) -> str:
        """What the index and tombstones know this home by."""
        return f"dsh:{real_path(self.sessions)}"

    def listed_as_archived(self) -> frozenset[str]:
        """Read the ids that the host itself has archived; raise ValueError if its list is unreadable."""
        path = self.home / "storages" / "workspace.json"
        try:
            return frozenset(json.loads(path.read_bytes()).get("global", {}).get("archivedSessionIds") or ())
        except (FileNotFoundError, NotADirectoryError):
            return frozenset()
        except (OSError, ValueError, AttributeError, TypeError) as error:
            raise ValueError(f"cannot read the archived sessions in {path}: {error}") from error


class LogName(NamedTuple):
    generation: int
    compressed: bool

    @property
    def file_name(self) -> str:
        return f"session{f'.v{self.generation}' if self.generation else ''}.jsonl{'.zstd' * self.compressed}"


_NEWEST = LogName(NEWEST_VERSION, compressed=True)
_NEWEST_LOG = os.sep + _NEWEST.file_name


def parse_log_name(name: str) -> LogName | None:
    """Tell a log's format from its file name; None if it is not a log."""
    match = _LOG_NAME.fullmatch(name)
    return LogName(int(match[1] or 0), bool(match[2])) if match else None


def folder_name(session: str) -> str:
    """Spell a session id as the host does for its folder."""
    return _UNSAFE.sub(lambda m: "~" + m[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper(), session)


def project_folder_name(cwd: str | None) -> str:
    """Spell a working directory as the host does for the folder of its sessions."""
    if not cwd:
        return "_no-cwd"
    # The leading dash keeps "." and ".." from the escaping that they get as session ids.
    readable = folder_name("-" + re.sub(r"[/\\:]+", "-", cwd)).lstrip("-")
    return f"--{(readable or 'root')[:251]}--"


def session_id(folder: str) -> str:
    """Undo `folder_name`, for a log whose header is lost."""
    return _ESCAPES.sub(lambda m: bytes.fromhex(m[0].replace("~", "")).decode("utf-16-be", "replace"), folder)


def log_in(folder: Path | str, *, archived: bool = False) -> Log | None:
    """Pick the log that counts in a session's folder."""
    try:
        with os.scandir(long_path(folder)) as entries:
            return _winner(list(entries), archived)
    except OSError:
        return None


def logs_under(
    folder: Path | str, known: Collection[str] = (), *, archived: bool = False
) -> list[Log | OSError]:
    """List the log of each session folder in a tree, and the error of each folder that cannot be listed.

    Among very many `known` logs, one in the newest format is taken without listing its folder, which is two
    thirds of the cost. That ends as soon as any session has a newer format still.
    """
    found: list[Log | OSError] = []
    trusted = known if len(known) >= _MANY_LOGS else ()
    _walk(os.fspath(folder), trusted, archived, 0, found)
    others = (log.path for log in found if isinstance(log, Log) and not log.path.endswith(_NEWEST_LOG))
    if trusted and any(
        max(_NEWEST, parse_log_name(Path(path).name) or _NEWEST) != _NEWEST for path in others
    ):
        return logs_under(folder, archived=archived)
    return found


def _walk(
    folder: str, trusted: Collection[str], archived: bool, depth: int, found: list[Log | OSError]
) -> None:
    try:
        with os.scandir(long_path(folder)) as listing:
            entries = list(listing)
        folders = sorted([entry.path for entry in entries if entry.is_dir()])
        if len(folders) < len(entries) and (log := _winner(entries, archived)):
            found.append(log)
    except FileNotFoundError:
        return
    except OSError as error:
        found.append(error)
        return
    for child in folders if depth < _MAX_DEPTH else ():
        if (path := long_path(child + _NEWEST_LOG)) in trusted:
            try:
                stat = os.stat(path)  # noqa: PTH116
            except OSError:
                pass
            else:
                found.append(Log(path, stat.st_size, stat.st_mtime_ns, archived))
                continue
        _walk(child, trusted, archived, depth + 1, found)


def _winner(entries: list[os.DirEntry[str]], archived: bool) -> Log | None:
    named = [(name, entry) for entry in entries if (name := parse_log_name(entry.name)) and entry.is_file()]
    logs = [entry for _, entry in sorted(named, key=lambda pair: pair[0], reverse=True)]
    if not logs:
        return None
    winner = logs[0] if len(logs) == 1 else next((log for log in logs if _has_rows(log.path)), logs[0])
    return Log.of(winner.path, archived=archived)  # on Windows, a listing has stale sizes for open files


def _has_rows(path: str) -> bool:
    from akasha_session.sources.dsh.rows import read_rows  # most scans need no decoder

    return next(read_rows(read_lines(path)), None) is not None
