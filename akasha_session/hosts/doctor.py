"""Say which hosts the plugin is wired into, what is indexed and what last went wrong."""

import json
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from akasha_session.display import counted, holdings
from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.hosts.coding_agents.wiring import WIRINGS
from akasha_session.hosts.dsh import doctor as dsh
from akasha_session.hosts.dsh.config import failure_path
from akasha_session.hosts.dsh.wiring import Layout, data_dir_of
from akasha_session.hosts.installation import Finding
from akasha_session.memory import Memory
from akasha_session.observation_log import Observation, log_paths, read_observations
from akasha_session.paths import dsh_home_path, env_path
from akasha_session.sources.journal import JOURNAL
from akasha_session.store.sqlite.database import SqliteUnfit

_ADVICE = {
    "dsh-plugin-error": "DSH went on, and the sidecar is restarted; if this recurs, mend any problem above",
    "plugin-error": "the other plugins went on; update or remove the one named",
    "session-index-error": "run `akasha-session index` to see whether it still fails",
    "session-worker": "indexing goes on without it; run `akasha-session index` to see the cause",
}


def examine(dsh_home: Path | str | None = None, data_dir: Path | str | None = None) -> list[Finding]:
    """Check an installation, and bring its index up to date on the way."""
    layout, agents = Layout(dsh_home_path(dsh_home)), [wiring() for wiring in WIRINGS.values()]
    installed = [agent for agent in agents if agent.is_installed()]
    if not (data_dir or env_path("AKASHA_DIR") or layout.config.exists()):
        data_dir = next(filter(None, (agent.data_dir() for agent in installed)), None)
    folder = data_dir_of(layout, data_dir)
    observations: list[Observation] = []
    with suppress(OSError):  # the index's finding will name a folder that cannot be read
        observations += read_observations(folder, "session-armed", "host-connected", *_ADVICE)
    starts = [seen for seen in observations if seen.get("kind") == "session-armed"]

    findings = [finding for agent in installed for finding in agent.examine(observations)]
    serves_an_app = (folder / JOURNAL).exists() or any(start.get("journal") for start in starts)
    is_unused = not (installed or serves_an_app)
    if dsh.is_used(layout, folder) or (is_unused and layout.folder.is_dir()):
        label = "dsh " if installed else ""  # beside other hosts, say whose these are
        findings += [evolve(each, topic=label + each.topic) for each in dsh.examine(layout, folder, starts)]
    elif is_unused:
        findings.append(
            Finding("wiring", "problem", "not installed in any host", "run `akasha-session install`")
        )
    return [*findings, _index(layout.folder, folder), _last_failure(folder, observations)]


def _index(dsh_home: Path, data_dir: Path) -> Finding:
    try:
        with Memory(data_dir, dsh_home if dsh_home.is_dir() else None) as memory:
            report, totals = memory.index(vectors=False), memory.totals()
    except SqliteUnfit as error:
        return Finding("index", "problem", *str(error).split(": ", 1))
    except InvalidInput as error:
        return Finding("index", "problem", str(error), "mend that")
    except (AkashaError, OSError) as error:
        fix = f"make {data_dir} writable, or name another with --data-dir"
        return Finding("index", "problem", str(error), fix)
    detail = f"{holdings(totals)} in {data_dir}"
    if report.errors:
        return Finding("index", "problem", f"{detail}; {report.errors[0]}", "make that readable, or move it")
    behind = f"; caught up with {counted(report.indexed, 'log')}" if report.indexed else ""
    return Finding("index", "ok", detail + behind)


def _last_failure(data_dir: Path, observations: list[Observation]) -> Finding:
    with suppress(OSError, ValueError):  # there is none, or it is being written
        observations = [*observations, json.loads(failure_path(data_dir).read_bytes())]
    failures = [seen for seen in observations if seen["kind"] in _ADVICE and seen.get("event") != "started"]
    if last := max(failures, key=lambda seen: seen["ts"], default=None):
        words = [last.get(field) for field in ("ts", "plugin", "event", "path", "message")]
        return Finding("last failure", "note", " ".join(filter(None, words)), _ADVICE[last["kind"]])
    return Finding("last failure", "ok", f"none in {log_paths(data_dir)[1].parent}")
