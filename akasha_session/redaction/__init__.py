"""Take secrets out of everything that we write or return."""

from akasha_session.redaction.findings import MARK
from akasha_session.redaction.structures import redact_value, secret_kinds
from akasha_session.redaction.text import redact

__all__ = ["MARK", "redact", "redact_value", "secret_kinds"]
