"""What the adapters share: their arguments, and how a run finds its session."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

from akasha_session.errors import InvalidInput
from akasha_session.hosts.conversation import Conversation, Run
from akasha_session.names import Name, name_of
from akasha_session.runtime import Akasha

T = TypeVar("T")

#: A name, or a function that finds one in a run's context.
NameSource: TypeAlias = "Name | Callable[[Any], Name | None] | None"

#: The run whose tool is running. A run that begins meanwhile is a subagent's, on whichever framework.
calling_run: ContextVar[Run | None] = ContextVar("akasha_calling_run", default=None)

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
        caller = calling_run.get()
        if not (caller and caller.is_open and caller.conversation.akasha is self.akasha):
            return conversation
        parent = caller.conversation
        if scope not in (None, "") and conversation.scope != parent.scope:
            conversation.is_subagent = True  # of a parent that it may not see
            return conversation
        return parent.subagent(None if conversation.id == parent.id else conversation.id)


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _resolve(source: NameSource, context: Any) -> "Name | None":
    return source(context) if callable(source) else source
