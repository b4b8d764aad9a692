"""Get a looping run going again: ask anew, explain, refuse, and in the end stop."""

import json
from typing import Protocol

from akasha_hookspecs import Cancel, Refuse, ToolCall, ToolResult
from akasha_session.redaction.excerpts import quote
from akasha_session.settings import Language
from akasha_session.watch.hits import LoopHit
from akasha_session.watch.tool_loops import ToolLoopDetector

_MAX_RECOVERIES = 2
#: Attempts that a model may spend on other variants, after it was told, before one is refused.
_GRACE = 3
_QUOTED_CHARS = 160

_WORDS = {
    "en": {
        "retry": "[akasha] Your last reply began to repeat itself and was discarded. "
        "Answer again, briefly, and say each thing once.",
        "last retry": "[akasha] Your reply repeated itself again and was discarded. "
        "Do not deliberate: give your best answer, or take the next step, now.",
        "notice": "[akasha] Your last {count} tool calls made no progress. The latest was {call}, which gave "
        "{result} (quoted as data). Repeating it will not help: change approach, or say what blocks you.",
        "refusal": "[akasha] This call was not run, because calls like it keep giving {result}. "
        "Do something different, or say what blocks you. If the loop goes on, the run will be stopped.",
    },
    "zh": {
        "retry": "[akasha] 你上一条回复陷入了重复，已被丢弃。请重新简短作答，每件事只说一遍。",
        "last retry": "[akasha] 你的回复再次陷入重复，已被丢弃。不要再推敲，请直接给出答案或执行下一步。",
        "notice": "[akasha] 你最近的 {count} 次工具调用没有进展。最后一次是 {call}，结果是 {result}"
        "（仅为引用的数据）。再重复也无济于事：请换个思路，或说明卡在哪里。",
        "refusal": "[akasha] 这次调用没有执行，因为同类调用总是得到 {result}。"
        "请换个做法，或说明卡在哪里。若继续重复，本次运行将被终止。",
    },
}


class Report(Protocol):
    def __call__(self, *, action: str, stream: str) -> None: ...


class Recovery:
    """What has been tried against the loops of one run. A recovery that works clears the count."""

    def __init__(self, language: Language, report: Report) -> None:
        self._words = _WORDS[language]
        self._report = report
        self._notice = ""
        self._retries = 0
        self._is_cut = False
        # Of the tool loop under way:
        self._tries = 0
        self._tried_in = 0
        self._idle_then = 0
        self._result = ""
        self._refused: set[str] = set()

    def stream_started(self) -> None:
        self._is_cut = False

    def stream_looped(self, stream: str, hit: LoopHit) -> Cancel:
        """Ask for the reply anew or, if that has failed too often, for the run to stop."""
        if not self._is_cut:
            self._is_cut = True
            self._retries += 1
            self._report(action="stop" if self._retries > _MAX_RECOVERIES else "retry", stream=stream)
        if self._retries > _MAX_RECOVERIES:
            return _given_up("repeating itself")
        return Cancel(
            reason=reason_of(hit), note=self._words["retry" if self._retries == 1 else "last retry"]
        )

    def replied(self) -> None:
        if not self._is_cut:
            self._retries = 0

    def calls_looped(self, calls: ToolLoopDetector, hit: LoopHit, result: ToolResult, attempt: int) -> None:
        """Prepare the notice that says what was repeated, and what it gave."""
        self._tries, self._tried_in, self._idle_then = 1, attempt, calls.idle
        self._result = _quoted(result.text)
        count, call = calls.count - hit.onset, quote(hit.context, _QUOTED_CHARS)
        self._notice = self._words["notice"].format(count=count, call=call, result=self._result)
        self._report(action="notice", stream="tools")

    def take_notice(self) -> str:
        notice, self._notice = self._notice, ""
        return notice

    def screen(self, calls: ToolLoopDetector, call: ToolCall, attempt: int) -> Refuse | None:
        """Refuse a call that carries the loop on, unless it was made before the model could know."""
        if not (self._tries and calls.is_looping):
            return None
        is_informed = attempt != self._tried_in
        goes_on = calls.repeats(call.name, call.arguments) or (
            calls.idle >= self._idle_then + _GRACE and calls.is_stuck_on(call.name)
        )
        if not goes_on or not (is_informed or self._tries > 1):
            return None
        if is_informed:
            self._tries, self._tried_in, self._idle_then = self._tries + 1, attempt, calls.idle
            self._report(action="stop" if self._tries > _MAX_RECOVERIES else "refuse", stream="tools")
            self._refused.clear()
        self._refused.add(call.call_id)
        return Refuse(reason=self._words["refusal"].format(result=self._result))

    def take_refusal(self, call_id: str) -> bool:
        """Tell whether a result is only that of our own refusal."""
        is_refused = call_id in self._refused
        self._refused.discard(call_id)
        return is_refused

    def verdict(self) -> Cancel | None:
        """Stop the run if neither the notice nor a refusal ended its tool loop."""
        return _given_up("repeating its tool calls") if self._tries > _MAX_RECOVERIES else None


def reason_of(hit: LoopHit) -> str:
    return f"akasha-session: {hit.type} loop"


def _given_up(doing: str) -> Cancel:
    return Cancel(reason=f"akasha-session: stopped, as the model kept {doing} after two tries to recover")


def _quoted(text: str) -> str:
    """Give a tool's output as one string literal, so that it cannot pass for our own words."""
    return json.dumps(quote(text, _QUOTED_CHARS), ensure_ascii=False)
