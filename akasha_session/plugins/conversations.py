"""Keep what a session object must remember between turns. An app may well make one for each request."""

from collections import deque
from itertools import count
from typing import TYPE_CHECKING

from attrs import Factory, define

from akasha_hookspecs import SavedState, SessionStart, TurnEnd, hookimpl
from akasha_session._recent import Recent, SessionKey

if TYPE_CHECKING:
    from akasha_session.hosts.notes import Note

_MAX_WAITING_REMINDERS = 8


@define
class ConversationState:
    start: SessionStart | None = None
    turns: "count[int]" = Factory(lambda: count(1))
    #: The journal has these too, for other processes, unless it could not be written.
    notes: "list[Note]" = Factory(list)
    has_unsaved_notes: bool = False
    #: Reminders that no answered request has carried yet.
    waiting: deque[str] = Factory(lambda: deque(maxlen=_MAX_WAITING_REMINDERS))
    #: Digests of the prompts and results since the model last replied, which a retry will bring again.
    unanswered: set[int | None] = Factory(set)
    #: A digest of the last compaction's id.
    compaction: int | None = None


class Conversations:
    def __init__(self) -> None:
        self.states: Recent[SessionKey, ConversationState] = Recent(ConversationState)

    @hookimpl
    def akasha_save_state(self, event: TurnEnd) -> dict[str, object] | None:
        state = self.states.get((event.scope, event.session))
        return {"conversation": [state.compaction, list(state.unanswered)]} if state else None

    @hookimpl
    def akasha_restore_state(self, event: SavedState) -> None:
        if saved := event.state.get("conversation"):
            state = self.states.use((event.scope, event.session))
            state.compaction, state.unanswered = saved[0], set(saved[1])
