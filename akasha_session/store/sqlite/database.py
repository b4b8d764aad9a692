"""The SQLite file: creating, opening and replacing it, and its transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from akasha_session._sharing import delete_when_free, when_free
from akasha_session.errors import StoreError
from akasha_session.paths import append_private, make_private_dir
from akasha_session.sources.journal import JOURNAL, FileJournal
from akasha_session.store import INDEX_VERSION, Store, StoreReset
from akasha_session.store.reader import Reader
from akasha_session.store.sqlite.words import Fts5Words
from akasha_session.store.tombstones import FileTombstones

if TYPE_CHECKING:
    from akasha_session.store.writer import Writer

_OLDEST_SQLITE = (3, 35)  # for RETURNING
_CHECKPOINT_SECONDS = 5
_BUSY_SECONDS = 30
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

# Closing a connection that a fork inherited would drop locks that its parent relies on.
_inherited_connections: list[sqlite3.Connection] = []


class SqliteUnfit(StoreError):
    """This Python's SQLite lacks something that the index needs."""


class SqliteStore(Store):
    def __init__(self, data_dir: Path, *, busy_seconds: float = _BUSY_SECONDS) -> None:
        self.path = data_dir / "index.db"
        self.tombstones = FileTombstones(data_dir)
        self.journal = FileJournal(data_dir / JOURNAL, self.tombstones.ends_run)
        self._busy_seconds = busy_seconds
        self._idle: list[tuple[tuple[int, int], sqlite3.Connection]] = []

    def exists(self) -> bool:
        return self.path.exists()

    def size(self) -> int:
        with self._transaction("BEGIN") as db:
            [(size,)] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return int(size)

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self._transaction("BEGIN") as db:
            yield Reader(db, Fts5Words(db))

    @contextmanager
    def write(self) -> Iterator["Writer"]:
        from akasha_session.store.writer import Writer  # it needs the decoders

        with self._transaction("BEGIN IMMEDIATE") as db:
            yield Writer(db, Fts5Words(db))

    def is_being_written(self) -> bool:
        with self._connection(), closing(_connect(self.path, 0)) as db:
            try:
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    def remembered(self, name: str) -> str | None:
        try:
            return self._choice(name).read_text("utf-8-sig", "replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def remember(self, name: str, value: str) -> None:
        from akasha_session.atomic import replacing

        with replacing(self._choice(name)) as file:
            file.write(f"{value}\n".encode())

    def _choice(self, name: str) -> Path:
        return self.path.with_name(f"{name}.v1")

    def scrub(self) -> None:
        """Rewrite the files: deleted words stay in FTS5's segments, and moved rows in the gaps of pages."""
        with self._transaction("BEGIN IMMEDIATE") as db:
            db.execute("INSERT INTO words(words) VALUES ('optimize')")
        with self._connection() as db:
            db.execute("PRAGMA temp_store = FILE")  # the copy is as large as the index
            db.execute("VACUUM")
        with self._connection(), closing(_connect(self.path, _CHECKPOINT_SECONDS)) as db:
            is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if is_busy:
            raise StoreError(
                f"another program is reading {self.path}, whose files still hold what was deleted"
            )

    def close(self) -> None:
        while self._idle:
            self._retire(*self._idle.pop())

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._connection() as db, db:
            db.execute(begin)
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > INDEX_VERSION:
                raise StoreError(
                    f"{self.path} has format {version}, and this release reads format {INDEX_VERSION}: "
                    "upgrade akasha-session, or use another data directory"
                )
            if version < INDEX_VERSION:
                raise StoreReset(f"had format {version}" if version else "was damaged")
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
                self._replace(owner[1])
                reason = error if isinstance(error, StoreReset) else "was damaged"
                raise StoreReset(f"{self.path} {reason} and is being rebuilt") from error
        except (sqlite3.Error, OSError) as error:
            require_fit_sqlite()
            raise StoreError(f"cannot use the index {self.path}: {error}") from error

    def _borrow(self) -> tuple[tuple[int, int], sqlite3.Connection]:
        """Find a connection made by this process to the file that is there now."""
        if not self.path.exists():
            self._replace(None)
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

    def _replace(self, inode: int | None) -> None:
        """Build an empty index aside and move it in, so that nobody meets half a schema."""
        require_fit_sqlite()
        self.close()
        with self._file_lock():
            if self.path.exists() and self.path.stat().st_ino != inode:
                return  # another process was quicker
            draft = self.path.with_suffix(".new")
            _remove_database(draft)
            append_private(draft).close()
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.executescript(f"PRAGMA page_size = 8192; BEGIN; {schema}; COMMIT;")
                db.executemany("INSERT INTO settings VALUES (?, ?)", self._settings())
                db.executescript(f"PRAGMA user_version = {INDEX_VERSION}; PRAGMA journal_mode = WAL;")
            _remove_database(self.path)
            when_free(lambda: draft.replace(self.path))

    def _settings(self) -> list[tuple[str, str]]:
        """Save what can be saved of the settings in an index that is to be replaced: no log holds them."""
        if self.path.exists():
            with suppress(sqlite3.Error), closing(_connect(self.path, self._busy_seconds)) as db:
                return db.execute("SELECT name, value FROM settings WHERE name != 'store_id'").fetchall()
        return []

    def _file_lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock  # slow to import, and seldom needed

        make_private_dir(self.path.parent)
        return FileLock(self.path.with_suffix(".lock"), timeout=self._busy_seconds, mode=0o600)


def require_fit_sqlite() -> None:
    """Raise `SqliteUnfit`, with the cause, unless this Python's SQLite can hold the index."""
    have = f"this Python's SQLite {sqlite3.sqlite_version}"
    advice = "use a Python that has a newer or fuller one"
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise SqliteUnfit(f"{have} is older than {'.'.join(map(str, _OLDEST_SQLITE))}: {advice}")
    with closing(sqlite3.connect(":memory:")) as db:
        for feature, probe in (
            ("FTS5", "CREATE VIRTUAL TABLE t USING fts5(a)"),
            ("JSON", "SELECT * FROM json_each(1)"),
        ):
            try:
                db.execute(probe)
            except sqlite3.OperationalError as error:
                raise SqliteUnfit(f"{have} was built without {feature}: {advice}") from error


def _connect(path: Path, busy_seconds: float) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=busy_seconds, isolation_level=None, check_same_thread=False)


def _is_damage(error: Exception) -> bool:
    return isinstance(error, StoreReset) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES


def _remove_database(path: Path) -> None:
    for suffix in ("", "-wal", "-shm", "-journal"):
        delete_when_free(Path(f"{path}{suffix}"))
