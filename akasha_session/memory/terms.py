"""Spell a text so that SQLite's word tokenizer finds CJK words and the parts of identifiers.

A row of the index is deleted by spelling its text again, so any change here needs a new index format.
For the same reason characters are chosen by fixed ranges, never by Python's Unicode version.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from operator import add

# Han of every plane, kana, bopomofo and Hangul, without their punctuation.
CJK = (
    "\u1100-\u11ff\u3005-\u3007\u3021-\u3029\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
    "\u3105-\u312f\u31a0-\u31bf\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7fb\uf900-\ufaff"
    "\U00020000-\U0003fffd"
)
# Radicals, voicing marks, loose jamo, ligatures, and full-width and half-width letters.
_VARIANTS = (
    "\u2f00-\u2fd5\u3099\u309a\u3131-\u318e\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uffdc"
)
# SQLite takes symbols that are newer than its tables for letters, which would glue them to words.
_SYMBOLS = "\u20ba-\u20cf\u23f4-\u23ff\U0001f000-\U0001faff"
_LONGEST_IDENTIFIER = 80  # anything longer is encoded data

# Finding a byte pattern in a text's shape is many times faster than a regular expression over the text.
_SHAPES = bytes(
    ord("A" if 65 <= byte <= 90 else "a" if 97 <= byte <= 122 or 48 <= byte <= 57 else " ")
    for byte in range(256)
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")


def index_terms(body: str) -> str:
    """Return what the full-text table holds for a text.

    A run of CJK becomes its overlapping pairs and then its last character, so each character starts a term.
    The parts of camelCase words follow the text, which leaves its phrases whole.
    """
    text = spell_out(body)
    shape = text.encode("ascii", "replace").translate(_SHAPES)
    starts = sorted({*_words_with(b"aA", shape), *_words_with(b"AAaa", shape)})
    return " ".join([text, *(_spaced_parts(text[start:end]) for start, end in starts)])


def spell_out(text: str) -> str:
    """Return the text with its CJK in pairs and variant letters in their usual form."""
    if text.isascii():
        return text
    return _special_runs().sub(_spell_run, text)


def usual_form(text: str) -> str:
    """Return the text with full-width, half-width and compatibility letters as they are indexed."""
    if text.isascii():
        return text
    return _special_runs().sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)


def identifier_parts(word: str) -> list[str]:
    """Split a camelCase word: `parseHTTPHeader` gives parse, HTTP and Header."""
    return _HUMP.split(word) if len(word) <= _LONGEST_IDENTIFIER else [word]


@cache
def cjk_runs() -> re.Pattern[str]:
    """Return the pattern of a run of CJK, as its one group. Compiling it takes milliseconds."""
    return re.compile(f"([{CJK}]+)")


@cache
def _special_runs() -> re.Pattern[str]:
    special = f"[{CJK}{_VARIANTS}{_SYMBOLS}]"
    return re.compile(f"{special}{special}*")  # unlike `+`, this lets the engine skip ahead to a match


def _spell_run(match: re.Match[str]) -> str:
    pieces = cjk_runs().split(unicodedata.normalize("NFKC", match[0]))
    pieces[1::2] = [" ".join(map(add, run, run[1:] + " ")) for run in pieces[1::2]]
    pieces[::2] = [other and re.sub(f"[{_SYMBOLS}]", " ", other) for other in pieces[::2]]
    return " ".join(pieces)


def _words_with(pattern: bytes, shape: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (at := shape.find(pattern, end)) >= 0:
        start, end = shape.rfind(b" ", 0, at) + 1, shape.find(b" ", at)
        if end < 0:
            end = len(shape)
        if end - start <= _LONGEST_IDENTIFIER:
            yield start, end


@lru_cache(maxsize=4096)
def _spaced_parts(word: str) -> str:
    parts = identifier_parts(word)
    return " ".join(parts) if len(parts) > 1 else ""
