"""Where the data directory and the DSH home are, and how our own files are made."""

import os
import re
from pathlib import Path
from typing import BinaryIO

from akasha_session.errors import InvalidInput

_PLACEHOLDER = re.compile(r"<[A-Za-z_][\w -]*>|\$\{\w+\}")


def data_dir_path(given: Path | str | None = None) -> Path:
    """Resolve the data directory: the argument, else AKASHA_DIR, else ~/.akasha."""
    return checked_path("data_dir", given) or env_path("AKASHA_DIR") or Path.home() / ".akasha"


def dsh_home_path(given: Path | str | None = None) -> Path:
    """Resolve the DSH home: the argument, else DSH_HOME, else ~/.dsh. Only the last may be absent."""
    configured = checked_path("dsh_home", given, must_exist=True) or env_path("DSH_HOME", must_exist=True)
    return configured or Path.home() / ".dsh"


def env_path(name: str, *, must_exist: bool = False) -> Path | None:
    """Read a folder from an environment variable. A blank one is unset."""
    return checked_path(name, os.environ.get(name), must_exist=must_exist)


def checked_path(setting: str, value: Path | str | None, *, must_exist: bool = False) -> Path | None:
    """Make a configured folder absolute, refusing one that cannot be what the user meant."""
    if value is None or not str(value).strip():
        return None
    if placeholder := _PLACEHOLDER.search(str(value)):
        raise InvalidInput(f"{setting} still holds the placeholder {placeholder[0]}: put a real path there")
    path = Path(value).expanduser().resolve()
    if must_exist and not path.is_dir():
        raise InvalidInput(f"{setting} is {value}, but there is no such folder")
    return path


def make_private_dir(path: Path) -> None:
    """Create a folder and its missing parents for this user only."""
    if not path.is_dir():
        if path.parent != path:
            make_private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)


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
