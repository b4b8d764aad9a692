"""Render facts as a sheet for the next session, or as a prompt for a model that will write one."""

import platform
import shlex
import time
from pathlib import Path

from attrs import frozen

from akasha_session.clock import Clock
from akasha_session.errors import NotFound
from akasha_session.projects import project_key
from akasha_session.settings import Language
from akasha_session.work.facts import Facts
from akasha_session.work.outline import Outline, code, describe_card, items
from akasha_session.work.wording import brief, bullet, iso_time
from akasha_session.work.workspace import write_sheet

_FAILURES_TO_REVISIT = 3


@frozen
class Sheet:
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


def make_sheet(
    facts: Facts,
    *,
    language: Language | None = None,
    mainline: str | None = None,
    chain_id: str | None = None,
    clock: Clock = time,
) -> Sheet:
    """Write the seven sections. `mainline` names the line of work, and `chain_id` links its sheets."""
    outline, now = Outline(facts, language), clock.time()
    say, blocks = outline.say, outline.blocks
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
            f"{outline.status()} {say('machine-made')}",
            items([*outline.essentials(), *map(brief, facts.problems)]),
        ],
        blocks("summary", "decisions", "recent", "done todos", "written", "mended", "changelog"),
        blocks("open todos", "unsettled", "cards"),
        ["\n".join(bullet(step, f"{number}.") for number, step in enumerate(_next_steps(outline), 1))],
        [
            items(
                [
                    *outline.lists.get("questions", ()),
                    *(say("review", describe_card(card)) for card in in_review),
                ]
            )
        ],
        [items([*outline.places(), say("red lines"), say("no authority")]), *blocks("sheets")],
    ]
    parts = [f"# {say('sheet', mainline)}"]
    for section, body in zip(outline.sections, bodies, strict=True):
        parts += [f"## {section}", *(list(filter(None, body)) or [say("none")])]
    return Sheet(facts, mainline, "\n\n".join(parts) + "\n", now)


def make_prompt(facts: Facts, *, language: Language | None = None) -> str:
    """List all the facts, under a request for a sheet."""
    outline = Outline(facts, language)
    outline.lists["notes"] = facts.notes
    parts = [
        f"# {outline.say('facts', brief(facts.session_id))}",
        outline.say("ask", "; ".join(outline.sections)),
        items([outline.status(), *outline.essentials(), *outline.places()]),
        *outline.blocks("summary", "decisions", "recent", "done todos", "open todos", "questions"),
        *outline.blocks("written", "read", "commands", "cards", "changelog", "sheets", "notes"),
    ]
    return "\n\n".join(parts) + "\n"


def _mainline(facts: Facts) -> str:
    card, story = facts.board and facts.board.card, facts.session
    names = [card.line, card.title] if card else []
    if story:
        names += [story.title, project_key(story.cwd).rpartition("/")[2]]
    return next(filter(None, names), brief(facts.session_id))


def _next_steps(outline: Outline) -> list[str]:
    story, say = outline.facts.session, outline.say
    if story is None:
        return [say("step ask")]
    session = shlex.quote(brief(outline.facts.session_id))
    failed = [command for command in story.commands if command.outcome == "failed"][-_FAILURES_TO_REVISIT:]
    is_unfinished = story.last_intent and story.ended != "completed"
    steps = [say("step request", story.last_intent)] if is_unfinished else []
    steps += [*story.open_todos, *(say("step command", code(command.command)) for command in failed)]
    return [say("step tail", code(f"akasha-session tail {session}")), *(steps or [say("step ask")])]
