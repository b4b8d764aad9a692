"""What redaction costs on a home's texts, and how it does on the examples in tests/redaction."""

import random
import time
from itertools import islice
from pathlib import Path

from akasha_hookspecs import history
from akasha_session.redaction import redact
from akasha_session.sources.dsh.source import DshSource
from support.secret_examples import examples, filled, survives


def texts_in(home):
    source = DshSource(Path(home))
    for log in source.logs():
        reading = source.read(log, source.header(log), b"")
        yield from (event.text for run in reading for event in run if isinstance(event, history.Message))
        reading.close()


def measure(home):
    texts = list(islice(texts_in(home), 20_000))
    started = time.process_time()
    for text in texts:
        redact(text)
    seconds = time.process_time() - started
    pick, secrets, ordinary = random.Random(0), examples("secrets"), examples("ordinary")

    def leaks(template):
        text, made = filled(template, pick)
        return survives(made, redact(text))

    return {
        "ns_per_character": round(seconds * 1e9 / sum(map(len, texts)), 1),
        "leaked": [sum(any(leaks(template) for _ in range(20)) for template in secrets), len(secrets)],
        "damaged": [sum(redact(text) != text for text in ordinary), len(ordinary)],
    }
