"""What a search returns."""

import attrs


@attrs.frozen(kw_only=True)
class Hit:
    """One segment that matches a query."""

    session: str
    scope: str
    source: str
    subagent: bool
    seq: int
    kind: str
    event: str  # the type of the row at `seq`
    snippet: str
    highlights: tuple[tuple[int, int], ...]  # start and end of each match in the snippet
    missing: tuple[str, ...]  # the parts of the query that it lacks, as typed
    by_meaning: bool = False  # it has none of the query's words, and an embedder found it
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
    more: bool = False  # whether another page follows
    left_out: LeftOut = LeftOut()
    partial: bool = False  # there are hits, but no text has the whole query
    only_in_subagents: bool = False  # so their work is among the hits, unasked
    cut_short: bool = False  # too many texts had to be read for a quote or a file, so matches may be missing
    behind: bool = False  # the index could not catch up first, so the latest turns may be missing
    lexical_only: str = ""  # why an embedder that is set could not search all by meaning

    def notes(self) -> list[str]:
        """Say what a reader must know so as not to misread the hits."""
        has_near = any(hit.by_meaning for hit in self.hits)
        notes = {
            "Nothing has the whole query; these hits have only parts of it.": self.partial and not has_near,
            "Nothing has the whole query; some hits are only near it in meaning.": self.partial and has_near,
            "Subagents' work is included, as only they have this.": self.only_in_subagents,
            "The search stopped early; add a rarer word or a filter.": self.cut_short,
            "The index is behind, so the latest turns may be missing.": self.behind,
            "Some or all was searched by words alone, not by meaning.": self.lexical_only,
        }
        return [note for note, applies in notes.items() if applies]
