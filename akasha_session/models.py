"""What the index holds, as `Memory` returns it. Other results stand beside the code that makes them."""

from collections.abc import Iterable

from attrs import field, frozen

from akasha_session.errors import InvalidInput

#: The kinds of segment.
KINDS = ("intent", "conclusion", "action", "process", "summary")


def kinds_of(value: str | Iterable[str] | None) -> tuple[str, ...]:
    """Read kinds of segment, given as a list or as one text."""
    names = value.replace(",", " ").split() if isinstance(value, str) else list(value or ())
    for name in names:
        if str(name).strip().lower() not in KINDS:
            raise InvalidInput(f"Unknown kind {name!r}: choose from {', '.join(KINDS)}.")
    return tuple(name.strip().lower() for name in names)


@frozen
class Session:
    """One session. `key` and `revision` together change whenever its content does.

    Its segments and tokens are its own: what it inherited as a fork is counted in the original.
    """

    key: int
    root: str  # the folder of logs that it belongs to
    source: str  # such as dsh, claude-code, codex or journal
    scope: str
    id: str
    host_id: str  # differs from `id` in the second of two logs that claim one
    path: str
    size: int
    version: int
    cwd: str | None
    project: str
    parent: str | None
    subagent: bool = field(converter=bool)
    archived: bool = field(converter=bool)
    inherits: bool = field(converter=bool)  # it began as a copy of another session
    created_ms: int
    title: str
    last_time_ms: int
    last_seq: int
    event_count: int
    turn_count: int
    segment_count: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    parse_fails: int
    frame_fails: int
    revision: str


@frozen
class SessionList:
    """One page of sessions, and how many there are on all pages."""

    total: int
    rows: list[Session]


@frozen
class Totals:
    """How many sessions and segments there are in view."""

    sessions: int
    segments: int


@frozen(kw_only=True)
class Segment:
    """One message, summary or tool call with its result, redacted."""

    ordinal: int  # its place in the session
    seq: int
    turn: int
    step: int
    time_ms: int
    kind: str
    event: str  # the type of the row at `seq`
    text: str
    on_surface: bool
    replaced_by: int | None
    node: str  # the leaf of the arc tree that holds it
    tool: str | None
    outcome: str | None  # of an action: ok, failed or pending
    exit_code: int | None
    result_at: int | None  # where in `text` an action's result begins
    files: tuple[str, ...]
    inherited: bool  # a fork's copy


@frozen
class Turn:
    """One request and the work on it. `chars` and `bold` give its formatting density."""

    turn: int
    time_ms: int
    first_ordinal: int
    end_ordinal: int  # exclusive
    chars: int
    bold: int
    compactions: int
    ended: str | None  # the host's reason; None while the turn is open
    details: str  # such as the error that ended it
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    inherited: bool = field(converter=bool)  # a fork's copy
