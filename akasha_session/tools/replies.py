"""Each tool's answer as compact text."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from akasha_session.display import caption, counted, local_time, origin, shorten
from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.memory import Memory
from akasha_session.models import Session
from akasha_session.reading.phrasing import check_summary, finding_line, node_heading, omission
from akasha_session.search import Hit
from akasha_session.tools.definitions import CURRENT

REPLY_CHARS = 12_000
_MAX_READ_CHARS = 30_000
_MAX_CONTEXT = 20
_MAX_HITS = 50
_TOP_NODES = 16
_CHECK_SECONDS = 10
_RECENT_SESSIONS = 10
_SPEAKERS = {"intent": "user", "conclusion": "assistant", "process": "reasoning"}
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^/\\:\n]+(?=[/\\]))+[/\\]")


class Reply(NamedTuple):
    """What came from logs, and apart from it what we have to say."""

    data: str
    advice: Sequence[str] = ()


def _search(
    memory: Memory, query: str, asker: str | None, limit: int = 10, offset: int = 0, **filters: Any
) -> Reply:
    result = memory.search(query, limit=min(limit or 10, _MAX_HITS), offset=offset, asker=asker, **filters)
    shown = result.hits[: len(_fitting([f"{_heading(hit)}\n{_hit(hit)}" for hit in result.hits]))]
    by_session: dict[str, list[str]] = {}
    for hit in shown:
        by_session.setdefault(_heading(hit), []).append(_hit(hit))
    advice = result.notes()
    if not shown:
        narrowed = " or fewer filters" if filters else ""
        advice.append("No more matches." if offset else f"No matches. Try other words{narrowed}.")
    if result.more or len(shown) < len(result.hits):
        advice.append(f"More matches: offset={offset + len(shown)}.")
    for name in ("reasoning", "subagents"):
        if getattr(result.left_out, name):
            advice.append(f"Matches in {name} were left out: {name}=true includes them.")
    return Reply("\n".join(line for heading, hits in by_session.items() for line in (heading, *hits)), advice)


def _heading(hit: Hit) -> str:
    return f"session {hit.session} ({origin(hit.project, hit.title)}), {local_time(hit.time_ms)[:10]}"


def _hit(hit: Hit) -> str:
    what = (
        f"{shorten(hit.tool, 40)} {hit.outcome or ''}".removesuffix(" ok")
        if hit.tool
        else _SPEAKERS.get(hit.kind)
    )
    facts = [
        f"seq {hit.seq}",
        f"node {hit.node}",
        (what or hit.kind).strip(),
        *["folded"] * (not hit.on_surface),
    ]
    return f"  {', '.join(facts)}: {hit.snippet}"


def _history(memory: Memory, what: str, asker: str | None, about: str = "") -> Reply:
    if not (look_up := _HISTORIES.get(what.lower())):
        raise InvalidInput(f"what must be one of {', '.join(_HISTORIES)}, not {shorten(what, 40)!r}")
    if not about and look_up in (_file, _fix):
        raise InvalidInput(
            f"history needs about: {'a path' if look_up is _file else 'the text of the error'}"
        )
    # A caller that is not known is taken to be the session that was active last.
    caller = memory.find(asker) if asker else next(iter(memory.past().latest(None)), None)
    project = caller.project if caller else asker and memory.past().project(asker)
    lines = (project and look_up(memory, about, asker, project)) or look_up(memory, about, asker, None)
    return Reply("\n".join(_fitting(lines)), [] if lines else ["Nothing of the kind is remembered."])


def _stopped(memory: Memory, session: str, asker: str | None, project: str | None) -> list[str]:
    """Brief on the last session. That may be an unknown caller's own, so then on the one before too."""
    if session:
        sessions = [memory.session((asker or None) if session == CURRENT else session)]
    else:
        sessions = memory.past().latest(project, asker or "", 1 if asker else 2)
    return [f"{_session(found)}\n{memory.briefing(found.id, summary=False)}" for found in sessions]


def _sessions(memory: Memory, _: str, asker: str | None, project: str | None) -> list[str]:
    return [*map(_session, memory.past().latest(project, asker or "", _RECENT_SESSIONS))]


def _session(session: Session) -> str:
    when = f"{counted(session.turn_count, 'turn')} until {local_time(session.last_time_ms)}"
    return f"session {session.id} ({origin(session.project, session.title)}), {session.source}, {when}"


def _file(memory: Memory, path: str, _: str | None, project: str | None) -> list[str]:
    lines = []
    changes = memory.file_history(path, project)
    named = ""
    for (session, request), group in groupby(changes, lambda change: (change.session, change.request)):
        lines.append(f"{'same session' if session == named else f'session {session}'}, for: {request}")
        named = session
        for item in group:
            how = f"{item.change} by {item.command or item.tool}"
            lines.append(f"  seq {item.seq}, {local_time(item.time_ms)}: {item.path} {how}")
    return lines


def _fix(memory: Memory, error: str, _: str | None, project: str | None) -> list[str]:
    return [f"session {fix.session}, seq {fix.seq}: {fix.command}" for fix in memory.fixes(error, project)]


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
    end = memory.scoped(found.scope).tail(found.id, turns=turns or 4, chars=REPLY_CHARS)
    if not end.ok:
        raise AkashaError(f"cannot read the end of session {found.id!r}: {end.reason}")
    return Reply(end.text)


def _check(memory: Memory, session: str | None = None) -> Reply:
    report = memory.check(session, seconds=_CHECK_SECONDS)
    lines = [f"problem: {finding_line(finding)}" for finding in report.problems]
    lines += [f"note: {finding_line(finding)}" for finding in report.notes]
    shown = _fitting(lines := [*map(without_folders, lines)])
    rest = [f"{len(lines) - len(shown):,} more did not fit: name a session."] if shown != lines else []
    return Reply("\n".join(shown), [check_summary(report), *rest])


def without_folders(text: str) -> str:
    """Cut each absolute path down to its last name. Where a server keeps its files is not for a model."""
    return _FOLDERS.sub("", text)


def _fitting(blocks: list[str]) -> list[str]:
    """Keep whole blocks from the start, while they fit in a reply."""
    size = 0
    for number, block in enumerate(blocks):
        if (size := size + len(block) + 1) > REPLY_CHARS:
            return blocks[:number] or [block[:REPLY_CHARS]]
    return blocks


_HISTORIES = {"stopped": _stopped, "sessions": _sessions, "file": _file, "fix": _fix}
REPLIES: dict[str, Callable[..., Reply]] = {
    "search": _search,
    "read": _read,
    "history": _history,
    "tree": _tree,
    "tail": _tail,
    "check": _check,
}
