"""Commands that carry sessions between machines."""

import sys
from typing import Any

import click

from akasha_session.cli.common import Options, command
from akasha_session.cli.output import print_json, warn
from akasha_session.display import one_line, printable
from akasha_session.landing import land as landing
from akasha_session.landing import publish as publishing
from akasha_session.landing.merging import COMPRESSIONS
from akasha_session.landing.repository import TIMEOUT_MS
from akasha_session.work.wording import to_json

_repo_option = click.option("--repo", metavar="DIR", help="A git checkout. [default: DSH_SESSIONS_REPO]")
_sessions_option = click.option(
    "--sessions-dir", metavar="DIR", help="The host's logs. [default: in the home]"
)
_timeout_option = click.option(
    "--timeout-ms", default=TIMEOUT_MS, show_default=True, help="Time allowed for git."
)
_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Say what would be copied; pull and write nothing."
)
_verbose_option = click.option("--verbose", is_flag=True, help="Name each session that is copied.")


@command
@_repo_option
@_sessions_option
@click.option("--archive-dir", metavar="DIR", help="Sessions archived here. [default: in the home]")
@click.option(
    "--ps", "script", metavar="SCRIPT", help="Merge with this script. [default: DSH_SESSIONS_LAND_PS]"
)
@click.option("--state-file", metavar="FILE", help="[default: DSH_SESSIONS_LAND_STATE, else in the home]")
@click.option("--compression", type=click.Choice(COMPRESSIONS), help="The host's, if it has no logs yet.")
@click.option(
    "--max-age-ms", default=landing.MAX_AGE_MS, show_default=True, help="Never skip after this long."
)
@click.option("--no-skip", is_flag=True, help="Merge even if nothing seems to have changed.")
@_timeout_option
@_dry_run_option
@_verbose_option
def land(options: Options, no_skip: bool, verbose: bool, **arguments: Any) -> None:
    """Pull other machines' sessions from a git repository into the DSH home.

    New sessions are added and grown ones extended. No local row is ever overwritten.
    """
    result = landing.land(dsh_home=options.home, data_dir=options.data_dir, skip=not no_skip, **arguments)
    for warning in result.warnings:
        warn(warning)
    if verbose and result.not_skipped_because:
        click.echo(f"Not skipped: {result.not_skipped_because}", err=True)
    summary = (
        f"{'Would merge' if arguments['dry_run'] else 'Merged'} {result.merged_count} session(s);"
        f" kept {result.kept_count}; skipped {result.skipped_archived_count} archived here."
    )
    if result.skipped:
        summary = "Nothing has changed since the last landing."
    _report(options, result, summary if result.ok or result.merged_count else "", verbose)


@command
@_repo_option
@_sessions_option
@click.option(
    "--allow", multiple=True, metavar="SESSION", help="Send this session even if it holds a secret."
)
@click.option("--yes", "-y", is_flag=True, help="Send the logs without asking.")
@_timeout_option
@_dry_run_option
@_verbose_option
def publish(options: Options, yes: bool, verbose: bool, **arguments: Any) -> None:
    """Commit this machine's sessions to a git repository and push them.

    A log that holds a secret is kept back, unless the repository encrypts it.
    """

    def confirm(plan: publishing.Publication) -> bool:
        click.echo(
            f"{_counts(plan)} and any unpushed commits will go to {one_line(str(plan.remote))}.\n"
            "Logs are not redacted: whoever can read that repository can read all that they hold.",
            err=True,
        )
        try:
            return yes or click.confirm("Publish?", err=True)
        except click.Abort:
            click.echo("\nTo publish without being asked, pass --yes.", err=True)
            return False

    result = publishing.publish(
        confirm=confirm, dsh_home=options.home, data_dir=options.data_dir, **arguments
    )
    if result.pushed or result.reason == "dry-run":
        summary = f"{'Published' if result.pushed else 'Would publish'} {_counts(result)} to {result.remote}."
    else:
        summary = "There is nothing new to publish." if result.ok else ""
    _report(options, result, summary, verbose)


def _counts(result: publishing.Publication) -> str:
    return f"{len(result.added)} new and {len(result.extended)} extended session(s)"


def _report(
    options: Options, result: landing.Landing | publishing.Publication, summary: str, verbose: bool
) -> None:
    if options.json:
        print_json(to_json(result))
    else:
        lines = [summary] if summary else []
        if verbose:
            lines += [f"New: {name}" for name in result.added] + [
                f"Extended: {name}" for name in result.extended
            ]
        for line in lines + [f"Left {left.session} ({left.reason}): {left.detail}" for left in result.left]:
            click.echo(one_line(line))
        if any(left.reason == "secret" for left in result.left):
            click.echo("To send such a log, encrypt the repository with git-crypt, or pass --allow SESSION.")
    if not result.ok:
        click.echo(printable(f"Error ({result.reason}): {result.detail}"), err=True)
    sys.exit(result.exit)
