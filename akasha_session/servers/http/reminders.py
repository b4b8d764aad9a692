"""The reminders that a session's model was given, each placed in the turn that got it."""

from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from akasha_session.memory import Memory
from akasha_session.models import Session
from akasha_session.observation_log import read_observations
from akasha_session.servers.http.ops import Reply


def reminders_by_turn(view: Memory, session: Session) -> dict[int, list[Reply]]:
    """Read a session's reminders from the observations, which hold those of every scope."""
    observations = [
        seen
        for seen in read_observations(view.data_dir, "reminder")
        if (seen.get("session"), seen.get("scope") or seen.get("shared_scope")) == (session.id, session.scope)
    ]
    starts = {turn.turn: turn.time_ms for turn in view.turns(session.id)} if observations else {}
    placed = defaultdict(list)
    for seen in observations:
        with suppress(LookupError, TypeError, ValueError):  # a damaged line, or a session with no turn yet
            time_ms = round(1000 * datetime.fromisoformat(seen["ts"]).timestamp())
            row: Reply = {"time": time_ms, "trigger": str(seen["trigger"]), "text": str(seen["text"])}
            placed[_turn(starts, time_ms, seen.get("turn", 0))].append(row)
    return dict(placed)


def _turn(starts: dict[int, int], time_ms: int, named: int) -> int:
    """Take the turn that the host named, unless that was over by then: a restarted host may count afresh."""
    numbers = list(starts)
    current = numbers[max(0, bisect_right(numbers, time_ms, key=starts.__getitem__) - 1)]
    return named if named in starts and starts[named] >= starts[current] else current
