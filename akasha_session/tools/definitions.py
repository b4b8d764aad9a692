"""What a model is told about each tool, and how its arguments are read."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from akasha_session.display import shorten
from akasha_session.errors import InvalidInput

#: How a model names the session that it is in.
CURRENT = "current"
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ALIASES = {"q": "query", "session_id": "session", "sessionId": "session", "kinds": "kind"}
_WHOLE_NUMBER = re.compile(r"-?\d{1,18}(?:\.0*)?")


class Tool(NamedTuple):
    """A tool as a model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


def _tool(name: str, description: str, /, *required: str, **properties: tuple[str, str]) -> Tool:
    schemas = {key: {"type": kind, "description": text} for key, (kind, text) in properties.items()}
    return Tool(name, description, {"type": "object", "properties": schemas, "required": list(required)})


_SESSION = ("string", f'Session id or unique prefix. Default: "{CURRENT}".')

TOOLS = (
    _tool(
        "search",
        "Search past sessions, and what compaction folded out of this one, for decisions, commands, errors"
        " and facts. Use it before redoing work or asking again. Hits name a session and seq to read.",
        "query",
        query=("string", 'Words, a question, a path or an error, in any language. "Quotes" match exactly.'),
        session=("string", f'Only this session: an id, a unique prefix, or "{CURRENT}".'),
        folded=("boolean", "Only what compaction took out of the context."),
        kind=("string", "Comma-separated: intent (user), conclusion (assistant), action (tools), summary."),
        project=("string", "Working directory, or its last part."),
        since=("string", "A date or an age: 2026-03-01, yesterday, 7d."),
        until=("string", "Like since."),
        archived=("boolean", "Only archived sessions, or only the others. Default: both."),
        reasoning=("boolean", "Include the model's reasoning."),
        subagents=("boolean", "Include subagents' sessions."),
        limit=("integer", "Default 10."),
        offset=("integer", "Hits to skip."),
    ),
    _tool(
        "read",
        "Read the full text at a seq of a session, with the messages around it.",
        "seq",
        session=_SESSION,
        seq=("integer", "From search, tree or tail."),
        context=("integer", "Neighbours on each side. Default 2."),
        find=("string", "In a long text, start where this occurs."),
        offset=("integer", "In a long text, start at this character."),
        budget=("integer", "Characters. Default 8000, at most 30000."),
        reasoning=("boolean", "Include the model's reasoning."),
    ),
    _tool(
        "tree",
        "Outline a session: its stretches with their turns, keywords and gist. Name a node to open it.",
        session=_SESSION,
        node=("string", 'A node from this tool or a search hit, such as "1.3".'),
        offset=("integer", "Top-level nodes to skip."),
    ),
    _tool(
        "tail",
        "Show the last turns of a session, to pick up where it stopped.",
        session=_SESSION,
        turns=("integer", "Default 4."),
    ),
    _tool(
        "check",
        "Check session logs for damage, and whether the index agrees with them.",
        session=("string", f'An id, a unique prefix, or "{CURRENT}". Default: all.'),
    ),
)


def read_arguments(tool: Tool, arguments: Mapping[str, Any] | str | None) -> dict[str, Any]:
    """Give arguments the types of the schema. Null or blank is absent, and a number may come as text."""
    properties = tool.parameters["properties"]
    values = {}
    for given, value in _as_object(arguments).items():
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        if (name := _ALIASES.get(given, given)) not in properties:
            known = ", ".join(properties)
            raise InvalidInput(f"{tool.name} has no argument {shorten(str(given), 40)!r}: it takes {known}")
        values[name] = _convert(name, value, properties[name]["type"])
    for name in tool.parameters["required"]:
        if name not in values:
            raise InvalidInput(f"{tool.name} needs {name}. {properties[name]['description']}")
    return values


def _as_object(arguments: object) -> Mapping[str, Any]:
    try:
        value = json.loads(arguments) if arguments and isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the arguments are not JSON: {error}") from None
    if not isinstance(value, Mapping):
        raise InvalidInput("the arguments must be a JSON object")
    return value


def _convert(name: str, value: object, kind: str) -> object:
    parts = value if isinstance(value, list) and kind == "string" else [value]
    text = " ".join(map(str, parts)).strip().encode(errors="replace").decode()
    if kind == "string" and all(isinstance(part, str | int | float) for part in parts):
        return text
    if kind == "integer" and _WHOLE_NUMBER.fullmatch(text):
        return int(text.partition(".")[0])
    if kind == "boolean" and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    expected = {"string": "text", "integer": "a whole number", "boolean": "true or false"}[kind]
    raise InvalidInput(f"{name} must be {expected}, not {shorten(text, 40)!r}")
