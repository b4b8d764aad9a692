"""The session folders under a `sessions` root, listed without following any link."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from akasha_hookspecs import long_path
from akasha_session.landing.outcomes import Leave, Left
from akasha_session.paths import plain_path, real_path
from akasha_session.sources.dsh.layout import log_in, parse_log_name, session_id

_LINK = "{} is a link or a special file, and those are not followed"
_LONGEST_FILE_NAME = 50  # that of the torn end of a log


class Folder(NamedTuple):
    """One session's folder as it was at some moment. Two are equal if no log in it has changed."""

    path: Path
    logs: dict[str, tuple[int, int]]  # size and modification time, by name
    irregular: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Folder":
        path, logs, irregular = Path(long_path(path, room=_LONGEST_FILE_NAME)), {}, None
        for entry in _entries(path):
            if parse_log_name(entry.name) and entry.is_file(follow_symlinks=False):
                stat = Path(entry.path).stat()  # on Windows, a listing has stale sizes for open files
                logs[entry.name] = (stat.st_size, stat.st_mtime_ns)
            elif parse_log_name(entry.name):
                irregular = entry.path
        return cls(path, logs, irregular)

    @property
    def session(self) -> str:
        return session_id(self.path.name)

    def log(self) -> Path:
        """Pick the log that counts."""
        if self.irregular:
            raise Leave("link", _LINK.format(self.irregular))
        if len(self.logs) == 1:
            return self.path / next(iter(self.logs))
        if not (winner := log_in(self.path)):
            raise Leave("changed", f"the logs in {self.path} changed while we read them")
        return Path(winner.path)


class Tree:
    """`<root>/<project>/<session>/<log>`, which is the only layout that the host reads."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.links: list[Left] = []
        self._by_name: dict[str, list[Folder]] = {}
        for project in self._subfolders(root):
            for path in self._subfolders(project):
                self.note(path)

    def __iter__(self) -> Iterator[Folder]:
        return (folder for folders in self._by_name.values() for folder in folders)

    def __len__(self) -> int:
        return sum(map(len, self._by_name.values()))

    def logs(self) -> Iterator[Path]:
        return (folder.path / name for folder in self for name in folder.logs)

    def note(self, path: Path) -> None:
        """Take in a session's folder, which may have been written since the listing."""
        folder = Folder.read(path)
        if folder.logs or folder.irregular:
            others = [other for other in self._by_name.get(path.name, ()) if other.path != folder.path]
            self._by_name[path.name] = [*others, folder]

    def twin_of(self, other: Folder) -> Folder | None:
        """Find the folder with the same session id, in whichever project: the host allows an id only once."""
        twins = self._by_name.get(other.path.name, ())
        return min(twins, key=lambda twin: twin.path.parent.name != other.path.parent.name, default=None)

    def place_of(self, path: Path) -> str:
        """Spell a path from the root on, as git does."""
        return plain_path(path).relative_to(plain_path(self.root)).as_posix()

    def check_inside(self, folder: Path) -> None:
        """Refuse a session's folder if a link would lead a write elsewhere."""
        if real_path(folder) != real_path(self.root) / self.place_of(folder):
            raise Leave("link", _LINK.format(folder.parent if folder.parent.is_symlink() else folder))

    def _subfolders(self, path: Path) -> Iterator[Path]:
        for entry in _entries(path):
            if entry.is_symlink():
                self.links.append(Left(session_id(entry.name), "link", _LINK.format(entry.path)))
            elif entry.is_dir():
                yield Path(entry.path)


def _entries(path: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(long_path(path)) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
