"""The `search` command. It is run most, so it loads least: no tables and no decoders."""

from typing import TYPE_CHECKING, Any

import click

from akasha_session.cli.common import (
    Options,
    archived_option,
    command,
    project_option,
    scope_option,
    warn_if_no_logs,
)
from akasha_session.cli.output import print_json, warn
from akasha_session.display import caption, counted, one_line, origin, shorten

if TYPE_CHECKING:
    from akasha_session.memory import Memory
    from akasha_session.search import Hit, SearchResult

_NARROWING = ("session", "project", "since", "until", "folded", "file", "tool", "outcome", "source")


@command
@click.argument("query", nargs=-1, required=True)
@click.option("-s", "--session", help="Only this session; a unique prefix will do.")
@project_option
@click.option("-k", "--kind", multiple=True, help="Only intent, conclusion, action, process or summary.")
@click.option("--since", metavar="TIME", help="A date, a time or an age: 2026-03-01, yesterday, 7d.")
@click.option("--until", metavar="TIME", help="Like --since.")
@click.option("--file", metavar="PATH", help="Only tool calls on this file, or in this folder.")
@click.option("--tool", metavar="NAME", help="Only calls of this tool.")
@click.option("--outcome", help="Only tool calls that were ok, failed or are pending.")
@click.option("--source", metavar="NAME", help="Only this host: dsh, claude-code, codex or journal.")
@click.option("--folded", is_flag=True, help="Only what compaction took off the surface.")
@archived_option
@click.option("--reasoning", is_flag=True, help="Include the model's reasoning.")
@click.option("--subagents", is_flag=True, help="Include subagents' work even if others have it too.")
@click.option("-n", "--limit", type=click.IntRange(1), default=10, show_default=True, help="Hits to show.")
@click.option("--offset", type=click.IntRange(0), default=0, help="Hits to skip.")
@scope_option
def search(
    options: Options, query: tuple[str, ...], kind: tuple[str, ...], scope: str | None, **filters: Any
) -> None:
    """Find what was said or done in any session.

    QUERY is any text: words, a question, a path or an error. A part in "double quotes" must occur as written.
    Put -- before a query that begins with a dash.
    """
    with options.memory(scope) as memory:
        result = memory.search(" ".join(query), kind=" ".join(kind), **filters)
        if not (result.hits or scope):
            warn_if_no_logs(memory)
        if options.json:
            print_json(result)
            return
        if result.lexical_only:
            warn(f"search by meaning is incomplete: {result.lexical_only}")
        if result.hits:
            click.echo("\n\n".join([*result.notes(), *map(_hit, result.hits)]))
        else:
            narrowed = kind or filters["archived"] is not None or any(map(filters.get, _NARROWING))
            click.echo("No more matches." if filters["offset"] else _nothing_found(memory, bool(narrowed)))
            for note in result.notes():
                click.echo(note)
    if hints := _hints(result, filters["offset"]):
        click.secho("\n" + "\n".join(hints), dim=True, err=True)


def _hit(hit: "Hit") -> str:
    snippet, pieces, done = hit.snippet, [], 0
    for start, end in hit.highlights:
        pieces += [snippet[done:start], click.style(snippet[start:end], fg="red", bold=True)]
        done = end
    remarks = [caption(hit), *["subagent"] * hit.subagent]
    if hit.by_meaning:
        remarks.append("near in meaning")
    elif hit.missing:
        remarks.append(f"lacks: {shorten(' '.join(hit.missing), 40)}")
    return (
        f"{click.style(one_line(hit.session), fg='cyan')}  {origin(hit.project, hit.title)}\n"
        f"  {click.style(', '.join(remarks), dim=True)}\n"
        f"  {''.join(pieces)}{snippet[done:]}"
    )


def _nothing_found(memory: "Memory", narrowed: bool) -> str:
    advice = "Try other words, or fewer filters." if narrowed else "Try other words."
    holder = "the index" if memory.scope is None else "this scope"
    return f"No matches; {holder} holds {counted(memory.totals().sessions, 'session')}. {advice}"


def _hints(result: "SearchResult", offset: int) -> list[str]:
    hints = ["Read on with: akasha-session read SESSION SEQ"] if result.hits else []
    if result.more:
        hints.append(f"More matches: --offset {offset + len(result.hits)}")
    left_out = [name for name in ("reasoning", "subagents") if getattr(result.left_out, name)]
    return hints + [f"Matches in {name} were left out: add --{name}" for name in left_out]
