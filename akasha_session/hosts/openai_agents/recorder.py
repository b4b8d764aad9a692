"""Record one run of the OpenAI Agents SDK through its hooks."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, cast

from agents import (
    Agent,
    FunctionTool,
    ItemHelpers,
    Model,
    ModelProvider,
    ModelResponse,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    RunItem,
    RunResult,
    RunResultStreaming,
    RunState,
    Tool,
    ToolApprovalItem,
    ToolCallOutputItem,
)
from agents.run import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from akasha_session._recent import Recent
from akasha_session.hosts import openai_items
from akasha_session.hosts.adapter import (
    Adapter,
    NewInput,
    Outcome,
    calling_run,
    setting,
    token_counts,
)
from akasha_session.hosts.conversation import Conversation, Run
from akasha_session.hosts.openai_agents.model import ModelProxy, Requests, WatchedProvider
from akasha_session.hosts.openai_items import as_item

_SERVER_HISTORY_OPTIONS = ("conversation_id", "previous_response_id", "auto_previous_response_id")
_PAUSED_IN = "_akasha_session"

current_recorder: ContextVar["Recorder | None"] = ContextVar("akasha_recorder", default=None)
#: The session of each paused run, by its scope and the calls that it waits on.
_paused: Recent[tuple[str, str], str | None] = Recent(lambda: None)


class Recorder(RunHooks[Any]):
    """Record one run, beside the app's own hooks. What a guardrail may yet block is held until it passes."""

    def __init__(self, adapter: Adapter, input: Any, options: dict[str, Any]) -> None:
        config = options.get("run_config") or {}
        self._their_config = RunConfig(**config) if isinstance(config, dict) else config
        self._their_hooks = options.get("hooks") or RunHooks()
        self._config = copy.copy(self._their_config)
        self.options: dict[str, Any] = options | {"hooks": self, "run_config": self._config}
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(Recorder):
                setattr(self, name, getattr(self._their_hooks, name))

        self._adapter, self._caller = adapter, calling_run.get()
        self._requests: Requests | None = None
        self._awaited = input.get_interruptions() if isinstance(input, RunState) else []
        self._paused_in: str | None = getattr(input, _PAUSED_IN, None)
        self._rejected: set[str] = set()
        self._calls = openai_items.calls(as_item(item.raw_item) for item in self._awaited)
        self._outcomes: dict[str, Outcome] = {}  # as the tools gave them, for those that a handoff hides
        self._unfiltered: NewInput | None = None
        self._held: list[Callable[[], None]] = []
        self._pending_guardrails = 0  # of the input, if any of them runs beside the model
        self._holds_answer = False  # for an output guardrail
        self._input, self._is_first = input, not isinstance(input, RunState)
        self._checks_output = self._was_handed_over = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        with (
            setting(current_recorder, self),
            setting(calling_run, lambda: self._requests.run if self._requests else None),
        ):
            yield

    def run_for(self, context: RunContextWrapper[Any]) -> Run:
        return self._requests_for(context).run

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        await self._their_hooks.on_agent_start(context, agent)
        self._watch_model_of(agent, self._requests_for(context))

    async def on_handoff(self, context: Any, from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        self._was_handed_over = True
        await self._their_hooks.on_handoff(context, from_agent, to_agent)

    async def on_llm_start(
        self, context: Any, agent: Agent[Any], system_prompt: Any, input_items: Any
    ) -> None:
        await self._their_hooks.on_llm_start(context, agent, system_prompt, input_items)
        run, config = self.run_for(context), self._config
        with run.guard:
            self._release()
            guardrails = [*agent.input_guardrails, *(config.input_guardrails or ())] if self._is_first else []
            self._pending_guardrails = (
                len(guardrails) if any(each.run_in_parallel for each in guardrails) else 0
            )
            self._checks_output = bool(agent.output_guardrails or config.output_guardrails)
            run.keeps_unfinished = not (self._pending_guardrails or self._checks_output)
            self._held += [
                partial(self._new_input(input_items).record, run, self._calls),
                partial(openai_items.notice_compaction, run, input_items),
            ]
            self._is_first = False
            if not self._pending_guardrails:
                self._release()

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        await self._their_hooks.on_llm_end(context, agent, response)
        requests = self._requests_for(context)
        with requests.run.guard:
            items = [as_item(item) for item in response.output]
            self._calls = openai_items.calls(items)
            self._held.append(partial(_record_reply, requests.run, items, response))
            is_answer = self._calls.keys() <= openai_items.results(items).keys()
            self._holds_answer = self._checks_output and is_answer
            if not (self._pending_guardrails or self._holds_answer):
                self._release()
                _announce_calls(requests, context, agent, response)

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Tool) -> None:
        if isinstance(context, ToolContext):
            context.run_config = self._their_config  # an agent that runs as this tool inherits it
        self.run_for(context)
        await self._their_hooks.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Tool, result: object) -> None:
        if isinstance(context, ToolContext):
            with self.run_for(context).guard:
                self._calls.setdefault(context.tool_call_id, (context.tool_name, context.tool_arguments))
                self._outcomes[context.tool_call_id] = openai_items.outcome({"output": result})
        await self._their_hooks.on_tool_end(context, agent, tool, result)

    def end(self, result: RunResult | RunResultStreaming | None, error: BaseException | None = None) -> None:
        """End the turn, with the results that no request followed. This writes to the disk."""
        if not (self._requests and (run := self._requests.run).is_open):
            return
        details = result or getattr(error, "run_data", None)
        paused = result if result and result.interruptions and not error else None
        with run.guard:
            verdicts = getattr(details, "input_guardrail_results", ())
            passed = sum(not verdict.output.tripwire_triggered for verdict in verdicts)
            if not error or passed >= self._pending_guardrails:
                if error and self._holds_answer:
                    self._held.pop()
                self._release()
                kept = openai_items.results(_outputs(getattr(details, "new_items", ())))
                outcomes = {} if isinstance(error, OutputGuardrailTripwireTriggered) else self._outcomes
                NewInput(results=outcomes | kept).record(run, self._calls)
            if paused:
                _remember_pause(run.conversation, paused)
        run.end(error, reason="paused" if paused else "")

    def _requests_for(self, context: RunContextWrapper[Any]) -> Requests:
        """Begin the turn only now, because a resumed run brings its own context."""
        if not self._requests:
            session = self.options.get("session")
            own_id = self.options.get("conversation_id") if session is None else session.session_id
            with setting(calling_run, self._caller):
                conversation = self._adapter.conversation(context, own_id)
                paused_in = self._paused_in or _recall_pause(conversation.scope, self._awaited)
                if paused_in and not own_id:
                    conversation = self._adapter.conversation(context, paused_in)
            on_server = any(map(self.options.get, _SERVER_HISTORY_OPTIONS))
            self._requests = Requests(conversation.turn(), provider_keeps_history=on_server)
            with self._requests.run.guard:
                verdict = context.is_tool_approved
                self._rejected = {id for id, (name, _) in self._calls.items() if verdict(name, id) is False}
        return self._requests

    def _watch_model_of(self, agent: Agent[Any], requests: Requests) -> None:
        """Put ourselves in the run's configuration. Until now, resumed tools may have been inheriting it."""
        theirs, config = self._their_config, self._config

        def find() -> Model:  # each time anew, since a hook may change an agent's model
            chosen = theirs.model or agent.model
            return chosen if isinstance(chosen, Model) else theirs.model_provider.get_model(chosen)

        # A model that is chosen by name must stay so: the name decides its default settings.
        is_given = isinstance(theirs.model or agent.model, Model)
        config.model = cast(Model, ModelProxy(find, requests)) if is_given else theirs.model
        config.model_provider = cast(ModelProvider, WatchedProvider(theirs.model_provider, requests))
        if theirs.call_model_input_filter:
            config.call_model_input_filter = partial(
                self._filter, theirs.call_model_input_filter, requests.run
            )

    async def _filter(self, theirs: Callable[..., Any], run: Run, data: CallModelData[Any]) -> ModelInputData:
        with run.guard:
            self._unfiltered = openai_items.new_input(data.model_data.input)
        filtered = theirs(data)
        return cast(ModelInputData, await filtered if inspect.isawaitable(filtered) else filtered)

    def _new_input(self, sent_items: Sequence[openai_items.Item]) -> NewInput:
        sent = openai_items.new_input(sent_items)
        new = self._unfiltered or sent
        if self._is_first:  # before these may stand prompts that a guardrail stopped, and the session kept
            given = ItemHelpers.input_to_new_input_list(self._input)
            new = NewInput(openai_items.new_input(given).prompts, new.results)
        # A handoff's filter may bring earlier prompts to the end, or write some of its own.
        new = NewInput([] if self._was_handed_over else new.prompts, self._outcomes | new.results)
        new = new.as_sent(sent) if self._unfiltered or self._is_first else new
        for call_id in self._rejected & new.results.keys():
            new.results[call_id] = new.results[call_id]._replace(is_error=True)
        self._was_handed_over, self._outcomes, self._rejected = False, {}, set()
        return new

    def _release(self) -> None:
        held, self._held, self._holds_answer = self._held, [], False
        for record in held:
            record()


def _outputs(items: Iterable[RunItem]) -> list[openai_items.Item]:
    return [as_item(item.to_input_item()) for item in items if isinstance(item, ToolCallOutputItem)]


def _record_reply(run: Run, items: Sequence[openai_items.Item], response: ModelResponse) -> None:
    usage, details = response.usage, response.usage.input_tokens_details
    cached = details.cached_tokens, getattr(details, "cache_write_tokens", 0)
    run.reply(*openai_items.words(items), **token_counts(usage.input_tokens, usage.output_tokens, *cached))
    NewInput(results=openai_items.results(items)).record(run, openai_items.calls(items))
    openai_items.notice_compaction(run, items)


def _announce_calls(requests: Requests, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
    """Record the calls that will run at once, and reject those that are refused."""
    at_once = {
        tool.name for tool in requests.tools if isinstance(tool, FunctionTool) and not tool.needs_approval
    }
    for call in response.output:
        if call.type == "function_call" and call.name in at_once:
            refusal = requests.run.tool_call(call.call_id, call.name, call.arguments)
            if refusal is not None:
                context.reject_tool(ToolApprovalItem(agent, call), rejection_message=refusal)


def _remember_pause(conversation: Conversation, result: RunResult | RunResultStreaming) -> None:
    """Let a run that has no session id resume in the same session."""
    to_state = result.to_state

    def to_marked_state() -> RunState[Any]:
        state = to_state()
        setattr(state, _PAUSED_IN, conversation.id)
        return state

    result.to_state = to_marked_state  # type: ignore[method-assign]
    for item in result.interruptions:
        _paused.put((conversation.scope, _fingerprint(item)), conversation.id)


def _recall_pause(scope: str, awaited: Sequence[ToolApprovalItem]) -> str | None:
    # A state that was saved and loaded has lost its mark. Only within a scope is a likeness enough.
    return next(filter(None, (_paused.get((scope, _fingerprint(item))) for item in awaited)), None)


def _fingerprint(item: ToolApprovalItem) -> str:
    return f"{item.call_id} {hash((item.name, item.arguments))}"
