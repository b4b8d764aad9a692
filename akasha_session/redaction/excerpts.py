"""Describe a loop without leaking a secret that it repeats."""

import re
from typing import Any

from akasha_session.redaction.rules import MARK, redact
from akasha_session.watch.hits import EXCERPT_CHARS, LoopHit

_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


def describe_hit(hit: LoopHit) -> dict[str, Any]:
    """Give a hit's public fields. With a secret near, the excerpt is cut from the redacted context."""
    context = redact(_JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), hit.context))
    excerpt = context[context.index(MARK) :][:EXCERPT_CHARS] if MARK in context else hit.excerpt
    return {"type": hit.type, "excerpt": excerpt, "onset": hit.onset, "period": hit.period}
