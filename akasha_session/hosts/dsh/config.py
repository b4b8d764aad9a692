"""`config.json`: how the plugin starts the sidecar, and the settings that the sidecar runs with."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from akasha_session.hosts.config import FORMAT_VERSION, HostConfig

SCRIPTS = Path(__file__).resolve().with_name("js")


class Config(HostConfig, kw_only=True):
    defaults: ClassVar = {"search_command": True}

    python: str
    plugin: str  # a file URL
    failure_file: str

    @classmethod
    def of_this_python(
        cls, data_dir: Path, settings: Mapping[str, Any] | None, earlier: HostConfig | None = None
    ) -> Self:
        config = cls(
            version=FORMAT_VERSION,
            data_dir=str(data_dir),
            settings=earlier.settings if earlier else {},
            python=sys.executable,
            plugin=(SCRIPTS / "plugin.mjs").as_uri(),
            failure_file=str(failure_path(data_dir)),
        )
        config.update(settings)
        return config


def failure_path(data_dir: Path) -> Path:
    """Give the file where the plugin keeps its last failure, which the sidecar is not there to log."""
    return data_dir / "logs" / "dsh-plugin-error.json"
