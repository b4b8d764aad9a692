"""Look for loops across the messages and tool calls of one turn."""

from akasha_session.watch.hits import LoopHit, Sensitivity
from akasha_session.watch.loops import LoopDetector, Stream
from akasha_session.watch.tool_loops import ToolLoopDetector

_MAX_OPEN_CALLS = 256


class TurnWatch:
    """Check each message as it comes, so that memory stays bounded and the turn's end has little to do."""

    def __init__(self, sensitivity: Sensitivity = "normal") -> None:
        self._sensitivity: Sensitivity = sensitivity
        self._detectors: dict[Stream, LoopDetector] = {}
        self._hits: dict[Stream, LoopHit] = {}
        self.calls = ToolLoopDetector(sensitivity=sensitivity)
        #: Counts the model's replies. The calls of one reply are made before it has seen any result.
        self.attempt = 0
        self._hears_replies = False
        self._open_calls: dict[str, tuple[str, str, int]] = {}

    def add_message(self, text: str, reasoning: str) -> None:
        self.attempt += 1
        self._hears_replies = True
        streams: dict[Stream, str] = {"reasoning": reasoning, "text": text}
        for stream, output in streams.items():
            if not output:
                continue
            if stream not in self._detectors:
                self._detectors[stream] = LoopDetector(stream, sensitivity=self._sensitivity, whole_turn=True)
            if hit := self._detectors[stream].feed(f"{output}\n"):
                self._hits[stream] = hit

    def add_call(self, call_id: str, name: str, arguments: str) -> None:
        if not (self._hears_replies or self._open_calls):
            self.attempt += 1
        if len(self._open_calls) >= _MAX_OPEN_CALLS:
            del self._open_calls[next(iter(self._open_calls))]
        self._open_calls[call_id] = name, arguments, self.attempt

    def drop_call(self, call_id: str) -> None:
        self._open_calls.pop(call_id, None)

    def add_result(self, call_id: str, text: str, is_error: bool, media: str = "") -> LoopHit | None:
        """Take a call's result, and return a hit if the calls now loop."""
        if (call := self._open_calls.pop(call_id, None)) is None:
            return None
        name, arguments, attempt = call
        return self.calls.feed(name, arguments, text, is_error, media=media, attempt=attempt)

    def shrink(self) -> None:
        for detector in list(self._detectors.values()):
            detector.shrink()

    def finish(self) -> dict[Stream, LoopHit]:
        """Give the first loop of each stream that had one."""
        for stream, detector in self._detectors.items():
            if hit := detector.finish():
                self._hits[stream] = hit
        return self._hits
