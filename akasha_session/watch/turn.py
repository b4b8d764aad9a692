"""Look for loops across the messages and tool calls of a turn, and across turns that no person started."""

from array import array
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from akasha_session.watch import wording
from akasha_session.watch.costs import Ledger, Request
from akasha_session.watch.hits import EXCERPT_CHARS, LoopHit, Sensitivity, patience
from akasha_session.watch.loops import LoopDetector, Stream
from akasha_session.watch.tool_loops import ToolLoopDetector

_MAX_OPEN_CALLS = 256
_IDLE_TURNS = 4
_KEPT_REPLIES = 8
_REPLY_CHARS = 4000
#: A reply says nothing new if earlier ones have this share of its pairs of words.
_SAID_BEFORE = 0.8


class TurnWatch:
    """Check each message as it comes, so that memory stays bounded and a turn's end has little to do.

    One watch can follow a session: call `finish` after each turn, and `add_prompt` when a person speaks.
    """

    def __init__(self, sensitivity: Sensitivity = "normal") -> None:
        self._sensitivity: Sensitivity = sensitivity
        self._idle_limit = round(_IDLE_TURNS * patience(sensitivity))
        self._detectors: dict[Stream, LoopDetector] = {}
        self._hits: dict[Stream, LoopHit] = {}
        #: Counts the model's replies. The calls of one reply are made before it has seen any result.
        self.attempt = 0
        self._hears_replies = False
        self._open_calls: dict[str, tuple[str, str, int, Request]] = {}
        self._reply = ""
        self.ledger = Ledger()
        self.add_prompt()

    @property
    def looping_turns(self) -> int:
        """Count the turns that did nothing new and said the same, from that which made them a loop."""
        return max(0, self._idle_turns - self._idle_limit + 1)

    def add_prompt(self) -> None:
        """Start afresh: what a person asks for again is not the model's loop."""
        self.calls = ToolLoopDetector(sensitivity=self._sensitivity)
        self._replies: deque[str] = deque(maxlen=_KEPT_REPLIES)
        self._pairs: dict[str, Sequence[int]] = {}  # of those replies, once they have been compared
        self._idle_turns = self._calls_before_turn = 0
        self._idle_from = self.attempt

    def add_message(self, text: str, reasoning: str) -> None:
        self.attempt += 1
        self.ledger.add_request(len(text) + len(reasoning))
        self._hears_replies = True
        self._reply = text[:_REPLY_CHARS] or self._reply
        streams: dict[Stream, str] = {"reasoning": reasoning, "text": text}
        for stream, output in streams.items():
            if not output:
                continue
            if stream not in self._detectors:
                self._detectors[stream] = LoopDetector(stream, sensitivity=self._sensitivity, whole_turn=True)
            if hit := self._detectors[stream].feed(f"{output}\n"):
                self._hits[stream] = hit

    def add_usage(self, tokens: int) -> None:
        """Take all the tokens of the latest request."""
        self.ledger.latest.tokens = max(self.ledger.latest.tokens, tokens)

    def add_stream(self, stream: str, detector: LoopDetector) -> None:
        """Take the detector of a stream that has ended, and charge its loop if it had one."""
        steps, size = detector.looped
        if steps:
            self.ledger.charge_text(stream, steps, size)

    def add_call(self, call_id: str, name: str, arguments: str) -> None:
        # Where a host reports no replies, the calls that are open together came from one.
        if not (self._hears_replies or self._open_calls):
            self.attempt += 1
            self.ledger.add_request()
        if len(self._open_calls) >= _MAX_OPEN_CALLS:
            del self._open_calls[next(iter(self._open_calls))]
        self._open_calls[call_id] = name, arguments, self.attempt, self.ledger.latest

    def drop_call(self, call_id: str) -> None:
        """Forget a call that was refused as part of a loop."""
        if call := self._open_calls.pop(call_id, None):
            self.ledger.charge("tools", call[-1])

    def add_result(self, call_id: str, text: str, is_error: bool, media: str = "") -> LoopHit | None:
        """Take a call's result, and return a hit if the calls now loop."""
        if (call := self._open_calls.pop(call_id, None)) is None:
            return None
        (name, arguments, attempt, request), calls = call, self.calls
        self.ledger.add_call(request, len(arguments) + len(text))
        if hit := calls.feed(name, arguments, text, is_error, media=media, attempt=attempt):
            self.ledger.charge_calls(calls.count - hit.onset)
        elif calls.is_looping and calls.progress_at < calls.count:
            self.ledger.charge_calls(1)
        return hit

    def shrink(self) -> None:
        for detector in list(self._detectors.values()):
            detector.shrink()

    def finish(self) -> dict[Stream, LoopHit]:
        """End the turn, and give the first loop of each stream that had one."""
        hits, detectors = self._hits, self._detectors
        self._hits, self._detectors, self._open_calls = {}, {}, {}
        self._hears_replies = False
        for stream, detector in detectors.items():
            if hit := detector.finish():
                hits[stream] = hit
            if not self.ledger.has_text(stream):  # else this is that loop, seen again
                self.add_stream(stream, detector)
        if hit := self._check_reply():
            hits.setdefault("text", hit)
        return hits

    def _check_reply(self) -> LoopHit | None:
        reply, self._reply = self._reply, ""
        made_progress = self.calls.progress_at > self._calls_before_turn
        self._calls_before_turn = self.calls.count
        is_idle = bool(reply) and not made_progress and self._was_said(reply)
        self._idle_turns = self._idle_turns + 1 if is_idle else 0
        if not is_idle:
            self._idle_from = self.attempt
        elif self.looping_turns:
            self.ledger.charge_requests("text", self.attempt - self._idle_from)
        is_exact = reply in self._replies
        self._replies.append(reply)
        if self._idle_turns != self._idle_limit:
            return None
        return LoopHit("exact" if is_exact else "variant", reply[:EXCERPT_CHARS], 0, len(reply), reply)

    def _was_said(self, reply: str) -> bool:
        if not self._replies:
            return False
        known = self._pairs
        self._pairs = {text: known.get(text) or _word_pairs(text) for text in [*self._replies, reply]}
        pairs = set(self._pairs[reply])
        new = pairs.difference(*map(self._pairs.__getitem__, self._replies))
        return len(pairs) - len(new) >= _SAID_BEFORE * len(pairs)


def _word_pairs(text: str) -> Sequence[int]:
    return array("q", map(hash, pairwise([b"", *wording.words(text), b""])))
