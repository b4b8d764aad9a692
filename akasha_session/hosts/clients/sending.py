"""Send a request through the client's own `request`, and again for as long as the reply loops."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from akasha_session.hosts.clients.apis import Reply
from akasha_session.hosts.clients.exchange import Exchange
from akasha_session.hosts.clients.streams import AsyncWatch, SyncWatch
from akasha_session.hosts.conversation import off_the_loop
from akasha_session.hosts.openai_items import as_item


class _Attempt:
    """See a response before the client's `parse` does, which refuses one that a loop has made too long."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self.options = exchange, exchange.request()
        self._their_parser, self.options.post_parser = self.options.post_parser, self._parse
        self.response: Any = None

    def is_accepted(self) -> bool:
        return self._exchange.accepts(self._reply)

    def _parse(self, response: Any) -> Any:
        self.response = response
        return self._their_parser(response) if self._their_parser else response

    def _reply(self) -> Reply:
        return self._exchange.api.reply(as_item(self.response))


def send(exchange: Exchange, request: Callable[[Any], Any], streams: bool) -> Any:
    def open_stream() -> tuple[Any, Any]:
        result = request(exchange.request())
        return result, result.parse() if _is_raw(result) else result

    try:
        if streams:
            result, stream = open_stream()
            if run := exchange.run:
                with run.guard:
                    SyncWatch(exchange, run, stream).attach(stream, lambda: open_stream()[1])
            return result
        while True:
            attempt = _Attempt(exchange)
            try:
                result = request(attempt.options)
            except Exception:
                if attempt.response is None or attempt.is_accepted():
                    raise
                continue
            if _is_raw(result):
                with suppress(Exception):  # the app meets it if it parses the response itself
                    result.parse()
            if attempt.is_accepted():
                return result
    except BaseException as error:
        exchange.end(error)
        raise


async def send_async(exchange: Exchange, request: Callable[[Any], Awaitable[Any]], streams: bool) -> Any:
    async def open_stream() -> tuple[Any, Any]:
        result = await request(await off_the_loop(exchange.request))
        return result, await _parsed(result) if _is_raw(result) else result

    async def reopen_stream() -> Any:
        return (await open_stream())[1]

    try:
        if streams:
            result, stream = await open_stream()
            if run := exchange.run:
                with run.guard:
                    AsyncWatch(exchange, run, stream).attach(stream, reopen_stream)
            return result
        while True:
            attempt = await off_the_loop(partial(_Attempt, exchange))
            try:
                result = await request(attempt.options)
            except Exception:
                if attempt.response is None or await off_the_loop(attempt.is_accepted):
                    raise
                continue
            if _is_raw(result):
                with suppress(Exception):
                    await _parsed(result)
            if await off_the_loop(attempt.is_accepted):
                return result
    except BaseException as error:
        await off_the_loop(partial(exchange.end, error))
        raise


def _is_raw(result: object) -> bool:
    """Tell whether this is from `with_raw_response` or its like. Those keep what `parse` first gave."""
    return "http_response" in getattr(result, "__dict__", ())


async def _parsed(raw: Any) -> Any:
    parsed = raw.parse()  # that of OpenAI's `with_raw_response` is not async
    return await parsed if inspect.isawaitable(parsed) else parsed
