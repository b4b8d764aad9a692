"""The real DeepSeek Harness, offline, talking to a scripted model on loopback.

with ScriptedModel() as model, offline_dsh(home, model) as dsh:
    model.script(Step(tool="read", arguments={"file_path": "a.txt"}), Step("It is empty."))
    dsh.run("What is in a.txt?", session_id="s1")
    model.requests[-1].text
"""

import json
import os
import subprocess
import sysconfig
import threading
import time
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from attrs import define, field

#: Every row of the `sdk` profile that can reach beyond the model's address.
_ONLINE_ROWS = """
    deepseek-account llm-deepseek-account llm-pi-ai otel plugin-manager plugin-package-inventory-deepseek
    session-log-deepseek session-telemetry-otel tool-web web web-deepseek-api web-fetch-http
    web-search-deepseek
"""


@define
class Step:
    """One reply of the model. It streams `piece` characters at a time, `pause` seconds apart."""

    text: str = ""
    reasoning: str = ""
    tool: str | None = None
    arguments: dict = field(factory=dict)
    piece: int = 16
    pause: float = 0
    input_tokens: int = 100
    refusal: str = ""  # the provider's reason for answering with an error instead

    def events(self):
        blocks = []
        if self.reasoning:
            blocks.append(
                ({"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", self.reasoning)
            )
        if self.text:
            blocks.append(({"type": "text", "text": ""}, "text_delta", "text", self.text))
        if self.tool:
            call = {"type": "tool_use", "id": f"call_{uuid.uuid4().hex}", "name": self.tool, "input": {}}
            blocks.append((call, "input_json_delta", "partial_json", json.dumps(self.arguments)))
        usage = {"input_tokens": self.input_tokens, "output_tokens": 10}
        opening = {"id": uuid.uuid4().hex, "type": "message", "role": "assistant", "content": []}
        yield {"type": "message_start", "message": opening | {"usage": usage}}
        for index, (block, kind, key, content) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for start in range(0, len(content), self.piece):
                delta = {"type": kind, key: content[start : start + self.piece]}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop_reason = "tool_use" if self.tool else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
        yield {"type": "message_stop"}


@define
class Request:
    """What the host sent to the model."""

    session: str
    body: dict

    @property
    def text(self):
        """All text in the messages, tool results included."""
        return "\n".join(_texts(self.body["messages"]))

    @property
    def tools(self):
        return {tool["name"]: tool for tool in self.body.get("tools", [])}


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts(value.get("text") or value.get("content"))


class ScriptedModel(ThreadingHTTPServer):
    """Answer each request with the next scripted step, or "Done." when there is none."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.steps = deque()
        self.summaries = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps):
        """Queue replies. A string is a `Step` of plain text."""
        self.steps.extend(Step(step) if isinstance(step, str) else step for step in steps)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "x-deepseek-harness-compact" in self.headers:
            self.server.summaries += 1
            step = Step("Some work was done.")
        else:
            self.server.requests.append(Request(self.headers.get("x-deepseek-harness-session-id", ""), body))
            step = self.server.steps.popleft() if self.server.steps else Step("Done.")
        if step.refusal:
            self._refuse(step.refusal)
        else:
            self._stream(step)

    def _refuse(self, message):
        self.send_response(400)
        self.send_header("content-type", "application/json")
        self.end_headers()
        error = {"type": "invalid_request_error", "message": message}
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())

    def _stream(self, step):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        try:
            for event in step.events():
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                if step.pause:
                    time.sleep(step.pause)
        except ConnectionError:
            pass  # the host cancelled the stream

    def log_message(self, *arguments):
        pass


def offline_dsh(home, model, *, patches=(), cwd=None, **options):
    """Make a host that can reach only `model`. Other keywords are those of `DeepSeekHarness`."""
    from deepseek_harness import DeepSeekHarness  # some platforms have none

    home = Path(home)
    cwd = Path(cwd or home.parent / "workspace")
    for folder in (home, cwd):
        folder.mkdir(parents=True, exist_ok=True)
    return DeepSeekHarness(
        dsh_home=str(home),
        cwd=str(cwd),
        patches=tuple(map(str, (_offline_patch(home), *patches))),
        base_url=model.url,
        api_key="unused",
        env={"DSH_TELEMETRY_DISABLED": "1"} | options.pop("env", {}),
        **{"shutdown_timeout_seconds": 10, "initialize_timeout_seconds": 120} | options,
    )


def dsh_command(home, *arguments, **env):
    """Run the `dsh` of this Python, and give what it prints."""
    command = [Path(sysconfig.get_path("scripts"), "dsh"), *arguments]
    env = os.environ | {"DSH_HOME": str(home), "DSH_TELEMETRY_DISABLED": "1"} | env
    done = subprocess.run(
        command,
        env=env,
        cwd=home.parent,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def headless_dsh(home, model, task, **env):
    """Answer one task in the `headless` profile, which can reach only `model`."""
    arguments = "headless", "--patch", _offline_patch(home), task
    return dsh_command(home, *arguments, DEEPSEEK_BASE_URL=model.url, DEEPSEEK_API_KEY="unused", **env)


def _offline_patch(home):
    path = home.parent / f"{home.name}-offline.json"
    path.write_text(json.dumps([{"id": row, "disabled": True} for row in _ONLINE_ROWS.split()]))
    return path
