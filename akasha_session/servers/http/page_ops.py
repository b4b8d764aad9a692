"""The ops that the page adds. They read a session a piece at a time, so that its length does not matter."""

from collections import defaultdict
from functools import partial

import attrs

from akasha_session.errors import NotFound
from akasha_session.memory import Memory
from akasha_session.models import Turn
from akasha_session.servers.http.ops import Call, Reply, segment_row, session_row, sync_state
from akasha_session.watch.density import TIERS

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
        return {"session": session_row(found), "turns": [], "earlier": None, "later": None}
    first, last = page[0].turn, page[-1].turn
    rows = defaultdict(list)
    for segment in view.segments(found.id, turns=(first, last)):
        rows[segment.turn].append(
            segment_row(segment) | {"ordinal": segment.ordinal} | _opening(segment.text)
        )
    return {
        "session": session_row(found),
        "turns": [{"turn": t.turn, "time": t.time_ms, "ended": t.ended, "rows": rows[t.turn]} for t in page],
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
    loops = bool(call.given.flag("loops"))

    def read(view: Memory, session: str) -> Reply:
        health = view.scan(session, loops=loops)
        return {
            "first_turn": _number(view.turns(session, limit=1)) or 0,
            "last_turn": _number(view.turns(session, limit=1, back=True)) or 0,
            "tiers": TIERS,
            "thresholds": health.thresholds,
            "density": [{"turn": p.turn, "rate": p.rate, "tier": p.tier} for p in health.density],
            "compactions": health.compactions,
            "loops": [
                attrs.asdict(loop) | {"segment": _SEGMENT_OF_STREAM.get(loop.stream, "action")}
                for loop in health.loops
            ],
        }

    return call.cached(call.session(), f"scan {loops}", read)


def projects(call: Call) -> Reply:
    """List the projects, the most recently active first."""
    names = (row.project for row in call.memory.sessions(limit=None).rows)
    return {"projects": list(dict.fromkeys(filter(None, names)))}


def pulse(call: Call) -> Reply:
    """Give the little of `status` that is cheap enough to poll."""
    return attrs.asdict(call.memory.totals()) | sync_state(call.sync)


OPS = {op.__name__: op for op in (transcript, text, tree, scan, projects, pulse)}


def _fitting(turns: list[Turn]) -> list[Turn]:
    segments = 0
    for taken, turn in enumerate(turns, 1):
        if (segments := segments + turn.end_ordinal - turn.first_ordinal) >= _PAGE_SEGMENTS:
            return turns[:taken]
    return turns


def _opening(text: str) -> Reply:
    shown = text[:_OPENING_CHARS] if len(text) > _OPENING_CHARS + _SPARE_CHARS else text
    return {"text": shown, "missing": len(text) - len(shown)}


def _number(turns: list[Turn]) -> int | None:
    return turns[0].turn if turns else None
