"""All that the indexer must remember to go on with a log as if it had never stopped."""

from hashlib import sha1

from msgspec import Struct, field
from msgspec.structs import replace

from akasha_session.search.terms import wording
from akasha_session.store.bodies import Packer
from akasha_session.store.records import ArcRow, Rows, SegmentRow, TextRow, TurnRow

MAX_SEGMENT_CHARS = 1 << 18
ARC_TURNS = 8
ARC_SEGMENTS = 40
_MAX_UNFINISHED = 256
_MAX_PAUSED_TURNS = 32


class Columns(Struct):
    """The columns of a session that grow with its log."""

    title: str = ""
    cwd: str | None = None
    project: str = ""
    last_time_ms: int = 0
    last_seq: int = -1
    event_count: int = 0
    turn_count: int = 0
    replaces: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Cursor(Struct):
    """Stored with a session's rows, in the same transaction. Its texts are redacted."""

    bookmark: bytes = b""
    warnings: list[str] = field(default_factory=list)
    columns: Columns = field(default_factory=Columns)
    turn: TurnRow = field(default_factory=TurnRow)
    last_turn: int = 0
    #: Turns that another one cut into, and that may go on.
    paused: list[TurnRow] = field(default_factory=list)
    step: int = 0
    arc: ArcRow = field(default_factory=ArcRow)
    arc_turns: int = 0
    next_event: int = 0
    next_ordinal: int = 0
    next_arrival: int = 0
    opening: str = ""  # how the first prompt begins
    is_named: bool = False  # whether the title is more than that
    goal: int = 0  # a checksum of it
    request: tuple[str, list[int]] | None = None  # the last one's id, and the tokens counted for it
    is_excluded: bool = False  # whether it now works in a project that is kept out of memory
    has_recalled: bool = False  # whether the code that is running has called one of our tools
    #: Segments that a later event will complete, by call id; None for a call that is not to be indexed.
    unfinished: dict[str, SegmentRow | None] = field(default_factory=dict)


class Segmenter:
    """Move a cursor along: number segments, group them into turns and arcs, and make them ready to store.

    Texts are shared within `realm`, a root and scope, and no further.
    """

    def __init__(self, cursor: Cursor, realm: str, session: str) -> None:
        self.rows = Rows()
        self.chars = 0
        self._cursor = cursor
        self._packer = Packer()
        self._realm = realm
        self._session = session
        self._unstored: set[str] = set()
        self._added: list[tuple[SegmentRow, str, str]] = []

    def begin_turn(self, number: int, time_ms: int) -> None:
        cursor = self._cursor
        self.rows.turns.append(replace(cursor.turn))
        if cursor.turn.ended == "interrupted":
            cursor.paused = [*cursor.paused[-_MAX_PAUSED_TURNS:], cursor.turn]
        if paused := next((turn for turn in cursor.paused if turn.turn == number), None):
            cursor.paused.remove(paused)
            cursor.turn, paused.ended = paused, None
        else:
            cursor.turn = TurnRow(number, time_ms, cursor.next_ordinal, cursor.next_ordinal)
            cursor.columns.turn_count += 1
        cursor.step, cursor.last_turn = 0, max(number, cursor.last_turn)

    def place(self, seq: int, time_ms: int, kind: str) -> SegmentRow:
        """Take the next place in the session."""
        cursor = self._cursor
        ordinal, turn, arc = cursor.next_ordinal, cursor.turn, cursor.arc
        opens_turn = ordinal == turn.first_ordinal
        is_full = ordinal - arc.first_ordinal >= ARC_SEGMENTS or (
            opens_turn and cursor.arc_turns >= ARC_TURNS
        )
        if is_full or not arc.arc:
            self.rows.arcs.append(arc)
            arc = cursor.arc = ArcRow(arc.arc + 1, ordinal)
            cursor.arc_turns = 1
        elif opens_turn:
            cursor.arc_turns += 1
        cursor.next_ordinal = turn.end_ordinal = arc.end_ordinal = ordinal + 1
        return SegmentRow(ordinal, seq, turn.turn, cursor.step, time_ms, kind, arc.arc)

    def add(self, segment: SegmentRow, body: str, identity: str) -> None:
        """Store a redacted text. One with the same identity and body is a copy."""
        body = _capped(body).replace("\0", " ")
        self._added.append((segment, body, identity))
        self.chars += len(body)

    def hold(self, key: str, segment: SegmentRow | None) -> None:
        """Keep a segment that a later event will complete. If none does, it is stored as it is."""
        unfinished = self._cursor.unfinished
        if key in unfinished or len(unfinished) >= _MAX_UNFINISHED:
            abandoned = key if key in unfinished else next(iter(unfinished))
            self._store_unfinished(abandoned)
            del unfinished[abandoned]
        if segment:
            segment.body = _capped(segment.body)
        unfinished[key] = segment
        self._unstored.add(key)

    def holds(self, key: str) -> bool:
        return key in self._cursor.unfinished

    def release(self, key: str) -> SegmentRow | None:
        """Take back a held segment, to complete and add it."""
        segment = self._cursor.unfinished.pop(key)
        if segment and key not in self._unstored:
            self.rows.retracted.append(segment.ordinal)
        self._unstored.discard(key)
        return segment

    def take(self) -> Rows:
        """Hand over all that was collected, held segments and the open turn included."""
        for key in list(self._cursor.unfinished):
            self._store_unfinished(key)
        rows, self.rows, self.chars = self.rows, Rows(), 0
        rows.texts, self._added = self._texts(), []
        turns, arcs = [*rows.turns, replace(self._cursor.turn)], [*rows.arcs, replace(self._cursor.arc)]
        rows.turns = [turn for turn in turns if turn.turn or turn.end_ordinal]
        rows.arcs = [arc for arc in arcs if arc.arc]
        return rows

    def take_digests(self) -> list[int]:
        """Give the digests of the texts added so far, and drop those texts."""
        added, self._added = self._added, []
        return [self._digest(segment.kind, identity, body.encode()) for segment, body, identity in added]

    def _texts(self) -> list[TextRow]:
        """Make the added texts ready to store. One job is done for all at a time, which keeps caches warm."""
        segments, bodies, identities = zip(*self._added, strict=True) if self._added else ((), (), ())
        kinds, encoded = [segment.kind for segment in segments], list(map(str.encode, bodies))
        digests = list(map(self._digest, kinds, identities, encoded))
        packed = list(map(self._packer.pack, bodies, encoded))
        return list(map(TextRow, digests, packed, map(wording, kinds, bodies, encoded), segments))

    def _digest(self, kind: str, identity: str, encoded: bytes) -> int:
        whose = f"{self._realm}\0{kind}\0{identity}\0".encode(errors="surrogatepass")
        return int.from_bytes(sha1(whose + encoded, usedforsecurity=False).digest()[:8], signed=True)

    def _store_unfinished(self, key: str) -> None:
        segment = self._cursor.unfinished[key]
        if segment and key in self._unstored:
            self.add(replace(segment), segment.body, f"{self._session}\0{segment.ordinal}")
        self._unstored.discard(key)


def _capped(body: str) -> str:
    if len(body) <= MAX_SEGMENT_CHARS:
        return body
    kept = MAX_SEGMENT_CHARS // 2 - 32
    return f"{body[:kept]}\n[{len(body) - 2 * kept:,} characters cut]\n{body[-kept:]}"
