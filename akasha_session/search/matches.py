"""List the texts that match a query and its filters, the most promising first, without scoring them all."""

import math
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import NamedTuple

from akasha_session.search.query import Query, any_of, phrase
from akasha_session.search.snippets import Snippet, Spotter, has_literal
from akasha_session.store.reader import Reader, SessionFilter
from akasha_session.store.words import ID_BITS, MESSAGES, Place, Term, TextFilter, shapes, text_of

# BM25. Lengths are set against a fixed one, not an average, which other people's texts would move.
_K1, _B, _USUAL_BYTES = 0.9, 0.75, 500
_LEAST_WEIGHT = 1.0  # having one more of a query's words counts, however common it is
_ONLY_A_STEM = 0.5  # of one use
#: By shape, the weight of a text's kind: tool calls and reasoning count half as much as messages.
KIND_WEIGHTS = [1.0 if group == MESSAGES else 0.5 for group, _ in shapes()]
_DAMPING = [_K1 * (1 - _B + _B * length / _USUAL_BYTES) for _, length in shapes()]
_USED_ONCE = [
    weight * (_K1 + 1) / (1 + damping) for weight, damping in zip(KIND_WEIGHTS, _DAMPING, strict=True)
]

_MOST_TERMS = 24  # the commonest words of a longer query are dropped
_FEW = 5_000  # matches, over all words: up to here, each is scored
_CHEAP_TERMS = 3
_MOST_LISTED = 300_000
_POOL_A_WORD, _LARGEST_POOL = 100, 400
_SMALL, _POOL_IF_SMALL = 2_000, 600  # texts
_VERBATIM_TRIES, _ENOUGH_VERBATIM = 2_000, 25
_MOST_READ = 20_000_000  # characters that are searched for quotes or a file
_COMMAND = re.compile(r"^(?:command|cmd): (.*)", re.MULTILINE | re.DOTALL)
_COST_OF_A_TEXT = 1_000  # characters


class Match(NamedTuple):
    key: int
    place: Place


class Limits(NamedTuple):
    """What a search may return, beyond that which a store can tell."""

    texts: TextFilter
    file: str | None = None
    subagents: bool = False
    asker: str | None = None  # the id of the session that asks; its turn under way is left out
    out_of_view: bool = False  # so is all else that its model still sees


class Matches:
    """The matches of one query. If `quick`, only its rarest words are looked for, however large the index."""

    def __init__(self, reader: Reader, query: Query, limits: Limits, *, quick: bool = False) -> None:
        self.words = reader.words
        self.query = query
        self.limits = limits
        #: Whether checking quotes or a file was given up before the last match.
        self.cut_short = False
        self.hidden_subagents = 0
        scope = limits.texts.sessions.scope
        self.total = reader.totals(SessionFilter(scope=scope)).segments
        terms = list(query.words.values())
        self._counts = dict(zip(terms, self.words.count(terms, scope, _FEW if quick else None), strict=True))
        rarest = sorted(filter(self._counts.get, self._counts), key=self._counts.__getitem__)[:_MOST_TERMS]
        if quick:
            del rarest[bisect_left(list(accumulate(map(self._counts.__getitem__, rarest))), _FEW) :]
        #: The words that are looked for, rarest first.
        self.weights = {term: self.weight(term) for term in rarest}
        file_name = phrase(_components(limits.file)[-1]) if limits.file else None
        self._required = [*query.required, file_name] if file_name else query.required
        typed = 1 if quick else len(query.literal.split(maxsplit=10))
        self._size = _POOL_IF_SMALL if self.total <= _SMALL else min(_POOL_A_WORD * typed, _LARGEST_POOL)
        self._uses: dict[Term, dict[int, int]] = {}
        self._looked_at: set[int] = set()
        self._lists: dict[tuple[frozenset[Term], TextFilter], list[int]] = {}
        self._snippets: dict[int, Snippet] = {}
        self._unread = _MOST_READ
        self.spotter = Spotter(query, self.weights)

    def weight(self, term: Term) -> float:
        """Give a word's inverse document frequency, in the form that is never negative."""
        count = self._counts[term]
        return _LEAST_WEIGHT + math.log(1 + (max(self.total - count, 0) + 0.5) / (count + 0.5))

    def pools(self) -> Iterator[list[Match]]:
        """Yield every match once, in groups to be ranked. Their size does not depend on the page."""
        if not self.weights:
            return
        self.hidden_subagents = 0
        first = [*self.verbatim, *(match.key for match in self.whole[:_ENOUGH_VERBATIM])]
        self._unread = _MOST_READ
        if periods := tuple(self.query.periods):
            first += islice(self._best_first(self.limits.texts._replace(during=periods)), self._size)
        passed = self.admit(_distinct(chain(first, self._best_first(self.limits.texts))))
        size = self._size + len(first) * bool(periods)
        while pool := list(islice(passed, size)):
            yield pool

    def admit(self, keys: Iterable[int]) -> Iterator[Match]:
        """Yield those of some texts that may be returned, and count the subagents' that may not."""
        for match in self._checked(keys, self.limits.texts):
            if match.place.subagent and not self.limits.subagents:
                self.hidden_subagents += 1
            else:
                yield match

    @cached_property
    def whole(self) -> list[Match]:
        """Some of the texts that have every part of the query, subagents' too."""
        parts = list(self.query.parts.values())
        if not parts or not all(self._counts.get(part, 1) for part in parts):
            return []
        keys = self._lowest(parts, self.limits.texts)
        if self.query.signed:
            keys = [
                key for key, lacking in self._lacking_signs([*self.verbatim, *keys]).items() if not lacking
            ]
        return list(self._checked(keys, self.limits.texts))

    @cached_property
    def verbatim(self) -> set[int]:
        """Some of the texts that have the query as typed. To the index, `user_name` is "user names" too."""
        if not self.query.whole:
            return set()
        has_signs = not self.query.literal.replace(" ", "").isalnum()
        tries = _VERBATIM_TRIES if has_signs else 2 * _ENOUGH_VERBATIM
        keys = self.words.holders([self.query.whole, *self._required], self.limits.texts, tries)
        return set(islice(self._having_literal(keys), _ENOUGH_VERBATIM))

    def count_reasoning(self, most: int, *, all_words: bool) -> int:
        """Count the matches in reasoning, up to a number."""
        which = self.limits.texts._replace(kinds=("process",))
        terms = list(self.weights) if all_words else [any_of(self.weights)]
        keys = self.words.holders([*terms, *self._required], which, most) if self.weights else []
        return sum(self.limits.subagents or not match.place.subagent for match in self._checked(keys, which))

    def strengths(self, keys: Collection[int]) -> dict[Term, dict[int, float]]:
        """Give each word's BM25 score in those of some texts that hold it."""
        if new := set(keys) - self._looked_at:
            self._looked_at |= new
            for term, uses in zip(self.weights, self.words.uses(list(self.weights), new), strict=True):
                self._uses.setdefault(term, {}).update(uses)
        return {
            term: bm25(self.weights[term], {key: uses[key] for key in uses.keys() & keys})
            for term, uses in self._uses.items()
        }

    def missing(self, keys: Sequence[int]) -> list[tuple[str, ...]]:
        """Give the parts of the query that each of some ranked texts lacks."""
        whole = {match.key for match in self.whole}
        doubtful = set(keys) - whole
        others = [part for part in self.query.parts.values() if part not in self._uses]
        uses = self._uses | dict(zip(others, self.words.uses(others, doubtful), strict=True))
        lacking = self._lacking_signs(doubtful) if self.query.signed else {}
        return [
            tuple(
                typed
                for typed, part in self.query.parts.items()
                if key in doubtful and (key not in uses[part] or typed in lacking.get(key, ()))
            )
            for key in keys
        ]

    def snippets(self, texts: Sequence[int]) -> list[Snippet]:
        if new := set(texts) - self._snippets.keys():
            self._snippets |= {text: self.spotter.snippet(body) for text, body in self.words.bodies(new)}
        return [self._snippets[text] for text in texts]

    def _best_first(self, which: TextFilter) -> Iterator[int]:
        """Yield all matches, some more than once. A stage is worked out only if the last is not enough."""
        terms = list(self.weights)
        everything = [any_of(terms), *self._required]
        are_few = sum(map(self._counts.__getitem__, terms)) <= _FEW
        # The shortest messages that have all the words are as good as any, unless it is cheap to make sure.
        complete = [] if are_few and len(terms) <= _CHEAP_TERMS else self._lowest(terms, which)
        if len(complete) == self._size and (len(terms) == 1 or KIND_WEIGHTS[complete[-1] >> ID_BITS] == 1):
            yield from complete
        if are_few:
            yield from self._by_score(self.words.holders(everything, which))
        else:
            yield from complete[: self._size // 4]
            yield from self._by_rarer_words(which)
            yield from self.words.holders(everything, which)

    def _by_score(self, keys: list[int]) -> list[int]:
        if len(keys) <= self._size:
            return keys
        scores = dict.fromkeys(keys, 0.0)
        for strengths in self.strengths(scores.keys()).values():
            for key, strength in strengths.items():
                scores[key] += strength
        return sorted(scores, key=scores.__getitem__, reverse=True)

    def _by_rarer_words(self, which: TextFilter) -> list[int]:
        """Order texts by BM25 as if they used each word once, without the commonest words."""
        scores: dict[int, float] = {}
        unlisted = whole_weight = sum(self.weights.values())
        listed = 0
        for term, weight in self.weights.items():
            listed += self._counts[term]
            adds_little = unlisted < whole_weight / 2.5 and self._counts[term] > _FEW
            if len(scores) >= self._size and (adds_little or listed > _MOST_LISTED):
                break
            for key in self.words.holders([term], which):
                scores[key] = scores.get(key, 0.0) + weight * _USED_ONCE[key >> ID_BITS]
            unlisted -= weight
        allowed = scores.keys() & self.words.holders(self._required, which) if self._required else scores
        return sorted(allowed, key=scores.__getitem__, reverse=True)

    def _lowest(self, terms: list[Term], which: TextFilter) -> list[int]:
        asked = frozenset([*terms, *self._required]), which
        if asked not in self._lists:
            self._lists[asked] = self.words.holders(list(asked[0]), which, self._size)
        return self._lists[asked]

    def _having_literal(self, keys: list[int]) -> Iterator[int]:
        key_of = {text_of(key): key for key in keys}
        for text, body in self._read(key_of):
            if has_literal(body, self.query.literal, joiner="_"):
                yield key_of[text]

    def _lacking_signs(self, keys: Iterable[int]) -> dict[int, list[str]]:
        key_of = {text_of(key): key for key in keys}
        return {
            key_of[text]: [name for name in self.query.signed if not has_literal(body, name.lower())]
            for text, body in self.words.bodies(key_of)
        }

    def _checked(self, keys: Iterable[int], which: TextFilter) -> Iterator[Match]:
        """Place texts, and yield those that have the quotes, touch the file and are new to the asker."""
        remaining, limits = iter(keys), self.limits
        while not self.cut_short and (batch := {text_of(key): key for key in islice(remaining, self._size)}):
            places = self.words.places(batch, which, limits.asker)
            passed = [
                text
                for text in batch
                if (place := places.get(text))
                and not (place.in_view if limits.out_of_view else place.in_open_turn)
            ]
            if self.query.quotes or limits.file:
                right = {text for text, body in self._read(passed) if self._has_required(body, places[text])}
                passed = [text for text in passed if text in right]
                self.cut_short = self._unread <= 0
            yield from (Match(batch[text], places[text]) for text in passed)

    def _has_required(self, body: str, place: Place) -> bool:
        if self.limits.file and not _touches(self.limits.file, body, place):
            return False
        return all(has_literal(body, quote) for quote in self.query.quotes)

    def _read(self, texts: Collection[int]) -> Iterator[tuple[int, str]]:
        for text, body in self.words.bodies(texts):
            if self._unread <= 0:
                return
            self._unread -= len(body) + _COST_OF_A_TEXT
            yield text, body


def bm25(weight: float, uses: dict[int, int]) -> dict[int, float]:
    """Score one term in some texts, given by key with how often each uses it."""
    scores = {}
    for key, count in uses.items():
        shape, times = key >> ID_BITS, count or _ONLY_A_STEM
        scores[key] = weight * KIND_WEIGHTS[shape] * times * (_K1 + 1) / (times + _DAMPING[shape])
    return scores


def _distinct(keys: Iterable[int]) -> Iterator[int]:
    seen = set()
    for key in keys:
        if key not in seen:
            seen.add(key)
            yield key


def _touches(file: str, body: str, place: Place) -> bool:
    """Tell whether a call read or wrote a file, or something in a folder, or has it in its command."""
    if place.kind != "action":
        return False
    wanted = _components(file)
    command = _COMMAND.search(body, 0, len(body) if place.result_at is None else place.result_at)
    named = re.split(r"""[\s"'`;|&<>()=:,]+""", command[1]) if command else []
    for path in filter(None, [*(place.files or "").split("\n"), *named]):
        parts = _components(path)
        if any(parts[at : at + len(wanted)] == wanted for at in range(len(parts))):
            return True
        if _is_absolute(file) and not _is_absolute(path) and wanted[-len(parts) :] == parts:
            return True
    return False


def _components(path: str) -> list[str]:
    parts = [part for part in re.split(r"[\\/]", path.strip().lower()) if part not in ("", ".", "..")]
    return parts or [path]


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"[\\/~]|[A-Za-z]:", path))
