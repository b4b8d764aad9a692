"""What the last landing saw, and whether the next may be skipped."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from akasha_session.atomic import replacing
from akasha_session.sources.decode import loads


class State(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True):
    schema_version: Literal[1]
    ok: bool
    repo_head: str | None
    local_count: int
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    sessions_dir: str | None = None  # only if it is not the home's own

    def save(self, path: Path) -> None:
        with replacing(path) as out:
            out.write(msgspec.json.encode(self) + b"\n")


def load_state(path: Path) -> State | None:
    """Read the state; None if there is none that we can trust."""
    try:
        return msgspec.convert(loads(path.read_bytes()), State)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


def why_not_skip(last: State | None, now: State, *, max_age_ms: float) -> str | None:
    """Give the reason to land again, as far as this machine can tell without asking the remote."""
    if last is None:
        return "no-state"
    age_ms = (now.at - last.at).total_seconds() * 1000
    reasons = {
        "last-run-incomplete": not last.ok,
        "clock-went-back": age_ms < 0,
        "state-too-old": age_ms >= max_age_ms,
        "head-moved": now.repo_head is None or now.repo_head != last.repo_head,
        "other-sessions-dir": now.sessions_dir != last.sessions_dir,
        "local-count-shrank": now.local_count < last.local_count,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)
