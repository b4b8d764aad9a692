"""The workspace's own notes: the monthly changelog, and the sheets saved earlier."""

import itertools
import os
import re
import time
from collections import deque
from pathlib import Path

from attrs import frozen

from akasha_session._patterns import lazy
from akasha_session.paths import checked_path, env_path, open_private, plain_path
from akasha_session.redaction import redact
from akasha_session.work.wording import abridge, brief, iso_time

_SHEET_PREFIX = "交接-"
_CHANGELOG_LINES = 20
# Lines before the last ones are redacted with them, as a private key may begin there.
_CONTEXT_LINES = 200
_LINE_CHARS = 500
_SHEET_SECONDS = 7 * 24 * 3600
_MAX_SHEETS = 50
_SHEET_BYTES = 1 << 20
_NAME_CHARS = 48
_HEADER_LINE = lazy(r"^[-*> \t]*(sourceSession|chainId)\**[ \t]*[:：](.*)$", re.MULTILINE)


@frozen
class SavedSheet:
    """An earlier handoff sheet in the workspace."""

    path: str
    modified_at: str
    chain_id: str | None


def find_workspace(given: Path | str | None, dsh_home: Path | str | None, cwd: str | None) -> Path | None:
    """Choose the argument, DSH_WORKSPACE, the parent of a DSH_HOME named .dsh, or the session's cwd."""
    if named := checked_path("workspace", given) or env_path("DSH_WORKSPACE"):
        return plain_path(named)
    home = Path(os.environ.get("DSH_HOME", "")).expanduser()
    if home.name == ".dsh" and not dsh_home:
        return home.parent.resolve()
    return Path(cwd) if cwd and Path(cwd).is_absolute() else None


def changelog_path(workspace: Path, now: float) -> Path:
    return workspace / "docs" / "变更流水" / time.strftime("%Y-%m.md", time.localtime(now))


def read_changelog(path: Path) -> list[str]:
    """Give the last lines that are not blank; raise OSError or ValueError if they cannot be read."""
    with path.open(encoding="utf-8-sig") as file:
        lines = deque(filter(None, map(str.rstrip, file)), _CHANGELOG_LINES + _CONTEXT_LINES)
    return [abridge(line, _LINE_CHARS) for line in redact("\n".join(lines)).splitlines()[-_CHANGELOG_LINES:]]


def recent_sheets(workspace: Path, now: float) -> list[Path]:
    """List the sheets of the last week, newest first."""
    sheets = [path for path in (workspace / "docs").glob(f"{_SHEET_PREFIX}*.md") if path.is_file()]
    dated = sorted(((path.stat().st_mtime, path) for path in sheets), reverse=True)
    return [path for modified, path in dated if now - modified <= _SHEET_SECONDS][:_MAX_SHEETS]


def read_sheet(path: Path, session: str) -> SavedSheet | None:
    """Describe a sheet, if this session is its source."""
    with path.open(encoding="utf-8-sig") as file:
        lines = _HEADER_LINE.findall(file.read(_SHEET_BYTES))
    header = {key: value.strip(" \t`*") for key, value in reversed(lines)}
    if header.get("sourceSession") != brief(session):
        return None
    chain = brief(header.get("chainId", "")) or None
    return SavedSheet(redact(str(path)), iso_time(path.stat().st_mtime * 1000), chain)


def write_sheet(workspace: Path, mainline: str, text: str, now: float) -> Path:
    """Save a sheet under a name that no file has yet."""
    folder = workspace / "docs"
    folder.mkdir(exist_ok=True)
    name = re.sub(r"\W+", "-", mainline)[:_NAME_CHARS].strip("-") or "session"
    stem = f"{_SHEET_PREFIX}{name}-{time.strftime('%Y%m%d', time.localtime(now))}"
    numbers = itertools.count(2)
    path = folder / f"{stem}.md"
    while True:
        try:
            with open(path, "xb", opener=open_private) as file:
                file.write(text.encode())
        except FileExistsError:
            path = folder / f"{stem}-{next(numbers)}.md"
        else:
            return path
