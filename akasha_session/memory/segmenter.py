"""Number a session's segments, group them into turns and arcs, and make them ready to store."""

from hashlib import sha1

from msgspec.structs import replace

from akasha_session.logs.rows import Row
from akasha_session.memory.bodies import Packer
from akasha_session.memory.records import Arc, Cursor, Rows, Segment, Text, Turn
from akasha_session.search.terms import index_terms

MAX_SEGMENT_CHARS = 1 << 18
ARC_TURNS = 8
ARC_SEGMENTS = 40
_MAX_UNFINISHED = 256


class Segmenter:
    """Collect what projection finds. Texts are shared within `realm`, a root and scope, and no further."""

    def __init__(self, cursor: Cursor, realm: str, session: str) -> None:
        self.rows = Rows()
        self.chars = 0
        self._cursor = cursor
        self._packer = Packer()
        self._realm = realm
        self._session = session
        self._unstored: set[str] = set()

    def begin_turn(self, number: int, time_ms: int) -> None:
        cursor = self._cursor
        self.rows.turns.append(cursor.turn)
        cursor.turn = Turn(number, time_ms, cursor.next_ordinal, cursor.next_ordinal)
        cursor.step = 0
        cursor.totals.turn_count += 1

    def place(self, row: Row, kind: str) -> Segment:
        """Take the next place in the session."""
        cursor = self._cursor
        ordinal, turn, arc = cursor.next_ordinal, cursor.turn, cursor.arc
        opens_turn = ordinal == turn.first_ordinal
        is_full = ordinal - arc.first_ordinal >= ARC_SEGMENTS or (
            opens_turn and cursor.arc_turns >= ARC_TURNS
        )
        if is_full or not arc.arc:
            self.rows.arcs.append(arc)
            arc = cursor.arc = Arc(arc.arc + 1, ordinal)
            cursor.arc_turns = 1
        elif opens_turn:
            cursor.arc_turns += 1
        cursor.next_ordinal = turn.end_ordinal = arc.end_ordinal = ordinal + 1
        return Segment(ordinal, row.seq, turn.turn, cursor.step, row.time, kind, arc.arc)

    def add(self, segment: Segment, body: str, identity: str) -> None:
        """Store a redacted text. One with the same identity and body is a copy."""
        body = _capped(body).replace("\0", " ")
        digest = sha1(f"{self._realm}\0{segment.kind}\0{identity}\0".encode(), usedforsecurity=False)
        digest.update(encoded := body.encode())
        packed = self._packer.pack(body, encoded)
        self.rows.texts.append(
            Text(int.from_bytes(digest.digest()[:8], signed=True), packed, index_terms(body), segment)
        )
        self.chars += len(body)

    def hold(self, key: str, segment: Segment | None) -> None:
        """Keep a segment that a later row will complete. If none does, it is stored as it is."""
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

    def release(self, key: str) -> Segment | None:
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
        turns, arcs = [*rows.turns, replace(self._cursor.turn)], [*rows.arcs, replace(self._cursor.arc)]
        rows.turns = [turn for turn in turns if turn.turn or turn.end_ordinal]
        rows.arcs = [arc for arc in arcs if arc.arc]
        return rows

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
