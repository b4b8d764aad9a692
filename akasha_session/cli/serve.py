"""The command that serves the HTTP route and the page."""

import os
import secrets
import socket
from contextlib import suppress

import click

from akasha_session.cli.common import Options, command, scope_option, warn_if_no_logs
from akasha_session.cli.output import print_json
from akasha_session.errors import AkashaError, MissingExtra

_ADDRESS = "127.0.0.1"
_SHUTDOWN_SECONDS = 2


@command
@click.option(
    "--port", type=click.IntRange(0, 65535), default=7734, show_default=True, help="0 picks a free one."
)
@scope_option
def serve(options: Options, port: int, scope: str | None) -> None:
    """Show your sessions in a browser, and answer the HTTP route, on this machine only.

    The printed link carries the token: AKASHA_HTTP_TOKEN, else a new one.
    """
    try:
        import uvicorn

        from akasha_session.servers.http import HttpApp
    except ImportError as error:
        raise MissingExtra("the HTTP server", error) from error

    token = os.environ.get("AKASHA_HTTP_TOKEN", "").strip() or secrets.token_urlsafe(32)
    with (
        _listen(port) as listener,
        options.memory(scope, catch_up=False) as memory,
        HttpApp(memory, token=token) as app,
        suppress(KeyboardInterrupt),
    ):
        memory.totals()  # an index that cannot be used is better reported now
        port = listener.getsockname()[1]
        link = f"http://{_ADDRESS}:{port}/?token={token}"
        if options.json:
            print_json({"ok": True, "url": link, "port": port, "token": token})
        else:
            click.echo(link)
            click.echo("Open this link to see your sessions. Ctrl+C stops the server.", err=True)
        warn_if_no_logs(memory)
        # With no access log, neither the token nor what is searched for is written anywhere.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    """Listen before the link is printed, so that it works at once."""
    try:
        listener = socket.create_server((_ADDRESS, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise AkashaError(f"cannot listen on port {port} ({reason}): choose another with --port") from error
    # asyncio does this only for sockets of its own making; without it, replies wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
