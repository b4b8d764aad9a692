"""A scripted model on loopback that speaks Chat Completions, Responses and Anthropic's Messages."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple

CHUNK_CHARS = 8


class Say(NamedTuple):
    """One reply. Each call is a name and its arguments. With a `status` the request fails instead."""

    text: str = ""
    reasoning: str = ""
    calls: tuple = ()
    status: int = 200
    #: A stream breaks off with an error after its text.
    breaks: bool = False
    #: Items or blocks that go before the others.
    first: tuple = ()
    finish: str = "stop"


def pieces(text):
    return [text[at : at + CHUNK_CHARS] for at in range(0, len(text), CHUNK_CHARS)]


def chat(say, id, calls, reasoning_field):
    listed = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls]
    message = {"role": "assistant", "content": say.text or None}
    message |= {
        name: value for name, value in [(reasoning_field, say.reasoning), ("tool_calls", listed)] if value
    }
    head = {"id": id, "created": 1, "model": "m"}
    usage = {"prompt_tokens": 30, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20}}
    finish = "tool_calls" if calls else say.finish
    whole = head | {"object": "chat.completion", "usage": usage}
    whole["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
    deltas = [{"role": "assistant"}, *({reasoning_field: piece} for piece in pieces(say.reasoning))]
    deltas += [{"content": piece} for piece in pieces(say.text)]
    for index, call in enumerate(listed):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        for piece in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    head["object"] = "chat.completion.chunk"
    events = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    return whole, [*events, head | {"choices": [], "usage": usage}]


def responses(say, id, calls, _):
    items = [(item, "", "") for item in say.first]
    if say.reasoning:
        item = {"type": "reasoning", "summary": [{"type": "summary_text", "text": say.reasoning}]}
        items.append((item, "reasoning_summary_text", say.reasoning))
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        items.append(({"type": "message", "role": "assistant", "content": content}, "output_text", say.text))
    for call_id, name, arguments in calls:
        item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        items.append((item, "function_call_arguments", arguments))
    head = {"id": id, "object": "response", "model": "m", "output": []}
    events, output = [{"type": "response.created", "response": head}], []
    for index, (item, kind, text) in enumerate(items):
        output.append(item := item | {"id": f"{id}-{index}"})
        at = {"output_index": index, "content_index": 0, "item_id": item["id"]}
        empty = {name: type(item[name])() for name in ("content", "summary", "arguments") if name in item}
        events.append(at | {"type": "response.output_item.added", "item": item | empty})
        if kind == "output_text":
            events.append(
                at | {"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}}
            )
        at |= {"sequence_number": 0, "logprobs": []}
        events += [at | {"type": f"response.{kind}.delta", "delta": piece} for piece in pieces(text)]
        events.append(at | {"type": "response.output_item.done", "item": item})
    usage = {"input_tokens": 30, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 20}}
    whole = head | {"output": output, "status": "completed", "usage": usage}
    return whole, [*events, {"type": "response.completed", "response": whole}]


def messages(say, id, calls, _):
    blocks = [(block, {}, "", "", "") for block in say.first]
    if text := say.reasoning:
        block = {"type": "thinking", "thinking": text, "signature": "signed"}
        blocks.append((block, {"thinking": ""}, "thinking_delta", "thinking", text))
    if text := say.text:
        blocks.append(({"type": "text", "text": text}, {"text": ""}, "text_delta", "text", text))
    for call_id, name, arguments in calls:
        block = {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
        blocks.append((block, {"input": {}}, "input_json_delta", "partial_json", arguments))
    usage = {"input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 20}
    head = {"id": id, "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    events = [{"type": "message_start", "message": head}]
    for index, (block, empty, kind, field, text) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        for piece in pieces(text):
            events.append(
                {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}
            )
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    content = [block for block, *_ in blocks]
    return head | stop | {"content": content, "usage": usage | {"output_tokens": 5}}, events


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # a client may hang up on a stream
            super().handle()

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server
        server.requests.append(body)
        spell = {"completions": chat, "responses": responses, "messages": messages}.get(
            self.path.partition("?")[0].rpartition("/")[2]
        )
        if not spell:
            return self.send(200, "application/json", '{"input_tokens": 3, "data": [{"embedding": [0.5]}]}')
        say = server.script.pop(0) if server.script else server.otherwise(body)
        say = Say(say) if isinstance(say, str) else say
        error = {"type": "error", "error": {"type": "api_error", "message": "No."}}
        if say.status != 200:
            return self.send(say.status, "application/json", json.dumps(error))
        calls = [(f"call-{next(server.ids)}", name, json.dumps(arguments)) for name, arguments in say.calls]
        whole, events = spell(say, f"reply-{next(server.ids)}", calls, server.reasoning_field)
        if not body.get("stream"):
            return self.send(200, "application/json", json.dumps(whole))
        events = [*events[:-2], error] if say.breaks else events
        lines = [f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events]
        return self.send(200, "text/event-stream", "".join(lines) + "data: [DONE]\n\n" * (spell is chat))

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", len(data := text.encode()))
        self.send_header("x-request-id", "request-7")
        self.end_headers()
        self.wfile.write(data)


class ModelServer(ThreadingHTTPServer):
    """Answers from `script`, and then with `otherwise(body)`. It keeps the bodies in `requests`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.ids = [], [], count(1)
        self.otherwise = lambda body: "Noted."
        self.reasoning_field = "reasoning_content"


@contextmanager
def serving_model():
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
