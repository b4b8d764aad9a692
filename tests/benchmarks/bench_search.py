"""Time `Memory.search` against a plain FTS5 query: bench_search.py DATA_DIR HOME.

The plain query ORs the same words over an ordinary FTS5 table of the same texts, and returns the ten best row
ids by BM25, with no filters, texts or snippets. Queries are drawn at random from the home's own messages.
"""

import json
import random
import re
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from akasha_session import Memory
from akasha_session.search.query import STOP_WORDS
from akasha_session.search.terms import index_words, spell_out
from akasha_session.store.bodies import unpack

QUESTIONS = ("What did we decide about {}?", "Why is the {}?", "How did you {}?", "When was {}?")
PLAIN = "SELECT rowid FROM plain(?) ORDER BY rank LIMIT 10"


def draw_messages(index, rng):
    texts = [
        text for (text,) in index.execute("SELECT text FROM segments WHERE kind IN ('intent', 'conclusion')")
    ]
    return [
        unpack(index.execute("SELECT body FROM texts WHERE id = ?", (text,)).fetchone()[0])
        for text in rng.sample(texts, min(len(texts), 2000))
    ]


def draw_queries(bodies, count, rng):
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
            rng.choice(QUESTIONS).format(" ".join(stretch(english, (4, 6, 8)))) for _ in range(count // 3)
        ],
        "chinese": [stretch(chinese, (2, 2, 3, 4, 6, 8, 12)) for _ in range(count)],
    }


def hard_queries(bodies):
    pasted = " ".join(bodies)[:10_000]
    return [
        '"the ->"',
        '"of the and"',
        '"to be or not to be"',
        "the",
        "的",
        "人 大 中 上 不 有",
        "a.b",
        pasted,
    ]


def plain_expression(query):
    words = re.findall(r"[^\W_]{2,}", spell_out(query))
    return " OR ".join(f'"{word}"' for word in words)


def milliseconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def fill_plain_table(db, index):
    db.execute("CREATE VIRTUAL TABLE plain USING fts5(body, content='', tokenize='porter unicode61')")
    db.execute("INSERT INTO plain (plain, rank) VALUES ('hashsize', 16777216), ('automerge', 16)")
    texts = ((text, index_words(unpack(body))) for text, body in index.execute("SELECT id, body FROM texts"))
    with db:
        db.executemany("INSERT INTO plain (rowid, body) VALUES (?, ?)", texts)


def measure(data_dir, home, count=300, seed=1):
    """Return, by sort of query, median and p95 milliseconds, ours and plain, and the ratio of the p95s."""
    figures, rng = {}, random.Random(seed)
    with Memory(data_dir=data_dir, dsh_home=home) as memory, tempfile.TemporaryDirectory() as folder:
        memory.index()
        with closing(sqlite3.connect(Path(folder, "plain.db"))) as db:
            with closing(sqlite3.connect(Path(data_dir, "index.db"))) as index:
                fill_plain_table(db, index)
                bodies = draw_messages(index, rng)

            def plain(query):
                return db.execute(PLAIN, (plain_expression(query),)).fetchall()

            for name, queries in draw_queries(bodies, count, rng).items():
                memory.search(queries[0])
                pairs = [
                    (milliseconds(memory.search, query), milliseconds(plain, query)) for query in queries
                ]
                ours, theirs = (statistics.quantiles(times, n=20) for times in zip(*pairs, strict=True))
                figures[name] = {
                    "p50_ms": round(ours[9], 1),
                    "p95_ms": round(ours[18], 1),
                    "plain_p50_ms": round(theirs[9], 1),
                    "plain_p95_ms": round(theirs[18], 1),
                    "p95_ratio": round(ours[18] / theirs[18], 2),
                }
        figures["hardest"] = {"ms": round(max(milliseconds(memory.search, q) for q in hard_queries(bodies)))}
        times = statistics.quantiles([milliseconds(memory.suggest, body) for body in bodies[:count]], n=20)
        figures["suggest"] = {"p50_ms": round(times[9], 1), "p95_ms": round(times[18], 1)}
    return figures


if __name__ == "__main__":
    for name, row in measure(*sys.argv[1:3]).items():
        print(name, json.dumps(row))
