"""Commands that wire the plugin into a host, take it out, and check on it."""

import json
import sys
from typing import Any

import click

from akasha_session.cli.common import Options, command, index_with_progress
from akasha_session.cli.output import print_json, warn
from akasha_session.display import holdings, one_line, printable
from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.hosts.coding_agents.wiring import WIRINGS
from akasha_session.hosts.doctor import examine
from akasha_session.hosts.dsh import wiring as dsh
from akasha_session.hosts.dsh.config import Config
from akasha_session.hosts.installation import Change
from akasha_session.memory import Memory
from akasha_session.models import Totals
from akasha_session.paths import dsh_home_path
from akasha_session.settings import Settings

_DSH = "dsh"
_HOSTS = click.Choice([_DSH, *WIRINGS], case_sensitive=False)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@command
@click.argument("hosts", nargs=-1, type=_HOSTS)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="Choose a setting, such as on_loop=cancel. It lasts until set again; NAME= resets it.",
)
@_dry_run_option
def install(options: Options, hosts: tuple[str, ...], assignments: tuple[str, ...], dry_run: bool) -> None:
    """Add the plugin to these hosts, and remember the sessions already there.

    With no host, find those on this machine and ask about each.
    """
    settings, changes, totals = _settings(options, assignments), [], None
    hosts = tuple(dict.fromkeys(hosts)) or _choose_hosts(options, asks=not dry_run)
    for host in hosts:  # a file that is refused should leave every host as it was
        _install(options, host, settings, dry_run=True)
    next_steps = []
    for host in hosts:
        changes += (made := _install(options, host, settings, dry_run=dry_run))
        if not dry_run:
            totals = _remember(options, host)
            if made:
                next_steps.append("restart DSH if it is running" if host == _DSH else WIRINGS[host].next_step)
    if options.json:
        print_json(
            {"ok": True, "dry_run": dry_run, "changes": changes, "indexed": totals, "next": next_steps}
        )
        return
    _print_changes(changes, dry_run, otherwise="Already installed." if hosts else "Nothing was installed.")
    if totals:
        click.echo(f"The index holds {holdings(totals)}.")
    for step in next_steps:
        click.echo(f"{step[0].upper()}{step[1:]}.")


@command
@click.argument("host", type=_HOSTS)
@_dry_run_option
def uninstall(options: Options, host: str, dry_run: bool) -> None:
    """Take the plugin out of a host. Its sessions stay in memory: see `unlink` and `forget`."""
    if host == _DSH:
        changes = dsh.uninstall(options.home, dry_run=dry_run)
    else:
        changes = WIRINGS[host]().uninstall(dry_run=dry_run)
    if options.json:
        print_json({"ok": True, "dry_run": dry_run, "changes": changes})
    else:
        _print_changes(changes, dry_run, otherwise="Not installed.")


@command
@click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Choose a setting.")
def bundle(options: Options, assignments: tuple[str, ...]) -> None:
    """Write a folder for `dsh plugin add`, and print its path."""
    folder = dsh.bundle(options.data_dir, settings=_settings(options, assignments))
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


def _settings(options: Options, assignments: tuple[str, ...]) -> dict[str, Any]:
    return dict(map(_setting, assignments)) | ({"store": options.store} if options.store else {})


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


def _choose_hosts(options: Options, *, asks: bool) -> tuple[str, ...]:
    found = {_DSH: f"DeepSeek Harness in {home}"} if (home := dsh_home_path(options.home)).is_dir() else {}
    for agent in (wiring() for wiring in WIRINGS.values()):
        if agent.is_present():
            found[agent.name] = f"{agent.title} in {agent.folder}"
    if not found:
        raise InvalidInput(f"found no host on this machine: name one of {', '.join(_HOSTS.choices)}")
    try:
        return tuple(
            host
            for host, place in found.items()
            if not asks or click.confirm(f"Add the plugin to {printable(place)}?", default=True, err=True)
        )
    except click.Abort:
        raise InvalidInput(f"name the hosts, as in `akasha-session install {' '.join(found)}`") from None


def _install(options: Options, host: str, settings: dict[str, Any], *, dry_run: bool) -> list[Change]:
    if host == _DSH:
        return dsh.install(options.home, options.data_dir, settings=settings, dry_run=dry_run)
    return WIRINGS[host]().install(options.data_dir, settings=settings, dry_run=dry_run)


def _remember(options: Options, host: str) -> Totals | None:
    """Link and index a host's history, with the settings that it was installed with."""
    config = (
        Config.read(dsh.Layout(dsh_home_path(options.home)).config)
        if host == _DSH
        else WIRINGS[host]().config()
    )
    try:
        blocks = Settings(injected_blocks=config.settings.get("injected_blocks")).injected_blocks
        store = config.settings.get("store")
        with Memory(config.data_dir, options.home, store=store, injected_blocks=blocks) as memory:
            memory.link(host)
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
