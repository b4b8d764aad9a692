"""How sessions, projects and log files are spelled on disk."""

import re
from typing import NamedTuple

_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(\.zstd)?")
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]|^\.\.?\Z")
_ESCAPES = re.compile(r"(?:~[0-9A-F]{4})+")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\")


class LogName(NamedTuple):
    generation: int
    compressed: bool

    @property
    def file_name(self) -> str:
        return f"session{f'.v{self.generation}' if self.generation else ''}.jsonl{'.zstd' * self.compressed}"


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


def project_key(cwd: str | None) -> str:
    """Give all spellings of a working directory one form. Windows paths ignore case."""
    if not cwd:
        return ""
    if _WINDOWS_PATH.match(cwd):
        cwd = cwd.replace("\\", "/").lower()
    return cwd.rstrip("/") or "/"


def hashed_name(key: str) -> str:
    """Name a file of ours after any text: short, safe, and distinct where case is ignored."""
    from hashlib import sha256  # it loads OpenSSL, which a search has no other use for

    return sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]
