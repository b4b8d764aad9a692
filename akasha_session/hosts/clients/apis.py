"""The three APIs: how each spells a history, a reply, a stream, a tool and a tool's result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar

from attrs import Factory, define

from akasha_session.hosts import openai_items
from akasha_session.hosts.adapter import Outcome, token_counts
from akasha_session.hosts.clients.history import Entry
from akasha_session.hosts.conversation import Arguments
from akasha_session.hosts.openai_items import STREAMS, as_item, text_of
from akasha_session.tools import Tool

Json = Mapping[str, Any]
Calls = dict[str, tuple[str, Arguments]]

_INSTRUCTING = ("system", "developer")


@define
class History:
    """A request's messages, from the provider's last compaction on."""

    entries: list[Entry] = Factory(list)
    instructions: list[str] = Factory(list)
    #: Those of the last reply.
    calls: Calls = Factory(dict)

    def add_reply(self, reply: "Reply") -> None:
        if reply.summary is not None:
            self.entries.clear()
        self.entries.append(reply.entry)
        self.calls = reply.calls

    def add_prompt(self, content: object) -> None:
        text, _, media = _outcome(content)
        self.entries.append(Entry("prompt", text, media=media))

    def add_result(self, call_id: str, outcome: Outcome) -> None:
        self.entries.append(Entry("result", outcome.text, (call_id,), outcome.is_error, outcome.media))


@define
class Reply:
    text: str = ""
    reasoning: str = ""
    #: Those that the app is to run.
    calls: Calls = Factory(dict)
    #: Those that the provider ran, and what they gave.
    hosted_calls: Calls = Factory(dict)
    hosted_results: dict[str, Outcome] = Factory(dict)
    #: Not None if the provider compacted the history before it answered.
    summary: str | None = None
    #: The keywords of `Run.reply`.
    tokens: dict[str, int] = Factory(dict)
    id: str = ""

    @property
    def entry(self) -> Entry:
        return Entry("reply", self.text.strip(), tuple(self.calls))


class Api(ABC):
    """The class reads and writes whole messages. An instance gathers one streamed reply.

    It passes each piece to `hear`, as to `Run.chunk`, and gives back the answer: whether to stop.
    """

    path: ClassVar[str]
    history_field: ClassVar[str] = "messages"

    def __init__(self, hear: Callable[[str, str, int], bool]) -> None:
        self._hear = hear
        self.is_calling = self.is_done = False

    @classmethod
    @abstractmethod
    def history(cls, messages: Sequence[Any], body: Json) -> History: ...

    @classmethod
    @abstractmethod
    def reply(cls, response: Json) -> Reply: ...

    @classmethod
    @abstractmethod
    def definition(cls, tool: Tool) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def call(cls, call: Json) -> tuple[str, str, Arguments] | None:
        """Give the id, name and arguments of a call, if it is one of this API's."""

    @classmethod
    @abstractmethod
    def result(cls, call_id: str, text: str, is_error: bool) -> dict[str, Any]: ...

    @abstractmethod
    def add(self, event: Any) -> bool: ...

    @abstractmethod
    def gathered(self) -> Reply: ...


class ChatCompletions(Api):
    """Only the first choice is read."""

    path = "/chat/completions"

    def __init__(self, hear: Callable[[str, str, int], bool]) -> None:
        super().__init__(hear)
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[tuple[str, str, list[str]]] = []
        self._arguments: dict[int | None, list[str]] = {}  # of the latest call with each index
        self._usage: Any = None
        self._has_choices = False

    @classmethod
    def history(cls, messages: Sequence[Any], body: Json) -> History:
        history = History()
        for message in map(as_item, messages):
            role, content = message.get("role"), message.get("content")
            if role == "assistant":
                history.add_reply(cls._message(message))
            elif role == "user":
                history.add_prompt(content)
            elif role == "tool":
                history.add_result(message.get("tool_call_id") or "", _outcome(content))
            elif role in _INSTRUCTING:
                history.instructions.append(text_of(content))
        return history

    @classmethod
    def reply(cls, response: Json) -> Reply:
        reply = cls._message(response["choices"][0]["message"])
        usage = response.get("usage") or {}
        reply.tokens = _openai_tokens(usage, "prompt_tokens", "completion_tokens")
        return reply

    @classmethod
    def definition(cls, tool: Tool) -> dict[str, Any]:
        return {"type": "function", "function": tool._asdict()}

    @classmethod
    def call(cls, call: Json) -> tuple[str, str, Arguments] | None:
        if not (called := call.get("function") or call.get("custom")):
            return None
        return call.get("id") or "", called["name"], called.get("arguments") or called.get("input") or "{}"

    @classmethod
    def result(cls, call_id: str, text: str, is_error: bool) -> dict[str, Any]:
        return {"role": "tool", "tool_call_id": call_id, "content": text}

    def add(self, event: Any) -> bool:
        self._usage, stop = event.usage or self._usage, False
        for choice in event.choices or ():
            if choice.index:
                self._has_choices = True
                continue
            if choice.finish_reason and not self._has_choices:
                self.is_done = True
            if (delta := choice.delta) is None:
                continue
            if (extra := delta.model_extra) and (thought := _reasoning(extra)):
                self._reasoning.append(thought)
                stop = self._hear(thought, "reasoning", 0)
            if text := text_of(delta.content or delta.refusal):
                self._text.append(text)
                stop = self._hear(text, "text", 0)
            for call in delta.tool_calls or ():
                stop = self._add_call(call)
        return stop

    def gathered(self) -> Reply:
        calls = [
            {"id": id, "function": {"name": name, "arguments": "".join(pieces)}}
            for id, name, pieces in self._calls
        ]
        message = {"content": "".join(self._text), "reasoning": "".join(self._reasoning), "tool_calls": calls}
        return self.reply({"choices": [{"message": message}], "usage": self._usage and as_item(self._usage)})

    def _add_call(self, call: Any) -> bool:
        self.is_calling = True
        name, piece = (call.function.name, call.function.arguments) if call.function else ("", "")
        # Some servers give every call the index 0, and some repeat a call's id with each piece.
        if call.index not in self._arguments or (call.id and all(call.id != id for id, _, _ in self._calls)):
            self._arguments[call.index] = []
            self._calls.append((call.id or "", name or "", self._arguments[call.index]))
        self._arguments[call.index].append(piece or "")
        return self._hear(piece, "tool-call", len(self._calls))

    @classmethod
    def _message(cls, message: Json) -> Reply:
        text, reasoning = text_of(message.get("content") or message.get("refusal")), _reasoning(message)
        if text.lstrip().startswith("<think>"):  # as a server with no reasoning parser leaves it
            reasoning, _, text = (part.strip() for part in text.lstrip()[7:].partition("</think>"))
        calls = filter(None, map(cls.call, _blocks(message.get("tool_calls"))))
        return Reply(text, reasoning, {id: (name, arguments) for id, name, arguments in calls})


class Responses(Api):
    path = "/responses"
    history_field = "input"

    def __init__(self, hear: Callable[[str, str, int], bool]) -> None:
        super().__init__(hear)
        self._items: list[Any] = []
        self._response: Any = None

    @classmethod
    def history(cls, messages: Sequence[Any], body: Json) -> History:
        history = History(instructions=[text_of(body.get("instructions"))])
        for is_reply, items in groupby(map(as_item, messages), openai_items.from_model):
            if is_reply:
                history.add_reply(cls._output(list(items)))
                continue
            for item in items:
                if item.get("role") == "user":
                    history.add_prompt(item.get("content"))
                elif item.get("role") in _INSTRUCTING:
                    history.instructions.append(text_of(item.get("content")))
                else:
                    history.add_result(item.get("call_id") or "", openai_items.outcome(item))
        return history

    @classmethod
    def reply(cls, response: Json) -> Reply:
        reply = cls._output(response.get("output") or ())
        reply.id = response.get("id") or ""
        reply.tokens = _openai_tokens(response.get("usage") or {}, "input_tokens", "output_tokens")
        return reply

    @classmethod
    def definition(cls, tool: Tool) -> dict[str, Any]:
        return {"type": "function", **tool._asdict(), "strict": False}

    @classmethod
    def call(cls, call: Json) -> tuple[str, str, Arguments] | None:
        if call.get("type") != "function_call":
            return None
        return call["call_id"], call["name"], call.get("arguments") or "{}"

    @classmethod
    def result(cls, call_id: str, text: str, is_error: bool) -> dict[str, Any]:
        return {"type": "function_call_output", "call_id": call_id, "output": text}

    def add(self, event: Any) -> bool:
        if stream := STREAMS.get(kind := event.type):
            return self._hear(event.delta, stream, event.output_index)
        if kind == "response.output_item.added":
            self.is_calling |= bool(getattr(event.item, "call_id", None))
        elif kind == "response.output_item.done":
            self._items.append(event.item)
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._response, self.is_done = event.response, True
        return False

    def gathered(self) -> Reply:
        response = as_item(self._response or {})
        return self.reply({**response, "output": response.get("output") or list(map(as_item, self._items))})

    @staticmethod
    def _output(items: Sequence[Json]) -> Reply:
        items = [{"type": "message", **item} if "role" in item else item for item in items]
        reply = Reply(*openai_items.words(items), hosted_results=openai_items.results(items))
        for call_id, call in openai_items.calls(items).items():
            (reply.hosted_calls if call_id in reply.hosted_results else reply.calls)[call_id] = call
        if any(item.get("type") == "compaction" for item in items):
            reply.summary = ""  # it is encrypted
        return reply


class Messages(Api):
    path = "/v1/messages"
    #: For each kind of delta: its field, the block's field that it adds to, and its stream.
    _DELTAS: ClassVar = {
        "text_delta": ("text", "text", "text"),
        "thinking_delta": ("thinking", "thinking", "reasoning"),
        "input_json_delta": ("partial_json", "input", "tool-call"),
        "compaction_delta": ("content", "content", None),
    }

    def __init__(self, hear: Callable[[str, str, int], bool]) -> None:
        super().__init__(hear)
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: dict[str, Any] = {}

    @classmethod
    def history(cls, messages: Sequence[Any], body: Json) -> History:
        history = History(instructions=[text_of(body.get("system"))])
        for message in map(as_item, messages):
            role, content = message.get("role"), message.get("content")
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else _blocks(content)
            if role == "assistant":
                history.add_reply(cls._content(blocks))
            elif role in _INSTRUCTING:
                history.instructions.append(text_of(blocks))
            else:
                results = [block for block in blocks if block.get("type") == "tool_result"]
                for block in results:
                    outcome = _outcome(block.get("content"), bool(block.get("is_error")))
                    history.add_result(block["tool_use_id"], outcome)
                if len(results) < len(blocks):
                    history.add_prompt([block for block in blocks if block not in results])
        return history

    @classmethod
    def reply(cls, response: Json) -> Reply:
        reply, usage = cls._content(response["content"]), response.get("usage") or {}
        reply.tokens = {
            "input_tokens": usage.get("input_tokens") or 0,
            "output_tokens": usage.get("output_tokens") or 0,
            "cache_read_tokens": usage.get("cache_read_input_tokens") or 0,
            "cache_write_tokens": usage.get("cache_creation_input_tokens") or 0,
        }
        return reply

    @classmethod
    def definition(cls, tool: Tool) -> dict[str, Any]:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    @classmethod
    def call(cls, call: Json) -> tuple[str, str, Arguments] | None:
        return (call["id"], call["name"], call.get("input") or {}) if call.get("type") == "tool_use" else None

    @classmethod
    def result(cls, call_id: str, text: str, is_error: bool) -> dict[str, Any]:
        return {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error}

    def add(self, event: Any) -> bool:
        if (kind := event.type) == "content_block_delta":
            if known := self._DELTAS.get(event.delta.type):
                source, field, stream = known
                piece = getattr(event.delta, source) or ""
                self._pieces.setdefault((event.index, field), []).append(piece)
                return stream is not None and self._hear(piece, stream, event.index)
        elif kind == "content_block_start":
            self._blocks[event.index] = as_item(event.content_block)
            self.is_calling |= event.content_block.type == "tool_use"
        elif kind in ("message_start", "message_delta"):
            usage = as_item((event.message if kind == "message_start" else event).usage or {})
            self._usage |= {name: count for name, count in usage.items() if count is not None}
            self.is_done = kind == "message_delta"
        return False

    def gathered(self) -> Reply:
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, field), pieces in self._pieces.items():
            blocks[index][field] = "".join(pieces)
        return self.reply({"content": list(blocks.values()), "usage": self._usage})

    @staticmethod
    def _content(blocks: Iterable[Json]) -> Reply:
        reply = Reply()
        for block in blocks:
            kind = str(block.get("type"))
            if kind == "text":
                reply.text += block["text"]  # a citation splits a sentence into blocks
            elif kind == "thinking":
                reply.reasoning += block["thinking"]
            elif kind.endswith("tool_use"):
                calls = reply.calls if kind == "tool_use" else reply.hosted_calls
                calls[block["id"]] = block["name"], block.get("input") or {}
            elif kind.endswith("tool_result"):
                reply.hosted_results[block["tool_use_id"]] = _outcome(block.get("content"))
            elif kind == "compaction":
                reply.summary = block.get("content")  # None if it failed
        return reply


APIS: dict[str, type[Api]] = {"chat": ChatCompletions, "responses": Responses, "messages": Messages}


def _blocks(content: object) -> list[Json]:
    """List a message's blocks, unless they are in an iterator, which only the client may use up."""
    return list(map(as_item, content)) if isinstance(content, list | tuple) else []


def _outcome(content: object, is_error: bool = False) -> Outcome:
    if isinstance(content, str):
        return Outcome(content, is_error)
    blocks = [content] if isinstance(content, Mapping) else _blocks(content)
    return openai_items.outcome({"output": blocks, "error": is_error})


def _reasoning(message: Json) -> str:
    # DeepSeek and Qwen use the first name, and vLLM and Ollama the second.
    return text_of(message.get("reasoning_content") or message.get("reasoning"))


def _openai_tokens(usage: Json, sent: str, received: str) -> dict[str, int]:
    details = usage.get(f"{sent}_details") or {}
    read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    return token_counts(usage.get(sent), usage.get(received), read, details.get("cache_write_tokens"))
