"""What a model is told about each tool, and how its arguments are read.

Definitions go with every request, so the default set is lean: it names only what a model often needs.
"""

import json
import re
from collections.abc import Iterable, Mapping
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


def _tool(name: str, description: str, /, *required: str, **properties: dict[str, Any]) -> Tool:
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(required)})


def _of(kind: str, description: str = "") -> dict[str, Any]:
    return {"type": kind, "description": description} if description else {"type": kind}


def _text(description: str = "") -> dict[str, Any]:
    return _of("string", description)


def _one_of(*choices: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}


def _without(tool: Tool, *rare: str) -> Tool:
    properties = {name: schema for name, schema in tool.parameters["properties"].items() if name not in rare}
    return tool._replace(parameters=tool.parameters | {"properties": properties})


_SESSION = _text(f'Id or prefix. Default "{CURRENT}"')
_REASONING = _of("boolean", "Include the model's reasoning")
_SEARCH = _tool(
    "search",
    "Search past sessions, and what compaction took out of this one, for decisions, commands, errors and"
    " facts. Use it before redoing work or asking again.",
    "query",
    query=_text('Words, a question or an error. "Quotes" match exactly'),
    session=_text(f'Id, prefix or "{CURRENT}"'),
    project=_text(),
    since=_text("2026-03-01, yesterday, 7d"),
    file=_text("Only calls that touched it"),
    tool=_text(),
    outcome=_one_of("ok", "failed"),
    source=_text("Host, such as codex"),
    offset=_of("integer"),
    folded=_of("boolean", "Only what compaction took out"),
    kind=_text("Comma-separated: intent (user), conclusion (assistant), action (tools), summary"),
    until=_text("Like since"),
    archived=_of("boolean", "Only archived sessions, or only the others"),
    reasoning=_REASONING,
    subagents=_of("boolean", "Include subagents' sessions"),
    limit=_of("integer"),
)
_READ = _tool(
    "read",
    "Read the full text at a seq, with the messages around it.",
    "seq",
    session=_SESSION,
    seq=_of("integer"),
    find=_text("In a long text, start here"),
    offset=_of("integer"),
    context=_of("integer", "Neighbours on each side. Default 2"),
    budget=_of("integer", "Characters. Default 8000, at most 30000"),
    reasoning=_REASONING,
)
_HISTORY = _tool(
    "history",
    "Look up past work. stopped: where the last session stopped. sessions: recent ones."
    " file: who changed a file, and why. fix: what worked after an error.",
    "what",
    what=_one_of("stopped", "sessions", "file", "fix"),
    about=_text("The path, the error's text, or a session id"),
)

#: Every tool with every argument. `call_tool` answers all of them, whichever were offered.
ALL_TOOLS = (
    _SEARCH,
    _READ,
    _HISTORY,
    _tool(
        "tree",
        "Outline a session: its stretches with their turns, keywords and gist. Name a node to open it.",
        session=_SESSION,
        node=_text('A node from this tool or a search hit, such as "1.3"'),
        offset=_of("integer", "Top-level nodes to skip"),
    ),
    _tool(
        "tail",
        "Show the last turns of a session, call by call.",
        session=_SESSION,
        turns=_of("integer", "Default 4"),
    ),
    _tool(
        "check",
        "Check session logs for damage, and whether the index agrees with them.",
        session=_text(f'Id, prefix or "{CURRENT}". Default: all'),
    ),
)
#: The default set.
TOOLS = (
    _without(_SEARCH, "kind", "until", "archived", "reasoning", "subagents"),
    _without(_READ, "context", "budget", "reasoning"),
    _HISTORY,
)


def offered(which: str | Iterable[str] = "lean") -> tuple[Tool, ...]:
    """Give the "lean" set, "all" tools, or those named, in a list or between commas."""
    if which in ("lean", "all"):
        return TOOLS if which == "lean" else ALL_TOOLS
    names = which.replace(",", " ").split() if isinstance(which, str) else which
    known = {tool.name: tool for tool in ALL_TOOLS}
    if not isinstance(names, list | tuple) or not names or not all(str(name) in known for name in names):
        raise InvalidInput(f"tools must be 'lean', 'all' or some of {', '.join(known)}, not {which!r}")
    return tuple(known[name] for name in dict.fromkeys(names))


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
            hint = properties[name].get("description") or ", ".join(properties[name].get("enum", ()))
            raise InvalidInput(f"{tool.name} needs {name}. {hint}".strip())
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
