"""How times, long texts and field names are written in whatever we hand over."""

import re
from datetime import UTC, datetime
from typing import Any

import attrs

from akasha_session.display import one_line, printable
from akasha_session.redaction import redact


def iso_time(time_ms: float) -> str:
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def abridge(text: str, limit: int) -> str:
    """Keep `limit` characters of a redacted text, some from its end, where a verdict usually stands."""
    if len(text) <= limit:
        return text
    end = limit // 4
    return f"{text[: limit - end]} [… {len(text) - limit:,} characters cut …] {text[-end:]}"


def bullet(text: str, marker: str = "-") -> str:
    """Make a list item. Its later lines are indented, so none can pass for an item or heading of ours."""
    return f"{marker} " + "\n    ".join(printable(line) for line in text.splitlines() if line.strip())


def to_json(value: Any) -> Any:
    """Turn attrs instances into JSON values, with their field names in camel case."""
    if attrs.has(type(value)):
        fields = attrs.asdict(value, recurse=False).items()
        return {re.sub(r"_(.)", lambda match: match[1].upper(), name): to_json(item) for name, item in fields}
    return [to_json(item) for item in value] if isinstance(value, list) else value


def brief(text: str, limit: int = 200) -> str:
    """Redact a text and fit it on one line."""
    return abridge(one_line(redact(text)), limit)
