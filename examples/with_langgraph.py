"""Give a plain LangGraph graph a memory for each user. Needs no key: the model is scripted."""

import os
import tempfile

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from akasha_session import Akasha
from akasha_session.hosts.langchain import AkashaMiddleware

os.environ["LANGSMITH_TRACING_V2"] = "false"

search = {"name": "akasha_search", "args": {"query": "timestamps"}, "id": "call-1"}
script = ["Noted.", AIMessage("", tool_calls=[search]), "Done.", AIMessage("", tool_calls=[search]), "Done."]

with tempfile.TemporaryDirectory() as folder, Akasha(folder) as akasha:
    memory = AkashaMiddleware(akasha, scope=lambda runtime: runtime.context["user"])
    # A real model is offered the tools first: memory.wrap_model(model.bind_tools(memory.tools)).
    model = memory.wrap_model(GenericFakeChatModel(messages=iter(script)))

    builder = StateGraph(MessagesState)
    builder.add_node("chat", lambda state: {"messages": model.invoke(state["messages"])})
    builder.add_node("tools", memory.tool_node())
    builder.add_edge(START, "chat").add_conditional_edges("chat", tools_condition).add_edge("tools", "chat")
    graph = builder.compile()

    graph.invoke({"messages": "We store timestamps in UTC."}, context={"user": "ann"})
    for user in "ann", "bob":
        state = graph.invoke({"messages": "How do we store timestamps?"}, context={"user": user})
        print(f"{user}:", state["messages"][-2].text)
