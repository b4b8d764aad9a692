"""The ops that programs rely on. In their replies `kind` is the event type, and `segment` our kind."""

from collections.abc import Callable
from typing import NamedTuple

import attrs

from akasha_session.display import shorten
from akasha_session.errors import InvalidInput, NotFound
from akasha_session.memory import Memory
from akasha_session.models import Segment, Session
from akasha_session.reading.surface import Recall, Surface
from akasha_session.search import Hit
from akasha_session.servers.http.cache import SessionCache, T
from akasha_session.servers.http.parameters import Parameters
from akasha_session.servers.sync import Sync
from akasha_session.store.reader import END

Reply = dict[str, object]

_PROMPT_CHARS = 120


class Call(NamedTuple):
    """One request's parameters, and what its op works with."""

    given: Parameters
    memory: Memory
    cache: SessionCache  # of whole replies, for the few sessions in use
    digests: SessionCache  # of small values, for all sessions
    sync: Sync

    def session(self) -> Session:
        """Find the session that the request names, else the latest."""
        return self.memory.session(self.given.name("session"))

    def view_of(self, session: Session) -> Memory:
        """Give a view in which the session's id means that session, though other scopes use it too."""
        return self.memory.scoped(session.scope)

    def cached(self, session: Session, what: str, read: Callable[[Memory, str], T]) -> T:
        return self.cache.get(session, what, lambda: read(self.view_of(session), session.id))

    def digest(self, session: Session, what: str, read: Callable[[Memory, Session], T]) -> T:
        return self.digests.get(session, what, lambda: read(self.view_of(session), session))


def status(call: Call) -> Reply:
    return attrs.asdict(call.memory.overview()) | sync_state(call) | {"cache": call.cache.figures()}


def sessions(call: Call) -> Reply:
    given = call.given
    listed = call.memory.sessions(
        offset=given.number("offset"),
        limit=given.limit(50, most=500),
        project=given.text("project"),
        source=given.text("source"),
        parent=given.name("parent"),
        archived=given.flag("archived"),
        subagents=given.flag("subagents") is not False,
    )
    return {
        "total": listed.total,
        "rows": [session_row(call, row) for row in listed.rows],
    }


def session(call: Call) -> Reply:
    name, turns, fields = call.given.required("session"), call.given.span("turn"), call.given.text("fields")
    if fields not in (None, "search"):
        raise InvalidInput(f"fields can only be search, not {fields!r}")
    try:
        found = call.memory.session(name)
    except NotFound:
        return {"session": None, "rows": []}
    segments = call.view_of(found).segments(found.id, turns=turns)
    text_field = "search_text" if fields else "text"
    rows = [segment_row(segment) | {text_field: segment.text} for segment in segments]
    return {"session": session_row(call, found), "rows": rows}


def surface(call: Call) -> Reply:
    def describe(view: Surface) -> Reply:
        live = [{"seq": e.seq, "kind": e.event, "text": e.text, "tokens": e.tokens} for e in view.entries]
        pointers = [
            {"seq": e.seq, "replaced_by": e.replaced_by, "surface_text": e.text, "surface_tokens": e.tokens}
            for e in view.folded
        ]
        return {"on_surface": live, "compressed_pointers": pointers, "basis": view.basis}

    empty = Surface(session="", entries=[], folded=[], tokens=0)
    return _of_session(call, "surface", Memory.surface, describe, empty)


def recall(call: Call) -> Reply:
    def describe(account: Recall) -> Reply:
        return attrs.asdict(account, filter=attrs.filters.exclude("session"))

    empty = Recall(
        session="", pairs=[], gross_saved=0, recall_tokens=0, compress_pairs=0, recall_pairs=0, live_pairs=0
    )
    return _of_session(call, "recall", Memory.recall, describe, empty)


def search(call: Call) -> Reply:
    given, offset = call.given, call.given.number("offset")
    found = call.memory.search(
        given.required("q"),
        limit=given.limit(20, most=100),
        offset=offset,
        session=given.name("session"),
        project=given.text("project"),
        kind=given.text("segment"),
        since=given.text("since"),
        until=given.text("until"),
        file=given.text("file"),
        tool=given.text("tool"),
        outcome=given.text("outcome"),
        source=given.text("source"),
        folded=bool(given.flag("folded")),
        archived=given.flag("archived"),
        reasoning=bool(given.flag("reasoning")),
        subagents=bool(given.flag("subagents")),
    )
    hits = [_hit_row(hit, rank) for rank, hit in enumerate(found.hits, offset + 1)]
    return attrs.asdict(found, recurse=False) | {"hits": hits, "notes": found.notes()}


OPS = {op.__name__: op for op in (status, sessions, session, surface, recall, search)}


def sync_state(call: Call) -> Reply:
    sync = call.sync
    return {
        "syncing": sync.syncing,
        "last_sync": sync.last and sync.last.time_ms,
        "lastResult": last_result(sync, call.memory),
    }


def last_result(sync: Sync, memory: Memory) -> Reply | None:
    if (last := sync.last) is None:
        return None
    if memory.scope is not None:  # a run reads every scope's logs, and its report names them
        return {
            "ok": bool(last.report),
            "time": last.time_ms,
            "errors": [] if last.report else ["indexing failed"],
        }
    report = attrs.asdict(last.report) if last.report else {"errors": [last.error]}
    return {"ok": not report["errors"], "time": last.time_ms, **report}


def session_row(call: Call, session: Session) -> Reply:
    row = attrs.asdict(session, filter=attrs.filters.exclude("key", "id"))
    fork = call.digest(session, "fork", _fork) if session.inherits else None
    tokens = session.input_tokens + session.output_tokens
    return {"session_id": session.id, **row, "total_tokens": tokens, "fork": fork or None}


def segment_row(segment: Segment) -> Reply:
    """Describe a segment, all but its text."""
    return _placed(segment) | {"exit_code": segment.exit_code, "files": segment.files}


def _hit_row(hit: Hit, rank: int) -> Reply:
    names = "scope", "source", "subagent", "title", "project", "snippet", "highlights", "missing"
    return (
        {"session_id": hit.session, "rank": rank, "by_meaning": hit.by_meaning}
        | _placed(hit)
        | {name: getattr(hit, name) for name in names}
    )


def _placed(item: Segment | Hit) -> Reply:
    return {
        "seq": item.seq,
        "turn": item.turn,
        "step": item.step,
        "kind": item.event,
        "segment": item.kind,
        "time": item.time_ms,
        "on_surface": item.on_surface,
        "replaced_by": item.replaced_by,
        "tool": item.tool,
        "outcome": item.outcome,
    }


def _of_session(
    call: Call, what: str, read: Callable[[Memory, str], T], describe: Callable[[T], Reply], empty: T
) -> Reply:
    """Describe the named or latest session. Having no sessions at all is no fault of the request."""
    if call.given.name("session") is None and not call.memory.totals().sessions:
        return {"session_id": None, **describe(empty)}
    found = call.session()
    return {"session_id": found.id, **call.cached(found, what, lambda view, name: describe(read(view, name)))}


def _fork(view: Memory, session: Session) -> Reply:
    """Say after which turn a copy of another session goes its own way, and with which prompt."""
    inherited = [turn.turn for turn in view.turns(session.id) if turn.inherited]
    if not inherited:
        return {}
    prompts = view.segments(session.id, turns=(inherited[-1] + 1, END), kind="intent", limit=1)
    return {"after_turn": inherited[-1], "prompt": shorten(prompts[0].text, _PROMPT_CHARS) if prompts else ""}
