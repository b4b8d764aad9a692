"""A session as messages, read from its log: the index leaves out what the host and plugins injected."""

from collections.abc import Iterable
from typing import NamedTuple

from attrs import frozen

from akasha_hookspecs import history
from akasha_session.sources.surface import apply, role_of, type_of

_ORIGINS: dict[type, str] = {
    history.Prompt: "user",
    history.Task: "parent",
    history.Report: "subagent",
    history.Reply: "model",
    history.Result: "tool",
}


@frozen(kw_only=True)
class MessageCall:
    """A tool call that a reply made."""

    id: str
    name: str
    arguments: str  # JSON


@frozen(kw_only=True)
class Message:
    """One message, redacted, and the same from every host."""

    seq: int
    time_ms: int
    event: str
    role: str  # system, developer, user, assistant or tool
    source: str  # who wrote it, such as user, model or compact-checkpoint
    text: str
    reasoning: str
    tool_calls: tuple[MessageCall, ...]
    tool_call_id: str | None  # of the call that it answers
    is_error: bool
    replaced_by: int | None


class _Said(NamedTuple):
    seq: int
    turn: int  # counted in the order in which they began
    message: history.Message
    calls: list[history.Call]


def derive_messages(events: Iterable[history.Event]) -> list[Message]:
    """Give the model's history as it is now."""
    said, surface, _ = _gather(events)
    inner = {s.message.call_id for s in said if isinstance(s.message, history.Result) and s.message.inner}
    shown = [
        each._replace(calls=[call for call in each.calls if call.call_id not in inner]) for each in surface
    ]
    return [_message(each, None) for each in shown if _says_something(each)]


def transcript(events: Iterable[history.Event]) -> list[Message]:
    """Give every message but the replacements, turn by turn."""
    said, _, replaced_by = _gather(events)
    # Runs that overlapped wrote their turns into each other.
    said.sort(key=lambda each: each.turn)
    appended = (each for each in said if not isinstance(each.message, history.Replacement))
    return [_message(each, replaced_by.get(id(each))) for each in appended if _says_something(each)]


def _gather(events: Iterable[history.Event]) -> tuple[list[_Said], list[_Said], dict[int, int]]:
    """List all messages, each reply with its calls; those on the surface; and what replaced the others."""
    said: list[_Said] = []
    surface: list[_Said] = []
    replaced_by: dict[int, int] = {}  # by identity, since a damaged log may repeat a seq
    reply: _Said | None = None
    number, turns = 0, dict[int, int]()
    for event in events:
        number = event.turn or number + isinstance(event, history.TurnBegan)
        turn = turns.setdefault(number, len(turns))
        call = event if isinstance(event, history.Call) else None
        if call:
            is_same_step = reply and call.step and (reply.turn, reply.message.step) == (turn, call.step)
            if reply and (is_same_step or reply is said[-1]):
                reply.calls.append(call)
                continue
            event = history.Reply(call.seq, call.time_ms, "", step=call.step)
        if isinstance(event, history.Message):
            said.append(each := _Said(event.seq, turn, event, [call] if call else []))
            reply = each if isinstance(event, history.Reply) else reply
            replaced_by.update({id(old): event.seq for old in apply(surface, event, each)})
    return said, surface, replaced_by


def _says_something(said: _Said) -> bool:
    message = said.message
    return bool(message.text or said.calls or getattr(message, "reasoning", "") or role_of(message) == "tool")


def _message(said: _Said, replaced_by: int | None) -> Message:
    message = said.message
    return Message(
        seq=message.seq,
        time_ms=message.time_ms,
        event=type_of(message),
        role=role_of(message),
        source=getattr(message, "origin", None) or _ORIGINS.get(type(message), ""),
        text=message.text,
        reasoning=getattr(message, "reasoning", ""),
        tool_calls=tuple(MessageCall(id=c.call_id, name=c.name, arguments=c.arguments) for c in said.calls),
        tool_call_id=getattr(message, "call_id", None) or None,
        is_error=getattr(message, "outcome", None) == "failed",
        replaced_by=replaced_by,
    )
