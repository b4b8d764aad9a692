"""Turn any text into full-text expressions. Only quoted runs of letters and digits ever reach SQLite."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from akasha_session.search.language import STOP_WORDS, forms, is_hash, root
from akasha_session.search.periods import Period, periods_in
from akasha_session.search.spotting import fold, one_line
from akasha_session.search.terms import identifier_parts, is_cjk, spell_out

_LONGEST_QUERY = 10_000  # characters; the rest is not read
_MOST_WORDS = 200
_MOST_COMPOUNDS = 8
_LONGEST_PHRASE = 32  # terms; the rest of it is checked on the text itself

# Python may not know the newest ideographs as letters.
_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f\U00020000-\U0003fffd])+")
_SHORT_HASH_LENGTHS = range(7, 13)
_VERSION = re.compile(r"v?(\d+(?: \d+)+.*)", re.ASCII)  # as tokens
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')


class Term(NamedTuple):
    """One thing that a text can match."""

    expression: str
    word: str = ""  # empty for a phrase
    roots: tuple[str, ...] = ()  # how it starts in a folded text
    parts: tuple[str, ...] = ()  # the words of a phrase
    cjk: bool = False
    prefix: bool = False  # stands for every pair that starts with a character, so is slow to look up


class Query(NamedTuple):
    """A parsed query."""

    terms: list[Term]
    required: list[str]  # the quoted phrases, each one line in lower case
    required_expression: str  # matches at least the texts that hold them all
    literal: str  # the whole query, as one line in lower case
    whole: Term | None  # the whole query as a phrase, if it is more than one plain word
    periods: list[Period]


def parse_query(text: str) -> Query:
    """Read a query; one with no letter or digit has no terms."""
    text = text[:_LONGEST_QUERY]
    quoted = [phrase for phrase in _QUOTED.findall(text) if phrase.strip()]
    required = [_phrase(tokens) for tokens in map(_tokens, quoted) if tokens][:_MOST_COMPOUNDS]
    compounds = [_phrase(tokens) for tokens in map(_tokens, text.split()) if _is_compound(tokens)]
    tokens = _tokens(text)
    whole = _phrase(tokens) if _is_compound(tokens) or any(map(identifier_parts, tokens[:1])) else None
    terms: dict[str, Term] = {}
    for term in [*_word_terms(tokens), *required, *compounds[:_MOST_COMPOUNDS], *filter(None, [whole])]:
        terms.setdefault(term.expression, term)
    return Query(
        terms=list(terms.values()),
        required=[one_line(phrase).lower() for phrase in dict.fromkeys(quoted)],
        required_expression=" AND ".join(f"({term.expression})" for term in required),
        literal=one_line(text).lower(),
        whole=whole and terms[whole.expression],
        periods=list(periods_in(text)),
    )


def _tokens(text: str) -> list[str]:
    return _WORD.findall(spell_out(text))


def _is_compound(tokens: list[str]) -> bool:
    return len(list(_words(tokens))) > 1


def _words(tokens: list[str]) -> Iterator[str]:
    return (token for before, token in pairwise(["", *tokens]) if not _closes_run(before, token))


def _closes_run(before: str, token: str) -> bool:
    return token == before[1:] and is_cjk(token[0])


def _is_lone_cjk(token: str) -> bool:
    return len(token) == 1 and is_cjk(token)


def _phrase(tokens: list[str]) -> Term:
    tokens = tokens[:_LONGEST_PHRASE]
    # In the text, the run of CJK that ends the phrase may go on: its last character then starts a pair.
    if len(tokens) > 1 and _closes_run(*tokens[-2:]):
        tokens.pop()
    parts = tuple(map(_lower, tokens))
    phrase, star = " ".join(parts), "*" * _is_lone_cjk(parts[-1])
    spellings = [version[1], f"v{version[1]}"] if (version := _VERSION.fullmatch(phrase)) else [phrase]
    expression = " OR ".join(f'"{spelling}"{star}' for spelling in spellings)
    return Term(expression, parts=parts, cjk=is_cjk(parts[0][0]))


def _word_terms(tokens: list[str]) -> Iterator[Term]:
    words = [_lower(part) for word in _words(tokens) for part in (word, *identifier_parts(word))]
    telling = [word for word in words if word not in STOP_WORDS] or words
    # People write "road map" for "roadmap", so each of two neighbours also matches them joined.
    joined: dict[str, list[str]] = {word: [] for word in list(dict.fromkeys(telling))[:_MOST_WORDS]}
    for pair in dict.fromkeys(pairwise(map(_lower, tokens))):
        if (both := "".join(pair)).isascii() and both.isalpha() and both not in joined:
            for word in joined.keys() & pair:
                joined[word].append(both)
    for word, compounds in joined.items():
        if _is_lone_cjk(word):
            yield Term(f'"{word}"*', word, (word,), cjk=True, prefix=True)
        else:
            spellings = [*forms(word), *compounds[:2]]
            roots = tuple(dict.fromkeys(root(fold(spelling)) for spelling in spellings))
            yield Term(
                " OR ".join(f'"{spelling}"' for spelling in spellings), word, roots, cjk=is_cjk(word[0])
            )
        if is_hash(word):
            yield _hash_term(word)


def _hash_term(word: str) -> Term:
    """Match a hash at other lengths too, as git and docker cut them short."""
    shorter = [word[:length] for length in _SHORT_HASH_LENGTHS if length < len(word)]
    expression = " OR ".join([f'"{word}"*', *(f'"{start}"' for start in shorter)])
    return Term(expression, word, (word, *shorter))


def _lower(word: str) -> str:
    """Leave other alphabets to SQLite, whose idea of their case may differ from Python's."""
    return word.lower() if word.isascii() else word
