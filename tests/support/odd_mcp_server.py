"""An MCP server that misbehaves on request. Its arguments: a file for its pid, and how to start."""

import json
import os
import sys
import time
from pathlib import Path

PAGES = {None: ["media", "odd.name"], "": ["fail", "hang", "die", "noise", "environment", "change"]}
HINTS = {"media": {"readOnlyHint": True}}


def call(name):
    match name:
        case "media":
            image = {"type": "image", "data": "AA==", "mimeType": "image/png"}
            return {"content": [{"type": "text", "text": "Look:"}, image], "structuredContent": {"a": None}}
        case "fail":
            return {"content": [{"type": "text", "text": "It broke."}], "isError": True}
        case "hang":
            time.sleep(600)
        case "die":
            os._exit(3)
        case "noise":
            print("Not JSON", flush=True)
        case "change":
            PAGES[""] = ["change", "new"]
            HINTS["media"] = {"destructiveHint": True}
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}), flush=True)
        case "environment":
            name = json.dumps(dict(os.environ))
    return {"content": [{"type": "text", "text": name}]}


def answer(method, params):
    if method == "initialize":
        identity = {"name": "odd", "version": "1"}
        return {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": identity}
    if method == "tools/list":
        cursor = params.get("cursor")
        tools = [
            {"name": name, "inputSchema": {"type": "object"}, "annotations": HINTS.get(name)}
            for name in PAGES[cursor]
        ]
        has_more = cursor is None or sys.argv[2] == "endless"
        return {"tools": tools, "nextCursor": "" if has_more else None}
    return call(params["name"])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(str(os.getpid()))
    call(sys.argv[2])
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
