"""What the rules have in common."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import cache

MARK = "[redacted]"

#: Where a secret starts and ends, and its kind in words, such as "a password".
Finding = tuple[int, int, str]
#: Given a text and a place where one of its anchors occurs, a rule finds the secrets that belong to it.
Rule = Callable[[str, int], Iterable[Finding]]

#: A quotation mark, perhaps escaped because the text is itself quoted.
QUOTE = r"""(?:\\{0,3}["'`])"""
#: No letter or digit stands before, unless it ends an escape of JSON, a URL or a terminal.
WORD_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9A-F]{2})"
    r"|(?<=\[\dm)|(?<=[\[;]\d\dm))"
)


@cache
def regex(source: str) -> re.Pattern[str]:
    """Compile on first use: most rules are never needed, and commands must start quickly."""
    return re.compile(source, re.ASCII)


def line_before(text: str, at: int, limit: int) -> str:
    return text[max(0, at - limit) : at].rpartition("\n")[2]


def run_end(source: str, text: str, at: int, limit: int = sys.maxsize) -> int:
    """Say where a pattern's match at `at` ends, looking no further than `limit`; `at` if there is none."""
    match = regex(source).match(text, at, limit)
    return match.end() if match else at


def preceded_by(source: str, text: str, at: int, reach: int) -> bool:
    """Tell whether a pattern matches up to `at`, within `reach` characters."""
    return bool(regex(rf"(?:{source})\Z").search(text, max(0, at - reach), at))
