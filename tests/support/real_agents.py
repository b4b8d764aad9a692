"""The real Claude Code and Codex, each in a scratch home, talking to a scripted model on loopback.

AKASHA_TEST_CODEX and AKASHA_TEST_CLAUDE_CODE name programs that were installed for these tests. One on PATH
is somebody's own, and is never run.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections import deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple

SUMMARY = "They talked for a while."
_SECONDS = 120
_numbers = count(1)


class Use(NamedTuple):
    """A reply that calls a tool. Text in place of arguments is for one of Codex's free-form tools."""

    name: str
    arguments: dict | str
    namespace: str | None = None
    input_tokens: int = 100  # so many that they fill the context make the host compact it


class ScriptedModel(ThreadingHTTPServer):
    """Give the `script`'s replies in turn, texts and `Use`s, in Anthropic's or OpenAI's streaming format."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = deque(), []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    @property
    def seen(self):
        """The history that the last request held, as JSON."""
        return json.dumps(self.requests[-1], ensure_ascii=False)

    def reply_to(self, body, headers):
        history = body.get("messages") or body["input"]
        if '"compaction"' in headers.get("x-codex-turn-metadata", ""):
            return SUMMARY
        if "messages" in body and "<summary>" in json.dumps(history[-2:]):
            return f"<summary>{SUMMARY}</summary>"
        if "messages" in body and not body.get("tools"):
            return "{}"
        self.requests.append(history)
        return self.script.popleft() if self.script else "Done."


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        stream = {"messages": _anthropic, "responses": _openai}.get(self.path.split("?")[0].split("/")[-1])
        if not stream:
            return self.send_error(404)
        events = stream(self.server.reply_to(body, self.headers), f"{os.getpid()}_{next(_numbers)}")
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        text = "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events
        )
        return self.wfile.write(text.encode())


def _usage(reply):
    tokens = reply.input_tokens if isinstance(reply, Use) else 100
    return {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}


def _anthropic(reply, number):
    if isinstance(reply, Use):
        name = f"{reply.namespace}__{reply.name}" if reply.namespace else reply.name
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta, ending = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        block, delta, ending = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    usage = _usage(reply)
    message = {"id": f"msg_{number}", "role": "assistant", "model": "scripted", "content": [], "usage": usage}
    return [
        ("message_start", {"message": {"type": "message", **message}}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": ending}, "usage": usage}),
        ("message_stop", {}),
    ]


def _openai(reply, number):
    if not isinstance(reply, Use):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    elif isinstance(reply.arguments, str):
        item = {"type": "custom_tool_call", "name": reply.name, "input": reply.arguments}
    else:
        item = {"type": "function_call", "name": reply.name, "arguments": json.dumps(reply.arguments)}
        item["namespace"] = reply.namespace
    usage = _usage(reply)
    return [
        (
            "response.output_item.done",
            {"item": {"id": f"item_{number}", "call_id": f"call_{number}", **item}},
        ),
        ("response.completed", {"response": {"id": f"resp_{number}", "usage": usage}}),
    ]


class _Conversation:
    """One running process of a host, which speaks JSON lines."""

    def __init__(self, process):
        self._process, self._inbox = process, queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self._process.stdout:
            self._inbox.put(json.loads(line))
        self._inbox.put(None)

    def send(self, **message):
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def wait_for(self, **fields):
        while message := self._inbox.get(timeout=_SECONDS):
            if all(message.get(name) == value for name, value in fields.items()):
                return message
        raise EOFError(f"the host ended before it sent {fields}")

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(_SECONDS)
        finally:
            self._process.kill()
            self._reader.join(5)
            self._process.stdout.close()


class _Agent:
    def __init__(self, root, model):
        """Two agents with one `root` belong to one user, and work in one project."""
        self.model, self.program = model, os.environ[self.VARIABLE]
        self.project, self.folder = root / "shop", root / "user" / self.FOLDER
        for folder in self.project, self.folder, root / "tmp":
            folder.mkdir(parents=True, exist_ok=True)
        self.environment = {
            "PATH": os.defpath,
            "HOME": str(root / "user"),
            "TMPDIR": str(root / "tmp"),
            "CLAUDE_CONFIG_DIR": str(root / "user" / ".claude"),
            "CODEX_HOME": str(root / "user" / ".codex"),
            "LANG": "C.UTF-8",
            # Whatever else a host tries to reach ends at our server, which refuses it.
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
        }

    def akasha(self, *arguments):
        """Run one of our commands as this user."""
        command = [sys.executable, "-m", "akasha_session", *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def install(self, *options):
        done = self.akasha("install", self.name, *options)
        assert done.returncode == 0, done.stderr

    def ask(self, prompt, *script, resume=None):
        """Run one turn in a process of its own, and give the session's id."""
        with self.running(resume) as session:
            session.ask(prompt, *script)
        return session.id

    @contextmanager
    def _started(self, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        conversation = _Conversation(
            subprocess.Popen(
                [self.program, *arguments], cwd=self.project, env=self.environment, text=True, **pipes
            )
        )
        try:
            yield conversation
        finally:
            conversation.close()


class ClaudeCode(_Agent):
    name, VARIABLE, FOLDER = "claude-code", "AKASHA_TEST_CLAUDE_CODE", ".claude"

    def __init__(self, root, model):
        super().__init__(root, model)
        self.environment |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "no-such-key",
            "CLAUDE_CODE_TMPDIR": self.environment["TMPDIR"],
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        self.server_file = self.folder / ".claude.json"
        permissions = {"allow": ["Bash", "Edit", "Read"], "defaultMode": "default"}
        (self.folder / "settings.json").write_text(json.dumps({"permissions": permissions}))

    def shell(self, command):
        return Use("Bash", {"command": command})

    @contextmanager
    def running(self, resume=None):
        formats = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        with self._started("-p", *formats, *(["--resume", resume] if resume else [])) as conversation:
            yield _ClaudeCodeSession(conversation, self.model)


class _ClaudeCodeSession:
    def __init__(self, conversation, model):
        self._conversation, self._model, self.id = conversation, model, None

    def ask(self, prompt, *script):
        self._model.script = deque(script)
        self._conversation.send(type="user", message={"role": "user", "content": prompt})
        self.id = self._conversation.wait_for(type="result")["session_id"]

    def compact(self):
        self.ask("/compact")


class Codex(_Agent):
    name, VARIABLE, FOLDER = "codex", "AKASHA_TEST_CODEX", ".codex"

    def __init__(self, root, model, model_name="gpt-5.5"):
        super().__init__(root, model)
        self.server_file = self.folder / "config.toml"
        self.server_file.write_text(
            f'model = "{model_name}"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n'
            "analytics.enabled = false\nfeatures.plugins = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{model.url}/v1"\n'
        )

    def shell(self, command):
        return Use("exec_command", {"cmd": command, "login": False})

    def install(self, *options, trust=True):
        """Install, and then trust the hooks as this scratch home's user would."""
        super().install(*options)
        if trust:
            with self._app_server() as server:
                hooks = server.call("hooks/list", cwds=[str(self.project)])["data"][0]["hooks"]
                trusted = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
                server.call(
                    "config/value/write", keyPath="hooks.state", value=trusted, mergeStrategy="upsert"
                )

    @contextmanager
    def running(self, resume=None):
        with self._app_server() as server:
            started = server.call("thread/resume", threadId=resume) if resume else server.call("thread/start")
            server.id = started["thread"]["id"]
            yield server

    @contextmanager
    def _app_server(self):
        with self._started("app-server") as conversation:
            server = _CodexSession(conversation, self.model)
            server.call("initialize", clientInfo={"name": "tests", "version": "1"})
            conversation.send(method="initialized")
            yield server


class _CodexSession:
    def __init__(self, conversation, model):
        self._conversation, self._model, self.id = conversation, model, None

    def call(self, method, **params):
        self._conversation.send(id=(number := next(_numbers)), method=method, params=params)
        reply = self._conversation.wait_for(id=number, method=None)
        assert "result" in reply, reply
        return reply["result"]

    def ask(self, prompt, *script):
        self._model.script = deque(script)
        self.call("turn/start", threadId=self.id, input=[{"type": "text", "text": prompt}])
        self._conversation.wait_for(method="turn/completed")

    def compact(self):
        self.call("thread/compact/start", threadId=self.id)
        self._conversation.wait_for(method="turn/completed")
