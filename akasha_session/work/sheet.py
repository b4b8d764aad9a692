"""Render facts as a sheet for the next session, or as a prompt for a model that will write one."""

import platform
import re
import shlex
import time
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from akasha_session.clock import Clock
from akasha_session.errors import NotFound
from akasha_session.projects import project_key
from akasha_session.settings import Language
from akasha_session.work.board import Card
from akasha_session.work.facts import Facts
from akasha_session.work.phrases import Phrasebook, code
from akasha_session.work.prose import clipped
from akasha_session.work.story import Command
from akasha_session.work.wording import brief, bullet, iso_time
from akasha_session.work.workspace import write_sheet

_FAILURES_TO_REVISIT = 3


@frozen
class Sheet:
    """A handoff sheet, in Markdown, with the facts that it was made from."""

    facts: Facts
    mainline: str
    text: str
    made_at: float

    def save(self) -> Path:
        """Write the sheet into the workspace's `docs` folder, never over another file."""
        facts = self.facts
        if not (facts.session or (facts.board and facts.board.card)):
            raise NotFound(f"nothing is known of session {facts.session_id!r}, so no sheet was saved")
        if not facts.workspace:
            raise NotFound("there is no workspace on this machine to save the sheet in: name one")
        return write_sheet(Path(facts.workspace), self.mainline, self.text, self.made_at)


class _Lists:
    """Facts in words. `named` holds each list's items under the name of its heading."""

    def __init__(self, facts: Facts, language: Language | None) -> None:
        story, card = facts.session, facts.board and facts.board.card
        said = (
            [story.goal, *(item.intent for item in story.recent), *(rule.text for rule in story.rules)]
            if story
            else []
        )
        self.facts = facts
        self.say = Phrasebook(language, said if any(said) else [card.title] if card else [])
        self.named = self._of_the_story() | {
            "changelog": [re.sub(r"^\s*[-*] +", "", line) for line in facts.changelog],
            "cards": self._cards(),
            "sheets": [sheet.path for sheet in facts.sheets],
        }

    def blocks(self, *names: str) -> list[str]:
        """Render those of the named lists that have items."""
        return [f"{self.say(name)}:\n{_items(self.named[name])}" for name in names if self.named.get(name)]

    def status(self) -> str:
        story = self.facts.session
        if story is None or not story.turns:
            return self.say("no turns" if story else "no log")
        phrase = "completed" if story.answered else "cut short" if story.ended else "open"
        return self.say(phrase, story.turns, story.last_event_at, story.ended)

    def essentials(self) -> list[str]:
        story, board = self.facts.session, self.facts.board
        values = {
            "goal": story and story.goal,
            "title": story and not story.goal and story.title,
            "request": story and story.last_intent != story.goal and story.last_intent,
            "last reply": story and story.last_conclusion,
            "card": board and board.card and _card(board.card),
        }
        return [self.say.labelled(name, value) for name, value in values.items() if value]

    def places(self) -> list[str]:
        workspace = self.facts.workspace or (self.facts.session and self.facts.session.cwd)
        places = {"workspace": workspace, "log": self.facts.log}
        return [self.say(name, brief(place, 1000)) for name, place in places.items() if place]

    def _of_the_story(self) -> dict[str, list[str]]:
        if not (story := self.facts.session):
            return {}
        return {
            "summary": [story.summary] if story.summary else [],
            "rules": [self.say("turn", rule.turn, rule.text) for rule in story.rules],
            "decisions": [self.say(item.by, item.turn, item.text) for item in story.decisions],
            "recent": [
                self.say("turn", item.turn, " → ".join(filter(None, [item.intent, item.conclusion])))
                for item in story.recent[:-1]
            ],
            "changed": self._some_of(story.files_written, story.files_written_total),
            "read": self._some_of(story.files_read, story.files_read_total),
            "done todos": story.done_todos,
            "open todos": story.open_todos,
            "commands": [self._command(item) for item in story.commands],
            "working": [code(command) for command in story.working],
            "recorded": [code(command) for command in story.recorded],
            "unsettled": [self._command(item) for item in story.unsettled],
            "questions": story.questions,
        }

    def _cards(self) -> list[str]:
        if not (board := self.facts.board):
            return [self.say("cards unknown")]
        return self._some_of(list(map(_card, board.in_flight)), board.in_flight_total)

    def _some_of(self, listed: list[str], total: int) -> list[str]:
        return [*listed, self.say("more", total - len(listed), total)] if total > len(listed) else listed

    def _command(self, command: Command) -> str:
        text = f"{code(command.command)} {self.say(command.outcome)}: {command.output}".removesuffix(": ")
        return f"{text} ({self.say('destructive')})" if command.destructive else text


def make_sheet(
    facts: Facts,
    *,
    language: Language | None = None,
    mainline: str | None = None,
    chain_id: str | None = None,
    clock: Clock = time,
) -> Sheet:
    """Write the seven sections. `mainline` names the line of work, and `chain_id` links its sheets."""
    lists, now = _Lists(facts, language), clock.time()
    say, blocks = lists.say, lists.blocks
    mainline = brief(mainline or "") or _mainline(facts)
    chains = [chain_id, *(sheet.chain_id for sheet in facts.sheets), facts.session_id]
    header = {
        "mainline": mainline,
        "sourceSession": facts.session_id,
        "device": platform.node(),
        "mode": "auto-llm",
        "generatedBy": "llm-fallback",
        "chainId": next(filter(None, chains)),
        "relayedAt": iso_time(now * 1000),
    }
    in_review = [card for card in facts.board.in_flight if card.status == "review"] if facts.board else []
    bodies = [
        ["\n".join(f"{key}: {brief(value)}" for key, value in header.items())],
        [
            f"{lists.status()} {say('machine-made')}",
            _items([*lists.essentials(), *map(brief, facts.problems)]),
        ],
        blocks("summary", "decisions", "recent", "done todos", "changed", "recorded", "working", "changelog"),
        blocks("open todos", "unsettled", "cards"),
        ["\n".join(bullet(step, f"{number}.") for number, step in enumerate(_next_steps(lists), 1))],
        [
            _items(
                [
                    *lists.named.get("questions", ()),
                    *(say("review", _card(card)) for card in in_review),
                ]
            )
        ],
        [
            _items([*lists.places(), say("red lines"), say("no authority")]),
            *blocks("rules", "sheets"),
        ],
    ]
    parts = [f"# {say('sheet', mainline)}"]
    for section, body in zip(lists.say.sections, bodies, strict=True):
        parts += [f"## {section}", *(list(filter(None, body)) or [say("none")])]
    return Sheet(facts, mainline, "\n\n".join(parts) + "\n", now)


def make_prompt(facts: Facts, *, language: Language | None = None) -> str:
    """List all the facts, under a request for a sheet."""
    lists = _Lists(facts, language)
    lists.named["notes"] = facts.notes
    parts = [
        f"# {lists.say('facts', brief(facts.session_id))}",
        lists.say("ask", "; ".join(lists.say.sections)),
        _items([lists.status(), *lists.essentials(), *lists.places()]),
        *lists.blocks("rules", "summary", "decisions", "recent", "done todos", "open todos", "questions"),
        *lists.blocks("changed", "read", "commands", "unsettled", "cards", "changelog", "sheets", "notes"),
    ]
    return "\n\n".join(parts) + "\n"


def _mainline(facts: Facts) -> str:
    card, story = facts.board and facts.board.card, facts.session
    names = [card.line, card.title] if card else []
    if story:
        names += [story.title, project_key(story.cwd).rpartition("/")[2]]
    return next(filter(None, names), brief(facts.session_id))


def _next_steps(lists: _Lists) -> list[str]:
    story, say = lists.facts.session, lists.say
    if story is None:
        return [say("step ask")]
    session = shlex.quote(brief(lists.facts.session_id))
    failed = [item for item in story.unsettled if item.outcome == "failed" and not item.destructive][
        -_FAILURES_TO_REVISIT:
    ]
    is_unfinished = story.last_intent and not story.answered
    steps = [say("step request", clipped(story.last_intent, 120))] if is_unfinished else []
    steps += [*story.open_todos, *(say("step command", code(command.command)) for command in failed)]
    return [say("step tail", code(f"akasha-session tail {session}")), *(steps or [say("step ask")])]


def _items(texts: Iterable[str]) -> str:
    return "\n".join(map(bullet, texts))


def _card(card: Card) -> str:
    return " ".join(filter(None, [card.id, card.title, card.status and f"({card.status})"]))
