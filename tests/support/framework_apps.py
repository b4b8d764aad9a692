"""One small chat app on each framework, with the framework's own test model playing the same script."""

import asyncio
import json
import os
from collections import defaultdict
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple

import agents
import pydantic_ai
from agents import testing
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, SummarizationMiddleware
from langchain_core import messages as lc
from langchain_core.language_models.fake_chat_models import FakeListChatModel, GenericFakeChatModel
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from openai.types.responses import Response, ResponseCompletedEvent, ResponseTextDeltaEvent
from pydantic_ai.capabilities import AbstractCapability, CompactionResult
from pydantic_ai.messages import CompactionPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from akasha_session.hosts.langchain import AkashaMiddleware
from akasha_session.hosts.openai_agents import AkashaRunner, LoopCancelled
from akasha_session.hosts.pydantic_ai import AkashaCapability
from support.steering import Steering

os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1", LANGSMITH_TRACING_V2="false")
agents.set_tracing_disabled(True)

LOOP = "Let me check the configuration once more, to be sure. " * 60
SUMMARY = "They spoke of a vault."
_call_numbers = count()


class Call(NamedTuple):
    name: str
    arguments: dict
    id: str


def weather(city: str) -> str:
    """Tell the weather."""
    return f"drizzle over {city}"


class Script:
    """Obey the first word of the latest prompt. A request is a list of (role, text)."""

    def __init__(self):
        self.requests = []
        self.chunks_sent = 0
        self.heeds = ""  # words of a note that make it change course

    def decide(self, request):
        self.requests.append(request)
        said = [(role, text.partition("\n\n<system-reminder>")[0]) for role, text in request]
        is_told = Steering.NOTE in request[-1][1] or (self.heeds and self.heeds in request[-1][1])
        verb, _, rest = next(text for role, text in reversed(said) if role == "user").partition(" ")
        role, last = said[-1]
        if is_told and verb != "insist":
            return "Recovered."
        if verb == "insist":
            return rest
        if verb == "fail":
            raise ConnectionError("the model is down")
        if verb == "spin" or (verb == "weather" and role == "user"):
            return Call("weather", {"city": rest}, f"call-{next(_call_numbers)}")
        if verb == "use" and role == "user":
            return Call(rest, {}, f"call-{next(_call_numbers)}")
        if verb == "search" and role == "user":
            return Call("akasha_search", {"query": rest}, f"call-{next(_call_numbers)}")
        return {"loop": LOOP, "say": rest, "weather": "Take a coat.", "search": last}.get(verb, "Noted.")

    def pieces(self, text):
        for start in range(0, len(text), 8):
            self.chunks_sent += 1
            yield text[start : start + 8]


class App(Script):
    """`ask` takes a `mode` of "sync", "async" or "stream", and returns the reply.

    `history` gives what the app has kept of the session "chat".
    """

    def ask(self, prompt, session="chat", user=None, mode="async"):
        if mode == "sync":
            return self.run_sync(prompt, session, user)
        return asyncio.run(self.ask_async(prompt, session, user, mode))

    async def ask_async(self, prompt, session="chat", user=None, mode="async"):
        if mode == "sync":
            return await asyncio.to_thread(self.run_sync, prompt, session, user)
        if mode == "stream":
            return "".join([piece async for piece in self.stream(prompt, session, user)])
        return await self.run(prompt, session, user)


class Folds(AbstractCapability):
    async def before_run(self, ctx):
        if ctx.prompt == "fold":
            ctx.request_compaction()

    async def compact_history(self, ctx, request):
        part = CompactionPart(SUMMARY)
        messages = [pydantic_ai.ModelRequest([part]), request.messages[-1]]
        return CompactionResult(messages=messages, part=part, handler="fold", kept_from=1)


class PydanticApp(App):
    cancelled = pydantic_ai.exceptions.RunCancelled
    exhausted = pydantic_ai.exceptions.UsageLimitExceeded

    def __init__(self, akasha, scope=lambda user: user, tool=weather, extras=()):
        super().__init__()
        ours = [AkashaCapability(akasha, scope=lambda ctx: scope(ctx.deps))] if akasha else []
        model = FunctionModel(self._respond, stream_function=self._stream)
        self.agent = pydantic_ai.Agent(model, tools=[tool], capabilities=[*ours, *extras])
        self.histories = defaultdict(list)

    def run_sync(self, prompt, session, user):
        return self._keep(self.agent.run_sync(prompt, **self._options(session, user)), session, user).output

    async def run(self, prompt, session, user):
        return self._keep(await self.agent.run(prompt, **self._options(session, user)), session, user).output

    async def stream(self, prompt, session, user):
        async with self.agent.run_stream(prompt, **self._options(session, user)) as result:
            async for piece in result.stream_text(delta=True, debounce_by=None):
                yield piece
        self._keep(result, session, user)

    def _options(self, session, user):
        limits = pydantic_ai.UsageLimits(request_limit=15)
        history = self.histories[user, session] if session else None
        return {"deps": user, "conversation_id": session, "message_history": history, "usage_limits": limits}

    def history(self):
        return str(self.histories[None, "chat"])

    @staticmethod
    def compacting(akasha):
        """Give an app whose history is folded before its fourth prompt, if that is "fold"."""
        return PydanticApp(akasha, extras=[Folds()])

    def _keep(self, result, session, user):
        self.histories[user, session] = result.all_messages()
        return result

    def _decide(self, messages, info):
        roles = {"user-prompt": "user", "tool-return": "tool"}
        parts = [part for message in messages for part in message.parts]
        request = [(roles.get(part.part_kind, "other"), str(getattr(part, "content", ""))) for part in parts]
        return self.decide([("system", info.instructions or ""), *request])

    async def _respond(self, messages, info):
        await asyncio.sleep(0)
        step = self._decide(messages, info)
        part = pydantic_ai.ToolCallPart(*step) if isinstance(step, Call) else pydantic_ai.TextPart(step)
        return pydantic_ai.ModelResponse([part])

    async def _stream(self, messages, info):
        if isinstance(step := self._decide(messages, info), Call):
            yield {0: DeltaToolCall(step.name, json.dumps(step.arguments), tool_call_id=step.id)}
            return
        for piece in self.pieces(step):
            await asyncio.sleep(0)
            yield piece


class OpenAIApp(App):
    cancelled = LoopCancelled
    exhausted = agents.MaxTurnsExceeded

    def __init__(self, akasha, scope=lambda user: user, tool=weather, **options):
        super().__init__()
        self.runner = AkashaRunner(akasha, scope=lambda ctx: scope(ctx.context)) if akasha else agents.Runner
        self.model = testing.ScriptedModel()
        self.model.enqueue(testing.ModelStep.respond(self._respond))
        tools = [agents.function_tool(tool), *getattr(self.runner, "tools", AkashaRunner.tools)]
        self.agent = agents.Agent("assistant", model=self.model, tools=tools)
        self.options = options
        self.sessions = {}

    def run_sync(self, prompt, session, user):
        return self.runner.run_sync(self.agent, prompt, **self._options(session, user)).final_output

    async def run(self, prompt, session, user):
        return (await self.runner.run(self.agent, prompt, **self._options(session, user))).final_output

    async def stream(self, prompt, session, user):
        async for event in self.runner.run_streamed(
            self.agent, prompt, **self._options(session, user)
        ).stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield event.data.delta

    def _options(self, session, user):
        if session and (user, session) not in self.sessions:
            self.sessions[user, session] = agents.SQLiteSession(session)
        return {
            "context": user,
            "session": self.sessions.get((user, session)),
            "max_turns": 15,
        } | self.options

    def history(self):
        return str(asyncio.run(self.sessions[None, "chat"].get_items()))

    @staticmethod
    def compacting(akasha):
        async def compact(**request):
            return SimpleNamespace(output=[{"type": "compaction", "encrypted_content": "sealed"}], usage=None)

        app = OpenAIApp(akasha)
        app.sessions[None, "chat"] = agents.OpenAIResponsesCompactionSession(
            "chat",
            agents.SQLiteSession("chat"),
            client=SimpleNamespace(responses=SimpleNamespace(compact=compact)),
            compaction_mode="input",
            should_trigger_compaction=lambda _: len(app.requests) == 3,
        )
        return app

    def _respond(self, call):
        self.model.enqueue(testing.ModelStep.respond(self._respond))
        request = [
            ("tool", item["output"]) if "output" in item else (item.get("role"), str(item.get("content")))
            for item in call.input
        ]
        if isinstance(step := self.decide(request), Call):
            return [testing.function_call(step.name, step.arguments, call_id=step.id)]
        output = [testing.assistant_message(step, item_id=f"message-{next(_call_numbers)}")]
        return testing.ModelStep.stream(lambda _: self._deltas(step, output)) if call.streamed else output

    async def _deltas(self, text, output):
        for piece in self.pieces(text):
            await asyncio.sleep(0)
            yield ResponseTextDeltaEvent.model_construct(
                type="response.output_text.delta", delta=piece, output_index=0
            )
        response = Response.model_construct(id="response", output=output, status="completed")
        yield ResponseCompletedEvent.model_construct(type="response.completed", response=response)


class ScriptedChat(GenericFakeChatModel):
    script: Any

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        step = self._decide(messages)
        calls = [{"name": step.name, "args": step.arguments, "id": step.id}] if isinstance(step, Call) else []
        message = lc.AIMessage("" if calls else step, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, *arguments, **options):
        if isinstance(step := self._decide(messages), Call):
            call = {"name": step.name, "args": json.dumps(step.arguments), "id": step.id, "index": 0}
            yield ChatGenerationChunk(message=lc.AIMessageChunk("", tool_call_chunks=[call]))
            return
        for piece in self.script.pieces(step):
            yield ChatGenerationChunk(message=lc.AIMessageChunk(piece))

    def _decide(self, messages):
        return self.script.decide([(m.type.replace("human", "user"), str(m.text)) for m in messages])


class LangChainApp(App):
    cancelled = LoopCancelled
    exhausted = RecursionError

    def __init__(self, akasha, scope=lambda user: user, tool=weather, extras=()):
        super().__init__()
        ours = [AkashaMiddleware(akasha, scope=lambda runtime: scope(runtime.context))] if akasha else []
        model = ScriptedChat(messages=iter(()), script=self)
        self.forgetful = create_agent(model, [tool], middleware=[*ours, *extras])
        self.agent = create_agent(model, [tool], middleware=[*ours, *extras], checkpointer=InMemorySaver())

    def run_sync(self, prompt, session, user):
        return self._call("invoke", prompt, session, user)["messages"][-1].text

    async def run(self, prompt, session, user):
        return (await self._call("ainvoke", prompt, session, user))["messages"][-1].text

    async def stream(self, prompt, session, user):
        async for message, _ in self._call("astream", prompt, session, user, stream_mode="messages"):
            if isinstance(message, lc.AIMessageChunk):
                yield message.text

    def history(self):
        return str(self.agent.get_state({"configurable": {"thread_id": "chat"}}).values)

    @staticmethod
    def compacting(akasha):
        summarizer = FakeListChatModel(responses=[SUMMARY])
        folds = SummarizationMiddleware(summarizer, trigger=("messages", 7), keep=("messages", 1))
        return LangChainApp(akasha, extras=[folds, ModelRetryMiddleware()])

    def _call(self, method, prompt, session, user, **options):
        config = {"configurable": {"thread_id": session}, "recursion_limit": 30}
        start = getattr(self.agent if session else self.forgetful, method)
        return start({"messages": [("user", prompt)]}, config, context=user, **options)


APPS = {"pydantic-ai": PydanticApp, "openai-agents": OpenAIApp, "langchain": LangChainApp}
