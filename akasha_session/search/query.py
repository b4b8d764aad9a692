"""Turn any text into terms. No word or sign in it is an operator, and only words ever reach a store."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from akasha_session.search.periods import Period, dates_in
from akasha_session.search.terms import (
    fold,
    foreign_stems,
    identifier_parts,
    is_spelled,
    is_unspaced,
    words_of,
    written_words,
)
from akasha_session.store.words import Term

_LONGEST_QUERY = 10_000  # characters; the rest is not read
_MOST_WORDS = 200
_LONGEST_PROMPT, _MOST_PROMPT_WORDS = 1_000, 32
# Tickets share the comments and headings of their template, whatever they are about.
_TEMPLATE = re.compile(r"<!--.*?(?:-->|\Z)|(?<=\n)##+ [^\n]*", re.DOTALL)
_NO_QUOTES = str.maketrans('"“”', "   ")
_MOST_QUOTES = 8
_MOST_PARTS = 24
_LONGEST_PHRASE = 32  # words; the rest of it is checked on the text itself
_SHORTEST_START = 5
_SHORT_HASH_LENGTHS = range(7, 13)
_VERSION = re.compile(r"v?(\d+(?: \d+)+.*)", re.ASCII)  # as words
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')
_SIGNED = re.compile(r"[a-z]+[+#]+|(?:\.|--?)[a-z]+", re.IGNORECASE)
_AROUND_A_WORD = "\"'“”‘’`()[]{}<>,;:?!，。？！"
_CONTRACTION = re.compile(r"(?:n['’]t|['’](?:s|d|m|ll|re|ve))\b", re.IGNORECASE)

# Words that frame a question rather than say what it is about; the Chinese ones as they are indexed.
_STOP_WORDS = """
    a about across after all also am an and any are as at be because been before being besides between both
    but by ca can could did do does doing during each ever for from had has have having he her here hers him
    his how i if in into is it its just likely many may me mention mentioned might much must my of on or other
    our ours out over please really recently said say shall she should so some still such tell than that the
    their theirs them then there these they this those through to told up us very was we were what when where
    whether which while who whom whose why will with wo would yet you your yours
    的 了 是 在 和 与 把 被 吗 呢 吧 我 你 什么 为什 怎么 如何 哪个 哪些 哪里 我们 你们 这个 那个
    一个 是否 是什 他们 它们 这些 那些 这样 这种 这是 一些 一下 可以 可能 应该 如果 因为 由于 所以 因此 但是
    或者 以及 而且 然后 已经 就是 还是 不是 关于 对于 通过
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_STEERING_WORDS = """
    again ahead another approach better continue detail different done explain fine fix go good great keep let
    look looks more next no not now ok okay once one perfect proceed rest retry right same sense sounds step
    sure thank thanks time try way work worked working works wrong yes
    继续 好的 谢谢 再试 试一 一次 换一 一种 方法 方式 解释 一遍 没问 就这 样做 下一 一步
"""
_STEERING = frozenset(_STEERING_WORDS.split())
_FRAME = re.compile(r"\b(?:what|which) (?:kind|type|sort)s? of\b", re.IGNORECASE)
# A stemmer joins "decide" and "decided", but not "choose" and "chose".
_IRREGULAR = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten,
    fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, leave left, lose lost,
    make made, mean meant, meet met, override overrode overridden, overwrite overwrote overwritten, pay paid,
    person people, rebuild rebuilt, rewrite rewrote rewritten, run ran, see saw seen, sell sold,
    send sent, show shown, sleep slept, speak spoke spoken, spend spent, stick stuck, take took taken,
    teach taught, think thought, throw threw thrown, understand understood, win won, write wrote written
"""
_FAMILIES = {form: family for family in map(str.split, _IRREGULAR.split(",")) for form in family}


class Query(NamedTuple):
    """A parsed query."""

    words: dict[str, Term]  # what it is about, in order, each by its folded spelling
    parts: dict[str, Term]  # what stands between its spaces, as typed; a text with all has the whole query
    signed: list[str]  # those parts, such as C++, .NET and --force, that are another word without their signs
    quotes: list[str]  # as literals
    required: list[Term]  # a text that has the quotes has these
    literal: str  # all of it
    whole: Term | None  # all of it as a phrase, unless it is one plain word or has quotes
    periods: list[Period]


def parse_query(text: str) -> Query:
    """Read a query; one with no letter or digit has no words."""
    text = text[:_LONGEST_QUERY]
    if "\x1b" in text:
        from akasha_session.redaction.text import without_escapes  # slow to load

        text = without_escapes(text)
    quotes = list(dict.fromkeys(quote for quote in _QUOTED.findall(text) if quote.strip()))
    rest, dates = dates_in(text)
    rest = _CONTRACTION.sub("", _FRAME.sub(" ", rest))
    if quotes or all(word.lower() in STOP_WORDS for word in words_of(rest)):
        rest = text if dates or not words_of(rest) else rest
    words = dict(islice(_word_terms(rest), _MOST_WORDS))
    parts = dict(islice(_parts(rest, words), _MOST_PARTS))
    for quote in quotes[:_MOST_QUOTES]:  # it may have only stop words
        words |= islice(_word_terms(quote), 1)
    # A text may also speak of a date. Its numbers alone would match anything.
    spoken = {date.text: term for date in dates if date.is_fixed and (term := phrase(date.text))}
    is_plain = len(words) == 1 and text.strip().isalpha() and len(words_of(text)) <= 2
    return Query(
        words=words | spoken,
        parts=parts,
        signed=list(filter(_SIGNED.fullmatch, parts)),
        quotes=[literal_of(quote) for quote in quotes],
        required=list(filter(None, map(phrase, quotes[:_MOST_QUOTES]))),
        literal=literal_of(text),
        whole=None if is_plain or quotes else phrase(text),
        periods=[period for date in dates for period in date.periods],
    )


def parse_prompt(text: str) -> Query:
    """Read what a user said to a model as a query. One that only steers the model has no words."""
    own = _TEMPLATE.sub("", text[: 4 * _LONGEST_PROMPT])
    query = parse_query(own[:_LONGEST_PROMPT].translate(_NO_QUOTES))
    words = dict(islice(query.words.items(), _MOST_PROMPT_WORDS))
    telling = [word for word in words if word not in STOP_WORDS and word not in _STEERING]
    says_enough = sum(0.4 if is_unspaced(word[0]) else 1 for word in telling) >= 2
    return Query(words if says_enough else {}, {}, [], [], [], query.literal, None, query.periods)


def literal_of(text: str) -> str:
    """Put a text on one line, in lower case and one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def phrase(text: str) -> Term | None:
    """Make the term for all the words of a text in a row."""
    spellings: list[str] = []
    for variant in _in_both_scripts(text[: 20 * _LONGEST_PHRASE]):
        words = [word.lower() for word in words_of(variant)]
        words = words[
            : _LONGEST_PHRASE if len(text) <= 20 * _LONGEST_PHRASE else min(_LONGEST_PHRASE, len(words) - 1)
        ]
        # In a text, the unspaced run that ends the phrase may go on: its last character then starts a pair.
        if len(words) > 1 and _closes_run(*words[-2:]):
            words.pop()
        if not words:
            return None
        spelling = " ".join(words) + "*" * _is_lone(words[-1])
        spellings += (
            [version[1], f"v{version[1]}"] if (version := _VERSION.fullmatch(spelling)) else [spelling]
        )
    return _term(spellings)


def near(first: str, second: str) -> Term | None:
    """Make the term for two of a query's words close together. Pairs of an unspaced script overlap anyway."""
    if " " in first + second or is_unspaced(first[0]) or is_unspaced(second[0]):
        return None
    return Term((f"{first} {second}",), near=True) if (first + second).isalnum() else None


def any_of(terms: Iterable[Term]) -> Term:
    return _term(spelling for term in terms for spelling in term.spellings)


def _parts(text: str, words: dict[str, Term]) -> Iterator[tuple[str, Term]]:
    for chunk in dict.fromkeys(
        chunk.rstrip(f".{_AROUND_A_WORD}").lstrip(_AROUND_A_WORD) for chunk in text.split()
    ):
        inside = words_of(chunk)
        if len(inside) == 1 and (term := words.get(inside[0].lower())):
            apart = phrase(" ".join(identifier_parts(inside[0])))
            yield chunk, any_of([term, apart]) if apart else term
        elif len(inside) > 1 and (term := phrase(chunk)):
            joined = "".join(inside).lower()
            yield chunk, _term([*term.spellings, joined]) if joined.isascii() and joined.isalpha() else term


def _word_terms(text: str) -> Iterator[tuple[str, Term]]:
    variants = [words_of(variant) for variant in _in_both_scripts(text)]
    # Each word, as it is written in each script.
    aligned = zip(
        *(list(_units(variant)) for variant in variants if len(variant) == len(variants[0])), strict=False
    )
    found: dict[str, tuple[str, ...]] = {}
    for word, *others in aligned:
        found.setdefault(word.lower(), tuple(other.lower() for other in others))
        found |= {part.lower(): () for part in identifier_parts(word) if part.lower() not in found}
    telling = [word for word, others in found.items() if STOP_WORDS.isdisjoint((word, *others))] or list(
        found
    )
    written = {fold(word).lower(): word for word in written_words(text)}
    # People write "road map" for "roadmap", so each of two neighbours also matches them joined.
    joined: dict[str, list[str]] = {word: [] for word in telling}
    for pair in dict.fromkeys(pairwise(word.lower() for word in variants[0])):
        if (both := "".join(pair)).isascii() and both.isalpha() and both not in found:
            for word in joined.keys() & pair:
                joined[word].append(both)
    for word in telling:
        if is_unspaced(word[0]):
            yield word, _term(spelling + "*" * _is_lone(word) for spelling in (word, *found[word]))
        else:
            stems = foreign_stems(written.get(word, word))
            # Tool output has no stems. Beyond Latin letters, a long stem is safe to take as a word's start.
            starts = [
                f"{stem[1:]}*" for stem in stems if len(stem) > _SHORTEST_START and not stem[1].isascii()
            ]
            yield word, _term([*_forms(word), *joined[word][:2], *sorted(starts, key=len)[:1], *stems])


def _units(words: list[str]) -> Iterator[str]:
    """Drop what only closes an unspaced run. Where letters are sounds, two pairs in a row make one unit."""
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if _closes_run(before, word):
            continue
        if not (is_spelled(word[0]) and len(word) == 2):
            yield word
        elif len(after) == 2 and after[0] == word[1]:
            yield f"{word} {after}"
        elif before[1:] != word[0]:
            yield word


def _forms(word: str) -> list[str]:
    """Give a word and its irregular forms; or a hash at other lengths, as git and docker cut them short."""
    if len(word) >= 7 and not word.strip("0123456789abcdef") and not word.isdigit() and not word.isalpha():
        return [f"{word}*", *(word[:length] for length in _SHORT_HASH_LENGTHS if length < len(word))]
    bases = (word, word.removesuffix("s"), word.removesuffix("ing"), word.removesuffix("ing") + "e")
    family = next((_FAMILIES[base] for base in bases if base in _FAMILIES), [])
    return [word, *family]


def _in_both_scripts(text: str) -> list[str]:
    """Give a text and, if it has Han characters, its simplified and traditional Chinese spellings."""
    if text.isascii() or not any("\u3400" <= character <= "\u9fff" for character in text):
        return [text]
    plain = text.encode(errors="replace").decode().replace("\0", " ")
    simplified = _converter("t2s").convert(plain)
    # In two steps, since the converter that does both takes three times as long to load.
    traditional = _converter("t2tw").convert(_converter("s2t").convert(simplified))
    return list(dict.fromkeys([plain, simplified, traditional]))


@cache
def _converter(direction: str) -> Any:
    from opencc import OpenCC

    return OpenCC(direction)


def _term(spellings: Iterable[str]) -> Term:
    return Term(tuple(dict.fromkeys(spellings)))


def _closes_run(before: str, word: str) -> bool:
    return word == before[1:] and is_unspaced(word[0])


def _is_lone(word: str) -> bool:
    """Tell whether a word is one character of an unspaced script, and so stands for every pair it starts."""
    return len(word) == 1 and is_unspaced(word)
