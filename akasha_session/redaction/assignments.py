"""Tell a secret assigned to a name from ordinary code that uses the same names."""

import re
import string

Span = tuple[int, int]

_ENDING = rb"(?P<ending>(?i:key|token|secret|pass(?:w(?:or)?d|phrase)?|pwd)|" + "密码|密钥)".encode()
_QUOTE = rb"""\\{0,3}["'`]"""
_NEXT_LINE = rb"\r?\n[ \t]{0,64}(?:\d{1,6}(?:[:\t|-]|\xe2\x86\x92)[ \t]{0,64})?"  # tools number lines
_ASSIGNMENT = re.compile(
    rb"%(ending)s(?:"
    # name: DB_PASSWORD, then value: ...
    rb"(?P<pair>(?:%(quote)s,?\s{0,64}|%(next_line)s)(?:%(quote)s)?[Vv]alue(?:%(quote)s)?(?:: ?|=(?=\")))"
    rb"|(?:%(quote)s|\*\*|\]){0,3}"
    rb"(?P<type>(?:: ?[&\w\[]{0,16}?| )[Ss]tr[\w\]| ]{0,16}?(?= ?=))?"
    rb"(?P<sign>[ \t]{0,80}(?:[:?]=|=>|=(?!=)|:(?!:)|\xef\xbc[\x9a\x9d])(?:\*\*(?= ))?[ \t]{0,32})"
    rb"(?:[|>][+-]?%(next_line)s)?"  # a YAML block
    rb"|(?P<element>>(?=[^\s<]{1,256}</))"
    rb"|(?P<gap> ))" % {b"ending": _ENDING, b"quote": _QUOTE, b"next_line": _NEXT_LINE}
)
# Nothing may follow the repeat: a failure after it would try every way to pair up the backslashes.
_QUOTED = re.compile(
    rb"""(?:Secret\w{0,8}\(|[bru@])?("{3}|'{3}|%s)(?:(?<=["']{3})\\?\r?\n)?""" % _QUOTE
    + rb"""((?:[^\n\\"'`]+|(?!\1)(?:\\.|.))*)"""
)
_BARE = re.compile(rb"""[^\0- "'`,;&\\()\[\]{}<>\x7f-\xff]+""")
_SHELL_WORD = re.compile(rb"""[^\0- "'`\\\x7f-\xff]+""")
# YAML needs no quotes around punctuation in a password.
_REST_OF_LINE = re.compile(rb"""[^\s"'`\\=<\xe0-\xff]{0,64}[\w!@#$%^&*?](?=[\r\n]|\Z)""")
_JUDGED_BYTES = 128
_NAME_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_MAX_NAME_BYTES = 40

# A long word at most three short ones after the name, whatever the syntax between them.
_BETWEEN = rb"(?>(?:[^\w\\]{1,32}|\\[nrt]?){1,8})"
_NEARBY = re.compile(
    rb"%s(?:s|_\w{1,16}+)?(?:%s\w{1,12}+){0,3}?%s(?P<value>\w[\w+/-]{15,31})" % (_ENDING, _BETWEEN, _BETWEEN)
)
_ENCODED = re.compile(rb"[\w+/.~-]*[\w+/]=*")
_SYLLABLE = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+|\d+")

_PASSWORD_NAME = re.compile(r"(?:(?i:secret|passw(?:or)?d|passphrase|_pwd)|Pwd|_PASS|密码)\Z")
_TOKEN_NAME = re.compile(r"(?i)(?:key|token|authorization|密钥)\Z")
_INNOCENT_NAME = re.compile(
    r"(?i)(?:(?:sort|primary|foreign|cache|partition|public|group|row|hot|mon|tur|don|hoc)[_-]?key"
    r"|(?:eos|bos|pad|unk|sep|mask|cls)_token)\Z"
)
_PLACEHOLDER = re.compile(
    r"(?i)\$\{.*|\$\(.*|\$[a-z_]+|%\w+%|\{.*\}|<.*>|[*x.]+|(?:~|\.\.?)?(?:/[a-z_.-]+\d{0,4})+/?|[a-z]:[\\/].*"
    r"|true|false|none|null|nil|undefined|str|string|bytes|int|any|await|new|required|optional"
)
_WORD = r"(?:[A-Z]?[a-z]{1,14}+(?:[A-Z][a-z]{2,14}+){0,5}|[A-Z]{1,12}+)"
_IDENTIFIER = re.compile(rf"_{{0,2}}{_WORD}(?:[._]_?{_WORD}){{0,8}}")
_REFERENCE = re.compile(
    r"(?:\w+\.)+[a-z_A-Z]+|(?:\w*_)?(?i:key|token|secret|password|pwd?)|[a-z]+(?:Password|Secret)"
    r"|[A-Z]\w*(?:Key|Token)|Secret(?:Str|Bytes)"
)
_MIN_TOKEN_LENGTH = 8


def assigned_secret(data: bytes, at: int) -> Span | None:
    """Find the secret given to the name whose ending starts at `at`."""
    return _assigned(data, at) or _random_word_nearby(data, at)


def is_secret_literal(name: str, value: str) -> bool:
    """Tell whether a literal value is a secret, going by the name that it is given."""
    if _PASSWORD_NAME.search(name[-10:]):
        return bool(value) and not _PLACEHOLDER.fullmatch(value)
    if len(value) < _MIN_TOKEN_LENGTH or not _TOKEN_NAME.search(name[-13:]):
        return False
    if _INNOCENT_NAME.search(name) or _PLACEHOLDER.fullmatch(value):
        return False
    # A plain `key` is mostly a dictionary's, so there the value must look random.
    return name.lower() != "key" or not (" " in value or _IDENTIFIER.fullmatch(value.replace("-", "_")))


def _assigned(data: bytes, at: int) -> Span | None:
    assignment = _ASSIGNMENT.match(data, at)
    if not assignment or (assignment["gap"] and data[at - 1 : at] != b"-"):
        return None
    name, sign, start = _name(assignment), assignment["sign"], assignment.end()
    is_flag = name.startswith("--")
    if not (sign or is_flag) and (assignment["gap"] or name.lower() == "key"):
        return None
    if quoted := _QUOTED.match(data, start):
        return quoted.span(2) if is_secret_literal(name, quoted[2].decode(errors="replace")) else None
    # NAME=value and --name value are shell, where a bare word is a literal.
    is_shell = is_flag or (name.isupper() and sign == b"=")
    word = _SHELL_WORD if is_shell else _BARE
    head = word.match(data, start, start + _JUDGED_BYTES)
    if not head or assignment["type"] or not is_secret_literal(name, value := head[0].decode()):
        return None
    if is_shell:
        is_code = value.startswith("-" if is_flag else "os.")
    else:
        is_call = data[head.end() : head.end() + 1] in (b"(", b"[", b"<") and _is_name(value)
        is_code = (is_call and not assignment["element"]) or _is_variable(name, value, sign)
    if is_code:
        return None
    end = (word.match(data, start) or head).end()
    rest = _PASSWORD_NAME.search(name) and _REST_OF_LINE.match(data, end)
    return start, rest.end() if rest else end


def _random_word_nearby(data: bytes, at: int) -> Span | None:
    """Cover forms that no rule names, such as `ENV API_KEY ...`. A hash has one case, and so survives."""
    if not (nearby := _NEARBY.match(data, at)):
        return None
    if not _looks_random(nearby["value"]) or _INNOCENT_NAME.search(_name(nearby)):
        return None
    return (_ENCODED.match(data, nearby.start("value")) or nearby).span()


def _looks_random(word: bytes) -> bool:
    """Tell whether a word changes between capitals, small letters and digits more often than a name does."""
    letters = word.removeprefix(b"0x")
    return letters.lower() != letters != letters.upper() and 3 * len(_SYLLABLE.findall(word)) > len(word)


def _name(match: re.Match[bytes]) -> str:
    before = match.string[max(0, match.start() - _MAX_NAME_BYTES) : match.start()]
    return (before[len(before.rstrip(_NAME_BYTES)) :] + match["ending"]).decode()


def _is_name(value: str) -> bool:
    return all(part.isidentifier() for part in value.replace("::", ".").split("."))


def _is_variable(name: str, value: str, sign: bytes | None) -> bool:
    """Tell whether an unquoted value is a variable or a type, rather than a secret."""
    if _REFERENCE.fullmatch(value) and _is_name(value):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return False
    return not _PASSWORD_NAME.search(name) or ("_" in value and sign == b" = ")
