"""Put a tool call into words, and tell our own recall from new work."""

import re
from collections.abc import Iterator
from typing import Any

from akasha_hookspecs import history
from akasha_session.sources.decode import loads

_PATH_FIELDS = ("file_path", "path", "filename", "notebook_path")
_OWN_TOOL = re.compile(r"mcp__(?:plugin_akasha_)?akasha__|akasha_")
_OWN_COMMAND = re.compile(
    r"\s*(?:\S*[/\\]|python3? -m )?akasha[-_]session "
    r"(?:search|read|tree|tail|transcript|facts|handoff|briefing|fixes|file-history)\b[^;\n]*"
)
_RECALLED = re.compile(r"<(past-data-[0-9a-f]{12})>.*?(?:</\1>|\Z)", re.DOTALL)


def describe_call(name: str, arguments: str) -> tuple[str, str | None] | None:
    """Give a call's text and the file that it names; None if it reads our own index."""
    if _OWN_TOOL.match(name):
        return None
    try:
        value = loads(arguments)
        text = "\n".join([name, *_lines(value)])
    except (ValueError, RecursionError):
        return f"{name}\n{arguments}", None
    fields = value if isinstance(value, dict) else {}
    command = fields.get("command")
    if isinstance(command, str) and "&&" not in command and _OWN_COMMAND.fullmatch(command):
        return None
    return text, named_file(fields)


def named_file(arguments: dict[str, Any]) -> str | None:
    return next((path for field in _PATH_FIELDS if isinstance(path := arguments.get(field), str)), None)


def has_recall(text: str) -> bool:
    return "<past-data-" in text


def without_recall(text: str) -> str:
    """Cut out what our tools and reminders said. Stored, it would outlive the session that it quotes."""
    return _RECALLED.sub("", text).strip() if has_recall(text) else text


def without_recall_in(event: history.Event) -> history.Event:
    """Do as `without_recall` does to an event's text, in place."""
    if isinstance(event, history.Message | history.Summary):
        event.text = without_recall(event.text)
    return event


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
