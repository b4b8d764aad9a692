"""Where the data directory and the DSH home are, and how our own files are made."""

import errno
import os
import re
from pathlib import Path
from typing import BinaryIO

from akasha_hookspecs import long_path
from akasha_session.errors import InvalidInput

_PLACEHOLDER = re.compile(r"<[A-Za-z_][\w -]*>|\$\{\w+\}")
_LONG_PREFIX = re.compile(r"\A\\\\\?\\(?:UNC(\\)|(?=[A-Za-z]:))")
# What we keep in a folder has a path at most so much longer. A host's logs may lie deeper.
_ROOM = 110


def data_dir_path(given: Path | str | None = None) -> Path:
    """Resolve the data directory: the argument, else AKASHA_DIR, else ~/.akasha."""
    return checked_path("data_dir", given) or env_path("AKASHA_DIR") or roomy(Path.home() / ".akasha")


def dsh_home_path(given: Path | str | None = None) -> Path:
    """Resolve the DSH home: the argument, else DSH_HOME, else ~/.dsh. Only the last may be absent."""
    configured = checked_path("dsh_home", given, must_exist=True) or env_path("DSH_HOME", must_exist=True)
    return configured or roomy(Path.home() / ".dsh")


def env_path(name: str, *, must_exist: bool = False) -> Path | None:
    """Read a folder from an environment variable. A blank one is unset."""
    return checked_path(name, os.environ.get(name), must_exist=must_exist)


def checked_path(setting: str, value: Path | str | None, *, must_exist: bool = False) -> Path | None:
    """Make a configured folder absolute, refusing one that cannot be what the user meant."""
    if value is None or not str(value).strip():
        return None
    if placeholder := _PLACEHOLDER.search(str(value)):
        raise InvalidInput(f"{setting} still holds the placeholder {placeholder[0]}: put a real path there")
    try:
        path = roomy(real_path(Path(value).expanduser()))
        is_missing = must_exist and not path.is_dir()
    except OSError as error:  # such as a network share that wants a password
        raise InvalidInput(f"{setting} is {value}, which cannot be reached: {error.strerror}") from error
    except (RuntimeError, ValueError, TypeError) as error:  # an unknown ~user, a circle of links, or no path
        raise InvalidInput(f"{setting} is {value!r}, which names no folder: {error}") from error
    if is_missing:
        raise InvalidInput(f"{setting} is {value}, but there is no such folder")
    return path


def roomy(folder: Path | str) -> Path:
    """Spell a folder so that the paths of the files in it are not too long for Windows."""
    return Path(long_path(folder, room=_ROOM))


def plain_path(path: Path | str) -> Path:
    """Undo `long_path`, to compare a path or to hand it to another program."""
    return Path(_LONG_PREFIX.sub(r"\1\1", os.fspath(path)))


def real_path(path: Path) -> Path:
    """Give the one name that all spellings of a path share. If it is long, Windows may not open it."""
    return plain_path(Path(long_path(path)).resolve())


def make_private_dir(path: Path) -> None:
    """Create a folder and its missing parents for this user only."""
    if not path.is_dir():
        if path.parent != path:
            make_private_dir(path.parent)
        try:
            path.mkdir(mode=0o700, exist_ok=True)
        except FileExistsError:
            raise NotADirectoryError(
                errno.ENOTDIR, "A file is in the place of this folder", str(path)
            ) from None


def append_private(path: Path) -> BinaryIO:
    """Open a file for unbuffered appending, creating it and its folder for this user only."""
    try:
        return open(path, "ab", buffering=0, opener=open_private)
    except FileNotFoundError:
        make_private_dir(path.parent)
        return open(path, "ab", buffering=0, opener=open_private)


def open_private(name: str, flags: int) -> int:
    """An `opener` that creates a file for this user only."""
    return os.open(name, flags, 0o600)
