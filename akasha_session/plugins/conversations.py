"""Keep what a session object must remember between turns. An app may well make one for each request."""

from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

from attrs import Factory, asdict, define

from akasha_hookspecs import SavedState, SessionStart, TurnEnd, hookimpl
from akasha_session._recent import MAX_SESSIONS, Recent, SessionKey

if TYPE_CHECKING:
    from akasha_session.hosts.conversation import Conversation, Run
    from akasha_session.hosts.notes import Note

_MAX_WAITING_REMINDERS = 8


@define
class Context:
    """What the model was last sent and answered, where only its requests show that. It holds no text."""

    #: One for each prompt, reply and result.
    marks: list[str] = Factory(list)
    #: Digests of the lines of the system prompt.
    instructions: list[int] = Factory(list)
    #: The mark of the message that carried the last briefing.
    briefed: str = ""
    #: The ids of the calls that await results.
    awaited: list[str] = Factory(list)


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
    context: Context | None = None
    #: The turn that waits for the app to run its tools. There is at most one.
    paused: "deque[Run]" = Factory(lambda: deque(maxlen=1))
    #: What the next request of a session with no given id may be known by.
    clues: list[Hashable] = Factory(list)


class Conversations:
    def __init__(self) -> None:
        self.states: Recent[SessionKey, ConversationState] = Recent(ConversationState)
        self.by_clue: Recent[Hashable, list[Conversation]] = Recent(list, 4 * MAX_SESSIONS)
        #: What ends each turn whose stream was dropped. The garbage collector may not take locks to do so.
        self.abandoned: deque[Callable[[], object]] = deque()

    def end_abandoned(self) -> None:
        with suppress(IndexError):
            while True:
                self.abandoned.popleft()()

    @hookimpl(tryfirst=True)
    def akasha_shutdown(self) -> None:
        self.end_abandoned()

    @hookimpl
    def akasha_save_state(self, event: TurnEnd) -> dict[str, object] | None:
        if not (state := self.states.get((event.scope, event.session))):
            return None
        saved: dict[str, Any] = {"conversation": [state.compaction, list(state.unanswered)]}
        return saved | ({"context": asdict(state.context, recurse=False)} if state.context else {})

    @hookimpl
    def akasha_restore_state(self, event: SavedState) -> None:
        if saved := event.state.get("conversation"):
            state = self.states.use((event.scope, event.session))
            state.compaction, state.unanswered = saved[0], set(saved[1])
            state.context = Context(**context) if (context := event.state.get("context")) else None
            state.paused.clear()  # the other process has gone on from there
