"""One call of a client, as part of a turn: what it brings, what is sent, and what comes back."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import copy
from typing import Any

from akasha_hookspecs import SessionEvent
from akasha_session.hosts.adapter import NewInput
from akasha_session.hosts.clients import history
from akasha_session.hosts.clients.apis import Api, History, Json, Reply
from akasha_session.hosts.clients.sessions import Sessions, call_clue
from akasha_session.hosts.conversation import SEARCH_TOOL, Conversation, Guard, Run, as_text
from akasha_session.hosts.openai_items import as_item
from akasha_session.plugins.conversations import Context

_PERSONAL_FIELDS = ("previous_response_id", "prompt", "user", "safety_identifier")


class Exchange:
    """A turn stays open while the app runs the tools that a reply asked for. Any process can go on with it.

    The methods that write to the disk may be called on any thread. Only `LoopCancelled` is raised.
    """

    def __init__(self, sessions: Sessions, api: type[Api], options: Any) -> None:
        """`options` are the client's own for this request, with the body that it is about to send."""
        self.api, self.akasha, self._sessions, self._options = api, sessions.akasha, sessions, options
        self.guard = Guard(self.akasha.signals, "adapter")
        #: None if the request could not be read. It is then sent as it is.
        self.run: Run | None = None
        self._body: Json = {**options.json_data, **(options.extra_json or {})}
        given = options.json_data.get(api.history_field) or ()
        self._messages = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
        self._as_given = given if isinstance(given, str) else self._messages
        self._is_whole = not (self._body.get("previous_response_id") or self._body.get("conversation"))
        self._lock = threading.Lock()  # an async caller may be cancelled while a thread is at work
        self._has_begun = self.is_over = False

    def request(self) -> Any:
        """Give the options to send: at first, and again after each reply that was not accepted."""
        options, sent = copy(self._options), self._messages
        with self._lock, self.guard:
            if not (self._has_begun or self.is_over):
                self._has_begun = True
                self._begin()
            if self.run and not self.is_over:
                sent = self.run.request(
                    self._messages, can_search=self._offers_search(), whole=self._is_whole
                )
        if sent:
            field = self._as_given if sent == self._messages else sent
            options.json_data = {**options.json_data, self.api.history_field: field}
        return options

    def accepts(self, read: Callable[[], Reply]) -> bool:
        """Record a whole reply, unless it looped and should be asked for again."""
        with self._lock, self.guard:
            if not (run := self.run) or self.is_over:
                return True
            reply = read()
            arguments = [as_text(arguments) for _, arguments in reply.calls.values()]
            if not run.accepts(reply.text, reply.reasoning, arguments):
                if reply.id and self._body.get("conversation"):  # which has taken in the input by now
                    self._messages = self._as_given = [{"role": "user", "content": ""}]
                return False
            self._record(run, reply)
        self.end()
        return True

    def end(self, error: BaseException | None = None, said: Callable[[], Reply] | None = None) -> None:
        """End a turn that has no whole reply. `said` gives as much of one as the app was shown."""
        with self._lock, self.guard:
            was_over, self.is_over = self.is_over, True
            if self.run and not was_over:
                try:
                    self._sessions.leave(self.run.conversation, self._clues_for_a_retry(said))
                finally:
                    self.run.end(error)

    def _begin(self) -> None:
        self.akasha._conversations.end_abandoned()
        self._history: History = self.api.history(self._messages, self._body)
        conversation = self._find_session()
        if journal := self.akasha.memory.journal:
            journal.restore(SessionEvent(session=conversation.id, scope=conversation.scope))
        state, entries = conversation._state(), self._history.entries
        known = state.context or Context()
        if self._is_whole:
            change = history.compare(known, entries, "\n".join(filter(None, self._history.instructions)))
        else:
            change = history.extend(known, entries)
        new = change.new_input()
        self._context = change.context
        if change.is_aside:
            run = Run(conversation)
        else:
            run = _turn_for(conversation, known, new)
            state.context = change.context
        self.run, self.guard = run, run.guard
        if change.compaction:
            run.compacted(change.compaction.summary, kept=change.compaction.kept)
        new.record(run, dict.fromkeys(new.results, ("unknown", "{}")) | self._history.calls)

    def _find_session(self) -> Conversation:
        entries, named = self._history.entries, self._body.get("conversation") or None

        def clues() -> Iterator[Hashable]:
            yield "retry", self._name(entries)
            if self._is_whole:
                yield from self._history_clues(entries[: history.after_reply(entries)])
            else:
                yield "response", self._body.get("previous_response_id")

        return self._sessions.claim(clues(), named.get("id") if isinstance(named, dict) else named)

    def _record(self, run: Run, reply: Reply) -> None:
        if reply.text or reply.reasoning or reply.calls or any(reply.tokens.values()):
            run.reply(reply.text, reply.reasoning, **reply.tokens)
            self._context.marks.append(reply.entry.mark)
        if reply.summary is not None:
            run.compacted(reply.summary, kept=1)
            self._context.marks = [reply.entry.mark]
        NewInput(results=reply.hosted_results).record(run, reply.hosted_calls)
        for call_id, call in reply.calls.items():
            run.tool_call(call_id, *call)
        self._context.awaited = list(reply.calls)
        if reply.calls:
            state = run.conversation._state()
            state.context = self._context  # a lone prompt that leads to calls is no aside after all
            run.checkpoint()
            state.paused.append(run)
        else:
            run.end()
        self.is_over = True
        self._sessions.leave(run.conversation, self._clues(reply))

    def _clues(self, reply: Reply) -> Iterator[Hashable]:
        if self._is_whole:
            before = self._history.entries if reply.summary is None else []
            yield from self._history_clues([*before, reply.entry])
        if reply.id:
            yield "response", reply.id
        yield from map(call_clue, reply.calls)

    def _clues_for_a_retry(self, said: Callable[[], Reply] | None) -> Iterator[Hashable]:
        yield "retry", self._name(self._history.entries)
        yield from self._clues(said()) if said else ()

    def _history_clues(self, entries: list[history.Entry]) -> Iterator[Hashable]:
        """Name a history by all of it and, among sessions that may see each other, by its end alone."""
        if entries:
            yield self._name(entries)
            if self._sessions.has_scope:
                prompt = next((entry.text for entry in reversed(entries) if entry.kind == "prompt"), "")
                yield hash(("" if entries[-1].ids else prompt, entries[-1].mark))

    def _name(self, entries: list[history.Entry]) -> int:
        """Take in all that the model's reasoning, which is recorded, could have quoted."""
        about = [self._body.get(field) or None for field in _PERSONAL_FIELDS]
        said = [(entry[:3], (entry.media and _deep_hash(entry.media)) or 0) for entry in entries]
        return hash((_deep_hash(about), *self._history.instructions, *said))

    def _offers_search(self) -> bool:
        tools = self._body.get("tools")
        offered = map(as_item, tools if isinstance(tools, list | tuple) else ())
        return any((tool.get("function") or tool).get("name") == SEARCH_TOOL for tool in offered)


def _turn_for(conversation: Conversation, known: Context, new: NewInput) -> Run:
    """Go on with the turn that awaits results, unless the person has moved on without them."""
    paused, goes_on = conversation._state().paused, bool(new.results or not new.prompts)
    if paused:
        run = paused.pop()
        if goes_on:
            return run
        run.end()
    run = Run(conversation, resumed=goes_on)
    for call_id in known.awaited if goes_on else ():
        run.expect_result(call_id)
    return run


def _deep_hash(value: object) -> int:
    if isinstance(value, Mapping):  # an app moves its cache marks from request to request
        value = [(name, part) for name, part in value.items() if name != "cache_control"]
    return hash(tuple(map(_deep_hash, value)) if isinstance(value, list | tuple) else str(value))
