"""Find and replace the secrets in a text.

A rule is tried only at its anchor, and looks only so far unless it finds a secret, so time is linear.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from akasha_session.redaction import labelled, syntaxes, tokens
from akasha_session.redaction.anchors import Anchors, ascii_copy
from akasha_session.redaction.findings import MARK, Finding, regex

_SHORTEST_SECRET = len("密码:123")
_SHORT_CHARS = 48
_MAX_PASSES = 8

_ESCAPE = (
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]?"  # CSI: colours and the cursor
    r"|[\]PX^_][^\x07\x1b\x9c\n]*+(?:\x07|\x9c|\x1b\\)?"  # OSC and other strings: titles, links, images
    r"|[ -/]*+[0-~]|)|\x9b[0-?]++[@-~]"
)
_MOVES_CURSOR = r"\x1b\[[\d;]*[A-Hdf]"


def redact(text: str) -> str:
    """Replace each secret with a mark. Call this before cutting a text, as half a secret is hard to tell.

    Terminal escapes are dropped and lone surrogates become "?", so that the text can be stored and searched.
    """
    return _redact_short(text) if len(text) <= _SHORT_CHARS else _redact(text)


def _redact(text: str) -> str:
    text = without_escapes(text)
    passes = 0
    # A mark can bring a label within reach of another secret.
    while (findings := find_secrets(text)) and passes < _MAX_PASSES:
        text, passes = masked(text, findings), passes + 1
    return text


# Names of fields, tools and files come again and again.
_redact_short = lru_cache(maxsize=4096)(_redact)


def without_escapes(text: str) -> str:
    if not text.isascii():
        try:
            text.encode("utf-16")
        except UnicodeEncodeError:
            text = text.encode(errors="replace").decode()
    if "\x1b" in text or "\x9b" in text:
        return regex(f"(?:{_ESCAPE})++").sub(_gap, text)
    return text


def _gap(escapes: re.Match[str]) -> str:
    """Keep two words apart if only a move of the cursor stood between them."""
    text, (start, end) = escapes.string, escapes.span()
    is_between_words = start and text[start - 1].isalnum() and text[end : end + 1].isalnum()
    return " " if is_between_words and regex(_MOVES_CURSOR).search(escapes[0]) else ""


def masked(text: str, findings: Iterable[Finding]) -> str:
    kept: list[str] = []
    done = 0
    for start, end, _ in sorted(findings):
        if start > done or not kept:
            kept.append(text[done:start])
        done = max(done, end)
    return MARK.join([*kept, text[done:]])


def find_secrets(text: str) -> list[Finding]:
    """Find the secrets in a text that has no terminal escapes. Findings may overlap."""
    if len(text) < _SHORTEST_SECRET:
        return []
    copy = ascii_copy(text)
    found = _anchors().findings(text, copy)
    found += tokens.tokens_in(text, copy)
    if not text.isascii():
        found += labelled.natively_labelled_secrets(text)
    return [finding for finding in found if not _is_mark(text, finding)] if found else found


def _is_mark(text: str, finding: Finding) -> bool:
    start, end, _ = finding
    return start == end or MARK in text[max(0, end - len(MARK)) : start + len(MARK)]


@cache
def _anchors() -> Anchors:
    return Anchors(labelled.RULES, syntaxes.RULES, tokens.RULES)
