"""Edit a host's JSON and TOML settings, keeping every byte that is not ours."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from akasha_session.errors import AkashaError
from akasha_session.hosts.installation import content_of

#: The way to a value: names in objects, and positions in arrays.
Keys = tuple[str | int, ...]

_BOM = "\ufeff"
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder()


class _SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        content = content_of(path)
        self._exists = content is not None
        try:
            self._text = (content or b"").decode()
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self._refusal(f"line {line} is not UTF-8") from error
        self._newline = "\r\n" if "\r\n" in self._text else "\n"

    def get(self, *keys: str | int) -> Any:
        """Give a value, or None if there is none."""
        value = self._parse()
        try:
            for key in keys:
                value = value[key]
        except (LookupError, TypeError):
            return None
        return value

    def content(self) -> bytes | None:
        return self._text.encode() if self._text or self._exists else None

    def _parse(self) -> Any:
        raise NotImplementedError

    def _refusal(self, reason: object) -> AkashaError:
        return AkashaError(f"cannot use {self.path}: {reason}")


class _Member(NamedTuple):
    """Where a member of an object or array lies in the text."""

    key: str | int
    start: int
    value: int
    end: int


class JsonFile(_SettingsFile):
    """A JSON object, which may be missing or blank.

    `put` notes in `blanks` how each object or array that it fills was written, or None if it made it.
    Given the same notes, `remove` puts that back.
    """

    def __init__(self, path: Path, blanks: dict[str, str | None]) -> None:
        super().__init__(path)
        self._blanks = blanks
        if not isinstance(self._parse(), dict):
            raise self._refusal(f"line {self._line(self._skip(0))} does not begin an object")

    def put(self, keys: Keys, value: object) -> None:
        """Set a value, and make what leads to it. A position past an array's end adds to the array."""
        if not self._parse():
            self._blanks[self._name(())] = self._text if self._exists else None
            self._text = f"{{}}{self._newline}"
        holder = _Member("", 0, self._skip(0), len(self._text.rstrip()))
        for depth, key in enumerate(keys):
            if self._text[holder.value] != ("[" if isinstance(key, int) else "{"):
                kind = "an array" if isinstance(key, int) else "an object"
                raise self._refusal(f"{holder.key!r} on line {self._line(holder.value)} is not {kind}")
            members = self._members(holder.value)
            if not (found := _last(members, key)):
                if depth and not members:
                    self._blanks[self._name(keys[:depth])] = self._text[holder.value : holder.end]
                for end in range(len(keys) - 1, depth, -1):
                    value = [value] if isinstance(keys[end], int) else {keys[end]: value}
                    self._blanks[self._name(keys[:end])] = None
                return self._append(holder, members, key, value)
            holder = found
        return self._splice(holder.value, holder.end, self._format(value, self._indent(holder.start)))

    def remove(self, keys: Keys) -> None:
        """Take out a value that is there."""
        holder = _Member("", 0, self._skip(0), len(self._text))
        for key in keys[:-1]:
            holder = _last(self._members(holder.value), key) or holder
        members = self._members(holder.value)
        place = max(at for at, member in enumerate(members) if member.key == keys[-1])
        if place:
            self._splice(members[place - 1].end, members[place].end, "")
        elif members[1:]:
            self._splice(members[0].start, members[1].start, "")
        else:
            blank = self._blanks.get(self._name(keys[:-1]), "[]" if isinstance(keys[-1], int) else "{}")
            if not keys[:-1]:
                self._text, self._exists = blank or "", blank is not None
            elif blank is None:
                self.remove(keys[:-1])
            else:
                self._splice(holder.value, holder.end, blank)

    def _append(self, holder: _Member, members: list[_Member], key: str | int, value: object) -> None:
        label = "" if isinstance(key, int) else f"{json.dumps(key)}: "
        if members:
            gap = self._text[holder.value + 1 : members[0].start]
            indent = self._indent(members[0].start) if "\n" in gap else None
            lead = " " if indent is None else self._newline + indent
            self._splice(members[-1].end, members[-1].end, f",{lead}{label}{self._format(value, indent)}")
        else:
            outer, newline = self._indent(holder.value), self._newline
            inner = outer + self._unit()
            filling = f"{newline}{inner}{label}{self._format(value, inner)}{newline}{outer}"
            self._splice(holder.value + 1, holder.end - 1, filling)

    def _members(self, start: int) -> list[_Member]:
        text, at = self._text, self._skip(start + 1)
        members: list[_Member] = []
        while text[at] not in "]}":
            key, value = len(members), at
            if text[start] == "{":
                key, colon = _DECODER.raw_decode(text, at)
                value = self._skip(self._skip(colon) + 1)
            members.append(_Member(key, at, value, _DECODER.raw_decode(text, value)[1]))
            at = self._skip(members[-1].end)
            at = self._skip(at + 1) if text[at] == "," else at
        return members

    def _parse(self) -> Any:
        try:
            return json.loads(self._text.removeprefix(_BOM).rstrip() or "{}")
        except json.JSONDecodeError as error:
            raise self._refusal(f"line {error.lineno}, column {error.colno}: {error.msg}") from error

    def _format(self, value: object, indent: str | None) -> str:
        """Write a value over lines that begin with `indent`, or with None on one line."""
        text = json.dumps(value, indent=None if indent is None else self._unit())
        return text.replace("\n", f"{self._newline}{indent}")

    def _unit(self) -> str:
        return self._indent(self._skip(self._skip(0) + 1)) or "  "

    def _indent(self, at: int) -> str:
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        return line.removesuffix(line.lstrip(" \t"))

    def _skip(self, at: int) -> int:
        space = _SPACE.match(self._text, at)
        return space.end() if space else at

    def _line(self, at: int) -> int:
        return self._text.count("\n", 0, at) + 1

    def _splice(self, start: int, end: int, text: str) -> None:
        self._text = self._text[:start] + text + self._text[end:]

    def _name(self, keys: Keys) -> str:
        return "/".join(map(str, [self.path.name, *keys]))


class TomlFile(_SettingsFile):
    """A TOML document, in which whole tables of strings are put and removed. `blanks` is as in `JsonFile`."""

    def __init__(self, path: Path, blanks: dict[str, str | None]) -> None:
        super().__init__(path)
        self._blanks = blanks
        self._parse()

    def put(self, keys: Keys, table: Mapping[str, object]) -> None:
        if self.get(*keys) is not None:
            self.remove(keys)
        if not (self._exists or self._text):
            self._blanks[self.path.name] = None
        # A JSON string, or an array of them, is one in TOML too.
        lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in table.items()]
        is_open_line = bool(self._text) and not self._text.endswith("\n")
        lines = [f"[{_dotted(keys)}]", *lines]
        self._text += self._newline.join(["", "", *lines] if is_open_line else ["", *lines, ""])
        try:
            self._parse()
        except AkashaError as error:
            raise self._refusal(f"write {keys[0]} there as [{keys[0]}.NAME] tables, not inline") from error

    def remove(self, keys: Keys) -> None:
        """Take out a table and those inside it, but not the comments that follow."""
        wanted = self._parse()
        del wanted[keys[0]][keys[1]]
        header = rf"^[ \t]*\[{re.escape(_dotted(keys))}(?:\.[^\]\n]+)?\][^\r\n]*"
        body = r"(?:(?:\r?\n[ \t]*(?:#[^\r\n]*)?)*\r?\n[ \t]*[^\s#\[][^\r\n]*)*"
        table = rf"(?:(?:\r?\n){{1,2}}{header}{body}\Z|(?:^\r?\n)?{header}{body}(?:\r?\n|\Z))"
        self._text = re.sub(table, "", self._text, flags=re.MULTILINE)
        if {keys[0]: {}, **self._parse()} != wanted:
            raise self._refusal(f"take {_dotted(keys)} out of it by hand")
        self._exists = self._blanks.get(self.path.name, "") is not None

    def _parse(self) -> Any:
        try:
            return tomllib.loads(self._text.removeprefix(_BOM))
        except tomllib.TOMLDecodeError as error:
            last_line = f"at line {self._text.rstrip().count(chr(10)) + 1}"
            raise self._refusal(str(error).replace("at end of document", last_line)) from error


def _last(members: list[_Member], key: str | int) -> _Member | None:
    return next((member for member in reversed(members) if member.key == key), None)


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
