"""What happened in a session, in words that no host owns. A source reads these events out of a log."""

from collections.abc import Sequence
from typing import Literal

from attrs import define, field


@define
class Event:
    """One thing in a log. This class itself stands for a row that says nothing more than when it was written.

    `seq` names the row, and grows through the log; one row may give several events. `id` is the same in every
    log that holds a copy of the row, which is then remembered once. `turn` and `step` are the host's own
    numbers, or 0 for those of the event before.
    """

    seq: int
    time_ms: int
    id: str = field(default="", kw_only=True)
    turn: int = field(default=0, kw_only=True)
    step: int = field(default=0, kw_only=True)


@define
class TurnBegan(Event):
    """The agent began on a request. Without a number, this is the next turn."""


@define
class TurnEnded(Event):
    """The agent stopped: completed, aborted, interrupted, error, or a word of the host's own."""

    reason: str = "completed"
    details: str = ""  # such as the error


@define
class Message(Event):
    """Something in the model's context. `tokens` is its size there, or 0 to estimate that from its text."""

    text: str
    tokens: int = field(default=0, kw_only=True)


@define
class Prompt(Message):
    """What a person typed."""


@define
class Task(Message):
    """What a model asked of its subagent, in the subagent's session."""


@define
class Report(Message):
    """What a subagent answered, in its parent's session, unless that came as a tool's result."""


@define
class Reply(Message):
    """What the model wrote. Its tool calls follow as events of their own."""

    reasoning: str = ""


@define
class Context(Message):
    """What the host or a plugin put before the model. It is shown in transcripts, and never indexed."""

    role: str = "user"
    origin: str = ""


@define
class Call(Event):
    """The model called a tool. `arguments` is JSON text, in which a shell's command line is `command`."""

    call_id: str
    name: str
    arguments: str = "{}"


@define
class Result(Message):
    """A call returned. A command that exited with an error has failed, whatever its host calls that.

    `files` are those that the call touched, where the host knows more than the arguments say. A call that
    the model's own code made is `inner`: the model saw its result only through that code's.
    """

    call_id: str
    outcome: Literal["ok", "failed"] = "ok"
    exit_code: int | None = None
    files: Sequence[str] = ()
    inner: bool = False
    media: str = ""  # a digest of what it gave besides text, such as pictures


@define
class Summary(Event):
    """What a compaction wrote. It stands where the next `Replacement` does."""

    text: str


@define
class Replacement(Message):
    """A message that takes the place of those from seq `first` through `last`. It may be empty."""

    first: int
    last: int
    role: str = "user"
    origin: str = ""
    call_id: str = ""  # of the call whose result this shortens


@define
class Compacted(Event):
    """A compaction ended, and failed if it has an `error`."""

    error: str | None = None


@define
class Title(Event):
    """The session got a name. One that `is_excerpt` is only its first prompt, cut short."""

    text: str
    is_excerpt: bool = False


@define
class Goal(Event):
    """A person set what the agent is to work towards, over many turns. Empty text ends the goal."""

    text: str


@define
class Todos(Event):
    """The agent's whole list of things to do, each as its text and its status."""

    items: Sequence[tuple[str, str]]


@define
class Moved(Event):
    """The working directory changed."""

    cwd: str


@define
class Usage(Event):
    """The tokens of one request. Cached tokens are no part of `input_tokens`.

    Where several in a row have one `id`, the request is counted once, with the largest of each figure.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
