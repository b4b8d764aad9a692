"""Make text from a log fit to show, to a person or to a model."""

import re
import time
from typing import TYPE_CHECKING, Protocol

from akasha_session.names import hashed_name

if TYPE_CHECKING:
    from akasha_session.models import Totals

# Controls other than tab and newline, and the marks that reorder or break a line.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class Placed(Protocol):
    """What a search hit and a segment have in common."""

    @property
    def seq(self) -> int: ...
    @property
    def turn(self) -> int: ...
    @property
    def time_ms(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def tool(self) -> str | None: ...
    @property
    def outcome(self) -> str | None: ...
    @property
    def on_surface(self) -> bool: ...


def printable(text: str) -> str:
    """Turn each control character into a space, so that positions in the text stay as they are."""
    return UNPRINTABLE.sub(" ", text)


def as_past_data(text: str, warning: str) -> str:
    """Enclose text in a tag named after its own hash, which the text therefore cannot hold."""
    text = printable(text)
    tag = f"past-data-{hashed_name(text)[:12]}"
    return f"<{tag}> {warning}\n{text}\n</{tag}>"


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shorten(text: str, chars: int) -> str:
    """Give the start of a text on one line of at most `chars` characters."""
    start = text.lstrip()[: 4 * chars]
    line = one_line(start)
    return line if len(line) <= chars and len(start) < 4 * chars else line[: chars - 1] + "…"


def local_time(time_ms: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(time_ms / 1000))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def holdings(totals: "Totals") -> str:
    return f"{counted(totals.segments, 'segment')} of {counted(totals.sessions, 'session')}"


def origin(project: str, title: str) -> str:
    """Name a session by its folder and title."""
    return f"{shorten(project.rpartition('/')[2], 40)}: {shorten(title, 50)}".strip(": ")


def caption(item: Placed) -> str:
    """Say in one line what a segment is and where it stands."""
    tool = f" {shorten(item.tool, 64)}" if item.tool else ""
    outcome = "" if item.outcome in (None, "ok") else f" ({item.outcome})"
    parts = [f"seq {item.seq}", f"turn {item.turn}", local_time(item.time_ms), item.kind + tool + outcome]
    return ", ".join(parts if item.on_surface else [*parts, "folded"])
