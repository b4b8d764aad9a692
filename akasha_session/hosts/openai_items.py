"""Read the items of OpenAI's Responses format into a turn."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, takewhile
from typing import Any

from akasha_session.hosts.bar_trail import Landmark
from akasha_session.hosts.turn import Turn

Item = Mapping[str, Any]

# The SDK tells a tool's failure only by this, its default wording.
_FAILURE = "An error occurred while running the tool"


def hear_input(turn: Turn, items: Sequence[Item]) -> None:
    """Record what follows the model's last output. All before that is history."""
    for item in reversed(list(takewhile(lambda item: not _from_model(item), reversed(items)))):
        if item.get("role") == "user":
            turn.prompt(_text(item.get("content")))
        elif _is_result(item):
            text = _text(item.get("output"))
            failed = item.get("status") == "failed" or text.startswith(_FAILURE)
            turn.tool_result(item.get("call_id", ""), text, is_error=failed)


def hear_output(turn: Turn, items: Sequence[Item], input_tokens: int, output_tokens: int) -> None:
    text = _joined(item.get("content") for item in items if item.get("type") == "message")
    thoughts = [item for item in items if item.get("type") == "reasoning"]
    reasoning = _joined(item.get("content") or item.get("summary") for item in thoughts)
    turn.reply(text, reasoning, input_tokens, output_tokens)
    for item in items:
        if item.get("type", "").endswith("_call"):
            call_id = item.get("call_id") or item.get("id", "")
            turn.tool_call(call_id, item.get("name") or item["type"].removesuffix("_call"), _arguments(item))
            if "call_id" not in item:  # a hosted tool, which the provider has already run
                failed = item.get("status") == "failed" or bool(item.get("error"))
                turn.tool_result(call_id, _text(item.get("output")), is_error=failed)


def notice_compaction(turn: Turn, items: Sequence[Item]) -> None:
    """Report the latest compaction item, once. Its summary is encrypted."""
    later = list(takewhile(lambda item: item.get("type") != "compaction", reversed(items)))
    if len(later) == len(items):
        return
    fingerprint = hash(items[-len(later) - 1].get("encrypted_content"))
    if fingerprint != turn.conversation.compaction:
        turn.conversation.compaction = fingerprint
        runs = groupby(later, _from_model)  # the items of one reply are one message
        turn.compaction("", kept=sum(1 if is_reply else len(list(run)) for is_reply, run in runs))


def landmark(item: Item) -> Landmark:
    return Landmark(
        (item.get("type") or "message", item.get("call_id") or _text(item.get("content"))),
        from_user=item.get("role") == "user",
    )


def _is_result(item: Item) -> bool:
    return str(item.get("type")).endswith("_output")


def _from_model(item: Item) -> bool:
    return item.get("role") not in ("user", "system", "developer") and not _is_result(item)


def _arguments(call: Item) -> str:
    if isinstance(arguments := call.get("arguments"), str):
        return arguments
    fields = ("arguments", "input", "action", "actions", "operation", "queries", "code")
    return json.dumps({name: call[name] for name in fields if name in call}, ensure_ascii=False, default=str)


def _text(content: object) -> str:
    """Give the words of a message or a result, without its images and files."""
    if isinstance(content, list):
        fields = ("text", "refusal", "stdout", "stderr")
        return _joined(part.get(name) for part in content if isinstance(part, Mapping) for name in fields)
    return content if isinstance(content, str) else ""


def _joined(contents: Iterable[object]) -> str:
    return "\n".join(filter(None, map(_text, contents)))
