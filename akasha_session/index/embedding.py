"""Which embedder a store uses, and keeping its vectors up to date."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from akasha_session.errors import AkashaError, InvalidInput
from akasha_session.extensions import Extensions
from akasha_session.index.report import IndexReport
from akasha_session.store import Store

# Without an embedder, none of this is loaded.
if TYPE_CHECKING:
    from akasha_session._background import Background
    from akasha_session.search import Similar
    from akasha_session.search.meaning import Meaning

OFF = "none"
_REMEMBERED = "embedder"
_RETRY_SECONDS = 60


class Embedding:
    """Use the embedder that was `chosen`, as "NAME:MODEL" or "none", or else the one remembered."""

    def __init__(self, store: Store, extensions: Extensions, chosen: str | None) -> None:
        self._store, self._extensions = store, extensions
        self._meaning: Meaning | None = None
        self._background: Background | None = None
        self._stopping = threading.Event()
        self._failure = ""
        if not (chosen is None or isinstance(chosen, str)):
            raise InvalidInput(f'embedder must be a name such as "local:MODEL", not {chosen!r}')
        #: Its full name, which means the same in another process.
        self.chosen = chosen and (OFF if chosen.strip().lower() == OFF else self._load(chosen.strip()).name)
        self._unsaved = self.chosen

    def meaning(self) -> "Meaning | None":
        """Give the embedder at work; None if there is none."""
        name = self._unsaved or self._store.remembered(_REMEMBERED)
        if not name or name == OFF:
            return None
        return self._meaning if self._meaning and self._meaning.name == name else self._load(name)

    def of(self, query: str, redact: Callable[[str], str]) -> "Similar | str | None":
        """Give the measure of nearness to a query, or the reason why there is none; None with no embedder."""
        try:
            meaning = self.meaning() if query.strip() else None
            return meaning.of(redact(query)) if meaning else None
        except AkashaError as error:
            return str(error)

    def catch_up(self, report: IndexReport, *, finish: bool) -> None:
        """Make the vectors that are missing: all of them now, or else on a thread."""
        if self._unsaved and self._unsaved != self._store.remembered(_REMEMBERED):
            self._store.remember(_REMEMBERED, self._unsaved)
        self._unsaved = None
        if not (name := self._store.remembered(_REMEMBERED)) or not self._is_behind(name):
            return
        if finish:
            report.embedded += self._fill(None)
        else:
            self._wake()
        if self._failure:
            report.warn(f"search stays lexical for now: {self._failure}")

    def close(self) -> None:
        if background := self._background:
            self._background = None
            self._stopping.set()
            background.stop(_RETRY_SECONDS)

    def _load(self, name: str) -> "Meaning":
        from akasha_session.search.meaning import Meaning

        kind, _, model = name.partition(":")
        if not model.strip():
            raise InvalidInput(
                f'embedder is {name!r}: name one as "local:MODEL" or "openai:MODEL", or "{OFF}"'
            )
        self._meaning = Meaning(self._store, self._extensions.embedder(kind.strip().lower())(model.strip()))
        return self._meaning

    def _is_behind(self, name: str) -> bool:
        """Tell whether messages wait for vectors, after queueing them all if the embedder has changed."""
        from akasha_session.store.vectors import VECTORS_OF, Vectors

        wanted = None if name == OFF else name
        with self._store.read() as index:
            if index.setting(VECTORS_OF) == wanted:
                return bool(Vectors(index.db).waiting(1))
        with self._store.write() as index:
            index.change_embedder(wanted)
        return bool(wanted)

    def _fill(self, should_stop: Callable[[], bool] | None) -> int:
        try:
            done = meaning.fill(should_stop) if (meaning := self.meaning()) else 0
        except AkashaError as error:
            self._failure = str(error)
            return 0
        self._failure = ""
        return done

    def _wake(self) -> None:
        from akasha_session._background import Background

        if not self._background:
            self._stopping = stopping = threading.Event()

            def step() -> float | None:
                self._fill(stopping.is_set)
                if self._failure:  # each turn's end would otherwise ask again
                    stopping.wait(_RETRY_SECONDS)
                return 0 if self._failure else None

            self._background = Background(
                "akasha-vectors", step, lambda _, error: setattr(self, "_failure", repr(error))
            )
        self._background.wake()
