"""What an embedder adds, and what it costs: bench_meaning.py EMBEDDER [--vectors 200000]

Each of the model-written pairs is said in a session of its own, in English or in Chinese, and asked for in
other English words. For the timing, the messages have random vectors, which takes minutes less; queries use
the model.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import numpy as np

from akasha_hookspecs import Embedder, hookimpl
from akasha_session import Memory
from akasha_session.extensions import Extensions
from support.logbook import Logbook

PAIRS = Path(__file__).resolve().parents[1] / "search" / "examples" / "paraphrases.tsv"
_TURNS_A_SESSION = 100


def read_pairs():
    return [line.split("\t") for line in PAIRS.read_text("utf-8").splitlines() if not line.startswith("#")]


def paraphrases(embedder):
    """Count the queries whose first hit is right, and those with it among three."""
    figures, pairs = {}, read_pairs()
    for column, language in enumerate(("english", "chinese")):
        with tempfile.TemporaryDirectory() as home:
            for number, pair in enumerate(pairs):
                Logbook(home, f"s{number}").exchange(pair[column])
            for name, chosen in ("words", None), ("meaning", embedder):
                with Memory(Path(home, name), home, embedder=chosen) as memory:
                    memory.index()
                    found = [[hit.session for hit in memory.search(pair[2], limit=3).hits] for pair in pairs]
                figures[f"{language}, {name}"] = {
                    f"in_{top}": sum(f"s{number}" in hits[:top] for number, hits in enumerate(found))
                    for top in (1, 3)
                }
    return {"pairs": len(pairs), **figures}


def timing(embedder, vectors):
    kind, _, model = embedder.partition(":")
    real = Extensions([], entry_points=True).embedder(kind)(model)
    size = len(real.embed(["size"], is_query=True)[0])
    numbers, rng = np.random.default_rng(1), random.Random(1)

    class RandomMessages(Embedder):
        name = "random"

        def embed(self, texts, *, is_query):
            return real.embed(texts, is_query=True) if is_query else numbers.normal(size=(len(texts), size))

    class Plugin:
        @hookimpl
        def akasha_embedder(self):
            return RandomMessages

    pairs = read_pairs()
    words = " ".join(f"{said} {query}" for said, _, query in pairs).split()
    with tempfile.TemporaryDirectory() as home:
        for session in range(vectors // (2 * _TURNS_A_SESSION)):
            log = Logbook(home, f"s{session}")
            for _ in range(_TURNS_A_SESSION):
                log.exchange(" ".join(rng.choices(words, k=12)), " ".join(rng.choices(words, k=40)))
        with Memory(Path(home, "data"), home, embedder="random:any", plugins=[Plugin()]) as memory:
            embedded, times = memory.index().embedded, []
            for query in [pair[column] for column in (2, 0) for pair in pairs]:
                start = time.perf_counter()
                memory.search(query)
                times.append(1000 * (time.perf_counter() - start))
    quantiles = statistics.quantiles(times[1:], n=20)
    return {
        "vectors": embedded,
        "first_ms": round(times[0]),
        "p50_ms": round(quantiles[9]),
        "p95_ms": round(quantiles[18]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embedder")
    parser.add_argument("--vectors", type=int, default=200_000)
    options = parser.parse_args()
    print("paraphrases", json.dumps(paraphrases(options.embedder)), flush=True)
    if options.vectors:
        print("timing", json.dumps(timing(options.embedder, options.vectors)))
