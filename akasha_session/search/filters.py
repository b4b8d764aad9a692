"""Which segments a search may return."""

import attrs

from akasha_session.errors import InvalidInput
from akasha_session.models import kinds_of
from akasha_session.search.periods import Moment, parse_period


def _since(value: Moment | None) -> int | None:
    return None if value is None or value == "" else parse_period(value, name="since").first_ms


def _until(value: Moment | None) -> int | None:
    return None if value is None or value == "" else parse_period(value, name="until").last_ms


@attrs.frozen(kw_only=True)
class Filters:
    """Limits on a search. `since` and `until` are kept as epoch milliseconds, both included."""

    scope: str | None = None  # None sees every scope
    session: int | None = None  # a key of the sessions table
    project: str | None = None  # a full path, or its last components
    kinds: tuple[str, ...] = attrs.field(default=(), converter=kinds_of)
    since: int | None = attrs.field(default=None, converter=_since)
    until: int | None = attrs.field(default=None, converter=_until)
    folded: bool = False  # only what has left the surface
    archived: bool | None = None  # None takes both
    reasoning: bool = False
    subagents: bool = False
    asker: str | None = None  # the id of a session whose open turn is left out, unless folded

    def __attrs_post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since > self.until:
            raise InvalidInput("Nothing can match: since is later than until.")
