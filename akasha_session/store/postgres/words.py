"""The full-text index, in GIN.

A row holds a text's stemmed words in order. GIN has each of them behind a tag for its scope, so a tenant's
words lie together and a search reads nobody else's. Phrases and counts are read off the row, which unlike a
`tsvector` has no limit on positions.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from zlib import crc32

from akasha_session.names import hashed_name
from akasha_session.search.terms import english_stem
from akasha_session.store.reader import Connection, stored
from akasha_session.store.words import STEM_MARK, NewText, Term, TextFilter, Words, key_of, text_of

_WORD = re.compile("[0-9A-Za-z\x80-\U0010ffff]+")
_LONGEST_WORD = 64  # characters; with the words of a row, this keeps within the megabyte of a tsvector
_WORDS_A_ROW = 2048
_OVERLAP = 32  # words that a long text's rows share, so that any phrase is whole in one
_TAG = "@"
_BODIES_AT_ONCE = 64
_FILTERED_AT_ONCE = 512

#: How often each text, by its key, uses something.
Uses = dict[int, int]


class GinWords(Words):
    """A spelling is looked up once, and the many questions of a search are answered from that."""

    def __init__(self, db: Connection) -> None:
        super().__init__(db)
        self._turn_to(None)

    def add(self, texts: Sequence[NewText]) -> None:
        rows = []
        for text, scope, (shape, said, stems) in texts:
            words = list(map(_indexed, _WORD.findall(f"{said} {stems}")))
            for start in range(0, max(1, len(words) - _OVERLAP), _WORDS_A_ROW - _OVERLAP):
                rows.append((text, key_of(text, shape), _tag(scope), _spaced(words[start:][:_WORDS_A_ROW])))
        if rows:
            self.db.execute(
                "INSERT INTO words SELECT * FROM unnest(?::bigint[], ?::bigint[], ?::text[], ?::text[])",
                list(map(list, zip(*rows, strict=True))),
            )
        self._turn_to(None)

    def remove(self, texts: Collection[int]) -> None:
        self.db.execute("DELETE FROM words WHERE text = ANY (?::bigint[])", [_array(texts)])
        self._turn_to(None)

    def keys(self, texts: Collection[int]) -> list[int]:
        sql = "SELECT DISTINCT key, scope FROM words WHERE text = ANY (?::bigint[])"
        tags: dict[int, str] = dict(self.db.execute(sql, [_array(texts)]).fetchall())
        self._in_scope.update(key for key, tag in tags.items() if tag in self._tags)
        return list(tags)

    def count(self, terms: Sequence[Term], scope: str | None, most: int | None = None) -> list[int]:
        counts = map(len, self._holding(terms, scope))
        return [count if most is None else min(count, most) for count in counts]

    def holders(self, terms: Sequence[Term], which: TextFilter, limit: int | None = None) -> list[int]:
        first, *others = sorted(self._holding(terms, which.sessions.scope), key=len)
        keys = sorted(filter(which.keys().__contains__, set(first).intersection(*others)))
        return (self._passing(keys, which, limit) if which.narrows() else keys)[:limit]

    def uses(self, terms: Sequence[Term], keys: Collection[int]) -> list[Uses]:
        among = set(keys)
        if not among:
            return [{} for _ in terms]
        found = self._holding(terms, self._scope if among <= self._in_scope else None, among)
        return [{key: uses[key] for key in among.intersection(uses)} for uses in found]

    def bodies(self, texts: Collection[int]) -> Iterator[tuple[int, str]]:
        wanted = list(texts)
        for start in range(0, len(wanted), _BODIES_AT_ONCE):
            yield from super().bodies(wanted[start : start + _BODIES_AT_ONCE])

    def _turn_to(self, scope: str | None) -> None:
        """Drop what was looked up, which holds for one scope and one state of the index."""
        self._scope, self._tags = scope, [] if scope is None else [_tag(stored(scope))]
        self._spellings: dict[str, Uses] = {}
        self._in_scope: set[int] = set()
        self._passes: dict[TextFilter, dict[int, bool]] = {}

    def _holding(self, terms: Sequence[Term], scope: str | None, among: set[int] | None = None) -> list[Uses]:
        """Find each term's texts in a scope. Those that are not `among` some keys may be left out."""
        if scope != self._scope:
            self._turn_to(scope)
        pairs = [pair for term in terms if term.near for pair in term.spellings]
        plain = [spelling for term in terms if not term.near for spelling in _distinct(term)]
        self._look_up({*plain, *(word for pair in pairs for word in pair.split())} - self._spellings.keys())
        near = self._near(pairs, among) if pairs else {}
        return [
            _summed([(near if term.near else self._spellings)[spelling] for spelling in _distinct(term)])
            for term in terms
        ]

    def _look_up(self, spellings: Collection[str]) -> None:
        if not spellings:
            return
        if not self._tags:
            self._tags = [_tag(scope) for (scope,) in self.db.execute("SELECT DISTINCT scope FROM sessions")]
        queries, needles = zip(*map(_query, spellings), strict=True)
        rows = self.db.execute(
            f"""SELECT found.* FROM unnest(?::text[], ?::text[]) WITH ORDINALITY AS q (query, needle, number)
                CROSS JOIN LATERAL (
                    SELECT array_agg(key), array_agg(
                        (octet_length(said) - octet_length(replace(said, needle, ''))) / octet_length(needle))
                    FROM unnest(?::text[]) AS tag CROSS JOIN words
                    WHERE lexemes(scope, said) @@ replace(query, '{_TAG}', tag)::tsquery) AS found
                ORDER BY number""",
            [list(queries), list(needles), self._tags],
        )
        for spelling, (keys, counts) in zip(spellings, rows.fetchall(), strict=True):
            uses: Uses = {}
            for key, count in zip(keys or (), counts or (), strict=True):
                if count:  # else it has a phrase's words, but not in a row
                    uses[key] = uses.get(key, 0) + count
            self._spellings[spelling] = dict.fromkeys(uses, 0) if spelling[0] == STEM_MARK else uses
            self._in_scope.update(uses)

    def _near(self, pairs: list[str], among: set[int] | None) -> dict[str, Uses]:
        """Find the texts in which each pair of words stands with at most one word between."""
        patterns, tries = [], []
        for number, (first, second) in enumerate(map(str.split, pairs)):
            both = self._spellings[first].keys() & self._spellings[second].keys()
            tries += [(number + 1, text_of(key)) for key in (both if among is None else both & among)]
            first, second = _indexed(first), _indexed(second)
            patterns.append(f" {first} ( [^ ]+ )? {second} | {second} ( [^ ]+ )? {first} ")
        found: dict[str, Uses] = {pair: {} for pair in pairs}
        if tries:
            for number, key in self.db.execute(
                """SELECT number, key FROM unnest(?::int[], ?::bigint[]) AS try (number, text)
                   JOIN words USING (text) WHERE said ~ (?::text[])[number]""",
                [*map(_array, zip(*tries, strict=True)), patterns],
            ).fetchall():
                found[pairs[number - 1]][key] = 1
        return found

    def _passing(self, keys: list[int], which: TextFilter, enough: int | None) -> list[int]:
        where, values = which.sql()
        sql = f"""SELECT array_agg(g.text) FROM unnest(?::bigint[]) AS wanted
                  JOIN segments g ON g.text = wanted JOIN sessions s ON s.key = g.session WHERE {where}"""
        passes, passed = self._passes.setdefault(which, {}), list[int]()
        while keys and (enough is None or len(passed) < enough):
            size = len(keys) if enough is None else max(_FILTERED_AT_ONCE, len(passes))
            batch, keys = keys[:size], keys[size:]
            if unknown := {text_of(key): key for key in batch if key not in passes}:
                [(texts,)] = self.db.execute(sql, [_array(unknown), *values])
                passes |= dict.fromkeys(unknown.values(), False)
                passes |= {unknown[text]: True for text in texts or ()}
            passed += filter(passes.get, batch)
        return passed


@lru_cache(maxsize=1 << 16)
def _indexed(word: str) -> str:
    # Only the case of ASCII is left to the store.
    word = english_stem(word.encode().lower().decode())
    return word if len(word) <= _LONGEST_WORD else f"{word[: _LONGEST_WORD - 8]}{crc32(word.encode()):08x}"


def _distinct(term: Term) -> list[str]:
    """Leave out the spellings that the start of a word covers, as each use would count twice."""
    starts = tuple(spelling[:-1] for spelling in term.spellings if spelling.endswith("*"))
    return [each for each in term.spellings if each.endswith("*") or not each.startswith(starts)]


def _query(spelling: str) -> tuple[str, str]:
    """Write the `tsquery` for a spelling's words, which hold no sign, and what a row has at each use."""
    words = list(map(_indexed, spelling.removesuffix("*").split()))
    query = " & ".join(f"'{_TAG}{word}'" for word in words)
    return (f"{query}:*", _spaced(words)[:-1]) if spelling.endswith("*") else (query, _spaced(words))


def _spaced(words: list[str]) -> str:
    """Give each word a space of its own on either side, so that two uses in a row count as two."""
    return f" {'  '.join(words)} "


def _summed(parts: list[Uses]) -> Uses:
    total, *others = sorted(parts, key=len, reverse=True)
    for uses in filter(None, others):
        total = total | {key: total.get(key, 0) + count for key, count in uses.items()}
    return total


@lru_cache(maxsize=1 << 12)
def _tag(scope: str) -> str:
    return hashed_name(scope)[:12]


def _array(numbers: Iterable[int]) -> str:
    """Write an array by hand, which is several times quicker than the driver's way for any list."""
    return f"{{{','.join(map(str, numbers))}}}"
