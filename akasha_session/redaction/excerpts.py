"""Describe a loop without leaking a secret that it repeats."""

from typing import Any

from akasha_session.redaction import MARK, redact
from akasha_session.watch.hits import EXCERPT_CHARS, LoopHit


def describe_hit(hit: LoopHit) -> dict[str, Any]:
    """Give a hit's public fields. An excerpt that redaction would alter is cut from the redacted context."""
    context = redact(hit.context)
    excerpt = hit.excerpt
    if context != hit.context and context.count(excerpt) != hit.context.count(excerpt):
        excerpt = context[context.find(MARK) :][:EXCERPT_CHARS]
    return {"type": hit.type, "excerpt": excerpt, "onset": hit.onset, "period": hit.period}
