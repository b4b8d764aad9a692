"""Wire the plugin into a DSH home, a bundle for one profile, or a patch file for the SDK."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

from akasha_session.errors import AkashaError
from akasha_session.hosts.dsh.config import SCRIPTS, Config
from akasha_session.hosts.dsh.patch_list import LOADER, ROW_ID, PatchList
from akasha_session.hosts.installation import Change, carry_out, content_of
from akasha_session.paths import data_dir_path, dsh_home_path, env_path

#: The folder, in the data directory, of the patch files made for the SDK, and of the bundle.
SDK_PATCHES = "dsh"
BUNDLE_NAME = "akasha-session"
_BUNDLE_ROW_ID = f"{ROW_ID}-bundle"
_MANIFEST = {
    "name": BUNDLE_NAME,
    "version": "1.0.0",  # of this wrapper, which an upgrade of the Python package leaves as it is
    "description": "Memory, reminders and a loop watch",
    "type": "module",
    "dsh": {"bundle": {"patch": "./cordis.patch.yml"}},
}
# Takes the place of an installed row. With the same id twice, DSH 0.1.5 would not start.
_SDK_ROWS = [
    *({"id": row, "disabled": True} for row in (ROW_ID, _BUNDLE_ROW_ID)),
    {"insert": [{"id": f"{ROW_ID}-sdk", "name": LOADER}]},
]


@frozen
class Layout:
    """The files of one wiring, in a DSH home or a folder of ours."""

    folder: Path

    @property
    def patch(self) -> Path:
        return self.folder / "cordis.patch.yml"

    @property
    def loader(self) -> Path:
        return self.folder / LOADER

    @property
    def config(self) -> Path:
        return self.loader.with_name("config.json")

    @property
    def original(self) -> Path:
        """The patch file as it was before our row, if there was one."""
        return self.loader.with_name("cordis.patch.original.yml")

    @property
    def profiles(self) -> list["Layout"]:
        """The profiles of a home, each of which may have a patch file."""
        return [Layout(path.parent) for path in sorted(self.folder.glob("profiles/*/package.json"))]

    @property
    def bundles(self) -> list["Layout"]:
        """The bundle, in each profile of a home to which it has been added."""
        users = (profile for profile in self.profiles if BUNDLE_NAME in _bundle_names(profile))
        return [Layout(profile.folder / "node_modules" / BUNDLE_NAME) for profile in users]

    def read_patch(self) -> PatchList:
        try:
            return PatchList(content_of(self.patch) or b"")
        except AkashaError as error:
            raise AkashaError(f"cannot use {self.patch}: {error}") from error

    def plugin_files(self, config: Config) -> dict[Path, bytes | None]:
        return {self.config: config.encode(), self.loader: (SCRIPTS / "loader.mjs").read_bytes()}


def patch_file(data_dir: Path | str | None = None, **settings: Any) -> str:
    """Give a file for `DeepSeekHarness(patches=...)` that adds the plugin, leaving the DSH home as it is.

    Other keywords are `Settings`.
    """
    folder = data_dir_path(data_dir)
    config = Config.of_this_python(folder, settings)
    # Named after its content, so that hosts with different settings can share a data directory.
    layout = Layout(folder / SDK_PATCHES / hashlib.sha256(config.encode()).hexdigest()[:16])
    carry_out(layout.plugin_files(config) | {layout.patch: json.dumps(_SDK_ROWS).encode()})
    return str(layout.patch)


def bundle(data_dir: Path | str | None = None, *, settings: Mapping[str, Any] | None = None) -> str:
    """Give a folder for `dsh plugin add`, which adds the plugin to one profile.

    Earlier settings stay unless given again; None resets a setting.
    """
    folder = data_dir_path(data_dir)
    layout = Layout(folder / SDK_PATCHES / "bundle")
    rows = [{"insert": [{"id": _BUNDLE_ROW_ID, "name": LOADER}]}]
    own = {layout.patch: rows, layout.folder / "package.json": _MANIFEST}
    plan = layout.plugin_files(Config.of_this_python(folder, settings, Config.earlier(layout.config)))
    carry_out(plan | {path: json.dumps(content, indent=2).encode() for path, content in own.items()})
    return str(layout.folder)


def install(
    dsh_home: Path | str | None = None,
    data_dir: Path | str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> list[Change]:
    """Add the plugin to every profile of a DSH home, to be run by this Python.

    An earlier install's data directory and settings stay unless given again; None resets a setting.
    """
    layout = Layout(dsh_home_path(dsh_home))
    patches = layout.read_patch()
    config = Config.of_this_python(data_dir_of(layout, data_dir), settings, Config.earlier(layout.config))
    plan = layout.plugin_files(config)
    if not patches.has_row:  # last, since a running host may load the row at once
        plan |= {layout.original: content_of(layout.patch), layout.patch: patches.with_row()}
    return carry_out(plan, dry_run=dry_run)


def uninstall(dsh_home: Path | str | None = None, *, dry_run: bool = False) -> list[Change]:
    """Undo `install`, keeping the index and any edits made to the patch file since."""
    layout = Layout(dsh_home_path(dsh_home))
    patches, original = layout.read_patch(), content_of(layout.original)
    plan: dict[Path, bytes | None] = {}
    if patches.has_row:
        is_unedited = PatchList(original or b"").with_row() == content_of(layout.patch)
        plan[layout.patch] = original if is_unedited else patches.without_row()
    plan |= dict.fromkeys((layout.original, layout.loader, layout.config))
    changes = carry_out(plan, dry_run=dry_run)
    if changes and not dry_run:
        with suppress(OSError):  # the user keeps files of their own there
            layout.loader.parent.rmdir()
    return changes


def data_dir_of(layout: Layout, given: Path | str | None) -> Path:
    """Resolve the data directory, with the installed one in place of the default."""
    if not (given or env_path("AKASHA_DIR")):
        given = next((config.data_dir for config in _installed(layout)), None)
    return data_dir_path(given)


def installed_settings(dsh_home: Path, data_dir: Path) -> dict[str, Any] | None:
    """Give the settings of a home's install, if it has a sound one that uses this data directory."""
    configs = _installed(Layout(dsh_home))
    return next((config.settings for config in configs if config.data_dir == str(data_dir)), None)


def _bundle_names(profile: Layout) -> list[str]:
    try:
        return list(json.loads((profile.folder / "package.json").read_bytes())["dsh"]["profile"]["bundles"])
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _installed(home: Layout) -> Iterator[Config]:
    for layout in home, *home.bundles:
        with suppress(AkashaError):
            yield Config.read(layout.config)
