"""A real `akasha-session serve`, and a real browser to point at it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

ROUTE = "/api/dsh-reference-session-collector"
INTERVAL = "DSH_REFERENCE_SESSION_COLLECTOR_SYNC_INTERVAL_MS"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    """Speak to the server that printed `link`."""

    def __init__(self, link):
        self.link = link
        self.base, self.token = link.split("?token=")
        self.port, self.prefix = urlsplit(link).port, urlsplit(link).path.rstrip("/")

    def request(self, path, method="GET", body=None, **headers):
        """Send a request with the token. A header given as None is left out."""
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            sent = {name: value for name, value in headers.items() if value is not None}
            connection.request(method, self.prefix + path, body, sent)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def op(self, op, **parameters):
        """Run an op that must succeed."""
        method = "POST" if op == "sync" else "GET"
        reply = self.request(f"{ROUTE}?{urlencode({'op': op, **parameters}, errors='surrogatepass')}", method)
        assert (reply.status, reply.body[:10]) == (200, b'{"ok":true'), reply.body
        return reply.json


def serve_command(data_dir, home, *options):
    places = ["--data-dir", str(data_dir), "--home", str(home)]
    return [sys.executable, "-m", "akasha_session", "serve", "--port", "0", *places, *options]


@contextmanager
def serving(data_dir, home, *options, **variables):
    """Run a server. Afterwards, the client's `output` is all that it printed after the link."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("DSH_", "AKASHA_"))
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen(
        serve_command(data_dir, home, *options), env=inherited | variables, **pipes
    ) as process:
        try:
            link = process.stdout.readline().strip()
            assert link.startswith("http"), link + process.stdout.read()
            client = Client(link)
            client.process = process
            yield client
        finally:
            process.terminate()
        client.output = process.stdout.read()


@contextmanager
def mounted(memory, **options):
    """Run the app under /akasha in a server that is not ours."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.routing import Mount

    from akasha_session.servers.http import HttpApp

    token = "a-token-of-the-host"
    with socket.create_server(("127.0.0.1", 0)) as listener, HttpApp(memory, token=token, **options) as app:
        host = uvicorn.Server(
            uvicorn.Config(Starlette(routes=[Mount("/akasha", app)]), log_config=None, ws="none")
        )
        thread = threading.Thread(target=host.run, args=([listener],))
        thread.start()
        try:
            yield Client(f"http://127.0.0.1:{listener.getsockname()[1]}/akasha/?token={token}")
        finally:
            host.should_exit = True
            thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser
