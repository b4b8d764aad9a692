"""Commands that take sessions out as JSON Lines, and bring them in."""

from pathlib import Path

import click

from akasha_session.cli.common import Options, command, index_with_progress, scope_option
from akasha_session.cli.output import print_json
from akasha_session.display import counted


@command
@click.argument("session", required=False)
@scope_option
def export(options: Options, session: str | None, scope: str | None) -> None:
    """Print SESSION, or else every session in view, as JSON Lines."""
    with options.memory(scope) as memory:
        for record in memory.export(session):
            print_json(record)


@command
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--scope", help="The scope of lines that name none. Lines of any other are refused.")
def import_(options: Options, file: Path, scope: str | None) -> None:
    """Add the sessions in FILE to the journal, with their own times. It is safe to repeat."""
    with options.memory(scope, catch_up=False) as memory:
        report = memory.import_file(file)
        index_with_progress(memory)
    if options.json:
        print_json(report)
    else:
        click.echo(
            f"Added {counted(report.added, 'message')} to {counted(report.sessions, 'session')};"
            f" {report.skipped:,} were there already."
        )
