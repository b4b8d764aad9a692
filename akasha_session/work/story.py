"""A session in brief, from its whole log: what the facts and the handoff sheet tell of it."""

from attrs import frozen

from akasha_session.index.calls import without_recall_in
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.redactor import Redactor
from akasha_session.work import review
from akasha_session.work.prose import asks, reply_gist, sentences
from akasha_session.work.rules import by_weight, standing
from akasha_session.work.shell import effects
from akasha_session.work.state import Outcome, Request, Run, WorkState
from akasha_session.work.wording import abridge, brief, iso_time

_FILES = 40
_COMMANDS = 20
_WORKING = 8
_RULES = 30
_TODOS = 30
_RECENT = 5
_MESSAGE_CHARS = 500
_LINE_CHARS = 200
_SUMMARY_CHARS = 2400


@frozen
class Exchange:
    """One turn's request, and the reply that ended it."""

    turn: int
    intent: str
    conclusion: str


@frozen
class Saying:
    """A sentence that is worded like a decision or a rule. `by` is "user" or "assistant"."""

    turn: int
    by: str
    text: str


@frozen
class Command:
    """A command's last run. `failures` counts its earlier runs too, and `output` is a failure's error."""

    command: str
    outcome: Outcome
    exit_code: int | None
    failures: int
    output: str
    destructive: bool


@frozen(kw_only=True)
class Story:
    """A session in brief, redacted. Long lists keep their latest items. `ended` is None in an open turn."""

    cwd: str | None
    title: str
    goal: str
    summary: str
    turns: int
    ended: str | None
    #: Whether the last request was seen through. Some hosts do not log the end of a turn.
    answered: bool
    last_event_at: str | None
    last_intent: str
    last_conclusion: str
    recent: list[Exchange]
    rules: list[Saying]
    decisions: list[Saying]
    questions: list[str]
    open_todos: list[str]
    done_todos: list[str]
    files_written: list[str]
    files_written_total: int
    files_read: list[str]
    files_read_total: int
    commands: list[Command]
    #: The commands that ran something and passed, and those that still fail or have not ended.
    working: list[str]
    unsettled: list[Command]
    #: The last commits, pushes and pull requests, if no file has changed since.
    recorded: list[str]
    damaged: int


def read_story(log: SessionLog, redactor: Redactor) -> Story:
    """Read a whole log, folded messages included."""
    state = WorkState(cwd=log.header.cwd or "", title=redactor.text(log.header.title))
    with log.read() as reading:
        for event in (event for run in reading for event in run):
            state.take(redactor.event(without_recall_in(event)))
    goal, written, read = review.goal(state), review.changed_files(state), review.read_files(state)
    rules = standing(state.rules)

    def gist(request: Request, chars: int) -> str:
        return review.gist(state, request, rules, chars)

    last_reply = "".join(state.replies[-1:])
    asked = [question for call in state.open_calls.values() for question in call.questions]
    return Story(
        cwd=brief(state.cwd, _MESSAGE_CHARS) or None,
        title=brief(state.title),
        goal=gist(goal, _MESSAGE_CHARS) if goal else "",
        summary=abridge(state.summary, _SUMMARY_CHARS),
        turns=state.turn,
        ended=state.ended and brief(state.ended),
        answered=state.ended == "completed" or (state.ended is None and state.has_answered),
        last_event_at=iso_time(state.time_ms) if state.time_ms else None,
        last_intent="".join(gist(request, _MESSAGE_CHARS) for request in state.requests[-1:]),
        last_conclusion=review.last_report(state, _MESSAGE_CHARS),
        recent=[
            Exchange(item.turn, gist(item, _LINE_CHARS), reply_gist(item.reply, _LINE_CHARS))
            for item in state.requests[-_RECENT:]
        ],
        rules=[Saying(rule.turn, "user", rule.text) for rule in by_weight(rules)[:_RULES]],
        decisions=[Saying(item.turn, item.by, item.text) for item in state.decisions],
        questions=[brief(text) for text in [*filter(asks, sentences(last_reply)[-_RECENT:]), *asked]][
            -_RECENT:
        ],
        open_todos=[*map(brief, review.open_todos(state)[:_TODOS])],
        done_todos=[*map(brief, review.done_todos(state)[-_TODOS:])],
        files_written=[*map(brief, written[-_FILES:])],
        files_written_total=len(written),
        files_read=[*map(brief, read[-_FILES:])],
        files_read_total=len(read),
        commands=[_command(*item) for item in list(state.commands.items())[-_COMMANDS:]],
        working=review.working(state)[-_WORKING:][::-1],
        unsettled=[_command(*item) for item in (review.failing(state) | review.unfinished(state)).items()][
            -_RECENT:
        ],
        recorded=review.recorded(state),
        damaged=reading.lost_lines + reading.lost_frames,
    )


def _command(text: str, run: Run) -> Command:
    return Command(
        text, run.outcome, run.exit_code, run.failures, brief(run.error), effects(text).purpose == "destroy"
    )
