"""The ops that show one session in the page, a piece at a time, so that its length does not matter."""

from collections import defaultdict
from functools import partial

import attrs

from akasha_session.errors import NotFound
from akasha_session.memory import Memory
from akasha_session.models import Segment, Session, Turn
from akasha_session.reading.scan import DensityPoint, Loop
from akasha_session.servers.http.ops import Call, Reply, segment_row, session_row
from akasha_session.servers.http.reminders import reminders_by_turn
from akasha_session.watch.density import MIN_CHARS, TIERS

_PAGE_SEGMENTS = 120  # a page takes no further turn once it has this many
_OPENING_CHARS = 3000
_SPARE_CHARS = 1000  # a text is not cut to save less than this
_SEGMENT_OF_STREAM = {"reasoning": "process", "text": "conclusion"}


def transcript(call: Call) -> Reply:
    """Give some turns, from the turn `from` on or up to the turn `to`, and name the turns next to them."""
    given, found = call.given, call.session()
    view, limit = call.view_of(found), given.limit(8, most=100)
    turns = partial(view.turns, found.id)
    page = [] if given.text("to") else _fitting(turns(start=given.number("from"), limit=limit))
    if not page:
        last = given.number("to", given.number("from"))
        page = _fitting(turns(start=last, limit=limit, back=True))[::-1]
    if not page:
        return {"session": session_row(call, found), "turns": [], "earlier": None, "later": None}
    first, last = page[0].turn, page[-1].turn
    segments = defaultdict(list)
    for segment in view.segments(found.id, turns=(first, last)):
        segments[segment.turn].append(segment)
    return {
        "session": session_row(call, found),
        "turns": [_turn_row(call, found, turn, segments[turn.turn]) for turn in page],
        "earlier": _number(turns(start=first - 1, limit=1, back=True)),
        "later": _number(turns(start=last + 1, limit=1)),
    }


def text(call: Call) -> Reply:
    """Give the whole text of a segment that `transcript` cut."""
    found, turn, ordinal = call.session(), call.given.number("turn"), call.given.number("ordinal")
    for segment in call.view_of(found).segments(found.id, turns=(turn, turn)):
        if segment.ordinal == ordinal:
            return {"text": segment.text}
    raise NotFound(f"turn {turn} of session {found.id!r} has no segment {ordinal}")


def tree(call: Call) -> Reply:
    """Give the top of the arc tree, or the children of `node`."""
    node = call.given.text("node")

    def read(view: Memory, session: str) -> Reply:
        nodes = view.tree(session, node, depth=2).nodes[1:] if node else view.tree(session).nodes
        return {"nodes": [attrs.asdict(each) for each in nodes]}

    return call.cached(call.session(), f"tree {node}", read)


def scan(call: Call) -> Reply:
    """Give density by turn and compactions; with `loops`, read the whole log for those too."""
    found, loops = call.session(), bool(call.given.flag("loops"))

    def read(view: Memory, session: str) -> Reply:
        health = view.scan(session, loops=loops)
        return {
            "first_turn": _number(view.turns(session, limit=1)) or 0,
            "last_turn": _number(view.turns(session, limit=1, back=True)) or 0,
            "tiers": TIERS,
            "thresholds": health.thresholds,
            "density": [_point_row(point) for point in health.density],
            "compactions": health.compactions,
            "summaries": list(call.digest(found, "summaries", _summaries).values()),
            "loops": [loop_row(loop) for loop in health.loops],
        }

    return call.cached(found, f"scan {loops}", read)


def family(call: Call) -> Reply:
    """Give a session's parent, if that is in the index, and its forks and subagents, the earliest first."""
    found = call.session()
    view = call.view_of(found)
    parent = view.find(found.parent) if found.parent else None
    children = sorted(view.sessions(parent=found.id, limit=None).rows, key=lambda child: child.created_ms)
    return {
        "parent": parent and session_row(call, parent),
        "children": [session_row(call, c) for c in children],
    }


OPS = {op.__name__: op for op in (transcript, text, tree, scan, family)}


def loop_row(loop: Loop) -> Reply:
    return attrs.asdict(loop) | {"segment": _SEGMENT_OF_STREAM.get(loop.stream, "action")}


def _point_row(point: DensityPoint) -> Reply:
    return {"turn": point.turn, "rate": point.rate, "tier": point.tier if point.chars >= MIN_CHARS else None}


def _turn_row(call: Call, session: Session, turn: Turn, segments: list[Segment]) -> Reply:
    replacements = [segment.replaced_by for segment in segments if segment.replaced_by is not None]
    summaries = call.digest(session, "summaries", _summaries) if replacements else {}
    return {
        "turn": turn.turn,
        "time": turn.time_ms,
        "ended": turn.ended,
        "details": turn.details,
        "inherited": turn.inherited,
        "summary": next((summaries[seq] for seq in replacements if seq in summaries), None),
        "reminders": call.digest(session, "reminders", reminders_by_turn).get(turn.turn, []),
        "rows": [_transcript_row(segment) for segment in segments],
    }


def _transcript_row(segment: Segment) -> Reply:
    """Describe a segment, with only the opening of a long text."""
    text = segment.text
    shown = text[:_OPENING_CHARS] if len(text) > _OPENING_CHARS + _SPARE_CHARS else text
    within = {"ordinal": segment.ordinal, "result_at": segment.result_at}
    return segment_row(segment) | within | {"text": shown, "missing": len(text) - len(shown)}


def _summaries(view: Memory, session: Session) -> dict[int, Reply]:
    """Say where each summary stands, by the seq that a folded segment names."""
    return {s.seq: {"turn": s.turn, "seq": s.seq} for s in view.segments(session.id, kind="summary")}


def _fitting(turns: list[Turn]) -> list[Turn]:
    segments = 0
    for taken, turn in enumerate(turns, 1):
        if (segments := segments + turn.end_ordinal - turn.first_ordinal) >= _PAGE_SEGMENTS:
            return turns[:taken]
    return turns


def _number(turns: list[Turn]) -> int | None:
    return turns[0].turn if turns else None
