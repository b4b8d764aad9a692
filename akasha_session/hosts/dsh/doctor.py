"""Say what is wired into a DSH home."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

from akasha_session.errors import AkashaError
from akasha_session.hosts.dsh.config import Config
from akasha_session.hosts.dsh.wiring import BUNDLE_NAME, SDK_PATCHES, Layout
from akasha_session.hosts.installation import Finding, describe_settings, why_it_does_not_load
from akasha_session.observation_log import Observation

_INSTALL = "run `akasha-session install dsh`"
_BUNDLE = "run `akasha-session bundle`"
_IN_HOME = re.compile(r"""dshHomePath\((["'])([^"']*)\1\)""")


def is_used(layout: Layout, data_dir: Path) -> bool:
    """Tell whether the plugin has been given to DSH, in working order or not."""
    try:
        is_given = layout.config.exists() or layout.bundles or (data_dir / SDK_PATCHES).exists()
        return bool(is_given) or layout.read_patch().has_row
    except (AkashaError, OSError):
        return False


def examine(layout: Layout, data_dir: Path, starts: Sequence[Observation]) -> list[Finding]:
    """Check the wiring and the plugin. `starts` are the observations of any host's start."""
    wiring = _wiring(layout, data_dir)
    bundles = [] if layout.config.exists() else layout.bundles
    plugin = _plugin(bundles[0], _BUNDLE) if bundles else _plugin(layout, _INSTALL)
    return [
        wiring,
        *(plugin if wiring.status == "ok" else ()),
        *_log_folders(layout),
        _last_start(layout, starts),
    ]


def _wiring(layout: Layout, data_dir: Path) -> Finding:
    try:
        patches = layout.read_patch()
    except (AkashaError, OSError) as error:
        return Finding("wiring", "problem", str(error), f"mend that file, then {_INSTALL}")
    if bundles := ", ".join(str(bundle.folder.parents[1]) for bundle in layout.bundles):
        if not patches.has_row:
            return Finding("wiring", "ok", f"the bundle is in {bundles}")
        detail = f"both {layout.patch} and {bundles} have the plugin, and the settings of only one apply"
        return Finding("wiring", "problem", detail, f"run `dsh plugin --profile NAME remove {BUNDLE_NAME}`")
    if not patches.has_row:
        status: Literal["note", "problem"] = "note" if (data_dir / SDK_PATCHES).exists() else "problem"
        return Finding("wiring", status, f"not installed in {layout.folder}", _INSTALL)
    if patches.disables_row:
        return Finding("wiring", "problem", f"disabled in {layout.patch}", "remove `disabled: true` there")
    return Finding("wiring", "ok", f"the row is in {layout.patch}")


def _plugin(layout: Layout, install: str) -> Iterator[Finding]:
    if missing := [path for path in (layout.loader, layout.config) if not path.exists()]:
        yield Finding("plugin", "problem", f"{missing[0]} is missing", install)
        return
    try:
        config = Config.read(layout.config)
    except AkashaError as error:
        yield Finding("settings", "problem", str(error), f"mend that file, or delete it and {install}")
        return
    yield Finding("settings", "ok", describe_settings(config.settings))
    if obstacle := _why_it_cannot_start(config):
        yield Finding("plugin", "problem", obstacle, f"{install} from the Python that has akasha-session")
    else:
        yield Finding("plugin", "ok", f"the sidecar loads in {config.python}")


def _why_it_cannot_start(config: Config) -> str | None:
    if not (script := Path(url2pathname(urlsplit(config.plugin).path))).exists():
        return f"{script} is missing"
    return why_it_does_not_load("akasha_session.hosts.dsh.sidecar", config.python)


def _log_folders(home: Layout) -> Iterator[Finding]:
    """Name each patch file that has DSH write its logs where we do not read them."""
    ours = home.folder / "sessions"
    fix = f"move what {ours} holds there, and make it a link to that folder"
    for layout in home, *home.profiles:
        with suppress(AkashaError, OSError, ValueError):  # DSH itself refuses such a file
            if not (root := layout.read_patch().setting("session-persistence-jsonl", "root")):
                continue
            if not root.is_script:
                folder = Path(root.text).expanduser()
            elif in_home := _IN_HOME.fullmatch(root.text):
                folder = home.folder / in_home[2]
            else:
                detail = f"{layout.patch} has DSH log to `{root.text}`, and we read {ours}"
                yield Finding("logs", "note", detail, f"if that is another folder, {fix}")
                continue
            if not folder.resolve().is_relative_to(ours.resolve()):
                yield Finding(
                    "logs", "problem", f"{layout.patch} has DSH log to {folder}, but we read {ours}", fix
                )


def _last_start(layout: Layout, starts: Sequence[Observation]) -> Finding:
    if times := [start["ts"] for start in starts if start.get("dsh_home") == str(layout.folder)]:
        return Finding("last start", "ok", times[-1])
    return Finding("last start", "note", "none on record for this home", "start DSH, or restart it")
