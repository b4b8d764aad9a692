"""Redact JSON values, such as a tool's arguments, in which a secret is known by its neighbours too."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from akasha_session.redaction.findings import MARK, Finding, regex
from akasha_session.redaction.labels import Label, label_of
from akasha_session.redaction.syntaxes import cookies_in
from akasha_session.redaction.text import find_secrets, masked, redact, without_escapes
from akasha_session.redaction.values import JUDGED_CHARS, is_secret

# Fields that say what another field of the same object is, and the fields that they speak of.
_NAMING = {
    *("name", "key", "id", "type", "field", "header", "variable"),
    *("parameterkey", "parametername", "fieldname"),
    *("selector", "element", "locator", "target", "label", "placeholder", "xpath", "css"),
}
_NAMED = {"value", "values", "val", "parametervalue", "default", "data", "text", "input", "keys", "content"}
_MAX_NAME_CHARS = 120
_MAX_COMMAND_WORDS = 200


def redact_value(value: Any, name: str = "") -> Any:
    """Redact every string in a JSON value. `name` is the field that holds it."""
    return _Walk().field(name, value)


def secret_kinds(value: Any) -> set[str]:
    """Say in words, such as "a private key", what redaction would take out of a text or a JSON value."""
    walk = _Walk(kinds := set[str]())
    walk.field("", value)
    return kinds


class _Walk:
    def __init__(self, kinds: set[str] | None = None) -> None:
        self._kinds = kinds

    def field(self, name: str, value: Any, outer: Label | None = None) -> Any:
        """Redact a field's value. `outer` is what the fields around it say of it."""
        name = name[-_MAX_NAME_CHARS:]
        label = label_of(name) or outer
        if isinstance(value, str):
            return self._string(name, value, label)
        if isinstance(value, dict):
            return self._object(name, value, label)
        if isinstance(value, list | tuple):
            return self._list(name, value, label)
        is_number = isinstance(value, int) and not isinstance(value, bool)
        return self._mark(label) if label is Label.PASSWORD and is_number and value > 999 else value

    def _string(self, name: str, value: str, label: Label | None) -> str:
        if name.lower().endswith(("cookie", "cookies")):
            value = self._masked(value, list(cookies_in(value, 0, len(value))))
        elif label and is_secret(label, _without_scheme(value)):
            return self._mark(label)
        if self._kinds is not None:
            self._kinds.update(kind for _, _, kind in find_secrets(without_escapes(value)))
            return value
        return redact(value)

    def _object(self, name: str, fields: dict[Any, Any], label: Label | None) -> dict[str, Any]:
        if name.lower() == "cookies":
            label = Label.PASSWORD  # of which each field inherits a doubt
        named = label
        if not _NAMED.isdisjoint(names := [_plain(key) for key in fields]):
            described = (item for key, item in zip(names, fields.values(), strict=True) if key in _NAMING)
            named = next(filter(None, map(_label_described, described)), label)
        if isinstance(program := fields.get("command"), str) and _is_command(fields.get("args")):
            fields = {**fields, "args": self._neighbours("", [program, *fields["args"]])[1:]}
        redacted = {}
        for (key, item), plain in zip(fields.items(), names, strict=True):
            if fields.get("kind") == "Secret" and plain in ("data", "stringdata") and isinstance(item, dict):
                item = {
                    entry: self._mark(Label.KEY) if data != MARK else data for entry, data in item.items()
                }
            # What a secret's object holds besides the secret, such as its id or its user, is no secret.
            inherited = label.doubted if label and plain not in _NAMING and not _is_about(plain) else None
            redacted[self._string("", str(key), None)] = self.field(
                str(key), item, named if plain in _NAMED else inherited
            )
        return redacted

    def _list(self, name: str, items: Sequence[Any], label: Label | None) -> list[Any]:
        if _is_command(items):
            items = self._neighbours(name, items)
        return [self.field(name, item, label) for item in items]

    def _neighbours(self, name: str, words: Sequence[str]) -> list[str]:
        """Redact a pair of name and value, or the words of a command, which only mean something together."""
        if len(words) == 2 and len(words[0]) <= _MAX_NAME_CHARS:
            label = Label.PASSWORD if name.lower() == "auth" else label_of(words[0])
            if label is Label.PASSWORD and name.lower() != "auth" and words[0].islower():
                label = label.doubted  # it may be a list of fields
            words = [words[0], self._string(words[0], words[1], label)]
        if not any(word.startswith("-") or word in ("set", "user", "add_user") for word in words):
            return list(words)
        shown = [f'"{word}"' if " " in word else word for word in words]
        starts = list(accumulate((len(word) + 1 for word in shown), initial=0))
        findings = find_secrets(" ".join(shown))
        redacted = []
        for word, quoted, start in zip(words, shown, starts, strict=False):
            start += quoted != word
            inside = [
                (max(0, first - start), min(len(word), last - start), kind)
                for first, last, kind in findings
                if first < start + len(word) and last > start
            ]
            redacted.append(self._masked(word, inside))
        return redacted

    def _masked(self, text: str, findings: list[Finding]) -> str:
        if self._kinds is not None:
            self._kinds.update(kind for _, _, kind in findings)
        return masked(text, findings)

    def _mark(self, label: Label) -> str:
        if self._kinds is not None:
            self._kinds.add(label.kind)
        return MARK


def _is_command(words: Any) -> bool:
    """Tell whether a value could be the words of a command line."""
    return (
        isinstance(words, list | tuple)
        and len(words) <= _MAX_COMMAND_WORDS
        and all(isinstance(word, str) for word in words)
    )


def _plain(key: Any) -> str:
    return str(key).lower().replace("_", "")


def _is_about(key: str) -> bool:
    return key.endswith(("id", "user", "name", "email", "url", "path", "hash", "model", "version"))


def _without_scheme(value: str) -> str:
    return regex(r"(?i)\A(?:bearer|basic|token|bot) ").sub("", value[:JUDGED_CHARS])


def _label_described(description: Any) -> Label | None:
    """Read a name, or a description of a form's field such as `input[type=password]`."""
    if not isinstance(description, str) or len(description) > _MAX_NAME_CHARS:
        return None
    if description.lower().endswith("cookie"):
        return Label.MAYBE_PASSWORD
    return label_of(regex(r"(?i)[\W_]*(?:input|field|text ?box|box|text)\W*\Z").sub("", description))
