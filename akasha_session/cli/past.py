"""Commands that look up past work: what fixed an error, and who changed a file."""

import sys
from pathlib import Path

import click

from akasha_session.cli.common import Options, command, project_option, scope_option
from akasha_session.cli.output import print_json
from akasha_session.display import local_time, one_line, printable


@command
@click.argument("error", nargs=-1, required=True)
@project_option
@click.option("-n", "--limit", default=5, show_default=True, help="The most fixes to list.")
@scope_option
def fixes(
    options: Options, error: tuple[str, ...], project: str | None, limit: int, scope: str | None
) -> None:
    """List the commands that worked after the same ERROR before. With "-", read it from stdin."""
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if error == ("-",) else " ".join(error)
    with options.memory(scope) as memory:
        found = memory.fixes(text, project, limit=limit)
    if options.json:
        print_json({"ok": True, "fixes": found})
        return
    for fix in found:
        place = f"session {fix.session}, seq {fix.seq}, {local_time(fix.time_ms)}"
        click.echo(printable(f"{fix.command}\n    after: {fix.failed}\n    {place}"))
    if not found:
        click.echo("No command is known to have overcome this error.", err=True)


@command
@click.argument("path")
@project_option
@click.option("-n", "--limit", default=20, show_default=True, help="The most changes to list.")
@scope_option
def file_history(options: Options, path: str, project: str | None, limit: int, scope: str | None) -> None:
    """List who changed a file, when and for which request. The end of its PATH will do."""
    with options.memory(scope) as memory:
        found = memory.file_history(
            Path(path).resolve() if path.startswith("..") else path, project, limit=limit
        )
    if options.json:
        print_json({"ok": True, "changes": found})
        return
    for item in found:
        click.echo(
            one_line(f"{local_time(item.time_ms)} {item.path} {item.change} by {item.command or item.tool}")
        )
        click.echo(
            printable(f"    for: {item.request}\n    {item.source} session {item.session}, seq {item.seq}")
        )
    if not found:
        click.echo(printable(f"No session is known to have changed {path}."), err=True)
