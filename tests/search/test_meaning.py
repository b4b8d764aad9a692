"""Search by meaning. The tests of a real model run where AKASHA_TEST_MODEL names the folder of one."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from akasha_hookspecs import Embedder, hookimpl
from akasha_session import InvalidInput, Memory
from akasha_session.cli import main
from akasha_session.testing import StubHost
from support.embedding_server import embedding_server, vector_of
from support.logbook import START_MS, Logbook

pytest.importorskip("numpy")


@pytest.fixture
def server():
    with embedding_server() as server:
        yield server


@pytest.fixture
def memory(home, data_dir, server):
    Logbook(home, "order").exchange("ship parcel street", "Noted.")
    Logbook(home, "health").exchange("physician", "Booked.")
    with Memory(data_dir, home, embedder=server.embedder) as memory:
        yield memory


def sessions(result):
    return list(dict.fromkeys(hit.session for hit in result.hits))


def vector_count(data_dir):
    with closing(sqlite3.connect(data_dir / "index.db")) as db:
        return db.execute("SELECT count(*) FROM vectors").fetchone()[0]


def test_a_paraphrase_is_found_and_says_which_words_it_lacks(memory):
    assert memory.index().embedded == 4
    result = memory.search("delivery address")
    assert (sessions(result)[0], result.hits[0].missing) == ("order", ("delivery", "address"))
    assert result.hits[0].by_meaning and not memory.search("parcel address").hits[0].by_meaning
    assert result.notes() == ["Nothing has the whole query; some hits are only near it in meaning."]
    assert sessions(memory.search("doctor"))[0] == "health"


def test_the_choice_is_remembered_until_it_is_turned_off(memory, home, data_dir, server):
    memory.index()
    Logbook(home, "later").exchange("street street")
    with Memory(data_dir, home) as other:
        other.index()
        assert sessions(other.search("address"))[0] == "later"
    with Memory(data_dir, home, embedder="None") as other:
        other.index()
    server.texts.clear()
    assert (memory.search("address").hits, server.texts, vector_count(data_dir)) == ([], [], 0)


def test_the_choice_outlives_the_index(memory, home, data_dir):
    memory.index()
    memory.close()
    for path in data_dir.glob("index.db*"):
        path.unlink()
    with Memory(data_dir, home) as other:
        other.index()
        assert sessions(other.search("doctor"))[0] == "health"


def test_an_unreadable_choice_is_reported_and_can_be_made_anew(memory, home, data_dir):
    def run(*words):
        return CliRunner().invoke(main, [*words, "--data-dir", str(data_dir), "--home", str(home)])

    memory.index()
    (data_dir / "embedder.v1").write_text("local:model", "utf-16")
    searched = run("search", "anything")
    assert searched.exit_code == 0 and "there is no embedder" in searched.stderr
    assert run("index", "--embedder", "none").exit_code == 0
    assert "embedder" not in run("search", "anything").stderr


def test_another_model_makes_all_vectors_anew(memory, home, data_dir, server):
    memory.index()
    with Memory(data_dir, home, embedder=f"openai:other@{server.url}") as other:
        assert other.search("doctor").lexical_only
        assert other.index().embedded == vector_count(data_dir) == 4
    assert sessions(memory.search("doctor"))[0] == "health"


def test_only_redacted_messages_are_sent_the_newest_first(home, data_dir, server, monkeypatch):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    monkeypatch.setenv("OPENAI_API_KEY", "made-up\n")
    Logbook(home, "new", time=START_MS + 10**6).exchange(f"newer {secret}")
    with StubHost(data_dir) as host:
        host.clock.now = START_MS / 1000
        host.turn("older", "reply", reasoning="musing", tools=[("bash", {"command": "make"}, "bulk output")])
    with Memory(data_dir, home, embedder=server.embedder) as memory:
        memory.index()
        memory.search(f"about {secret}")
    sent = " | ".join(server.texts)
    assert sent.index("newer") < sent.index("older")
    assert [word for word in (secret, "musing", "bulk") if word in sent] == []
    assert server.authorization == "Bearer made-up"


def test_scopes_filters_and_forgetting_hold(data_dir, server):
    with StubHost(data_dir, embedder=server.embedder) as host:
        host.turn("physician", "Booked.", session="visit", scope="ann")
        host.turn("parcel", "Sent.", session="order", scope="bob")
        memory = host.akasha.memory
        memory.index()
        assert sessions(memory.scoped("ann").search("doctor")) == ["visit"]
        assert "visit" not in sessions(memory.scoped("bob").search("doctor"))
        assert "visit" not in sessions(memory.search("doctor", session="order"))
        memory.forget(scope="ann")
        assert "visit" not in sessions(memory.search("doctor"))
        assert vector_count(data_dir) == 2


def test_a_host_makes_vectors_in_the_background(data_dir, server):
    with StubHost(data_dir, embedder=server.embedder) as host:
        host.turn("physician", "Booked.")
        host.idle()
        deadline = time.monotonic() + 60
        while not host.akasha.memory.search("doctor").hits and time.monotonic() < deadline:
            time.sleep(0.02)
        assert sessions(host.akasha.memory.search("doctor")) == ["stub"]


def test_while_the_embedder_is_down_search_is_lexical_and_says_so(memory, home, data_dir, server):
    server.is_down = True
    assert "503" in memory.index().warnings[0]
    result = memory.search("physician")
    assert (sessions(result), "503" in result.lexical_only) == (["health"], True)
    assert "words alone" in result.notes()[0]

    server.is_down = False
    with Memory(data_dir, home) as other:
        assert "4 messages" in other.search("physician").lexical_only
        other.index()
        assert other.search("doctor").lexical_only == ""


@pytest.mark.parametrize("query", ["SHIP-4412", "ship_parcel", "ParcelError: no street"])
def test_an_exact_name_or_error_comes_before_what_is_only_near(data_dir, server, query):
    with StubHost(data_dir, embedder=server.embedder) as host:
        for number in range(20):
            host.turn(f"ship parcel street {number}", "delivery address", session=f"near-{number}")
        host.turn(
            "go", "done", session="exact", tools=[("bash", {"command": "make"}, f"{'noise ' * 200} {query}")]
        )
        host.akasha.memory.index()
        assert host.akasha.memory.search(query).hits[0].session == "exact"


def test_a_single_word_in_tool_output_comes_before_its_synonym(data_dir, server):
    with StubHost(data_dir, embedder=server.embedder) as host:
        host.turn("delivery", "delivery", session="near")
        host.turn(
            "go", "done", session="exact", tools=[("bash", {"command": "make"}, "noise " * 900 + "ship")]
        )
        host.akasha.memory.index()
        assert sessions(host.akasha.memory.search("ship"))[:2] == ["exact", "near"]


class Toy(Embedder):
    name = "toy"

    def embed(self, texts, *, is_query):
        return [vector_of(text) for text in texts]


class ToyPlugin:
    @hookimpl
    def akasha_embedder(self):
        return Toy


def test_a_plugins_embedder_finds_the_nearest_among_thousands(home, data_dir):
    Logbook(home, "health").exchange("physician")
    log = Logbook(home, "rest")
    for number in range(1100):
        log.exchange(f"q{number}", f"a{number}")
    with Memory(data_dir, home, embedder="toy:any", plugins=[ToyPlugin()]) as memory:
        memory.index()
        assert sessions(memory.search("doctor"))[0] == "health"
        Logbook(home, "order").exchange("street")
        memory.index()
        assert sessions(memory.search("address"))[0] == "order"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("minilm", "local:MODEL"),
        ("cloud:x", "cloud"),
        ("local:./absent", "not there"),
        ("openai:x@http://me:pw@host", "password"),
    ],
)
def test_a_wrong_embedder_is_named(data_dir, name, cause):
    with pytest.raises(InvalidInput, match=cause):
        Memory(data_dir, embedder=name)


def test_the_commands(memory, home, data_dir, server):
    def run(*words):
        return CliRunner().invoke(main, [*words, "--data-dir", str(data_dir), "--home", str(home)]).output

    assert "4 messages got vectors" in run("index", "--embedder", server.embedder)
    assert "physician" in run("search", "doctor")


def test_without_an_embedder_none_of_its_libraries_is_loaded(home, data_dir):
    Logbook(home).exchange("heron")
    script = """if True:
        import sys
        from akasha_session import Memory
        with Memory(*sys.argv[1:]) as memory:
            memory.index()
            assert memory.search("heron").hits
        assert not {"numpy", "onnxruntime", "huggingface_hub", "urllib.request"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script, data_dir, home], check=True)


@pytest.mark.skipif(not os.environ.get("AKASHA_TEST_MODEL"), reason="needs a sentence model in ONNX form")
def test_a_real_model_finds_paraphrases(home, data_dir):
    said = {
        "order": "Please ship it to 14 Harbour Road, Leith.",
        "diet": "I can't eat peanuts, they make my throat swell.",
        "deploy": "The release went out after we rolled back the migration. " * 40,
    }
    for session, text in said.items():
        Logbook(home, session).exchange(text, "Noted.")
    with Memory(data_dir, home, embedder=f"local:{os.environ['AKASHA_TEST_MODEL']}") as memory:
        assert memory.index().warnings == []
        assert sessions(memory.search("delivery address"))[0] == "order"
        assert sessions(memory.search("food allergy"))[0] == "diet"
        assert memory.search("volcanic geology").hits == []
