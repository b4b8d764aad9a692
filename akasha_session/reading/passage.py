"""Read the text at a seq and around it, within a budget."""

import re
from itertools import zip_longest

from attrs import evolve, frozen

from akasha_session.errors import InvalidInput, NotFound, require_counts
from akasha_session.models import KINDS, Segment, Session
from akasha_session.store.reader import END, Reader

_LEAD_CHARS = 300  # shown before what `find` found
_LEAST_CHARS = 80  # of a neighbour that is worth showing


@frozen(kw_only=True)
class Excerpt:
    """A segment whose text is the part of its `length` characters that begins at `start`."""

    segment: Segment
    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + len(self.segment.text)


@frozen(kw_only=True)
class Passage:
    """The segment at `seq` between its neighbours, in order."""

    session: str
    seq: int
    excerpts: list[Excerpt]
    next_offset: int | None  # where the segment goes on, if the budget cut it


def read_passage(
    index: Reader,
    session: Session,
    seq: int,
    *,
    budget: int,
    context: int,
    offset: int,
    find: str | None,
    reasoning: bool,
) -> Passage:
    """Spend the budget on the segment first, and what is left on its nearest neighbours."""
    require_counts(seq=seq, context=context, offset=offset)
    require_counts(1, budget=budget)
    ordinal = _ordinal_at(index, session, seq, reasoning)
    [focus] = index.segments(session.key, range(ordinal, ordinal + 1))
    if offset and offset >= len(focus.text):
        raise InvalidInput(f"offset is {offset}, but seq {focus.seq} has only {len(focus.text)} characters")
    if find and len(focus.text) - offset > budget:
        if not (found := re.compile(re.escape(find), re.IGNORECASE).search(focus.text, offset)):
            raise NotFound(f"seq {focus.seq} does not hold {find!r}: try one word, or read it by offset")
        offset = max(offset, found.start() - min(_LEAD_CHARS, budget // 4))
    excerpts = [middle := _excerpt(focus, offset, budget)]
    left = budget - len(middle.segment.text)
    kinds = [kind for kind in KINDS if reasoning or kind != "process"]
    before = index.segments(session.key, range(ordinal), kinds, backwards=True, limit=context)
    after = index.segments(session.key, range(ordinal + 1, END), kinds, limit=context)
    for neighbour in (segment for pair in zip_longest(before, after) for segment in pair if segment):
        # No neighbour takes more than half of what is left, so one long output cannot crowd out the rest.
        if left // 2 < min(_LEAST_CHARS, len(neighbour.text)):
            break
        excerpts.append(_excerpt(neighbour, 0, left // 2))
        left -= len(excerpts[-1].segment.text)
    return Passage(
        session=session.id,
        seq=focus.seq,
        excerpts=sorted(excerpts, key=lambda excerpt: excerpt.segment.ordinal),
        next_offset=middle.end if middle.end < middle.length else None,
    )


def _excerpt(segment: Segment, start: int, chars: int) -> Excerpt:
    part = evolve(segment, text=segment.text[start : start + chars])
    return Excerpt(segment=part, start=start, length=len(segment.text))


def _ordinal_at(index: Reader, session: Session, seq: int, reasoning: bool) -> int:
    """Find the segment at a seq. A row without one, such as a call, leads to the next, or else the last."""
    if (last := index.last_seq(session.key)) is None:
        raise NotFound(f"session {session.id!r} holds no messages")
    if seq > max(last, session.last_seq):
        raise NotFound(f"session {session.id!r} has no seq {seq}: its last message is at seq {last}")
    return index.ordinal_at(session.key, min(seq, last), reasoning=reasoning)
