"""Commands that brief whoever goes on with a session."""

import sys
from typing import get_args

import click

from akasha_session.cli.common import Options, command, scope_option
from akasha_session.cli.output import print_json, warn
from akasha_session.display import printable
from akasha_session.settings import Language
from akasha_session.work.facts import Facts
from akasha_session.work.sheet import make_prompt, make_sheet
from akasha_session.work.tail import BUDGET_MS, MAX_BYTES, NOT_FOUND, TURNS
from akasha_session.work.wording import to_json

_workspace_option = click.option(
    "--workspace", metavar="DIR", help="Where docs/ is. [default: DSH_WORKSPACE, else the session's folder]"
)
_language_option = click.option(
    "--language",
    type=click.Choice(get_args(Language), case_sensitive=False),
    help="[default: the one that the user wrote in]",
)


@command
@click.argument("session")
@click.option("--turns", default=TURNS, show_default=True, help="How many turns to show.")
@click.option("--max-bytes", default=MAX_BYTES, show_default=True, help="Read no more of the log than this.")
@click.option("--budget-ms", default=BUDGET_MS, show_default=True, help="Go no further back after this long.")
@scope_option
def tail(
    options: Options, session: str, turns: int, max_bytes: int, budget_ms: int, scope: str | None
) -> None:
    """Print a session's last turns, as Markdown for the model that takes over."""
    with options.memory(scope, catch_up=False) as memory:
        result = memory.tail(session, turns=turns, max_bytes=max_bytes, budget_ms=budget_ms)
    if options.json:
        print_json(to_json(result))
    elif result.ok:
        click.echo(printable(result.text))
    else:
        problem = (
            f"no session has an id that begins with {session!r}"
            if result.reason == NOT_FOUND
            else result.file
        )
        click.echo(printable(f"Error: {problem} ({result.reason})"), err=True)
    sys.exit(not result.ok)


@command
@click.argument("session", required=False)
@click.option("--budget", default=2000, show_default=True, help="The most characters to print.")
@_language_option
@scope_option
def briefing(
    options: Options, session: str | None, budget: int, language: Language | None, scope: str | None
) -> None:
    """Print what a model needs to go on with a session, by default the latest, besides its last summary."""
    with options.memory(scope) as memory:
        text = memory.briefing(session, budget, language=language)
    if options.json:
        print_json({"ok": True, "text": text})
    else:
        click.echo(printable(text))


@command
@click.argument("session")
@_workspace_option
@_language_option
@scope_option
def facts(
    options: Options, session: str, workspace: str | None, language: Language | None, scope: str | None
) -> None:
    """Print what is known of a session, as a prompt for a model that writes the handoff."""
    found = _gather(options, session, workspace, scope)
    if options.json:
        print_json(to_json(found))
    else:
        click.echo(printable(make_prompt(found, language=language)), nl=False)


@command
@click.argument("session")
@click.option("--save", is_flag=True, help="Also write the sheet into the workspace's docs folder.")
@click.option("--mainline", help="The line of work. [default: from the card, title or project]")
@click.option("--chain-id", help="Links the sheets of one line of work. [default: the session's id]")
@_workspace_option
@_language_option
@scope_option
def handoff(
    options: Options,
    session: str,
    save: bool,
    mainline: str | None,
    chain_id: str | None,
    workspace: str | None,
    language: Language | None,
    scope: str | None,
) -> None:
    """Print a handoff sheet for the next session. No model is called."""
    found = _gather(options, session, workspace, scope)
    sheet = make_sheet(found, language=language, mainline=mainline, chain_id=chain_id)
    path = sheet.save() if save else None
    if options.json:
        print_json(
            {
                "ok": True,
                "sessionId": found.session_id,
                "text": sheet.text,
                "path": path,
                "notes": found.notes,
            }
        )
        return
    click.echo(printable(sheet.text), nl=False)
    if path:
        click.echo(printable(f"Saved as {path}"), err=True)


def _gather(options: Options, session: str, workspace: str | None, scope: str | None) -> Facts:
    with options.memory(scope, catch_up=False) as memory:
        found = memory.facts(session, workspace=workspace)
    for problem in found.problems:
        warn(problem)
    return found
