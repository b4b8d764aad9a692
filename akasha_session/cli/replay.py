"""The command that plays a recording through the plugins."""

from pathlib import Path
from typing import get_args

import click

from akasha_session.cli.common import Options, command
from akasha_session.cli.output import print_json, warn
from akasha_session.display import one_line
from akasha_session.errors import InvalidInput
from akasha_session.hosts.replay import Replay
from akasha_session.settings import Language
from akasha_session.signals import Observation
from akasha_session.sources.dsh.layout import log_in
from akasha_session.testing.stub_host import FakeClock, StubHost

language_option = click.option(
    "--language",
    type=click.Choice(get_args(Language), case_sensitive=False),
    default="en",
    help="Of the bar.",
)

_ROUTINE = ("session-armed", "loop-watch-probe", "session-index-skip")
_ENVELOPE = ("v", "ts", "kind", "session", "scope")
_LINES = {
    "bar": "{text}",
    "density": "turn {turn}: {rate}/1k, {tag}",
    "loop-watch": "turn {turn}: {stream} loop ({hit[type]}, period {hit[period]}): {hit[excerpt]}",
    "session-compact": "a compaction succeeded; folded history indexed: {indexed}",
    "session-index": "{trigger}: {added} segments added",
}


@command
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@language_option
@click.option("--verbose", is_flag=True, help="Show routine observations too.")
def replay(options: Options, file: Path, language: str, verbose: bool) -> None:
    """Play a session log or a live-events.jsonl through the hooks; print the observations, then the bar.

    Nothing is kept, unless you give --data-dir.
    """
    if file.is_dir():
        if not (log := log_in(file)):
            raise InvalidInput(f"{file} is not the folder of one DSH session: name a log file in it")
        file = Path(log.path)
    with StubHost(
        options.data_dir, store=options.store or "sqlite", clock=FakeClock(0), language=language
    ) as host:
        player = Replay(host)
        player.play(file)
    if player.unreadable:
        warn(f"{player.unreadable} line(s) or frame(s) of {file} could not be read")
    if options.json:
        observations = [seen for seen in host.observations if seen["kind"] != "bar"]
        changes = [seen["text"] for seen in host.observed("bar")]
        bar = next(iter(player.bars.values()))
        print_json({"observations": observations, "bar": bar, "bars": player.bars, "barChanges": changes})
        return
    for observation in host.observations:
        if verbose or not _is_routine(observation):
            click.echo(_describe(observation))
    for session, bar in player.bars.items():
        click.echo(f"\nThe bar of {one_line(session)}:\n{bar or '(empty)'}")


def _is_routine(observation: Observation) -> bool:
    return observation["kind"] in _ROUTINE or observation.get("repeat") or observation.get("added") == 0


def _describe(observation: Observation) -> str:
    kind = observation["kind"]
    fields = ", ".join(f"{name}={value}" for name, value in observation.items() if name not in _ENVELOPE)
    details = _LINES[kind].format_map(observation) if kind in _LINES else fields
    return f"{one_line(observation['session'])}  {kind:<16} {one_line(details)}"
