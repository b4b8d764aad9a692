"""What projection hands to the store. Field names and order are those of the tables."""

from typing import NamedTuple

from msgspec import Struct, field

from akasha_session.logs.fingerprint import Fingerprint
from akasha_session.logs.reader import Position


class Segment(Struct, gc=False):
    """A segment, less the columns that depend on other sessions. `body` is an unfinished one's text."""

    ordinal: int
    seq: int
    turn: int
    step: int
    time_ms: int
    kind: str
    arc: int
    tool: str | None = None
    files: str | None = None
    outcome: str | None = None
    exit_code: int | None = None
    entry: int | None = None
    body: str = ""


class Text(NamedTuple):
    digest: int
    packed: str | bytes
    terms: str
    segment: Segment


class Entry(NamedTuple):
    arrival: int
    seq: int
    type: str
    tokens: int
    replaces: tuple[int, int] | None


class Turn(Struct):
    turn: int = 0
    time_ms: int = 0
    first_ordinal: int = 0
    end_ordinal: int = 0
    chars: int = 0
    bold: int = 0
    compactions: int = 0
    ended: str | None = None


class Arc(Struct):
    arc: int = 0
    first_ordinal: int = 0
    end_ordinal: int = 0


class Totals(Struct):
    """The columns of a session that grow with its log."""

    title: str = ""
    last_time_ms: int = 0
    last_seq: int = -1
    event_count: int = 0
    turn_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Cursor(Struct):
    """All that the indexer must remember to go on with a log as if it had never stopped."""

    position: Position = field(default_factory=Position)
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    parse_fails: int = 0
    frame_fails: int = 0
    totals: Totals = field(default_factory=Totals)
    turn: Turn = field(default_factory=Turn)
    step: int = 0
    arc: Arc = field(default_factory=Arc)
    arc_turns: int = 0
    next_ordinal: int = 0
    next_arrival: int = 0
    opening: str = ""  # how the first prompt begins
    seed_ended: bool = False
    unknown_types: list[str] = field(default_factory=list)
    #: Segments that a later row will complete, by call id; None for a call that is not to be indexed.
    unfinished: dict[str, Segment | None] = field(default_factory=dict)


class Rows(Struct):
    """What some rows of one log add to the tables."""

    texts: list[Text] = field(default_factory=list)
    retracted: list[int] = field(default_factory=list)  # ordinals of unfinished segments stored before
    entries: list[Entry] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    arcs: list[Arc] = field(default_factory=list)


class Update(NamedTuple):
    """One step in a session's indexing, which applies only to the revision that it was made from."""

    session: dict[str, object]
    expected_revision: str | None
    afresh: bool
    cursor: bytes
    rows: Rows
