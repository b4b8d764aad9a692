"""Translate DSH's live events into hook calls."""

import json
from collections.abc import Mapping
from typing import Any

from pluggy import HookRelay

import akasha_hookspecs as events
from akasha_session.hosts.relay import relay
from akasha_session.sources.decode import salvage
from akasha_session.sources.dsh.events import Translator
from akasha_session.sources.dsh.rows import Row

_DELTAS = {
    "text-delta": ("text", "text"),
    "reasoning-delta": ("reasoning", "text"),
    "tool-call-delta": ("tool-call", "argumentsDelta"),
}


def dispatch(hook: HookRelay, message: Mapping[str, Any]) -> events.Cancel | None:
    """Pass on one `{on, sessionId, ...}` message, and return a plugin's wish to cancel, if any.

    A message that is not understood is ignored.
    """
    session = message.get("sessionId")
    if not isinstance(session, str):
        return None
    match message:
        case {"on": "agent/assistant-stream", "frame": {**frame}}:
            return _first_cancel(_dispatch_frame(hook, session, frame))
        case {"on": "session/event", "event": {**event}}:
            row = salvage(json.dumps(event), Row)
            return None if row is None else _first_cancel(relay(hook, session, Translator().translate(row)))
        case {"on": "session/created"}:
            hook.akasha_session_start(event=events.SessionStart(session=session, cwd=message.get("cwd")))
        case {"on": "agent/turn-stopping", "turn": int(turn)}:
            hook.akasha_turn_stopping(event=events.TurnStopping(session=session, turn=turn))
        case {"on": "agent/status", "status": "idle"}:
            hook.akasha_agent_idle(event=events.AgentIdle(session=session))
    return None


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


def _first_cancel(results: list[object]) -> events.Cancel | None:
    return next((result for result in results if isinstance(result, events.Cancel)), None)
