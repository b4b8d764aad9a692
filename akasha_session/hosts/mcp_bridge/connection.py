"""One MCP server process and the SDK's client for it, on a thread of their own."""

import logging
import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from akasha_session.errors import AkashaError, MissingExtra

try:
    import anyio
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
except ImportError as missing:
    raise MissingExtra("the MCP bridge", missing) from missing

Json = dict[str, Any]
OnChange = Callable[[list[types.Tool]], None]

_MAX_PAGES = 100  # as in the SDK's own walk
_log = logging.getLogger(__name__)

# The SDK passes on only a few variables. Without these, our server would read another home than its host.
_INHERITED = ("AKASHA_DIR", "DSH_HOME", "DSH_SESSIONS_DIR", "DSH_ARCHIVE_DIR", "PYTHONPATH", "TZ")


class BridgeError(AkashaError):
    """A server did not start, answer in time or stay alive, or its tool reported an error."""


def render_text(result: Mapping[str, Any]) -> str:
    """Put a call's result into text, in which any other block shows as `[type]`."""
    blocks = result["content"]
    return "\n".join(block["text"] if block["type"] == "text" else f"[{block['type']}]" for block in blocks)


class Connection:
    """Call a server from any thread, between `open` and `close`."""

    def __init__(self, server: str, argv: Sequence[str], env: Mapping[str, str], call_timeout: float) -> None:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._process = StdioServerParameters(command=argv[0], args=list(argv[1:]), env={**inherited, **env})
        self._label = f"the MCP server {server!r}"
        self._call_timeout = call_timeout
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal(name="akasha-mcp-bridge"))
        self._client: Client | None = None
        self._changed = self._portal.call(anyio.Event)

    def open(self, timeout: float) -> list[types.Tool]:
        """Start the server, shake hands, and list all its tools."""
        try:
            return self._stack.enter_context(self._portal.wrap_async_context_manager(self._connect(timeout)))
        except Exception as error:
            cause = _describe(error, timeout)
            raise BridgeError(f"cannot start {self._label} ({self._process.command}): {cause}") from error

    def follow(self, on_change: OnChange) -> None:
        """Call `on_change`, on another thread, with each list of tools that the server announces."""
        self._stack.callback(self._portal.start_task_soon(self._follow, on_change).cancel)

    def call(self, tool: str, arguments: Mapping[str, Any] | None) -> Future[Json]:
        if not (client := self._client):
            raise BridgeError(f"cannot call {tool}: the bridge to {self._label} is closed")
        return self._portal.start_task_soon(self._call, client, tool, dict(arguments or {}))

    def close(self) -> None:
        self._client = None
        self._stack.close()

    @asynccontextmanager
    async def _connect(self, timeout: float) -> AsyncIterator[list[types.Tool]]:
        # The host's `sys.stderr` may be no file, as in a notebook, and then a child cannot inherit it.
        transport = stdio_client(self._process, sys.__stderr__ or sys.stderr)
        with anyio.fail_after(timeout) as starting:
            # Servers of every age know the `initialize` handshake, and some die of anything else.
            async with Client(transport, mode="legacy", message_handler=self._hear) as client:
                tools = await _list_tools(client)
                starting.deadline = float("inf")
                self._client = client
                yield tools

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._changed.set()

    async def _follow(self, on_change: OnChange) -> None:
        while client := self._client:
            await self._changed.wait()
            self._changed = anyio.Event()
            try:
                with anyio.fail_after(self._call_timeout):
                    tools = await _list_tools(client)
                await anyio.to_thread.run_sync(on_change, tools)
            except Exception as error:
                cause = _describe(error, self._call_timeout)
                _log.warning("cannot take over the changed tools of %s: %s", self._label, cause)

    async def _call(self, client: Client, tool: str, arguments: Json) -> Json:
        try:
            # Bad text would otherwise fail in the task that writes to the server, and end the connection.
            types.CallToolRequestParams(name=tool, arguments=arguments).model_dump_json()
            with anyio.fail_after(self._call_timeout):
                answer = await client.call_tool(tool, arguments)
        except Exception as error:
            cause = _describe(error, self._call_timeout)
            raise BridgeError(f"cannot call {tool} on {self._label}: {cause}") from error
        wanted = {"content", "structured_content"}
        result = answer.model_dump(mode="json", by_alias=True, exclude_none=True, include=wanted)
        if answer.is_error:
            raise BridgeError(render_text(result) or f"{tool} on {self._label} failed")
        return result


async def _list_tools(client: Client) -> list[types.Tool]:
    tools, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if (cursor := page.next_cursor) is None:  # an empty cursor is a cursor
            return tools
    raise BridgeError(f"its list of tools goes on for more than {_MAX_PAGES} pages")


def _describe(error: BaseException, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it timed out after {timeout:g} s"
    if isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED:
        return "it has exited, or closed the connection"
    return str(error) or type(error).__name__
