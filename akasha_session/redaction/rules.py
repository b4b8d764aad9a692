"""What a secret looks like.

Each rule is tried only where its anchor occurs, and none rescans what it has passed, so time is linear.
"""

import re
from collections.abc import Callable
from typing import Any

from akasha_session.redaction.assignments import Span, assigned_secret, is_secret_literal

MARK = "[redacted]"

Rule = Callable[[bytes, int], Span | None]

# Not inside a word, though an escape of JSON, a URL or a terminal may stand before.
_AFTER_ESCAPE = rb"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9A-F]{2})|(?<=\[\dm)|(?<=[\[;]\d\dm)"
_START = rb"(?:(?<![A-Za-z0-9])|%s)" % _AFTER_ESCAPE
_KEY_FENCE = re.compile(rb"-----(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?(?:-----)?")
_KEY_TO_END = re.compile(rb"(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----")
# Runs of base64, with line ends, escapes, line numbers or armour headers between them.
_KEY_BODY = re.compile(rb"(?:.{0,80}?[A-Za-z0-9+/=]{24,}+)*+(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]+\Z)?", re.DOTALL)
_MAX_KEY_BYTES = 1 << 14
_MAX_COMMAND_BYTES = 400
_SHORTEST_SECRET = len("secret=x")


def _pattern(source: bytes) -> Rule:
    """Make a rule of a pattern whose first group, or else whole match, is the secret."""

    def rule(data: bytes, at: int) -> Span | None:
        # Compiled on first use: most anchors never turn up, and commands must start quickly.
        match = re.compile(source).match(data, at)
        return match.span(match.lastindex or 0) if match else None

    return rule


def _private_key(data: bytes, at: int) -> Span | None:
    """Cover a key from whichever of its fences survived truncation."""
    fence = _KEY_FENCE.match(data, at)
    if not fence:
        return None
    if fence[1] == b"BEGIN":
        whole = _KEY_TO_END.match(data, fence.end(), at + _MAX_KEY_BYTES)
        body = whole or _KEY_BODY.match(data, fence.end())
        return at, body.end() if body else fence.end()
    earliest = max(0, at - _MAX_KEY_BYTES)
    earliest = max(earliest, data.rfind(b"-----", earliest, at))
    body = _KEY_BODY.match(data[earliest:at][::-1])
    return at - (body.end() if body else 0), fence.end()


def _option(programs: tuple[bytes, ...], source: bytes) -> Rule:
    """Make a rule for an option that holds a password only after one of some programs."""
    value = _pattern(source)

    def rule(data: bytes, at: int) -> Span | None:
        before = data[max(0, at - _MAX_COMMAND_BYTES) : at].replace(b"\\\n", b" ").rpartition(b"\n")[2]
        return value(data, at) if any(program in before for program in programs) else None

    return rule


_CREDENTIAL = rb"[\w.~+/=:-]"
_UNDERSCORED_TOKEN = _pattern(
    _START + rb"(?:(?:gh[pousr]|github_pat)_\w{16,}|(?:npm|hf|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,})"
)
_HYPHENATED_TOKEN = _pattern(
    _START + rb"(?:sk-(?![a-z]{1,12}(?:-[a-z]{1,12}){1,8}(?![\w-]))[\w-]{16,}"
    rb"|xox[a-z]-[\w-]{8,}|glpat-[\w.-]{15,}[\w-])"
)
_AWS_KEY = _pattern(_START + rb"AKIA[A-Z0-9]{16,}")
_GOOGLE_KEY = _pattern(_START + rb"AIza[\w-]{20,}")
_COOKIE = _pattern(rb"""(?i)cookie\\?["']?: ?\\?["']?[\w.-]{1,64}=([^\r\n"'\\]{8,})""")
_CURL_USER = _option((b"curl ",), rb"""(?:-u|--user)[ =]?\\?["']?[^\s:]{1,128}:([^\s"'\\$][^\s"'\\]*)""")
_MYSQL_PASSWORD = _option((b"mysql", b"mariadb"), rb"""-p\\?["']?(?!\d+:\d)([^\s"'\\$][^\s"'\\]*)""")
_JWT = _pattern(rb"(?:(?<![\w-])|%s)eyJ[\w-]{6,}+\.[\w-]{2,}+(?:\.[\w-]*+)*+" % _AFTER_ESCAPE)
_AUTHORIZATION = _pattern(
    rb"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}[bf]?\\?["']?(?:"""
    rb"(?:digest|oauth|aws4[\w-]{0,20}) +([^\r\n]+)"
    rb"|(?:bearer|basic|token|bot|apikey|negotiate) +(" + _CREDENTIAL + rb"+)"
    rb"|(?:[\w-]{1,20} +)?(?![a-z._]{1,24}(?![\w.~+/=-]))(" + _CREDENTIAL + rb"{8,}))"
)
_BEARER = _pattern(rb"(?i)bearer +(?![a-z-]{1,24}(?![\w~+/=-]))(" + _CREDENTIAL + rb"{16,})")
_URL_CREDENTIALS = _pattern(
    rb"""://(?:([^\s/:"'<>]{0,128}:(?!\d{1,5}[/?#,)\]])(?:[^\s"'<>@:]++|:(?!//)){1,16}"""
    rb"""(?:@[^\s/"'<>@]{1,64}){0,3})|([\w%-]{20,}+))@"""
)

# Anchors are sought in the lower-cased text, with one scan for each opening byte: an anchor's rarest.
# Each way to go on from there has one group, which looks back to where the rule starts.
_ANCHORS: dict[bytes, dict[bytes, Rule]] = {
    rb"_(?=\w{16})": dict.fromkeys(
        [rb"(?<=(gh.|npm)_)", rb"(?<=(hf|[sr]k)_)", rb"(?<=(github_pat)_)"], _UNDERSCORED_TOKEN
    ),
    b"-": {
        **dict.fromkeys([rb"(?<=(sk)-)", rb"(?<=(xox.)-)", rb"(?<=(glpat)-)"], _HYPHENATED_TOKEN),
        rb"-(?<=(-)-)---[be]": _private_key,
        **dict.fromkeys([rb"u(?<= (-)u)", rb"-user(?<=(-)-user)"], _CURL_USER),
        rb"p(?<= (-)p)": _MYSQL_PASSWORD,
    },
    b"k": {
        rb"ia(?<=(a)kia)": _AWS_KEY,
        rb"ie(?<=(coo)kie)": _COOKIE,
        rb"ey(?<=(k)ey)s?(?![a-z])": assigned_secret,
        rb"en(?<=(to)ken)s?(?![a-z])": assigned_secret,
    },
    b"j": {rb"(?<=(ey)j)": _JWT},
    b"z": {rb"(?<=(authori)z)": _AUTHORIZATION, rb"a(?<=(ai)za)": _GOOGLE_KEY},
    b"b": {rb"earer (?<=(b)earer )": _BEARER},
    b":": {rb"//(?<=(:)//)": _URL_CREDENTIALS},
    b"c": {rb"ret(?<=(se)cret)": assigned_secret},
    b"p": dict.fromkeys([rb"ass(?<=(p)ass)(?![a-oq-vx-z])", rb"wd(?<=(p)wd)"], assigned_secret),
    b"\xaf": {rb"\x86(?<=(\xe5)\xaf\x86)": assigned_secret},  # 密
}
_SCANS = [
    (opening[0], re.compile(b"%s(?:%s)" % (opening, b"|".join(rules))).search, list(rules.values()))
    for opening, rules in _ANCHORS.items()
]


def redact(text: str) -> str:
    """Replace each secret with a mark. Call this before cutting a text, as half a secret is hard to tell."""
    if "\x1b" in text:  # a colour code would hide a secret, and glue itself to the next word
        text = re.sub(r"\x1b\[[0-9;:]*[mK]", "", text)
    data = text.encode(errors="replace")
    spans = _secret_spans(data) if len(data) >= _SHORTEST_SECRET else []
    if not spans and text.isascii():
        return text
    kept, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            kept.append(data[done:start])
        done = max(done, end)
    return MARK.encode().join([*kept, data[done:]]).decode(errors="replace")


def redact_value(value: Any, name: str = "") -> Any:
    """Redact every string in a JSON value, where a field's name can mark its value as secret too."""
    if isinstance(value, dict):
        return {redact(str(key)): redact_value(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_value(item, name) for item in value]
    if isinstance(value, str | int) and is_secret_literal(name, str(value)):
        return MARK
    return redact(value) if isinstance(value, str) else value


def _secret_spans(data: bytes) -> list[Span]:
    spans, lowered = [], data.lower()
    for opening, find_anchor, rules in _SCANS:
        anchor = opening in lowered and find_anchor(lowered)
        while anchor:
            group = anchor.lastindex or 1
            span = rules[group - 1](data, anchor.start(group))
            spans += [span] if span else []
            anchor = find_anchor(lowered, max(anchor.end(), span[1] if span else 0))
    return spans
