"""Commands that sum up loops and density: as observed live, or found in history."""

from collections import Counter, defaultdict
from typing import get_args

import attrs
import click

from akasha_session.cli.common import Options, command, scope_option
from akasha_session.cli.output import print_json, print_table, warn
from akasha_session.errors import AkashaError
from akasha_session.observation_log import read_observations
from akasha_session.paths import data_dir_path
from akasha_session.reading.scan import SessionHealth
from akasha_session.signals import Observation
from akasha_session.watch.hits import Sensitivity

_LOOPS_SHOWN = 3
_SCAN_HINT = "`akasha-session scan` looks through existing history."

session_option = click.option("--session", default="", help="Only sessions whose id begins so.")


def _observed(options: Options, kind: str, session: str) -> list[Observation]:
    observations = read_observations(data_dir_path(options.data_dir), kind)
    return [observation for observation in observations if observation["session"].startswith(session)]


@command
@session_option
def loopwatch(options: Options, session: str) -> None:
    """List the loops that were observed live."""
    loops = [loop for loop in _observed(options, "loop-watch", session) if not loop.get("repeat")]
    types = Counter(loop["hit"]["type"] for loop in loops)
    if options.json:
        print_json({"total": len(loops), "types": types, "loops": loops})
    elif not loops:
        click.echo(f"No loop has been observed. {_SCAN_HINT}")
    else:
        columns = ("session", "turn", "stream", "ctxChars")
        print_table(
            ("Time (UTC)", "Session", "Turn", "Stream", "Context", "Type", "Excerpt"),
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
        click.echo(", ".join(f"{count} {name}" for name, count in types.most_common()))


@command
@session_option
def density(options: Options, session: str) -> None:
    """Sum up each session's formatting density, as observed live."""
    by_session = defaultdict(list)
    for reading in _observed(options, "density", session):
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
    "--sensitivity", type=click.Choice(get_args(Sensitivity), case_sensitive=False), default="normal"
)
@scope_option
def scan(
    options: Options, session: str | None, show_all: bool, sensitivity: Sensitivity, scope: str | None
) -> None:
    """Look through history for sessions that looped, or whose density reached orange."""
    with options.memory(scope) as memory:
        sessions = [memory.session(session)] if session else memory.sessions(limit=None).rows
        scanned = []
        for each in sessions:
            try:
                scanned.append(memory.scoped(each.scope).scan(each.id, sensitivity=sensitivity))
            except AkashaError as error:
                warn(str(error))
    listed = [health for health in scanned if health.degraded or show_all or session]
    degraded = sum(health.degraded for health in scanned)
    if options.json:
        brief = attrs.filters.exclude("density")
        rows = [attrs.asdict(h, filter=brief) | {"peak": h.peak, "degraded": h.degraded} for h in listed]
        print_json({"scanned": len(scanned), "degraded": degraded, "sessions": rows})
        return
    if listed:
        print_table(("Session", "Peak bold/1k", "Loops", "Title"), map(_scan_row, listed))
    click.echo(f"{degraded:,} of {len(scanned):,} sessions degraded.")


def _scan_row(health: SessionHealth) -> tuple[str, ...]:
    peak = f"{health.peak.rate} {health.peak.tier} at turn {health.peak.turn}" if health.peak else ""
    loops = [f"turn {loop.turn} {loop.stream}" for loop in health.loops]
    more = [f"{len(loops) - _LOOPS_SHOWN} more"] if len(loops) > _LOOPS_SHOWN else []
    return health.session, peak, ", ".join(loops[:_LOOPS_SHOWN] + more), health.title


def _minute(observation: Observation) -> str:
    return str(observation["ts"])[:16].replace("T", " ")
