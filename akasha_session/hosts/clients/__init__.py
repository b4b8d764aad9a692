"""The `openai` and `anthropic` clients: `client = wrap(OpenAI(), scope=user)`."""

import asyncio
import inspect
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any, Literal, TypeVar, cast

from akasha_session.errors import InvalidInput, LoopCancelled
from akasha_session.hosts.clients.apis import APIS
from akasha_session.hosts.clients.exchange import Exchange
from akasha_session.hosts.clients.sending import send, send_async
from akasha_session.hosts.clients.sessions import Sessions
from akasha_session.hosts.conversation import memory_tools
from akasha_session.hosts.openai_items import as_item
from akasha_session.names import Name
from akasha_session.runtime import Akasha

__all__ = ["LoopCancelled", "run_tool", "run_tool_async", "tools_for", "wrap"]

Client = TypeVar("Client")

_BY_PATH = {api.path: api for api in APIS.values()}
#: The APIs of each library, with the usual one first.
_LIBRARIES = {"openai": ("chat", "responses"), "anthropic": ("messages",)}


def wrap(
    client: Client,
    akasha: Akasha | None = None,
    *,
    scope: "Name | None" = None,
    session_id: "Name | None" = None,
) -> Client:
    """Give a copy of a client whose conversations are remembered, reminded and watched for loops.

    With no `session_id`, a request belongs to the session whose history it goes on from, in this process.
    With no `scope`, a session sees only itself.
    """
    _apis_of(client)
    return cast(Client, _watched_copy(client, Sessions(akasha, scope, session_id)))


def tools_for(client: object, api: Literal["chat", "responses", "messages"] | None = None) -> list[Any]:
    """Give the memory tools as an API takes them: by default, Chat Completions or Anthropic's Messages."""
    sessions, apis = _sessions_of(client), _apis_of(client)
    if api not in (None, *apis):
        raise InvalidInput(f"api must be {' or '.join(map(repr, apis))} for this client, not {api!r}")
    return deepcopy([APIS[api or apis[0]].definition(tool) for tool in memory_tools(sessions.akasha)])


def run_tool(client: object, call: object) -> Any:
    """Answer a call to a memory tool, or refuse one that carries on a loop. None means: run it yourself.

    `call` is the client's object for it, or the same as a dictionary. The answer is in its API's form.
    """
    sessions = _sessions_of(client)
    item = as_item(call) if isinstance(call, dict) or hasattr(call, "model_dump") else {}
    for api in APIS.values():
        if read := api.call(item):
            break
    else:
        if "call_id" in item:  # such as a shell's, whose result has a form of its own
            return None
        raise InvalidInput(f"run_tool takes one tool call of a reply, not {call!r:.200}")
    call_id, name, arguments = read
    conversation = sessions.of_call(call_id)
    for run in list(conversation._state().paused):
        if (refusal := run.refusal(call_id)) is not None:
            return api.result(call_id, refusal, True)
    if any(tool.name == name for tool in conversation.tools):
        return api.result(call_id, conversation.answer(name, arguments), False)
    return None


async def run_tool_async(client: object, call: object) -> Any:
    """Do as `run_tool` does, off the event loop."""
    return await asyncio.to_thread(run_tool, client, call)


def _watched_copy(original: Any, sessions: Sessions, **options: Any) -> Any:
    """Every method and helper of a client ends in its `request`, so that is the one to stand in for."""
    client = type(original).copy(original, **options)
    theirs = client.request
    sender = send_async if inspect.iscoroutinefunction(theirs) else send

    def request(cast_to: type, options: Any, **how: Any) -> Any:
        api = _BY_PATH.get(options.url.partition("?")[0])
        if not (api and options.method == "post" and isinstance(options.json_data, Mapping)):
            return theirs(cast_to, options, **how)
        return sender(
            Exchange(sessions, api, options), partial(theirs, cast_to, **how), bool(how.get("stream"))
        )

    client.request, client._akasha_sessions = request, sessions
    client.copy = client.with_options = partial(_watched_copy, client, sessions)
    return client


def _apis_of(client: object) -> tuple[str, ...]:
    for base in type(client).__mro__:
        if base.__name__ == "BaseClient" and (apis := _LIBRARIES.get(base.__module__.partition(".")[0])):
            return apis
    raise InvalidInput(f"expected a client of openai or anthropic, such as OpenAI(), not {client!r:.200}")


def _sessions_of(client: object) -> Sessions:
    if not isinstance(sessions := getattr(client, "_akasha_sessions", None), Sessions):
        raise InvalidInput(f"expected the client that wrap() returned, not {client!r:.200}")
    return sessions
