"""Each tool's answer as compact text."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from akasha_session.display import caption, counted, origin, shorten
from akasha_session.errors import AkashaError
from akasha_session.memory import Memory
from akasha_session.reading.phrasing import check_summary, finding_line, node_heading, omission
from akasha_session.search import Hit

REPLY_CHARS = 12_000
_MAX_READ_CHARS = 30_000
_MAX_CONTEXT = 20
_MAX_HITS = 50
_TOP_NODES = 16
_CHECK_SECONDS = 10


class Reply(NamedTuple):
    """What came from logs, and apart from it what we have to say."""

    data: str
    advice: Sequence[str] = ()


def _search(
    memory: Memory, query: str, asker: str | None, limit: int = 10, offset: int = 0, **filters: Any
) -> Reply:
    result = memory.search(query, limit=min(limit or 10, _MAX_HITS), offset=offset, asker=asker, **filters)
    blocks = _fitting([_hit(hit) for hit in result.hits])
    advice = []
    if not blocks:
        narrowed = " or fewer filters" if filters else ""
        advice.append("No more matches." if offset else f"No matches. Try other words{narrowed}.")
    if result.more or len(blocks) < len(result.hits):
        advice.append(f"More matches: offset={offset + len(blocks)}.")
    for name in ("reasoning", "subagents"):
        if getattr(result.left_out, name):
            advice.append(f"Matches in {name} were left out: {name}=true includes them.")
    return Reply("\n".join(blocks), advice)


def _hit(hit: Hit) -> str:
    about = origin(hit.project, hit.title)
    return f"session {hit.session} ({about}), {caption(hit)}, node {hit.node}\n  {hit.snippet}"


def _read(
    memory: Memory, session: str, seq: int, budget: int = 8000, context: int = 2, **options: Any
) -> Reply:
    budget, context = min(budget or 8000, _MAX_READ_CHARS), min(context, _MAX_CONTEXT)
    passage = memory.read(session, seq, budget=budget, context=context, **options)
    blocks = [f"[{caption(e.segment)}{omission(e)}]\n{e.segment.text}" for e in passage.excerpts]
    rest = [f"The text at seq {passage.seq} goes on: offset={passage.next_offset}."]
    return Reply("\n\n".join([f"session {passage.session}", *blocks]), rest if passage.next_offset else [])


def _tree(memory: Memory, session: str, node: str | None = None, offset: int = 0) -> Reply:
    tree = memory.tree(session, node, depth=2 if node else 1, offset=offset, limit=_TOP_NODES)
    blocks = [f"{node_heading(found)}\n  {', '.join(found.keywords)}\n  {found.gist}" for found in tree.nodes]
    if node and not tree.nodes[0].children:
        segments = memory.segments(session, node=node, kind="intent conclusion action summary")
        blocks += [f"[{caption(segment)}] {shorten(segment.text, 120)}" for segment in segments]
    blocks = _fitting(blocks)
    advice = [] if blocks else [f"The top level has {counted(tree.top_nodes, 'node')}."]
    if not node and offset + len(blocks) < tree.top_nodes:
        advice.append(f"The top level has {tree.top_nodes} nodes. More: offset={offset + len(blocks)}.")
    return Reply("\n".join([f"session {tree.session}", *blocks]), advice)


def _tail(memory: Memory, session: str, turns: int = 4) -> Reply:
    found = memory.session(session)
    end = memory.scoped(found.scope).tail(found.id, turns=turns or 4)
    if not end.ok:
        raise AkashaError(f"cannot read the end of session {found.id!r}: {end.reason}")
    if len(end.text) <= REPLY_CHARS:
        return Reply(end.text)
    title, kept = end.text.partition("\n")[0], end.text[-REPLY_CHARS:]
    kept = kept[kept.find("\n- [") + 1 :]  # from the start of an event
    cut = f"{len(end.text) - len(title) - len(kept):,} earlier characters did not fit: use tree or read."
    return Reply(f"{title}\n{kept}", [cut])


def _check(memory: Memory, session: str | None = None) -> Reply:
    report = memory.check(session, seconds=_CHECK_SECONDS)
    lines = [f"problem: {finding_line(finding)}" for finding in report.problems]
    lines += [f"note: {finding_line(finding)}" for finding in report.notes]
    shown = _fitting(lines)
    rest = [f"{len(lines) - len(shown):,} more did not fit: name a session."] if shown != lines else []
    return Reply("\n".join(shown), [check_summary(report), *rest])


def _fitting(blocks: list[str]) -> list[str]:
    """Keep whole blocks from the start, while they fit in a reply."""
    size = 0
    for number, block in enumerate(blocks):
        if (size := size + len(block) + 1) > REPLY_CHARS:
            return blocks[:number] or [block[:REPLY_CHARS]]
    return blocks


REPLIES: dict[str, Callable[..., Reply]] = {
    "search": _search,
    "read": _read,
    "tree": _tree,
    "tail": _tail,
    "check": _check,
}
