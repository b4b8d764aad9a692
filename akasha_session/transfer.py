"""Export sessions as JSON Lines, and import them into the journal. docs/forgetting.md has the format."""

import codecs
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from attrs import define

import akasha_hookspecs as live
from akasha_hookspecs import Header, history
from akasha_session.errors import InvalidInput
from akasha_session.index.calls import without_recall, without_recall_in
from akasha_session.models import Session
from akasha_session.names import name_of
from akasha_session.search.periods import parse_period
from akasha_session.sources.decode import MAX_INT, MAX_MILLIS
from akasha_session.sources.homes import Homes
from akasha_session.sources.journal import Entry, Journal
from akasha_session.sources.redactor import Redactor
from akasha_session.sources.surface import Kept
from akasha_session.store.reader import TOKEN_COLUMNS

FORMAT_VERSION = 1
MAX_LINE_BYTES = 64 << 20
_ENTRIES_A_WRITE = 500
#: The fields of each type of record, with their defaults. None is a field that must be there.
_FIELDS: dict[str, dict[str, Any]] = {
    "session": {"version": FORMAT_VERSION, "cwd": "", "parent": "", "subagent": False},
    "turn": {},
    "prompt": {"text": None},
    "reply": {"text": "", "reasoning": "", **dict.fromkeys(TOKEN_COLUMNS, 0)},
    "call": {"call_id": None, "name": None, "arguments": "{}"},
    "result": {"call_id": None, "text": "", "is_error": False},
    "compaction": {"summary": "", "kept": 0},
    "end": {"reason": "completed"},
}
_EVENTS: dict[str, type[live.SessionEvent]] = {
    "prompt": live.UserMessage,
    "reply": live.AssistantMessage,
    "call": live.ToolCall,
    "result": live.ToolResult,
    "compaction": live.CompactionEnd,
}

Record = dict[str, Any]


@define
class ImportReport:
    """The sessions in a file, and its messages that were added or were there already."""

    sessions: int = 0
    added: int = 0
    skipped: int = 0


def export_session(session: Session, events: Iterable[history.Event]) -> Iterator[Record]:
    """Yield a session's records, turn by turn."""
    whose = {"session": session.id, "scope": session.scope}
    about = {"cwd": session.cwd or "", "parent": session.parent or "", "subagent": session.subagent}
    yield whose | {"type": "session", "time": session.created_ms, "version": FORMAT_VERSION} | about
    for record in _records(events):
        yield whose | record


class Importer:
    """Add a file's sessions to the journal. Nothing is written unless all of the file can be read."""

    def __init__(self, homes: Homes, journal: Journal, redactor: Redactor, scope: str | None) -> None:
        self._homes, self._journal, self._redactor, self._scope = homes, journal, redactor, scope
        self._report = ImportReport()

    def run(self, path: Path) -> ImportReport:
        with path.open("rb") as file:
            offsets: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
            for offset, record in self._checked(file, path):
                offsets[record["scope"], record["session"]].append(offset)
            for (scope, session), of_session in offsets.items():
                self._add(scope, session, [self._record(_line_at(file, offset)) for offset in of_session])
        self._report.sessions = len(offsets)
        return self._report

    def _checked(self, file: BinaryIO, path: Path) -> Iterator[tuple[int, Record]]:
        number, offset = 0, 0
        while line := file.readline(MAX_LINE_BYTES + 1):
            number += 1
            try:
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(f"it is longer than {MAX_LINE_BYTES >> 20} MiB")
                if line.removeprefix(codecs.BOM_UTF8).strip():
                    yield offset, self._record(line)
            except (ValueError, RecursionError) as error:
                raise InvalidInput(f"cannot import {path}, line {number}: {error}") from error
            offset += len(line)

    def _record(self, line: bytes) -> Record:
        try:
            given = json.loads(line.decode("utf-8-sig"))
        except json.JSONDecodeError as error:
            raise ValueError(
                "each line must be one JSON object, ending in LF or CRLF:"
                f" {error.msg} at character {error.pos + 1}"
            ) from error
        if not isinstance(given, dict):
            raise ValueError("each line must be one JSON object")
        given = {name.strip().lower(): value for name, value in given.items() if value is not None}
        if (kind := str(given.get("type")).strip().lower()) not in _FIELDS:
            raise ValueError(f"its type is {given.get('type')!r}: choose from {', '.join(_FIELDS)}")
        required = {"session", "time", *(name for name, default in _FIELDS[kind].items() if default is None)}
        if missing := required - given.keys():
            raise ValueError(f"a {kind} needs {min(missing)!r}")
        if unknown := given.keys() - {"type", "session", "scope", "time", *_FIELDS[kind]}:
            raise ValueError(f"a {kind} has no field {min(unknown)!r}")
        scope = name_of("scope", given.get("scope", "")) or self._scope
        if not scope or self._scope not in (None, scope):
            raise ValueError(f"its scope is {scope!r}, not {self._scope!r}" if scope else "it needs a scope")
        if not (session := name_of("session", given["session"])):
            raise ValueError("its session is empty")
        record: Record = {"type": kind, "session": session, "scope": scope}
        record |= {
            name: _field(name, given.get(name, default), default) for name, default in _FIELDS[kind].items()
        }
        if record.get("version", 0) > FORMAT_VERSION:
            raise ValueError(f"its version is {record['version']}, and this release reads {FORMAT_VERSION}")
        return record | {"time": _time(given["time"])}

    def _add(self, scope: str, session: str, records: list[Record]) -> None:
        about = next((record for record in records if record["type"] == "session"), _FIELDS["session"])
        header = Header(
            session,
            records[0]["time"],
            about["cwd"] or None,
            about["parent"] or None,
            about["subagent"],
            scope=scope,
        )
        present = Counter(
            _identity(record)
            for log in self._homes.find(session, scope)
            for record in _records(map(self._redactor.event, log.events()))
        )
        entries: list[Entry] = []
        place = None
        for turn in _turns([self._redacted(record) for record in records if record["type"] != "session"]):
            entries += self._news(session, turn, present)
            if len(entries) >= _ENTRIES_A_WRITE:
                place, entries = self._journal.append(header, entries, place), []
        if entries:
            self._journal.append(header, entries, place)

    def _news(self, session: str, turn: list[Record], present: Counter[object]) -> list[Entry]:
        """Give the entries for what the journal lacks of a turn."""
        messages = [record for record in turn if record["type"] in _EVENTS]
        news = []
        for record in messages:
            present[identity := _identity(record)] -= 1
            if present[identity] < 0:
                fields = {name: record[name] for name in _FIELDS[record["type"]]}
                news.append(Entry(_EVENTS[record["type"]](session=session, **fields), record["time"]))
        self._report.added += len(news)
        self._report.skipped += len(messages) - len(news)
        if news and len(news) == len(messages):
            news.insert(0, Entry(live.TurnStart(session=session, turn=0), turn[0]["time"]))
        end = next((record for record in reversed(turn) if record["type"] == "end"), None)
        if news and (end or turn[0]["type"] != "turn"):
            reason = end["reason"] if end else "completed"
            # A compaction between two turns stands after the first one's end.
            at = len(news) - (turn[-1]["type"] == "compaction" and end is not None and len(news) > 1)
            news.insert(
                at, Entry(live.TurnEnd(session=session, turn=0, reason=reason), (end or turn[-1])["time"])
            )
        return news

    def _redacted(self, record: Record) -> Record:
        names = record.keys() & {"text", "reasoning", "summary", "reason", "name"}
        texts = {name: self._redactor.text(without_recall(record[name])) for name in names}
        arguments = {"arguments": self._redactor.json(record["arguments"])} if "arguments" in record else {}
        return record | texts | arguments


def _records(events: Iterable[history.Event]) -> Iterator[Record]:
    """Turn events into records. Runs that overlapped are told one after the other."""
    turns: defaultdict[int, list[Record]] = defaultdict(list)
    turn, kept, summary = 0, Kept(), ""
    for event in events:
        turn = event.turn or turn + isinstance(event, history.TurnBegan)
        records, time = turns[turn], {"time": event.time_ms}
        kept.follow(without_recall_in(event))
        match event:
            case history.TurnBegan() if records and records[-1]["type"] == "end":
                records.pop()  # it was only cut into
            case history.TurnBegan():
                records.append({"type": "turn"} | time)
            case history.Goal(text=""):
                pass
            case history.Prompt() | history.Task() | history.Goal():
                records.append({"type": "prompt"} | time | {"text": event.text})
            case history.Reply():
                records.append({"type": "reply"} | time | {"text": event.text, "reasoning": event.reasoning})
            case history.Usage() if records and records[-1]["type"] == "reply":
                records[-1] |= {name: getattr(event, name) for name in TOKEN_COLUMNS}
            case history.Call():
                records.append(
                    {"type": "call"} | time | {name: getattr(event, name) for name in _FIELDS["call"]}
                )
            case history.Result():
                result = {"call_id": event.call_id, "text": event.text, "is_error": event.outcome == "failed"}
                records.append({"type": "result"} | time | result)
            case history.Report():
                call = time | {"call_id": f"report-{event.seq}"}
                records.append({"type": "call"} | call | {"name": "subagent"})
                records.append({"type": "result"} | call | {"text": event.text})
            case history.Summary():
                summary = event.text
            case history.Compacted(error=None):
                records.append({"type": "compaction"} | time | {"summary": summary, "kept": kept.count})
            case history.TurnEnded():
                records.append({"type": "end"} | time | {"reason": event.reason})
    return (record for records in turns.values() for record in records)


def _turns(records: list[Record]) -> list[list[Record]]:
    """Split records into turns: at each `turn` or, with none, at a prompt that follows an answer."""
    is_marked = any(record["type"] == "turn" for record in records)
    turns: list[list[Record]] = []
    for record in records:
        follows_answer = bool(turns) and turns[-1][-1]["type"] != "prompt"
        if (
            not turns
            or record["type"] == "turn"
            or (not is_marked and record["type"] == "prompt" and follows_answer)
        ):
            turns.append([])
        turns[-1].append(record)
    return turns


def _identity(record: Record) -> object:
    """Know a message by what later rules of redaction leave as it is."""
    return record["type"], record["time"], record.get("call_id")


def _field(name: str, value: object, default: object) -> object:
    if name == "arguments" and not isinstance(value, str):
        return json.dumps(value)
    if name == "call_id":
        return name_of(name, value).encode(errors="replace").decode()
    if name == "parent":
        return name_of(name, value)
    if isinstance(value, float) and value.is_integer():  # as pandas writes a column that has gaps
        value = int(value)
    kind = str if default is None else type(default)
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < MAX_INT):
        expected = {str: "text", int: "a whole number", bool: "true or false"}[kind]
        raise ValueError(f"{name} must be {expected}, not {json.dumps(value)[:40]}")
    return value


def _time(value: Any) -> int:
    """Read a time that the journal can hold, and that is the same when the file is imported again."""
    time_ms = parse_period(value, name="time").first_ms
    if not 0 <= time_ms <= MAX_MILLIS or (isinstance(value, str) and not re.search(r"\d{4}", value)):
        raise ValueError(f"its time must be a fixed one from 1970 on, with its year, not {value!r}")
    return time_ms


def _line_at(file: BinaryIO, offset: int) -> bytes:
    file.seek(offset)
    return file.readline()
