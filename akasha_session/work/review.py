"""Judge a working state: which request is the goal, which commands work, and what still fails."""

import re
from collections.abc import Sequence
from operator import ne

from akasha_session._patterns import lazy
from akasha_session.work.prose import clipped, folded, reply_gist, request_gist, statements
from akasha_session.work.rule_wording import HINTS, NARRATES
from akasha_session.work.rules import Rule, standing
from akasha_session.work.shell import Purpose, effects, is_retry
from akasha_session.work.state import Request, Run, WorkState, file_name

# A failure that nobody has come back to for this many turns has been given up, or mended some other way.
_STALE_TURNS = 3
# After this many further requests, the first one is history.
_GOAL_REQUESTS = 12
_TITLED_CHARS = 240  # the first line of a longer request says what it is about
_REMARKING_PROMPT = 600
_REMARK_CHARS = 160
_REMARKS = 60
_CURT_BYTES = 50
_RECORDS = 2
_VARIANTS = 3
_STATES_A_GOAL = lazy(r"\b(?:the|our|my) (?:\w+ )?(?:goal|aim|objective) (?:\w+ )?is\b|^goal:|目标(?:是|：)")
_SETS_A_TASK = lazy(
    r"(?:^|[.!:] |\b(?:please|you|to|let's|help me) )(?:set up|add|build|create|debug|design|fix|implement"
    r"|investigate|make|migrate|move|port|refactor|remove|rename|replace|rewrite|update|upgrade|write)\b"
    r"|\bwe(?:'re| are) \w+ing\b|\b(?:i|we) (?:need|want)\b"
    r"|我们?[要想在]|帮我|实现|修复|添加|增加|迁移|重构|优化|排查|开发|写一?个|做一?个|把"
)
_RESTORES = lazy(r"git (?:checkout|restore) ")
_RECORDS_WORK = lazy(r"(?:^|&& )(?:git (?:commit|push)|gh pr (?:create|merge))\b")
_DONE_TODOS = ("completed", "done")
_CLOSED_TODOS = (*_DONE_TODOS, "cancelled", "canceled")


def goal(state: WorkState) -> Request | None:
    """Find what the session is for: its set goal, a stated one, or the first request that sets a task."""
    if state.goal:
        return Request(state.goal, 0, 0)
    for request in reversed(state.requests):
        if _STATES_A_GOAL.search(folded(request.text)):
            return request
    if state.request_count > _GOAL_REQUESTS:
        return None
    return next(filter(_sets_a_task, state.first_requests), None)


def gist(state: WorkState, request: Request, in_force: Sequence[Rule], chars: int) -> str:
    """Put a request on one line, without the rules in it: they are listed apart, or were withdrawn."""
    text, standing = request.text, {rule.text for rule in in_force}
    for rule in state.rules:
        is_a_title = len(request.text) > _TITLED_CHARS and request.text.startswith(rule.text)
        if rule.kind != "withdrawal" and not (rule.text in standing and (is_a_title or rule.kind == "local")):
            text = text.replace(f" {rule.text}", "").replace(rule.text, "")
    return request_gist(text, chars)


def remarks(state: WorkState) -> list[Rule]:
    """List what else the user said that may still hold, the likeliest first: no pattern knows every rule.

    That is what a model only had to take note of, and what sounds like a limit beside a task.
    """
    known, found = {rule.text for rule in state.rules}, list[Rule]()
    for request in {item.seq: item for item in state.first_requests + state.requests}.values():
        said = statements(request.text) if len(request.text) <= _REMARKING_PROMPT else []
        found += [
            Rule(text, "local", request.seq, request.turn)
            for text in said
            if text not in known and len(text) <= _REMARK_CHARS and not NARRATES.search(folded(text))
            if not request.calls or (len(said) > 1 and HINTS.search(folded(text)))
        ]
    found = found[-_REMARKS:]
    in_force = standing(sorted([*found, *state.rules], key=lambda rule: rule.seq)) if found else []
    return sorted(
        (rule for rule in in_force if rule.text not in known),
        key=lambda rule: bool(HINTS.search(folded(rule.text))),
    )[::-1]


def last_report(state: WorkState, chars: int) -> str:
    """Give the gist of the latest reply that reports something and, if that is curt, of the one before."""
    *earlier, last = [gist for reply in state.replies if (gist := reply_gist(reply, chars))] or [""]
    is_curt = earlier and len(last.encode()) < _CURT_BYTES and earlier[-1] not in last
    return f"{clipped(earlier[-1], chars - _CURT_BYTES)} / {last}" if is_curt else last


def open_todos(state: WorkState) -> list[str]:
    return [text for text, status in state.todos if status not in _CLOSED_TODOS]


def done_todos(state: WorkState) -> list[str]:
    return [text for text, status in state.todos if status in _DONE_TODOS]


def changed_files(state: WorkState) -> list[str]:
    return [path for path, use in state.files.items() if use.change == "written"]


def read_files(state: WorkState) -> list[str]:
    """List the files that were read and not changed, by a tool or by a command, the latest last."""
    seqs = {path: use.seq for path, use in state.files.items() if not use.change}
    for command, run in state.commands.items():
        if run.outcome == "ok":
            seqs |= {path: run.seq for path in effects(command).read if path not in state.files}
    return sorted((path for path in seqs if _removed_at(state, path) < seqs[path]), key=seqs.__getitem__)


def failing(state: WorkState) -> dict[str, Run]:
    """Give the commands that failed of late, and that nothing has made good or tried again since."""
    commands, found = list(state.commands), {}
    for at, (command, run) in enumerate(state.commands.items()):
        matters = (
            run.outcome == "failed"
            and _is_recent(state, run)
            and _does_work(command)
            and not _needs_a_removed_file(state, command)
        )
        if matters and not any(_supersedes(later, command) for later in commands[at + 1 :]):
            found[command] = run
    return found


def unfinished(state: WorkState) -> dict[str, Run]:
    """Give the last turn's commands that have no result, or that went on in the background."""
    runs = state.commands.items()
    return {
        text: run for text, run in runs if run.outcome in ("pending", "background") and run.turn == state.turn
    }


def working(state: WorkState) -> list[str]:
    """List the commands that ran something, passed, and are safe to run again; the most used last."""
    found = [
        command
        for command in _passed(state, "run", "install")
        if not _edits(state, command) and not re.fullmatch(r"mkdir [^&;]*", command)
    ]
    # Of commands that differ in one word, and were each run once, the last few stand for all.
    found = [
        command
        for at, command in enumerate(found)
        if state.commands[command].runs > 1
        or sum(_is_variant(command, later) for later in found[at + 1 :]) < _VARIANTS
    ]
    return sorted(found, key=lambda command: min(state.commands[command].runs, 3))


def applied(state: WorkState) -> list[str]:
    """List the commands that edited files for the latest request, and that git has not undone."""
    since, found = state.requests[-1].seq if state.requests else -1, list[str]()
    for command in _passed(state, "edit", "run", "install", "destroy"):
        written = set(effects(command).written)
        if _RESTORES.match(command):
            found = [edit for edit in found if written.isdisjoint(effects(edit).written)]
        if state.commands[command].seq > since and _edits(state, command) and not effects(command).removed:
            found.append(command)
    return found


def recorded(state: WorkState) -> list[str]:
    """List the last commits, pushes and pull requests, if no file has changed since."""
    changed = max((use.seq for use in state.files.values() if use.change), default=-1)
    found = [
        clipped(re.sub(r"; .*", "…", command), 120)
        for command, run in state.commands.items()
        if run.outcome == "ok" and run.seq > changed and _RECORDS_WORK.search(command)
    ]
    return found[-_RECORDS:]


def looks(state: WorkState) -> list[str]:
    """List the commands that lately showed or searched files, those that were needed more than once last."""
    found = [
        command
        for command in _passed(state, "look")
        if (effects(command).read or "grep" in command) and _is_recent(state, state.commands[command])
    ]
    return sorted(found, key=lambda command: state.commands[command].runs > 1)


def _sets_a_task(request: Request) -> bool:
    is_substantial = request.calls >= 5 or len(request.text.encode()) >= 80
    return is_substantial or bool(_SETS_A_TASK.search(folded(request.text)))


def _is_recent(state: WorkState, run: Run) -> bool:
    return state.turn - run.turn < _STALE_TURNS


def _passed(state: WorkState, *purposes: Purpose) -> list[str]:
    whole = (command for command, run in state.commands.items() if run.outcome == "ok" and "…" not in command)
    wanted = (command for command in whole if effects(command).purpose in purposes)
    return [command for command in wanted if not _needs_a_removed_file(state, command)]


def _supersedes(later: str, failed: str) -> bool:
    """Tell whether a failure is history. A line of code that was only tried out is, once work goes on."""
    words = effects(failed).words
    is_a_trial = words[1:2] in (("-c",), ("-e",))
    return is_retry(failed, later) or (is_a_trial and _does_work(later))


def _is_variant(command: str, other: str) -> bool:
    words, others = command.split(), other.split()
    return len(words) == len(others) > 2 and sum(map(ne, words, others)) == 1


def _edits(state: WorkState, command: str) -> bool:
    is_script = any(file_name(word) in state.scripts for word in effects(command).words)
    return bool(effects(command).written or effects(command).removed) or (
        is_script and state.commands[command].runs == 1
    )


def _does_work(command: str) -> bool:
    return effects(command).purpose not in ("look", "edit")


def _needs_a_removed_file(state: WorkState, command: str) -> bool:
    found = effects(command)
    paths = [*found.written, *found.read, *(word for word in found.words if "." in word or "/" in word)]
    paths += re.findall(r"^cd (\S+) &&", command)
    return any(_removed_at(state, path) > state.commands[command].seq for path in paths)


def _removed_at(state: WorkState, path: str) -> int:
    """Give the seq at which a path, or a folder above it, was removed and not written again; else -1."""
    parts = path.removeprefix("./").split("/")
    above = ("/".join(parts[:end]) + slash for end in range(1, len(parts) + 1) for slash in ("", "/"))
    last = max(
        (state.files[name] for name in above if name in state.files), key=lambda use: use.seq, default=None
    )
    return last.seq if last and last.change == "removed" else -1
