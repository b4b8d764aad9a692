"""The loop that an app writes by hand around each API of the real clients, in each way of calling it."""

import asyncio
import inspect
from contextlib import AsyncExitStack
from functools import cache

import anthropic
import httpx2
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from akasha_session.hosts.clients import run_tool, run_tool_async, tools_for, wrap

WAYS = ("create", "stream", "helper", "parse", "raw", "raw stream", "streaming response")
_tls = cache(httpx2.create_ssl_context)  # which is slow to make


async def done(value):
    return await value if inspect.isawaitable(value) else value


async def read(stream):
    return [event async for event in stream] if hasattr(stream, "__aiter__") else list(stream)


class App:
    """Keeps a `history` of the client's own objects. `wrapping` is the keywords of `wrap`, or None."""

    history_field = "messages"

    def __init__(self, url, wrapping, way="create", is_async=False):
        self.way, self.is_async, self.history, self.ran = way, is_async, [], []
        library, name = self.library, "Async" * is_async + self.client_name
        http = (library.DefaultAsyncHttpxClient if is_async else library.DefaultHttpxClient)(verify=_tls())
        self.bare = getattr(library, name)(base_url=url, api_key="none", max_retries=0, http_client=http)
        self.client = wrap(self.bare, **wrapping) if wrapping else self.bare
        self.options = {"model": "m"} | ({"tools": tools_for(self.client, self.api)} if wrapping else {})
        self.tool = lambda name: f"{name} is done"
        self._runner = asyncio.Runner()

    def close(self):
        self.run(done(self.bare.close()))
        self._runner.close()

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def ask(self, prompt):
        """Go on until the model has answered, and give that answer."""
        self.history.append({"role": "user", "content": prompt})
        return self.finish()

    def finish(self):
        while (text := self.step()) is None:
            pass
        return text

    def step(self):
        """Make one request and run its calls. Give the reply's text if there were none."""
        return self.run(self._step())

    async def _step(self):
        text, calls = self.take(await self.request(**{self.history_field: self.history}))
        self.add_results([await self.answer(call) or self.own(call) for call in calls])
        return None if calls else text

    async def answer(self, call):
        if self.client is self.bare:
            return None
        return await run_tool_async(self.client, call) if self.is_async else run_tool(self.client, call)

    def own(self, call):
        self.ran.append(name := getattr(call, "function", call).name)
        return self.result(call, self.tool(name))

    def add_results(self, results):
        self.history += results

    async def request(self, **options):
        resource, options = self.resource(), self.options | options
        async with AsyncExitStack() as stack:

            async def enter(manager):
                return await done(
                    (stack.enter_async_context if self.is_async else stack.enter_context)(manager)
                )

            match self.way:
                case "create" | "parse":
                    return await done(getattr(resource, self.way)(**options))
                case "helper":
                    return await done(getattr(await enter(resource.stream(**options)), self.final)())
                case "raw":
                    return await done((await done(resource.with_raw_response.create(**options))).parse())
                case "stream":
                    stream = await done(resource.create(**options, stream=True))
                case "raw stream":
                    raw = await done(resource.with_raw_response.create(**options, stream=True))
                    stream = await done(raw.parse())
                case "streaming response":
                    raw = await enter(resource.with_streaming_response.create(**options, stream=True))
                    stream = await done(raw.parse())
            assert type(stream).__name__ == "Async" * self.is_async + "Stream"
            self.events = await read(stream)
            return self.assemble(self.events)


class Chat(App):
    library, client_name, api, final = openai, "OpenAI", "chat", "get_final_completion"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        if self.way == "parse":  # which takes only strict tools
            self.options.pop("tools", None)

    def resource(self):
        return self.client.chat.completions

    def assemble(self, events):
        state = ChatCompletionStreamState()
        for event in events:
            if event.id == events[-1].id:
                state.handle_chunk(event)
        return state.get_final_completion()

    def take(self, completion):
        self.history.append(message := completion.choices[0].message)
        return message.content, message.tool_calls or []

    def result(self, call, text):
        return {"role": "tool", "tool_call_id": call.id, "content": text}


class Responses(App):
    library, client_name, api, final = openai, "OpenAI", "responses", "get_final_response"
    history_field = "input"

    def resource(self):
        return self.client.responses

    def assemble(self, events):
        return events[-1].response

    def take(self, response):
        self.keep(response)
        return response.output_text, [item for item in response.output if item.type == "function_call"]

    def keep(self, response):
        self.history += response.output

    def result(self, call, text):
        return {"type": "function_call_output", "call_id": call.call_id, "output": text}


class Chained(Responses):
    """Leaves the history to the provider."""

    def keep(self, response):
        self.history, self.options["previous_response_id"] = [], response.id


class Messages(App):
    library, client_name, api, final = anthropic, "Anthropic", "messages", "get_final_message"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.options["max_tokens"] = 100

    def resource(self):
        return self.client.messages

    def assemble(self, events):
        from anthropic.lib.streaming._messages import accumulate_event

        for event in events:
            if event.type == "message_start":
                message, buffers = None, {}
            message = accumulate_event(event=event, current_snapshot=message, json_bufs=buffers)
        return message

    def take(self, message):
        self.history.append({"role": "assistant", "content": message.content})
        text = "".join(block.text for block in message.content if block.type == "text")
        return text, [block for block in message.content if block.type == "tool_use"]

    def result(self, call, text):
        return {"type": "tool_result", "tool_use_id": call.id, "content": text}

    def add_results(self, results):
        self.history += [{"role": "user", "content": results}] if results else []


APPS = {"chat": Chat, "responses": Responses, "chained": Chained, "messages": Messages}
