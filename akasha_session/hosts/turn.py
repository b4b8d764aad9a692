"""One run of a framework's agent, told to the hooks as one turn."""

import asyncio
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from attrs import Factory, define

import akasha_hookspecs as events
from akasha_session.errors import InvalidInput, NotFound
from akasha_session.errors import LoopCancelled as LoopCancelled
from akasha_session.hosts.bar_trail import BarTrail
from akasha_session.hosts.identity import Identity
from akasha_session.runtime import Akasha
from akasha_session.signals import Signals
from akasha_session.tools import call_tool

TOOL_PREFIX = "akasha_"
SEARCH_TOOL = f"{TOOL_PREFIX}search"
UNAVAILABLE = "Memory is unavailable right now."
_MAX_UNANSWERED = 1024


@define
class Conversation:
    """What outlives a turn."""

    turns: int = 0
    trail: BarTrail = Factory(BarTrail)
    #: Hashes of the prompts and results since the model last replied, which a retry will bring again.
    unanswered: set[int] = Factory(set)
    #: The id of the last compaction, where a framework shows one only as an item of the history.
    compaction: object = None


@define
class Guard:
    """A `with` block whose failure becomes an observation, and never reaches the host."""

    _signals: Signals
    _source: str
    _who: Identity

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, Exception):
            self._signals.report_failure(self._source, error, *self._who)
        return isinstance(error, Exception)


class Turn:
    """Adapters call these methods, and read the framework's objects, inside `with turn.guard`."""

    def __init__(self, akasha: Akasha, who: Identity, conversation: Conversation, guard: Guard) -> None:
        self.who = who
        self.conversation = conversation
        self.guard = guard
        #: Why a plugin wants the run stopped, once one does.
        self.cancel_reason: str | None = None
        self.has_replied = False
        self._akasha = akasha
        self._hook = akasha.hook
        self._ids: dict[str, Any] = who._asdict()
        self._attempt = uuid4().hex
        self._number = self._step = 0
        self._open = False
        self._heard: set[int] = set()
        # What has streamed of the reply under way; None between requests.
        self._partial: dict[str, list[str]] | None = None

    def start(self) -> None:
        self.conversation.turns += 1
        self._number, self._open = self.conversation.turns, True
        self._hook.akasha_turn_start(event=events.TurnStart(**self._ids, turn=self._number))

    def prompt(self, text: str) -> None:
        """Record what a person said, unless it is known."""
        if text and self._is_news("prompt", text):
            self._hook.akasha_user_message(event=events.UserMessage(**self._ids, text=text))

    def bar(self, *, can_search: bool = True) -> str:
        return self._akasha.prompt_context(*self.who, search_tool=SEARCH_TOOL if can_search else "")

    def request(self) -> None:
        """Note that the model is being asked, perhaps again."""
        self._close_request()
        self._step += 1
        self._partial = {"text": [], "reasoning": []}
        start = events.StreamStart(**self._ids, turn=self._number, step=self._step, attempt=self._attempt)
        self._hook.akasha_stream_start(event=start)

    def chunk(self, stream: str, block: int, text: str) -> None:
        if not (text and self._open):
            return
        if self._partial and stream in self._partial:
            self._partial[stream].append(text)
        session, scope = self.who
        event = events.StreamChunk(
            session=session, scope=scope, text=text, stream=stream, block=block, attempt=self._attempt
        )
        if cancels := self._hook.akasha_stream_chunk(event=event):
            self.cancel_reason = cancels[0].reason

    def reply(self, text: str, reasoning: str, input_tokens: int = 0, output_tokens: int = 0) -> None:
        self.has_replied = True
        self.conversation.unanswered.clear()
        self._record_reply(text, reasoning, input_tokens=input_tokens, output_tokens=output_tokens)

    def tool_call(self, call_id: str, name: str, arguments: str) -> None:
        self._heard.discard(hash(("result", call_id)))  # some providers give every call the same id
        call = events.ToolCall(**self._ids, call_id=call_id, name=name, arguments=arguments)
        self._hook.akasha_tool_call(event=call)

    def tool_result(self, call_id: str, text: str, *, is_error: bool) -> None:
        """Record a tool's result, unless it is known."""
        if self._is_news("result", call_id):
            result = events.ToolResult(**self._ids, call_id=call_id, text=text, is_error=is_error)
            if cancels := self._hook.akasha_tool_result(event=result):
                self.cancel_reason = cancels[0].reason

    def compaction(self, summary: str, *, kept: int) -> None:
        self._hook.akasha_compaction_end(event=events.CompactionEnd(**self._ids, summary=summary, kept=kept))

    def end(self, error: BaseException | None = None) -> None:
        """End the turn, once, keeping what had streamed of an unfinished reply."""
        if not self._open:
            return
        self._open = False
        with self.guard:
            if self._partial and any(self._partial.values()):
                self._record_reply("".join(self._partial["text"]), "".join(self._partial["reasoning"]))
            self._close_request()
            failed = isinstance(error, Exception) and not self.cancel_reason
            reason = "completed" if error is None else "error" if failed else "aborted"
            self._hook.akasha_turn_end(event=events.TurnEnd(**self._ids, turn=self._number, reason=reason))

    def raise_if_cancelled(self) -> None:
        if self.cancel_reason:
            raise LoopCancelled(self.cancel_reason)

    def answer(self, tool: str, arguments: Mapping[str, Any] | str) -> str:
        """Run one of the memory tools within this turn's scope. This may block for two seconds."""
        with self.guard:
            incomplete = not self._akasha.catch_up()
            memory = self._akasha.memory_for(self.who.scope)
            try:
                return call_tool(memory, tool, arguments, session=self.who.session, incomplete=incomplete)
            except (InvalidInput, NotFound) as error:
                return f"Error: {error}"
        return UNAVAILABLE

    async def answer_async(self, tool: str, arguments: Mapping[str, Any] | str) -> str:
        return await asyncio.to_thread(self.answer, tool, arguments)

    def _is_news(self, *content: str) -> bool:
        key, unanswered = hash(content), self.conversation.unanswered
        is_news = key not in self._heard and key not in unanswered
        self._heard.add(key)
        if is_news and len(unanswered) < _MAX_UNANSWERED:
            unanswered.add(key)
        return is_news

    def _record_reply(self, text: str, reasoning: str, **usage: Any) -> None:
        message = events.AssistantMessage(**self._ids, text=text, reasoning=reasoning, **usage)
        self._hook.akasha_assistant_message(event=message)
        self._close_request()

    def _close_request(self) -> None:
        if self._partial is not None:
            self._partial = None
            self._hook.akasha_stream_end(event=events.StreamEnd(**self._ids, attempt=self._attempt))
