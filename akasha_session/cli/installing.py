"""Commands that wire the plugin into a host, take it out, and check on it."""

import json
import sys
from typing import Any

import click

from akasha_session.cli.common import Options, command, index_with_progress
from akasha_session.cli.output import one_line, print_json, printable, warn
from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.hosts.doctor import examine
from akasha_session.hosts.dsh import wiring
from akasha_session.hosts.dsh.config import Config
from akasha_session.hosts.installation import Change
from akasha_session.memory import Memory
from akasha_session.models import Totals
from akasha_session.paths import dsh_home_path
from akasha_session.settings import Settings

_host_argument = click.argument("host", type=click.Choice(["dsh"], case_sensitive=False))
_dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@command
@_host_argument
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="Choose a setting, such as on_loop=cancel. It lasts until set again; NAME= resets it.",
)
@_dry_run_option
def install(options: Options, host: str, assignments: tuple[str, ...], dry_run: bool) -> None:
    """Add the plugin to DeepSeek Harness, and index the history already there."""
    settings = dict(map(_setting, assignments))
    changes = wiring.install(options.home, options.data_dir, settings=settings, dry_run=dry_run)
    totals = None if dry_run else _index_history(options)
    if options.json:
        print_json({"ok": True, "dry_run": dry_run, "changes": changes, "indexed": totals})
        return
    _print_changes(changes, dry_run, otherwise="Already installed.")
    if totals:
        click.echo(f"The index holds {totals.segments:,} segments of {totals.sessions:,} sessions.")
    if changes and not dry_run:
        click.echo("Restart DSH if it is running.")


@command
@_host_argument
@_dry_run_option
def uninstall(options: Options, host: str, dry_run: bool) -> None:
    """Take the plugin out of DeepSeek Harness. The index stays."""
    changes = wiring.uninstall(options.home, dry_run=dry_run)
    if options.json:
        print_json({"ok": True, "dry_run": dry_run, "changes": changes})
    else:
        _print_changes(changes, dry_run, otherwise="Not installed.")


@command
@click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Choose a setting.")
def bundle(options: Options, assignments: tuple[str, ...]) -> None:
    """Write a folder for `dsh plugin add`, and print its path."""
    folder = wiring.bundle(options.data_dir, settings=dict(map(_setting, assignments)))
    if options.json:
        print_json({"ok": True, "folder": folder})
    else:
        click.echo(folder)


@command
def doctor(options: Options) -> None:
    """Say what is wired, what is indexed and what last went wrong, and how to mend it."""
    findings = examine(options.home, options.data_dir)
    is_well = all(finding.status != "problem" for finding in findings)
    if options.json:
        print_json({"ok": is_well, "findings": findings})
    else:
        for finding in findings:
            status = click.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
            click.echo(f"{status}{finding.topic}: {one_line(finding.detail)}")
            if finding.fix:
                click.echo(f"{'':<8}-> {one_line(finding.fix)}")
    sys.exit(0 if is_well else 1)


def _setting(assignment: str) -> tuple[str, Any]:
    """Read NAME=VALUE, where the value is JSON or else plain text."""
    name, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InvalidInput(f"--set takes NAME=VALUE, not {assignment!r}")
    name = name.replace("-", "_")
    try:
        return name, json.loads(value.lower() if value.isalpha() else value or "null")
    except ValueError:
        return name, value


def _index_history(options: Options) -> Totals | None:
    home = dsh_home_path(options.home)
    config = Config.read(wiring.Layout(home).config)
    try:
        blocks = Settings(injected_blocks=config.settings.get("injected_blocks")).injected_blocks
        with Memory(config.data_dir, home, injected_blocks=blocks) as memory:
            index_with_progress(memory)
            return memory.totals()
    except (AkashaError, OSError) as error:
        warn(f"the plugin is installed, but nothing is indexed yet: {error}")
        return None


def _print_changes(changes: list[Change], dry_run: bool, *, otherwise: str) -> None:
    for change in changes:
        verb = f"Would {change.action}" if dry_run else f"{change.action.capitalize()}d"
        click.echo(f"{verb} {printable(str(change.path))}")
    if not changes:
        click.echo(otherwise)
