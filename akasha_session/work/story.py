"""What a session's own log says about its goal, its decisions and where it stopped."""

import re
from collections import deque
from collections.abc import Iterable

from attrs import frozen

from akasha_hookspecs import history
from akasha_session.redaction import redact
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.redactor import Redactor
from akasha_session.work.wording import abridge, brief, iso_time
from akasha_session.work.work import Command, Work

_MAX_FILES = 40
_MAX_COMMANDS = 20
_MAX_DECISIONS = 16
_MAX_TODOS = 30
_RECENT_TURNS = 5
_MESSAGE_CHARS = 800
_SUMMARY_CHARS = 2400
_SENTENCE_CHARS = 300
# Shorter than this, a first message is a greeting and not the goal.
_GOAL_BYTES = 16
_DONE_TODOS = ("completed", "done")
_CLOSED_TODOS = (*_DONE_TODOS, "cancelled", "canceled")
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_DECIDING = re.compile(
    r"\b(?:decided|decision|agreed|chose|settled on|opted|go(?:ing)? with|instead of|rather than|from now on"
    r"|(?:we|i)(?:'ll| will| should) (?:use|keep|stay|store|drop)|let's (?:use|keep|stay|drop)"
    r"|switch(?:ed)? to|must not|(?:never|always|don't|do not) "
    r"(?:use|touch|change|edit|commit|push|delete|run))\b"
    r"|决定(?!要不要|是否)|改用|改为|采用|选用|约定|定为|一律|不要用|不要改|不再"
)


@frozen
class Exchange:
    turn: int
    intent: str
    conclusion: str


@frozen
class Decision:
    """A sentence that is worded like a decision or a standing rule. `by` is "user" or "assistant"."""

    turn: int
    by: str
    text: str


@frozen(kw_only=True)
class Story:
    """A session in brief, redacted. Long lists keep their latest items. `ended` is None in an open turn."""

    cwd: str | None
    title: str
    goal: str
    summary: str
    turns: int
    ended: str | None
    last_event_at: str | None
    last_intent: str
    last_conclusion: str
    recent: list[Exchange]
    decisions: list[Decision]
    questions: list[str]
    open_todos: list[str]
    done_todos: list[str]
    files_written: list[str]
    files_written_total: int
    files_read: list[str]
    files_read_total: int
    commands: list[Command]
    damaged: int


def read_story(log: SessionLog, redactor: Redactor) -> Story:
    """Read a whole log, folded messages included."""
    teller = _Teller()
    with log.read() as reading:
        for event in (event for run in reading for event in run):
            teller.take(redactor.event(event))
    return teller.tell(log.header.cwd, reading.lost_lines + reading.lost_frames)


class _Teller:
    def __init__(self) -> None:
        self._work = Work()
        self._turn = self._time_ms = 0
        self._ended: str | None = None
        self._title = self._goal = self._summary = self._intent = self._conclusion = ""
        self._recent: deque[Exchange] = deque(maxlen=_RECENT_TURNS)
        self._deciding: dict[str, deque[tuple[int, str]]] = {
            by: deque(maxlen=_MAX_DECISIONS) for by in ("user", "assistant")
        }

    def take(self, event: history.Event) -> None:
        self._time_ms = event.time_ms or self._time_ms
        self._turn = event.turn or self._turn + isinstance(event, history.TurnBegan)
        match event:
            case history.TurnBegan():
                self._ended = None
            case history.TurnEnded():
                self._ended = event.reason
            case history.Prompt() | history.Task():
                self._said("user", event.text)
            case history.Reply():
                self._said("assistant", event.text.strip())
            case history.Call():
                self._work.call(event)
            case history.Result():
                self._work.result(event)
            case history.Todos():
                self._work.todos = list(event.items)
            case history.Summary():
                self._summary = event.text or self._summary
            case history.Title(is_excerpt=False):
                self._title = event.text

    def _said(self, by: str, text: str) -> None:
        if not text:
            return
        if not self._recent or self._recent[-1].turn != self._turn:
            self._recent.append(Exchange(self._turn, "", ""))
        if by == "user":
            self._intent = text
            self._recent[-1] = Exchange(self._turn, text, "")
            if len(self._goal.encode()) < _GOAL_BYTES:
                self._goal = f"{self._goal}\n{text}".strip()
        else:
            self._conclusion = text
            self._recent[-1] = Exchange(self._turn, self._recent[-1].intent, text)
        if _decides(text):
            self._deciding[by].append((self._turn, text))

    def _decisions(self) -> list[Decision]:
        """Keep the latest of each speaker, so that a wordy assistant cannot crowd out the user's rules."""
        kept: list[Decision] = []
        for by, texts in self._deciding.items():
            found = {
                sentence: Decision(turn, by, sentence)
                for turn, text in texts
                for sentence in _sentences(text)
                if _decides(sentence) and not _asks(sentence)
            }
            kept += sorted(found.values(), key=lambda decision: decision.turn)[-_MAX_DECISIONS // 2 :]
        return sorted(kept, key=lambda decision: decision.turn)

    def tell(self, cwd: str | None, damaged: int) -> Story:
        work = self._work
        last_words = self._recent[-1].conclusion if self._recent else ""
        questions = [*filter(_asks, _sentences(last_words)), *map(brief, work.unanswered_questions())]
        written, read = _relative(work.written, cwd), _relative(work.read, cwd)
        todos = [(brief(text), status.lower()) for text, status in work.todos if text]
        return Story(
            cwd=cwd and brief(cwd, _MESSAGE_CHARS),
            title=brief(self._title),
            goal=brief(self._goal, _MESSAGE_CHARS),
            summary=abridge(redact(self._summary), _SUMMARY_CHARS),
            turns=self._turn,
            ended=self._ended and brief(self._ended),
            last_event_at=iso_time(self._time_ms) if self._time_ms else None,
            last_intent=brief(self._intent, _MESSAGE_CHARS),
            last_conclusion=brief(self._conclusion, _MESSAGE_CHARS),
            recent=[
                Exchange(item.turn, brief(item.intent), brief(item.conclusion, _SENTENCE_CHARS))
                for item in self._recent
            ],
            decisions=self._decisions(),
            questions=questions[-_RECENT_TURNS:],
            open_todos=[text for text, status in todos if status not in _CLOSED_TODOS][:_MAX_TODOS],
            done_todos=[text for text, status in todos if status in _DONE_TODOS][-_MAX_TODOS:],
            files_written=[brief(path) for path in written[-_MAX_FILES:]],
            files_written_total=len(written),
            files_read=[brief(path) for path in read[-_MAX_FILES:]],
            files_read_total=len(read),
            commands=work.commands(_MAX_COMMANDS),
            damaged=damaged,
        )


def _decides(text: str) -> bool:
    return bool(_DECIDING.search(text.lower().replace("’", "'")))


def _asks(sentence: str) -> bool:
    return sentence.endswith(("?", "？"))


def _sentences(text: str) -> list[str]:
    """Split prose, having redacted it whole: a secret may span lines."""
    parts = _SENTENCE_END.split(_CODE.sub("\n", redact(text)))
    return [
        abridge(words, _SENTENCE_CHARS) for part in parts if (words := " ".join(part.split()).strip("-* "))
    ]


def _relative(paths: Iterable[str], cwd: str | None) -> list[str]:
    """Spell paths from the working directory, by text alone: the log may come from another system."""
    root = (cwd or "").rstrip("/\\")
    inside = (f"{root}/", f"{root}\\") if root else ()
    return list(dict.fromkeys(path[len(root) + 1 :] if path.startswith(inside) else path for path in paths))
