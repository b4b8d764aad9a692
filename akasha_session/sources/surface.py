"""The surface: the ordered messages that the model sees."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeGuard, TypeVar

from akasha_hookspecs.history import Context, Event, Message, Prompt, Replacement, Reply, Result, Task

TOKEN_BASIS = "estimate: 1 token for 4 ASCII characters, 0.75 for a CJK character"
_ROLES: dict[type, str] = {Reply: "assistant", Result: "tool"}


class Numbered(Protocol):
    @property
    def seq(self) -> int: ...


E = TypeVar("E", bound=Numbered)


class Seq(NamedTuple):
    """An entry for a surface that need not keep its messages."""

    seq: int


def replaced_span(surface: Sequence[Numbered], start: int, end: int) -> slice:
    """Find the positions that a replacement covers.

    A range runs by position, not by number. Only if damage took one of its ends do the numbers decide;
    if that finds nothing either, the span is empty and lies at the end.
    """
    last = None
    for position in reversed(range(len(surface))):
        seq = surface[position].seq
        if last is None and seq == end:
            last = position
        if last is not None and seq == start:
            return slice(position, last + 1)
    within = [
        at for at, entry in enumerate(surface) if start <= entry.seq <= end or entry.seq in (start, end)
    ]
    return slice(within[0], within[-1] + 1) if within else slice(len(surface), len(surface))


def apply(surface: list[E], event: Event, entry: E) -> list[E]:
    """Put an event's `entry` on the surface if it belongs there, and return the entries that it replaced."""
    if isinstance(event, Replacement):
        span = replaced_span(surface, event.first, event.last)
        replaced, surface[span] = surface[span], [entry]
        return replaced
    if is_shown(event):
        surface.append(entry)
    return []


class Kept:
    """Follow a session, to `count` what its last compaction left in place."""

    def __init__(self) -> None:
        self.count = 0
        self._surface: list[Event] = []

    def follow(self, event: Event) -> None:
        apply(self._surface, event, event)
        if isinstance(event, Replacement) and event.role != "tool":
            later = self._surface[self._surface.index(event) + 1 :]
            self.count = sum(isinstance(each, Prompt | Task | Reply | Result) for each in later)


def is_shown(event: Event) -> TypeGuard[Message]:
    """Tell whether an event is one that the model sees."""
    return isinstance(event, Message) and not (isinstance(event, Result) and event.inner)


def role_of(message: Message) -> str:
    """Name who speaks: system, developer, user, assistant or tool."""
    return message.role if isinstance(message, (Context, Replacement)) else _ROLES.get(type(message), "user")


def type_of(message: Message) -> str:
    """Name a message as results and the HTTP route do, whichever host it came from."""
    return "tool/result" if (role := role_of(message)) == "tool" else f"{role}/message"


def estimate_tokens(text: str) -> int:
    """Estimate by UTF-8 length, in which a CJK character weighs three ASCII ones."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return (size + 3) // 4


def tokens_of(message: Message) -> int:
    if message.tokens:
        return message.tokens
    return estimate_tokens(message.text) + (
        estimate_tokens(message.reasoning) if isinstance(message, Reply) else 0
    )
