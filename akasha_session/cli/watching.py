"""Commands that sum up loops and density: as observed live, or found in history."""

from collections import Counter, defaultdict
from typing import Any, get_args

import attrs
import click

from akasha_session.cli.common import Options, command, scope_option
from akasha_session.cli.output import print_json, print_table, warn
from akasha_session.display import counted
from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.hosts.dsh.wiring import installed_settings
from akasha_session.observation_log import read_observations
from akasha_session.paths import data_dir_path, dsh_home_path
from akasha_session.reading.scan import Limits, SessionHealth
from akasha_session.signals import Observation
from akasha_session.store.address import store_address
from akasha_session.watch.hits import Sensitivity

_LOOPS_SHOWN = 3
_SCAN_HINT = "`akasha-session scan` looks through existing history."

_session_option = click.option("--session", default="", help="Only sessions whose id begins so.")


def _observed(options: Options, session: str, *kinds: str) -> list[Observation]:
    if store_address():
        raise InvalidInput(
            "with a PostgreSQL store, observations are not kept. `akasha-session scan` reads the history"
        )
    observations = read_observations(data_dir_path(options.data_dir), *kinds)
    return [observation for observation in observations if observation["session"].startswith(session)]


@command
@_session_option
def loopwatch(options: Options, session: str) -> None:
    """List the loops that were observed live."""
    loops = _with_costs(_observed(options, session, "loop-watch", "loop-cost"))
    types = Counter(loop["hit"]["type"] for loop in loops)
    steps, tokens = (sum(loop[name] for loop in loops) for name in ("steps", "tokens"))
    if options.json:
        print_json({"total": len(loops), "types": types, "steps": steps, "tokens": tokens, "loops": loops})
    elif not loops:
        click.echo(f"No loop has been observed. {_SCAN_HINT}")
    else:
        columns = ("session", "turn", "stream", "ctxChars", "steps", "tokens")
        print_table(
            ("Time (UTC)", "Session", "Turn", "Stream", "Context", "Steps", "Tokens", "Type", "Excerpt"),
            [
                (
                    _minute(loop),
                    *(loop[name] for name in columns),
                    loop["hit"]["type"],
                    loop["hit"]["excerpt"],
                )
                for loop in loops
            ],
        )
        kinds = ", ".join(f"{count} {name}" for name, count in types.most_common())
        click.echo(f"{kinds}. {_cost(steps, tokens)}")


def _with_costs(observations: list[Observation]) -> list[dict[str, Any]]:
    """List the loops. A cost belongs to the last loop of its stream, which may be of an earlier turn."""
    loops, latest = [], {}
    for seen in observations:
        stream = seen.get("scope"), seen["session"], seen["stream"]
        if seen["kind"] == "loop-watch" and not seen.get("repeat"):
            latest[stream] = {**seen, "steps": 0, "tokens": 0}
            loops.append(latest[stream])
        elif seen["kind"] == "loop-cost" and (loop := latest.get(stream)):
            loop["steps"] += seen["steps"]
            loop["tokens"] += seen["tokens"]
    return loops


def _cost(steps: int, tokens: int) -> str:
    return f"Loops cost {counted(steps, 'step')} and about {tokens:,} tokens."


@command
@_session_option
def density(options: Options, session: str) -> None:
    """Sum up each session's formatting density, as observed live."""
    by_session = defaultdict(list)
    for reading in _observed(options, session, "density"):
        by_session[reading.get("scope", ""), reading["session"]].append(reading)
    summaries = [
        {
            "session": name,
            "scope": scope,
            "turns": len(readings),
            "rate": readings[-1]["rate"],
            "tag": readings[-1]["tag"],
            "peak": max(reading["rate"] for reading in readings),
            "last": _minute(readings[-1]),
        }
        for (scope, name), readings in by_session.items()
    ]
    if options.json:
        print_json({"sessions": summaries})
    elif not summaries:
        click.echo(f"No turn has been observed. {_SCAN_HINT}")
    else:
        columns = ("session", "turns", "rate", "tag", "peak", "last")
        rows = [[summary[name] for name in columns] for summary in summaries]
        print_table(("Session", "Turns", "Bold/1k", "Tier", "Peak", "Last (UTC)"), rows)


@command
@click.argument("session", required=False)
@click.option("--all", "show_all", is_flag=True, help="List healthy sessions too.")
@click.option(
    "--sensitivity",
    type=click.Choice(get_args(Sensitivity), case_sensitive=False),
    help="By default, the configured one.",
)
@scope_option
def scan(
    options: Options, session: str | None, show_all: bool, sensitivity: Sensitivity | None, scope: str | None
) -> None:
    """Look through history for sessions that looped, or whose density reached orange."""
    with options.memory(scope) as memory:
        sessions = [memory.session(session)] if session else memory.sessions(limit=None).rows
        settings = installed_settings(dsh_home_path(options.home), memory.data_dir)
        scanned, limits = [], None if settings is None else Limits.of(settings)
        for each in sessions:
            try:
                view = memory.scoped(each.scope)
                health = view.scan(each.id, sensitivity=sensitivity, limits=limits)
                if health.loops and not session:  # what a fork copied is counted in the original
                    copied = {turn.turn for turn in view.turns(each.id) if turn.inherited}
                    health = attrs.evolve(
                        health, loops=[loop for loop in health.loops if loop.turn not in copied]
                    )
                scanned.append(health)
            except AkashaError as error:
                warn(str(error))
    listed = [health for health in scanned if health.degraded or show_all or session]
    degraded = sum(health.degraded for health in scanned)
    loops = [loop for health in scanned for loop in health.loops]
    steps, tokens = sum(loop.steps for loop in loops), sum(loop.tokens for loop in loops)
    if options.json:
        brief = attrs.filters.exclude("density")
        rows = [attrs.asdict(h, filter=brief) | {"peak": h.peak, "degraded": h.degraded} for h in listed]
        print_json(
            {
                "scanned": len(scanned),
                "degraded": degraded,
                "steps": steps,
                "tokens": tokens,
                "sessions": rows,
            }
        )
        return
    if listed:
        print_table(("Session", "Peak bold/1k", "Loops", "Steps", "Tokens", "Title"), map(_scan_row, listed))
    click.echo(
        f"{degraded:,} of {counted(len(scanned), 'session')} degraded."
        + (f" {_cost(steps, tokens)}" if loops else "")
    )


def _scan_row(health: SessionHealth) -> tuple[str, ...]:
    peak = f"{health.peak.rate} {health.peak.tier} at turn {health.peak.turn}" if health.peak else ""
    loops = [f"turn {loop.turn} {loop.stream}" for loop in health.loops]
    more = [f"{len(loops) - _LOOPS_SHOWN} more"] if len(loops) > _LOOPS_SHOWN else []
    costs = (
        f"{sum(getattr(loop, name) for loop in health.loops):,}" if loops else ""
        for name in ("steps", "tokens")
    )
    return health.session, peak, ", ".join(loops[:_LOOPS_SHOWN] + more), *costs, health.title


def _minute(observation: Observation) -> str:
    return str(observation["ts"])[:16].replace("T", " ")
