"""Take secrets out of everything that we write or return."""

from akasha_session.redaction.rules import MARK, redact, redact_value

__all__ = ["MARK", "redact", "redact_value"]
