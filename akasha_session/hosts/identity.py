"""Decide whose run it is, on a framework whose one agent may serve many people."""

from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from akasha_session.errors import InvalidInput
from akasha_session.logs.locate import DEFAULT_SCOPE

Name = str | int | UUID | None
#: A name, or a function that finds one in a run's context.
NameSource = Name | Callable[[Any], Name]

# Scopes that the library itself gives out. Someone who signs up under such a name must not enter one.
_RESERVED_PREFIXES = ("~", "dsh:", "unknown:")


class Identity(NamedTuple):
    session: str
    scope: str


def identify(session: Name = None, scope: Name = None) -> Identity:
    """Give a run's ids. With no session it is a new one; with no scope, it has one to itself."""
    session_id = checked_name("session_id", session) or str(uuid4())
    name = checked_name("scope", scope)
    if not name:
        return Identity(session_id, f"~session:{session_id}")
    is_reserved = name == DEFAULT_SCOPE or name.startswith(_RESERVED_PREFIXES)
    return Identity(session_id, f"~scope:{name}" if is_reserved else name)


def checked_name(option: str, name: object) -> str:
    # Any other object may print the same for two people.
    if isinstance(name, bool) or not isinstance(name, Name):
        raise InvalidInput(f"{option} must be a string, a whole number or a UUID, not {name!r}")
    return "" if name is None else str(name)
