"""Add the bar and reminders to a request, in a form that every provider accepts and can cache.

Providers differ on which role may follow which, so a note is never a message of its own. It ends the
newest prompt or tool result, and ends that same message in every later request.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar
from zlib import crc32

import msgspec

T = TypeVar("T")

_TAG = "system-reminder"  # models know it as the host's voice, and the index cuts it out of prompts
_NOTES_DROPPED_AT_ONCE = 32
_TEXT_RESULTS = ("function_call_output", "custom_tool_call_output")
_INPUT_BLOCKS = ("input_text", "input_image", "input_file")


class MessageForm(NamedTuple, Generic[T]):
    """How to handle a host's kind of message."""

    #: What a prompt or a tool result is known by when the history comes round again. None for any other.
    landmark: Callable[[T], Hashable | None]
    #: Copy such a message, with a paragraph at its end.
    extended: Callable[[T, str], T]


class Note(NamedTuple):
    """What the model was told, and where. The app's history holds none of it."""

    position: int
    landmark: int
    text: str
    bar: str  # that which the text holds, if any


def weave(
    messages: Sequence[T],
    form: MessageForm[T],
    told: Sequence[Note],
    bar: str,
    news: Sequence[str],
    *,
    whole: bool,
) -> tuple[list[T], Note | None]:
    """Give the messages with the notes that the model was `told`, and with a new one, which is given too.

    Unless the messages are the `whole` history, the provider has the earlier notes.
    """
    if not (told or bar or news):
        return list(messages), None
    landmarks = [digest(form.landmark(message)) for message in messages]
    told = _find(told, landmarks) if whole else told
    last = next((at for at in reversed(range(len(messages))) if landmarks[at] is not None), None)
    shown = next((note.bar for note in reversed(told) if note.bar), "")
    # Changing an earlier message costs the cache from there on, which a bar alone is not worth.
    if bar == shown or (last != len(messages) - 1 and not news):
        bar = ""
    new = None
    if last is not None and (bar or news):
        new = Note(last, landmarks[last] or 0, _tagged([bar, *news]), bar)
    woven = list(messages)
    for note in filter(None, [*(told if whole else ()), new]):
        woven[note.position] = form.extended(woven[note.position], note.text)
    return woven, new


def latest(notes: Sequence[T]) -> list[T]:
    """Let the oldest notes go, many at once, since each loss spoils the cache."""
    return list(notes[max(0, len(notes) // _NOTES_DROPPED_AT_ONCE - 1) * _NOTES_DROPPED_AT_ONCE :])


def read_notes(lines: Sequence[str]) -> list[Note]:
    """Read notes that were written as JSON, less any that is damaged."""
    notes = []
    for line in latest([line for line in lines if line]):
        with suppress(msgspec.DecodeError):
            notes.append(msgspec.json.decode(line, type=Note))
    return notes


def digest(key: object) -> int | None:
    """Give a number for a key of plain text, which unlike its `hash` is the same in every process."""
    return None if key is None else crc32(ascii(key).encode())


def _find(notes: Sequence[Note], landmarks: list[int | None]) -> list[Note]:
    """Place each note whose message is still there. Trimming a history moves messages only forwards."""
    found, backwards = [], landmarks[::-1]
    for note in notes:
        start = max(0, len(landmarks) - 1 - note.position)
        if note.landmark in backwards[start:]:
            found.append(note._replace(position=len(landmarks) - 1 - backwards.index(note.landmark, start)))
    return found


def _tagged(paragraphs: Sequence[str]) -> str:
    body = "\n\n".join(filter(None, paragraphs)).replace(f"</{_TAG}", f"<\\/{_TAG}")
    return f"<{_TAG}>\n{body}\n</{_TAG}>"


def without_notes(text: str) -> str:
    """Give a message's text as it was before notes were added to it."""
    while text.endswith(f"\n</{_TAG}>") and f"<{_TAG}>\n" in text:
        text = text.rpartition(f"<{_TAG}>\n")[0].removesuffix("\n\n")
    return text


def extended_content(content: Any, paragraph: str, block_type: str = "text") -> Any:
    """Copy a message's content, which is text or blocks, with a paragraph at its end."""
    if isinstance(content, str | None):
        return f"{content}\n\n{paragraph}" if content else paragraph
    return [*content, {"type": block_type, "text": paragraph}]


def _landmark(message: Any) -> Hashable | None:
    if not isinstance(message, Mapping):  # a client's own object, which is always the model's
        return None
    if message.get("type") in _TEXT_RESULTS:
        for_a_program = (message.get("caller") or {}).get("type") == "program"
        return None if for_a_program else ("result", message.get("call_id"))
    if message.get("role") not in ("user", "tool"):
        return None
    content = message.get("content")
    if isinstance(content, list | tuple):
        blocks = [block for block in content if isinstance(block, Mapping)]
        content = "".join(str(block.get("tool_use_id") or block.get("text", "")) for block in blocks)
    return message["role"], message.get("tool_call_id") or str(content)


def _extended(message: Any, paragraph: str) -> Any:
    field = "output" if message.get("type") in _TEXT_RESULTS else "content"
    content = message.get(field)
    is_responses = field == "output" or (
        isinstance(content, list | tuple)
        and any(isinstance(block, Mapping) and block.get("type") in _INPUT_BLOCKS for block in content)
    )
    return {**message, field: extended_content(content, paragraph, "input_text" if is_responses else "text")}


#: Messages as dictionaries: those of Chat Completions, of Responses and of Anthropic's API.
DICTIONARIES: MessageForm[Any] = MessageForm(_landmark, _extended)
