"""Translate DSH's live events into hook calls."""

import json
from collections.abc import Mapping
from typing import Any

from pluggy import HookRelay

import akasha_hookspecs as events
from akasha_session.logs.rows import Row
from akasha_session.sources.decode import salvage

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
            return None if row is None else dispatch_row(hook, session, row)
        case {"on": "session/created"}:
            hook.akasha_session_start(event=events.SessionStart(session=session, cwd=message.get("cwd")))
        case {"on": "agent/turn-stopping", "turn": int(turn)}:
            hook.akasha_turn_stopping(event=events.TurnStopping(session=session, turn=turn))
        case {"on": "agent/status", "status": "idle"}:
            hook.akasha_agent_idle(event=events.AgentIdle(session=session))
    return None


def dispatch_row(hook: HookRelay, session: str, row: Row) -> events.Cancel | None:
    """Pass on one session event, live or from a log."""
    data, message, turn = row.data, row.message, row.data.turn or 0
    match row.type:
        case _ if row.replaces:
            pass  # a checkpoint or a pruned copy: nothing new was said
        case "turn/start":
            hook.akasha_turn_start(event=events.TurnStart(session=session, turn=turn))
        case "user/message" if message.source.kind == "user":
            hook.akasha_user_message(event=events.UserMessage(session=session, text=message.text))
        case "assistant/message":
            hook.akasha_assistant_message(
                event=events.AssistantMessage(
                    session=session,
                    text=message.text,
                    reasoning=message.reasoning,
                    input_tokens=data.usage.input_tokens,
                    output_tokens=data.usage.output_tokens,
                )
            )
        case "tool/call":
            call = events.ToolCall(
                session=session, call_id=data.call_id, name=data.name, arguments=data.arguments_json
            )
            hook.akasha_tool_call(event=call)
        case "tool/result":
            result = events.ToolResult(
                session=session, call_id=message.answered_call, text=message.text, is_error=message.failed
            )
            return _first_cancel(hook.akasha_tool_result(event=result))
        case "turn/end":
            hook.akasha_turn_end(
                event=events.TurnEnd(session=session, turn=turn, reason=data.end_reason, seq=row.seq)
            )
        case "compaction/end":
            error = str(data.error) if data.error else None
            hook.akasha_compaction_end(event=events.CompactionEnd(session=session, error=error, seq=row.seq))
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
