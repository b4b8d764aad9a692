"""Commands that show what the model sees and saw, and whether the logs are sound."""

import sys
from typing import TYPE_CHECKING

import click

from akasha_session.cli.common import Options, command, scope_option
from akasha_session.cli.output import print_json, print_table
from akasha_session.display import counted, local_time, one_line, printable, shorten
from akasha_session.reading.phrasing import check_summary, finding_line

if TYPE_CHECKING:
    from akasha_session.reading.transcript import Message

_session_argument = click.argument("session", required=False)
_reasoning_option = click.option("--reasoning", is_flag=True, help="Show reasoning too. JSON always has it.")


@command
@_session_argument
@click.option("--folded", is_flag=True, help="List the rows that were replaced instead.")
@click.option("--messages", is_flag=True, help="Give the model's history in full.")
@_reasoning_option
@scope_option
def surface(
    options: Options, session: str | None, folded: bool, messages: bool, reasoning: bool, scope: str | None
) -> None:
    """List what the model now sees of SESSION (default: the latest)."""
    if folded and messages:
        raise click.UsageError("--messages gives only what is not folded; `transcript` gives the rest")
    with options.memory(scope) as memory:
        name = memory.session(session).id
        if messages:
            _print_messages(options, name, memory.derive_messages(session), reasoning)
            return
        seen = memory.surface(session)
    if options.json:
        print_json(seen)
        return
    if entries := seen.folded if folded else seen.entries:
        print_table(
            ("Seq", "Event", "Tokens", *["Replaced by"] * folded, "Text"),
            (
                (str(e.seq), e.event, e.tokens, *[str(e.replaced_by)] * folded, shorten(e.text, 80))
                for e in entries
            ),
        )
    click.echo(
        f"Session {one_line(name)}: {counted(len(seen.entries), 'row')} on the surface,"
        f" about {counted(seen.tokens, 'token')}; {len(seen.folded):,} folded."
    )


@command
@_session_argument
@_reasoning_option
@scope_option
def transcript(options: Options, session: str | None, reasoning: bool, scope: str | None) -> None:
    """Show every message of SESSION (default: the latest), folded ones too."""
    with options.memory(scope) as memory:
        _print_messages(options, memory.session(session).id, memory.transcript(session), reasoning)


def _print_messages(options: Options, session: str, messages: "list[Message]", reasoning: bool) -> None:
    if options.json:
        print_json({"session": session, "messages": messages})
        return
    for message in messages:
        source = "" if message.source in ("", "user", "model", "tool") else f" ({message.source})"
        remarks = ", failed" * message.is_error + ", folded" * (message.replaced_by is not None)
        heading = f"seq {message.seq}, {local_time(message.time_ms)}, {message.role}{source}{remarks}"
        click.secho(one_line(heading), fg="cyan")
        if reasoning and message.reasoning:
            click.secho(printable(message.reasoning), dim=True)
        calls = [f"→ {call.name} {call.arguments}" for call in message.tool_calls]
        click.echo(printable("\n".join(filter(None, [message.text, *calls]))) + "\n")


@command
@_session_argument
@scope_option
def recall(options: Options, session: str | None, scope: str | None) -> None:
    """Count the tokens that replacements saved or added in SESSION (default: the latest)."""
    with options.memory(scope) as memory:
        account = memory.recall(session)
    if options.json:
        print_json(account)
        return
    if not account.pairs:
        click.echo(f"Nothing has been replaced in session {one_line(account.session)}.")
        return
    print_table(
        ("Seq", "Kind", "Rows removed", "Tokens removed", "Own tokens", "Live"),
        (
            (str(p.seq), p.kind, p.removed_rows, p.removed_tokens, p.tokens, "yes" if p.live else "no")
            for p in account.pairs
        ),
    )
    click.echo(
        f"Session {one_line(account.session)}: {counted(account.gross_saved, 'token')} saved,"
        f" {account.recall_tokens:,} recalled ({account.basis})."
    )


@command
@_session_argument
@scope_option
def check(options: Options, session: str | None, scope: str | None) -> None:
    """Check the log of SESSION (default: all logs), and the index against it. Exit 1 on a problem."""
    with options.memory(scope) as memory:
        report = memory.check(session)
    if options.json:
        print_json(report)
    else:
        for label, colour, findings in (
            ("problem", "red", report.problems),
            ("note", "yellow", report.notes),
        ):
            for finding in findings:
                click.echo(f"{click.style(label, fg=colour)}: {finding_line(finding)}")
        click.echo(check_summary(report))
    sys.exit(not report.ok)
