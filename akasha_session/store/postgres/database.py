"""Reach the server: the pool, time limits, transactions, migrations and the server's clock.

Nothing is kept in a connection's session, so PgBouncer may hand each transaction to another one.
"""

import re
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import IntLoader
from psycopg_pool import ConnectionPool, PoolTimeout

from akasha_session._background import after_fork
from akasha_session.errors import InvalidInput, StoreAway, StoreError
from akasha_session.store.address import PostgresAddress

#: How long a hook waits for the server before it leaves the work to the background.
HURRIED_SECONDS = 1.0
_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 60
_MAX_CONNECTIONS = 10
_OLDEST_SERVER = 13
_MIGRATIONS = Path(__file__).with_name("migrations")

# The shared queries are written for nested loops over indexes, in the order of their joins. Holding the
# planner to that keeps a tenant's query from reading a whole table when the statistics are behind.
_SETTINGS = f"""
    SET LOCAL search_path = {{schema}}, pg_temp; SET LOCAL join_collapse_limit = 1; SET LOCAL jit = off;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL work_mem = '32MB'; SET LOCAL statement_timeout = '{_STATEMENT_SECONDS}s'"""
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}"
# A replica that vanishes in mid-transaction must not keep its locks.
_BEGIN_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS};
    SET LOCAL idle_in_transaction_session_timeout = '{_STATEMENT_SECONDS}s'"""

# Closing a pool that a fork inherited would close its parent's connections.
_inherited_pools: list[object] = []


class _Link(psycopg.Connection[Any]):
    """A connection that gives up on a silent server, which no time limit on the server's side can do."""

    patience: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.OperationalError as error:
            if error.sqlstate is None:  # not the server's answer, so the connection's state is unknown
                self.pgconn.finish()
            raise


class Transaction:
    """A `Connection` for the shared queries."""

    def __init__(self, link: _Link) -> None:
        self._link = link

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> psycopg.Cursor[Any]:
        return self._link.execute(_numbered(sql), _without_nuls(values))

    def executemany(self, sql: str, rows: Any, /) -> None:
        match list(rows):
            case [values]:
                self.execute(sql, values)
            case [_, *_] as several:
                self._link.cursor().executemany(_numbered(sql), map(_without_nuls, several))


class Database:
    """One schema on one server, for any thread. Failures are raised as `StoreError`."""

    def __init__(self, address: PostgresAddress) -> None:
        self._address, self._schema = address, f'"{address.schema}"'
        try:
            given = conninfo_to_dict(address.url)
        except (psycopg.ProgrammingError, ValueError):
            raise InvalidInput(  # libpq's own message may quote the password
                f"cannot read the URL of {address}: it has an unknown option, or a % not written as %25"
            ) from None
        defaults = {"connect_timeout": _CONNECT_SECONDS, "fallback_application_name": "akasha-session"}
        fixed = {"client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}
        self._options: dict[str, Any] = defaults | given | fixed | {"cursor_factory": psycopg.RawCursor}
        #: Whether the server was too slow for a hook, or not there at all, when it was last tried.
        self.is_away = False
        #: When it last came back, by our clock.
        self.back_ns = 0
        #: How far the server's clock is ahead of ours.
        self.lead_ns = 0
        self._pool: ConnectionPool[_Link] | None = None
        self._opening = threading.Lock()
        after_fork(self._disown)

    def open(self) -> "ConnectionPool[_Link]":
        """Connect, and bring the schema up to date, unless that has been done."""
        with self._opening, self._translating_errors():
            if not self._pool or self._pool.closed:
                # Unlike the pool, a plain connection fails at once and says why.
                with _Link.connect(**self._options) as link:
                    self._migrate(link)
                    asked_ns = time.time_ns()
                    [(server_ns,)] = link.execute(self._in_schema("SELECT {schema}.now_ns()"))
                    self.set_clock(asked_ns, server_ns)
                self._pool = ConnectionPool(
                    connection_class=_Link,
                    kwargs=self._options,
                    configure=lambda link: link.adapters.register_loader("numeric", IntLoader),  # of sum()
                    min_size=1,
                    max_size=_MAX_CONNECTIONS,
                    reconnect_timeout=HURRIED_SECONDS,  # callers try again sooner than its back-off would
                    name="akasha-session",
                    open=True,
                )
                self._close_pool = weakref.finalize(self, self._pool.close, HURRIED_SECONDS)
            return self._pool

    def close(self) -> None:
        if self._pool:
            self._close_pool()

    def set_clock(self, asked_ns: int, server_ns: int) -> None:
        """Take in a reading of the server's clock, which was made between `asked_ns` and now."""
        self.lead_ns = min(max(self.lead_ns, server_ns - time.time_ns()), server_ns - asked_ns)

    def call(self, sql: str, values: Sequence[Any] = (), *, hurried: bool = False) -> list[Any]:
        """Run one statement that is safe to repeat, in one round trip. It names tables as `{schema}.name`."""
        if hurried and self.is_away:
            raise StoreAway(f"cannot use the store {self._address}: it has been slow or away")
        seconds = HURRIED_SECONDS if hurried else _CONNECT_SECONDS if self.is_away else _STATEMENT_SECONDS
        with self._begun(_numbered(self._in_schema(sql)), values, seconds) as (_, cursor):
            return cursor.fetchall() if cursor.rownumber is not None else []

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Transaction]:
        """Open a transaction that commits unless it raises."""
        begin = self._in_schema(_BEGIN_WRITE if writes else _BEGIN_READ)
        with self._begun(begin, (), HURRIED_SECONDS if self.is_away else _CONNECT_SECONDS) as (link, _):
            link.patience = _STATEMENT_SECONDS
            try:
                yield Transaction(link)
            except BaseException:
                with suppress(psycopg.Error):
                    link.rollback()
                raise
            link.commit()

    @contextmanager
    def _begun(
        self, sql: str, values: Sequence[Any], seconds: float
    ) -> Iterator[tuple[_Link, psycopg.Cursor[Any]]]:
        """Lend a connection that has run a first statement. One that a restart has ended is replaced."""
        pool, started = self._pool if self._pool and not self._pool.closed else self.open(), time.monotonic()
        with self._translating_errors():
            for is_last_try in (False, True):
                link = pool.getconn(HURRIED_SECONDS if self.is_away else min(seconds, _CONNECT_SECONDS))
                try:
                    link.patience = seconds
                    try:
                        cursor = link.execute(sql, values)
                    except psycopg.OperationalError:
                        if link.closed:
                            pool.drain()
                        if is_last_try or not link.closed or time.monotonic() - started > seconds / 2:
                            raise
                        self.is_away = True
                        continue
                    if self.is_away and time.monotonic() - started < HURRIED_SECONDS / 2:
                        self.back_ns, self.is_away = time.time_ns(), False
                    yield link, cursor
                    return
                finally:
                    pool.putconn(link)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            self.is_away |= (may_pass := isinstance(error, psycopg.OperationalError))
            # The server's details may quote a row, and so a session's text.
            cause = error.diag.message_primary or " ".join(str(error).split())
            cause = "no connection came in time" if isinstance(error, PoolTimeout) else cause
            raise (StoreAway if may_pass else StoreError)(
                f"cannot use the store {self._address}: {cause}"
            ) from None

    def _in_schema(self, sql: str) -> str:
        return sql.replace("{schema}", self._schema)

    def _migrate(self, link: _Link) -> None:
        """Apply the missing migrations in one transaction. With none missing, it needs no right to."""
        encoding = link.info.parameter_status("server_encoding")
        if link.info.server_version < _OLDEST_SERVER * 10_000 or encoding != "UTF8":
            raise StoreError(
                f"{self._address} is PostgreSQL {link.info.server_version // 10_000} in {encoding}:"
                f" the store needs {_OLDEST_SERVER} or later, and a database in UTF8"
            )
        newest, name = len(list(_MIGRATIONS.glob("*.sql"))), self._address.schema
        link.patience = _STATEMENT_SECONDS
        with link.transaction():
            link.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            link.execute("SELECT pg_advisory_xact_lock(hashtext($1), -2)", (name,))
            [(has_schema, tables)] = link.execute(
                """SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
                          ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = $1)""",
                (name,),
            )
            if not has_schema:
                link.execute(self._in_schema("CREATE SCHEMA {schema}"))
            link.execute(self._in_schema("SET LOCAL search_path = {schema}, pg_temp"))
            if "akasha_migrations" in tables:
                [(version,)] = link.execute("SELECT max(version) FROM akasha_migrations")
            elif tables:
                raise StoreError(
                    f"the schema {name} of {self._address} holds other tables, such as {min(tables)}:"
                    " name an empty or a new one with ?schema="
                )
            else:
                version = 0
            if version > newest:
                raise StoreError(
                    f"{self._address} has format {version}, and this release reads format {newest}:"
                    " upgrade akasha-session, or use another schema"
                )
            link.patience = None
            for number in range(version + 1, newest + 1):
                link.execute((_MIGRATIONS / f"{number}.sql").read_text(encoding="utf-8"))
                link.execute("INSERT INTO akasha_migrations (version) VALUES ($1)", (number,))

    def _disown(self) -> None:
        if self._pool:
            self._close_pool.detach()
            _inherited_pools.append(self._pool)
        self._pool, self._opening = None, threading.Lock()


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _without_nuls(values: Sequence[Any]) -> list[Any]:
    """Replace the one character that a text column cannot hold. Names come escaped, and bodies have none."""
    return [value.replace("\0", "\ufffd") if type(value) is str else value for value in values]
