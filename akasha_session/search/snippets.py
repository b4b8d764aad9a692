"""Cut the passage of a text that best shows why it matched."""

from collections.abc import Mapping
from itertools import islice

from akasha_session.display import printable
from akasha_session.search.query import Query, Term
from akasha_session.search.spotting import Span, fold, literal_span, one_line, word_spans

_WIDTH = 240  # characters
_LEAD = 60  # of them, before the first match
_SPANS_PER_WORD = 20


def snippet(body: str, query: Query, weights: Mapping[Term, float]) -> tuple[str, tuple[Span, ...]]:
    """Return one line of plain text, with `…` where it is cut, and the spans of the matches in it."""
    literals = [query.literal, *query.required] if query.whole else query.required
    literals = [fold(literal) for literal in literals]
    body = one_line(body)
    start, end = _window(body, _focus(body, literals, weights) if len(body) > _WIDTH else 0)
    line = one_line(printable(body[start:end]))
    line = "…" * (start > 0) + line + "…" * (end < len(body))
    folded = fold(line)
    spans = [span for term in weights for root in term.roots for span in word_spans(root, line, folded)]
    spans += filter(None, (literal_span(literal, folded) for literal in literals))
    return line, _merged(spans)


def _focus(body: str, literals: list[str], weights: Mapping[Term, float]) -> int:
    """Return where the text as typed starts, or else the stretch with the rarest choice of words."""
    folded = fold(body)
    for literal in literals:
        if span := literal_span(literal, folded):
            return span[0]
    found = sorted(
        (start, number, weight)
        for number, (term, weight) in enumerate(weights.items())
        for root in term.roots
        for start, _ in islice(word_spans(root, body, folded), _SPANS_PER_WORD)
    )
    focus, most, end = 0, 0.0, 0
    for first, (start, _, _) in enumerate(found):
        while end < len(found) and found[end][0] < start + _WIDTH - 2 * _LEAD:
            end += 1
        worth = sum({number: weight for _, number, weight in found[first:end]}.values())
        if worth > most:
            focus, most = start, worth
    return focus


def _window(body: str, focus: int) -> Span:
    """Surround the focus, cutting at spaces where there are some nearby."""
    start = max(0, min(focus - _LEAD, len(body) - _WIDTH))
    end = min(len(body), start + _WIDTH)
    if start and (space := body.find(" ", start, min(focus, start + 20))) >= 0:
        start = space + 1
    if end < len(body) and (space := body.rfind(" ", end - 20, end)) >= 0:
        end = space
    return start, end


def _merged(spans: list[Span]) -> tuple[Span, ...]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)
