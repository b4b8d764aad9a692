"""Record one run of a graph from its state, where each message stands as all middleware has left it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from akasha_session.errors import LoopCancelled
from akasha_session.hosts.adapter import NewInput, calling_run, setting, token_counts
from akasha_session.hosts.conversation import Run, as_text
from akasha_session.hosts.langchain.callbacks import (
    Chain,
    ModelWatch,
    RequestGate,
    StreamCut,
    ToolWatch,
    Withdrawn,
    call_watch,
    request_gate,
    running_node,
)
from akasha_session.hosts.langchain.messages import (
    count_prompts,
    input_of,
    is_summary,
    key_of,
    last_calls,
    messages_in,
    since_last_reply,
    words,
)

Messages = Sequence[BaseMessage]


class _GraphCancelled(LoopCancelled, GraphBubbleUp):
    """Stop the run, past middleware that would retry the request."""


class Attempt:
    """One try at a request. Put what the model gave in `replies`."""

    def __init__(self) -> None:
        self.replies: Messages = ()
        self.is_accepted = False


class GraphRecorder:
    """A reply is recorded once the graph has gone on from it: at a tool, a request or the end."""

    def __init__(self, run: Run, graph: Chain) -> None:
        self.run, self._graph = run, graph
        run.keeps_unfinished = False  # middleware has yet to go over it
        self._lock = threading.Lock()  # tools run on several threads
        self._requesting = threading.Lock()  # and so may nodes
        # A resumed run may begin with the review of a reply that the paused one could not record.
        self._owes_reply = graph.has_reviewed
        self._earlier: set[object] = set()  # replies from before the latest request
        self._history: Messages = ()  # at that request
        self._unkept: Messages = ()  # the reply to it, if the graph keeps no messages
        self._unsent: NewInput | None = None
        self._has_asked = self._has_stopped = self._keeps_messages = False

    @contextmanager
    def requesting(self, outgoing: Messages, *, is_last: bool) -> Iterator[bool]:
        """Give True if this request is to be watched. One from a tool, or beside another, is not."""
        node = running_node()
        if node.in_tool or not self._requesting.acquire(blocking=False):
            yield False
            return
        try:
            self._prepare(node.state, outgoing, is_last)
            yield True
        except LoopCancelled as error:
            self._has_stopped = True
            raise _GraphCancelled(*error.args) from None
        finally:
            self._requesting.release()

    @contextmanager
    def attempt(self) -> Iterator[Attempt]:
        attempt, watch = Attempt(), ModelWatch(self.run)
        gate = RequestGate(self._is_ready) if self._unsent else None
        try:
            with setting(call_watch, watch), setting(request_gate, gate):
                yield attempt
        except Withdrawn:
            return
        except StreamCut:
            self.run.keeps_unfinished = bool(self.run.cancel_reason) and not watch.is_hidden
        finally:
            if attempt.replies or watch.sent:  # or else a retry may still bring the input
                with self.run.guard:
                    self._hear_sent(watch.sent_for(attempt.replies))
        attempt.is_accepted = self._accepts(attempt.replies)
        self._owes_reply = attempt.is_accepted
        self._unkept = () if self._keeps_messages else attempt.replies

    @contextmanager
    def tool_use(self, state: object, call_id: str | None) -> Iterator[None]:
        """Record the call that runs in this block, or raise `Withdrawn` with the reason."""
        with self.run.guard:
            self._hear_replies(messages_in(state))
        watch = ToolWatch(call_id, lambda name, arguments: self._hear_call(call_id or "", name, arguments))
        with setting(call_watch, watch), setting(calling_run, lambda: self.run):
            yield

    def node_ended(self) -> None:
        if self._has_stopped:  # and yet the node has an answer, so something caught our error
            self.run.raise_if_cancelled()

    def graph_ended(self, outputs: object, error: BaseException | None) -> None:
        graph = self._graph
        with self.run.guard:
            written = list(graph.written.values())
            messages = messages_in(outputs) or [*self._history, *written]
            if not (graph.has_failed or (graph.paused_in or "").endswith(".after_model")):
                self._hear_replies(messages)
                # A paused graph's state lacks the results of the calls that did finish.
                results = input_of(written).results | input_of(since_last_reply(messages)).results
                NewInput(results=results).record(self.run, last_calls(messages))
                if messages_in(outputs):
                    self._notice_compaction(messages)
        if isinstance(error, GraphInterrupt) or (graph.paused_in is not None and not error):
            self.run.end(reason="paused")
        else:
            is_handoff = isinstance(error, GraphBubbleUp) and not isinstance(error, LoopCancelled)
            self.run.end(None if is_handoff else error)

    def _prepare(self, state: object, outgoing: Messages, is_last: bool) -> None:
        """Hear what is new. Unless we are the last to touch `outgoing`, wait to see what is sent."""
        with self.run.guard:
            kept = messages_in(state)
            self._history = history = kept or outgoing
            self._hear_replies(kept)
            self._unsent = NewInput(self._new_prompts(), input_of(since_last_reply(history)).results)
            if is_last or self._graph.summary:  # the reminder after a compaction needs the open request
                self._hear_sent(outgoing)
            self._notice_compaction(history)
            self._earlier = {key_of(message) for message in history if isinstance(message, AIMessage)}
            self._graph.written.clear()
            self._has_asked, self._keeps_messages = True, bool(kept)

    def _accepts(self, replies: Messages) -> bool:
        with self.run.guard:
            reply = next((message for message in replies if isinstance(message, AIMessage)), AIMessage(""))
            return self.run.accepts(*words(reply), (as_text(call["args"]) for call in reply.tool_calls))
        return True

    def _is_ready(self, sent: Messages) -> bool:
        """Hear a request that middleware inside ours has had. False if that brings news for the model."""
        with self.run.guard:
            # One that shares no message with the history may be a middleware's own question.
            if self._unsent and {message.id for message in sent} & {key_of(old) for old in self._history}:
                self._hear_sent(sent)
                return not (self.run.cancel_reason or self.run.fetch_reminder())
        return True

    def _new_prompts(self) -> list[str]:
        """Give what the person said. What nodes add in their name, later or beside it, is the app's."""
        if self._has_asked and self._unsent is None:
            return []
        opening = input_of(since_last_reply(self._graph.opening or ())).prompts
        # Before those of this run's input may stand some that a guardrail stopped, and a checkpointer kept.
        given = opening[-count_prompts(self._graph.input) :]
        return given or input_of(since_last_reply(self._history)).prompts

    def _hear_sent(self, sent: Messages) -> None:
        unsent, self._unsent = self._unsent, None
        if unsent:
            opening = self._graph.opening or []
            old = {key_of(message) for message in opening[: len(opening) - len(since_last_reply(opening))]}
            fresh = [message for message in sent if key_of(message) not in old]
            # Results that a new prompt follows are those of an earlier run.
            calls = {} if unsent.prompts else last_calls(self._history)
            seen = input_of(fresh if unsent.prompts else since_last_reply(sent))
            unsent.as_sent(seen).record(self.run, calls)

    def _hear_replies(self, messages: Messages) -> None:
        with self._lock:
            owed, self._owes_reply = self._owes_reply, False
            for reply in self._last_replies(self._unkept or messages) if owed else ():
                usage: Any = reply.usage_metadata or {}
                details = usage.get("input_token_details") or {}
                cached = details.get("cache_read"), details.get("cache_creation")
                tokens = token_counts(usage.get("input_tokens"), usage.get("output_tokens"), *cached)
                self.run.reply(*words(reply), **tokens)

    def _last_replies(self, messages: Messages) -> list[AIMessage]:
        replies: list[AIMessage] = []
        for message in reversed(messages[: len(messages) - len(since_last_reply(messages))]):
            if not isinstance(message, AIMessage) or key_of(message) in self._earlier:
                break
            replies.insert(0, message)
        return replies

    def _hear_call(self, call_id: str, name: str, arguments: Any) -> str | None:
        with self.run.guard:
            return self.run.tool_call(call_id, name, arguments)
        return None

    def _notice_compaction(self, history: Messages) -> None:
        summary, self._graph.summary = self._graph.summary, None
        if summary:
            kept = [message for message in history if not isinstance(message, SystemMessage)]
            self.run.compacted(summary, kept=len(kept) - sum(map(is_summary, kept)))
