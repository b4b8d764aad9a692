"""Time the real clients over loopback with and without the wrapper: bench_clients.py [ROUNDS].

The model is served by another process. Bare and wrapped requests alternate, with default settings, and each
prompt and reply is new prose. CPU time is the app's, with background threads and without the indexing worker.
"""

import multiprocessing
import sys
import tempfile
import time
from contextlib import closing
from itertools import count, product
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))
from akasha_session import Akasha
from akasha_session.hosts.clients import wrap
from support.client_apps import APPS, done
from support.loop_texts import Writer
from support.model_server import CHUNK_CHARS, Say, serving_model

EXCHANGES = 10
CHUNKS = 2000
writer, sessions = Writer(), count()


def serve(pipe):
    def answer(body):
        if body.get("stream"):
            return writer.prose(CHUNKS * CHUNK_CHARS)[: body["metadata"]["chunks"] * CHUNK_CHARS]
        return (
            Say(calls=[("read", {"path": writer.name()})]) if body["model"] == "calls" else writer.prose(300)
        )

    with serving_model() as server:
        server.otherwise = answer
        pipe.send(server.url)
        pipe.recv()


def timed(work):
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - wall


def conversation(app):
    """Give the times of a session's first request, of later ones, and of those with a tool's result."""
    app.history, app.tool = [], lambda _: writer.prose(1000)
    prompts = [writer.sentence() for _ in range(EXCHANGES)]
    first, *later = [timed(lambda: app.ask(prompt)) for prompt in prompts]  # noqa: B023
    app.options["model"] = "calls"
    app.history.append({"role": "user", "content": writer.sentence()})
    steps = [timed(app.step) for _ in range(EXCHANGES)][1:]
    app.options["model"] = "m"
    app.finish()
    return [first], later, steps


def stream(app, chunks):
    async def read():
        request = {app.history_field: [{"role": "user", "content": "Go."}], "metadata": {"chunks": chunks}}
        events = await done(app.resource().create(**app.options, **request, stream=True))
        if app.is_async:
            async for _ in events:
                pass
        else:
            for _ in events:
                pass

    return timed(lambda: app.run(read()))


def measure(app, akasha, scope, rounds):
    """Give, for bare and wrapped, the times of each kind of request and of a chunk."""
    taken = [[[] for _ in range(4)] for _ in range(2)]
    for _ in range(rounds + 1):
        wrapped = wrap(app.bare, akasha, scope=scope, session_id=next(sessions))
        for kinds, client in zip(taken, [app.bare, wrapped], strict=True):
            app.client = client
            requests = conversation(app)
            long, short = stream(app, CHUNKS), stream(app, 1)
            chunk = [(a - b) / CHUNKS for a, b in zip(long, short, strict=True)]
            for times, more in zip(kinds, [*requests, [chunk]], strict=True):
                times += more
        akasha.catch_up(30)
    return [
        [[median(column) for column in zip(*times[1:], strict=True)] for times in kinds] for kinds in taken
    ]


def main(rounds):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[theirs], daemon=True).start()
    url, titles = ours.recv(), ("first request, ms", "later prompt, ms", "tool result, ms", "chunk, µs")
    print("Medians: bare CPU + added CPU (added wall time)")
    print(f"{'':24}" + "".join(f"{title:>22}" for title in titles))
    # With a scope, each prompt is looked up among the earlier sessions.
    for scope, name, is_async in product([None, "ann"], ["chat", "responses", "messages"], [False, True]):
        with (
            tempfile.TemporaryDirectory() as folder,
            Akasha(folder) as akasha,
            closing(APPS[name](url, {"akasha": akasha}, is_async=is_async)) as app,
        ):
            columns = zip([1e3, 1e3, 1e3, 1e6], *measure(app, akasha, scope, rounds), strict=True)
        cells = [
            f"{unit * cpu:.1f} + {unit * (our_cpu - cpu):.1f} ({unit * (our_wall - wall):.1f})"
            for unit, (cpu, wall), (our_cpu, our_wall) in columns
        ]
        label = name + " async" * is_async + " scoped" * bool(scope)
        print(f"{label:24}" + "".join(f"{cell:>22}" for cell in cells), flush=True)
    ours.send("stop")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 15)
