"""Search by meaning: give messages vectors, and find those nearest to a query."""

import re
import threading
import time
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from akasha_hookspecs.embedders import Embedder
from akasha_session._recent import Recent
from akasha_session.display import counted
from akasha_session.errors import AkashaError, MissingExtra
from akasha_session.store import Store
from akasha_session.store.reader import Reader
from akasha_session.store.vectors import VECTORS_OF, Vectors
from akasha_session.store.words import TextFilter

try:
    import numpy as np
    from numpy.typing import NDArray
except ImportError as missing:
    raise MissingExtra("search by meaning", missing, "semantic") from missing

Matrix = NDArray[Any]

_LEAST_CHARS, _MOST_CHARS = 100, 300  # of a piece of a message
_SENTENCE_END = r"[.!?](?= )|[。！？]|,(?= (?:and|but|so) )"
_MOST_PIECES = 6
_QUERY_CHARS = 700
_MESSAGES_A_BATCH = 16
_COMPARED = 2000  # up to this many vectors are compared exactly; of more, those whose signs agree best
_NEAREST = 50
_LEAST_NEARNESS = 0.15
_RETRY_SECONDS = 30
_CACHED_SCOPES = 16
_BYTE_MAX = 127
#: Some models put any two texts close together, so nearness is measured from the distance to these.
_UNRELATED = (
    "Glaciers carve valleys over thousands of years.",
    "The orchestra tuned before the second movement.",
    "Knead the dough until it is smooth.",
    "Bees return to the hive at dusk.",
    "The referee added three minutes.",
    "A comet's tail points away from the sun.",
)


class EmbedderDown(AkashaError):
    """The embedder cannot be loaded or reached."""


class Meaning:
    """One embedder at work on one store."""

    def __init__(self, store: Store, embedder: Embedder) -> None:
        self.name = f"{embedder.name}:{embedder.model}"
        self._store, self._embedder = store, embedder
        self._signs: Recent[tuple[str, str | None], _Signs] = Recent(_Signs, _CACHED_SCOPES)
        self._failure: tuple[float, str] = 0.0, ""

    def fill(self, should_stop: Callable[[], bool] | None) -> int:
        """Give vectors to the messages that lack them, the newest first, and count those.

        With no `should_stop` it finishes them all, even those that another replica has undertaken.
        """
        done = 0
        while not (should_stop and should_stop()):
            with self._store.write() as index:
                is_ours = index.setting(VECTORS_OF) == self.name
                batch = index.vectors.claim(_MESSAGES_A_BATCH, from_others=not should_stop) if is_ours else []
            if not batch:
                break
            pieces = [_pieces(message.body) for message in batch]
            vectors = iter(self._embed([piece for of_one in pieces for piece in of_one], is_query=False))
            with self._store.write() as index:
                index.vectors.lock()
                if index.setting(VECTORS_OF) == self.name:
                    for message, of_one in zip(batch, pieces, strict=True):
                        index.vectors.add(message, [_packed(next(vectors)) for _ in of_one])
            done += len(batch)
        return done

    def of(self, query: str) -> "Nearness":
        """Embed a redacted query; raise `EmbedderDown`, at once if that failed a moment ago."""
        failed_until, reason = self._failure
        if time.monotonic() < failed_until:
            raise EmbedderDown(reason)
        try:
            [vector] = self._embed([query[:_QUERY_CHARS]], is_query=True)
            return Nearness(self, vector, float((self._unrelated @ vector).mean()))
        except EmbedderDown as error:
            self._failure = time.monotonic() + _RETRY_SECONDS, str(error)
            raise

    def candidates(self, index: Reader, vector: Matrix, which: TextFilter) -> list[int]:
        """List the ids of the vectors that are worth comparing with a query's."""
        vectors, scope = Vectors(index.db), which.sessions.scope
        if len(passing := vectors.passing(which, _COMPARED + 1)) <= _COMPARED:
            return passing
        return self._signs.use((index.setting("store_id"), scope)).nearest(vectors, scope, vector)

    @cached_property
    def _unrelated(self) -> Matrix:
        return self._embed(_UNRELATED, is_query=False)

    def _embed(self, texts: Sequence[str], *, is_query: bool) -> Matrix:
        try:
            vectors = np.asarray(self._embedder.embed(texts, is_query=is_query), np.float32)
            if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
                raise ValueError("it did not give one vector of numbers for each text")
        except Exception as error:
            raise EmbedderDown(f"the embedder {self.name} failed: {error}") from error
        return _unit(vectors)


class Nearness:
    """How near texts are to one query: 0 is as an unrelated text, and 1 is the same."""

    def __init__(self, meaning: Meaning, vector: Matrix, unrelated: float) -> None:
        self._meaning, self._vector, self._unrelated = meaning, vector, min(unrelated, 0.99)

    def lacking(self, index: Reader, scope: str | None) -> str:
        if index.setting(VECTORS_OF) != self._meaning.name:
            return "no message has a vector yet"
        waiting = Vectors(index.db).waiting_count(scope)
        return f"{counted(waiting, 'message')} still without a vector" if waiting else ""

    def nearness(self, index: Reader, which: TextFilter, texts: Collection[int]) -> dict[int, float]:
        """Give the nearness of those of some texts that have vectors, and of the nearest others."""
        if index.setting(VECTORS_OF) != self._meaning.name:
            return {}
        vectors = Vectors(index.db)
        owners, pieces = self._matrix(vectors.by_id(self._meaning.candidates(index, self._vector, which)))
        by_cosine = dict.fromkeys(owners[np.argsort(-(pieces @ self._vector))].tolist())
        owners, pieces = self._matrix(vectors.of_texts({*texts, *islice(by_cosine, _NEAREST)}))
        if not len(owners):
            return {}
        # A text's best piece may be near by chance, and the mean of them all blurs it: go by both.
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        best = np.maximum.reduceat(pieces @ self._vector, starts)
        cosines = (best + _unit(np.add.reduceat(pieces, starts)) @ self._vector) / 2
        nearness = (cosines - self._unrelated) / (1 - self._unrelated)
        return {
            text: near
            for text, near in zip(owners[starts].tolist(), nearness.tolist(), strict=True)
            if text in texts or near >= _LEAST_NEARNESS
        }

    def _matrix(self, rows: list[tuple[int, bytes]]) -> tuple[Matrix, Matrix]:
        """Give the texts of some stored vectors in order, and the vectors themselves."""
        size = len(self._vector)
        rows = sorted(row for row in rows if len(row[1]) == size)  # a server may have swapped its model
        numbers = np.frombuffer(b"".join(vector for _, vector in rows), np.int8).reshape(len(rows), size)
        return np.array([text for text, _ in rows], np.int64), _unit(numbers.astype(np.float32))


class _Signs:
    """One bit of each number of a scope's vectors, kept in memory: 48 bytes for a vector of 384."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ids: Matrix = np.empty(0, np.int64)
        self._columns: Matrix | None = None  # 64 bits of every vector in each row

    def nearest(self, vectors: Vectors, scope: str | None, query: Matrix) -> list[int]:
        """List the vectors whose signs agree best with a query's. Deleted ones may be among them."""
        wanted = np.frombuffer(_signs_of(query), np.uint64)
        with self._lock:
            new = vectors.signs(scope, int(self._ids.max(initial=0)))
            if new := [row for row in new if len(row[1]) == wanted.nbytes]:
                added = np.frombuffer(b"".join(signs for _, signs in new), np.uint64).reshape(len(new), -1).T
                self._columns = (
                    np.ascontiguousarray(added)
                    if self._columns is None
                    else np.hstack([self._columns, added])
                )
                self._ids = np.concatenate([self._ids, [vector for vector, _ in new]])
            ids, columns = self._ids, self._columns
        if columns is None or len(ids) <= _COMPARED:
            return list(ids.tolist())
        distances = np.bitwise_count(columns ^ wanted[:, None]).sum(axis=0, dtype=np.uint16)
        return list(ids[np.argpartition(distances, _COMPARED)[:_COMPARED]].tolist())


def _pieces(body: str) -> list[str]:
    """Cut a message into a few sentences at a time, as one vector for all would blur what each says.

    Of a long message, take its opening and some pieces from there to its end.
    """
    text = " ".join(body.split())
    density = 1 if len(text.encode()) < 2 * len(text) else 3  # CJK says more
    least, most = _LEAST_CHARS // density, _MOST_CHARS // density
    pieces = re.findall(rf"\S.{{{least},{most}}}?(?:{_SENTENCE_END}|$)|\S.{{0,{most}}}", text) or [text]
    if len(pieces) <= _MOST_PIECES:
        return pieces
    opening, rest = pieces[: _MOST_PIECES // 2], pieces[_MOST_PIECES // 2 :]
    others = _MOST_PIECES - len(opening)
    return opening + [rest[len(rest) * (number + 1) // others - 1] for number in range(others)]


def _unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def _packed(vector: Matrix) -> tuple[bytes, bytes]:
    """Give a vector's signs, and its numbers in one byte each, which changes a cosine by about 0.001."""
    scaled = np.round(vector * _BYTE_MAX / max(float(np.abs(vector).max()), 1e-12))
    return _signs_of(vector), scaled.astype(np.int8).tobytes()


def _signs_of(vector: Matrix) -> bytes:
    bits = np.packbits(vector > 0).tobytes()
    return bits + bytes(-len(bits) % 8)
