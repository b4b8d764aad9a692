"""Which project a working directory belongs to, and which directories a project's name takes in."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from akasha_session.errors import InvalidInput

_WINDOWS_PATH = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\")
_WORKTREE_LINK = re.compile(r"gitdir: *(.+?)(?:[\\/]\.git)?[\\/]worktrees[\\/][^\\/]+")


class Location(NamedTuple):
    """A working directory's project, and its `folders`: itself, and a worktree's twin in the main one."""

    project: str
    folders: tuple[str, ...]


def locate(cwd: str | None) -> Location:
    """Find a directory's project: the top of its repository's main worktree, or else the directory itself."""
    if not cwd:
        return Location("", ())
    project = twin = path = Path(cwd)
    try:
        # A repository of dotfiles does not make one project of a person's whole home.
        tops = [top for top in (path, *path.parents[:-1]) if top != Path.home()] if path.is_absolute() else []
        if top := next((top for top in tops if (top / ".git").exists()), None):
            project = _main_worktree(top)
            twin = project / path.relative_to(top)
    except (OSError, ValueError, RuntimeError):  # the log may come from another machine
        pass
    folders = dict.fromkeys([folder_key(cwd), folder_key(cwd if twin == path else str(twin))])
    return Location(project_key(cwd if project == path else str(project)), tuple(folders))


def project_key(cwd: str | None) -> str:
    """Give all spellings of a directory one form. Windows paths ignore case."""
    if not cwd:
        return ""
    if _WINDOWS_PATH.match(cwd):
        cwd = cwd.replace("\\", "/").lower()
    return cwd.encode(errors="replace").decode().replace("\0", "?").rstrip("/") or "/"


def folder_key(folder: str) -> str:
    """Spell a directory for comparing: in one case and Unicode form, and ending in a slash."""
    return unicodedata.normalize("NFC", project_key(folder).casefold()).rstrip("/") + "/"


def project_name(typed: Path | str) -> str:
    """Spell a project so that it means the same from any working directory."""
    if not (name := str(typed).strip()):
        raise InvalidInput("the project is empty")
    if name.replace("\\", "/").partition("/")[0] in (".", "..", "~"):
        try:
            return str(Path(name).expanduser().resolve())
        except (OSError, RuntimeError, ValueError) as error:
            raise InvalidInput(f"the project {name!r} names no folder: {error}") from error
    return name


def project_pattern(typed: str) -> tuple[str, bool]:
    """Give what the `folder_key` of each directory in a project holds, and whether it must begin so.

    A project is named by its path, or by one or more of the folders in that path.
    """
    typed = project_name(typed)
    if typed.startswith("/") or _WINDOWS_PATH.match(typed):
        return locate(typed).folders[-1], True
    return "/" + folder_key(typed.replace("\\", "/")), False


def is_within(folders: Iterable[str], patterns: Iterable[tuple[str, bool]]) -> bool:
    """Tell whether any of some folder keys lies in any of some projects."""
    return any(
        folder.startswith(text) if is_path else text in folder
        for text, is_path in patterns
        for folder in folders
    )


def _main_worktree(top: Path) -> Path:
    marker = top / ".git"
    link = marker.is_file() and _WORKTREE_LINK.fullmatch(marker.read_text("utf-8", "surrogateescape").strip())
    if not link:
        return top
    return Path(link[1]) if Path(link[1]).is_absolute() else (top / link[1]).resolve()
