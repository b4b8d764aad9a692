"""Commands that build, describe and trim the index."""

import sys

import click

from akasha_session.cli.common import Options, command, index_with_progress, scope_option, warn_if_no_logs
from akasha_session.cli.output import print_json, print_table, warn
from akasha_session.display import counted, holdings, one_line


@command
@click.option(
    "--embedder", metavar="NAME", help="From now on search by meaning too: local:MODEL, openai:MODEL or none."
)
def index(options: Options, embedder: str | None) -> None:
    """Bring the index up to date. Other commands do this by themselves."""
    with options.memory(catch_up=False, embedder=embedder) as memory:
        report, totals = index_with_progress(memory, vectors=True), memory.totals()
        warn_if_no_logs(memory)
    if options.json:
        print_json(report)
    else:
        pruned = f", {report.pruned:,} gone" if report.pruned else ""
        click.echo(
            f"Added {counted(report.added, 'segment')} from {counted(report.indexed, 'log')}"
            f" ({report.unchanged:,} unchanged{pruned})."
            f" The index holds {holdings(totals)}."
            + (f" {counted(report.embedded, 'message')} got vectors." if report.embedded else "")
        )
    sys.exit(bool(report.errors))


@command
@scope_option
def stats(options: Options, scope: str | None) -> None:
    """Count what the index holds."""
    with options.memory(scope) as memory:
        figures = memory.stats()
    if options.json:
        print_json(figures)
        return
    rows = {
        "Sessions": figures.sessions,
        "Archived sessions": figures.archived,
        "Subagent sessions": figures.subagents,
        "Projects": figures.projects,
        "Turns": figures.turns,
        "Segments": figures.segments,
        **{f"{kind.capitalize()} segments": count for kind, count in figures.kinds.items()},
        "Folded segments": figures.folded,
        "Unreadable frames": figures.frame_fails,
        "Unreadable lines": figures.parse_fails,
        "Index size (bytes)": figures.store_bytes,
    }
    print_table(("", ""), rows.items())


@command
@click.argument("sessions", nargs=-1)
@click.option("--scope", "scopes", multiple=True, help="The sessions' scope; alone, a scope to forget whole.")
@click.option("--idle-since", metavar="TIME", help="Forget sessions with nothing newer: 90d, 2026-03-01.")
def forget(
    options: Options, sessions: tuple[str, ...], scopes: tuple[str, ...], idle_since: str | None
) -> None:
    """Remove the sessions with these whole ids, or whole scopes, from all our files for good.

    A host's own logs are left alone, and never indexed again.
    """
    within = scopes if sessions or idle_since is not None else ()
    if len(within) > 1:
        raise click.UsageError("give --scope once, unless you forget whole scopes")
    with options.memory(next(iter(within), None), catch_up=False) as memory:
        if len(sessions) <= 1 and len(scopes) <= 1 and idle_since is None:
            forgotten = memory.forget(next(iter(sessions), None), scope=next(iter(scopes), None))
        else:
            forgotten = memory.forget_many(
                sessions=sessions, scopes=() if within else scopes, idle_since=idle_since
            )
    if forgotten.forks:
        warn(f"these forks keep their copies until you forget them too: {', '.join(forgotten.forks)}")
    if options.json:
        print_json(forgotten)
    else:
        click.echo(
            "\n".join(f"Forgot {one_line(name)}" for name in forgotten.sessions)
            or "Nothing was left to forget."
        )
