"""What the loop detectors report, and the one setting that they share."""

from typing import Literal

import attrs

from akasha_session.errors import InvalidInput

Sensitivity = Literal["low", "normal", "high"]
HitType = Literal["exact", "variant", "punct", "tool"]

EXCERPT_CHARS = 60

_PATIENCE = {"low": 2.0, "normal": 1.0, "high": 0.6}


@attrs.frozen
class LoopHit:
    """A loop: what repeats, where it began and how long one round is.

    `onset` and `period` count characters, or calls for a tool loop. `excerpt` is raw text and may begin
    inside a secret: to log it, redact `context`, which holds it, and cut afterwards.
    """

    type: HitType
    excerpt: str
    onset: int
    period: int
    context: str = attrs.field(default="", repr=False)


def patience(sensitivity: Sensitivity) -> float:
    """Return the factor by which a sensitivity stretches every limit."""
    if not isinstance(sensitivity, str) or sensitivity not in _PATIENCE:
        raise InvalidInput(f"sensitivity must be one of {', '.join(_PATIENCE)}, not {sensitivity!r}")
    return _PATIENCE[sensitivity]
