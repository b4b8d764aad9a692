"""What is on a session's surface, what has been folded away, and what that saved."""

import sqlite3

from attrs import frozen

from akasha_session.display import shorten
from akasha_session.logs.tokens import BASIS
from akasha_session.memory.bodies import unpack
from akasha_session.memory.sessions import Session

_PREVIEW_CHARS = 200


@frozen(kw_only=True)
class Entry:
    """A row that the model sees or saw. `text` is how it begins; empty if it is not indexed."""

    seq: int
    event: str
    tokens: int
    text: str
    replaced_by: int | None


@frozen(kw_only=True)
class Surface:
    session: str
    entries: list[Entry]  # in the model's order
    folded: list[Entry]  # in the log's order
    tokens: int  # of `entries`
    basis: str = BASIS


@frozen(kw_only=True)
class Pair:
    """A replacement, with its own tokens and those that it took off the surface."""

    seq: int
    event: str
    kind: str  # recall if it added tokens, else compress
    tokens: int
    removed_tokens: int
    removed_rows: int
    live: bool
    replaced_by: int | None


@frozen(kw_only=True)
class Recall:
    session: str
    pairs: list[Pair]
    gross_saved: int  # by live compress pairs
    recall_tokens: int
    compress_pairs: int
    recall_pairs: int
    live_pairs: int
    basis: str = BASIS


def read_surface(db: sqlite3.Connection, session: Session) -> Surface:
    # In this order, a reply's text takes the place of its reasoning.
    texts = db.execute(
        """SELECT entry, body FROM segments CROSS JOIN texts ON id = text
           WHERE session = ? AND entry IS NOT NULL ORDER BY ordinal""",
        (session.key,),
    )
    previews = {arrival: shorten(unpack(body), _PREVIEW_CHARS) for arrival, body in texts}
    rows = db.execute(
        """SELECT arrival, seq, type, tokens, replaced_by FROM entries WHERE session = ?
           ORDER BY CASE WHEN replaced_by IS NULL THEN position ELSE arrival END""",
        (session.key,),
    )
    entries = [
        Entry(seq=seq, event=event, tokens=tokens, text=previews.get(arrival, ""), replaced_by=replaced_by)
        for arrival, seq, event, tokens, replaced_by in rows
    ]
    live = [entry for entry in entries if entry.replaced_by is None]
    return Surface(
        session=session.id,
        entries=live,
        folded=[entry for entry in entries if entry.replaced_by is not None],
        tokens=sum(entry.tokens for entry in live),
    )


def account(db: sqlite3.Connection, session: Session) -> Recall:
    by_replacement = "SELECT replaced_by, count(*) FROM entries WHERE session = ? GROUP BY 1"
    removed_rows = dict(db.execute(by_replacement, (session.key,)))
    rows = db.execute(
        """SELECT seq, type, tokens, removed_tokens, replaced_by FROM entries
           WHERE session = ? AND removed_tokens IS NOT NULL ORDER BY arrival""",
        (session.key,),
    )
    pairs = [
        Pair(
            seq=seq,
            event=event,
            kind="recall" if tokens > removed_tokens else "compress",
            tokens=tokens,
            removed_tokens=removed_tokens,
            removed_rows=removed_rows.get(seq, 0),
            live=replaced_by is None,
            replaced_by=replaced_by,
        )
        for seq, event, tokens, removed_tokens, replaced_by in rows
    ]
    recalls = [pair for pair in pairs if pair.kind == "recall"]
    return Recall(
        session=session.id,
        pairs=pairs,
        gross_saved=sum(p.removed_tokens - p.tokens for p in pairs if p.live and p.kind == "compress"),
        recall_tokens=sum(pair.tokens for pair in recalls),
        compress_pairs=len(pairs) - len(recalls),
        recall_pairs=len(recalls),
        live_pairs=sum(pair.live for pair in pairs),
    )
