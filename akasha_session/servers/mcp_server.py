"""The model's tools as an MCP server on stdio."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import anyio
from anyio import to_thread
from mcp import types
from mcp.server.lowlevel import Server

from akasha_session.errors import AkashaError
from akasha_session.memory import Memory
from akasha_session.servers.mcp_stdio import serve_stdio
from akasha_session.servers.sync import Sync
from akasha_session.tools import INSTRUCTIONS, TOOLS, Tool, call_tool

_READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)


def serve(memory: Memory, tools: Sequence[Tool] = TOOLS) -> None:
    """Serve what a scoped `memory` can see, until stdin closes."""
    with Sync(memory) as sync:
        anyio.run(serve_stdio, _server(memory, sync, tools))


def _server(memory: Memory, sync: Sync, offered: Sequence[Tool]) -> Server[Any]:
    def answer(call: types.CallToolRequestParams) -> str:
        caller = (call.meta or {}).get("threadId")  # only Codex says which session is calling
        session = caller if isinstance(caller, str) else None
        return call_tool(memory, call.name, call.arguments, session=session, incomplete=not sync.catch_up())

    async def on_list_tools(context: object, params: object) -> types.ListToolsResult:
        # Not before now: a host may start a first process only to ask which protocol it speaks.
        sync.start()
        tools = [
            types.Tool(name=name, description=description, input_schema=parameters, annotations=_READ_ONLY)
            for name, description, parameters in offered
        ]
        return types.ListToolsResult(tools=tools)

    async def on_call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await to_thread.run_sync(answer, params, abandon_on_cancel=True)
        except AkashaError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    release = version("akasha-session")
    return Server(
        "akasha",
        version=release,
        instructions=INSTRUCTIONS,
        on_list_tools=on_list_tools,
        on_call_tool=on_call_tool,
    )
