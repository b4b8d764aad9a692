"""Read an op's parameters. A blank one counts as absent, and a bad one is refused by name."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Self
from urllib.parse import parse_qsl

from akasha_session.errors import InvalidInput

_NUMBER = "([0-9]{1,15})"
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class Parameters:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = given

    @classmethod
    def of_query(cls, query: bytes) -> Self:
        try:
            return cls(dict(parse_qsl(query.decode(), errors="surrogatepass")))
        except UnicodeDecodeError as error:
            raise InvalidInput(f"the query is not UTF-8: {error}") from None

    def name(self, name: str) -> str | None:
        """Read a session's id or a scope, of which even spaces are a part."""
        return self._given.get(name) or None

    def text(self, name: str) -> str | None:
        value = self._given.get(name, "")
        return value if value.strip() else None

    def required(self, name: str) -> str:
        if (value := self.name(name) if name == "session" else self.text(name)) is None:
            raise InvalidInput(f"the parameter {name} is required")
        return value

    def number(self, name: str, default: int = 0) -> int:
        if (value := self.text(name)) is None:
            return default
        if not re.fullmatch(_NUMBER, value.strip()):
            raise InvalidInput(f"{name} must be a whole number from 0 up, not {value!r}")
        return int(value)

    def limit(self, default: int, *, most: int) -> int:
        return min(self.number("limit", default), most)

    def flag(self, name: str) -> bool | None:
        if (value := self.text(name)) is None:
            return None
        if (truth := _TRUTHS.get(value.strip().lower())) is None:
            raise InvalidInput(f"{name} must be true or false, not {value!r}")
        return truth

    def day(self, name: str) -> date | None:
        if (value := self.text(name)) is None:
            return None
        try:
            return date.fromisoformat(value.strip())
        except ValueError:
            raise InvalidInput(f"{name} must be a day, such as 2026-03-05, not {value!r}") from None

    def span(self, name: str) -> tuple[int, int] | None:
        """Read "3" or "2-4" as a first and last number."""
        if (value := self.text(name)) is None:
            return None
        if not (match := re.fullmatch(f"{_NUMBER}(?: *[-–] *{_NUMBER})?", value.strip())):
            raise InvalidInput(f"{name} must be a number or a range, such as 3 or 2-4, not {value!r}")
        first, last = int(match[1]), int(match[2] or match[1])
        if first > last:
            raise InvalidInput(f"{name} is {value!r}: give the lower number first")
        return first, last
