"""Decide what each row of a log means for the index."""

from collections.abc import Callable, Iterable

from akasha_session.logs.event_types import is_known
from akasha_session.logs.rows import Header, Row, text_of
from akasha_session.logs.tokens import estimate_tokens
from akasha_session.memory.actions import cut_short, describe_call, exit_code
from akasha_session.memory.records import Cursor, Entry, Segment
from akasha_session.memory.segmenter import Segmenter
from akasha_session.redaction import redact
from akasha_session.redaction.injected import BlockCutter
from akasha_session.watch.density import count_formatting

_TITLE_CHARS = 80
_OPENING_CHARS = 200
_MAX_UNKNOWN_TYPES = 8
_SUMMARY = "\0summary"


class Projection:
    """Feed rows in log order; what they add gathers in `segmenter`, and the cursor moves along."""

    def __init__(self, header: Header, cursor: Cursor, segmenter: Segmenter, blocks: BlockCutter) -> None:
        self._header = header
        self._cursor = cursor
        self._segmenter = segmenter
        self._blocks = blocks

    def feed(self, rows: Iterable[Row]) -> None:
        cursor, totals = self._cursor, self._cursor.totals
        for row in rows:
            data = row.data
            if row.seq0 is not None:
                continue
            totals.event_count += 1
            totals.last_seq = row.seq
            if row.time > totals.last_time_ms:
                totals.last_time_ms = row.time
            if handler := _HANDLERS.get(row.type):
                # Any row may open a turn, since damage can take its `turn/start`.
                if data.turn and data.turn != cursor.turn.turn and not row.replaces:
                    self._segmenter.begin_turn(data.turn, row.time)
                cursor.step = data.step or cursor.step
                handler(self, row)
            elif not (row.ignorable or is_known(row.type)):
                self._note_unknown(row.type)
            if row.surface_op:
                entry = Entry(cursor.next_arrival, row.seq, row.type, _tokens(row), row.replaces)
                self._segmenter.rows.entries.append(entry)
                cursor.next_arrival += 1

    def _user_message(self, row: Row) -> None:
        message = row.message
        if message.source.kind == "user":
            if self._is_human(row) and (text := redact(self._blocks.cut(message.text))):
                self._add(self._segmenter.place(row, "intent"), row, text)
                self._cursor.opening = self._cursor.opening or " ".join(text[:_OPENING_CHARS].split())
                self._cursor.totals.title = self._cursor.totals.title or self._cursor.opening[:_TITLE_CHARS]
        elif row.replaces:
            # A summary stands where its checkpoint does, so that a later compaction folds it in turn.
            if self._segmenter.holds(_SUMMARY) and (summary := self._segmenter.release(_SUMMARY)):
                self._add(summary, row, summary.body)
            elif message.source.kind == "compact-checkpoint":
                self._add(self._segmenter.place(row, "summary"), row, redact(message.text))

    def _is_human(self, row: Row) -> bool:
        """In a subagent the parent model writes the prompts, except in the rows that a fork copied."""
        header = self._header
        if header.origin != "subagent" or row.seq < header.seed_length:
            return True
        return header.is_seeded and (not self._cursor.seed_ended or row.time < header.created_at)

    def _assistant_message(self, row: Row) -> None:
        message, turn, totals = row.message, self._cursor.turn, self._cursor.totals
        for kind, text in (("process", message.reasoning), ("conclusion", message.text)):
            chars, bold = count_formatting(text)
            turn.chars += chars
            turn.bold += bold
            if text and not text.isspace():
                self._add(self._segmenter.place(row, kind), row, redact(text))
        totals.input_tokens += row.data.usage.input_tokens
        totals.output_tokens += row.data.usage.output_tokens

    def _tool_call(self, row: Row) -> None:
        segment = None
        if call := describe_call(name := redact(row.data.name), row.data.arguments_json):
            segment = self._segmenter.place(row, "action")
            segment.body, segment.files = call
            segment.tool, segment.outcome = name, "pending"
        self._segmenter.hold(row.data.call_id, segment)

    def _tool_result(self, row: Row) -> None:
        if row.replaces:  # a pruned copy of a result that we have whole
            return
        message, segmenter = row.message, self._segmenter
        call_id = message.answered_call
        segment = segmenter.release(call_id) if segmenter.holds(call_id) else segmenter.place(row, "action")
        if segment is None:
            return
        result = redact(message.text)
        segment.exit_code = exit_code(result)
        segment.outcome = "failed" if message.failed or segment.exit_code or cut_short(result) else "ok"
        segment.files = redact(row.data.meta.path) if row.data.meta.path else segment.files
        self._add(segment, row, f"{segment.body}\n\n{result}" if segment.body else result)

    def _summary(self, row: Row) -> None:
        if text := text_of(row.data.summary):
            segment = self._segmenter.place(row, "summary")
            segment.body = redact(text)
            self._segmenter.hold(_SUMMARY, segment)

    def _compaction_end(self, row: Row) -> None:
        self._cursor.turn.compactions += not row.data.error

    def _turn_end(self, row: Row) -> None:
        self._cursor.turn.ended = row.data.end_reason

    def _title(self, row: Row) -> None:
        title = " ".join(row.data.title.split())
        # A fallback title is the first prompt cut short, perhaps in a secret or an injected block.
        if title and (row.data.source.kind != "fallback" or self._cursor.opening.startswith(title)):
            self._cursor.totals.title = redact(title)[:_OPENING_CHARS]

    def _end_of_seed(self, row: Row) -> None:
        self._cursor.seed_ended |= row.data.inherited

    def _marker(self, row: Row) -> None:
        """Nothing but the turn and step that the row names."""

    def _add(self, segment: Segment, row: Row, body: str) -> None:
        segment.seq = row.seq
        segment.entry = self._cursor.next_arrival if row.surface_op else None
        self._segmenter.add(segment, body, row.message.id or f"{row.seq}@{row.time}")

    def _note_unknown(self, row_type: str) -> None:
        known = self._cursor.unknown_types
        if len(known) < _MAX_UNKNOWN_TYPES and (name := redact(row_type)[:_TITLE_CHARS]) not in known:
            known.append(name)


def _tokens(row: Row) -> int:
    message = row.message
    if isinstance(message.content, str):
        return estimate_tokens(message.content)
    return sum(
        [
            estimate_tokens(block.text or block.arguments or text_of(block.content))
            for block in message.content
        ]
    )


_HANDLERS: dict[str, Callable[[Projection, Row], None]] = {
    "turn/start": Projection._marker,
    "step/start": Projection._marker,
    "turn/end": Projection._turn_end,
    "user/message": Projection._user_message,
    "steering/message": Projection._user_message,
    "assistant/message": Projection._assistant_message,
    "tool/call": Projection._tool_call,
    "tool/result": Projection._tool_result,
    "compaction/summary": Projection._summary,
    "compaction/end": Projection._compaction_end,
    # Their names in early v0 logs.
    "compact/summary": Projection._summary,
    "compact/end": Projection._compaction_end,
    "session/title": Projection._title,
    "session/end-seed": Projection._end_of_seed,
}
