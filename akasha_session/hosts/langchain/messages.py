"""Read LangChain's messages, and find them in a graph's state."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.types import Command

from akasha_session.hosts.adapter import NewInput, Outcome
from akasha_session.hosts.conversation import Arguments
from akasha_session.hosts.notes import MessageForm, extended_content, without_notes


def messages_in(value: object) -> list[BaseMessage]:
    """Give the messages of a state, or of a node's output."""
    if isinstance(value, BaseMessage):
        return [value]
    if isinstance(value, list | tuple):
        return [message for item in value if not isinstance(item, list) for message in messages_in(item)]
    found = _field(value, "messages")
    return messages_in(found) if isinstance(found, BaseMessage | list | tuple) else []


def summary_in(outputs: object) -> str | None:
    """Give the summary with which a node replaced messages: a message marked as one, or the key `summary`."""
    messages = messages_in(outputs)
    if not any(isinstance(message, RemoveMessage) for message in messages):
        return None
    summary = next((message.text for message in messages if is_summary(message)), _field(outputs, "summary"))
    return str(summary) if isinstance(summary, str) else None


def count_prompts(input: object) -> int:
    """Count the prompts at the end of a graph's input, where they may be mere text."""
    given: Any = _field(input, "messages") or []
    messages = convert_to_messages(given if isinstance(given, list) else [given])
    return len(input_of(since_last_reply(messages)).prompts)


def is_summary(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"


def key_of(message: BaseMessage) -> object:
    return message.id or id(message)


def words(message: BaseMessage) -> tuple[str, str]:
    """Give a message's text and its reasoning."""
    if isinstance(message.content, str) and not message.additional_kwargs:  # spare each token the parsing
        return message.content, ""
    thoughts = [
        block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning"
    ]
    return str(message.text), "".join(thoughts)


def since_last_reply(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return list(takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages)))[::-1]


def input_of(messages: Iterable[BaseMessage]) -> NewInput:
    new = NewInput()
    for message in messages:
        if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs:
            new.add_prompt(without_notes(str(message.text)), _media(message))
        elif isinstance(message, ToolMessage):
            text = without_notes(str(message.text))
            new.results[message.tool_call_id] = Outcome(text, message.status == "error", _media(message))
    return new


def last_calls(messages: Sequence[BaseMessage]) -> dict[str, tuple[str, Arguments]]:
    """Give the name and arguments of each call in the last reply, by its id."""
    reply = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
    return {call["id"] or "": (call["name"], call["args"]) for call in (reply.tool_calls if reply else ())}


def _media(message: BaseMessage) -> list[object]:
    blocks = message.content if isinstance(message.content, list) else []
    return [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]


def _field(value: object, name: str) -> object:
    value = value.update if isinstance(value, Command) else value
    # A state may be a model or a dataclass. Any other object's properties are not ours to run.
    return (value if isinstance(value, dict) else getattr(value, "__dict__", {})).get(name)


def _landmark(message: BaseMessage) -> Hashable | None:
    if isinstance(message, ToolMessage):
        is_picture_alone = message.additional_kwargs.get("type") == "computer_call_output"
        return None if is_picture_alone else ("result", message.tool_call_id)
    return ("prompt", str(message.text)) if isinstance(message, HumanMessage) else None


def _extended(message: BaseMessage, paragraph: str) -> BaseMessage:
    return message.model_copy(update={"content": extended_content(message.content, paragraph)})


MESSAGES: MessageForm[Any] = MessageForm(_landmark, _extended)
