"""The SDK's stdio transport, made to answer a line that is not JSON, and requests sent just before EOF."""

import json
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

_DRAIN_SECONDS = 5
_POLL_SECONDS = 0.01


async def serve_stdio(server: Server[Any]) -> None:
    """Run a server on this process's stdin and stdout."""
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[object] = set()

    async def pass_requests() -> None:
        async with to_server, stdin:
            async for item in stdin:
                if isinstance(item, SessionMessage):
                    if isinstance(item.message, types.JSONRPCRequest):
                        unanswered.add(item.message.id)
                    elif getattr(item.message, "method", "") == "notifications/cancelled":
                        unanswered.clear()  # it gets no answer, and is not worth waiting for
                    await to_server.send(item)
                elif reply := _parse_error(item):
                    await replies.send(reply)
            with anyio.move_on_after(_DRAIN_SECONDS):
                while unanswered:
                    await anyio.sleep(_POLL_SECONDS)

    async def pass_replies() -> None:
        async with from_server, stdout:
            async for item in from_server:
                await stdout.send(item)
                unanswered.discard(getattr(item.message, "id", None))

    async with stdio_server() as (stdin, stdout), anyio.create_task_group() as tasks, replies:
        tasks.start_soon(pass_requests)
        tasks.start_soon(pass_replies)
        await server.run(requests, replies, server.create_initialization_options())


def _parse_error(failure: Exception) -> SessionMessage | None:
    """Answer a line that is not JSON. The SDK itself answers JSON that is a malformed request."""
    if not isinstance(failure, ValidationError) or (cause := failure.errors()[0])["type"] != "json_invalid":
        return None
    try:
        json.loads(cause["input"].strip() or "null")
    except json.JSONDecodeError as reason:
        error = types.ErrorData(code=types.PARSE_ERROR, message=f"The line is not JSON: {reason}")
        return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=None, error=error))
    except (ValueError, RecursionError):
        pass
    return None
