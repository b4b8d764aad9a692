"""Commands that list sessions and read one."""

from typing import TYPE_CHECKING, Any

import click

from akasha_session.cli.common import Options, archived_option, command, project_option, scope_option
from akasha_session.cli.output import print_json, print_table
from akasha_session.display import caption, counted, local_time, one_line, printable, shorten
from akasha_session.reading.phrasing import node_heading, omission

if TYPE_CHECKING:
    from akasha_session.models import Session

_COUNT = click.IntRange(0)


@command
@project_option
@click.option("--source", help="Only this host's, such as dsh, claude-code, codex or journal.")
@archived_option
@click.option("--subagents/--no-subagents", default=True, help="Whether to list subagents' sessions.")
@click.option("-n", "--limit", type=_COUNT, default=50, show_default=True, help="Sessions to show.")
@click.option("--offset", type=_COUNT, default=0, help="Sessions to skip.")
@scope_option
def sessions(options: Options, scope: str | None, **filters: Any) -> None:
    """List sessions, the most recently active first."""
    with options.memory(scope) as memory:
        listing = memory.sessions(**filters)
    if options.json:
        print_json(listing)
        return
    if listing.rows:
        print_table(
            ("Session", "Source", "Last active", "Turns", "Project", "Title"), map(_row, listing.rows)
        )
    elif not listing.total:
        click.echo(
            "No sessions. Loosen the filters, name another DSH home with --home, or `link` another host."
        )
    if (end := filters["offset"] + len(listing.rows)) < listing.total:
        click.secho(f"{counted(listing.total, 'session')} in all. More: --offset {end}", dim=True, err=True)


def _row(session: "Session") -> tuple[object, ...]:
    lineage = "[subagent] " if session.subagent else "[fork] " if session.parent else ""
    title = "[archived] " * session.archived + lineage + shorten(session.title, 60)
    project = session.project.rpartition("/")[2]
    return session.id, session.source, local_time(session.last_time_ms), session.turn_count, project, title


@command
@click.argument("session")
@click.argument("seq", type=_COUNT)
@click.option("-C", "--context", type=_COUNT, default=2, show_default=True, help="Neighbours on each side.")
@click.option("--budget", type=click.IntRange(1), default=8000, show_default=True, help="Characters in all.")
@click.option("--offset", type=_COUNT, default=0, help="In a long text, start at this character.")
@click.option("--find", metavar="TEXT", help="In a long text, start where this occurs.")
@click.option("--reasoning", is_flag=True, help="Include the model's reasoning.")
@scope_option
def read(options: Options, session: str, seq: int, scope: str | None, **extent: Any) -> None:
    """Show the full text at SEQ of SESSION, with what surrounds it."""
    with options.memory(scope) as memory:
        passage = memory.read(session, seq, **extent)
    if options.json:
        print_json(passage)
        return
    for excerpt in passage.excerpts:
        is_focus = excerpt.segment.seq == passage.seq
        click.secho(caption(excerpt.segment) + omission(excerpt), fg="cyan", bold=is_focus, dim=not is_focus)
        click.echo(f"{printable(excerpt.segment.text)}\n")
    if passage.next_offset:
        click.secho(f"Seq {passage.seq} goes on: --offset {passage.next_offset}", dim=True, err=True)


@command
@click.argument("session", required=False)
@click.argument("node", required=False)
@click.option("--depth", type=click.IntRange(1), default=3, show_default=True, help="Levels to show.")
@scope_option
def tree(options: Options, session: str | None, node: str | None, depth: int, scope: str | None) -> None:
    """Outline SESSION (default: the latest), or one NODE of it, such as 2.1."""
    with options.memory(scope) as memory:
        outline = memory.tree(session, node, depth=depth)
    if options.json:
        print_json(outline)
        return
    click.echo(f"Session {one_line(outline.session)}{'' if outline.nodes else ' holds no messages.'}")
    for found in outline.nodes:
        indent = "    " * (outline.nodes[0].level - found.level)
        click.secho(f"\n{indent}{node_heading(found)}", fg="cyan")
        click.secho(f"{indent}{', '.join(found.keywords)}", dim=True)
        click.echo(indent + found.gist)
