"""Cheap measures of text in any script, taken on its bytes because those translate many times faster."""

import string

_DIGITS = string.digits.encode()
_MARKUP = b"|{}[]<>=_/\\`;\t"
# In UTF-8, E2 leads symbols and box drawing, and F0 emoji.
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha()) + b"\xe2\xf0"
_CONTINUATIONS = bytes(range(0x80, 0xC0))
# Chinese and Japanese have no spaces. Breaking at their lead bytes makes each character a word.
_BREAKS = _NOT_LETTERS + bytes(range(0xE3, 0xEA)) + b"\xef"
_KEEP_WORDS = bytes(32 if byte in _BREAKS else byte for byte in range(256))
_KEEP_NUMBERS = bytes(byte if byte in _DIGITS else 32 for byte in range(256))


def encode(text: str) -> bytes:
    """Return UTF-8, with one question mark for each lone surrogate."""
    return text.encode("utf-8", "replace")


def words(text: str) -> list[bytes]:
    return encode(text).translate(_KEEP_WORDS).split()


def numbers(text: str) -> list[bytes]:
    return encode(text).translate(_KEEP_NUMBERS).split()


def has_digits(text: str) -> bool:
    return any(map(text.__contains__, string.digits))


def without_digits(text: str) -> str:
    return encode(text).translate(None, _DIGITS).decode()


def count_letters(text: str) -> int:
    return len(encode(text).translate(None, _NOT_LETTERS + _CONTINUATIONS))


def is_prose(text: str) -> bool:
    """Tell sentences from code, tables and data."""
    data = encode(text)
    markup = len(data) - len(data.translate(None, _MARKUP)) + text.count('":')
    markup += text.count(",") - text.count(", ")
    return count_letters(text) >= 0.45 * len(text) and markup <= 0.02 * len(text)


def is_punctuation(text: str) -> bool:
    return not any(map(str.isalnum, text))
