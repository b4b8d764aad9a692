"""`akasha/config.json` in a host's folder: the settings that our server runs with there."""

from typing import ClassVar

from msgspec import field

from akasha_session.hosts.config import HostConfig
from akasha_session.hosts.serving import SEARCH_TOOL


class AgentConfig(HostConfig, kw_only=True):
    defaults: ClassVar = {
        "on_loop": "recover",
        "index_mode": "thread",  # the server is a process of its own, and a prompt should not await a second
        "reminder_wait_seconds": 0.5,  # a run with one prompt has no next request for a late reminder
    }
    fixed: ClassVar = {"journal": False, "linked": True, "search_tool": SEARCH_TOOL}

    #: What the host's files held where we filled something empty, for `uninstall` to put back.
    blanks: dict[str, str | None] = field(default_factory=dict)
