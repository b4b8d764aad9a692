"""Commands that brief the next session."""

from typing import get_args

import click

from akasha_session.cli.common import Options, command, scope_option
from akasha_session.cli.output import print_json, warn
from akasha_session.display import printable
from akasha_session.settings import Language
from akasha_session.work.facts import Facts
from akasha_session.work.sheet import make_prompt, make_sheet
from akasha_session.work.wording import to_json

_workspace_option = click.option(
    "--workspace", metavar="DIR", help="Where docs/ is. [default: DSH_WORKSPACE, else the session's folder]"
)
_language_option = click.option(
    "--language", type=click.Choice(get_args(Language)), help="[default: the one that the user wrote in]"
)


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
