"""What each row of a DSH log means. Nothing else reads a row for its content."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from akasha_hookspecs import Header, history
from akasha_hookspecs.history import Event
from akasha_session.sources.decode import loads, salvage
from akasha_session.sources.dsh.layout import NEWEST_VERSION, session_id
from akasha_session.sources.dsh.rows import HeaderRow, Payload, Row, read_row, text_of
from akasha_session.sources.lines import LineReader, open_log
from akasha_session.sources.surface import estimate_tokens

#: The part before the slash of each row type that the host is known to write.
_KNOWN_FAMILIES = frozenset(
    """
    agent agent-preset approval assistant command compact compaction deliverables developer feedback goal hook
    image job llm model permission plan request sandbox schedule session session-log-deepseek steering step
    subagent system team todo tool tool-workflow turn user web working-directory workspace
    reasoning-chunks text-chunks tool-call-chunks
    """.split()  # noqa: SIM905
)
_MAX_UNKNOWN_TYPES = 8
_TYPE_NAME = re.compile(r"[a-zA-Z:/_-]{1,40}")
_ROW_START = re.compile(rb'\{"type":"[\w/-]+","seq":')
# The host tells how a shell command ended only in its text, and not as an error.
_EXIT_CODE = re.compile(r"\[exit code: (-?\d{1,10})\]\s*\Z")
_CUT_SHORT = re.compile(r"^\[(?:timed out after \d+ms|killed by signal: \w+)\]$", re.MULTILINE)
_SETTLED_PREAMBLE = 2  # blocks of the host's own words before a subagent's closing message
_ENDED_GOALS = ("complete", "completed", "cleared")


class Translator(msgspec.Struct):
    """Turn rows into events, in order."""

    subagent: bool = False
    created_ms: int = 0
    version: int = 0
    seed_length: int = 0
    is_seeded: bool = False
    seed_ended: bool = False
    has_summary: bool = False  # one that waits for its checkpoint
    unknown_types: list[str] = msgspec.field(default_factory=list)

    def parse(self, line: bytes) -> list[Event]:
        row = read_row(line)
        if row.type != "session":
            return self.translate(row)
        if header := salvage(line, HeaderRow):
            self.seed_length, self.is_seeded = header.seed_length, header.is_seeded
        return []

    def rescue(self, line: bytes) -> list[Event]:
        """Find the row behind the stump of a write that was cut short."""
        starts = [match.start() for match in _ROW_START.finditer(line, 1)]
        row = salvage(line[starts[-1] :], Row) if starts else None
        return self.translate(row) if row else []

    def translate(self, row: Row) -> list[Event]:
        if row.seq0 is not None:  # packed stream chunks, which the whole message repeats
            return []
        if row.surface_op and row.replaces:
            return self._replacement(row, *row.replaces)
        if handler := _HANDLERS.get(row.type):
            events = handler(self, row)
            # Any row may open a turn, since damage can take its `turn/start`.
            events[0].turn, events[0].step = row.data.turn or 0, row.data.step or 0
            return events
        if not (row.ignorable or row.type.partition("/")[0] in _KNOWN_FAMILIES):
            self._note_unknown(row.type)
        return [_context(row)] if row.surface_op else [Event(row.seq, row.time)]

    def warnings(self) -> list[str]:
        newer = [f"log format v{self.version} is newer than v{NEWEST_VERSION}: read what is known"]
        unknown = [f"skipped rows of the unknown type {name!r}" for name in self.unknown_types]
        return newer + unknown if self.version > NEWEST_VERSION else unknown

    def _user_message(self, row: Row) -> list[Event]:
        message = row.message
        kind: type[history.Message]
        match message.source.kind:
            case "user":
                kind, text = history.Prompt if self._is_human(row) else history.Task, message.text
            case "user-question-reply":
                kind, text = history.Prompt, _answers(message.text)
            case "subagent-settled":
                kind, text = history.Report, text_of(message.blocks[_SETTLED_PREAMBLE:]) or message.text
            case _:
                return [_context(row)]
        return [kind(row.seq, row.time, text, id=message.id, tokens=_tokens(message))]

    def _is_human(self, row: Row) -> bool:
        """In a subagent the parent model writes the prompts, except in the rows that a fork copied."""
        if not self.subagent or row.seq < self.seed_length:
            return True
        return self.is_seeded and (not self.seed_ended or row.time < self.created_ms)

    def _assistant_message(self, row: Row) -> list[Event]:
        message, used = row.message, row.data.usage
        counts = used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
        return [
            history.Reply(
                row.seq, row.time, message.text, message.reasoning, id=message.id, tokens=_tokens(message)
            ),
            history.Usage(row.seq, row.time, *counts),
        ]

    def _tool_call(self, row: Row) -> list[Event]:
        return [history.Call(row.seq, row.time, row.data.call_id, row.data.name, row.data.arguments_json)]

    def _tool_result(self, row: Row) -> list[Event]:
        return [_result(row, row.message.answered_call)]

    def _inner_call(self, row: Row) -> list[Event]:
        data = row.data
        result = _result(row, data.sub_call_id or f"ptc:{row.seq}")
        result.inner = True
        return [history.Call(row.seq, row.time, result.call_id, data.name, data.arguments_json), result]

    def _summary(self, row: Row) -> list[Event]:
        text = text_of(row.data.summary)
        self.has_summary = bool(text)
        return [history.Summary(row.seq, row.time, text)]

    def _replacement(self, row: Row, first: int, last: int) -> list[Event]:
        message, is_result = row.message, row.type == "tool/result"
        role, origin = "tool" if is_result else _role(row), message.source.kind
        call_id = message.answered_call if is_result else ""
        replacement = history.Replacement(
            row.seq,
            row.time,
            message.text,
            first,
            last,
            role,
            origin,
            call_id,
            id=message.id,
            tokens=_tokens(message),
        )
        if is_result:
            return [replacement]
        lost_its_summary, self.has_summary = origin == "compact-checkpoint" and not self.has_summary, False
        if lost_its_summary:
            return [history.Summary(row.seq, row.time, message.text), replacement]
        return [replacement]

    def _compaction_end(self, row: Row) -> list[Event]:
        return [history.Compacted(row.seq, row.time, str(row.data.error) if row.data.error else None)]

    def _turn_start(self, row: Row) -> list[Event]:
        return [history.TurnBegan(row.seq, row.time)]

    def _step_start(self, row: Row) -> list[Event]:
        return [Event(row.seq, row.time)]

    def _turn_end(self, row: Row) -> list[Event]:
        return [history.TurnEnded(row.seq, row.time, row.data.end_reason, _details(row.data.reason))]

    def _title(self, row: Row) -> list[Event]:
        data = row.data
        return [history.Title(row.seq, row.time, data.title or data.label, data.source.kind == "fallback")]

    def _goal(self, row: Row) -> list[Event]:
        goal = row.data.goal
        text = goal.objective if goal and goal.phase not in _ENDED_GOALS else ""
        return [history.Goal(row.seq, row.time, text, id=goal.id if goal else "")]

    def _todos(self, row: Row) -> list[Event]:
        if (todos := row.data.todos) is None:
            return [Event(row.seq, row.time)]
        return [history.Todos(row.seq, row.time, [(todo.content, todo.status) for todo in todos])]

    def _moved(self, row: Row) -> list[Event]:
        return [history.Moved(row.seq, row.time, row.data.cwd) if row.data.cwd else Event(row.seq, row.time)]

    def _end_of_seed(self, row: Row) -> list[Event]:
        self.seed_ended |= row.data.inherited
        return [Event(row.seq, row.time)]

    def _note_unknown(self, row_type: str) -> None:
        # Only what looks like a type's name, since this state is stored unredacted.
        name = row_type if _TYPE_NAME.fullmatch(row_type) else "?"
        if len(self.unknown_types) < _MAX_UNKNOWN_TYPES and name not in self.unknown_types:
            self.unknown_types.append(name)


_HANDLERS: dict[str, Callable[[Translator, Row], list[Event]]] = {
    "turn/start": Translator._turn_start,
    "step/start": Translator._step_start,
    "turn/end": Translator._turn_end,
    "user/message": Translator._user_message,
    "assistant/message": Translator._assistant_message,
    "tool/call": Translator._tool_call,
    "tool/result": Translator._tool_result,
    "tool/ptc-dispatch": Translator._inner_call,
    "compaction/summary": Translator._summary,
    "compaction/end": Translator._compaction_end,
    "session/title": Translator._title,
    "subagent/descriptor": Translator._title,
    "session/end-seed": Translator._end_of_seed,
    "goal/change": Translator._goal,
    "todo/write": Translator._todos,
    "working-directory/change": Translator._moved,
    # Their names in early v0 logs.
    "steering/message": Translator._user_message,
    "compact/summary": Translator._summary,
    "compact/end": Translator._compaction_end,
}


def read_header(path: str, folder_name: str) -> Header | None:
    """Read a log's header, or make one up from its folder; None if its first write is still under way."""
    with open_log(path) as file:
        reader, is_damaged = LineReader(file), False
        for line in (line for lines in reader for line in lines if line.strip()):
            if not (row := salvage(line, Row)):
                is_damaged = True
            elif row.type == "session" and (first := salvage(line, HeaderRow)):
                session, is_subagent = first.id or session_id(folder_name), first.origin == "subagent"
                return Header(
                    session,
                    first.created_at,
                    first.cwd,
                    first.parent_session,
                    is_subagent,
                    "",
                    first.version,
                    first.scope,
                )
            else:
                return Header(session_id(folder_name), row.time)
    return Header(session_id(folder_name)) if is_damaged or reader.lost_lines or reader.corrupt_end else None


def exit_code(result: str) -> int | None:
    """Read the exit code with which a shell's result ends, if it does."""
    ending = result[-120:]
    return int(match[1]) if "]" in ending and (match := _EXIT_CODE.search(ending)) else None


def _result(row: Row, call_id: str) -> history.Result:
    message, path = row.message, row.data.meta.path
    text = message.text
    code = exit_code(text)
    failed = message.failed or code or (text.endswith("]") and _CUT_SHORT.search(text[-120:]))
    files = (path,) if path else ()
    return history.Result(
        row.seq,
        row.time,
        text,
        call_id,
        "failed" if failed else "ok",
        code,
        files,
        media=message.media,
        id=message.id,
    )


def _context(row: Row) -> history.Context:
    message = row.message
    return history.Context(
        row.seq, row.time, message.text, _role(row), message.source.kind, tokens=_tokens(message)
    )


def _role(row: Row) -> str:
    return row.message.role or row.type.partition("/")[0]


def _tokens(message: Payload) -> int:
    if isinstance(message.content, str):
        return estimate_tokens(message.content)
    return sum(
        [
            estimate_tokens(block.text or block.arguments or text_of(block.content))
            for block in message.content
        ]
    )


def _details(reason: Any) -> str:
    """Find the host's own words on why a turn ended early."""
    if not isinstance(reason, dict):
        return ""
    inner = reason.get("error") or reason.get("reason") or reason.get("message")
    return inner if isinstance(inner, str) else _details(inner)


def _answers(reply: str) -> str:
    """Take a person's words out of a late answer to a question, which the host wraps in JSON."""
    try:
        answers = loads(reply)["answers"]
        words = [
            word for answer in answers for word in [*(answer.get("selected") or ()), answer.get("custom")]
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        return reply
    return "\n".join(word for word in words if word and isinstance(word, str)) or reply
