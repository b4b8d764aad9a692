"""The MCP server that Claude Code or Codex starts. It serves the model's tools, and hears the host's hooks.

The host's first prompt waits for it, so it does without the MCP SDK, whose import alone takes a second.
"""

import gc
import json
import os
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from akasha_session.hosts.serving import HostPipe
from akasha_session.tools import INSTRUCTIONS

if TYPE_CHECKING:
    from akasha_session.hosts.coding_agents.hooks import AgentHooks

#: The tool that hooks call. It is not listed, so no model is offered it.
HOOK_TOOL = "hook"
_PROTOCOLS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_NO_SUCH_METHOD = -32601


class AgentServer:
    def __init__(self, config_path: str, pipe: HostPipe) -> None:
        self._config_path, self._send = config_path, partial(pipe.send, jsonrpc="2.0")

    @cached_property
    def _hooks(self) -> "AgentHooks":
        gc.disable()  # the first prompt waits for this, and what loads here is never garbage
        try:
            from akasha_session.hosts.coding_agents.hooks import AgentHooks

            return AgentHooks(self._config_path)
        finally:
            gc.freeze()
            gc.enable()

    def serve(self, lines: Iterable[bytes]) -> None:
        """Answer requests until the host closes our input."""
        for line in lines:
            try:
                request = json.loads(line)
            except ValueError:
                continue
            if isinstance(request, dict) and "id" in request and "method" in request:
                params = request.get("params")
                self._answer(request["id"], request["method"], params if isinstance(params, dict) else {})

    def _answer(self, number: object, method: str, params: dict[str, Any]) -> None:
        if method == "initialize":
            asked = params.get("protocolVersion")
            result: dict[str, object] = {
                "protocolVersion": asked if asked in _PROTOCOLS else _PROTOCOLS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "akasha", "version": "1"},
                "instructions": INSTRUCTIONS,
            }
            self._send(id=number, result=result)
        elif method == "ping":
            self._send(id=number, result={})
        elif method == "tools/list":
            self._send(id=number, result={"tools": self._hooks.list_tools()})
        elif method != "tools/call":
            self._send(id=number, error={"code": _NO_SUCH_METHOD, "message": f"there is no method {method}"})
        elif params.get("name") == HOOK_TOOL:
            self._send_text(number, json.dumps(self._hooks.hear(params)))
        else:  # beside the hooks, so that a slow search never delays one
            hooks = self._hooks
            threading.Thread(target=lambda: self._send_text(number, *hooks.use_tool(params))).start()

    def _send_text(self, number: object, text: str, is_error: bool = False) -> None:
        self._send(id=number, result={"content": [{"type": "text", "text": text}], "isError": is_error})


def main(config_path: str) -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _end)
    AgentServer(config_path, HostPipe()).serve(sys.stdin.buffer)
    _end()


def _end(*_: object) -> None:
    """End at once: the host waits for us, and what is not indexed yet is in its log."""
    if sys.platform != "win32":
        # Codex waits two seconds for our process group to empty, and only then reaps us. So leave it.
        with suppress(OSError):
            os.setpgid(0, os.getpgid(os.getppid()))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
