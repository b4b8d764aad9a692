"""Commands that choose what is remembered: which hosts' sessions, and which projects not."""

import click

from akasha_session.cli.common import Options, command, index_with_progress
from akasha_session.cli.output import print_json, print_table, warn
from akasha_session.display import counted, one_line
from akasha_session.sources.homes import link_of
from akasha_session.sources.links import Link


@command
@click.argument("source", required=False)
@click.argument("folder", required=False)
def link(options: Options, source: str | None, folder: str | None) -> None:
    """Remember the sessions of SOURCE, such as claude-code or codex, from now on.

    FOLDER is where that host keeps its files, by default its usual place. With no SOURCE, list the links.
    """
    with options.memory(catch_up=False) as memory:
        if source:
            linked = memory.link(source, folder)
            index_with_progress(memory)
            of_source = memory.sessions(source=linked.source, limit=None).rows
            sessions = sum(link_of(session) == linked for session in of_source)
        links = memory.links()
    if options.json:
        print_json(
            {"ok": True, "homes": [home._asdict() for home in links.homes], "excluded": links.excluded}
        )
    elif source:
        click.echo(f"Linked {one_line(linked.folder)}: {counted(sessions, 'session')} of {linked.source}.")
    elif links.homes:
        print_table(("Source", "Folder"), links.homes)
    else:
        click.echo("Nothing is linked. Try `akasha-session link claude-code`, or `link codex`.")


@command
@click.argument("source")
@click.argument("folder", required=False)
def unlink(options: Options, source: str, folder: str | None) -> None:
    """Stop reading the sessions of SOURCE, or only those in FOLDER, and take them out of the index.

    Our copies of the logs that it has deleted stay, for when you link it again.
    """
    with options.memory(catch_up=False) as memory:
        homes = memory.unlink(source, folder)
        if memory.dsh and Link("dsh", str(memory.dsh.home)) in homes:
            warn("the DSH home in use is read without a link too: `exclude` or `forget` takes sessions out")
    if options.json:
        print_json({"ok": True, "homes": [home._asdict() for home in homes]})
    else:
        click.echo("\n".join(f"Unlinked {one_line(home.folder)}" for home in homes))


@command
@click.argument("project", required=False)
def exclude(options: Options, project: str | None) -> None:
    """Keep PROJECT, a path or a folder's name, out of memory. With none, list the excluded projects."""
    with options.memory(catch_up=False) as memory:
        sessions = [] if project is None else memory.exclude(project)
        excluded = memory.links().excluded
    if options.json:
        print_json({"ok": True, "excluded": excluded, "sessions": sessions})
    elif project:
        click.echo(
            f"Excluded {one_line(project)}, and took {counted(len(sessions), 'session')} out of the index."
        )
    else:
        click.echo("\n".join(map(one_line, excluded)) or "No project is excluded.")


@command
@click.argument("project")
def include(options: Options, project: str) -> None:
    """Remember an excluded PROJECT again."""
    with options.memory(catch_up=False) as memory:
        memory.include(project)
        report = index_with_progress(memory)
    if options.json:
        print_json({"ok": True, "indexed": report.indexed})
    else:
        click.echo(f"Included {one_line(project)}, and read {counted(report.indexed, 'log')}.")
