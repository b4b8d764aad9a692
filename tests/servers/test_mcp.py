import asyncio
import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from akasha_session.tools import TOOLS
from support.logbook import Logbook
from support.mcp_calls import CALLS, write_session
from support.processes import needs_dsh, python_command
from support.real_dsh import ScriptedModel, Step, offline_dsh

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture
def arguments(home, data_dir):
    write_session(home)
    return ["-m", "akasha_session", "mcp", "--home", str(home), "--data-dir", str(data_dir)]


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


def converse(arguments, *lines):
    """Send every line at once, close stdin, and return the answers."""
    lines = [
        request(0, "initialize", **HELLO),
        b'{"jsonrpc":"2.0","method":"notifications/initialized"}',
        *lines,
    ]
    done = subprocess.run(
        [sys.executable, *arguments], input=b"\r\n".join(lines), capture_output=True, timeout=120
    )
    assert done.returncode == 0
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_calls_every_tool(home, arguments, mode):
    async def talk():
        async with Client(StdioServerParameters(command=sys.executable, args=arguments), mode=mode) as client:
            listed = (await client.list_tools()).tools
            assert [(tool.name, tool.description, tool.input_schema) for tool in listed] == list(TOOLS)
            while "incomplete" in (await client.call_tool("check")).content[0].text:
                pass
            for name, (values, expected) in CALLS.items():
                result = await client.call_tool(name, values)
                assert not result.is_error
                assert expected in result.content[0].text
            refusal = await client.call_tool("read", {"seq": "soon"})
            assert (refusal.is_error, refusal.content[0].text) == (
                True,
                "seq must be a whole number, not 'soon'",
            )
            Logbook(home, "fresh").exchange("A walrus came by")
            assert "session fresh" in (await client.call_tool("search", {"query": "walrus"})).content[0].text

    asyncio.run(talk())


def test_malformed_lines_get_errors_and_the_server_goes_on(arguments):
    search = request(2, "tools/call", name="search", arguments={"query": "UTC"})
    answers = converse(arguments, b"{oops", b"", b"\xff\xfe", b'{"jsonrpc":"2.0","id":1,"method":7}', search)
    errors = sorted((answer["error"]["code"], answer["id"] or 0) for answer in answers if "error" in answer)
    assert errors == [(-32700, 0), (-32700, 0), (-32600, 1)]
    assert (answers[-1]["id"], answers[-1]["result"]["isError"]) == (2, False)


def test_a_scope_hides_the_dsh_home(arguments):
    tail = request(1, "tools/call", name="tail", arguments={"session": "tides"})
    result = converse([*arguments, "--scope", "alice"], tail)[-1]["result"]
    assert result["isError"]
    assert result["content"][0]["text"].startswith("no session has an id")


def test_a_call_that_names_its_session_is_answered_for_that_one(home, arguments):
    Logbook(home, "later", time=2 * 10**12).exchange("A walrus came by")
    tail = request(1, "tools/call", name="tail", _meta={"threadId": "tides"})
    assert "Store UTC." in converse(arguments, tail)[-1]["result"]["content"][0]["text"]


def test_a_handshake_alone_touches_no_index(data_dir, arguments):
    hello = converse(arguments)[0]["result"]
    assert hello["serverInfo"]["name"] == "akasha"
    assert "earlier sessions" in hello["instructions"]
    assert not data_dir.exists()


@pytest.mark.parametrize(("command", "library"), [("mcp", "mcp"), ("serve", "uvicorn")])
def test_a_missing_extra_is_named(command, library):
    script = f"import sys; sys.modules['{library}'] = None; from akasha_session.cli import main; main()"
    done = subprocess.run(python_command(script, command), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    assert 'install "akasha-session[serve]"' in done.stderr
    assert "Traceback" not in done.stderr


@needs_dsh
def test_the_real_host_finds_an_earlier_session(tmp_path, arguments):
    config = {"transport": "stdio", "serverName": "akasha", "command": sys.executable, "args": arguments}
    row = {"id": "akasha-mcp", "name": "@deepseek-ai/dsh-mcp-client", "config": config}
    patch = tmp_path / "patch.json"
    patch.write_text(json.dumps([{"insert": [row]}]))
    with ScriptedModel() as model, offline_dsh(tmp_path / "dsh", model, patches=[patch]) as dsh:
        model.script(*[Step(tool="mcp__akasha__search", arguments={"query": "UTC"})] * 2)
        dsh.run("Which zone did we choose?", session_id="s1")
        assert "Store UTC" in model.requests[-1].text
