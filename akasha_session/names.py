"""Session ids and scopes, which are spelled one way in every interface."""

import operator
from typing import TYPE_CHECKING, TypeAlias

from akasha_session.errors import InvalidInput

if TYPE_CHECKING:
    from uuid import UUID

#: A session's id or a scope, as an app may have it. 7 and "7" are one name.
Name: TypeAlias = "str | int | UUID"
#: The scope of journalled sessions whose host names none.
DEFAULT_SCOPE = "default"
SET_APART = "~scope:"
UNKNOWN = "unknown:"
# Scopes that the library itself gives out.
_RESERVED_PREFIXES = ("~session:", SET_APART, "dsh:", UNKNOWN)


def name_of(option: str, name: object) -> str:
    """Spell a session's id or a scope as text. Any other object is refused: it may print the same for two."""
    if isinstance(name, str):
        return str.__str__(name)  # of an enum, its value
    if isinstance(name, int) and not isinstance(name, bool):
        return str(operator.index(name))
    from uuid import UUID  # slow to import, and loaded by now if this is one

    if isinstance(name, UUID):
        return str(name)
    raise InvalidInput(f"{option} must be a string, a whole number or a UUID, not {name!r}")


def tenant_scope(name: str) -> str:
    """Give the scope of an app's user. One who signs up under a name of the library's does not enter it."""
    return SET_APART + name if name == DEFAULT_SCOPE or name.startswith(_RESERVED_PREFIXES) else name


def current_scope(stored: str) -> str:
    """Spell a stored scope as it is spelled now. Release 0.1.0 set apart each name that began with "~"."""
    return tenant_scope(stored.removeprefix(SET_APART)) if stored.startswith(f"{SET_APART}~") else stored


def is_unknown(scope: str) -> bool:
    """Tell whether a scope is that of a journal whose header is lost."""
    return scope.startswith(UNKNOWN)


def is_shared(scope: str) -> bool:
    """Tell whether a scope is one that a host gives to the sessions that name none."""
    return scope == DEFAULT_SCOPE or scope.startswith("dsh:")


def hashed_name(key: str) -> str:
    """Name a file of ours after any text: short, safe, and distinct where case is ignored."""
    from hashlib import sha256  # it loads OpenSSL, which a search has no other use for

    return sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]
