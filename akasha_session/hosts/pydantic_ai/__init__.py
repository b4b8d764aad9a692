"""Pydantic AI: `Agent(..., capabilities=[AkashaCapability()])`."""

from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability

from akasha_session.hosts.adapter import Adapter, NameSource
from akasha_session.hosts.pydantic_ai.recorder import ID, Outermost, Recorder
from akasha_session.runtime import Akasha

__all__ = ["AkashaCapability"]


class AkashaCapability(Adapter, Outermost):
    """Remember an agent's runs, watch them for loops, and give the model the bar, reminders and tools.

    `scope` and `session_id` are values, or functions of the `RunContext`. The session defaults to the
    run's `conversation_id`; with no scope, it sees only itself.
    """

    def __init__(
        self, akasha: Akasha | None = None, *, scope: NameSource = None, session_id: NameSource = None
    ) -> None:
        super().__init__(akasha, scope=scope, session_id=session_id)
        self.id = ID

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        return Recorder(self.conversation(ctx, ctx.conversation_id))
