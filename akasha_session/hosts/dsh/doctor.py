"""Say what is wired into a DSH home, what is indexed and what last went wrong."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

from attrs import frozen

from akasha_session.errors import AkashaError
from akasha_session.hosts.dsh.config import Config, failure_path
from akasha_session.hosts.dsh.wiring import SDK_PATCHES, Layout, data_dir_of
from akasha_session.memory import Memory
from akasha_session.observation_log import log_paths, read_observations
from akasha_session.paths import dsh_home_path
from akasha_session.signals import Observation
from akasha_session.sources.journal import JOURNAL

_INSTALL = "run `akasha-session install dsh`"
_PROBE_SECONDS = 30
_ADVICE = {
    "dsh-plugin-error": "DSH went on, and the sidecar is restarted; if this recurs, mend any problem above",
    "plugin-error": "the other plugins went on; update or remove the one named",
    "session-index-error": "run `akasha-session index` to see whether it still fails",
    "session-worker": "indexing goes on without it; run `akasha-session index` to see the cause",
}


@frozen
class Finding:
    """A `problem` needs mending now. A `note` may be as its user wants it, or past."""

    topic: str
    status: Literal["ok", "note", "problem"]
    detail: str
    fix: str = ""


def examine(dsh_home: Path | str | None = None, data_dir: Path | str | None = None) -> list[Finding]:
    """Check an installation, and bring its index up to date on the way."""
    layout = Layout(dsh_home_path(dsh_home))
    folder = data_dir_of(layout, data_dir)
    wiring = _wiring(layout, folder)
    return [
        wiring,
        *(_plugin(layout) if wiring.status == "ok" else ()),
        _index(layout.folder, folder),
        *_history(layout.folder, folder),
    ]


def _wiring(layout: Layout, data_dir: Path) -> Finding:
    try:
        patches = layout.read_patch()
    except (AkashaError, OSError) as error:
        return Finding("wiring", "problem", str(error), f"mend that file, then {_INSTALL}")
    if not patches.has_row:
        is_used_otherwise = any((data_dir / name).exists() for name in (SDK_PATCHES, JOURNAL))
        status: Literal["note", "problem"] = "note" if is_used_otherwise else "problem"
        return Finding("wiring", status, f"not installed in {layout.folder}", _INSTALL)
    if patches.disables_row:
        return Finding("wiring", "problem", f"disabled in {layout.patch}", "remove `disabled: true` there")
    return Finding("wiring", "ok", f"the row is in {layout.patch}")


def _plugin(layout: Layout) -> Iterator[Finding]:
    if missing := [path for path in (layout.loader, layout.config) if not path.exists()]:
        yield Finding("plugin", "problem", f"{missing[0]} is missing", _INSTALL)
        return
    try:
        config = Config.read(layout.config)
    except AkashaError as error:
        yield Finding("settings", "problem", str(error), f"mend that file, or delete it and {_INSTALL}")
        return
    chosen = ", ".join(f"{name}={json.dumps(value)}" for name, value in config.settings.items())
    yield Finding("settings", "ok", chosen or "the defaults")
    if obstacle := _why_it_cannot_start(config):
        yield Finding("plugin", "problem", obstacle, f"{_INSTALL} from the Python that has akasha-session")
    else:
        yield Finding("plugin", "ok", f"the sidecar loads in {config.python}")


def _why_it_cannot_start(config: Config) -> str | None:
    if not (script := Path(url2pathname(urlsplit(config.plugin).path))).exists():
        return f"{script} is missing"
    probe = [config.python, "-P", "-c", "import akasha_session.hosts.dsh.sidecar"]
    try:
        result = subprocess.run(probe, capture_output=True, errors="replace", timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"cannot run {config.python}: {error}"
    reason = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
    return f"the sidecar does not load in {config.python}: {reason}" if result.returncode else None


def _index(home: Path, data_dir: Path) -> Finding:
    try:
        with Memory(data_dir, home if home.is_dir() else None) as memory:
            report, totals = memory.index(), memory.totals()
    except (AkashaError, OSError) as error:
        return Finding(
            "index", "problem", str(error), f"make {data_dir} writable, or name another with --data-dir"
        )
    detail = f"{totals.segments:,} segments of {totals.sessions:,} sessions in {data_dir}"
    if report.errors:
        return Finding("index", "problem", f"{detail}; {report.errors[0]}", "make that readable, or move it")
    return Finding(
        "index", "ok", f"{detail}; {report.indexed:,} logs were behind" if report.indexed else detail
    )


def _history(home: Path, data_dir: Path) -> Iterator[Finding]:
    observations: list[Observation] = []
    with suppress(OSError):  # the index's finding has named a folder that cannot be read
        observations += read_observations(data_dir, "session-armed", *_ADVICE)
    with suppress(OSError, ValueError):  # there is none, or it is being written
        observations.append(json.loads(failure_path(data_dir).read_bytes()))

    starts = [seen for seen in observations if seen.get("dsh_home") == str(home)]
    if starts:
        yield Finding("last start", "ok", starts[-1]["ts"])
    else:
        yield Finding("last start", "note", "none on record for this home", "start DSH, or restart it")

    failures = [seen for seen in observations if seen["kind"] in _ADVICE and seen.get("event") != "started"]
    if last := max(failures, key=lambda seen: seen["ts"], default=None):
        words = [last.get(field) for field in ("ts", "plugin", "event", "path", "message")]
        yield Finding("last failure", "note", " ".join(filter(None, words)), _ADVICE[last["kind"]])
    else:
        yield Finding("last failure", "ok", f"none in {log_paths(data_dir)[1].parent}")
