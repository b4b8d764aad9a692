"""How a text is kept in `texts.body`: as it is if short, else as a zstd frame."""

import sqlite3

import zstandard

_PLAIN_BYTES = 800  # shorter texts shrink little for the time that it takes


class Packer:
    """Pack bodies, in one thread."""

    def __init__(self) -> None:
        self._compress = zstandard.ZstdCompressor(level=1).compress

    def pack(self, text: str, encoded: bytes) -> str | bytes:
        return text if len(encoded) <= _PLAIN_BYTES else self._compress(encoded)


def unpack(body: str | bytes) -> str:
    """Turn a stored body back into its text."""
    if isinstance(body, str):
        return body
    try:
        # A short text may come as bytes too. No UTF-8 begins as a frame does.
        return (zstandard.decompress(body) if body.startswith(zstandard.FRAME_HEADER) else body).decode()
    except (zstandard.ZstdError, UnicodeError) as error:
        damage = sqlite3.DatabaseError(f"a stored text is damaged: {error}")
        damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise damage from error
