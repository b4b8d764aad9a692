"""Read the items of OpenAI's Responses format."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, takewhile
from typing import Any

from akasha_session.hosts.adapter import NewInput, Outcome
from akasha_session.hosts.conversation import Run

Item = Mapping[str, Any]

#: The stream that each kind of event adds to.
STREAMS = {
    "response.output_text.delta": "text",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "tool-call",
    "response.custom_tool_call_input.delta": "tool-call",
}
# The SDK tells a tool's failure only by this, its default wording.
_FAILURE = "An error occurred while running the tool"
_TEXT_FIELDS = ("text", "refusal", "stdout", "stderr")


def as_item(item: Any) -> Item:
    return item if isinstance(item, (dict, Mapping)) else item.model_dump(exclude_unset=True, warnings=False)


def new_input(items: Sequence[Item]) -> NewInput:
    """Read what follows the model's last output. All before that is history."""
    new = list(takewhile(lambda item: not from_model(item), reversed(items)))[::-1]
    found = NewInput(results=results(new))
    for content in (item.get("content") for item in new if item.get("role") == "user"):
        found.add_prompt(text_of(content), outcome({"output": content}).media)
    return found


def results(items: Iterable[Item]) -> dict[str, Outcome]:
    """Find the results, with those of hosted tools, which the provider has already run."""
    done = [item for item in items if _is_result(item) or (_is_call(item) and "call_id" not in item)]
    return {_call_id(item): outcome(item) for item in done}


def outcome(item: Item) -> Outcome:
    output = item.get("output")
    text, parts = text_of(output), output if isinstance(output, list) else [output]
    blocks = [part for part in parts if isinstance(part, Mapping)]
    media = [block for block in blocks if not any(field in block for field in _TEXT_FIELDS)]
    if code := next(filter(None, ((block.get("outcome") or {}).get("exit_code") for block in blocks)), 0):
        text += f"\n[exit code: {code}]"
    failed = item.get("status") == "failed" or item.get("error") or code or text.startswith(_FAILURE)
    return Outcome(text, bool(failed), media)


def calls(items: Iterable[Item]) -> dict[str, tuple[str, str]]:
    """Give each call's name and arguments, by its id."""
    return {
        _call_id(item): (item.get("name") or item["type"].removesuffix("_call"), _arguments(item))
        for item in filter(_is_call, items)
    }


def words(items: Sequence[Item]) -> tuple[str, str]:
    """Give a reply's text and its reasoning."""
    text = _joined(item.get("content") for item in items if item.get("type") == "message")
    thoughts = [item for item in items if item.get("type") == "reasoning"]
    return text, _joined(item.get("content") or item.get("summary") for item in thoughts)


def notice_compaction(run: Run, items: Sequence[Item]) -> None:
    """Report the latest compaction item, once. Its summary is encrypted."""
    later = list(takewhile(lambda item: item.get("type") != "compaction", reversed(items)))
    if len(later) < len(items):
        groups = groupby(later, from_model)  # the items of one reply are one message
        kept = sum(1 if is_reply else len(list(group)) for is_reply, group in groups)
        run.compacted(kept=kept, id=str(items[-len(later) - 1].get("encrypted_content")))


def _call_id(item: Item) -> str:
    return str(item.get("call_id") or item.get("id", ""))


def _is_call(item: Item) -> bool:
    return str(item.get("type")).endswith("_call")


def _is_result(item: Item) -> bool:
    return str(item.get("type")).endswith("_output")


def from_model(item: Item) -> bool:
    return item.get("role") not in ("user", "system", "developer") and not _is_result(item)


def _arguments(call: Item) -> str:
    if isinstance(arguments := call.get("arguments"), str):
        return arguments
    fields = ("arguments", "input", "action", "actions", "operation", "queries", "code")
    return json.dumps({name: call[name] for name in fields if name in call}, ensure_ascii=False, default=str)


def text_of(content: object) -> str:
    """Give the words of a message or a result, without its images and files."""
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, Mapping)]
        return _joined(part.get(name) for part in parts for name in _TEXT_FIELDS)
    return content if isinstance(content, str) else ""


def _joined(contents: Iterable[object]) -> str:
    return "\n".join(filter(None, map(text_of, contents)))
