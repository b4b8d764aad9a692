"""Measure the PostgreSQL store on a scratch cluster: bench_postgres.py [turn-end] [search] [service]"""

import json
import random
import statistics
import string
import sys
import time
from contextlib import ExitStack
from itertools import accumulate, product
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import psycopg

from akasha_session import Akasha
from akasha_session.names import hashed_name
from akasha_session.search.query import STOP_WORDS
from support.postgres import Cluster
from support.service import run_service

SETTINGS = {"shared_buffers": "2GB", "maintenance_work_mem": "512MB", "max_wal_size": "4GB"}
SESSIONS, TURNS = 250, 10  # of a tenant, and of a session: 5,000 segments
_IDS_A_TENANT = 1 << 14


class Talk:
    """Made-up talk whose words follow Zipf's law, with English's stop words as the commonest."""

    def __init__(self):
        self.pick = pick = random.Random(0)
        made_up = ("".join(pick.choices(string.ascii_lowercase, k=pick.randint(4, 9))) for _ in range(30_000))
        self._words = [*sorted(filter(str.isascii, STOP_WORDS), key=lambda word: (len(word), word)), *made_up]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def text(self, usual_words):
        count = 1 + int(usual_words * self.pick.lognormvariate(0, 0.7))
        return " ".join(self.pick.choices(self._words, cum_weights=self._weights, k=count))

    def query(self, texts):
        """Take one to three telling words of a text, or up to twelve words in a row as a question."""
        telling = []
        while len(telling) < 3:
            words = self.pick.choice(texts).split()
            telling = [word for word in words if word not in STOP_WORDS]
        if self.pick.random() < 0.5:
            return " ".join(self.pick.sample(telling, self.pick.randint(1, 3)))
        return " ".join(words[max(0, words.index(telling[0]) - 2) :][: self.pick.randint(4, 12)])


def timed(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def summary(times):
    return {
        "p50_ms": round(statistics.median(times), 2),
        "p95_ms": round(statistics.quantiles(times, n=20)[-1], 2),
    }


def turn_end(cluster, turns=1000):
    """Time the end of a turn, which stores all of it, in turn with the commit of one small row."""
    talk, ours, bare = Talk(), [], []
    with (
        Akasha(store=cluster.url()) as akasha,
        psycopg.connect(cluster.plain_url(), autocommit=True) as plain,
    ):
        plain.execute("CREATE TABLE bare (id bigserial PRIMARY KEY, said text)")
        for number in range(turns):
            run = akasha.session(number % 20, scope=f"t{number % 20}").turn(talk.text(16))
            run.reply(talk.text(64))
            ours.append(timed(run.end))
            bare.append(timed(lambda: plain.execute("INSERT INTO bare (said) VALUES (%s)", ["hello"])))
    ratio = statistics.median(ours) / statistics.median(bare)
    return {"turn_end": summary(ours), "bare_commit": summary(bare), "ratio": round(ratio, 2)}


def write_tenant(akasha, talk):
    """Serve the tenant t0, and give what was said."""
    texts = []
    for session, _ in product(range(SESSIONS), range(TURNS)):
        texts += [talk.text(16), talk.text(64)]
        with akasha.session(f"s{session}", scope="t0").turn(texts[-2]) as run:
            run.reply(texts[-1])
    akasha.memory.index()
    return texts


def copy_tenant(cluster, schema, tenants):
    """Copy t0's index for more tenants, since serving them all would take many minutes.

    The rows lie as if all had talked at once: a tenant's are all over each table, two turns at a time.
    """
    copies = ", ".join(f"({n}, 't{n}', '{hashed_name(f't{n}')[:12]}')" for n in range(1, tenants))
    moved = {name: f"{name} + n * {_IDS_A_TENANT}" for name in ("key", "id", "text", "session", "owner")}
    changes = {
        "sessions": ("key", {"key": moved["key"], "scope": "name"}),
        "texts": ("id / 4", {"id": moved["id"], "owner": moved["owner"], "digest": "digest # n"}),
        "words": ("text / 4", {"text": moved["text"], "key": f"key - n * {_IDS_A_TENANT}", "scope": "tag"}),
        "segments": ("text / 4", {"text": moved["text"], "session": moved["session"]}),
        "entries": ("session, arrival / 4", {"session": moved["session"]}),
        "turns": ("session, turn / 2", {"session": moved["session"]}),
    }
    with psycopg.connect(cluster.plain_url(), autocommit=True) as db:
        db.execute(f"SET search_path = {schema}; SET work_mem = '256MB'")
        [(gin,)] = db.execute("SELECT pg_get_indexdef('words_by_lexeme'::regclass)")
        db.execute("DROP INDEX words_by_lexeme")
        for table, (order, changed) in changes.items():
            columns = [column.name for column in db.execute(f"SELECT * FROM {table} LIMIT 0").description]
            db.execute(
                f"""INSERT INTO {table} OVERRIDING SYSTEM VALUE
                    SELECT {", ".join(changed.get(column, column) for column in columns)}
                    FROM {table}, (VALUES {copies}) AS copies (n, name, tag) ORDER BY {order}, n"""
            )
        db.execute(gin)
        db.execute("VACUUM ANALYZE")


def filled(cluster, stack, tenants):
    akasha = stack.enter_context(Akasha(store=cluster.url(schema := f"of{tenants}")))
    texts = write_tenant(akasha, Talk())
    copy_tenant(cluster, schema, tenants)
    return akasha, texts


def search_and_forget(cluster, sizes=(20, 200), queries=400):
    """Ask each question of both stores in turn, as a model's tool does: catching up with the tenant first."""
    talk, figures = Talk(), {}
    with ExitStack() as stack:
        stores = {tenants: filled(cluster, stack, tenants) for tenants in sizes}
        times = {tenants: [] for tenants in sizes}
        for _ in range(queries):
            query = talk.query(stores[sizes[0]][1])
            for tenants, (akasha, _) in stores.items():
                view = akasha.memory_for(f"t{talk.pick.randrange(1, tenants)}")
                times[tenants].append(timed(lambda: view.search(query).hits[0]))  # noqa: B023
        for tenants, (akasha, _) in stores.items():
            overview = akasha.memory.overview()
            forgets = [timed(lambda: akasha.memory.forget(f"s{n}", scope="t0")) for n in range(20)]  # noqa: B023
            figures[f"{overview.segments} segments"] = {
                "search": summary(times[tenants]),
                "forget_a_session": summary(forgets),
                "index_mb": overview.store_bytes >> 20,
            }
    return figures


def service(cluster):
    started = time.monotonic()
    counts = run_service(cluster, replicas=4, tenants=200, turns=10_000, kills=12, restarts=3)
    return counts | {"seconds": round(time.monotonic() - started)}


BENCHMARKS = {"turn-end": turn_end, "search": search_and_forget, "service": service}


def measure(names=BENCHMARKS):
    with Cluster(**SETTINGS) as cluster:
        return {name: BENCHMARKS[name](cluster) for name in names}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:] or BENCHMARKS), indent=1))
