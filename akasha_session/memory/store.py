"""The SQLite file: creating, opening and replacing it, and its transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from akasha_session.errors import StoreError
from akasha_session.paths import append_private, make_private_dir

SCHEMA_VERSION = 1
_BUSY_SECONDS = 30
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

# Closing a connection that a fork inherited would drop locks that its parent relies on.
_inherited_connections: list[sqlite3.Connection] = []


class StoreReset(StoreError):
    """The index was damaged and has been deleted. Indexing rebuilds it from the logs."""


class Store:
    """Lend connections to any thread, one transaction at a time."""

    def __init__(self, data_dir: Path, *, busy_seconds: float = _BUSY_SECONDS) -> None:
        self._busy_seconds = busy_seconds
        self.path = data_dir / "index.db"
        self._idle: list[tuple[tuple[int, int], sqlite3.Connection]] = []

    def read(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open a transaction that sees one state of the index, and blocks nobody."""
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open a transaction that waits for other writers, and commits unless it raises."""
        return self._transaction("BEGIN IMMEDIATE")

    def scrub(self) -> None:
        """Rewrite the files, so that nothing deleted lingers in them."""
        with self.write() as db:
            db.execute("INSERT INTO words(words) VALUES ('optimize')")
        with self._connection() as db:
            db.execute("PRAGMA temp_store = FILE")  # the copy is as large as the index
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        while self._idle:
            self._retire(*self._idle.pop())

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._connection() as db, db:
            db.execute(begin)
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA_VERSION:
                raise StoreError(
                    f"{self.path} has format {version}, and this release reads format {SCHEMA_VERSION}: "
                    "upgrade akasha-session, or use another data directory"
                )
            if not version:
                raise StoreReset
            yield db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            owner, db = self._borrow()
            try:
                try:
                    # The logs are the truth: a power cut may cost the last commits, but not consistency.
                    db.execute("PRAGMA synchronous = NORMAL")
                    db.execute("PRAGMA temp_store = MEMORY")
                    yield db
                finally:
                    self._idle.append((owner, db))
            except (sqlite3.Error, StoreReset) as error:
                if not _is_damage(error):
                    raise
                self._discard(owner[1])
                raise StoreReset(f"{self.path} was damaged and is being rebuilt") from error
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot use the index {self.path}: {error}") from error

    def _borrow(self) -> tuple[tuple[int, int], sqlite3.Connection]:
        """Find a connection made by this process to the file that is there now."""
        if not self.path.exists():
            self._create()
        owner = os.getpid(), self.path.stat().st_ino
        while True:
            try:
                made_by, db = self._idle.pop()
            except IndexError:
                return owner, _connect(self.path, self._busy_seconds)
            if made_by == owner:
                return owner, db
            self._retire(made_by, db)

    def _retire(self, made_by: tuple[int, int], db: sqlite3.Connection) -> None:
        if made_by[0] == os.getpid():
            db.close()
        else:
            _inherited_connections.append(db)

    def _create(self) -> None:
        """Build the file aside and move it in, so that nobody meets half a schema."""
        with self._file_lock():
            if self.path.exists():
                return
            draft = self.path.with_suffix(".new")
            _remove_database(draft)
            append_private(draft).close()
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.executescript(
                    f"PRAGMA page_size = 8192; BEGIN; {schema}; COMMIT;"
                    f"PRAGMA user_version = {SCHEMA_VERSION}; PRAGMA journal_mode = WAL;"
                )
            _remove_database(self.path)
            draft.replace(self.path)

    def _discard(self, inode: int) -> None:
        self.close()
        with self._file_lock():
            # Another process may have replaced it already.
            if self.path.exists() and self.path.stat().st_ino == inode:
                _remove_database(self.path)

    def _file_lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock  # slow to import, and seldom needed

        make_private_dir(self.path.parent)
        return FileLock(self.path.with_suffix(".lock"), timeout=self._busy_seconds, mode=0o600)


def _connect(path: Path, busy_seconds: float) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=rw"
    return sqlite3.connect(uri, timeout=busy_seconds, isolation_level=None, check_same_thread=False, uri=True)


def _is_damage(error: Exception) -> bool:
    return isinstance(error, StoreReset) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES


def _remove_database(path: Path) -> None:
    for suffix in ("", "-wal", "-shm", "-journal"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
