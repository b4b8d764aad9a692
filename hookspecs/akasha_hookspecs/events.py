"""What a host tells its plugins. Events are shared between plugins: do not change one."""

from collections.abc import Mapping
from typing import Any

from attrs import define


@define(kw_only=True)
class SessionEvent:
    """Something that happened in one session.

    `scope` is the key that decides who may see the session, such as a tenant's id. Empty means the host's
    one shared scope. Two scopes may use the same session id. `run` tells apart turns of one session that
    this process has open at the same time.
    """

    session: str
    scope: str = ""
    run: str = ""


@define(kw_only=True)
class SessionStart(SessionEvent):
    """A session was created or resumed. In a `subagent`, the prompts are those of its `parent`'s model."""

    cwd: str | None = None
    parent: str | None = None
    subagent: bool = False


@define(kw_only=True)
class TurnStart(SessionEvent):
    """The agent began to work on a prompt. Turns count from 1.

    A `resumed` turn is for a prompt that was heard before: another process left its turn open, or its answer
    is asked for again.
    """

    turn: int
    resumed: bool = False


@define(kw_only=True)
class UserMessage(SessionEvent):
    """A person said something."""

    text: str


@define(kw_only=True)
class StreamStart(SessionEvent):
    """A model request began to stream. `attempt` tells concurrent or retried requests apart."""

    turn: int
    step: int = 1
    attempt: str = ""


@define(kw_only=True)
class StreamChunk(SessionEvent):
    """The next piece of a stream.

    `stream` is "text", "reasoning" or "tool-call" (arguments), and `block` the index of the content block.
    `type` is the host's own name for the chunk; one that carries no output has an empty `text`.
    """

    text: str = ""
    stream: str = "text"
    block: int = 0
    attempt: str = ""
    type: str = "delta"


@define(kw_only=True)
class StreamEnd(SessionEvent):
    """A model request ended, whether it succeeded or not."""

    attempt: str = ""


@define(kw_only=True)
class AssistantMessage(SessionEvent):
    """The whole reply to one model request, streamed or not. Cached tokens are no part of `input_tokens`."""

    text: str = ""
    reasoning: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@define(kw_only=True)
class ToolCall(SessionEvent):
    """The model called a tool. `arguments` is JSON text."""

    call_id: str
    name: str
    arguments: str = "{}"


@define(kw_only=True)
class ToolResult(SessionEvent):
    """A tool call returned. `media` is a digest of what it gave besides text, such as pictures."""

    call_id: str
    text: str = ""
    is_error: bool = False
    media: str = ""


@define(kw_only=True)
class TurnStopping(SessionEvent):
    """The model has nothing more to do, but the turn is still open."""

    turn: int


@define(kw_only=True)
class TurnEnd(SessionEvent):
    """A turn ended. `seq` is this event's row in the host's own log, if it keeps one."""

    turn: int
    reason: str = "completed"
    seq: int | None = None


@define(kw_only=True)
class CompactionEnd(SessionEvent):
    """The host folded history into `summary`, or failed to with `error`.

    `kept` counts the latest messages and tool results that stayed in the model's context.
    `seq` is as in `TurnEnd`.
    """

    summary: str = ""
    kept: int = 0
    error: str | None = None
    seq: int | None = None


@define(kw_only=True)
class AgentIdle(SessionEvent):
    """The agent is waiting for its user."""


@define(kw_only=True)
class PromptContext(SessionEvent):
    """The host is about to send a request and asks what to add to the prompt.

    `search_tool` names the tool with which this request's model can search, in place of the setting.
    Empty means that it has no way to.
    """

    search_tool: str | None = None


@define(kw_only=True)
class ReminderRequest(SessionEvent):
    """The host is about to send a request, and will add what it is given to the history, once."""


@define(kw_only=True)
class SavedState(SessionEvent):
    """What plugins saved when the session's last turn ended in another process, each under its own name."""

    state: Mapping[str, Any]


@define(kw_only=True)
class TimerTick:
    """Time has passed. Only a host that brings its own clock needs to send this."""


@define(kw_only=True)
class Cancel:
    """A plugin's request that the host stop the current stream or turn, if it can.

    With a `note`, the host should drop what has streamed, and ask the model again with that note added.
    """

    reason: str
    note: str = ""


@define(kw_only=True)
class Refuse:
    """A plugin's request that the host not run a tool call, and give the model `reason` as its error."""

    reason: str
