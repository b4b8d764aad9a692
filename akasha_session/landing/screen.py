"""Keep a session from travelling if it was forgotten, or from leaving this machine if it holds a secret."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from akasha_hookspecs import Header, Log
from akasha_session.errors import NotFound
from akasha_session.landing.copying import Content
from akasha_session.landing.outcomes import Leave
from akasha_session.landing.tree import Folder
from akasha_session.memory import Memory
from akasha_session.redaction import secret_kinds
from akasha_session.sources.decode import loads
from akasha_session.sources.dsh.source import DshSource
from akasha_session.sources.homes import Home, SessionLog

_NAMED_FINDINGS = 3
# A stream is logged in pieces, which may cut a secret in two, or a harmless text into what looks like one.
_PIECES = {"text-chunks": "texts", "reasoning-chunks": "texts", "tool-call-chunks": "args"}


class Screen:
    """Judges logs by what `memory` has forgotten, and by its rules of redaction."""

    def __init__(self, memory: Memory, allowed: Collection[str] = ()) -> None:
        assert memory.dsh
        self._home = Home(memory.dsh.key, DshSource(memory.dsh.home, memory.dsh), memory.shared_scope)
        self._tombstones, self._extensions = memory._store.tombstones, memory._extensions
        self._lacking_rules = cache(memory._indexer.lacking_rules)
        #: The sessions that the user lets go with their secrets.
        self.allowed = allowed

    def refuse_forgotten(self, folder: Folder) -> None:
        """Raise `Leave` if a session was forgotten, in this home or under its earlier path."""
        source, path = self._home.source, folder.log()
        log = Log.of(path)
        try:
            header = source.header(log) or Header(folder.session)
            is_forgotten = self._tombstones.hides(SessionLog(self._home, source, log, header))
        except NotFound as error:
            raise Leave("io-error", str(error)) from error
        if is_forgotten:
            raise Leave("forgotten", "you had this session forgotten")

    def why_secret(self, content: Content) -> str | None:
        """Say what secrets a log holds and where, without quoting one; None if it holds none."""
        if lacking := self._lacking_rules():
            return lacking
        first_line: dict[str, int] = {}
        for number, line in enumerate(content.lines(), 1):
            for kind in sorted(self._kinds_in(line)):
                first_line.setdefault(kind, number)
            if len(first_line) >= _NAMED_FINDINGS:
                break
        places = [f"{kind} in line {number}" for kind, number in first_line.items()]
        return f"its log holds {', '.join(places)}" if places else None

    def _kinds_in(self, line: bytes) -> set[str]:
        try:
            row = _joined(loads(line))
            kinds, texts = secret_kinds(_with_arguments_parsed(row)), list(_texts(row))
        except (ValueError, RecursionError):
            texts = [line.decode(errors="replace")]
            kinds = secret_kinds(texts[0])
        for name, rule in self._extensions.rules.items():
            try:
                if any(rule(text) not in (None, text) for text in texts):
                    kinds.add(f"something that {name} redacts")
            except Exception as error:  # its message could quote the text
                kinds.add(f"a text on which {name} fails ({type(error).__name__})")
        return kinds


def _joined(value: Any) -> Any:
    """Put the pieces of each stream in a row together."""
    if isinstance(value, list):
        return [_joined(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _joined(item) for key, item in value.items()}
    if isinstance(kind := fields.get("type"), str) and (name := _PIECES.get(kind)):
        for holder in fields, fields.get("data"):
            if isinstance(holder, dict) and isinstance(pieces := holder.pop(name, None), list):
                holder["arguments" if name == "args" else name] = "".join(map(str, pieces))
    return fields


def _with_arguments_parsed(value: Any, name: str = "") -> Any:
    """Open the JSON that a row holds as text, in which a secret may be known only by its neighbours."""
    if isinstance(value, list):
        return [_with_arguments_parsed(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_arguments_parsed(item, key) for key, item in value.items()}
    if name == "arguments" and isinstance(value, str):
        with suppress(ValueError):
            return loads(value)
    return value


def _texts(value: Any, name: str = "") -> Iterator[str]:
    """Yield a row's strings, less its ids: like its times, those could pass for an app's kinds of number."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, name)
    elif isinstance(value, str) and name != "id" and not name.endswith("Id"):
        yield value
