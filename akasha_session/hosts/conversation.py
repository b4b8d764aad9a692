"""Drive the hooks for a harness: a `Conversation` is one session, and a `Run` is one of its turns."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import copy_context
from hashlib import blake2b
from pathlib import Path
from types import EllipsisType
from typing import Any, Self, TypeVar
from uuid import uuid4

from attrs import define

import akasha_hookspecs as events
from akasha_session.errors import InvalidInput, LoopCancelled, NotFound
from akasha_session.hosts.notes import DICTIONARIES, MessageForm, Note, digest, latest, read_notes, weave
from akasha_session.memory import Memory
from akasha_session.names import Name, name_of, tenant_scope
from akasha_session.plugins.conversations import ConversationState
from akasha_session.runtime import SCOPE_WAIT_SECONDS, Akasha
from akasha_session.signals import Signals
from akasha_session.tools import Tool, call_tool, offered

T = TypeVar("T")
Arguments = Mapping[str, Any] | str
A = TypeVar("A", bound=Arguments)

TOOL_PREFIX = "akasha_"
SEARCH_TOOL = f"{TOOL_PREFIX}search"
UNAVAILABLE = "Memory is unavailable right now."
_UNFINISHED = "The run ended, or paused, before this call had a result."
_SHARED_WAIT_SECONDS = 2  # for the index, where a host's whole history may be waiting
_MAX_UNANSWERED = 256
_MAX_RETRIES = 5  # of one request, whatever a plugin asks


@define
class Guard:
    """A `with` block whose failure becomes an observation, and never reaches the host."""

    _signals: Signals
    _source: str
    _session: str = ""
    _scope: str = ""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if not isinstance(error, Exception) or isinstance(error, LoopCancelled):
            return False
        self._signals.report_failure(self._source, error, self._session, self._scope)
        return True


class Conversation:
    """One session of a harness, as `Akasha.session` gives it. It is cheap, and needs no closing."""

    def __init__(
        self,
        akasha: Akasha,
        id: "Name | None" = None,
        *,
        scope: "Name | EllipsisType | None" = ...,
        cwd: Path | str | None = None,
    ) -> None:
        self.akasha = akasha
        self.id = _spelled("the session's id", id) or str(uuid4())
        #: The scope as events give it.
        self.scope = "" if scope is ... else tenant_scope(_spelled("scope", scope)) or f"~session:{self.id}"
        self.cwd = None if cwd is None else str(cwd)
        self.parent: str | None = None
        self.is_subagent = False

    @property
    def tools(self) -> list[Tool]:
        """The memory tools, to offer to the model."""
        return memory_tools(self.akasha)

    @property
    def memory(self) -> Memory:
        """The sessions that this one may see, for the app to search and read."""
        return self.akasha.memory_for(self.scope)

    def turn(self, prompt: str = "") -> "Run":
        """Begin a turn. End it with `with`, `async with` or `Run.end`."""
        run = Run(self)
        run.prompt(prompt)
        return run

    def subagent(self, id: "Name | None" = None) -> "Conversation":
        """Give a session for an agent that this one's model instructs, in the same scope."""
        child = Conversation(self.akasha, id, cwd=self.cwd)
        child.scope, child.parent, child.is_subagent = self.scope, self.id, True
        return child

    def compacted(self, summary: str = "", *, kept: int = 0, id: object = None, run: str = "") -> None:
        """Record that all but the last `kept` messages were folded. A repeat of the last `id` is ignored."""
        state = self._state()
        if id is None or digest(id) != state.compaction:
            state.compaction = digest(id)
            end = events.CompactionEnd(session=self.id, scope=self.scope, run=run, summary=summary, kept=kept)
            self.akasha.hook.akasha_compaction_end(event=end)

    def answer(self, name: str, arguments: Arguments) -> str:
        """Run one of the memory tools within this session's scope. It may first wait for the index."""
        with self._guard():
            memory = self.akasha._view(self.scope)
            seconds = SCOPE_WAIT_SECONDS if self.scope else _SHARED_WAIT_SECONDS
            incomplete = not self.akasha._is_caught_up(self.scope, seconds)
            try:
                tool = name.removeprefix(TOOL_PREFIX)
                return call_tool(memory, tool, arguments, session=self.id, incomplete=incomplete)
            except (InvalidInput, NotFound) as error:
                return f"Error: {error}"
        return UNAVAILABLE

    def _guard(self) -> Guard:
        return Guard(self.akasha.signals, "adapter", self.id, self.scope)

    def _state(self) -> ConversationState:
        return self.akasha._conversations.states.use((self.scope, self.id))


class Run:
    """One turn: a prompt, and the requests and tool calls that answer it.

    Only `LoopCancelled` is raised, and only if a plugin asks that the run stop.
    """

    def __init__(self, conversation: Conversation, *, resumed: bool = False) -> None:
        self.conversation = conversation
        self.id = uuid4().hex
        #: Read the host's own objects inside `with run.guard`.
        self.guard = conversation._guard()
        #: Why a plugin wants the run stopped, once one does.
        self.cancel_reason: str | None = None
        #: Turn this off if the app screens replies: one that was cut short has not been screened.
        self.keeps_unfinished = True
        self.is_open = True
        self._akasha, self._hook = conversation.akasha, conversation.akasha.hook
        self._ids: dict[str, Any] = {"session": conversation.id, "scope": conversation.scope, "run": self.id}
        self._state = conversation._state()
        self._number, self._step, self._retries = next(self._state.turns), 0, 0
        self._open_calls: dict[str, str | None] = {}  # each with its refusal
        self._began_ns = time.time_ns()
        self._earlier_notes: list[Note] | None = None  # read at the first request
        self._own_notes: list[Note] = []
        # For the next request, until the model has answered one that carried them:
        self._reminders: list[str] = []
        self._advice: list[str] = []
        self._note: Note | None = None
        # Of the request under way:
        self._streamed: dict[str, list[str]] | None = None
        self._is_cut = False

        start = events.SessionStart(
            session=conversation.id,
            scope=conversation.scope,
            cwd=conversation.cwd,
            parent=conversation.parent,
            subagent=conversation.is_subagent,
        )
        if start != self._state.start:
            self._state.start = start
            self._hook.akasha_session_start(event=start)
        self._hook.akasha_turn_start(event=events.TurnStart(**self._ids, turn=self._number, resumed=resumed))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.end(error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        await self.end_async(error)

    def prompt(self, text: str, *, has_media: bool = False) -> None:
        """Record what a person said, unless the model has yet to answer those very words.

        Pass `has_media` if they may have sent only a picture or a recording.
        """
        if (text or has_media) and self._is_unanswered_news("prompt", text):
            self._hook.akasha_user_message(event=events.UserMessage(**self._ids, text=text))

    def compacted(self, summary: str = "", *, kept: int = 0, id: object = None) -> None:
        """Record a compaction during this turn, as `Conversation.compacted` does."""
        self.conversation.compacted(summary, kept=kept, id=id, run=self.id)

    # Requests

    def request(
        self,
        messages: Sequence[T],
        form: MessageForm[T] = DICTIONARIES,
        *,
        can_search: bool = True,
        whole: bool = True,
    ) -> list[T]:
        """Begin a request, and give the messages to send: a copy with the bar and reminders.

        Turn off `can_search` if the model is not offered the tools, and `whole` if the provider keeps the
        history and these are only the new messages.
        """
        self.raise_if_cancelled()
        self.fetch_reminder()
        return self._begin(messages, form, can_search, whole)

    async def request_async(
        self,
        messages: Sequence[T],
        form: MessageForm[T] = DICTIONARIES,
        *,
        can_search: bool = True,
        whole: bool = True,
    ) -> list[T]:
        """Do as `request` does, waiting for reminders off the event loop."""
        self.raise_if_cancelled()
        await off_the_loop(self.fetch_reminder)
        return self._begin(messages, form, can_search, whole)

    def fetch_reminder(self) -> bool:
        """Wait for what the next request should be told, as `request` does, and tell whether there is any."""
        if self._earlier_notes is None:
            self._earlier_notes = self._read_notes()
        # Left with the session, where the next turn finds it if this one has been cancelled meanwhile.
        if reminder := self._akasha.reminder(self.conversation.id, self.conversation.scope, run=self.id):
            self._state.waiting.append(reminder)
        return bool(reminder)

    def restart(self) -> None:
        """Begin the same request anew, as after a broken connection, and forget what had streamed."""
        self._close_request()
        self._step += 1
        self._streamed, self._is_cut = {}, False
        start = events.StreamStart(**self._ids, turn=self._number, step=self._step, attempt=self.id)
        self._hook.akasha_stream_start(event=start)

    def chunk(self, text: str, stream: str = "text", block: int = 0) -> bool:
        """Hear a piece of "text", "reasoning" or "tool-call" arguments. True means stop reading."""
        if text and self._streamed is not None and not self._is_cut:
            self._streamed.setdefault(stream, []).append(text)
            chunk = events.StreamChunk(**self._ids, text=text, stream=stream, block=block, attempt=self.id)
            if cancels := self._hook.akasha_stream_chunk(event=chunk):
                self._is_cut = True
                self._retries += 1
                self._obey(cancels)
        return self._is_cut

    def accepts(self, text: str = "", reasoning: str = "", arguments: Iterable[str] = ()) -> bool:
        """End a request without recording its reply. False means that it looped: drop it and ask again.

        Whatever of the reply was not streamed is checked now. `arguments` are those of its tool calls.
        """
        if (streamed := self._streamed) is None:
            return True
        for stream, blocks in ("reasoning", [reasoning]), ("text", [text]), ("tool-call", arguments):
            for block, whole in enumerate(() if stream in streamed else blocks):
                self.chunk(whole, stream, block)
        if self._is_cut:
            self.raise_if_cancelled()
        else:
            self._retries = 0
            if self._note:
                self._own_notes.append(self._note)
                self._reminders, self._advice, self._note = [], [], None
        self._close_request()
        return not self._is_cut

    def reply(
        self,
        text: str = "",
        reasoning: str = "",
        *,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
    ) -> bool:
        """Record the model's reply, if `accepts` does. Cached tokens are no part of `input_tokens`."""
        if accepted := self.accepts(text, reasoning):
            self._state.unanswered.clear()  # some providers give every call the same id
            message = events.AssistantMessage(
                **self._ids,
                text=text,
                reasoning=reasoning,
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                cache_read_tokens=cache_read_tokens,
                cache_write_tokens=cache_write_tokens,
            )
            self._hook.akasha_assistant_message(event=message)
        return accepted

    def raise_if_cancelled(self) -> None:
        if self.cancel_reason:
            raise LoopCancelled(self.cancel_reason)

    # Tools

    def use_tool(self, call_id: str, name: str, arguments: A, dispatch: Callable[[str, A], object]) -> str:
        """Run a call, record it, and give the text for the model. `dispatch` runs any tool but ours."""
        if (text := self.tool_call(call_id, name, arguments)) is None:
            text = as_text((self.answer if self.offers(name) else dispatch)(name, arguments))
        self.tool_result(call_id, text)
        return text

    async def use_tool_async(
        self, call_id: str, name: str, arguments: A, dispatch: Callable[[str, A], Awaitable[object]]
    ) -> str:
        """Do as `use_tool` does, with a `dispatch` that is awaited."""
        if (text := self.tool_call(call_id, name, arguments)) is None:
            text = as_text(await (self.answer_async if self.offers(name) else dispatch)(name, arguments))
        self.tool_result(call_id, text)
        return text

    def offers(self, name: str) -> bool:
        """Tell whether a tool is one of the memory tools."""
        return any(tool.name == name for tool in self.conversation.tools)

    def tool_call(self, call_id: str, name: str, arguments: Arguments) -> str | None:
        """Record a call that is about to run. If text is returned, make that its error and do not run it."""
        if call_id not in self._open_calls:
            call = events.ToolCall(**self._ids, call_id=call_id, name=name, arguments=as_text(arguments))
            refusals = self._hook.akasha_tool_call(event=call)
            self._open_calls[call_id] = refusals[0].reason if refusals else None
        return self._open_calls[call_id]

    def refusal(self, call_id: str) -> str | None:
        """Give what `tool_call` returned for a call that awaits its result."""
        return self._open_calls.get(call_id)

    def expect_result(self, call_id: str) -> None:
        """Await the result of a call that another process recorded."""
        self._open_calls.setdefault(call_id, None)

    def tool_result(self, call_id: str, text: str, *, is_error: bool = False, media: object = None) -> None:
        """Record the result of a call that awaits one. `media` is what it gave besides text."""
        if call_id in self._open_calls:
            refusal = self._open_calls.pop(call_id)
            is_error |= refusal is not None and refusal in text
            self._is_unanswered_news("result", call_id)
            fingerprint = blake2b(ascii(media).encode(), digest_size=16).hexdigest() if media else ""
            result = events.ToolResult(
                **self._ids, call_id=call_id, text=text, is_error=is_error, media=fingerprint
            )
            self._obey(self._hook.akasha_tool_result(event=result))

    def lacks_result(self, call_id: str) -> bool:
        """Tell whether a result that the history ends with has yet to be recorded."""
        return call_id in self._open_calls or digest(("result", call_id)) not in self._state.unanswered

    def answer(self, name: str, arguments: Arguments) -> str:
        """Run one of the memory tools, as `Conversation.answer` does."""
        return self.conversation.answer(name, arguments)

    async def answer_async(self, name: str, arguments: Arguments) -> str:
        """Do as `answer` does, off the event loop."""
        return await asyncio.to_thread(self.answer, name, arguments)

    # The end

    def checkpoint(self) -> None:
        """Write down the turn so far, so that another process can resume it."""
        with self.guard:
            if journal := self._akasha.memory.journal:
                journal.checkpoint(events.TurnEnd(**self._ids, turn=self._number))
            if self._own_notes:
                self._save_notes()
                self._earlier_notes, self._own_notes = self._state.notes, []

    def end(self, error: BaseException | None = None, *, reason: str = "") -> None:
        """End the turn, once, and write it down. `reason` replaces that which `error` implies."""
        if not self.is_open:
            return
        self.is_open = False
        with self.guard:
            streamed, is_dropped = self._streamed or {}, self._is_cut and not self.cancel_reason
            self._close_request()
            text, reasoning = ("".join(streamed.get(stream, ())) for stream in ("text", "reasoning"))
            if (text or reasoning) and self.keeps_unfinished and not is_dropped:
                message = events.AssistantMessage(**self._ids, text=text, reasoning=reasoning)
                self._hook.akasha_assistant_message(event=message)
            failed = isinstance(error, Exception) and not self.cancel_reason
            reason = reason or ("completed" if error is None else "error" if failed else "aborted")
            for call_id in list(self._open_calls):
                result = events.ToolResult(**self._ids, call_id=call_id, text=_UNFINISHED, is_error=True)
                self._hook.akasha_tool_result(event=result)
            self._open_calls.clear()
            self._state.waiting.extend(self._reminders)
            self._hook.akasha_turn_end(event=events.TurnEnd(**self._ids, turn=self._number, reason=reason))
            if self._own_notes:
                self._save_notes()

    async def end_async(self, error: BaseException | None = None, *, reason: str = "") -> None:
        """Do as `end` does, off the event loop. Cancelling the caller does not stop it."""
        await off_the_loop(lambda: self.end(error, reason=reason))

    def _begin(self, messages: Sequence[T], form: MessageForm[T], can_search: bool, whole: bool) -> list[T]:
        self.restart()
        with self.guard:
            while self._state.waiting:
                self._reminders.append(self._state.waiting.popleft())
            tool = SEARCH_TOOL if can_search else ""
            bar = self._akasha.prompt_context(self.conversation.id, self.conversation.scope, search_tool=tool)
            news = [*self._reminders, *self._advice]
            told = [*(self._earlier_notes or ()), *self._own_notes]
            woven, self._note = weave(messages, form, told, bar, news, whole=whole)
            return woven
        return list(messages)

    def _read_notes(self) -> list[Note]:
        if (journal := self._akasha.memory.journal) and not self._state.has_unsaved_notes:
            with self.guard:
                self._state.notes = read_notes(journal.notes((self.conversation.scope, self.conversation.id)))
        return self._state.notes

    def _save_notes(self) -> None:
        state, redact = self._state, self._akasha._redactor.text
        state.notes = latest([*state.notes, *self._own_notes])
        if (journal := self._akasha.memory.journal) and not state.has_unsaved_notes:
            state.has_unsaved_notes = True
            lines = [json.dumps(note._replace(text=redact(note.text))) for note in self._own_notes]
            journal.keep_notes((self.conversation.scope, self.conversation.id), lines, self._began_ns)
            state.has_unsaved_notes = False

    def _obey(self, cancels: Sequence[events.Cancel]) -> None:
        for cancel in cancels:
            if not cancel.note or self._retries > _MAX_RETRIES:
                self.cancel_reason = cancel.reason
            elif cancel.note not in self._advice:
                self._advice.append(cancel.note)

    def _is_unanswered_news(self, *content: str) -> bool:
        unanswered = self._state.unanswered
        is_news = digest(content) not in unanswered
        if len(unanswered) < _MAX_UNANSWERED:
            unanswered.add(digest(content))
        return is_news

    def _close_request(self) -> None:
        if self._streamed is not None:
            self._streamed = None
            self._hook.akasha_stream_end(event=events.StreamEnd(**self._ids, attempt=self.id))


def memory_tools(akasha: Akasha | None) -> list[Tool]:
    """Give the tools under the names that a harness's model calls them by: with None, the default set."""
    tools = offered(akasha.settings.tools) if akasha else offered()
    return [tool._replace(name=TOOL_PREFIX + tool.name) for tool in tools]


def as_text(value: object) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError):  # it has keys that JSON lacks, or holds itself
        return str(value)


def off_the_loop(function: Callable[[], T]) -> asyncio.Future[T]:
    """Call a function on a thread. It runs to its end even if the caller is, or has been, cancelled."""
    future = asyncio.get_running_loop().run_in_executor(None, copy_context().run, function)
    return asyncio.shield(future)


def _spelled(option: str, name: object) -> str:
    return "" if name is None else name_of(option, name)
