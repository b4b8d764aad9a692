"""Give a hand-written loop over the `openai` client a memory for each user. Needs no key: see `scripted`."""

import json
import tempfile

import httpx2
from openai import OpenAI

from akasha_session import Akasha
from akasha_session.hosts.clients import run_tool, tools_for, wrap


def answer(client, prompt):
    messages = [{"role": "user", "content": prompt}]
    while True:
        reply = client.chat.completions.create(model="any", messages=messages, tools=tools_for(client))
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            return message.content
        messages += [run_tool(client, call) for call in message.tool_calls]


def scripted(request):
    """Stand in for a model that searches when it is asked something, and repeats what it finds."""
    last = json.loads(request.content)["messages"][-1]
    said = last["content"].partition("\n\n<system-reminder>")[0]
    message = {"role": "assistant", "content": said if last["role"] == "tool" else "Noted."}
    if last["role"] == "user" and said.endswith("?"):
        search = {"name": "akasha_search", "arguments": '{"query": "timestamps"}'}
        message = {
            "role": "assistant",
            "tool_calls": [{"id": "call-1", "type": "function", "function": search}],
        }
    return httpx2.Response(200, json={"choices": [{"index": 0, "message": message}]})


openai = OpenAI(api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(scripted)))

with tempfile.TemporaryDirectory() as folder, Akasha(folder) as akasha:
    answer(wrap(openai, akasha, scope="ann"), "We store timestamps in UTC.")
    for user in "ann", "bob":
        print(f"{user}:", answer(wrap(openai, akasha, scope=user), "How do we store timestamps?"))
