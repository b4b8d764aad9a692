"""What a secret looks like.

Each rule is tried only where its anchor occurs, and none rescans what it has passed, so time is linear.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from akasha_session.redaction.assignments import SECRET_NAMES, assigned_secret, is_secret_literal

MARK = "[redacted]"

Span = tuple[int, int]
Rule = Callable[[bytes, int], Span | None]

# Not inside a word, though an escaped newline may stand before.
_START = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_KEY_FENCE = re.compile(rb"-----(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?(?:-----)?")
_KEY_TO_END = re.compile(rb"(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----")
# Runs of base64, with line ends, escapes, line numbers or armour headers between them.
_KEY_BODY = re.compile(rb"(?:.{0,80}?[A-Za-z0-9+/=]{24,}+)*+(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]+\Z)?", re.DOTALL)
_MAX_KEY_BYTES = 1 << 14


def _pattern(source: bytes) -> Rule:
    """Make a rule of a pattern whose first group, or else whole match, is the secret."""

    def rule(data: bytes, at: int) -> Span | None:
        # Compiled on first use: most anchors never turn up, and commands must start quickly.
        match = re.compile(source).match(data, at)
        return match.span(match.lastindex or 0) if match else None

    return rule


def _private_key(data: bytes, at: int) -> Span | None:
    """Cover a key from whichever of its fences survived truncation."""
    fence = _KEY_FENCE.match(data, at)
    if not fence:
        return None
    if fence[1] == b"BEGIN":
        whole = _KEY_TO_END.match(data, fence.end(), at + _MAX_KEY_BYTES)
        body = whole or _KEY_BODY.match(data, fence.end())
        return at, body.end() if body else fence.end()
    earliest = max(0, at - _MAX_KEY_BYTES)
    earliest = max(earliest, data.rfind(b"-----", earliest, at))
    body = _KEY_BODY.match(data[earliest:at][::-1])
    return at - (body.end() if body else 0), fence.end()


_CREDENTIAL = rb"[\w.~+/=:-]"
_RULES: dict[bytes, Rule] = {
    b"-----begin ": _private_key,
    b"-----end ": _private_key,
    b"eyj": _pattern(rb"(?:(?<![\w-])|(?<=\\[nrt]))eyJ[\w-]{6,}+\.[\w-]{2,}+(?:\.[\w-]*+)*+"),
    b"sk-": _pattern(_START + rb"sk-(?![a-z]{1,12}(?:-[a-z]{1,12}){1,8}(?![\w-]))[\w-]{16,}"),
    b"akia": _pattern(_START + rb"AKIA[A-Z0-9]{16,}"),
    b"ghp_": _pattern(_START + rb"ghp_\w{16,}"),
    b"gho_": _pattern(_START + rb"gho_\w{16,}"),
    b"ghs_": _pattern(_START + rb"ghs_\w{16,}"),
    b"github_pat_": _pattern(rb"github_pat_\w{16,}"),
    b"xox": _pattern(_START + rb"xox[a-z]-[\w-]{8,}"),
    b"npm_": _pattern(_START + rb"npm_[A-Za-z0-9]{20,}"),
    b"hf_": _pattern(_START + rb"hf_[A-Za-z0-9]{20,}"),
    b"glpat-": _pattern(rb"glpat-[\w.-]{15,}[\w-]"),
    b"authorization": _pattern(
        rb"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}f?\\?["']?(?:"""
        rb"(?:digest|oauth|aws4[\w-]{0,20}) +([^\r\n]+)"
        rb"|(?:bearer|basic|token|bot|apikey|negotiate) +(" + _CREDENTIAL + rb"+)"
        rb"|(?:[\w-]{1,20} +)?(?![a-z._]{1,24}(?![\w.~+/=-]))(" + _CREDENTIAL + rb"{8,}))"
    ),
    b"bearer ": _pattern(rb"(?i)bearer +(?![a-z-]{1,24}(?![\w~+/=-]))(" + _CREDENTIAL + rb"{16,})"),
    b"://": _pattern(
        rb"""://(?:([^\s/:"'<>]{0,128}:(?!\d{1,5}[/?#,)\]])[^\s"'<>@]{1,256}(?:@[^\s/"'<>@]{1,64}){0,3})"""
        rb"|([\w%-]{20,256}))@"
    ),
    **{name.encode(): assigned_secret for name in SECRET_NAMES},
}


def redact(text: str) -> str:
    """Replace each secret with a mark. Call this before cutting a text, as half a secret is hard to tell."""
    data = text.encode(errors="replace")
    kept, done = [], 0
    for start, end in sorted(_secret_spans(data)):
        if start >= done:
            kept.append(data[done:start])
        done = max(done, end)
    return MARK.encode().join([*kept, data[done:]]).decode(errors="replace")


def redact_value(value: Any, name: str = "") -> Any:
    """Redact every string in a JSON value, where a field's name can mark its value as secret too."""
    if isinstance(value, dict):
        return {redact(str(key)): redact_value(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_value(item, name) for item in value]
    if isinstance(value, str | int) and is_secret_literal(name, str(value)):
        return MARK
    return redact(value) if isinstance(value, str) else value


def _secret_spans(data: bytes) -> Iterator[Span]:
    find = data.lower().find
    for anchor, rule in _RULES.items():
        at = find(anchor)
        while at >= 0:
            if span := rule(data, at):
                yield span
                at = max(at, span[1] - 1)
            at = find(anchor, at + 1)
