"""Who may ask: only this machine's user, and never another site through that user's browser."""

import json
import re
import secrets
from collections.abc import Collection, Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from akasha_session.errors import InvalidInput

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")

_TOKEN = re.compile(r"[A-Za-z0-9._~-]{16,}")
_PORT = re.compile(r":\d+\Z")
_SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def refusal(status: int, error: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"ok": False, "error": error}), status, headers, "application/json")


class Token:
    """The secret that the route asks for."""

    def __init__(self, secret: str) -> None:
        if not _TOKEN.fullmatch(secret):
            raise InvalidInput("the token must be 16 or more letters, digits, or characters of . _ ~ -")
        self._secret = secret.encode()

    def is_in(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), self._secret)


class SameSiteOnly:
    """Refuse a foreign Host (DNS rebinding) or Origin, and add the safety headers to every reply.

    Any port will do in the Host, so that a forwarded one works.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app = app
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        objection = scope["type"] == "http" and self._objection(Headers(scope=scope))
        await (refusal(403, objection) if objection else self._app)(scope, receive, send_safely)

    def _objection(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if _PORT.sub("", host) not in self._hosts:
            return f"the Host {host!r} is foreign"
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return f"the Origin {origin!r} is foreign"
        return None
