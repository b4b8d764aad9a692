"""Give the tools of a stdio MCP server to a harness that has no MCP client."""

import asyncio
import logging
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

from attrs import field, frozen

from akasha_session.errors import InvalidInput
from akasha_session.hosts.mcp_bridge.connection import BridgeError, Connection, Json, render_text

if TYPE_CHECKING:
    from mcp import types

__all__ = ["BridgeError", "BridgedTool", "McpBridge", "render_text", "tool_name"]

_NAME_CHARS = 64
_HASH_CHARS = 12
_log = logging.getLogger(__name__)


def tool_name(server: str, tool: str) -> str:
    """Name a server's tool as every model API allows. A name that had to change ends in a hash."""
    wanted = f"mcp__{server}__{tool}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if name == wanted and len(name) <= _NAME_CHARS:
        return name
    digest = sha256(f"{server}\0{tool}".encode(errors="replace")).hexdigest()
    return f"{name[: _NAME_CHARS - _HASH_CHARS - 1]}_{digest[:_HASH_CHARS]}"


@frozen
class BridgedTool:
    """One tool of a running server. `parameters` is a JSON Schema, and `annotations` are MCP's hints."""

    name: str
    description: str
    parameters: Json
    annotations: Json
    _remote_name: str
    _connection: Connection = field(repr=False)

    def call(self, arguments: Mapping[str, Any] | None = None) -> Json:
        """Return `content` and, if there is any, `structuredContent`; or raise `BridgeError`."""
        return self._connection.call(self._remote_name, arguments).result()

    async def acall(self, arguments: Mapping[str, Any] | None = None) -> Json:
        """Do as `call` does, without blocking an asyncio loop."""
        return await asyncio.wrap_future(self._connection.call(self._remote_name, arguments))


class McpBridge:
    """Start a server, by default ours, and pass each tool to `register`, which may return how to undo that.

    A server that does not start leaves `tools` empty and the cause in `error`, unless `fail_on_startup`.
    When it changes its tools, they are registered and undone on another thread. Time-outs are in seconds.
    """

    def __init__(
        self,
        register: Callable[[BridgedTool], object] = lambda tool: None,
        *,
        server: str = "akasha",
        command: str | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        call_timeout: float = 60,
        startup_timeout: float = 20,
        fail_on_startup: bool = False,
    ) -> None:
        for name, seconds in (("call_timeout", call_timeout), ("startup_timeout", startup_timeout)):
            if not seconds > 0:
                raise InvalidInput(f"{name} must be more than 0 seconds, not {seconds!r}")
        if isinstance(args, str):
            raise InvalidInput(f"args must be a list of arguments, not the text {args!r}")
        self.tools: dict[str, BridgedTool] = {}
        self.error: BridgeError | None = None
        self._server, self._register = server, register
        self._undo: dict[str, object] = {}
        self._lock, self._is_closed = threading.RLock(), False
        program = [command] if command else [sys.executable, "-m", "akasha_session", "mcp"]
        self._connection = Connection(server, [*program, *args], env or {}, call_timeout)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            try:
                listed = self._connection.open(startup_timeout)
            except BridgeError as error:
                if fail_on_startup:
                    raise
                _log.warning("carrying on without its tools: %s", error)
                self.error = error
                return
            self._offer(listed)
            self._connection.follow(self._offer)
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Unregister the tools, and end the server."""
        with closing(self._connection), self._lock:
            self._is_closed = True
            self._offer([])

    def _offer(self, listed: "Sequence[types.Tool]") -> None:
        """Unregister the tools that are gone or have changed, and register the new ones."""
        with self._lock:
            wanted: dict[str, BridgedTool] = {}
            for tool in () if self._is_closed else map(self._bridged, listed):
                wanted.setdefault(tool.name, tool)
            # `tools` is replaced, never changed, since the host may be reading it.
            before = self.tools
            self.tools = {name: tool for name, tool in before.items() if wanted.get(name) == tool}
            with ExitStack() as undoing:
                for name in before.keys() - self.tools.keys():
                    if callable(undo := self._undo.pop(name)):
                        undoing.callback(undo)
            for name, tool in wanted.items():
                if name not in self.tools:
                    self._undo[name] = self._register(tool)
                    self.tools = {**self.tools, name: tool}

    def _bridged(self, remote: "types.Tool") -> BridgedTool:
        name, hints = tool_name(self._server, remote.name), remote.annotations
        annotations = hints.model_dump(mode="json", by_alias=True, exclude_none=True) if hints else {}
        return BridgedTool(
            name, remote.description or "", remote.input_schema, annotations, remote.name, self._connection
        )
