"""Read the task board's ledger, which only some users have."""

import json
from pathlib import Path
from typing import Any

from attrs import frozen

from akasha_session.work.wording import brief

_IN_FLIGHT = ("todo", "running", "review")
_MAX_LISTED = 30


@frozen
class Card:
    """A task on DSH's task board."""

    id: str
    title: str
    status: str
    line: str


@frozen
class Board:
    """The session's own card, and the first of the cards in flight. `malformed` entries were skipped."""

    card: Card | None
    in_flight: list[Card]
    in_flight_total: int
    malformed: int = 0


def read_board(path: Path, session: str) -> Board:
    """Read a ledger; raise OSError or ValueError if it cannot be."""
    try:
        ledger = json.loads(path.read_bytes())
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    lists = [ledger.get("tasks"), ledger.get("cards")] if isinstance(ledger, dict) else []
    entries = next((value for value in lists if isinstance(value, list)), None)
    if entries is None:
        raise ValueError('it has no list named "tasks" or "cards"')
    tasks = [entry for entry in entries if isinstance(entry, dict)]
    own = next((_card(task) for task in tasks if _ran_in(task, session)), None)
    in_flight = [task for task in tasks if _status(task) in _IN_FLIGHT and not task.get("archivedAt")]
    return Board(own, list(map(_card, in_flight[:_MAX_LISTED])), len(in_flight), len(entries) - len(tasks))


def _ran_in(task: dict[str, Any], session: str) -> bool:
    runs = task.get("executions")
    return isinstance(runs, list) and any(
        isinstance(run, dict) and run.get("sessionId") == session for run in runs
    )


def _status(task: dict[str, Any]) -> str:
    return str(task.get("status") or "").strip().lower()


def _card(task: dict[str, Any]) -> Card:
    name, title, line = (
        "" if task.get(key) is None else brief(str(task[key])) for key in ("id", "title", "line")
    )
    return Card(name, title, brief(_status(task)), line)
