"""Find the session of a request or a call, where the app may not have named one."""

from collections.abc import Hashable, Iterable

from akasha_session.hosts.adapter import Adapter
from akasha_session.hosts.conversation import Conversation
from akasha_session.names import Name, name_of
from akasha_session.runtime import Akasha

_MAX_ALIKE = 64


class Sessions(Adapter):
    """One client may serve many people. So a request joins a session only if it has a clue that it left.

    A clue is used once: of two requests that go on from the same history, the second begins a new session.
    """

    def __init__(self, akasha: Akasha | None, scope: "Name | None", session_id: "Name | None") -> None:
        scope = "" if scope is None else name_of("scope", scope)
        session_id = "" if session_id is None else name_of("session_id", session_id)
        super().__init__(akasha, scope=scope, session_id=session_id)
        self.has_scope = bool(scope)
        self._by_clue = self.akasha._conversations.by_clue

    def claim(self, clues: Iterable[Hashable], own_id: str | None) -> Conversation:
        """Give the session that left one of these clues, or else that which was named, or a new one."""
        new = self.conversation(None, own_id)
        for clue in () if self._session_id or own_id else clues:
            for conversation in self._holders(clue, new):
                state = conversation._state()
                taken, state.clues = state.clues, []
                if taken:
                    return conversation
        return new

    def of_call(self, call_id: str) -> Conversation:
        """Give the session that awaits a call. If in doubt, give one that sees only what the scope may."""
        new = self.conversation(None)
        holders = [] if self._session_id else self._holders(call_clue(call_id), new)
        return holders[0] if len(holders) == 1 else new

    def leave(self, conversation: Conversation, clues: Iterable[Hashable]) -> None:
        if not self._session_id:
            conversation._state().clues = clues = list(clues)
            for clue in clues:
                others = [other for other in self._holders(clue, conversation) if other.id != conversation.id]
                self._by_clue.put(self._key(clue, conversation), [*others[-_MAX_ALIKE:], conversation])

    def _holders(self, clue: Hashable, like: Conversation) -> list[Conversation]:
        known = self._by_clue.get(self._key(clue, like), ())
        return [conversation for conversation in known if clue in conversation._state().clues]

    def _key(self, clue: Hashable, conversation: Conversation) -> Hashable:
        """Keep clues within a scope. A client that has none takes that of the run whose tool uses it."""
        return conversation.scope if self.has_scope or conversation.parent else "", clue


def call_clue(call_id: str) -> Hashable:
    return "call", call_id
