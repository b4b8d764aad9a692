"""Tell the hooks of events that a source has read, as if they were happening."""

from collections.abc import Sequence

from pluggy import HookRelay

import akasha_hookspecs as live
from akasha_hookspecs import history


def relay(hook: HookRelay, session: str, events: Sequence[history.Event]) -> list[object]:
    """Pass on the events of one row, and return what plugins answered."""
    used = next((event for event in events if isinstance(event, history.Usage)), history.Usage(0, 0))
    answers: list[object] = []
    for event in events:
        match event:
            case history.TurnBegan():
                hook.akasha_turn_start(event=live.TurnStart(session=session, turn=event.turn))
            case history.Prompt():
                hook.akasha_user_message(event=live.UserMessage(session=session, text=event.text))
            case history.Reply():
                message = live.AssistantMessage(
                    session=session,
                    text=event.text,
                    reasoning=event.reasoning,
                    input_tokens=used.input_tokens,
                    output_tokens=used.output_tokens,
                    cache_read_tokens=used.cache_read_tokens,
                    cache_write_tokens=used.cache_write_tokens,
                )
                hook.akasha_assistant_message(event=message)
            case history.Call():
                call = live.ToolCall(
                    session=session, call_id=event.call_id, name=event.name, arguments=event.arguments
                )
                answers += hook.akasha_tool_call(event=call)
            case history.Result():
                failed = event.outcome == "failed"
                result = live.ToolResult(
                    session=session,
                    call_id=event.call_id,
                    text=event.text,
                    is_error=failed,
                    media=event.media,
                )
                answers += hook.akasha_tool_result(event=result)
            case history.TurnEnded():
                end = live.TurnEnd(session=session, turn=event.turn, reason=event.reason, seq=event.seq)
                hook.akasha_turn_end(event=end)
            case history.Compacted():
                hook.akasha_compaction_end(
                    event=live.CompactionEnd(session=session, error=event.error, seq=event.seq)
                )
    return answers
