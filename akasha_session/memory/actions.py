"""Put a tool call and its result into words."""

import json
import re
from collections.abc import Iterator
from typing import Any

from akasha_session.redaction import redact, redact_value
from akasha_session.sources.decode import loads

_PATH_FIELDS = ("file_path", "path", "filename", "notebook_path")
_OWN_TOOL = re.compile(r"mcp__akasha__|akasha_")
_OWN_COMMAND = re.compile(
    r"\s*(?:\S*[/\\]|python3? -m )?akasha[-_]session (?:search|read|tree|tail)\b[^;\n]*"
)
_EXIT_CODE = re.compile(r"\[exit code: (-?\d{1,10})\]\s*\Z")
_CUT_SHORT = re.compile(r"^\[(timed out after \d+ms|killed by signal: \w+)\]$", re.MULTILINE)


def describe_call(name: str, arguments: str) -> tuple[str, str | None] | None:
    """Give a call's redacted text and the file that it names; None if it reads our own index."""
    if _OWN_TOOL.match(name):
        return None
    try:
        value = redact_value(loads(arguments))
        text = "\n".join([name, *_lines(value)])
    except (ValueError, RecursionError):
        return f"{name}\n{redact(arguments)}", None
    fields = value if isinstance(value, dict) else {}
    command = fields.get("command")
    if isinstance(command, str) and "&&" not in command and _OWN_COMMAND.fullmatch(command):
        return None
    return text, named_file(fields)


def redact_json(text: str) -> str:
    """Redact field by field, which keeps JSON valid; anything else is redacted as text."""
    try:
        return json.dumps(redact_value(loads(text)), ensure_ascii=False)
    except (ValueError, RecursionError):
        return redact(text)


def named_file(arguments: dict[str, Any]) -> str | None:
    return next((path for field in _PATH_FIELDS if isinstance(path := arguments.get(field), str)), None)


def exit_code(result: str) -> int | None:
    """Read a shell command's exit code. The host reports it only in the text, and not as an error."""
    match = _EXIT_CODE.search(result[-40:])
    return int(match[1]) if match else None


def cut_short(result: str) -> str | None:
    """Say what ended a shell command that did not end by itself. This too is only in the text."""
    match = _CUT_SHORT.search(result[-120:]) if result.endswith("]") else None
    return match[1] if match else None


def _lines(value: Any, label: str = "") -> Iterator[str]:
    """Flatten JSON, since an escaped newline would glue two words together."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lines(item, f"{key}: ")
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, label)
    else:
        yield f"{label}{value}"
