"""What is on a session's surface, what has been folded away, and what that saved."""

from collections import Counter

from attrs import frozen

from akasha_session.display import shorten
from akasha_session.models import Session
from akasha_session.sources.surface import TOKEN_BASIS
from akasha_session.store.reader import Reader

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
    """The rows that the model sees now, and those folded away. `basis` says how tokens are estimated."""

    session: str
    entries: list[Entry]  # in the model's order
    folded: list[Entry]  # in the log's order
    tokens: int  # of `entries`
    basis: str = TOKEN_BASIS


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
    """The tokens that a session's replacements saved or added."""

    session: str
    pairs: list[Pair]
    gross_saved: int  # by live compress pairs
    recall_tokens: int
    compress_pairs: int
    recall_pairs: int
    live_pairs: int
    basis: str = TOKEN_BASIS


def read_surface(index: Reader, session: Session) -> Surface:
    # In this order, a reply's text takes the place of its reasoning.
    previews = {arrival: shorten(text, _PREVIEW_CHARS) for arrival, text in index.shown_texts(session.key)}
    rows = index.shown(session.key)
    rows.sort(key=lambda row: row.position if row.replaced_by is None else row.arrival)
    entries = [
        Entry(
            seq=r.seq,
            event=r.type,
            tokens=r.tokens,
            text=previews.get(r.arrival, ""),
            replaced_by=r.replaced_by,
        )
        for r in rows
    ]
    live = [entry for entry in entries if entry.replaced_by is None]
    return Surface(
        session=session.id,
        entries=live,
        folded=[entry for entry in entries if entry.replaced_by is not None],
        tokens=sum(entry.tokens for entry in live),
    )


def account(index: Reader, session: Session) -> Recall:
    rows = index.shown(session.key)
    removed_rows = Counter(row.replaced_by for row in rows)
    pairs = [
        Pair(
            seq=row.seq,
            event=row.type,
            kind="recall" if row.tokens > row.removed_tokens else "compress",
            tokens=row.tokens,
            removed_tokens=row.removed_tokens,
            removed_rows=removed_rows[row.seq],
            live=row.replaced_by is None,
            replaced_by=row.replaced_by,
        )
        for row in rows
        if row.removed_tokens is not None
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
