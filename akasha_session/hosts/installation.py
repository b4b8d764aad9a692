"""What every host's installer shares: changing files, and saying what was found."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

from akasha_session.atomic import replacing
from akasha_session.store.address import store_address

_PROBE_SECONDS = 30

#: What each file is to hold, in the order of writing. None is no file.
Plan = Mapping[Path, bytes | None]


@frozen
class Change:
    """What an install does, or would do, to one file."""

    action: Literal["create", "update", "remove"]
    path: Path


@frozen
class Finding:
    """A `problem` needs mending now. A `note` may be as its user wants it, or past."""

    topic: str
    status: Literal["ok", "note", "problem"]
    detail: str
    fix: str = ""


def carry_out(plan: Plan, *, dry_run: bool = False) -> list[Change]:
    """Replace each file that differs in one step, through any link to it, and keep its permissions."""
    changes = []
    for path, content in plan.items():
        if (present := content_of(path)) == content:
            continue
        changes.append(
            Change("remove" if content is None else "create" if present is None else "update", path)
        )
        if dry_run:
            continue
        if content is None:
            path.resolve().unlink()
        else:
            with replacing(path.resolve(), keep_mode=True) as out:
                out.write(content)
    return changes


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def describe_settings(settings: Mapping[str, Any]) -> str:
    shown = dict(settings)
    if address := "store" in shown and store_address(shown["store"]):
        shown["store"] = str(address)  # without its password
    return ", ".join(f"{name}={json.dumps(value)}" for name, value in shown.items()) or "the defaults"


def why_it_does_not_load(module: str, python: str) -> str | None:
    """Try to import a module in the Python that a host will start."""
    probe = [python, "-P", "-c", f"import {module}"]
    try:
        result = subprocess.run(probe, capture_output=True, errors="replace", timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"cannot run {python}: {error}"
    reason = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
    return f"{module} does not load in {python}: {reason}" if result.returncode else None
