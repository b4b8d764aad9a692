"""Give a LangChain agent a memory for each user. Needs no key: the model is scripted."""

import os
import tempfile

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from akasha_session import Akasha
from akasha_session.hosts.langchain import AkashaMiddleware

os.environ["LANGSMITH_TRACING_V2"] = "false"


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


search = AIMessage(
    "", tool_calls=[{"name": "akasha_search", "args": {"query": "timestamps"}, "id": "call-1"}]
)
model = ScriptedModel(messages=iter(["Noted.", search, "Done.", search, "Done."]))

with tempfile.TemporaryDirectory() as folder, Akasha(folder) as akasha:
    memory = AkashaMiddleware(akasha, scope=lambda runtime: runtime.context["user"])
    agent = create_agent(model, middleware=[memory])

    agent.invoke({"messages": "We store timestamps in UTC."}, context={"user": "ann"})
    for user in "ann", "bob":
        state = agent.invoke({"messages": "How do we store timestamps?"}, context={"user": user})
        print(f"{user}:", state["messages"][-2].text)
