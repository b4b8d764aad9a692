"""Put facts into words: the lists that the sheet and the prompt are both made of."""

import re
from collections.abc import Iterable
from typing import get_args

from akasha_session.errors import InvalidInput
from akasha_session.settings import Language
from akasha_session.work.board import Card
from akasha_session.work.facts import Facts
from akasha_session.work.phrases import PHRASES, SECTIONS
from akasha_session.work.wording import brief, bullet
from akasha_session.work.work import Command

_CHINESE = re.compile("[\u4e00-\u9fff]")
_CHINESE_SHARE = 0.2


class Outline:
    """`lists` holds each list's items under the name of its heading. The language defaults to the user's."""

    def __init__(self, facts: Facts, language: Language | None) -> None:
        if language not in (None, *get_args(Language)):
            raise InvalidInput(f"language is {language!r}, but must be 'en' or 'zh'")
        self.facts = facts
        self._column = language == "zh" if language else _speaks_chinese(facts)
        self.sections = [f"{number}. {names[self._column]}" for number, names in enumerate(SECTIONS, 1)]
        self.lists = self._story_lists() | {
            "changelog": [re.sub(r"^\s*[-*] +", "", line) for line in facts.changelog],
            "cards": self._cards(),
            "sheets": [sheet.path for sheet in facts.sheets],
        }

    def say(self, phrase: str, *values: object) -> str:
        return PHRASES[phrase][self._column].format(*values)

    def blocks(self, *names: str) -> list[str]:
        """Render those of the named lists that have items."""
        return [f"{self.say(name)}:\n{items(self.lists[name])}" for name in names if self.lists.get(name)]

    def status(self) -> str:
        story = self.facts.session
        if story is None or not story.turns:
            return self.say("no turns" if story else "no log")
        phrase = {None: "open", "completed": "completed"}.get(story.ended, "cut short")
        return self.say(phrase, story.turns, story.last_event_at, story.ended)

    def essentials(self) -> list[str]:
        story, board = self.facts.session, self.facts.board
        values = {
            "goal": story and story.goal,
            "last intent": story and story.last_intent != story.goal and story.last_intent,
            "last conclusion": story and story.last_conclusion,
            "card": board and board.card and describe_card(board.card),
        }
        return [self.say(name, value) for name, value in values.items() if value]

    def places(self) -> list[str]:
        workspace = self.facts.workspace or (self.facts.session and self.facts.session.cwd)
        places = {"workspace": workspace, "log": self.facts.log}
        return [self.say(name, brief(place, 1000)) for name, place in places.items() if place]

    def _story_lists(self) -> dict[str, list[str]]:
        if not (story := self.facts.session):
            return {}
        commands = story.commands
        return {
            "summary": [story.summary] if story.summary else [],
            "decisions": [self.say(item.by, item.turn, item.text) for item in story.decisions],
            "recent": [
                self.say("turn", item.turn, " → ".join(filter(None, [item.intent, item.conclusion])))
                for item in story.recent
            ],
            "written": self._some_of(story.files_written, story.files_written_total),
            "read": self._some_of(story.files_read, story.files_read_total),
            "done todos": story.done_todos,
            "open todos": story.open_todos,
            "commands": [self._command(item) for item in commands],
            "unsettled": [self._command(item) for item in commands if item.outcome != "ok"],
            "mended": [code(item.command) for item in commands if item.outcome == "ok" and item.failures],
            "questions": story.questions,
        }

    def _cards(self) -> list[str]:
        if not (board := self.facts.board):
            return [self.say("cards unknown")]
        return self._some_of(list(map(describe_card, board.in_flight)), board.in_flight_total)

    def _some_of(self, listed: list[str], total: int) -> list[str]:
        return [*listed, self.say("more", total - len(listed), total)] if total > len(listed) else listed

    def _command(self, command: Command) -> str:
        return f"{code(command.command)} {self.say(command.outcome)}: {command.output}".removesuffix(": ")


def items(texts: Iterable[str]) -> str:
    return "\n".join(map(bullet, texts))


def code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def describe_card(card: Card) -> str:
    return " ".join(filter(None, [card.id, card.title, card.status and f"({card.status})"]))


def _speaks_chinese(facts: Facts) -> bool:
    story, card = facts.session, facts.board and facts.board.card
    words = "".join([story.goal, *(item.intent for item in story.recent)]) if story else ""
    words = words or (card.title if card else "")
    return len(_CHINESE.findall(words)) > len(words) * _CHINESE_SHARE
