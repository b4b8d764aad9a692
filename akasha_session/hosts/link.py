"""Join a framework's adapter to an `Akasha`."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakKeyDictionary

from akasha_session._recent import Recent
from akasha_session.errors import InvalidInput
from akasha_session.hosts.identity import Identity, Name, NameSource, checked_name, identify
from akasha_session.hosts.turn import Conversation, Guard, Turn
from akasha_session.runtime import Akasha

T = TypeVar("T")

# Kept by `Akasha` and not by adapter, because an app may well make an adapter for each request.
_conversations: WeakKeyDictionary[Akasha, Recent[Identity, Conversation]] = WeakKeyDictionary()
_default_akasha = functools.cache(Akasha)
_linking = threading.Lock()


class Link:
    """Make a `Turn` for each run. Adapters that are given no `Akasha` share one, and its worker."""

    def __init__(self, adapter: str, akasha: Akasha | None, scope: NameSource, session: NameSource) -> None:
        for option, source in ("scope", scope), ("session_id", session):
            if not callable(source):
                checked_name(option, source)
        if not isinstance(akasha, Akasha | None):
            raise InvalidInput(f"{adapter} takes an Akasha as its first argument, not {akasha!r}")
        if akasha and not akasha.settings.journal:
            raise InvalidInput(f"{adapter} would remember nothing: give its Akasha journal=True")
        self._adapter = adapter
        self._scope = scope
        self._session = session
        with _linking:
            self.akasha = akasha or _default_akasha()
            self._conversations = _conversations.setdefault(self.akasha, Recent(Conversation))

    def turn(self, context: Any, own_session: NameSource, *, within: Turn | None = None) -> Turn:
        """Make the turn of a run. `own_session` is the framework's id for the conversation, if it has one.

        A run `within` a tool of the same session's turn is a subagent's, and gets a session of its own.
        """
        try:
            session = checked_name("session_id", _resolve(self._session, context))
            who = identify(session or _resolve(own_session, context), _resolve(self._scope, context))
        except Exception as error:
            # Not even the session id can be trusted now: another scope may use the same one.
            who = identify()
            self.akasha.signals.report_failure(self._adapter, error, *who)
        if within and within.who == who:
            who = who._replace(session=f"{uuid4()}@{who.session}")
        guard = Guard(self.akasha.signals, self._adapter, who)
        return Turn(self.akasha, who, self._conversations.use(who), guard)


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _resolve(source: NameSource, context: Any) -> Name:
    return source(context) if callable(source) else source
