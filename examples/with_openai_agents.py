"""Give an OpenAI Agents SDK agent a memory for each user. Needs no key: the model is scripted."""

import tempfile

from agents import Agent, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from akasha_session import Akasha
from akasha_session.hosts.openai_agents import AkashaRunner

set_tracing_disabled(True)


def repeat_result(call):
    return [assistant_message(next(item["output"] for item in call.input if "output" in item))]


search = [function_call("akasha_search", {"query": "timestamps"}, call_id="call-1")]
model = ScriptedModel([[assistant_message("Noted.")], *[search, ModelStep.respond(repeat_result)] * 2])

with tempfile.TemporaryDirectory() as folder, Akasha(folder) as akasha:
    runner = AkashaRunner(akasha, scope=lambda ctx: ctx.context["user"])
    agent = Agent("assistant", model=model, tools=[*runner.tools])

    runner.run_sync(agent, "We store timestamps in UTC.", context={"user": "ann"})
    for user in "ann", "bob":
        result = runner.run_sync(agent, "How do we store timestamps?", context={"user": user})
        print(f"{user}:", result.final_output)
