"""Compare a request's history with the last one's: what is new in it, and what the app has taken out."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple
from zlib import crc32

from akasha_session.hosts.adapter import NewInput, Outcome
from akasha_session.plugins.conversations import Context

_INITIALS = {"prompt": "U", "reply": "A", "result": "T"}
_MARKED_CHARS = 100
_MAX_UNSEEN_MARKS = 1024
_MAX_INSTRUCTION_LINES = 256


class Entry(NamedTuple):
    """A message, whichever API it came through. `ids` are those of a reply's calls, or of a result's call."""

    kind: Literal["prompt", "reply", "result"]
    text: str
    ids: tuple[str, ...] = ()
    is_error: bool = False
    media: object = None

    @property
    def mark(self) -> str:
        """Give a short name that outlasts the app's clearing of old results, or of a reply's preamble."""
        said = "".join(self.ids) or self.text[:_MARKED_CHARS] + self.text[-_MARKED_CHARS:]
        return f"{_INITIALS[self.kind]}{_checksum(said):x}"


class Compaction(NamedTuple):
    summary: str
    kept: int


class Change(NamedTuple):
    """How a request differs from what the model last had, and the `context` that it leaves."""

    context: Context
    new: Sequence[Entry]
    compaction: Compaction | None = None
    #: It is a lone prompt, such as one that asks for a title. The conversation may go on without it.
    is_aside: bool = False

    def new_input(self) -> NewInput:
        new = NewInput()
        for entry in self.new:
            if entry.kind == "prompt":
                new.add_prompt(entry.text, entry.media)
            elif entry.kind == "result":
                new.results[entry.ids[0]] = Outcome(entry.text, entry.is_error, entry.media)
        return new


def extend(known: Context, entries: Sequence[Entry]) -> Change:
    """Take a request whose earlier messages the provider keeps."""
    marks = [*known.marks, *(entry.mark for entry in entries)][-_MAX_UNSEEN_MARKS:]
    return Change(Context(marks, known.instructions, known.briefed), entries[after_reply(entries) :])


def compare(known: Context, entries: Sequence[Entry], instructions: str) -> Change:
    """Take a request that holds the whole history."""
    marks, lines = [entry.mark for entry in entries], instructions.splitlines()[-_MAX_INSTRUCTION_LINES:]
    same = _common_length(known.marks, marks)
    if len(entries) > same and entries[-1].kind == "reply":  # the app has begun the answer itself
        entries, marks = entries[:-1], marks[:-1]
    context = Context(marks, list(map(_checksum, lines)), known.briefed)
    start = max(same, after_reply(entries))
    if not (folded := _folded(known, marks, same, start)):
        return Change(context, entries[start:])

    # An app may put its summary in the system prompt. Another prompt altogether is that of another job.
    before = set(known.instructions)
    is_same_job = 2 * len(before.intersection(context.instructions)) >= len(before)
    added = [line for line, mark in zip(lines, context.instructions, strict=True) if mark not in before]
    if len(entries) == 1 and not (added and is_same_job):
        return Change(context, entries, is_aside=True)

    seen = set(known.marks)
    if not after_reply(entries):  # prompts alone: the last is new, unless the agent is amid its task
        is_amid_task = known.awaited and not seen.isdisjoint(marks)
        start = len(entries) - (not is_amid_task)
    kept = len(known.marks) - folded
    earlier = zip(entries[: max(0, start - kept)], marks, strict=False)
    written = [entry.text for entry, mark in earlier if mark not in seen and entry.kind != "result"]
    # A sliding window loses a little with each request. One briefing does for as long as it is in view.
    if not written and kept >= folded and known.briefed in marks:
        return Change(context, entries[start:])
    context.briefed = marks[-1]
    return Change(context, entries[start:], Compaction("\n".join([*added, *written]).strip(), kept))


def _folded(known: Context, marks: Sequence[str], same: int, start: int) -> int:
    """Count the known messages up to the last that was folded away: 0 if they were only edited or undone."""
    old = known.marks
    if same in (len(old), len(marks)) or not marks:
        return 0
    is_rewritten_prompt = len(marks) == same + 1 and old[same][0] == marks[same][0]
    if same and (is_rewritten_prompt or start >= len(old)):
        return 0
    left, is_there = Counter(marks[same:]), [True] * len(old)
    for at in reversed(range(same, len(old))):
        is_there[at] = left[old[at]] > 0
        left[old[at]] -= 1
    # Many apps keep only the words of a finished turn. It is lost when nothing of it is left.
    bounds = sorted({0, len(old), *(at for at, mark in enumerate(old) if mark[0] == _INITIALS["prompt"])})
    lost = [end for begin, end in pairwise(bounds) if not any(is_there[begin:end])]
    if known.awaited:
        lost += [at + 1 for at in range(bounds[-2] + 1, len(old)) if not is_there[at] and start < len(old)]
    return max(lost, default=0)


def after_reply(entries: Sequence[Entry]) -> int:
    return next((at + 1 for at in reversed(range(len(entries))) if entries[at].kind == "reply"), 0)


def _common_length(one: list[str], other: list[str]) -> int:
    if one == other[: len(one)]:
        return len(one)
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other))


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))
