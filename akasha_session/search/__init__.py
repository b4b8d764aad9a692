"""Find the segments that answer a query: parse it, list its matches, rank them and cut snippets."""

import math
import sys
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from itertools import islice
from typing import Protocol

from akasha_session.errors import InvalidInput, require_counts
from akasha_session.models import kinds_of
from akasha_session.search.matches import Limits, Match, Matches
from akasha_session.search.periods import Moment, parse_period
from akasha_session.search.query import parse_prompt, parse_query
from akasha_session.search.ranking import Ranked, rank
from akasha_session.search.results import Hit, LeftOut, SearchResult
from akasha_session.store.reader import Reader, SessionFilter
from akasha_session.store.words import TextFilter

__all__ = ["Hit", "LeftOut", "Limits", "SearchResult", "Similar", "search", "suggest", "text_filter"]


class Similar(Protocol):
    """How near texts are to a query in meaning: 0 is as an unrelated text, and 1 is the same."""

    def nearness(self, index: Reader, which: TextFilter, texts: Collection[int]) -> Mapping[int, float]:
        """Measure, by id, some texts that have vectors, and the nearest others in a filter's scope."""

    def lacking(self, index: Reader, scope: str | None) -> str:
        """Say why some messages cannot be measured, if that is so."""


_OUTCOMES = ("ok", "failed", "pending")
_MOST_COUNTED = 20  # matches in reasoning
_MOST_SUGGESTED = 3
_CLEAR_EVIDENCE = 0.73
_RUNNER_UP = 0.7  # of that, beside a hit that is clear
_SMALL_INDEX = 20  # texts


def text_filter(
    sessions: SessionFilter,
    *,
    kind: str | Iterable[str] | None = None,
    reasoning: bool = False,
    since: Moment | None = None,
    until: Moment | None = None,
    folded: bool = False,
    tool: str | None = None,
    outcome: str | None = None,
) -> TextFilter:
    """Read a search's options. A blank one is not given."""
    since_ms = None if since is None or since == "" else parse_period(since, name="since").first_ms
    until_ms = None if until is None or until == "" else parse_period(until, name="until").last_ms
    if since_ms is not None and until_ms is not None and since_ms > until_ms:
        raise InvalidInput("Nothing can match: since is later than until.")
    if (outcome := (outcome or "").strip().lower() or None) not in (None, *_OUTCOMES):
        raise InvalidInput(f"Unknown outcome {outcome!r}: choose from {', '.join(_OUTCOMES)}.")
    kinds = kinds_of(kind) or (*TextFilter().kinds, *["process"] * reasoning)
    return TextFilter(sessions, kinds, since_ms, until_ms, (), folded, (tool or "").strip() or None, outcome)


def search(
    reader: Reader,
    query: str,
    limits: Limits,
    *,
    limit: int = 10,
    offset: int = 0,
    similar: Similar | str | None = None,
) -> SearchResult:
    """Return one page of hits. In place of `similar` may stand the reason why it cannot be had."""
    require_counts(limit=limit, offset=offset)
    matches = Matches(reader, parse_query(query), limits)
    whole = [match for match in matches.whole if limits.subagents or not match.place.subagent]
    pools = matches.pools()
    first = next(pools, [])
    if only_in_subagents := bool(not whole and (matches.whole or (matches.hidden_subagents and not first))):
        matches.limits, whole = limits._replace(subagents=True), matches.whole
        pools = matches.pools()
        first = next(pools, [])
    hidden_subagents = matches.hidden_subagents
    nearness, lexical_only = None, similar if isinstance(similar, str) else ""
    if similar and not isinstance(similar, str):
        known = {match.place.text for match in first}
        nearness = similar.nearness(reader, limits.texts, known)
        lexical_only = similar.lacking(reader, limits.texts.sessions.scope)
        first += matches.admit(matches.words.keys(nearness.keys() - known))
    in_order = _in_order(matches, rank(matches, first, nearness) if first else [], pools)
    page = list(islice(in_order, min(offset, sys.maxsize), min(offset + limit + 1, sys.maxsize)))
    hits = _hits(matches, page[:limit], nearness or ())
    cut_short = matches.cut_short
    hides_reasoning = limits.texts.kinds == TextFilter().kinds and not limits.file
    reasoning = matches.count_reasoning(_MOST_COUNTED, all_words=bool(first)) if hides_reasoning else 0
    return SearchResult(
        query=query,
        hits=hits,
        more=len(page) > limit,
        left_out=LeftOut(reasoning=reasoning, subagents=hidden_subagents),
        partial=bool(hits) and not whole and all(hit.missing for hit in hits),
        only_in_subagents=only_in_subagents,
        cut_short=cut_short,
        lexical_only=lexical_only,
    )


def suggest(reader: Reader, prompt: str, limits: Limits) -> SearchResult:
    """Return the few turns that clearly bear on a prompt, and usually none.

    A hit must score well both for the size of the index, where any words meet by chance, and for the weight
    of the prompt, whose words that occur nowhere count against it.
    """
    query = parse_prompt(prompt)
    matches = Matches(reader, query, limits, quick=True)
    if len(matches.weights) < 2 or not (pool := next(matches.pools(), [])):
        return SearchResult(query=prompt, hits=[])
    prompt_weight = sum(map(matches.weight, query.words.values()))
    bar = _CLEAR_EVIDENCE * math.sqrt(prompt_weight) * math.log(matches.total + _SMALL_INDEX)
    by_turn: dict[tuple[int, int], Ranked] = {}
    for ranked in rank(matches, pool):
        if ranked.score < bar * (_RUNNER_UP if by_turn else 1) or len(by_turn) == _MOST_SUGGESTED:
            break
        by_turn.setdefault((ranked.match.place.session, ranked.match.place.turn), ranked)
    return SearchResult(query=prompt, hits=_hits(matches, list(by_turn.values())))


def _in_order(matches: Matches, first: list[Ranked], pools: Iterator[list[Match]]) -> Iterator[Ranked]:
    """Yield each pool in turn. Later ones are ranked only within themselves, so their scores are 0."""
    yield from first
    shown = {ranked.match.key for ranked in first}
    for pool in pools:
        yield from (
            ranked._replace(score=0.0) for ranked in rank(matches, pool) if ranked.match.key not in shown
        )


def _hits(matches: Matches, page: list[Ranked], near: Container[int] = ()) -> list[Hit]:
    if not page:
        return []
    keys, places = zip(*(ranked.match for ranked in page), strict=True)
    snippets = matches.snippets([place.text for place in places])
    return [
        Hit(
            **details,
            subagent=bool(place.subagent),
            kind=place.kind,
            turn=place.turn,
            time_ms=place.time_ms,
            on_surface=details["replaced_by"] is None,
            snippet=snippet,
            highlights=highlights,
            missing=missing,
            by_meaning=place.text in near and bool(missing) and not highlights,
            score=round(ranked.score, 3),
        )
        for ranked, place, details, (snippet, highlights), missing in zip(
            page, places, matches.words.details(places), snippets, matches.missing(keys), strict=True
        )
    ]
