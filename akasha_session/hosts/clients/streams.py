"""Watch a client's own stream object in place, and carry it on with a new reply if the first one loops."""

import sys
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing
from functools import partial
from traceback import walk_stack
from typing import Any

from akasha_session.hosts.clients.exchange import Exchange
from akasha_session.hosts.conversation import Run, off_the_loop

# A call of the hooks costs more than the watch for loops does, so small pieces share one.
_CHARS_AT_ONCE = 32


class _Watch:
    """What sync and async streams share. It does not refer to the stream, so that can be dropped."""

    def __init__(self, exchange: Exchange, run: Run, stream: Any) -> None:
        self._exchange, self._run, self._stream_id = exchange, run, id(stream)
        self._may_retry = exchange.akasha.settings.on_loop == "recover"
        self._follow(stream)

    def _follow(self, stream: Any) -> None:
        self._source, self._response = stream._iterator, stream.response
        self._reply = self._exchange.api(self._hear)
        self._unheard, self._place = "", ("text", 0)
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

    def _hear(self, text: str, stream: str, block: int) -> bool:
        if (stream, block) != self._place:
            self._tell_plugins()
            self._place = stream, block
        self._unheard += text or ""
        return len(self._unheard) >= _CHARS_AT_ONCE and self._tell_plugins()

    def _tell_plugins(self) -> bool:
        text, self._unheard = self._unheard, ""
        return self._run.chunk(text, *self._place)

    def _accepts(self) -> bool:
        self._tell_plugins()
        return self._exchange.accepts(self._reply.gathered)

    def _end(self, error: BaseException) -> None:
        self._tell_plugins()
        self._exchange.end(error, self._reply.gathered)

    def _rewind_helper(self) -> None:
        """Make the SDK's `stream()` helper, if one is reading, forget the reply that was discarded.

        It cannot be told through the stream, and is found only by its being among our callers.
        """
        for frame, _ in walk_stack(sys._getframe()):
            helper = frame.f_locals.get("self") if frame.f_code.co_name == "__stream__" else None
            if id(getattr(helper, "_raw_stream", None)) == self._stream_id:
                with self._run.guard:
                    _rewind(helper)


class SyncWatch(_Watch):
    def attach(self, stream: Any, resend: Callable[[], Any]) -> None:
        self._is_reading = False
        stream._iterator = self._events(resend)
        stream.response.close = self._close  # OpenAI's helpers close that, and not the stream

    def _events(self, resend: Callable[[], Any]) -> Iterator[Any]:
        try:
            while True:
                self._is_reading = True
                with closing(self._source):
                    for event in self._source:
                        if (verdict := self._pass_on(event)) is None:
                            break
                        if verdict:
                            self._is_reading = False
                            yield event
                            self._is_reading = True
                if self._accepts():
                    break
                self._follow(resend())
                self._rewind_helper()
        except GeneratorExit:
            self._close()
            raise
        except BaseException as error:
            self._end(error)
            raise
        yield from self._held

    def _close(self) -> None:
        type(self._response).close(self._response)
        if self._is_reading:  # the source itself is closing, and `_events` will learn why
            return
        end = partial(self._end, GeneratorExit())
        if isinstance(sys.exception(), GeneratorExit):  # so this may be the garbage collector
            self._exchange.akasha._conversations.abandoned.append(end)
        else:
            end()


class AsyncWatch(_Watch):
    def attach(self, stream: Any, resend: Callable[[], Awaitable[Any]]) -> None:
        stream._iterator = self._events(resend)
        stream.close = partial(self._close, weakref.ref(stream))

    async def _events(self, resend: Callable[[], Awaitable[Any]]) -> AsyncIterator[Any]:
        try:
            while True:
                async with aclosing(self._source):
                    async for event in self._source:
                        if (verdict := self._pass_on(event)) is None:
                            break
                        if verdict:
                            yield event
                if await off_the_loop(self._accepts):
                    break
                self._follow(await resend())
                self._rewind_helper()
        except BaseException as error:
            await off_the_loop(partial(self._end, error))
            raise
        for event in self._held:
            yield event

    async def _close(self, find_stream: Callable[[], Any]) -> None:
        ending = None if self._exchange.is_over else off_the_loop(partial(self._end, GeneratorExit()))
        if stream := find_stream():
            await type(stream).close(stream)
        await self._response.aclose()
        if ending:
            await ending


def _rewind(helper: Any) -> None:
    if state := getattr(helper, "_state", None):  # OpenAI's
        names = ("input_tools", "response_format" if hasattr(state, "_response_format") else "text_format")
        helper._state = type(state)(**{name: getattr(state, f"_{name}") for name in names})
        return
    for name, value in vars(helper).items():
        if name.endswith("__final_message_snapshot"):
            setattr(helper, name, None)
        elif name.endswith("__json_bufs"):
            value.clear()
