"""Order texts by the summed weight of the terms they hold, without visiting each text."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count


def by_coverage(terms: Sequence[tuple[float, set[int]]], only: set[int] | None = None) -> Iterator[int]:
    """Yield each text of any term, or `only` those given: heaviest first, then newest.

    Each term is its weight and its texts. Groups of texts are split by one term after another, always the
    group that could still weigh most, so the work is set arithmetic and stops when the caller does.
    """
    terms = sorted(terms, key=lambda term: -term[0])
    tie = count()
    # A waiting group has the weight that it lacks and the number of terms that have split it. It is those of
    # its texts that lack the last of these terms; None stands for the texts that hold none of them.
    groups: list[tuple[float, int, int, set[int] | None]] = [(0.0, next(tie), 0, only)]
    while groups:
        lost, _, depth, texts = heappop(groups)
        if texts and depth:
            texts = texts - terms[depth - 1][1]
        for index in range(depth, len(terms)):
            weight, having = terms[index]
            if texts is None:
                for _, earlier in terms[:index]:
                    having = having - earlier
            else:
                having = having & texts
            if texts is None or len(having) < len(texts):
                heappush(groups, (lost + weight, next(tie), index + 1, texts))
            if not (texts := having):
                break
        yield from sorted(texts or (), reverse=True)
