"""Put a working state into few words for a model: after a compaction, and at the start of the next session.

Only what people and the model wrote goes in. What a tool returned may hold planted instructions.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from akasha_session.display import local_time, printable
from akasha_session.settings import Language
from akasha_session.work import review
from akasha_session.work.phrases import Phrasebook, code
from akasha_session.work.prose import clipped, is_covered
from akasha_session.work.rules import Rule, by_weight
from akasha_session.work.state import Request, Work, WorkState

_COMMAND_CHARS = 200
_LATEST_COMMANDS = 12
_REMARKS = 12


class _Part(NamedTuple):
    """A heading and its items, the most needed first. `share` of the budget is set aside for it."""

    heading: str
    items: Sequence[str]
    share: float = 0
    joint: str = "\n- "


class _Lost(NamedTuple):
    """Tells what a model no longer has: what came up to a seq, and is not in its summary."""

    state: WorkState
    rules: Sequence[Rule]
    summary: str
    through: float

    def texts(self, texts: Iterable[str], seq: int = -1) -> list[str]:
        return [text for text in texts if text and seq <= self.through and not is_covered(text, self.summary)]

    def requests(self, requests: Iterable[Request | None], chars: int) -> list[str]:
        gists = ((review.gist(self.state, item, self.rules, chars), item.seq) for item in requests if item)
        return [text for gist, seq in gists for text in self.texts([gist], seq)]

    def commands(self, commands: Iterable[str]) -> list[str]:
        lost = [
            text for command in commands for text in self.texts([command], self.state.commands[command].seq)
        ]
        return [code(text) for text in reversed(lost) if len(text) <= _COMMAND_CHARS]

    def files(self, paths: Sequence[str]) -> list[str]:
        seqs = {path: use.seq for path, use in self.state.files.items()}
        return [text for path in reversed(paths) for text in self.texts([path], seqs.get(path, -1))]


def briefing(
    state: WorkState,
    rules: Sequence[Rule],
    budget: int,
    language: Language | None,
    summary: str = "",
    through: float = inf,
) -> str:
    """Say what a model needs to go on, less what `summary` says and what it sees after seq `through`."""
    say = Phrasebook(language, [*(item.text for item in state.requests), *(rule.text for rule in rules)])
    lost, chars = _Lost(state, rules, summary, through), max(80, budget // 6)
    goal, (*earlier, latest) = review.goal(state), state.requests or [Request("", 0, 0)]
    named = {latest.text, goal and goal.text}
    rules = [rule for rule in rules if rule.session or rule.seq <= through]
    decisions = [item.text for item in reversed(state.decisions) if item.seq <= through]
    # The steps of a request matter only while it is being worked on.
    is_done = state.has_answered and state.ended in (None, "completed")
    looks = [] if is_done else review.looks(state)[-_LATEST_COMMANDS:]
    applied = [] if is_done else review.applied(state)[-_LATEST_COMMANDS:]
    read = [path for path in review.read_files(state) if not any(path in look for look in looks)]
    aim = lost.requests([goal] if goal and goal.text != latest.text else [], chars)
    request = lost.requests([latest], chars)
    before = lost.requests([item for item in earlier[::-1] if item.text not in named][:3], 100)
    quoted = "\n".join([*aim, *request, *before])
    rules = [rule for rule in rules if rule.kind != "local" or rule.text not in "".join(aim + request)]
    remarks = [item for item in review.remarks(state) if item.seq <= through and item.text not in quoted]
    parts = [
        _Part(say("goal"), aim, 0.2, " "),
        _Part(say("request"), request, 0.2, " "),
        _Part(say("rules"), lost.texts(rule.text for rule in by_weight(rules)), 0.55),
        _Part(say("open todos"), lost.texts(clipped(todo, 120) for todo in review.open_todos(state)), 0.2),
        _Part(say("failing"), lost.commands(review.failing(state)), 0.1),
        _Part(say("changed"), lost.files(review.changed_files(state)), 0.2, ", "),
        _Part(say("recorded"), [*map(code, lost.texts(review.recorded(state)))], 0.1, ", "),
        _Part(say("working"), lost.commands(review.working(state)), 0.2),
        _Part(say("decisions"), lost.texts(decisions), 0.15),
        _Part(say("last reply"), lost.texts([review.last_report(state, 240)], latest.reply_seq), 0.15, " "),
        _Part(say("earlier"), before, 0.1),
        _Part(say("remarks"), lost.texts(item.text for item in remarks[:_REMARKS]), 0.2),
        _Part(say("applied"), lost.commands(applied), 0.15),
        _Part(say("looked"), lost.commands(looks), 0.15),
        _Part(say("read"), lost.files(read), 0.1, ", "),
    ]
    return _fit(parts, budget)


def opening(rules: Sequence[Rule], last: Work | None, budget: int, say: Phrasebook) -> str:
    """Tell a new session the project's rules, and where the `last` one stopped."""
    parts = [_Part(say("project rules"), [rule.text for rule in by_weight(rules)], 0.55)]
    if last and (state := last.state).requests:
        heading = say("last session", clipped(last.session, 60), local_time(state.time_ms))
        parts += [
            _Part(heading, [review.gist(state, state.requests[-1], rules, 130) or "…"], 0.4, " "),
            _Part(say("last reply"), [*filter(None, [review.last_report(state, 140)])], 0.25, " "),
            _Part(say("open todos"), [clipped(todo, 80) for todo in review.open_todos(state)], 0.2),
            _Part(
                say("failing"), [code(text) for text in review.failing(state) if len(text) < 100][::-1], 0.15
            ),
            _Part(say("changed"), review.changed_files(state)[::-1][:5], 0, ", "),
        ]
    return _fit(parts, budget)


def _fit(parts: Sequence[_Part], budget: int) -> str:
    """Give each part its share while there is room, and then what is left to the first that can use it."""
    taken: list[dict[int, str]] = [{} for _ in parts]
    room = budget + 1  # the last line has no end
    for is_rationed in (True, False):
        for part, chosen in zip(parts, taken, strict=True):
            ration = part.share * budget if is_rationed else room
            for at, item in enumerate(part.items):
                cost = len(part.joint) + len(item) + (0 if chosen else len(part.heading) + 2)
                if at not in chosen and cost <= min(room, ration):
                    chosen[at], room, ration = item, room - cost, ration - cost
    lines = []
    for part, chosen in zip(parts, taken, strict=True):
        items = part.joint.join(printable(chosen[at]).replace("\n", " ") for at in sorted(chosen))
        lines += [f"{part.heading}:{part.joint.lstrip(',')}{items}"] if items else []
    return "\n".join(lines)
