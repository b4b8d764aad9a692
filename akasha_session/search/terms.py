"""Spell any text as plain words, which are the same for every store, and find the stems of words.

A store may delete a text by spelling it again, so any change to `index_words` needs a new index format. For
the same reason, what a character is comes from fixed ranges and Unicode 3.2, never from Python's own version.
"""

import re
import threading
import unicodedata
from array import array
from bisect import bisect
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import accumulate

from akasha_session._patterns import lazy
from akasha_session.store.words import MESSAGES, STEM_MARK, Wording, group_of, shape_of

# Scripts that put no spaces between words, or glue particles to them. Their punctuation is gone by the time
# that these ranges are applied. First Thai, Lao, Myanmar and Khmer; then Han, kana, bopomofo and Hangul.
_SPELLED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_CJK = "\u1100-\u11ff\u3005-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7fb\uf900-\ufaff\U00020000-\U0003fffd"
_UNSPACED = _SPELLED + _CJK
# Most of what is not ASCII is Han or one of these signs, and neither needs folding character by character.
_SIGNS = (
    "\x80-\xac\xae-\xbf\xd7-\xd7\xf7-\xf7\u2000-\u200b\u200e-\u2bff\u3000-\u3004\u3008-\u3020"
    "\uff01-\uff0f\uff1a-\uff20\U0001f000-\U0001faff"
)
_ASCII_OR_SIGN_BYTES = bytes([*range(0xC3), 0xE2])
# Accents, the vowel points of Hebrew and Arabic, joiners, soft hyphens and variation selectors.
_IGNORED = (
    "\xad-\xad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u05c4-\u05c7\u0640-\u0640\u064b-\u065f\u0670-\u0670"
    "\u200c-\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef"
)
# Where the characters that Unicode 3.2 lacks are letters.
_NEWER_LETTERS = "\u0180-\u1fff\u3005-\ud7ff\uf900-\ufaff\U00010000-\U0001cfff\U00020000-\U0003fffd"
_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i"}
)
_AS_EMOJI = 0xFE0F
_LONGEST_WORD = 80  # anything longer is encoded data

# A byte table spares each text a regular expression over every character, which is many times slower.
_SHAPES = bytes(
    ord("A" if 65 <= byte <= 90 else "a" if 97 <= byte <= 122 or 48 <= byte <= 57 else " ")
    for byte in range(256)
)
_FROM_FIRST_HUMP = re.compile(rb"A(?:(?<=aA)|Aaa)[aA]*")
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")
_WORD = re.compile("[^\0-/:-@\\[-`{-\x7f]+")

# Snowball's languages, by the first code point of their script. Every other one is written in Latin letters.
_SCRIPTS = {
    0x370: ("greek",),
    0x400: ("russian", "serbian"),
    0x530: ("armenian",),
    0x590: ("yiddish",),
    0x600: ("arabic", "persian"),
    0x900: ("hindi", "nepali"),
    0xB80: ("tamil",),
    0xC00: (),
}
_NOT_FOREIGN = ("english", "porter", "dutch_porter")
_SHORTEST_STEM = 3
_DIGIT = re.compile(r"\d")
_COMMONEST_ENGLISH = b" the , and , that , with , you , this , to , of , is , for ".split(b",")
_BYTES_A_COMMON_WORD = 120  # English prose has one in 30
_SAMPLE = 1_000  # bytes
_NEUTRAL_BYTES = b" \t\r\n,.:!?'\"*#%-0123456789\xe2" + bytes(range(0x80, 0xC3))
_LETTER_BYTES = bytes([*range(65, 91), *range(97, 123), *range(0xC3, 0xC9), 0xCC, 0xE1])  # Latin ones
_VOWEL_BYTES = b"aeiouyAEIOUY" + _LETTER_BYTES[52:]  # a third of the letters in any language; not so in ids
_VOWELS_SPARED = 4
_LETTERS_A_SIGN = 12  # code has more signs
_ALPHABETS = "\u0370-\u0bff"  # from Greek to Tamil
_NOT_ALPHABETS = bytes([*range(0xCD), *range(0xE1, 0x100)])  # all but the first bytes of those
_MOST_LATIN_BYTES = 1.6  # for each character; Vietnamese takes 1.4
_MOST_STEMMED = 20_000  # characters of a text
_HAN_PAGES = bytes(range(0x4E, 0xA0))  # the high bytes of its code points

# Each class of characters takes milliseconds to compile.
_BETWEEN_WORDS = lazy(f"([\0-\x7f{_SIGNS}]+)")
_UNSPACED_RUN = lazy(f"([{_UNSPACED}]+)")
_ALPHABET_RUN = lazy(f"[{_ALPHABETS}][{_ALPHABETS}]*")  # unlike `+`, this lets the engine skip ahead

_of_thread = threading.local()  # a stemmer has state


def wording(kind: str, body: str, encoded: bytes) -> Wording:
    """Work out how a text, also given in UTF-8, is indexed."""
    words = _foreign_words(body[:_MOST_STEMMED], encoded) if group_of(kind) == MESSAGES else None
    stems = " ".join(sorted(set[str]().union(*map(foreign_stems, words)))) if words else ""
    return Wording(shape_of(kind, len(encoded)), index_words(body), stems)


def index_words(body: str) -> str:
    """Spell a text for the index. The parts of camelCase words follow it, which leaves its phrases whole."""
    terms = [spell_out(body)]
    shape = body.encode("ascii", "replace").translate(_SHAPES)
    for hump in _FROM_FIRST_HUMP.finditer(shape):
        start, end = shape.rfind(b" ", 0, hump.start()) + 1, hump.end()
        if end - start <= _LONGEST_WORD:
            terms += identifier_parts(body[start:end])
    return " ".join(terms)


def spell_out(text: str) -> str:
    """Fold all that is not ASCII, and part the words of unspaced scripts.

    Nothing tells where those words end, so a run becomes its overlapping pairs and then its last character.
    """
    if text.isascii():
        return text
    if not text.encode(errors="replace").translate(None, _ASCII_OR_SIGN_BYTES) and "\xad" not in text:
        return _ascii(text)
    # Matching what lies between the words is quicker. The added signs make the text begin and end with that.
    pieces = _BETWEEN_WORDS.split(f"\n{text}\n".replace("\0", " "))[1:-1]
    runs = "\n".join(pieces[1::2])
    if not _is_all_han(runs):
        parts = _UNSPACED_RUN.split(fold(runs))
        parts[1::2] = _pairs("\n".join(parts[1::2]))
        pieces[1::2] = "".join(parts).split("\n")
    else:
        pieces[1::2] = _pairs(runs)
    pieces[0::2] = _ascii("\0".join(pieces[0::2])).split("\0")
    return "".join(pieces)[1:-1]


def fold(text: str) -> str:
    """Drop the case, accents and width of all that is not ASCII, and make its signs spaces."""
    return unicodedata.normalize("NFC", text.translate(_FOLDED))


def words_of(text: str) -> list[str]:
    """Split a text as the index does, keeping the case of ASCII."""
    return _WORD.findall(spell_out(text))


def written_words(text: str) -> list[str]:
    """List the words of spaced scripts in lower case, with their accents, which stemmers go by."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_WRITTEN)
    return _WORD.findall(text.lower())


def alphabet_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where the words in alphabets other than Latin stand."""
    return (word.span() for word in _ALPHABET_RUN.finditer(text))


def is_unspaced(character: str) -> bool:
    return character >= _UNSPACED[0] and _within(_UNSPACED, character)


def is_spelled(character: str) -> bool:
    """Tell whether a character of an unspaced script stands for a sound, and so says less than one of Han."""
    return _within(_SPELLED, character)


def is_in_word(character: str) -> bool:
    """Tell whether a character carries on a word of a spaced script."""
    return character.isalnum() if character.isascii() else _WRITTEN[ord(character)] != " "


def is_english(encoded: bytes) -> bool:
    """Tell whether a text in UTF-8 has enough of the commonest English words."""
    wanted = min(len(encoded), _SAMPLE) // _BYTES_A_COMMON_WORD + 1
    return any(count >= wanted for count in accumulate(map(encoded[:_SAMPLE].count, _COMMONEST_ENGLISH)))


@lru_cache(maxsize=4096)
def identifier_parts(word: str) -> tuple[str, ...]:
    """Split a camelCase word: `parseHTTPHeader` gives parse, HTTP and Header. Other words give nothing."""
    parts = HUMP.split(word)
    return tuple(parts) if len(parts) > 1 and len(word) <= _LONGEST_WORD else ()


def english_stem(word: str) -> str:
    """Give the stem by which a store knows a folded word in lower case."""
    return _stemmers(None)[0](word) if len(word) > 2 else word


@lru_cache(maxsize=1 << 15)
def foreign_stems(word: str) -> tuple[str, ...]:
    """Give a written word's marked stems in every language of its script, as a few words cannot tell which.

    Two forms of one word share a stem. English words are not indexed by these.
    """
    if not _SHORTEST_STEM <= len(word) <= _LONGEST_WORD or _DIGIT.search(word):
        return ()
    shortest = max(_SHORTEST_STEM, len(word) // 2)
    stems = [
        stem
        for stem in {word, *[stem(word) for stem in _stemmers(_script(word[0]))]}
        if len(stem) >= shortest
    ]
    spelled = " ".join(stems)
    return tuple(
        STEM_MARK + stem
        for stem in sorted({*_WORD.findall((spelled if spelled.isascii() else fold(spelled)).lower())})
    )


def _foreign_words(body: str, encoded: bytes) -> set[str]:
    """Pick the words that may not be English. Work for each word is slow, so English and code get none."""
    is_latin = len(encoded) < _MOST_LATIN_BYTES * len(body) or len(body) == _MOST_STEMMED
    if is_latin and not is_english(encoded) and _is_foreign_prose(prose := " ".join(body.split("```")[::2])):
        return set(written_words(prose))
    if body.isascii() or not encoded.translate(None, _NOT_ALPHABETS):
        return set()
    return set(written_words(" ".join(_ALPHABET_RUN.findall(body))))


def _is_foreign_prose(text: str) -> bool:
    """Tell whether a text has the few signs and many vowels of prose in Latin letters, and is not English."""
    encoded = text.encode(errors="replace")
    telling = encoded.translate(None, _NEUTRAL_BYTES)
    signs, others = (len(telling.translate(None, letters)) for letters in (_LETTER_BYTES, _VOWEL_BYTES))
    has_vowels = 3 * (len(telling) - others + _VOWELS_SPARED) >= len(telling) - signs
    return _LETTERS_A_SIGN * signs < len(telling) and has_vowels and not is_english(encoded)


@cache
def _script(character: str) -> int:
    starts = [0, *_SCRIPTS]
    return 0 if "\u1e00" <= character <= "\u1eff" else starts[bisect(starts, ord(character)) - 1]


def _stemmers(script: int | None) -> list[Callable[[str], str]]:
    """Give this thread's stemmers for the languages of a script, or with None the English one."""
    made: dict[int | None, list[Callable[[str], str]]] = vars(_of_thread).setdefault("stemmers", {})
    if script not in made:
        import Stemmer

        not_latin = {name for names in _SCRIPTS.values() for name in names} - {
            "serbian"
        }  # it has two scripts
        latin = set(Stemmer.algorithms()).difference(not_latin, _NOT_FOREIGN)
        names = ["porter"] if script is None else _SCRIPTS.get(script, latin)
        made[script] = [Stemmer.Stemmer(name, 0).stemWord for name in Stemmer.algorithms() if name in names]
    return made[script]


def _within(ranges: str, character: str) -> bool:
    return bisect(_bounds(ranges), ord(character)) % 2 == 1


@cache
def _bounds(ranges: str) -> list[int]:
    """List where each of some ranges, which do not overlap, begins and is over."""
    return sorted([*map(ord, ranges[::3]), *(ord(last) + 1 for last in ranges[2::3])])


class _Folded(dict[int, str]):
    """What each character becomes in the index, worked out when it is first met."""

    def __missing__(self, code: int) -> str:
        character, unicode = chr(code), unicodedata.ucd_3_2_0
        category = unicode.category(character)
        if character.isascii() or "\u4e00" <= character <= "\u9fff":
            folded = character
        elif _within(_IGNORED, character):
            folded = ""
        elif _within(_SIGNS, character):
            folded = " "
        elif category == "Cn":
            folded = character if _within(_NEWER_LETTERS, character) else " "
        elif category == "Nd":
            folded = str(unicode.digit(character))
        elif category[0] in "LM" or category == "Nl" or "\u2f00" <= character <= "\u2fd5":  # or is a radical
            parts = unicode.normalize("NFKD", character).casefold().translate(_PLAIN_LETTERS)
            kept = "".join(part for part in parts if not _within(_IGNORED, part))
            folded = unicode.normalize("NFC", kept)
        else:
            folded = " "
        self[code] = folded
        return folded


class _Written(dict[int, str]):
    """Each character as it is if it belongs to a word of a spaced script, and otherwise a space."""

    def __missing__(self, code: int) -> str:
        folded = _FOLDED[code]
        is_apart = folded == " " or (folded and is_unspaced(folded[0])) or code == _AS_EMOJI
        self[code] = " " if is_apart else chr(code)
        return self[code]


_FOLDED, _WRITTEN = _Folded(), _Written()


def _ascii(text: str) -> str:
    return text.encode("ascii", "replace").decode()


def _is_all_han(lines: str) -> bool:
    high_bytes = lines.replace("\n", "一").encode("utf-16-be", "surrogatepass")[::2]
    return not high_bytes.translate(None, _HAN_PAGES)


def _pairs(lines: str) -> list[str]:
    """Turn each line `abc` into ` ab bc c `, by copying slices rather than looping over characters."""
    if not lines:
        return []
    codes = array("I", f"\n{lines}\n".encode("utf-32-le"))
    triples = array("I", " ".encode("utf-32-le")) * (3 * len(codes) - 3)
    triples[0::3], triples[1::3] = codes[:-1], codes[1:]
    return [f"{line[1:]} " for line in triples.tobytes().decode("utf-32-le").split("\n")[1::2]]
