"""Regular expressions that cost a command nothing unless it uses them."""

import re
from typing import cast


def lazy(source: str, flags: int = 0) -> re.Pattern[str]:
    """Do as `re.compile` does, but only once the pattern is used."""
    return cast("re.Pattern[str]", _Uncompiled(source, flags))


class _Uncompiled:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> object:
        found: object = getattr(re.compile(*self._arguments), name)
        setattr(self, name, found)
        return found
