"""Watch a client's own stream object in place, and carry it on with a new reply if the first one loops."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from traceback import walk_stack
from typing import Any

from akasha_session.hosts.clients.exchange import Exchange
from akasha_session.hosts.conversation import Run, off_the_loop


class _Watch:
    """What sync and async streams share. It does not refer to the stream, so that can be dropped."""

    def __init__(self, exchange: Exchange, run: Run, stream: Any) -> None:
        self._exchange, self._run, self._stream_id = exchange, run, id(stream)
        self._may_retry = exchange.akasha.settings.on_loop == "recover"
        self._is_reading = False
        self._follow(stream)

    def _follow(self, stream: Any) -> None:
        self._source, self._response = stream._iterator, stream.response
        self._reply = self._exchange.api(self._run.chunk)
        # The end is held back until the reply is recorded, since apps stop reading there. So are calls that
        # may yet be discarded.
        self._held: list[Any] = []

    def _pass_on(self, event: Any) -> bool | None:
        """Tell whether the app may have an event now. None means that the reply is looping."""
        reply = self._reply
        with self._run.guard:
            if reply.add(event):
                return None
        if reply.is_done or (reply.is_calling and self._may_retry):
            self._held.append(event)
            return False
        return True

    def _accepts(self) -> bool:
        return self._exchange.accepts(self._reply.gathered)

    def _end(self, error: BaseException) -> None:
        self._exchange.end(error, self._reply.gathered)

    def _rewind_helper(self) -> None:
        """Make the SDK's `stream()` helper, if one is reading, forget the reply that was discarded.

        It cannot be told through the stream, and is found only by its being among our callers.
        """
        for frame, _ in walk_stack(sys._getframe()):
            helper = frame.f_locals.get("self") if frame.f_code.co_name == "__stream__" else None
            if id(getattr(helper, "_raw_stream", None)) == self._stream_id:
                _rewind(helper)


class SyncWatch(_Watch):
    def attach(self, stream: Any, resend: Callable[[], Any]) -> None:
        stream._iterator = self._events(resend)
        stream.response.close = (
            self._close
        )  # which is how the stream, its helper and a raw response all close

    def _events(self, resend: Callable[[], Any]) -> Iterator[Any]:
        try:
            while True:
                self._is_reading = True
                for event in self._source:
                    if (verdict := self._pass_on(event)) is None:
                        break
                    if verdict:
                        self._is_reading = False
                        yield event
                        self._is_reading = True
                self._close()
                if self._accepts():
                    break
                self._follow(resend())
                self._rewind_helper()
        except GeneratorExit as error:
            self._exchange.akasha._conversations.abandoned.append(
                partial(self._end, error.with_traceback(None))
            )
            self._is_reading = True
            self._close()
            raise
        except BaseException as error:
            self._end(error)
            self._close()
            raise
        yield from self._held

    def _close(self) -> None:
        type(self._response).close(self._response)
        if not self._is_reading:
            self._end(GeneratorExit())


class AsyncWatch(_Watch):
    def attach(self, stream: Any, resend: Callable[[], Awaitable[Any]]) -> None:
        stream._iterator = self._events(resend)
        stream.response.aclose = self._close

    async def _events(self, resend: Callable[[], Awaitable[Any]]) -> AsyncIterator[Any]:
        try:
            while True:
                self._is_reading = True
                async for event in self._source:
                    if (verdict := self._pass_on(event)) is None:
                        break
                    if verdict:
                        self._is_reading = False
                        yield event
                        self._is_reading = True
                await self._source.aclose()
                if await off_the_loop(self._accepts):
                    break
                self._follow(await resend())
                self._rewind_helper()
        except BaseException as error:
            self._is_reading = True
            ending = off_the_loop(partial(self._end, error))
            await self._source.aclose()
            await ending
            raise
        for event in self._held:
            yield event

    async def _close(self) -> None:
        await type(self._response).aclose(self._response)
        if not self._is_reading:
            await off_the_loop(partial(self._end, GeneratorExit()))


def _rewind(helper: Any) -> None:
    if state := getattr(helper, "_state", None):  # OpenAI's
        wanted = {"response_format": state._response_format} if hasattr(state, "_response_format") else {}
        helper._state = type(state)(
            input_tools=state._input_tools, **(wanted or {"text_format": state._text_format})
        )
        return
    for name, value in vars(helper).items():
        if name.endswith("__final_message_snapshot"):
            setattr(helper, name, None)
        elif name.endswith("__json_bufs"):
            value.clear()
