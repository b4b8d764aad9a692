"""A server on loopback that speaks OpenAI's `/embeddings`, with a model that knows a few synonyms."""

import json
import random
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYNONYMS = {"ship": "delivery", "parcel": "delivery", "street": "address", "physician": "doctor"}
_NUMBERS = 128


def vector_of(text, model=""):
    """The sum of a random direction for each word, the same for its synonyms."""
    total = [0.0] * _NUMBERS
    for word in re.findall(r"\w+", text.lower()):
        rng = random.Random(f"{model} {SYNONYMS.get(word, word)}")
        total = [number + rng.gauss(0, 1) for number in total]
    return total


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.is_down or self.path != "/v1/embeddings":
            self.send_error(503)
            return
        self.server.texts += request["input"]
        self.server.authorization = self.headers["Authorization"]
        items = [
            {"index": at, "embedding": vector_of(text, request["model"])}
            for at, text in enumerate(request["input"])
        ]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": items[::-1]}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def embedding_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.texts, server.is_down = [], False
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.embedder = f"openai:toy@{server.url}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
