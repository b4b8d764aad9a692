"""Figures about the index as a whole."""

from datetime import date

from attrs import asdict, frozen

from akasha_session.models import KINDS
from akasha_session.store import INDEX_VERSION
from akasha_session.store.reader import Reader, SessionFilter


@frozen(kw_only=True)
class Overview:
    """What the index holds. The `fails` count the lines and frames of logs that could not be read."""

    sessions: int
    archived: int
    subagents: int
    projects: int
    turns: int
    parse_fails: int
    frame_fails: int
    segments: int
    replaces: int
    store_bytes: int
    schema_version: int = INDEX_VERSION


@frozen(kw_only=True)
class Stats(Overview):
    """The overview, with segments counted by kind."""

    kinds: dict[str, int]
    folded: int  # segments that have left the surface


@frozen
class Activity:
    """The turns that began on one local day, in one project and source. A fork's copies are not counted."""

    day: date
    project: str
    source: str
    turns: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


def read_stats(index: Reader, which: SessionFilter, overview: Overview) -> Stats:
    counts = index.kind_counts(which)
    kinds = dict.fromkeys(KINDS, 0) | {kind: count for kind, count, _ in counts}
    return Stats(**asdict(overview), kinds=kinds, folded=sum(folded for *_, folded in counts))


def local_day(time_ms: int) -> date:
    """Give the day of a moment. One that no calendar has, from a damaged log, counts as the start of 1970."""
    try:
        return date.fromtimestamp(time_ms / 1000)
    except (ValueError, OverflowError, OSError):
        return date(1970, 1, 1)


def read_activity(index: Reader, which: SessionFilter, since_ms: int) -> list[Activity]:
    days: dict[tuple[date, str, str], list[int]] = {}
    for time_ms, project, source, *counts in index.activity(which, since_ms):
        key = local_day(time_ms), project, source
        days[key] = [int(a + b) for a, b in zip(counts, days.get(key, [0] * len(counts)), strict=True)]
    return [Activity(*key, *counts) for key, counts in sorted(days.items())]
