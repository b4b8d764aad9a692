"""Notice when an error was overcome, and by which command."""

import re
from collections.abc import Sequence
from hashlib import blake2b

from attrs import Factory, define

from akasha_session._patterns import lazy
from akasha_session.work.prose import both_ends
from akasha_session.work.shell import effects, is_retry, runs_tests

#: With its explanation, a longer command would not fit into a reminder.
MAX_FIX_CHARS = 160
_SEARCHED_CHARS = 3000
_SEARCHED_LINES = 12
_LINE_CHARS = 200
_MAX_OPEN = 6
_PATIENCE = 12  # commands, after which a success has nothing to do with the error

# Stack frames, rules across the page, lists of failed tests, and the host's own words.
_NO_ERROR = ("    ", "\t", '  File "', "==", "--", "__", "FAILED ", "ERROR ", "[exit code", "Exit code", "<")
_COLOUR = lazy(r"\x1b\[[0-9;]*[A-Za-z]")
# The code is not at fault in these, so they recur in other sessions, whatever is being written.
_OF_THE_ENVIRONMENT = lazy(
    r"no module named|command not found|: not found|is not recognized as|cannot find (?:module|package)"
    r"|permission denied|unrecognized (?:arguments|option)|unknown (?:option|flag|command)|missing script"
    r"|invalid (?:option|choice)|no rule to make target|not (?:installed|configured|running)|is not set"
    r"|codec can't|connection refused|could not connect|cannot connect|econnrefused|eaddrinuse|eresolve"
    r"|already in use|shared (?:object|librar)|externally.managed|environment variable|no upstream"
    r"|requires (?:python|node)|找不到命令|未找到命令|权限不够|拒绝连接"
)
_OF_ANYTHING = lazy(
    r"(?:error|exception)\b(?:\[\w+\]| ts\d+)?: *\S|^(?:fatal|panic|error|e|npm err(?:or|!))[: ]|no such file"
    r"|\b(?:cannot|could not|unable to|failed to) \w|\bnot found\b|\bdenied\b|错误|失败|无法|找不到"
)
# These say that the code is wrong, and the next time it will be wrong in another way.
_OF_THE_CODE = lazy(
    r"assert|(?:syntax|indentation|tab|name)error|^failed |^error: test|\b\d+ (?:failed|errors?)\b"
)
_TALLY = lazy(r"\b\d+ (?:failed|failing|passed|errors?)\b|\b(?:failures|errors)=\d")
_LACKS = lazy(r"""(?:module named|find \w+) ['"]?([\w@/-]+)|([\w-]+): (?:command )?not found""")
_SPEAKER = lazy(r"^(?:e +)?(?:(?:\S*(?:error|exception|sh|python[\d.]*|fatal)|line \d+|\d+): +)+")
_VARIABLE = lazy(r"(?:[a-z]:)?[\w.~-]*[/\\](?=[\w.])|\b0x[0-9a-f]+|\b[0-9a-f]{7,}\b|\b\d+\b|\W")


@define
class Failure:
    """An error that is not yet overcome, and what has happened since."""

    signature: str
    command: str
    of_the_environment: bool
    #: What the error says is missing.
    lacks: str
    age: int = 0
    #: A retry has since failed in another way, so later steps are for that.
    is_past: bool = False
    steps: list[str] = Factory(list)
    edited: list[str] = Factory(list)


def error_lines(output: str) -> list[str]:
    """List the lines of a failed command's output that say what went wrong, the most telling first."""
    lines = _COLOUR.sub("", both_ends(output, 2 * _SEARCHED_CHARS)).strip().splitlines()
    lines = [line.strip()[:_LINE_CHARS] for line in lines if line and not line.startswith(_NO_ERROR)]
    ends = dict.fromkeys([*lines[: -_SEARCHED_LINES - 1 : -1], *lines[: _SEARCHED_LINES // 2]])
    for pattern in (_OF_THE_ENVIRONMENT, _OF_ANYTHING):
        if found := [line for line in ends if pattern.search(line.lower()) and line[-1:] != ":"]:
            return found[:4]
    return lines if len(lines) == 1 else []


def last_words(output: str) -> str:
    """Give a command's count of failed tests, or else the last line that it wrote."""
    lines = _COLOUR.sub("", output[-_SEARCHED_CHARS:]).splitlines()
    said = [
        line.strip("= ") for line in lines if re.search(r"\w", line) and not line.startswith(("[exit", "</"))
    ]
    tallies = [line for line in said[-_SEARCHED_LINES:] if _TALLY.search(line)]
    return "".join((tallies or said)[-1:])[:_LINE_CHARS]


def signature(line: str) -> str:
    """Digest an error's line, so that it is the same whatever its paths, numbers and quotes."""
    words = _SPEAKER.sub("", line.lower())
    words = re.sub(r"^command not found: (\S+)|^(\S+): not found", r"\1\2: command not found", words)
    return blake2b(_VARIABLE.sub("", words).encode(errors="replace"), digest_size=8).hexdigest()


def note_failure(failures: list[Failure], command: str, line: str) -> None:
    """Add a failed command to the open `failures`. `line` is its error, if it gave one."""
    for failure in failures:
        failure.age += 1
        if is_retry(failure.command, command):
            failure.age, failure.is_past = 0, True
    lowered = line.lower()
    if not line or _OF_THE_CODE.search(lowered) or effects(command).purpose in ("look", "edit"):
        return
    lacks = _LACKS.search(lowered)
    new = Failure(
        signature(line),
        command,
        bool(_OF_THE_ENVIRONMENT.search(lowered)),
        (lacks[1] or lacks[2]) if lacks else "",
    )
    failures[:] = [*(old for old in failures if old.signature != new.signature), new][-_MAX_OPEN:]


def note_edits(failures: list[Failure], paths: Sequence[str]) -> None:
    for failure in failures:
        failure.edited = [*failure.edited, *(path.rpartition("/")[2] for path in paths)][-_PATIENCE:]


def note_success(failures: list[Failure], command: str, output: str) -> list[tuple[Failure, str]]:
    """Take out of `failures` those that a command has overcome, and give each that has a fix with it."""
    fixed = []
    for failure in list(failures):
        failure.age += 1
        if failure.age > _PATIENCE:
            failures.remove(failure)
        elif effects(command).purpose in ("look", "edit") or _hides(failure, command, output):
            continue
        elif is_retry(failure.command, command) or _supplies(failure, command):
            failures.remove(failure)
            if fix := _fix(failure, command):
                fixed.append((failure, fix))
        elif not failure.is_past and not _names_new_file(failure, command):
            failure.steps = [*failure.steps, command][-3:]
    return fixed


def _hides(failure: Failure, command: str, output: str) -> bool:
    """Tell whether a command only seems to have worked: a pipe hid its exit code, or it ran no test."""
    if runs_tests(failure.command) and not runs_tests(command) and not output.strip():
        return effects(command).purpose == "run"
    return "|" in command and failure.signature in map(signature, error_lines(output))


def _supplies(failure: Failure, command: str) -> bool:
    found = effects(command)
    return found.purpose == "install" and any(
        re.split("[=<>]", word)[0].lower() == failure.lacks for word in found.words
    )


def _names_new_file(failure: Failure, command: str) -> bool:
    """Tell whether a command needs a file that was written for it, which another session will not have."""
    return any(name in command and name not in failure.command for name in failure.edited)


def _fix(failure: Failure, command: str) -> str | None:
    installs = [step for step in failure.steps if effects(step).purpose == "install"]
    if not failure.of_the_environment and (failure.edited or " -c " in command):
        return None  # the cure was in the code
    if command == failure.command or any(
        name in failure.command for name in failure.edited if "." in name and not runs_tests(command)
    ):
        steps = installs or ([] if failure.edited else failure.steps[-2:])
    elif _names_new_file(failure, command):
        return None
    else:
        steps = [*installs, command]
    fix = " && ".join(steps)
    is_safe = "…" not in fix and effects(fix).purpose != "destroy"
    return fix if is_safe and 0 < len(fix) <= MAX_FIX_CHARS else None
