"""Spell a text so that SQLite's word tokenizer finds CJK words and the parts of identifiers.

A row of the index is deleted by spelling its text again, so any change here needs a new index format.
For the same reason characters are chosen by fixed ranges, never by Python's Unicode version.
"""

import re
import unicodedata
from array import array
from functools import cache, lru_cache

# Han of every plane, kana, bopomofo and Hangul, without their punctuation.
_CJK = (
    "\u1100-\u11ff\u3005-\u3007\u3021-\u3029\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
    "\u3105-\u312f\u31a0-\u31bf\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7fb\uf900-\ufaff"
    "\U00020000-\U0003fffd"
)
# Radicals, voicing marks, loose jamo, ligatures, and full-width and half-width letters.
_VARIANTS = (
    "\u2f00-\u2fd5\u3099\u309a\u3131-\u318e\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uffdc"
)
# SQLite takes emoji that are newer than its tables for letters, which would glue them to words.
_EMOJI = "\U0001f000-\U0001faff"
_CJK_RANGES = tuple(zip(_CJK[::3], _CJK[2::3], strict=True))
_LONGEST_IDENTIFIER = 80  # anything longer is encoded data

# Byte tables spare most texts a regular expression over every character, which is many times slower.
_PLAIN_BYTES = bytes([*range(0xE1), 0xE2])  # UTF-8 of alphabets, dashes, quotes and arrows
_SHAPES = bytes(
    ord("A" if 65 <= byte <= 90 else "a" if 97 <= byte <= 122 or 48 <= byte <= 57 else " ")
    for byte in range(256)
)
_FROM_FIRST_HUMP = re.compile(rb"A(?:(?<=aA)|Aaa)[aA]*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")


def index_terms(body: str) -> str:
    """Return what the full-text table holds for a text.

    A run of CJK becomes its overlapping pairs and then its last character, so each character starts a term.
    The parts of camelCase words follow the text, which leaves its phrases whole.
    """
    plain = body.isascii() or not body.encode(errors="replace").translate(None, _PLAIN_BYTES)
    terms = [body if plain else spell_out(body)]
    shape = body.encode("ascii", "replace").translate(_SHAPES)
    for hump in _FROM_FIRST_HUMP.finditer(shape):
        start, end = shape.rfind(b" ", 0, hump.start()) + 1, hump.end()
        if end - start <= _LONGEST_IDENTIFIER:
            terms += identifier_parts(body[start:end])
    return " ".join(terms)


def spell_out(text: str) -> str:
    """Return the text with its CJK in pairs, variant letters in their usual form, and no emoji."""
    if text.isascii():
        return text
    pieces = _runs(_CJK + _VARIANTS + _EMOJI).split(text)
    runs = "\n".join(pieces[1::2])
    if _runs(_VARIANTS + _EMOJI).search(runs) or not unicodedata.is_normalized("NFKC", runs):
        pieces[1::2] = unicodedata.normalize("NFKC", _runs(_EMOJI).sub(" ", runs)).split("\n")
        pieces = _runs(_CJK).split("".join(pieces))
        runs = "\n".join(pieces[1::2])
    pieces[1::2] = _pairs(runs)
    return " ".join(pieces)


def is_cjk(character: str) -> bool:
    """Tell whether a character is indexed in pairs."""
    return not character.isascii() and any(first <= character <= last for first, last in _CJK_RANGES)


@lru_cache(maxsize=4096)
def identifier_parts(word: str) -> tuple[str, ...]:
    """Split a camelCase word: `parseHTTPHeader` gives parse, HTTP and Header. Other words give nothing."""
    parts = _HUMP.split(word)
    return tuple(parts) if len(parts) > 1 and len(word) <= _LONGEST_IDENTIFIER else ()


@cache
def _runs(characters: str) -> re.Pattern[str]:
    """Compile on first use, as it takes milliseconds. Unlike `+`, this form lets the engine skip ahead."""
    return re.compile(f"([{characters}][{characters}]*)")


def _pairs(lines: str) -> list[str]:
    """Turn each line `abc` into `ab bc c`, by copying slices rather than looping over characters."""
    if not lines:
        return []
    codes = array("I", f"\n{lines}\n".encode("utf-32-le"))
    triples = array("I", " ".encode("utf-32-le")) * (3 * len(codes) - 3)
    triples[0::3], triples[1::3] = codes[:-1], codes[1:]
    return [line[2:] for line in triples.tobytes().decode("utf-32-le").split("\n")[1::2]]
