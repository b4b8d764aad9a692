"""`config.json`: how the plugin starts the sidecar, and the settings that the sidecar runs with."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import msgspec

from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.settings import Settings

FORMAT_VERSION = 1
SCRIPTS = Path(__file__).resolve().with_name("js")
#: The settings that follow from running inside DSH.
_FIXED = {"data_dir", "dsh_home", "journal", "search_tool"}


class Config(msgspec.Struct, frozen=True, kw_only=True):
    version: int
    python: str
    plugin: str  # a file URL
    data_dir: str
    failure_file: str
    settings: dict[str, Any]

    @classmethod
    def of_this_python(cls, data_dir: Path, settings: Mapping[str, Any]) -> Self:
        _check(settings, data_dir)
        return cls(
            version=FORMAT_VERSION,
            python=sys.executable,
            plugin=(SCRIPTS / "plugin.mjs").as_uri(),
            data_dir=str(data_dir),
            failure_file=str(failure_path(data_dir)),
            settings=dict(settings),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check a file that its user may have edited."""
        try:
            config = msgspec.json.decode(path.read_text("utf-8-sig"), type=cls)
            if config.version != FORMAT_VERSION:
                raise InvalidInput(
                    f"its version is {config.version}, and this release reads {FORMAT_VERSION}"
                )
            _check(config.settings, Path(config.data_dir))
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise AkashaError(f"cannot use {path}: {error}") from error
        return config

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def failure_path(data_dir: Path) -> Path:
    """Give the file where the plugin keeps its last failure, which the sidecar is not there to log."""
    return data_dir / "logs" / "dsh-plugin-error.json"


def _check(settings: Mapping[str, Any], data_dir: Path) -> None:
    if fixed := settings.keys() & _FIXED:
        raise InvalidInput(f"{min(fixed)} is not a setting that you can choose inside DSH")
    Settings.of(data_dir=data_dir, **settings)
