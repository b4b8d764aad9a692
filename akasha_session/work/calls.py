"""Tell from a tool call what it sets out to do. Each host names its tools in its own way."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from akasha_hookspecs import history
from akasha_session._patterns import lazy
from akasha_session.index.calls import named_file
from akasha_session.sources.decode import loads
from akasha_session.work.shell import effects, patched_files, without_documents

_COMMAND_CHARS = 300
_SCRIPT_CHARS = 30_000
_WRITING_TOOL = lazy(r"write|edit|patch|replace|insert|append|create|save|filechange", re.I)
_READING_TOOL = lazy(r"read|view|open|\bcat\b", re.I)
_MAY_EDIT = lazy(r">|write|\b(?:sed|perl|tee|touch|cp|mv|rm|rmdir|\w*patch|apply|checkout|restore)\b")


class Action(NamedTuple):
    """What a call will have done, if it succeeds."""

    #: A shell's command, whole, and on one line. One that lost something has a "…", and is never offered.
    script: str = ""
    command: str = ""
    #: Whether the tool is an editor, so that the files which its result names were written.
    edits: bool = False
    written: Sequence[str] = ()
    removed: Sequence[str] = ()
    read: Sequence[str] = ()
    #: The files that a script which it writes would write in turn.
    scripted: Sequence[str] = ()
    questions: Sequence[str] = ()
    todos: Sequence[tuple[str, str]] | None = None


def read_call(call: history.Call) -> Action:
    try:
        value = loads(call.arguments)
    except ValueError:
        value = call.arguments
    arguments = value if isinstance(value, dict) else {"input": value}
    if "todo" in call.name.lower():
        todos = [
            (str(todo.get("content", "")), str(todo.get("status"))) for todo in _records(arguments, "todos")
        ]
        return Action(todos=todos if "todos" in arguments else None)
    if asked := _records(arguments, "questions"):
        return Action(questions=[str(item["question"]) for item in asked if item.get("question")])
    command = arguments.get("command") or arguments.get("cmd")
    paths = [*filter(None, [named_file(arguments)])]
    if _WRITING_TOOL.search(call.name):  # an editor's `command` is only a verb
        if command == "view":
            return Action(read=paths)
        patch = "\n".join(text for text in arguments.values() if isinstance(text, str))
        written, removed = (paths, []) if paths else patched_files(patch)
        return Action(edits=not removed, written=written, removed=removed)
    if isinstance(command, list):
        is_script = len(command) == 3 and command[1] in ("-c", "-lc")
        command = command[2] if is_script else " ".join(map(str, command))
    if isinstance(command, str) and (script := command.strip()[:_SCRIPT_CHARS]):
        if not _MAY_EDIT.search(script):
            return Action(script, _one_line(script))
        found = effects(script)
        return Action(script, _one_line(script), False, found.written, found.removed, (), found.scripted)
    return Action(read=paths if _READING_TOOL.search(call.name) else ())


def _one_line(command: str) -> str:
    if "\n" in command:
        lines = map(str.strip, without_documents(command, " …").replace("\\\n", " ").splitlines())
        said = [line for line in lines if line[:1] not in ("", "#")]
        command = "; ".join(said) + (" …" if len(said) > 1 and "<<" not in command else "")
    return command if len(command) <= _COMMAND_CHARS else command[: _COMMAND_CHARS - 1] + "…"


def _records(arguments: dict[str, Any], name: str) -> list[dict[str, Any]]:
    value = arguments.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
