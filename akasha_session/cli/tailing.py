"""The command that shows how a session ended."""

import sys

import click

from akasha_session.cli.common import Options, command, scope_option
from akasha_session.cli.output import print_json
from akasha_session.display import printable
from akasha_session.work.tail import BUDGET_MS, MAX_BYTES, NOT_FOUND, TURNS
from akasha_session.work.wording import to_json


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
