"""What a search returns."""

import attrs


@attrs.frozen(kw_only=True)
class Hit:
    """One segment that matches a query."""

    session: str
    scope: str
    seq: int
    kind: str
    event: str  # the type of the row at `seq`
    snippet: str
    highlights: tuple[tuple[int, int], ...]  # start and end of each match in the snippet
    score: float  # comparable within one search only
    turn: int
    step: int
    time_ms: int
    on_surface: bool
    replaced_by: int | None
    node: str  # the leaf of the arc tree that holds it
    title: str
    project: str
    tool: str | None
    outcome: str | None


@attrs.frozen(kw_only=True)
class LeftOut:
    """How many matches were seen but not asked for; for common words there may be more. False if none."""

    reasoning: int = 0
    subagents: int = 0

    def __bool__(self) -> bool:
        return bool(self.reasoning or self.subagents)


@attrs.frozen(kw_only=True)
class SearchResult:
    """One page of hits, best first."""

    query: str
    hits: list[Hit]
    more: bool  # whether another page follows
    left_out: LeftOut
