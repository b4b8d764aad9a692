"""Decide what each event of a session means for the index."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter, sub
from typing import Any
from zlib import crc32

from akasha_hookspecs import history
from akasha_hookspecs.history import Event
from akasha_session.index.calls import describe_call, without_recall
from akasha_session.index.cursor import Cursor, Segmenter
from akasha_session.index.exclusion import without_words
from akasha_session.projects import Location, is_within, locate, project_pattern
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.redactor import Redactor
from akasha_session.sources.surface import tokens_of, type_of
from akasha_session.store.reader import TOKEN_COLUMNS
from akasha_session.store.records import EntryRow, NoteRow, SegmentRow
from akasha_session.watch.density import count_formatting
from akasha_session.work.notes import notes_on

_TITLE_CHARS = 80
_OPENING_CHARS = 200
_DETAILS_CHARS = 300
_SUMMARY = "\0summary"
_UNINDEXED = history.Context, history.Replacement
_token_counts = attrgetter(*TOKEN_COLUMNS)


class Policy:
    """What is kept out of the index: secrets, injected blocks and `excluded` projects."""

    def __init__(self, redactor: Redactor, excluded: Sequence[str]) -> None:
        self.redactor = redactor
        self.locate: Callable[[str | None], Location] = lru_cache(maxsize=1024)(locate)
        self._excluded = list(map(project_pattern, excluded))

    def excludes(self, cwd: str | None) -> bool:
        return bool(self._excluded) and is_within(self.locate(cwd).folders, self._excluded)


class Projection:
    """Feed a session's events in order; what they add gathers in `segmenter`, and the cursor moves along."""

    def __init__(self, log: SessionLog, cursor: Cursor, policy: Policy) -> None:
        self.segmenter = Segmenter(cursor, f"{log.home.root}\0{log.scope}", log.header.id)
        self._cursor = cursor
        self._policy = policy
        if not cursor.next_event:
            self._move(log.header.cwd)
        if log.header.title:
            self._name(policy.redactor.text(log.header.title))

    def feed(self, events: Iterable[Event]) -> list[Event]:
        """Take in events as they were logged, and return them as they may be stored."""
        cursor, columns, cleaned = self._cursor, self._cursor.columns, list(self._cleaned(events))
        for event in cleaned:
            if event.seq != columns.last_seq or not columns.event_count:
                columns.event_count += 1
                columns.last_seq = event.seq
            if event.time_ms > columns.last_time_ms:
                columns.last_time_ms = event.time_ms
            if event.turn and event.turn != cursor.turn.turn:
                self.segmenter.begin_turn(event.turn, event.time_ms)
            cursor.step = event.step or cursor.step
            if handler := _HANDLERS.get(type(event)):
                handler(self, event)
        cursor.next_event += len(cleaned)
        return cleaned

    def _cleaned(self, events: Iterable[Event]) -> Iterator[Event]:
        is_excluded, redacted = self._cursor.is_excluded, self._policy.redactor.event
        for event in events:
            if is_excluded:
                event = without_words(event)
            if isinstance(event, history.Message):
                event.tokens = tokens_of(event)
                event.text = "" if isinstance(event, _UNINDEXED) else without_recall(event.text)
            elif isinstance(event, history.Moved):
                is_excluded = self._policy.excludes(event.cwd)
            yield event if type(event) is Event else redacted(event)

    def _prompt(self, prompt: history.Prompt) -> None:
        if prompt.text:
            self._note(prompt)
            self._add(self._place(prompt, "intent"), prompt, prompt.text)
            self._open_with(prompt.text)
        self._show(prompt)

    def _relayed(self, message: history.Task | history.Report) -> None:
        """Index what passed between a model and its subagent as the work of a tool."""
        if message.text:
            segment = self._place(message, "action")
            segment.tool = "subagent"
            self._add(segment, message, message.text)
            if isinstance(message, history.Task):
                self._open_with(message.text)
        self._show(message)

    def _goal(self, goal: history.Goal) -> None:
        if (checksum := crc32(goal.text.encode())) != self._cursor.goal:
            self._note(goal)
            if goal.text:
                self._add(self._place(goal, "intent"), goal, goal.text, is_shown=False)
                self._open_with(goal.text)
        self._cursor.goal = checksum

    def _reply(self, reply: history.Reply) -> None:
        turn = self._cursor.turn
        for kind, text in (("process", reply.reasoning), ("conclusion", reply.text)):
            if text:
                chars, bold = count_formatting(text)
                turn.chars += chars
                turn.bold += bold
                if not text.isspace():
                    self._add(self._place(reply, kind), reply, text)
        self._show(reply)

    def _call(self, call: history.Call) -> None:
        segment = None
        if described := describe_call(call.name, call.arguments):
            segment = self._place(call, "action")
            segment.body, segment.files = described
            segment.tool, segment.outcome = call.name, "pending"
            if "todo" in call.name.lower():
                self._note(call)
        else:
            call.arguments = "{}"
        self.segmenter.hold(call.call_id, segment)

    def _result(self, result: history.Result) -> None:
        segmenter, cursor = self.segmenter, self._cursor
        is_awaited = segmenter.holds(result.call_id)
        segment = segmenter.release(result.call_id) if is_awaited else self._place(result, "action")
        # Code that called one of our tools may return the reply in any shape.
        if segment is None or (cursor.has_recalled and not result.inner):
            result.text = ""
        cursor.has_recalled = result.inner and (cursor.has_recalled or segment is None)
        if segment:
            segment.outcome, segment.exit_code = result.outcome, result.exit_code
            if result.outcome == "failed" and "\ncommand: " in segment.body:
                self._note(result)
            segment.files = "\n".join(result.files) or segment.files
            call = f"{segment.body}\n\n" if segment.body else ""
            segment.result_at = len(call)
            self._add(segment, result, call + result.text, is_shown=not result.inner)
        if not result.inner:
            self._show(result)

    def _summary(self, summary: history.Summary) -> None:
        if summary.text:
            segment = self._place(summary, "summary")
            segment.body = summary.text = without_recall(summary.text)
            self.segmenter.hold(_SUMMARY, segment)

    def _replacement(self, replacement: history.Replacement) -> None:
        # A summary stands where its replacement does, so that a later compaction folds it in turn.
        is_summary = replacement.role != "tool" and self.segmenter.holds(_SUMMARY)
        if is_summary and (summary := self.segmenter.release(_SUMMARY)):
            self._add(summary, replacement, summary.body)
        self._cursor.columns.replaces += 1
        self._show(replacement, (replacement.first, replacement.last))

    def _compacted(self, compacted: history.Compacted) -> None:
        self._cursor.turn.compactions += not compacted.error

    def _turn_began(self, began: history.TurnBegan) -> None:
        if began.turn:
            self._cursor.turn.ended = None
        else:
            self.segmenter.begin_turn(self._cursor.last_turn + 1, began.time_ms)

    def _turn_ended(self, ended: history.TurnEnded) -> None:
        self._cursor.turn.ended, self._cursor.turn.details = ended.reason, ended.details[:_DETAILS_CHARS]

    def _usage(self, usage: history.Usage) -> None:
        cursor = self._cursor
        counts = added = [max(count, 0) for count in _token_counts(usage)]
        if usage.id and cursor.request and cursor.request[0] == usage.id:
            counts = list(map(max, counts, cursor.request[1]))
            added = list(map(sub, counts, cursor.request[1]))
        cursor.request = usage.id, counts
        for name, count in zip(TOKEN_COLUMNS, added, strict=True):
            if count:
                for row in cursor.turn, cursor.columns:
                    setattr(row, name, getattr(row, name) + count)

    def _title(self, title: history.Title) -> None:
        text, cursor = " ".join(title.text.split()), self._cursor
        if not title.is_excerpt:
            self._name(text)
        # An excerpt may have been cut in the middle of a secret, or out of an injected block.
        elif not cursor.opening.startswith(text):
            title.text = ""
        elif text and not cursor.is_named:
            cursor.columns.title = text

    def _name(self, title: str) -> None:
        if title:
            self._cursor.columns.title, self._cursor.is_named = title[:_OPENING_CHARS], True

    def _open_with(self, text: str) -> None:
        cursor = self._cursor
        if not cursor.opening:
            cursor.opening = " ".join(text[:_OPENING_CHARS].split())
            cursor.columns.title = cursor.columns.title or cursor.opening[:_TITLE_CHARS]

    def _moved(self, moved: history.Moved) -> None:
        self._move(moved.cwd)

    def _move(self, cwd: str | None) -> None:
        cursor = self._cursor
        cursor.is_excluded = self._policy.excludes(cwd)
        project, folders = self._policy.locate(cwd)
        self.segmenter.rows.folders += folders  # excluded or not, so that `include` finds the session
        if not cursor.is_excluded:
            cursor.columns.cwd, cursor.columns.project = cwd, project

    def _note(self, event: Event) -> None:
        for place, (kind, subject, text) in enumerate(notes_on(event)):
            when = self._cursor.turn.turn, event.time_ms
            self.segmenter.rows.notes.append(
                NoteRow(event.seq, place, *when, kind, subject, text.replace("\0", " "))
            )

    def _place(self, event: Event, kind: str) -> SegmentRow:
        return self.segmenter.place(event.seq, event.time_ms, kind)

    def _add(self, segment: SegmentRow, event: Event, body: str, *, is_shown: bool = True) -> None:
        segment.seq = event.seq
        segment.entry = self._cursor.next_arrival if is_shown else None
        self.segmenter.add(segment, body, event.id or f"{event.seq}@{event.time_ms}")

    def _show(self, message: history.Message, replaces: tuple[int, int] | None = None) -> None:
        entry = EntryRow(self._cursor.next_arrival, message.seq, type_of(message), message.tokens, replaces)
        self.segmenter.rows.entries.append(entry)
        self._cursor.next_arrival += 1


_HANDLERS: dict[type, Callable[[Projection, Any], None]] = {
    history.TurnBegan: Projection._turn_began,
    history.TurnEnded: Projection._turn_ended,
    history.Prompt: Projection._prompt,
    history.Task: Projection._relayed,
    history.Report: Projection._relayed,
    history.Goal: Projection._goal,
    history.Todos: Projection._note,
    history.Context: Projection._show,
    history.Reply: Projection._reply,
    history.Call: Projection._call,
    history.Result: Projection._result,
    history.Summary: Projection._summary,
    history.Replacement: Projection._replacement,
    history.Compacted: Projection._compacted,
    history.Usage: Projection._usage,
    history.Title: Projection._title,
    history.Moved: Projection._moved,
}
