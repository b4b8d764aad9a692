"""Gather what is known about a session, from its log and from whatever notes the user keeps."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import Factory, define

from akasha_session.clock import Clock
from akasha_session.paths import dsh_home_path
from akasha_session.redaction import redact
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.redactor import Redactor
from akasha_session.work.board import Board, read_board
from akasha_session.work.story import Story, read_story
from akasha_session.work.workspace import (
    SavedSheet,
    changelog_path,
    find_workspace,
    read_changelog,
    read_sheet,
    recent_sheets,
)


@define(kw_only=True)
class Facts:
    """Redacted facts. `board` is None if its cards are unknown, and `session` if its log is.

    `notes` names every input that is missing or broken, and `problems` those of them that matter.
    """

    session_id: str
    log: str | None = None
    workspace: str | None = None
    session: Story | None = None
    board: Board | None = None
    changelog: list[str] = Factory(list)
    sheets: list[SavedSheet] = Factory(list)
    notes: list[str] = Factory(list)
    problems: list[str] = Factory(list)


def gather_facts(
    session: str,
    log: SessionLog | None,
    redactor: Redactor,
    *,
    workspace: Path | str | None = None,
    dsh_home: Path | str | None = None,
    clock: Clock = time,
) -> Facts:
    """Gather the facts of a session, whose `log` may not have been found."""
    facts, cwd = Facts(session_id=session), None
    if log:
        facts.session_id, cwd = log.header.id, log.header.cwd
        with _noting(facts, "log", Path(log.log.path)):
            facts.log, facts.session = log.log.path, read_story(log, redactor)
            if facts.session.damaged:
                _note(facts, f"Damaged frames or lines skipped in the log: {facts.session.damaged}.")
    else:
        _note(facts, f"No log of session {session} was found.")
    _add_board(facts, dsh_home_path(dsh_home) / "task-board" / "ledger-v2.json")
    folder = find_workspace(workspace, dsh_home, cwd)
    if folder and folder.is_dir():
        facts.workspace = str(folder)
        _add_workspace(facts, folder, clock.time())
    else:
        _note(
            facts, f"The workspace {folder} is not on this machine." if folder else "No workspace is known."
        )
    return facts


def _add_board(facts: Facts, ledger: Path) -> None:
    with _noting(facts, "task board", ledger):
        try:
            facts.board = read_board(ledger, facts.session_id)
        except FileNotFoundError:
            facts.board = Board(None, [], 0)
            raise
        if facts.board.malformed:
            _note(facts, f"Entries in {ledger} that are not cards were skipped: {facts.board.malformed}.")


def _add_workspace(facts: Facts, workspace: Path, now: float) -> None:
    changelog = changelog_path(workspace, now)
    with _noting(facts, "changelog", changelog):
        facts.changelog = read_changelog(changelog)
    with _noting(facts, "folder of sheets", workspace / "docs"):
        for path in recent_sheets(workspace, now):
            with _noting(facts, "sheet", path):
                facts.sheets += filter(None, [read_sheet(path, facts.session_id)])


@contextmanager
def _noting(facts: Facts, name: str, path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        facts.notes.append(redact(f"There is no {name} at {path}."))
    except UnicodeDecodeError:
        _note(facts, f"The {name} {path} cannot be read: it is not UTF-8 text.")
    except (OSError, ValueError) as error:
        _note(facts, f"The {name} {path} cannot be read: {getattr(error, 'strerror', None) or error}.")


def _note(facts: Facts, problem: str) -> None:
    facts.notes.append(redact(problem))
    facts.problems.append(facts.notes[-1])
