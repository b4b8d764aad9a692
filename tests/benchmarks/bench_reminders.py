"""Time each reminder on a DSH home, and what its notes cost the first index: bench_reminders.py HOME.

A reminder's time is the CPU time of `akasha.reminder`, from a host that would wait as long as it takes.
"""

import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from akasha_hookspecs import CompactionEnd, SessionStart, ToolCall, ToolResult, UserMessage
from akasha_session import Akasha, Memory
from akasha_session.index import projection

SESSIONS = 20


def share_of_notes(data_dir, home):
    """Index in this process, and give the share of its CPU time that went into notes."""
    spent, notes_on = 0, projection.notes_on

    def timed(event):
        nonlocal spent
        started, notes = time.thread_time(), list(notes_on(event))
        spent += time.thread_time() - started
        return notes

    projection.notes_on, started = timed, time.process_time()
    try:
        with Memory(data_dir, home) as memory:
            memory.index(seconds=3600)
    finally:
        projection.notes_on = notes_on
    return round(spent / (time.process_time() - started), 3)


def measure(data_dir, home):
    with tempfile.TemporaryDirectory() as fresh:
        figures = {"share_of_first_index": share_of_notes(fresh, home)}
    times = defaultdict(list)
    with Akasha(data_dir, home, index_mode="inline", reminder_wait_seconds=60) as akasha:
        hook, memory = akasha.hook, akasha.memory
        memory.index()

        def ask(trigger, session):
            started = time.process_time()
            akasha.reminder(session)
            times[trigger].append(1000 * (time.process_time() - started))

        sessions = sorted(memory.sessions(limit=None).rows, key=lambda session: -session.segment_count)
        for number, session in enumerate(sessions[:SESSIONS]):
            new, segments = f"new-{number}", memory.segments(session.id, limit=500)
            hook.akasha_session_start(event=SessionStart(session=new, cwd=session.cwd))
            ask("new-session", new)
            for prompt in [item for item in segments if item.kind == "intent"][:2]:
                hook.akasha_user_message(event=UserMessage(session=new, text=prompt.text))
                ask("prompt", new)
            for failed in [item for item in segments if item.outcome == "failed"][:2]:
                call = {"session": new, "call_id": "1"}
                hook.akasha_tool_call(event=ToolCall(**call, name="bash", arguments='{"command": "make"}'))
                hook.akasha_tool_result(
                    event=ToolResult(**call, text=failed.text[failed.result_at :], is_error=True)
                )
                ask("failure", new)
            hook.akasha_compaction_end(event=CompactionEnd(session=session.id))
            ask("compaction", session.id)
        figures |= {
            "sessions": len(sessions),
            "segments": memory.totals().segments,
            "longest": sessions[0].segment_count,
        }
    return figures | {
        trigger: {"median_ms": round(statistics.median(ms), 1), "max_ms": round(max(ms), 1)}
        for trigger, ms in times.items()
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), Path(sys.argv[1]))))
