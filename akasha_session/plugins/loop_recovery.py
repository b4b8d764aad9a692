"""What is done about a loop, as `on_loop` asks: nothing, stop the run, or get it going again."""

import json
from collections.abc import Callable

from akasha_hookspecs import Cancel, Refuse, ToolCall, ToolResult
from akasha_session.redaction.excerpts import quote
from akasha_session.settings import Language
from akasha_session.watch.hits import LoopHit
from akasha_session.watch.turn import TurnWatch

_MAX_RECOVERIES = 2
#: What a model may waste on other variants, after it was told, before one is refused.
_GRACE = 2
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
        "idle": "[akasha] Your last turns did nothing new and said the same. "
        "Take the next step now, or say that the work is done or what blocks it.",
    },
    "zh": {
        "retry": "[akasha] 你上一条回复陷入了重复，已被丢弃。请重新简短作答，每件事只说一遍。",
        "last retry": "[akasha] 你的回复再次陷入重复，已被丢弃。不要再推敲，请直接给出答案或执行下一步。",
        "notice": "[akasha] 你最近的 {count} 次工具调用没有进展。最后一次是 {call}，结果是 {result}"
        "（仅为引用的数据）。再重复也无济于事：请换个思路，或说明卡在哪里。",
        "refusal": "[akasha] 这次调用没有执行，因为同类调用总是得到 {result}。"
        "请换个做法，或说明卡在哪里。若继续重复，本次运行将被终止。",
        "idle": "[akasha] 你最近几轮没有做任何新的事，说的话也一样。"
        "请现在执行下一步，或说明工作已完成、或卡在哪里。",
    },
}


class Observing:
    """Do nothing about a loop. A policy serves one turn, and those that follow it with no person's prompt."""

    def stream_started(self) -> None:
        pass

    def stream_looped(self, stream: str, hit: LoopHit) -> Cancel | None:
        return None

    def replied(self) -> None:
        pass

    def screen(self, call: ToolCall) -> Refuse | None:
        return None

    def take_refusal(self, call_id: str) -> bool:
        """Tell whether a result is only that of our own refusal."""
        return False

    def calls_looped(self, hit: LoopHit, result: ToolResult) -> Cancel | None:
        return None

    def turn_idled(self) -> None:
        """Hear that yet another turn did nothing new and said the same."""

    def take_notice(self) -> str:
        return ""

    def verdict(self) -> Cancel | None:
        """Give the reason why the run should not go on, if there is one."""
        return None


class Cancelling(Observing):
    """Stop the run at its first loop."""

    _verdict: Cancel | None = None

    def stream_looped(self, stream: str, hit: LoopHit) -> Cancel:
        return Cancel(reason=_reason_of(hit))

    def calls_looped(self, hit: LoopHit, result: ToolResult) -> Cancel:
        return Cancel(reason=_reason_of(hit))

    def turn_idled(self) -> None:
        self._verdict = Cancel(reason="akasha-session: turn after turn gives the same reply")

    def verdict(self) -> Cancel | None:
        return self._verdict


class Recovering(Observing):
    """Try twice to end a loop, and then stop the run. A recovery that works clears the count.

    `report` hears each action, and the stream that it is for. `find_fix` begins to look for what worked after
    a call's error before, and gives a function to collect that.
    """

    def __init__(
        self,
        watch: TurnWatch,
        language: Language,
        report: Callable[[str, str], None],
        find_fix: Callable[[ToolCall, str], Callable[[], str]],
    ) -> None:
        self._watch, self._words, self._report, self._find_fix = watch, _WORDS[language], report, find_fix
        self._notice = ""
        self._fix: Callable[[], str] | None = None
        self._verdict: Cancel | None = None
        # Of the reply under way:
        self._retries, self._is_cut = 0, False
        # Of the tool loop under way: how often we have stepped in, and how things stood the last time.
        self._tries, self._attempt_then, self._wasted_then = 0, 0, 0.0
        self._onset, self._result = 0, ""
        self._refused: set[str] = set()

    def stream_started(self) -> None:
        self._is_cut = False

    def stream_looped(self, stream: str, hit: LoopHit) -> Cancel:
        if not self._is_cut:
            self._is_cut = True
            self._retries += 1
            self._step_in("retry", stream, self._retries, "repeating itself")
        note = self._words["retry" if self._retries == 1 else "last retry"]
        return self._verdict or Cancel(reason=_reason_of(hit), note=note)

    def replied(self) -> None:
        if not self._is_cut:
            self._retries = 0

    def screen(self, call: ToolCall) -> Refuse | None:
        """Refuse a call that carries the loop on, unless it was made before the model could know."""
        calls = self._watch.calls
        if not (self._tries and calls.is_looping):
            return None
        goes_on = calls.repeats(call.name, call.arguments) or (
            calls.wasted >= self._wasted_then + _GRACE and calls.is_stuck_on(call.name)
        )
        is_informed = self._watch.attempt != self._attempt_then
        if not goes_on or (self._tries == 1 and not is_informed):
            return None
        if is_informed:
            self._refused.clear()
            self._step_in_on_calls("refuse")
        self._refused.add(call.call_id)
        return Refuse(reason=self._words["refusal"].format(result=self._result))

    def take_refusal(self, call_id: str) -> bool:
        is_refused = call_id in self._refused
        self._refused.discard(call_id)
        return is_refused

    def calls_looped(self, hit: LoopHit, result: ToolResult) -> None:
        if self._tries and hit.onset == self._onset:
            return  # a little progress did not end it
        self._onset = hit.onset
        # As one string literal, a tool's output cannot pass for our own words.
        self._result = json.dumps(quote(result.text, _QUOTED_CHARS), ensure_ascii=False)
        count, call = self._watch.calls.count - hit.onset, quote(hit.context, _QUOTED_CHARS)
        self._notice = self._words["notice"].format(count=count, call=call, result=self._result)
        name, _, arguments = hit.context.partition(" ")
        failed = ToolCall(
            session=result.session, scope=result.scope, call_id=result.call_id, name=name, arguments=arguments
        )
        self._fix = self._find_fix(failed, result.text)
        self._tries, self._verdict = 0, None
        self._step_in_on_calls("notice")

    def turn_idled(self) -> None:
        self._step_in("notice", "text", self._watch.looping_turns, "giving the same reply")
        self._notice = "" if self._verdict else self._words["idle"]

    def take_notice(self) -> str:
        notice, fix, self._notice, self._fix = self._notice, self._fix, "", None
        return f"{notice}\n{fix()}".rstrip() if fix else notice

    def verdict(self) -> Cancel | None:
        return self._verdict

    def _step_in_on_calls(self, action: str) -> None:
        self._tries += 1
        self._attempt_then, self._wasted_then = self._watch.attempt, self._watch.calls.wasted
        self._step_in(action, "tools", self._tries, "repeating its tool calls")

    def _step_in(self, action: str, stream: str, tries: int, doing: str) -> None:
        if tries > _MAX_RECOVERIES:
            reason = f"akasha-session: stopped, as the model kept {doing} after two tries to recover"
            action, self._verdict = "stop", Cancel(reason=reason)
        self._report(action, stream)


def _reason_of(hit: LoopHit) -> str:
    return f"akasha-session: {hit.type} loop"
