"""What the adapters share: their arguments, how a run finds its session, and what it records."""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias, TypeVar

from attrs import Factory, define

from akasha_session.errors import InvalidInput
from akasha_session.hosts.conversation import Arguments, Conversation, Run
from akasha_session.names import Name, name_of
from akasha_session.runtime import Akasha

T = TypeVar("T")

#: A name, or a function that finds one in a run's context.
NameSource: TypeAlias = "Name | Callable[[Any], Name | None] | None"

#: Gives the run whose tool is running. One that begins meanwhile is a subagent's, on whichever framework.
calling_run: ContextVar[Callable[[], Run | None]] = ContextVar("akasha_calling_run", default=lambda: None)

_default_akasha = functools.cache(Akasha)
_starting = threading.Lock()


class Adapter:
    """The base of every adapter. Those that are given no `Akasha` share one, and its worker."""

    def __init__(
        self, akasha: Akasha | None = None, *, scope: NameSource = None, session_id: NameSource = None
    ) -> None:
        for option, source in ("scope", scope), ("session_id", session_id):
            if source is not None and not callable(source):
                name_of(option, source)
        if not isinstance(akasha, Akasha | None):
            raise InvalidInput(f"{type(self).__name__} takes an Akasha as its first argument, not {akasha!r}")
        if akasha and not akasha.settings.journal:
            raise InvalidInput(f"{type(self).__name__} would remember nothing: give its Akasha journal=True")
        self._scope, self._session_id = scope, session_id
        with _starting:
            self.akasha = akasha or _default_akasha()

    def conversation(self, context: Any, own_id: NameSource = None) -> Conversation:
        """Find the session of a run. `own_id` is the framework's id for it, if it has one."""
        try:
            session_id, scope = _resolve(self._session_id, context), _resolve(self._scope, context)
            named = _resolve(own_id, context) if session_id in (None, "") else session_id
            conversation = self.akasha.session(named, scope=scope)
        except Exception as error:
            # Not even the session id can be trusted now: another scope may use the same one.
            conversation = self.akasha.session(scope=None)
            self.akasha.signals.report_failure(type(self).__name__, error, conversation.id)
            return conversation
        caller = calling_run.get()()
        if not (caller and caller.is_open and caller.conversation.akasha is self.akasha):
            return conversation
        parent = caller.conversation
        if scope not in (None, "") and conversation.scope != parent.scope:
            conversation.is_subagent = True  # of a parent that it may not see
            return conversation
        return parent.subagent(None if conversation.id == parent.id else conversation.id)


class Outcome(NamedTuple):
    """A tool's result."""

    text: str
    is_error: bool = False
    media: object = None


@define
class NewInput:
    """What has joined a history since the model last spoke."""

    prompts: list[str] = Factory(list)
    results: dict[str, Outcome] = Factory(dict)  # by the call's id

    def add_prompt(self, text: str, media: object = None) -> None:
        """Take a user's message. Its pictures belong to the results before it: some APIs take none there."""
        self.prompts.append(text)
        if media:
            self.results = {id: old._replace(media=(old.media, media)) for id, old in self.results.items()}

    def as_sent(self, sent: "NewInput") -> "NewInput":
        """Give this input as the app's filters left it in a request, less whatever they added."""
        candidates, prompts = list(sent.prompts), []
        for prompt in self.prompts:
            if any(prompt in text for text in sent.prompts):
                prompts.append(prompt)
            elif edited := [text for text in candidates if text not in self.prompts]:
                words = set(prompt.split())
                prompts.append(max(edited, key=lambda text: _likeness(words, set(text.split()))))
                candidates.remove(prompts[-1])
        results = {id: sent.results.get(id, Outcome("", kept.is_error)) for id, kept in self.results.items()}
        return NewInput(prompts, results)

    def record(self, run: Run, calls: Mapping[str, tuple[str, Arguments]]) -> None:
        """Record the results, each with its call if that was not recorded as it ran, and then the prompts."""
        for call_id, (text, is_error, media) in self.results.items():
            if call_id in calls and run.lacks_result(call_id):
                run.tool_call(call_id, *calls[call_id])
            run.tool_result(call_id, text, is_error=is_error, media=media)
        for prompt in self.prompts:
            run.prompt(prompt, has_media=not self.results)


def token_counts(
    sent: int | None, received: int | None, read: int | None, written: int | None
) -> dict[str, Any]:
    """Give the keywords of `Run.reply`, where `sent` includes what was `read` from the cache or `written`."""
    read, written = read or 0, written or 0
    return {
        "input_tokens": max(0, (sent or 0) - read - written),
        "output_tokens": received or 0,
        "cache_read_tokens": read,
        "cache_write_tokens": written,
    }


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _resolve(source: NameSource, context: Any) -> "Name | None":
    return source(context) if callable(source) else source
