"""`akasha/config.json` in a host's folder: the settings that our server runs with there."""

from pathlib import Path
from typing import Any, Self

import msgspec

from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.settings import Settings

FORMAT_VERSION = 1
#: The settings that follow from running inside these hosts.
_FIXED = {"dsh_home": None, "journal": False, "linked": True, "search_tool": "mcp__akasha__search"}
_DEFAULTS = {
    "on_loop": "recover",
    "index_mode": "thread",  # the server is a process of its own, and a prompt should not wait for a second
    "reminder_wait_seconds": 0.5,  # a run with one prompt has no next request for a late reminder
}


class AgentConfig(msgspec.Struct, kw_only=True):
    version: int
    data_dir: str
    settings: dict[str, Any]
    #: What the host's files held where we filled something empty, for `uninstall` to put back.
    blanks: dict[str, str | None] = {}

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

    def keywords(self) -> dict[str, Any]:
        """Give the arguments of `Akasha`, or raise `InvalidInput` for a wrong setting."""
        if fixed := self.settings.keys() & {"data_dir", *_FIXED}:
            raise InvalidInput(f"{min(fixed)} is not a setting that you can choose inside this host")
        keywords = {"data_dir": self.data_dir, **_DEFAULTS, **self.settings, **_FIXED}
        Settings.of(**keywords)
        return keywords

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"
