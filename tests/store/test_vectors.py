"""Search by meaning on every store, and among replicas that share its work."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from akasha_hookspecs import Embedder, hookimpl
from akasha_session import Memory
from support.embedding_server import embedding_server, vector_of
from support.processes import eventually

pytest.importorskip("numpy")


@pytest.fixture
def server():
    with embedding_server() as server:
        yield server


@pytest.fixture
def tell(tmp_path):
    def tell(memory, scope, texts):
        whose = {"type": "prompt", "scope": scope, "time": "2026-01-01"}
        lines = (json.dumps(whose | {"session": text, "text": text}) for text in texts)
        (file := tmp_path / "told.jsonl").write_text("\n".join(lines))
        memory.import_file(file)

    return tell


def found(memory, scope, query):
    return [hit.session for hit in memory.scoped(scope).search(query).hits]


def count(cluster, url, table):
    return cluster.sql(f"SELECT count(*) FROM {url.rpartition('=')[2]}.{table}")[0][0]


@pytest.mark.parametrize("compared", [2, 2000], ids=["by signs", "exactly"])
def test_a_paraphrase_is_found_in_its_own_scope_until_it_is_forgotten(
    store, data_dir, server, tell, monkeypatch, compared
):
    monkeypatch.setattr("akasha_session.search.meaning._COMPARED", compared)
    with (
        Memory(data_dir, store=store, embedder=server.embedder) as one,
        Memory(data_dir, store=store) as other,
    ):
        tell(one, "ann", ["parcel street", "heron", "walrus", "otter"])
        tell(one, "bob", ["ship street"])
        assert one.index().embedded == 5
        assert found(other, "ann", "delivery address")[0] == "parcel street"
        assert found(other, "bob", "delivery address") == ["ship street"]
        tell(one, "ann", ["physician"])
        one.index()
        assert found(other, "ann", "doctor")[0] == "physician"
        one.forget("physician")
        assert "physician" not in found(other, "ann", "doctor")


def test_replicas_embed_each_message_once(cluster, url, server, tell):
    texts = [f"message {number}" for number in range(200)]
    with ExitStack() as stack, ThreadPoolExecutor(3) as threads:
        tell(plain := stack.enter_context(Memory(store=url)), "ann", texts)
        plain.index()
        replicas = [stack.enter_context(Memory(store=url, embedder=server.embedder)) for _ in range(3)]
        list(threads.map(lambda replica: replica.index(seconds=60), replicas))
        eventually(lambda: count(cluster, url, "vectors") == len(texts))
    assert sorted(server.texts) == sorted(texts)


def test_what_a_stuck_replica_claimed_is_finished_or_erased_without_it(cluster, url, tell):
    began, go_on = threading.Event(), threading.Event()

    class Slow(Embedder):
        name = "slow"

        def embed(self, texts, *, is_query):
            if not began.is_set():
                began.set()
                go_on.wait(60)
            return list(map(vector_of, texts))

    class Plugin:
        @hookimpl
        def akasha_embedder(self):
            return Slow

    options = {"store": url, "embedder": "slow:toy", "plugins": [Plugin()]}
    with Memory(**options) as stuck, Memory(**options) as other:
        tell(stuck, "ann", ["heron", "secret"])
        stuck.index(seconds=60)
        assert began.wait(60)
        other.forget("secret")
        assert other.index().embedded == 1
        go_on.set()
    assert (count(cluster, url, "vectors"), count(cluster, url, "unembedded")) == (1, 0)
