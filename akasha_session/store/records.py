"""What the indexer hands to a store. Field names and order are those of the tables."""

from typing import NamedTuple

from msgspec import Struct, field

from akasha_session.store.words import Wording


class SegmentRow(Struct, gc=False):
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
    result_at: int | None = None
    entry: int | None = None
    body: str = ""


class TextRow(Struct, gc=False):
    digest: int
    packed: str | bytes
    wording: Wording
    segment: SegmentRow


class EntryRow(Struct, gc=False):
    arrival: int
    seq: int
    type: str
    tokens: int
    replaces: tuple[int, int] | None


class NoteRow(NamedTuple):
    seq: int
    place: int
    turn: int
    time_ms: int
    kind: str
    subject: str
    text: str


class TurnRow(Struct):
    turn: int = 0
    time_ms: int = 0
    first_ordinal: int = 0
    end_ordinal: int = 0
    chars: int = 0
    bold: int = 0
    compactions: int = 0
    ended: str | None = None
    details: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class ArcRow(Struct):
    arc: int = 0
    first_ordinal: int = 0
    end_ordinal: int = 0


class Rows(Struct):
    """What some events of one log add to the tables."""

    texts: list[TextRow] = field(default_factory=list)
    retracted: list[int] = field(default_factory=list)  # ordinals of unfinished segments stored before
    entries: list[EntryRow] = field(default_factory=list)
    turns: list[TurnRow] = field(default_factory=list)
    arcs: list[ArcRow] = field(default_factory=list)
    notes: list[NoteRow] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)


class Update(NamedTuple):
    """One step in a session's indexing, which applies only to the revision that it was made from."""

    session: dict[str, object]
    expected_revision: str | None
    afresh: bool
    cursor: bytes
    rows: Rows
