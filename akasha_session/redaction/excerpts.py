"""Describe a loop without leaking a secret that it repeats."""

import re
from typing import Any

from akasha_session.redaction import MARK, redact
from akasha_session.watch.hits import EXCERPT_CHARS, LoopHit

_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


def describe_hit(hit: LoopHit) -> dict[str, Any]:
    """Give a hit's public fields. With a secret near, the excerpt is cut from the redacted context."""
    context = _redacted(hit.context)
    excerpt = context[context.index(MARK) :][:EXCERPT_CHARS] if MARK in context else hit.excerpt
    return {"type": hit.type, "excerpt": excerpt, "onset": hit.onset, "period": hit.period}


def quote(text: str, limit: int) -> str:
    """Put a text on one redacted line. A long one keeps both ends, since an error often comes last."""
    line = " ".join(_redacted(text).split())
    return line if len(line) <= limit else f"{line[: limit // 2]}…{line[-(limit // 2) :]}"


def _redacted(text: str) -> str:
    unescaped = _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    # Escapes spell an emoji as two surrogates, which no request can carry apart.
    return redact(unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
