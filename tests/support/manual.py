"""Run an example from the manual, with what it takes for granted: a `model`, and a host that needs no key."""

import os
import runpy
import sys
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path

from support.model_server import serving_model

_LOOPBACK = ("127.0.0.1", "::1", "localhost", None)


def run(script):
    os.environ.update(
        PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1", LANGSMITH_TRACING_V2="false"
    )
    sys.addaudithook(_stay_on_this_machine)
    code = Path(script).read_text(encoding="utf-8")
    with ExitStack() as stack:
        if "deepseek_harness" in code:
            _script_dsh(stack)
        if "hosts.clients" in code:
            url = stack.enter_context(serving_model()).url
            for library in "OPENAI", "ANTHROPIC":
                os.environ.update({f"{library}_BASE_URL": url, f"{library}_API_KEY": "none"})
        runpy.run_path(script, {"model": _model_for(code)}, "__main__")


def _stay_on_this_machine(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in _LOOPBACK:
        raise RuntimeError(f"an example tried to reach {arguments[0]}")


def _model_for(code):
    if "pydantic_ai" in code:
        from pydantic_ai.models.test import TestModel

        return TestModel(call_tools=[], custom_output_text="Noted.")
    if "openai_agents" in code:
        from agents import set_tracing_disabled
        from agents.testing import ScriptedModel, assistant_message

        set_tracing_disabled(True)
        return ScriptedModel([[assistant_message("Noted.")] for _ in range(9)])
    if "langchain" in code:
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel

        class Chat(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

        return Chat(messages=repeat("Noted."))
    return None


def _script_dsh(stack):
    import deepseek_harness

    from support.real_dsh import ScriptedModel, offline_dsh

    model, real = stack.enter_context(ScriptedModel()), deepseek_harness.DeepSeekHarness

    def offline(dsh_home, **options):
        deepseek_harness.DeepSeekHarness = real
        return offline_dsh(Path(dsh_home).resolve(), model, **options)

    deepseek_harness.DeepSeekHarness = offline
