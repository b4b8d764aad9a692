"""Reduce a finished tool call to what matters when comparing it with others."""

import json
import re
import string
from collections.abc import Mapping
from contextlib import suppress

from akasha_session.watch import wording

Arguments = str | Mapping[str, object]

_NOTE = re.compile(r"description|explanation|justification|reason(ing)?|thought|intent|purpose", re.I)
# Whether another page or a longer wait helped shows in the result.
_DIAL = re.compile(
    r"offset|page|skip|limit|attempt|retry|timeout\w*|(start|end)_?(line|index)|request_?id|nonce",
    re.I,
)
_QUERY = re.compile(r'"(?:query|q|search|keywords?|terms?|pattern)":("(?:[^"\\]|\\.)+")')
_BOOKKEEPING = re.compile(r"todo|think|scratchpad|(?<![a-z])plan(?![a-z])", re.I)

# These are matched against the start of a result, in lower case.
_WAITING_CALL = re.compile(r"(?<![a-z])(sleep|wait|poll)(?![a-z])")
_WAITING_RESULT = re.compile(
    r"\b(running|pending|queued|waiting|in.progress|processing|starting|building|not ready|no new output)\b"
    r"|运行中|进行中|处理中|等待|排队"
)
_PASSING_FAULT = re.compile(r"\b(429|503)\b|rate.limit|(try again|retry) (later|in|after)|connection refused")
_ACKNOWLEDGEMENT = re.compile(r"\W*(ok\W*|done\W*|success\W*)?")
_CARRIED_OUT = re.compile(r"^\W*$|ed\b|\b(ok|done|success|sent|written|no output|exit code)")
_FAULT = re.compile(r"\n(?:fail(?:ed)?\b|[\w.]{0,40}error:).*")
_NOTHING_FOUND = re.compile(
    r"\b(no|0) (\w+ )?(match|result|found|hit)|\bnothing (was )?(found|match)|^\s*(\[\]|\{\})\s*$"
    r'|"(results?|matches|hits|documents)": ?\[\]|没有找到|未找到|无结果'
)
_NO_OUTPUT = re.compile(r"\W*(\(?no output|exit\b.{0,16}$|$)")
_SETBACK = re.compile(r"(?<!\b0 )(?<!\bno )(fail|error)|cannot|did not|失败|错误")

# What changes from one run of a command to the next. Each pattern begins with a literal or a digit, which
# `re` finds many times faster than one of several alternatives.
_NOISE = [
    re.compile(pattern, re.A)
    for pattern in (
        r"\d(?<!\w\d)\d*+(?::\d\d:\d\d(?:[.,]\d+)?|-\d\d-\d\dt[\d:.]+"
        r"|(?:\.\d+)? ?(?:[nµum]?s|secs?|seconds?|[a-z]{1,5}/s)\b(?! (?:left|remaining)))",
        r"tmp/?\w{6,}",
        *(rf"{label}\W{{1,4}}\d+" for label in ("attempt", "retry", "pid")),
        r"id(?:(?<=request.id)|(?<=requestid)|(?<=trace.id)|(?<=traceid)|(?<=req.id))\W{1,4}[\w.-]+",
        *(rf"{label}\W{{1,4}}[\w.-]+" for label in ("timestamp", "elapsed", r"duration\w{0,8}")),
    )
]
_ID = re.compile(
    r"\b(?:0x[0-9a-f]{6,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?!\d+\b)[0-9a-f]{8,}\b)", re.A
)
_ALPHANUMERIC = string.ascii_letters + string.digits
_BLANKS = string.whitespace.encode()
_HEX_ALIKE = bytes.maketrans(string.hexdigits.encode(), b"0" * len(string.hexdigits))
# Breaking at the lead bytes of Chinese and Japanese makes each character a word.
_KEEP_WORDS = bytes(
    byte if 0x7F < byte < 0xE3 or byte > 0xE9 or chr(byte) in _ALPHANUMERIC else 32 for byte in range(256)
)

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=repr)

_STATUS_CHARS = 300
# A shorter answer to a search is likelier to say that there is none.
_FINDING_CHARS = 40
# Longer texts are only hashed, so that a call never costs much more than that.
_READ_CHARS = 10_000


class Step:
    """One call and its result. Most results are new, so a trait is worked out only when asked for."""

    def __init__(self, tool: str, arguments: Arguments, result: str, failed: bool, media: str) -> None:
        self._tool, self._arguments = tool.lower(), _essential(arguments)
        self._status, self._length = result[:_STATUS_CHARS].lower(), len(result)
        self.failed = failed
        #: Hashes of the call without its notes, of the result as it came, and of it without clocks and ids.
        self.call = hash((tool, self._arguments))
        self.result = hash(result)
        outcome = _denoised(result)
        self._has_noise = len(outcome) < len(result)
        if self.found_nothing and (query := _QUERY.search(self._arguments)):
            outcome = _without_echo(outcome, query[1])
        self.outcome = hash((tool, wording.encode(outcome).translate(None, _BLANKS), media))
        #: A hash of the lines in which a test run or a traceback names its failures, or 0.
        self.faults = hash(faults) if (faults := frozenset(_FAULT.findall(outcome[-_READ_CHARS:]))) else 0
        self.words = set(wording.encode(self._arguments[:_READ_CHARS]).translate(_KEEP_WORDS).split())

    @property
    def is_bookkeeping(self) -> bool:
        return bool(_BOOKKEEPING.search(self._tool))

    @property
    def is_phrase(self) -> bool:
        """Tell a command or a query, which can be reworded, from values and from content to write."""
        return " " in self._arguments and "\\n" not in self._arguments

    @property
    def found_nothing(self) -> bool:
        if self._length > _STATUS_CHARS:
            return False
        is_search = self.failed or "search" in self._tool  # grep fails when it finds nothing
        return bool(_NOTHING_FOUND.search(self._status) or (is_search and _NO_OUTPUT.match(self._status)))

    @property
    def is_setback(self) -> bool:
        """Tell whether the call failed, or says that something did."""
        return self.failed or bool(_SETBACK.search(self._status))

    @property
    def is_answer(self) -> bool:
        """Tell whether the result is too long to be only an acknowledgement."""
        return self._length > (_FINDING_CHARS if "search" in self._tool else _STATUS_CHARS)

    @property
    def is_acknowledged(self) -> bool:
        """Tell whether the result may say only that the call was carried out, or give an id for it."""
        return self._has_noise or not self._status.isascii() or bool(_CARRIED_OUT.search(self._status))

    @property
    def is_silent(self) -> bool:
        """Tell whether the result is a bare acknowledgement, in which no progress could show."""
        return not self.failed and bool(_ACKNOWLEDGEMENT.fullmatch(self._status))

    @property
    def waits(self) -> bool:
        if not self.failed and _WAITING_CALL.search(
            f"{self._tool} {self._arguments[:_STATUS_CHARS].lower()}"
        ):
            return True
        waiting = _PASSING_FAULT if self.failed else _WAITING_RESULT
        return self._length <= _STATUS_CHARS and bool(waiting.search(self._status))


def call_key(tool: str, arguments: Arguments) -> int:
    return hash((tool, _essential(arguments)))


def as_text(arguments: Arguments) -> str:
    if isinstance(arguments, str):
        return arguments
    return json.dumps(dict(arguments), ensure_ascii=False, default=repr, skipkeys=True)


def _denoised(result: str) -> str:
    if len(result) > _READ_CHARS:
        return result
    text = result.lower()
    if b"0" * 8 in wording.encode(text).translate(_HEX_ALIKE):
        text = _ID.sub("", text)
    for noise in _NOISE:
        text = noise.sub("", text)
    return text


def _without_echo(outcome: str, query: str) -> str:
    """Take a query, given as JSON, out of an answer such as "No results for 'tides'", where it is no news."""
    with suppress(ValueError):
        words = json.loads(query).lower()
        return outcome.replace(words, "").replace(json.dumps(words)[1:-1], "")
    return outcome


def _essential(arguments: object) -> str:
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
        if isinstance(parsed, Mapping):
            kept = {str(key): _tidy(value) for key, value in parsed.items() if not _DIAL.fullmatch(str(key))}
            parsed = {key: value for key, value in kept.items() if not _NOTE.fullmatch(key)} or kept
        return _CANONICAL.encode(parsed)
    except (ValueError, TypeError, RecursionError):
        # Models do write broken JSON, and can be stuck on that very call.
        return str(arguments)


def _tidy(value: object) -> object:
    return " ".join(value.split()) if isinstance(value, str) and "\n" not in value else value
