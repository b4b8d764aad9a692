"""Write session logs for tests, independently of the product's own writer."""

import itertools
import json
from pathlib import Path

import zstandard

START_MS = 1_790_000_000_000
_ids = itertools.count()


def frame(data):
    """Compress as the host does: with a checksum, and no content size."""
    return zstandard.ZstdCompressor(write_checksum=True, write_content_size=False).compress(data)


def encode(rows):
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    return "".join(lines).encode(errors="backslashreplace")


def text_blocks(text):
    return [{"type": "text", "text": text}]


class Logbook:
    """One session's log under a DSH home. Rows reach the file, as one frame, on `flush` and `end_turn`."""

    def __init__(
        self, home, session="s1", *, cwd="/srv/demo", version=4, plain=False, time=START_MS, **header
    ):
        self.home, self.session, self.version, self.plain, self.time = home, session, version, plain, time
        name = "session" + (f".v{version}" if version else "") + ".jsonl" + ("" if plain else ".zstd")
        self.path = Path(home, "sessions", "--project--", session, name)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(b"")
        self.seq = self.turn = 0
        self.rows = []
        identity = {"type": "session", "version": version, "id": session, "createdAt": time, "cwd": cwd}
        self.unwritten = [identity | header]
        self.flush()

    def flush(self):
        data, self.unwritten = encode(self.unwritten), []
        if data:
            self.append_bytes(data if self.plain else frame(data))

    def append_bytes(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def event(self, type, data, **envelope):
        """Add any row; like the methods below, return its seq."""
        self.time += 1000
        row = {"type": type, "seq": self.seq, "time": self.time, "data": data, **envelope}
        self.rows.append(row)
        self.unwritten.append(row)
        self.seq += 1
        return row["seq"]

    def start_turn(self):
        self.turn += 1
        self.event("turn/start", {"turn": self.turn})
        self.event("step/start", self._at())

    def end_turn(self, reason="completed", **details):
        self.event("step/end", self._at())
        seq = self.event("turn/end", {"turn": self.turn, "reason": {"kind": reason, **details}})
        self.flush()
        return seq

    def user(self, text, source="user", surface_op="append"):
        message = self._message("user", text_blocks(text), {"kind": source})
        return self.event("user/message", message, surfaceOp=surface_op)

    def assistant(self, text="", reasoning=""):
        blocks = [
            {"type": kind, "text": body} for kind, body in [("reasoning", reasoning), ("text", text)] if body
        ]
        data = {"message": self._message("assistant", blocks, {"kind": "model"})}
        usage = {"usage": {"inputTokens": 100, "outputTokens": 10}}
        return self.event("assistant/message", self._at() | data | usage, surfaceOp="append")

    def call(self, name, arguments):
        """Add a tool call, and return its id."""
        call_id = f"call-{self.seq}"
        self.event(
            "tool/call", self._at() | {"callId": call_id, "name": name, "arguments": json.dumps(arguments)}
        )
        return call_id

    def result(self, call_id, text, is_error=False, surface_op="append"):
        source = {"kind": "tool", "callId": call_id}
        body = {"toolCallId": call_id, "content": text_blocks(text), "isError": is_error}
        if self.version >= 4:
            message = self._message("tool", [], source) | body
        else:
            message = self._message("user", [{"type": "tool-result", **body}], source)
        return self.event("tool/result", self._at() | {"message": message}, surfaceOp=surface_op)

    def tool(self, name, arguments, text, is_error=False):
        return self.result(self.call(name, arguments), text, is_error)

    def exchange(self, prompt, reply="Noted.", reasoning=""):
        """Write a whole turn, and return the seqs of its prompt and reply."""
        self.start_turn()
        seqs = self.user(prompt), self.assistant(reply, reasoning)
        self.end_turn()
        return seqs

    def replace(self, start, end):
        names = ("startSeq", "endSeq") if self.version >= 3 else ("start", "end")
        return {"op": "replace", names[0]: start, names[1]: end}

    def compact(self, start, end, summary="The story so far."):
        """Fold the surface from seq `start` through `end`, and return the checkpoint's seq."""
        self.event("compaction/start", {"turn": None})
        self.event("compaction/summary", {"summary": text_blocks(summary)})
        seq = self.user(f"<summary>{summary}</summary>", "compact-checkpoint", self.replace(start, end))
        self.event("compaction/end", {"turn": None})
        self.flush()
        return seq

    def fork(self, session, **header):
        """Start a session that begins with copies of this one's rows."""
        header |= {"parentSession": self.session, "isSeeded": True}
        child = Logbook(self.home, session, version=self.version, time=self.time + 1, **header)
        child.rows, child.unwritten = list(self.rows), list(self.rows)
        child.seq, child.turn = self.seq, self.turn
        child.event("session/end-seed", {"inherited": True})
        child.flush()
        return child

    def _at(self):
        return {"turn": self.turn, "step": 1}

    def _message(self, role, content, source):
        return {"id": f"message-{next(_ids)}", "role": role, "content": content, "source": source}


def read_rows(path):
    """The rows of a log in DSH's format, less its header."""
    from akasha_session.sources.dsh import rows
    from akasha_session.sources.lines import read_lines

    return rows.read_rows(read_lines(path))
