"""Reduce a finished tool call to what matters when comparing it with others."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

_NOTE = re.compile(r"description|explanation|justification|reason(ing)?|thought|intent|purpose", re.I)
# Whether another page or a longer wait helped shows in the result.
_DIAL = re.compile(
    r"offset|page|skip|limit|attempt|retry|timeout\w*|(start|end)_?(line|index)|request_?id|nonce",
    re.I,
)
_BOOKKEEPING = re.compile(r"todo|think|scratchpad|(?<![a-z])plan(?![a-z])", re.I)
_WAITING_CALL = re.compile(r"(?<![a-z])(sleep|wait|poll)(?![a-z])", re.I)
_WAITING_RESULT = re.compile(
    r"\b(running|pending|queued|waiting|in.progress|processing|starting|building|not ready|no new output)\b"
    r"|运行中|进行中|处理中|等待|排队",
    re.I,
)
_PASSING_FAULT = re.compile(
    r"\b(429|503)\b|rate.limit|(try again|retry) (later|in|after)|connection refused", re.I
)
_ACKNOWLEDGEMENT = re.compile(r"\W*(ok\W*|done\W*|success\W*)?", re.I)
_NOTHING_FOUND = re.compile(r"\b(no|0) (\w+ )?(match|result|output|found)|^\W*(exit|$)", re.I)
_NOISE = re.compile(
    r"""\b(?: \d\d?:\d\d:\d\d(?:[.,]\d+)? | \d{4}-\d\d-\d\dT[\d:.]+
            | \d+(?:\.\d+)?\ ?(?:[nµum]?s|secs?|seconds?|[a-z]{1,5}/s)\b(?!\ (?:left|remaining))
            | 0x[0-9a-f]{6,} | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} | (?!\d+\b)[0-9a-f]{8,}\b
            | tmp/?\w{6,} | (?:attempt|retry)\W{1,4}\d+
            | (?:pid|(?:request|trace|req)[-_\ ]?id|timestamp|elapsed|duration\w{0,8})\W{1,4}[\w.-]+ )""",
    re.I | re.X,
)
# A shorter answer to a search is likelier to say that there is none.
_FINDING_CHARS = 40
_STATUS_CHARS = 300
# Longer results are compared as they are, so that a call never costs more than hashing it.
_NOISY_CHARS = 10_000


class Step(NamedTuple):
    """One call and its result, as hashes and traits."""

    tool: str
    call: int
    action: int
    """The call without its notes, and the result without clocks and ids."""
    result: int
    """The result as it came."""
    kind: int
    """The action or, for a refusal or a search, the tool and its answer whatever the arguments."""
    failed: bool
    waits: bool
    silent: bool
    """The result is a bare acknowledgement, in which no progress could show."""
    bookkeeping: bool


def describe_step(name: str, arguments: object, result: str, *, failed: bool, media: str) -> Step:
    call = essential_arguments(arguments)
    outcome = _NOISE.sub("", result) if len(result) <= _NOISY_CHARS else result
    outcome += media
    status = result[:_STATUS_CHARS]
    action = hash((name, call, outcome, failed))
    answered = failed or ("search" in name.lower() and len(result) >= _FINDING_CHARS)
    return Step(
        tool=name,
        call=hash((name, call)),
        action=action,
        result=hash(result),
        kind=hash((name, outcome)) if answered and not _NOTHING_FOUND.search(status) else action,
        failed=failed,
        waits=bool(
            (not failed and _WAITING_CALL.search(f"{name} {call[:_STATUS_CHARS]}"))
            or (status == result and (_PASSING_FAULT if failed else _WAITING_RESULT).search(status))
        ),
        silent=not failed and bool(_ACKNOWLEDGEMENT.fullmatch(status)),
        bookkeeping=bool(_BOOKKEEPING.search(name)),
    )


def essential_arguments(arguments: object) -> str:
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
        if isinstance(parsed, Mapping):
            kept = {str(key): _tidy(value) for key, value in parsed.items() if not _DIAL.fullmatch(str(key))}
            parsed = {key: value for key, value in kept.items() if not _NOTE.fullmatch(key)} or kept
        return json.dumps(parsed, sort_keys=True, default=repr)
    except (ValueError, TypeError, RecursionError):
        # Models do write broken JSON, and can be stuck on that very call.
        return str(arguments)


def _tidy(value: object) -> object:
    return " ".join(value.split()) if isinstance(value, str) and "\n" not in value else value
