"""Translate DSH's live events into hook calls."""

import json
from collections.abc import Mapping
from typing import Any

from attrs import asdict
from pluggy import HookRelay

import akasha_hookspecs as events
from akasha_hookspecs import history
from akasha_session.hosts.relay import relay
from akasha_session.sources.decode import salvage
from akasha_session.sources.dsh.events import Translator
from akasha_session.sources.dsh.rows import Row

Wish = dict[str, object]

_DELTAS = {
    "text-delta": ("text", "text"),
    "reasoning-delta": ("reasoning", "text"),
    "tool-call-delta": ("tool-call", "argumentsDelta"),
}


def dispatch(hook: HookRelay, message: Mapping[str, Any]) -> list[Wish]:
    """Pass on one `{on, sessionId, ...}` message, and return what plugins ask of the host.

    A message that is not understood is ignored.
    """
    session = message.get("sessionId")
    if not isinstance(session, str):
        return []
    match message:
        case {"on": "agent/assistant-stream", "frame": {**frame}}:
            return _wishes(_dispatch_frame(hook, session, frame), attemptId=frame.get("attemptId"))
        case {"compaction": {"summary": str(summary), "kept": int(kept)}, "event": {"seq": int(seq)}}:
            end = events.CompactionEnd(session=session, summary=summary, kept=kept, seq=seq)
            hook.akasha_compaction_end(event=end)
        case {"on": "session/event", "event": {**event}} if row := salvage(json.dumps(event), Row):
            call_id = row.data.sub_call_id or row.data.call_id
            return _wishes(relay(hook, session, _events_of(row)), callId=call_id)
        case {"on": "session/created"}:
            cwd, parent, is_subagent = map(message.get, ("cwd", "parent", "subagent"))
            start = events.SessionStart(session=session, cwd=cwd, parent=parent, subagent=bool(is_subagent))
            hook.akasha_session_start(event=start)
        case {"on": "agent/turn-stopping", "turn": int(turn)}:
            hook.akasha_turn_stopping(event=events.TurnStopping(session=session, turn=turn))
        case {"on": "agent/status", "status": "idle"}:
            hook.akasha_agent_idle(event=events.AgentIdle(session=session))
    return []


def _events_of(row: Row) -> list[history.Event]:
    """Read a row as in a log, but hear of a call by the model's code while it can still be refused."""
    if row.type == "tool/ptc-dispatch-start":
        return [history.Call(row.seq, row.time, row.data.sub_call_id, row.data.name, row.data.arguments_json)]
    read = Translator().translate(row)
    return read[-1:] if row.type == "tool/ptc-dispatch" else read


def _dispatch_frame(hook: HookRelay, session: str, frame: Mapping[Any, Any]) -> list[object]:
    attempt = str(frame.get("attemptId", ""))
    match frame:
        case {"type": "chunk", "chunk": {"type": str(kind)}}:
            chunk = frame["chunk"]
            stream, field = _DELTAS.get(kind, ("text", ""))
            text, block = chunk.get(field) or "", chunk.get("index", 0)
            event = events.StreamChunk(
                session=session, attempt=attempt, type=kind, stream=stream, text=text, block=block
            )
        case {"type": "start"}:
            turn, step = frame.get("turn", 0), frame.get("step", 0)
            hook.akasha_stream_start(
                event=events.StreamStart(session=session, attempt=attempt, turn=turn, step=step)
            )
            return []
        case {"type": "end"}:
            hook.akasha_stream_end(event=events.StreamEnd(session=session, attempt=attempt))
            return []
        case _:  # passed on without text, for the probe that shows host drift
            event = events.StreamChunk(session=session, attempt=attempt, type=str(frame.get("type")))
    results: list[object] = hook.akasha_stream_chunk(event=event)
    return results


def _wishes(answers: list[object], **about: object) -> list[Wish]:
    return [
        {"type": "cancel" if isinstance(answer, events.Cancel) else "refuse", **asdict(answer), **about}
        for answer in answers
        if isinstance(answer, events.Cancel | events.Refuse)
    ]
