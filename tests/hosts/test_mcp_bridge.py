import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from queue import SimpleQueue

import pytest
from hypothesis import given
from hypothesis import strategies as st

from akasha_session.errors import InvalidInput
from akasha_session.hosts.mcp_bridge import BridgeError, McpBridge, render_text, tool_name
from support import odd_mcp_server
from support.mcp_calls import CALLS, write_session
from support.processes import is_running, posix_only


@pytest.fixture
def odd(tmp_path):
    """Bridge to a misbehaving server, and check afterwards that it is gone."""
    pid = tmp_path / "pid"

    def start(*register, on_start="", **settings):
        args = ["-I", odd_mcp_server.__file__, str(pid), on_start]
        return McpBridge(*register, server="odd", command=sys.executable, args=args, **settings)

    yield start
    assert not is_running(int(pid.read_text()))


def test_names_that_must_change_end_in_a_hash():
    assert tool_name("akasha", "search") == "mcp__akasha__search"
    assert tool_name("akasha", "session.recall") == "mcp__akasha__session_recall_af4d274452fe"
    assert tool_name("s", "t" * 56) == "mcp__s__" + "t" * 56
    assert (
        tool_name("s", "t" * 57)
        == f"mcp__s__{'t' * 43}_{sha256(b's' + bytes(1) + b't' * 57).hexdigest()[:12]}"
    )


@given(st.text(max_size=70), st.text(max_size=70))
def test_every_name_is_one_that_a_model_may_use(server, tool):
    name = tool_name(server, tool)
    assert len(name) <= 64
    assert name.isascii()
    assert name.replace("_", "").replace("-", "").isalnum()


def test_our_tools_are_registered_called_and_unregistered(tmp_path, monkeypatch):
    write_session(tmp_path)
    monkeypatch.setenv("DSH_HOME", str(tmp_path))
    host = {}

    def register(tool):
        host[tool.name] = tool
        return lambda: host.pop(tool.name)

    with McpBridge(register, args=["--tools", "all"], fail_on_startup=True, startup_timeout=120):
        assert list(host) == [f"mcp__akasha__{name}" for name in CALLS]
        check = host["mcp__akasha__check"]
        while "incomplete" in render_text(check.call()):
            pass
        for name, (arguments, expected) in CALLS.items():
            assert expected in render_text(host[f"mcp__akasha__{name}"].call(arguments))
        assert list(asyncio.run(check.acall())) == ["content"]
        with pytest.raises(BridgeError, match="search needs query"):
            host["mcp__akasha__search"].call({})
    assert host == {}
    with pytest.raises(BridgeError, match="is closed"):
        check.call()


@posix_only
def test_results_errors_and_noise(odd, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "private")
    with odd(env={"GIVEN": "yes"}) as bridge:
        tools = bridge.tools
        assert len(tools) == 8
        media = tools["mcp__odd__media"].call()
        assert (render_text(media), media["structuredContent"]) == ("Look:\n[image]", {"a": None})
        assert render_text(tools[tool_name("odd", "odd.name")].call()) == "odd.name"
        with pytest.raises(BridgeError, match=r"^It broke\.$"):
            tools["mcp__odd__fail"].call()
        with pytest.raises(BridgeError, match="surrogate"):
            tools["mcp__odd__media"].call({"text": "\ud83d"})
        assert render_text(tools["mcp__odd__noise"].call()) == "noise"
        environment = json.loads(render_text(tools["mcp__odd__environment"].call()))
        assert (environment["GIVEN"], "SOME_API_KEY" in environment) == ("yes", False)


@posix_only
def test_the_host_follows_a_changed_list_and_gets_each_tools_hints(odd):
    host, registered = {}, SimpleQueue()

    def register(tool):
        host[tool.name.removeprefix("mcp__odd__")] = tool
        registered.put(tool.name)
        return lambda: host.pop(tool.name.removeprefix("mcp__odd__"))

    with odd(register):
        kept = host["change"]
        assert (host["media"].annotations, kept.annotations) == ({"readOnlyHint": True}, {})
        kept.call()
        while registered.get(timeout=60) != "mcp__odd__new":
            pass
        assert "fail" not in host and host["change"] is kept
        assert host["media"].annotations == {"destructiveHint": True}
        assert render_text(host["new"].call()) == "new"
    assert host == {}


@posix_only
def test_a_call_times_out(odd):
    with odd(call_timeout=0.2) as bridge, pytest.raises(BridgeError, match=r"hang .* timed out after 0\.2 s"):
        bridge.tools["mcp__odd__hang"].call()


@posix_only
def test_closing_ends_a_call_under_way(odd):
    with ThreadPoolExecutor() as threads:
        with odd() as bridge:
            call = threads.submit(bridge.tools["mcp__odd__hang"].call)
            with pytest.raises(TimeoutError):
                call.result(0.2)
        assert isinstance(call.exception(60), BridgeError)


@posix_only
def test_a_dead_server_fails_that_call_and_the_next(odd):
    with odd() as bridge:
        for name in ("die", "media"):
            with pytest.raises(BridgeError, match="it has exited"):
                bridge.tools[f"mcp__odd__{name}"].call()


@posix_only
@pytest.mark.parametrize(
    ("on_start", "timeout", "cause"),
    [("die", 60, "has exited"), ("hang", 1, "timed out"), ("endless", 60, "more than 100 pages")],
)
def test_a_server_that_does_not_start_leaves_no_tools(odd, on_start, timeout, cause):
    bridge = odd(on_start=on_start, startup_timeout=timeout)
    assert bridge.tools == {}
    assert cause in str(bridge.error)


@posix_only
def test_a_host_that_refuses_a_tool_leaves_nothing_behind(odd):
    host = []

    def register(tool):
        if host:
            raise ValueError("full")
        host.append(tool)
        return host.clear

    with pytest.raises(ValueError, match="full"):
        odd(register)
    assert host == []


def test_wrong_settings_are_named(tmp_path):
    with pytest.raises(BridgeError, match=r"cannot start the MCP server 'akasha' \(.*absent\)"):
        McpBridge(command=str(tmp_path / "absent"), fail_on_startup=True)
    with pytest.raises(InvalidInput, match="call_timeout"):
        McpBridge(call_timeout=0)
    with pytest.raises(InvalidInput, match="args must be a list"):
        McpBridge(args="--scope alice")
