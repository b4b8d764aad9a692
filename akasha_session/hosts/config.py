"""`config.json`: the settings that our process runs with inside DSH, Claude Code or Codex."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec

from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.settings import Settings

FORMAT_VERSION = 1
_SET_BY_THE_HOST = {"data_dir", "dsh_home", "journal", "search_tool"}


class HostConfig(msgspec.Struct, kw_only=True):
    #: The settings that differ inside a host: those that its user may change, and those that they may not.
    defaults: ClassVar[Mapping[str, Any]] = {}
    fixed: ClassVar[Mapping[str, Any]] = {}

    version: int
    data_dir: str
    settings: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check a file that its user may have edited."""
        try:
            config = msgspec.json.decode(path.read_text("utf-8-sig"), type=cls)
            if config.version != FORMAT_VERSION:
                raise InvalidInput(
                    f"its version is {config.version}, and this release reads {FORMAT_VERSION}"
                )
            config.keywords()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise AkashaError(f"cannot use {path}: {error}") from error
        return config

    @classmethod
    def earlier(cls, path: Path) -> Self | None:
        """Read the file that an install is about to replace, if there is one."""
        try:
            return cls.read(path) if path.exists() else None
        except AkashaError as error:
            raise AkashaError(f"{error}; mend that file, or delete it to start afresh") from error

    def update(self, settings: Mapping[str, Any] | None) -> None:
        """Take in a user's settings, and check them. None resets one."""
        merged = {**self.settings, **(settings or {})}
        self.settings = {name: value for name, value in merged.items() if value is not None}
        self.keywords()

    def keywords(self) -> dict[str, Any]:
        """Give the arguments of `Akasha`, or raise `InvalidInput` for a wrong setting."""
        if fixed := self.settings.keys() & {*_SET_BY_THE_HOST, *self.fixed}:
            raise InvalidInput(f"{min(fixed)} is not a setting that you can choose inside this host")
        keywords = {"data_dir": self.data_dir, **self.defaults, **self.settings, **self.fixed}
        Settings.of(**keywords)
        return keywords

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"
