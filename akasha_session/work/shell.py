"""Tell from a shell command's text what it does: look, edit, install, run or destroy.

Commands come from logs of any system, so nothing here runs one or asks the disk.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

#: `look` only reads, `edit` changes files, `install` changes the environment, `record` tells version
#: control or a forge, `destroy` cannot be undone, and `run` is everything else. The last that applies wins.
from akasha_session._patterns import lazy

Purpose = Literal["look", "edit", "record", "install", "run", "destroy"]
_RANKS: tuple[Purpose, ...] = get_args(Purpose)

_HEREDOC = lazy(r"""(?<!<)<<-? ?(['"]?)(\w+)\1([^\n]*)\n(.*?)(?:^[ \t]*\2[ \t]*$|\Z)""", re.S | re.M)
_TOKEN = lazy(
    r"""\#[^\n]*|\d?>&\S+|[\d&]?>>?|&&|\|\||[;|&\n()<]"""
    r"""|(?:[^\s;|&<>()'"\\]++|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.)++""",
    re.S,
)
_SEPARATORS = frozenset([";", "|", "&", "&&", "||", "\n", "(", ")"])
_PREFIX = lazy(r"\w+=.*|sudo|env|time|nice|timeout|xargs|do|then|else|if|[{}!]|\d+[sm]?|-\S*", re.S)
_PATH = lazy(r"(?:[A-Za-z]:)?[\w./\\@+~ \[\]-]*[^\W\d][\w./\\@+~\[\]-]*")
_QUOTED_FILE = lazy(r"""['"]((?:[A-Za-z]:)?[\w./\\@+-]*\w\.[A-Za-z]\w{0,4})['"]""")
_SOURCE_FILE = lazy(r"[/\\]|\.(?:py|[jt]sx?|json|ya?ml|toml|ini|cfg|md|rst|txt|sql|go|rs|rb|[ch])$")
_WRITING_CODE = lazy(r"""open\([^\n]{0,200}['"][wa]b?\+?['"]|\.write_(?:text|bytes)\(|writeFile""")
_PATCHED = lazy(r"^(?:\*\*\* (Add|Update|Delete) File: |\*\*\* Move to: |\+\+\+ (?:b/)?)([^\t\r\n]+)", re.M)

_TAKE_A_PATTERN = ("sed", "awk", "grep", "egrep", "rg")
_VIEWERS = frozenset([*_TAKE_A_PATTERN, "cat", "nl", "head", "tail", "less", "bat", "wc", "get-content"])
_LOOKERS = _VIEWERS | frozenset(
    """
    ls dir tree find fd pwd cd echo printf which where whoami file stat du df diff cmp sort uniq cut tr jq
    ps date true test [ sleep printenv od xxd for done fi get-childitem select-string
    """.split()  # noqa: SIM905
)
_EDITORS = ("tee", "touch", "cp", "mv", "rm", "rmdir", "patch", "apply_patch", "ed")
_INTERPRETER = lazy(r"python[\d.]*|py|node|ruby|perl|bash|sh|zsh|pwsh")
_GIT_LOOKS = lazy(r"status|diff|log|show|blame|grep|ls-\w+|rev-\w+|remote|branch|describe|reflog")
_INSTALLS = lazy(
    r"(?:python[\d.]* -m |uv )?(?:pip3?|pipx|uv|poetry|conda|mamba|npm|pnpm|yarn|bun|apt|apt-get|apk|dnf|yum"
    r"|brew|cargo|gem|bundle|go|composer)(?: -\S+)* (?:install|i|ci|add|sync|get|mod)\b"
    r"|(?:export|source|\.|chmod|mkdir|nvm use|conda activate|git config|git submodule) "
)
_DESTROYS = lazy(
    r"(?:(?:ssh|(?:ba|z)?sh|docker|kubectl) (?:.* )?)?"  # these run the command that follows
    r"(?:rm (?:\S+ )*-\w*[rR]|git (?:-C \S+ )?(?:reset .*--hard|clean|checkout (?:.* )?(?:--|\.|-f)(?: |$)"
    r"|restore|stash (?:drop|clear)|branch .*-D|push .*(?:--force|-f\b|--delete| \+\w)|.*--no-verify)"
    r"|(?:dd|mkfs\S*|shred|kill|pkill|killall|remove-item) |(?:find|rsync) .*-delete|chmod .*777)"
    r"|(?:.* )?dropdb |redis-cli .*(?i:flush)"
    r"|(?:kubectl|helm|terraform|docker|aws|gcloud|gh) "
    r".*\b(?:delete|destroy|uninstall|prune|(?<!-)rm|down -v)\b"
    r"|.*\b(?i:drop (?:table|database|schema)|truncate table|delete from|(?:migrate|db)[ :](?:reset|drop))\b"
)
_TESTS = lazy(r"(?<![a-z])(?:py|unit|run_?|vi|c)?tests?(?![a-z])|\b(?:jest|mocha|tox|nox|rspec)\b")
_LAUNCHER = lazy(r"python[\d.]*|py|node|bash|sh|npx|npm|pnpm|yarn|bun|uv|poetry|make|run|exec|git|tests?")


class Effects(NamedTuple):
    """What a command does if it succeeds."""

    purpose: Purpose
    written: tuple[str, ...]
    removed: tuple[str, ...]
    read: tuple[str, ...]
    #: The files that the code in its text would write, were it run.
    scripted: tuple[str, ...]
    #: The words of the programs that it runs, without what only looks or edits.
    words: tuple[str, ...]


@lru_cache(maxsize=512)
def effects(command: str) -> Effects:
    """Read a command line, with its pipes, redirections and here-documents."""
    text = without_documents(command)
    purposes: list[Purpose] = ["look"]
    written, removed, read, running = list[str](), list[str](), list[str](), list[str]()
    scripted, folder = files_written_by(command), ""
    for words, outputs in _simple_commands(text):
        program = _program(words[0]) if words else "echo"
        operands = [word for word in words[1:] if not word.startswith("-")]
        changed, gone = _changes(program, words, operands)
        if program in ("patch", "apply_patch") or words[:2] == ["git", "apply"]:
            changed, gone = patched_files(command)
        elif _INTERPRETER.fullmatch(program) and (not operands or "-c" in words or "-e" in words):
            changed = [*changed, *scripted]
        purposes.append(purpose := _purpose(program, words, edits=bool(changed or gone)))
        written += _within(folder, changed + outputs if purpose in ("look", "edit") else changed)
        removed += _within(folder, gone)
        if purpose not in ("look", "edit"):
            running += words
        elif program in _VIEWERS and not changed:
            read += _within(folder, filter(_SOURCE_FILE.search, operands[program in _TAKE_A_PATTERN :]))
        elif program == "cd" and operands:
            folder = "".join(_within(folder, operands[:1]))
    purpose = max([*purposes, "edit" if written else "look"], key=_RANKS.index)
    return Effects(purpose, tuple(written), tuple(removed), tuple(read), scripted, tuple(running))


def without_documents(command: str, mark: str = "") -> str:
    """Take a command's here-documents out, and leave `mark` at the end of each line that had one."""
    return _HEREDOC.sub(rf"\3{mark}", command) if "<<" in command else command


def files_written_by(code: str) -> tuple[str, ...]:
    """List the files that a script names, if it writes any."""
    if not (("open(" in code or "write" in code) and _WRITING_CODE.search(code)):
        return ()
    return tuple(dict.fromkeys(filter(_SOURCE_FILE.search, _QUOTED_FILE.findall(code))))[:8]


def patched_files(patch: str) -> tuple[list[str], list[str]]:
    """List the files that a patch writes, and those that it deletes."""
    found = [(verb, path.strip()) for verb, path in _PATCHED.findall(patch) if path != "/dev/null"]
    return [path for verb, path in found if verb != "Delete"], [p for verb, p in found if verb == "Delete"]


def runs_tests(command: str) -> bool:
    """Tell whether a command starts a test runner, and not just a script with "test" in its name."""
    words = [word for word in effects(command).words if not word.startswith("-")]
    return any(_TESTS.fullmatch(_name(word).partition(".")[0]) for word in words[:3])


def is_retry(failed: str, later: str) -> bool:
    """Tell whether a later command sets out to do what a failed one did."""
    if failed == later:
        return True
    before, after = effects(failed), effects(later)
    if (before.purpose == "install") != (after.purpose == "install"):
        return False
    if verbs := _git_verbs(before.words):
        return verbs[-1] in _git_verbs(after.words)
    old, new = _targets(before.words), _targets(after.words)
    if runs_tests(failed) and runs_tests(later):
        return not old or not new or bool(old & new)
    return bool(old and new) and 2 * len(old & new) > min(len(old), len(new))


def _git_verbs(words: Sequence[str]) -> list[str]:
    return [verb for program, verb in pairwise(words) if program == "git"]


def _targets(words: Sequence[str]) -> set[str]:
    """Name what a command works on, so that `tests/test_a.py` and `tests.test_a` are one target."""
    names = (re.sub(r"\.\w{1,3}$", "", _name(word.partition("::")[0])) for word in words if word[:1] != "-")
    parts = {part for name in names for part in name.split(".") if part}
    return {part for part in parts if not _LAUNCHER.fullmatch(part) and not _TESTS.fullmatch(part)}


def _simple_commands(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the words of each command in a line, and the files that its output is sent to."""
    words, outputs, previous = list[str](), list[str](), ""
    for token in [*_TOKEN.findall(text.replace("\\\n", " ")), ";"]:
        if token in _SEPARATORS:
            if words or outputs:
                yield words, outputs
            words, outputs = [], []
        elif previous in (">", ">>"):
            outputs.append(_unquoted(token))
        elif (
            not _is_syntax(token)
            and not previous.endswith(("<", ">"))
            and (words or not _PREFIX.fullmatch(token))
        ):
            words.append(_unquoted(token))
        previous = token


def _program(word: str) -> str:
    """Name a program. A project's own `bin/test` is not the system's `test`."""
    name = _name(word).lower().removesuffix(".exe")
    return word if name in _LOOKERS and not word.startswith(("/bin/", "/usr/")) and "/" in word else name


def _is_syntax(token: str) -> bool:
    return token[0] in "#<>" or token[1:2] == ">"


def _changes(program: str, words: list[str], operands: list[str]) -> tuple[list[str], list[str]]:
    """List the files that one program is told to write, and to remove."""
    if program == "git" and operands[:1] in (["mv"], ["rm"]):
        program, operands = operands[0], operands[1:]
    match program, operands:
        case "sed" | "perl", _ if any(re.match(r"-[a-zA-Z0]*i|--in-place", word) for word in words):
            scripts = [word for flag, word in pairwise(words) if flag in ("-e", "-f")]
            operands = list(filter(None, operands))
            return [word for word in operands if word not in scripts] if scripts else operands[1:], []
        case "tee" | "touch", _:
            return operands, []
        case "rm" | "rmdir", _:
            return [], operands
        case "cp" | "mv", [*sources, target] if sources:
            into_folder = target.endswith("/") or target == "." or len(sources) > 1
            copies = (
                [f"{target.rstrip('/')}/{_name(source)}" for source in sources] if into_folder else [target]
            )
            return copies, sources if program == "mv" else []
        case "git", ["checkout" | "restore", *paths] if "--staged" not in words:
            return [path for path in paths if re.search(r"\.[A-Za-z]\w*$", path)], []
    return [], []


def _purpose(program: str, words: list[str], *, edits: bool) -> Purpose:
    if program in _LOOKERS and "-delete" not in words:
        return "edit" if edits else "look"
    line = " ".join([program, *words[1:]])[:1000]
    if _DESTROYS.match(line):
        return "destroy"
    if edits or program in _EDITORS:
        return "edit"
    if _INSTALLS.match(line):
        return "install"
    if program in ("git", "gh"):
        return "look" if len(words) > 1 and _GIT_LOOKS.fullmatch(words[1]) else "record"
    return "look" if words[-1] in ("--help", "--version") or words[1:2] in (["list"], ["show"]) else "run"


def _within(folder: str, words: Iterable[str]) -> list[str]:
    """Keep the words that are plain paths, spelled from where the command began."""
    paths = [word.removeprefix("./") for word in words if len(word) < 260 and _PATH.fullmatch(word)]
    return [
        path if not folder or path[0] in "/~" or path[1:2] == ":" else f"{folder.rstrip('/')}/{path}"
        for path in paths
        if not path.startswith("/dev/")
    ]


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2].rpartition("\\")[2]


def _unquoted(word: str) -> str:
    return word[1:-1] if word[0] in "'\"" and word[-1] == word[0] else word
