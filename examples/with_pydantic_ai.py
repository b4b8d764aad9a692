"""Give a Pydantic AI agent a memory for each user. Needs no key: the model is scripted."""

import os
import tempfile

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from akasha_session import Akasha
from akasha_session.hosts.pydantic_ai import AkashaCapability

os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")


def scripted(messages, info):
    """Search when asked a question, and repeat what the search found."""
    for part in messages[-1].parts:
        if isinstance(part, ToolReturnPart):
            return ModelResponse([TextPart(part.content)])
        if part.part_kind == "user-prompt" and "?" in part.content:
            return ModelResponse([ToolCallPart("akasha_search", {"query": part.content})])
    return ModelResponse([TextPart("Noted.")])


with tempfile.TemporaryDirectory() as folder, Akasha(folder) as akasha:
    memory = AkashaCapability(akasha, scope=lambda ctx: ctx.user_id)
    agent = Agent(FunctionModel(scripted), capabilities=[memory])

    agent.run_sync("We store timestamps in UTC.", user_id="ann")
    for user in "ann", "bob":
        print(f"{user}:", agent.run_sync("How do we store timestamps?", user_id=user).output)
