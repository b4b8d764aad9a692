"""Where a store is: the `store` setting, read without loading a driver or ever showing a password."""

import os
from urllib.parse import unquote

from attrs import field, frozen

from akasha_session._patterns import lazy
from akasha_session.errors import InvalidInput

#: Names the default store, whatever `AKASHA_STORE` says.
SQLITE = "sqlite"
_URL = lazy(r"postgres(?:ql)?://(?:(?P<user>[^:@/?]*)(?::[^@/]*)?@)?(?P<place>[^@?]*)(?:\?(?P<query>[^@]*))?")
_HOSTS = lazy(r"(?:(?:\[[^\]]*\]|[^:,]*)(?::\d*)?(?:,|$))+")
_SCHEMA = lazy(r"(?!pg_)[a-z_][a-z0-9_]{0,62}")
_EXAMPLE = "postgresql://user:password@host:5432/database"


@frozen
class PostgresAddress:
    """A schema in a PostgreSQL database. It prints as its URL, less the password and the options."""

    url: str = field(repr=False)
    schema: str
    shown: str

    def __str__(self) -> str:
        return self.shown


def store_address(given: "str | PostgresAddress | None" = None) -> PostgresAddress | None:
    """Resolve the store: the argument, else AKASHA_STORE, else SQLite, which has no address."""
    if isinstance(given, PostgresAddress):
        return given
    if not isinstance(given, str | None):
        raise InvalidInput(f"store must be a URL as a string, not a {type(given).__name__}")
    url = (given or "").strip() or os.environ.get("AKASHA_STORE", "").strip()
    if url in ("", SQLITE):
        return None
    # These errors quote nothing: in a URL that cannot be read, any part may be the password.
    if not url.startswith(("postgresql://", "postgres://")):
        raise InvalidInput(f'the store must be "{SQLITE}", or a URL such as {_EXAMPLE}')
    if not (parts := _URL.fullmatch(url)) or not _HOSTS.fullmatch(parts["place"].partition("/")[0]):
        raise InvalidInput(
            f"the store's URL is not of the form {_EXAMPLE}. In a user's name or a password, write @ as %40,"
            " / as %2F and % as %25"
        )
    options = list(filter(None, (parts["query"] or "").split("&")))
    schemas = [option for option in options if option.startswith("schema=")]
    schema = unquote(schemas[-1].partition("=")[2]) if schemas else "akasha"
    if not _SCHEMA.fullmatch(schema):
        raise InvalidInput(f"the schema must be up to 63 of a-z, 0-9 and _, such as akasha, not {schema!r}")
    for_libpq = "&".join(option for option in options if option not in schemas)
    user = f"{parts['user']}@" if parts["user"] else ""
    return PostgresAddress(
        url[: parts.end("place")] + f"?{for_libpq}" * bool(for_libpq),
        schema,
        f"postgresql://{user}{parts['place']}" + f"?schema={schema}" * bool(schemas),
    )
