"""Say what is wired into a DSH home."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

from akasha_session.errors import AkashaError
from akasha_session.hosts.dsh.config import Config
from akasha_session.hosts.dsh.wiring import SDK_PATCHES, Layout
from akasha_session.hosts.installation import Finding, describe_settings, why_it_does_not_load
from akasha_session.observation_log import Observation

_INSTALL = "run `akasha-session install dsh`"


def is_used(layout: Layout, data_dir: Path) -> bool:
    """Tell whether the plugin has been given to DSH, in working order or not."""
    try:
        return layout.config.exists() or (data_dir / SDK_PATCHES).exists() or layout.read_patch().has_row
    except (AkashaError, OSError):
        return False


def examine(layout: Layout, data_dir: Path, starts: Sequence[Observation]) -> list[Finding]:
    """Check the wiring and the plugin. `starts` are the observations of any host's start."""
    wiring = _wiring(layout, data_dir)
    return [wiring, *(_plugin(layout) if wiring.status == "ok" else ()), _last_start(layout, starts)]


def _wiring(layout: Layout, data_dir: Path) -> Finding:
    try:
        patches = layout.read_patch()
    except (AkashaError, OSError) as error:
        return Finding("wiring", "problem", str(error), f"mend that file, then {_INSTALL}")
    if not patches.has_row:
        status: Literal["note", "problem"] = "note" if (data_dir / SDK_PATCHES).exists() else "problem"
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
    yield Finding("settings", "ok", describe_settings(config.settings))
    if obstacle := _why_it_cannot_start(config):
        yield Finding("plugin", "problem", obstacle, f"{_INSTALL} from the Python that has akasha-session")
    else:
        yield Finding("plugin", "ok", f"the sidecar loads in {config.python}")


def _why_it_cannot_start(config: Config) -> str | None:
    if not (script := Path(url2pathname(urlsplit(config.plugin).path))).exists():
        return f"{script} is missing"
    return why_it_does_not_load("akasha_session.hosts.dsh.sidecar", config.python)


def _last_start(layout: Layout, starts: Sequence[Observation]) -> Finding:
    if times := [start["ts"] for start in starts if start.get("dsh_home") == str(layout.folder)]:
        return Finding("last start", "ok", times[-1])
    return Finding("last start", "note", "none on record for this home", "start DSH, or restart it")
