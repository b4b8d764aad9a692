"""Time `Memory.search` against a plain FTS5 query: bench_search.py DATA_DIR HOME.

The plain query ORs the same words over the same full-text table and returns the ten best row ids by BM25,
with no filters, texts or snippets. Queries are drawn at random from the home's own messages.
"""

import json
import random
import re
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from akasha_session import Memory
from akasha_session.search.language import STOP_WORDS
from akasha_session.search.terms import spell_out
from akasha_session.store.bodies import unpack

QUESTIONS = ("What did we decide about {}?", "Why is the {}?", "How did you {}?", "When was {}?")
PLAIN = "SELECT rowid FROM words(?) ORDER BY bm25(words) LIMIT 10"


def draw_queries(db, count, seed):
    rng = random.Random(seed)
    texts = [
        text for (text,) in db.execute("SELECT text FROM segments WHERE kind IN ('intent', 'conclusion')")
    ]
    sample = rng.sample(texts, min(len(texts), 2000))
    bodies = [
        unpack(db.execute("SELECT body FROM texts WHERE id = ?", (text,)).fetchone()[0]) for text in sample
    ]
    english = [words for body in bodies if len(words := re.findall(r"\b[a-z]{2,}\b", body)) >= 12]
    telling = [kept for words in english if len(kept := [w for w in words if w not in STOP_WORDS]) >= 3]
    chinese = [run for body in bodies for run in re.findall("[\u4e00-\u9fff]{4,}", body)]

    def stretch(source, sizes):
        items, size = rng.choice(source), rng.choice(sizes)
        start = rng.randrange(max(1, len(items) - size + 1))
        return items[start : start + size]

    return {
        "words": [" ".join(stretch(telling, (1, 2, 3))) for _ in range(count)],
        "questions": [
            rng.choice(QUESTIONS).format(" ".join(stretch(english, (4, 6, 8)))) for _ in range(count)
        ],
        "chinese": [stretch(chinese, (2, 2, 3, 4, 6, 8, 12)) for _ in range(count)],
    }


def plain_expression(query):
    words = re.findall(r"[^\W_]{2,}", spell_out(query))
    return " OR ".join(f'"{word}"' for word in words)


def milliseconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def measure(data_dir, home, count=300, seed=1):
    """Return, by sort of query, median and p95 milliseconds, ours and plain, and the ratio of the p95s."""
    figures = {}
    with Memory(data_dir=data_dir, dsh_home=home) as memory:
        memory.index()
        with closing(sqlite3.connect(next(Path(data_dir).glob("*.db")))) as db:

            def plain(expression):
                return db.execute(PLAIN, (expression,)).fetchall()

            for name, queries in draw_queries(db, count, seed).items():
                memory.search(queries[0])
                pairs = [
                    (milliseconds(memory.search, q), milliseconds(plain, plain_expression(q)))
                    for q in queries
                ]
                ours, theirs = (statistics.quantiles(times, n=20) for times in zip(*pairs, strict=True))
                figures[name] = {
                    "p50_ms": round(ours[9], 1),
                    "p95_ms": round(ours[18], 1),
                    "plain_p50_ms": round(theirs[9], 1),
                    "plain_p95_ms": round(theirs[18], 1),
                    "p95_ratio": round(ours[18] / theirs[18], 2),
                }
    return figures


if __name__ == "__main__":
    for name, row in measure(*sys.argv[1:3]).items():
        print(name, json.dumps(row))
