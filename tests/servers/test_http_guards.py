"""What the server refuses, how it starts, and the app inside a host's own server."""

import json
import os
import socket
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.serving import INTERVAL, ROUTE, mounted, serve_command, serving

STATUS = f"{ROUTE}?op=status"
ODD_NAMES = ["\ud83d", "\udc00\ud83d", "a\0b", "a+b &c=%41#", " a ", " "]
OPS = """status sessions session surface recall search transcript text tree scan family pulse choices activity
    loops changes"""
PARAMETERS = """session scope parent q project source file tool outcome segment since until turn from to node
    limit offset ordinal"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, data = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("data")
    Logbook(home).exchange("High water is at noon.")
    Logbook(home, "timeless", time=2**62).exchange("Low water is never.")
    with StubHost(data) as host:
        for name in ODD_NAMES:
            host.turn(user="An odd name", text="Noted.", session=name, scope=name)
    with serving(data, home) as client:
        yield client
    assert client.token not in client.output
    assert "Traceback" not in client.output


def refused(reply):
    assert reply.json["ok"] is False
    return reply.status, reply.json["error"]


@pytest.mark.parametrize("authorization", [None, "", "Bearer ", "Bearer wrong", "Bearer é", "Basic {}", "{}"])
def test_the_route_needs_the_token(server, authorization):
    reply = server.request(STATUS, Authorization=authorization and authorization.format(server.token))
    assert (refused(reply)[0], reply.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("path", [STATUS, "/", "/static/app.js"])
@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Host", "example.com"),
        ("Host", "localhost.example.com:80"),
        ("Host", "127.0.0.1:80@example.com"),
        ("Origin", "https://example.com"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
    ],
)
def test_a_foreign_host_or_origin_is_refused_despite_the_token(server, path, header, value):
    assert refused(server.request(path, **{header: value})) == (403, f"the {header} {value!r} is foreign")


@pytest.mark.parametrize("host", ["LOCALHOST:9000", "[::1]:9000", "127.0.0.1"])
def test_a_forwarded_port_works(server, host):
    assert server.request(STATUS, Host=host, Origin=f"http://{host}").status == 200


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("", "op must be"),
        ("op=dance", "'dance'"),
        ("op=sessions&limit=ten", "limit"),
        ("op=sessions&offset=-1", "offset"),
        ("op=sessions&offset=" + "9" * 40, "offset"),
        ("op=sessions&archived=perhaps", "archived"),
        ("op=session", "session is required"),
        ("op=session&session=s1&turn=two", "'two'"),
        ("op=session&session=s1&turn=4-2", "'4-2'"),
        ("op=session&session=s1&fields=all", "'all'"),
        ("op=surface&session=nobody", "'nobody'"),
        ("op=search&q=+", "q is required"),
        ("op=search&q=noon&since=soon", "'soon'"),
        ("op=search&q=noon&segment=poem", "'poem'"),
        ("op=tree&session=s1&node=9.9", "9.9"),
        ("op=loops&since=soon", "'soon'"),
        ("op=search&q=%ff", "not UTF-8"),
        ("op=text&session=s1&turn=1&ordinal=7", "no segment 7"),
    ],
)
def test_a_bad_parameter_is_named(server, query, cause):
    status, error = refused(server.request(f"{ROUTE}?{query}"))
    assert status == 400
    assert cause in error


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", f"{ROUTE}?op=sync", None, 405),
        ("POST", STATUS, None, 405),
        ("DELETE", STATUS, None, 405),
        ("POST", ROUTE, "{", 400),
        ("POST", ROUTE, "[]", 400),
        ("POST", ROUTE, b"\xff", 400),
        ("POST", ROUTE, " " * 70_000, 413),
        ("GET", "/static/../sync.py", None, 404),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_bad_request_gets_json(server, method, path, body, status):
    assert refused(server.request(path, method, body))[0] == status


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_any_id_and_scope_come_back_as_they_are(server, name):
    session = server.op("session", session=name, scope=name)["session"]
    assert (session["session_id"], session["scope"]) == (name, name)


@settings(max_examples=300)
@given(
    op=st.sampled_from(OPS.split()),
    parameters=st.dictionaries(
        st.sampled_from(PARAMETERS.split()),
        st.sampled_from(
            [*ODD_NAMES, "s1", "timeless", "0", "1", "9" * 15, "1.1", "0001-01-01", "9999-12-31"]
        ),
        max_size=3,
    ),
)
def test_no_request_ends_in_a_traceback(server, op, parameters):
    query = urlencode(
        {"op": op, "wait": False, "q": "water", "file": "tides.py" * (op == "changes"), **parameters},
        errors="surrogatepass",
    )
    reply = server.request(f"{ROUTE}?{query}")
    assert reply.status in (200, 400), reply.json


def test_the_page_may_load_nothing_from_elsewhere(server):
    reply = server.request(f"/?token={server.token}", Authorization=None)
    assert (reply.status, reply.headers["Referrer-Policy"]) == (200, "no-referrer")
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")


def test_an_answer_from_an_incomplete_index_says_so(tmp_path):
    Logbook(tmp_path).exchange("High water is at noon.")
    with Memory(tmp_path / "data", tmp_path) as memory:
        memory.totals()
        with closing(sqlite3.connect(tmp_path / "data" / "index.db")) as writer:
            writer.execute("BEGIN IMMEDIATE")
            with mounted(memory) as server:
                reply = server.op("search", q="noon")
                assert (reply["complete"], reply["hits"]) == (False, [])
                assert "not complete" in refused(server.request(f"{ROUTE}?op=recall&session=s1"))[1]
                writer.rollback()
                reply = server.op("search", q="noon")
                assert (reply["complete"], len(reply["hits"])) == (True, 1)


def test_a_mounted_app_keeps_to_its_scope_and_its_hosts(tmp_path):
    with StubHost(tmp_path) as host:
        for scope in ("ann", "bob"):
            host.turn(user=f"The code of {scope}", text="Noted.", scope=scope)
    with (
        Memory(tmp_path, read_dsh=False) as memory,
        mounted(memory.scoped("ann"), hosts=["127.0.0.1"]) as server,
    ):
        assert [hit["snippet"] for hit in server.op("search", q="code")["hits"]] == ["The code of ann"]
        assert refused(server.request(f"{ROUTE}?op=sessions&scope=bob"))[0] == 400
        assert server.request(STATUS, Host="localhost").status == 403


def test_a_scoped_server_names_no_log_of_another_scope(tmp_path):
    book = Logbook(tmp_path, "private")
    book.exchange("High water is at noon.")
    book.append_bytes(b"damage" * 10)
    book.exchange("And low water?")
    with Memory(tmp_path / "data", tmp_path) as memory, mounted(memory.scoped("ann")) as server:
        assert server.op("status")["lastResult"].keys() == {"ok", "time", "errors"}
        assert server.op("activity").items() >= {"sessions": 0, "rows": [], "folders": None}.items()


def test_an_empty_home_gets_next_steps_in_the_terminal(data_dir, home):
    with serving(data_dir, home) as server:
        server.op("status")
    assert str(home) in server.output
    assert "link claude-code" in server.output


def test_json_output_and_a_chosen_token(tmp_path):
    environment = os.environ | {"AKASHA_HTTP_TOKEN": "a-token-that-stays"}
    command = serve_command(tmp_path / "data", tmp_path, "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        line = process.stdout.readline()
        process.terminate()
    started = json.loads(line)
    assert started["url"] == f"http://127.0.0.1:{started['port']}/?token=a-token-that-stays"


def test_what_stops_the_start_is_named(tmp_path):
    def start(*options, **variables):
        command = serve_command(tmp_path / "data", tmp_path, *options)
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=120, env=os.environ | variables
        )
        return done.returncode, done.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        code, message = start("--port", port)
        assert (code, f"port {port}" in message) == (1, True)
    assert start(**{INTERVAL: "-5"}) == (2, f"Error: {INTERVAL} must be a whole number from 0 up, not '-5'\n")
    assert "16 or more" in start(AKASHA_HTTP_TOKEN="short")[1]
