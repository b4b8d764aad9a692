"""Tell a secret assigned to a name from ordinary code that uses the same names."""

import re

_ASSIGNMENT = re.compile(
    rb"(?i)(?P<ending>key|token|secret|passw(?:or)?d|" + "密码".encode() + rb")(?:"
    rb"""(?:\\{0,3}["'])?\]?(?:: ?(?:str|string)(?= ?=))?"""
    rb"(?P<sign>[ \t]{0,32}(?::=|=>|=(?!=)|:(?!:)|" + "：".encode() + rb")[ \t]{0,32})"
    rb"|(?P<gap> ))"
)
_QUOTED = re.compile(rb"""[bru]?(\\{0,3}["'`])((?:\\.|[^\n]){1,4096}?)(?:\1|(?=\n)|\Z)""")
_BARE = re.compile(rb"""(?:(?![\s"'`,;&\\()\[\]{}<>])[!-~]){1,4096}""")
_SHELL_WORD = re.compile(rb"""(?:(?![\s"'`\\])[!-~]){1,4096}""")
_NAME_BEFORE = re.compile(rb"[\w-]*\Z")
_MAX_NAME_BYTES = 40

_PASSWORD_NAME = re.compile(r"(?i)(?:secret|passw(?:or)?d|密码)\Z")
_TOKEN_NAME = re.compile(r"(?i)(?:key|token|authorization)\Z")
_INNOCENT_NAME = re.compile(
    r"(?i)(?:(?:sort|primary|foreign|cache|partition|public|group|row|hot|mon|tur|don|hoc)[_-]?key"
    r"|(?:eos|bos|pad|unk|sep|mask|cls)_token)\Z"
)
_PLACEHOLDER = re.compile(
    r"(?i)\$\{.*|\$\(.*|\$[a-z_]+|%\w+%|\{.*\}|<.*>|[*x.]+|(?:~|\.\.?)?(?:/[a-z_.-]+\d{0,4})+/?|[a-z]:[\\/].*"
    r"|true|false|none|null|nil|undefined|str|string|bytes|int|any|await|new|required|optional"
)
_WORD = r"(?:[A-Z]?[a-z]{1,14}(?:[A-Z][a-z]{2,14}){0,5}|[A-Z]{1,12})"
_IDENTIFIER = re.compile(rf"_{{0,2}}{_WORD}(?:[._]_?{_WORD}){{0,8}}")
_REFERENCE = re.compile(
    r"(?:\w+\.)+[a-z_A-Z]+|(?:\w*_)?(?i:key|token|secret|password|pwd?)|[a-z]+(?:Password|Secret)"
)
_MIN_TOKEN_LENGTH = 8


def assigned_secret(data: bytes, at: int) -> tuple[int, int] | None:
    """Find the secret assigned to the name whose ending starts at `at`."""
    assignment = _ASSIGNMENT.match(data, at)
    if not assignment or (assignment["gap"] and data[at - 1 : at] != b"-"):
        return None
    before = _NAME_BEFORE.search(data[max(0, at - _MAX_NAME_BYTES) : at])
    name = ((before[0] if before else b"") + assignment["ending"]).decode()
    is_flag = name.startswith("--")
    if assignment["gap"] and not is_flag:
        return None
    if quoted := _QUOTED.match(data, assignment.end()):
        value = quoted[2].decode(errors="replace")
        is_empty = quoted[2].startswith(quoted[1])
        return quoted.span(2) if not is_empty and is_secret_literal(name, value) else None
    # NAME=value and --name value are shell, where a bare word is a literal.
    is_shell = is_flag or (name.isupper() and assignment["sign"] == b"=")
    bare = (_SHELL_WORD if is_shell else _BARE).match(data, assignment.end())
    if not bare or not is_secret_literal(name, value := bare[0].decode()):
        return None
    if is_shell:
        return None if value.startswith(("-", "os.")) else bare.span()
    is_call = data[bare.end() : bare.end() + 1] in (b"(", b"[", b"<") and _is_name(value)
    return None if is_call or _is_code(name, value, assignment["sign"]) else bare.span()


def is_secret_literal(name: str, value: str) -> bool:
    """Tell whether a literal value is a secret, going by the name that it is given."""
    if _PASSWORD_NAME.search(name[-8:]):
        return bool(value) and not _PLACEHOLDER.fullmatch(value)
    if len(value) < _MIN_TOKEN_LENGTH or not _TOKEN_NAME.search(name[-13:]):
        return False
    if _INNOCENT_NAME.search(name) or _PLACEHOLDER.fullmatch(value):
        return False
    # A plain `key` is mostly a dictionary's, so there the value must look random.
    return name.lower() != "key" or not (" " in value or _IDENTIFIER.fullmatch(value.replace("-", "_")))


def _is_name(value: str) -> bool:
    return all(part.isidentifier() for part in value.replace("::", ".").split("."))


def _is_code(name: str, value: str, sign: bytes) -> bool:
    """Tell whether an unquoted value is a variable rather than a secret."""
    if _REFERENCE.fullmatch(value) and _is_name(value):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return False
    return not _PASSWORD_NAME.search(name) or ("_" in value and sign == b" = ")
