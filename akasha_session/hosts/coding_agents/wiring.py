"""Wire the plugin into Claude Code or Codex, take it out again, and check on it."""

import os
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from akasha_hookspecs import Source
from akasha_session.errors import AkashaError
from akasha_session.hosts.coding_agents import server
from akasha_session.hosts.coding_agents.config import AgentConfig
from akasha_session.hosts.coding_agents.settings_files import JsonFile, Keys, TomlFile
from akasha_session.hosts.config import FORMAT_VERSION
from akasha_session.hosts.installation import (
    Change,
    Finding,
    carry_out,
    describe_settings,
    why_it_does_not_load,
)
from akasha_session.observation_log import Observation
from akasha_session.paths import data_dir_path, env_path
from akasha_session.sources.claude_code.source import ClaudeCodeSource
from akasha_session.sources.codex.source import CodexSource

_SERVER = "akasha"
_TIMEOUT_SECONDS = 10
_CALL = ("tool_name", "tool_input", "tool_use_id")


class Wiring(ABC):
    """The files of one host, in its usual folder unless another is given."""

    source: ClassVar[type[Source]]
    title: ClassVar[str]
    program: ClassVar[str]
    #: What its user has to do once it is installed.
    next_step: ClassVar[str]
    _hooks_file: ClassVar[str]
    _server_keys: ClassVar[Keys]
    #: The fields that each hook hands to us. Changing one voids the trust that Codex's users gave it.
    _events: ClassVar[Mapping[str, Sequence[str]]]
    _shared_fields: ClassVar[Sequence[str]]

    def __init__(self, folder: Path | None = None) -> None:
        self.name = self.source.name
        self.folder = folder or self.source.default_folder() or Path()
        self._config = self.folder / "akasha" / "config.json"

    def is_present(self) -> bool:
        return self.folder.is_dir() or bool(shutil.which(self.program))

    def is_installed(self) -> bool:
        """Tell whether any part of the wiring is there."""
        with suppress(AkashaError, OSError):
            return self._config.exists() or any(_our_hooks(self._hooks({})))
        return False

    def config(self) -> AgentConfig:
        return AgentConfig.read(self._config)

    def data_dir(self) -> Path | None:
        """Give the data directory that it was installed with."""
        with suppress(AkashaError):
            return Path(self.config().data_dir)
        return None

    def install(
        self,
        data_dir: Path | str | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        dry_run: bool = False,
    ) -> list[Change]:
        """Add our server, run by this Python, and the hooks that call it.

        An earlier install's data directory and settings stay unless given again; None resets a setting.
        """
        blank = AgentConfig(version=FORMAT_VERSION, data_dir="", settings={})
        config = AgentConfig.earlier(self._config) or blank
        config.data_dir = str(data_dir_path(data_dir or env_path("AKASHA_DIR") or config.data_dir))
        config.update(settings)

        servers, hooks = self._servers(config.blanks), self._hooks(config.blanks)
        present = servers.get(*self._server_keys)
        if present is not None and not _is_our_server(present):
            raise AkashaError(
                f"{servers.path} has another MCP server named {_SERVER}, which ours would replace:"
                f" run `{self.program} mcp remove {_SERVER}` first"
            )
        wanted = {"command": sys.executable, "args": ["-P", "-m", server.__name__, str(self._config)]}
        if present is None or present | wanted != present:
            servers.put(self._server_keys, wanted)
        ours = {keys[1]: keys for keys in _our_hooks(hooks)}
        for event in self._events:
            handler = self._handler(event)
            if event not in ours:  # at the end, since Codex keeps its trust by position
                group = {"matcher": "compact"} if event == "SessionStart" else {}
                end = len(groups) if isinstance(groups := hooks.get("hooks", event), list) else 0
                hooks.put(("hooks", event, end), {**group, "hooks": [handler]})
            elif hooks.get(*ours[event]) != handler:
                hooks.put(ours[event], handler)
        plan = {self._config: config.encode(), servers.path: servers.content(), hooks.path: hooks.content()}
        return carry_out(plan, dry_run=dry_run)

    def uninstall(self, *, dry_run: bool = False) -> list[Change]:
        """Undo `install`, keeping the index and any edits made since."""
        blanks: dict[str, str | None] = {}
        with suppress(AkashaError):
            blanks = self.config().blanks
        servers, hooks = self._servers(blanks), self._hooks(blanks)
        for keys in reversed(list(_our_hooks(hooks))):
            hooks.remove(keys if len(hooks.get(*keys[:-1])) > 1 else keys[:-2])
        if _is_our_server(servers.get(*self._server_keys)):
            servers.remove(self._server_keys)
        plan = {hooks.path: hooks.content(), servers.path: servers.content(), self._config: None}
        changes = carry_out(plan, dry_run=dry_run)
        if not dry_run:
            with suppress(OSError):  # it is gone, or the user keeps files of their own there
                self._config.parent.rmdir()
        return changes

    def examine(self, observations: Sequence[Observation]) -> Iterator[Finding]:
        """Check an install, and say when its hooks last reached us."""
        install = f"run `akasha-session install {self.name}`"
        try:
            servers, hooks, config = self._servers({}), self._hooks({}), self.config()
        except (AkashaError, OSError) as error:
            yield Finding(f"{self.name} wiring", "problem", str(error), f"mend that file, then {install}")
            return
        ours = {
            keys[1]: keys for keys in _our_hooks(hooks) if hooks.get(*keys) == self._handler(str(keys[1]))
        }
        if not _is_our_server(entry := servers.get(*self._server_keys)):
            yield Finding(f"{self.name} wiring", "problem", f"our server is not in {servers.path}", install)
            return
        if lacking := [event for event in self._events if event not in ours]:
            detail = f"our {lacking[0]} hook is missing from {hooks.path}, or was changed"
            yield Finding(f"{self.name} wiring", "problem", detail, install)
        elif obstacle := self._why_hooks_do_not_run(servers, hooks, list(ours.values())):
            yield Finding(f"{self.name} wiring", "problem", *obstacle)
        else:
            yield Finding(f"{self.name} wiring", "ok", f"the hooks are in {hooks.path}")
        yield Finding(f"{self.name} settings", "ok", describe_settings(config.settings))
        if reason := why_it_does_not_load(f"{__package__}.hooks", python := str(entry.get("command"))):
            fix = f"{install} from the Python that has akasha-session"
            yield Finding(f"{self.name} plugin", "problem", reason, fix)
        else:
            yield Finding(f"{self.name} plugin", "ok", f"the server loads in {python}")
        if times := [seen["ts"] for seen in observations if seen.get("config") == str(self._config)]:
            yield Finding(f"{self.name} last start", "ok", times[-1])
        else:
            yield Finding(f"{self.name} last start", "note", "no hook has reached us yet", self.next_step)

    def _hooks(self, blanks: dict[str, str | None]) -> JsonFile:
        return JsonFile(self.folder / self._hooks_file, blanks)

    def _handler(self, event: str) -> dict[str, Any]:
        """Make a hook that calls our server: it starts no process, and has no exit code to block with."""
        fields = ["hook_event_name", "session_id", "cwd", *self._shared_fields, *self._events.get(event, ())]
        return {
            "type": "mcp_tool",
            "server": _SERVER,
            "tool": server.HOOK_TOOL,
            "input": {"host": self.name, **{name: f"${{{name}}}" for name in fields}},
            "timeout": _TIMEOUT_SECONDS,
        }

    @abstractmethod
    def _servers(self, blanks: dict[str, str | None]) -> JsonFile | TomlFile: ...

    @abstractmethod
    def _why_hooks_do_not_run(
        self, servers: JsonFile | TomlFile, hooks: JsonFile, ours: list[Keys]
    ) -> tuple[str, str] | None:
        """Give the cause and its remedy."""


class ClaudeCodeWiring(Wiring):
    source = ClaudeCodeSource
    title = "Claude Code"
    program = "claude"
    next_step = "start Claude Code, or restart it"
    _hooks_file = "settings.json"
    _server_keys = ("mcpServers", _SERVER)
    _shared_fields = ("agent_id",)
    _events: ClassVar = {
        "SessionStart": (),
        "UserPromptSubmit": ("prompt",),
        "PreToolUse": _CALL,
        "PostToolBatch": ("tool_calls",),  # the one hook that hears every result
        "Stop": ("last_assistant_message",),
    }

    def _servers(self, blanks: dict[str, str | None]) -> JsonFile:
        is_default = self.folder == Path.home() / ".claude" and not os.environ.get("CLAUDE_CONFIG_DIR")
        return JsonFile((self.folder.parent if is_default else self.folder) / ".claude.json", blanks)

    def _why_hooks_do_not_run(
        self, servers: JsonFile | TomlFile, hooks: JsonFile, ours: list[Keys]
    ) -> tuple[str, str] | None:
        if hooks.get("disableAllHooks"):
            return f"all hooks are disabled in {hooks.path}", "remove disableAllHooks there"
        return None


class CodexWiring(Wiring):
    source = CodexSource
    title = "Codex"
    program = "codex"
    next_step = (
        "start Codex, and trust the akasha hooks when it asks, or under /hooks: it skips them until then"
    )
    _hooks_file = "hooks.json"
    _server_keys = ("mcp_servers", _SERVER)
    _shared_fields = ()
    # Codex skips a hook that names a field which its event lacks.
    _events: ClassVar = {
        "SessionStart": (),
        "UserPromptSubmit": ("prompt",),
        "PreToolUse": _CALL,
        "PostToolUse": ("tool_name", "tool_use_id", "tool_response", "transcript_path"),
        "Stop": ("last_assistant_message",),
    }

    def _servers(self, blanks: dict[str, str | None]) -> TomlFile:
        return TomlFile(self.folder / "config.toml", blanks)

    def _why_hooks_do_not_run(
        self, servers: JsonFile | TomlFile, hooks: JsonFile, ours: list[Keys]
    ) -> tuple[str, str] | None:
        for keys in ("features", "hooks"), (*self._server_keys, "enabled"):
            if servers.get(*keys) is False:
                return f"{'.'.join(map(str, keys))} is false in {servers.path}", "remove that line"
        for _, event, group, _, place in ours:
            snake_case = re.sub(r"(?<=.)([A-Z])", r"_\1", str(event)).lower()
            state = "hooks", "state", f"{hooks.path}:{snake_case}:{group}:{place}"
            if not servers.get(*state, "trusted_hash") or servers.get(*state, "enabled") is False:
                return f"our {event} hook is not trusted, or is turned off", self.next_step
        return None


WIRINGS: Mapping[str, type[Wiring]] = {each.source.name: each for each in (ClaudeCodeWiring, CodexWiring)}


def _our_hooks(file: JsonFile) -> Iterator[Keys]:
    """Yield the way to each handler that calls our server."""
    table = file.get("hooks")
    for event, groups in table.items() if isinstance(table, dict) else ():
        for position, group in _objects(groups):
            for place, handler in _objects(group.get("hooks")):
                if (handler.get("server"), handler.get("tool")) == (_SERVER, server.HOOK_TOOL):
                    yield "hooks", event, position, "hooks", place


def _objects(array: object) -> list[tuple[int, dict[str, Any]]]:
    items = array if isinstance(array, list) else []
    return [(position, item) for position, item in enumerate(items) if isinstance(item, dict)]


def _is_our_server(entry: object) -> bool:
    return isinstance(entry, dict) and server.__name__ in str(entry.get("args"))
