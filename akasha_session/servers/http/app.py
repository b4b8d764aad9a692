"""Route requests: the page's files to anyone on this machine, and the ops to whoever has the token."""

import json
import os
from collections.abc import Awaitable, Callable, Collection
from importlib.resources import files
from typing import Self

import attrs
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from akasha_session.errors import AkashaError, InvalidInput, NotFound
from akasha_session.memory import Memory
from akasha_session.servers.http import ops, overview_ops, page_ops
from akasha_session.servers.http.cache import SessionCache
from akasha_session.servers.http.guard import LOOPBACK_NAMES, SameSiteOnly, Token, refusal
from akasha_session.servers.http.parameters import Parameters
from akasha_session.servers.sync import Sync

ROUTE = "/api/dsh-reference-session-collector"

_INTERVAL_VARIABLE = "DSH_REFERENCE_SESSION_COLLECTOR_SYNC_INTERVAL_MS"
_READING_OPS = ops.OPS | page_ops.OPS | overview_ops.OPS
_MAX_BODY_BYTES = 1 << 16
_CACHED_REPLIES = 128
_CACHED_DIGESTS = 100_000
# Not left to `mimetypes`: a Windows registry may call a script plain text, which browsers refuse to run.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class HttpApp:
    """Serve a `Memory`, and keep it up to date on a thread until `close`.

    `hosts` are the names by which browsers may reach it. `sync_interval` is in seconds; with 0, the logs
    are read at the start and then only when the `sync` op asks.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        token: str,
        hosts: Collection[str] = LOOPBACK_NAMES,
        sync_interval: float | None = None,
    ) -> None:
        if sync_interval is None:
            sync_interval = Parameters(os.environ).number(_INTERVAL_VARIABLE, 30_000) / 1000
        routes = [Route(ROUTE, self._respond, methods=["GET", "POST"]), *_page_routes()]
        failures = dict.fromkeys((HTTPException, AkashaError, Exception), _explain)
        self._app = SameSiteOnly(Starlette(routes=routes, exception_handlers=failures), hosts)
        self._token = Token(token)
        self._memory = memory
        self._cache = SessionCache(_CACHED_REPLIES)
        self._digests = SessionCache(_CACHED_DIGESTS)
        self._is_manual = not sync_interval
        self._sync = Sync(memory, interval=sync_interval)
        self._sync.start()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop indexing. The `Memory` stays open."""
        self._sync.close()

    async def _respond(self, request: Request) -> Response:
        if not self._token.is_in(request.headers):
            advice = "send the token of the printed link as Authorization: Bearer TOKEN"
            return refusal(401, advice, {"WWW-Authenticate": "Bearer"})
        given = Parameters.of_query(request.scope["query_string"])
        op = given.text("op") or await _op_in_body(request)
        if op != "sync" and op not in _READING_OPS:
            raise InvalidInput(f"op must be one of {', '.join([*_READING_OPS, 'sync'])}, not {op!r}")
        method = "POST" if op == "sync" else "GET"
        if (request.method == "POST") != (method == "POST"):
            return refusal(405, f"the op {op} takes {method}", {"Allow": method})
        if op == "sync":
            self._sync.start()
            return _success({"accepted": True, "lastResult": ops.last_result(self._sync, self._memory)})
        return await run_in_threadpool(self._read, op, given)

    def _read(self, op: str, given: Parameters) -> Response:
        complete = self._catch_up(wait=given.flag("wait") is not False)
        scope = given.name("scope")
        memory = self._memory.scoped(scope) if scope else self._memory
        try:
            reply = _READING_OPS[op](ops.Call(given, memory, self._cache, self._digests, self._sync))
        except NotFound as error:
            raise error if complete else NotFound(f"{error}, but the index is not complete yet") from None
        return _success({"complete": complete, **reply})

    def _catch_up(self, *, wait: bool) -> bool:
        """Tell whether the index is complete, having waited a little for that if it is wanted."""
        last = self._sync.last
        if wait and (last is None or not self._is_manual or self._sync.syncing):
            return self._sync.catch_up()
        return bool(last and last.report)


async def _op_in_body(request: Request) -> str:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is over {_MAX_BODY_BYTES:,} bytes")
    try:
        fields = json.loads(body or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidInput('the body must be a JSON object, such as {"op": "sync"}')
    return str(fields.get("op", ""))


def _success(reply: ops.Reply) -> Response:
    text = json.dumps({"ok": True, **reply}, ensure_ascii=False, separators=(",", ":"), default=attrs.asdict)
    # A lone surrogate becomes its JSON escape, so that an id which holds one can be sent back.
    return Response(text.encode(errors="backslashreplace"), media_type="application/json")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, AkashaError):
        return refusal(400 if isinstance(error, InvalidInput | NotFound) else 500, str(error))
    return refusal(500, f"an unexpected {type(error).__name__}: see the server's output")


def _page_routes() -> list[Route]:
    def sender(content: bytes, media_type: str) -> Callable[[Request], Awaitable[Response]]:
        async def send(request: Request) -> Response:
            return Response(content, media_type=media_type)

        return send

    return [
        Route("/" if file.name == "index.html" else f"/static/{file.name}", sender(file.read_bytes(), kind))
        for file in (files("akasha_session.servers") / "static").iterdir()
        if (kind := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    ]
