"""What the index keeps of a session's work, so that it can be looked up without reading every log.

This runs for each event of a first index, so all else is worked out when it is asked for.
"""

from collections.abc import Iterator

import msgspec

from akasha_hookspecs import history
from akasha_session.work.calls import read_call
from akasha_session.work.fixes import error_lines, signature
from akasha_session.work.rules import find_rules

#: A rule's subject is its kind, and an error's is its signature. Todos are JSON.
RULE, ERROR, GOAL, TODOS = "rule", "error", "goal", "todos"


def notes_on(event: history.Event) -> Iterator[tuple[str, str, str]]:
    """Yield the kind, subject and text of each note on a redacted event."""
    match event:
        case history.Result(outcome="failed"):
            yield from ((ERROR, signature(line), "") for line in error_lines(event.text)[:1])
        case history.Prompt() | history.Goal():
            yield from ((RULE, kind, rule) for rule, kind in find_rules(event.text))
            if isinstance(event, history.Goal):
                yield GOAL, "", event.text
        case history.Todos():
            yield TODOS, "", msgspec.json.encode(event.items).decode()
        case history.Call() if (todos := read_call(event).todos) is not None:
            yield TODOS, "", msgspec.json.encode(todos).decode()
