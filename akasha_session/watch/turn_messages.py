"""Where the messages of a turn end, to tell a loop from an agent's habit of speech."""

from collections import deque

from akasha_session.watch import wording

# Bytes up to which a message is a remark between tool calls, such as "Now the next file."
_REMARK = 48
# Messages of up to twice that size need this many rounds.
_SHORT_ROUNDS = 12
_KEPT = 512


class TurnMessages:
    """The ends of a turn's latest messages, which are the arguments of tool calls if `arguments`."""

    def __init__(self, *, arguments: bool) -> None:
        self._arguments = arguments
        self._ends: deque[int] = deque(maxlen=_KEPT)

    def add(self, end: int) -> None:
        self._ends.append(end)

    def excuse(self, start: int, end: int, sample: str) -> bool:
        """Tell whether a repeat is spread over messages that may well recur."""
        ends = [position for position in self._ends if start < position < end]
        if len(ends) < 2:
            return False
        # Whether a repeated call is a loop depends on its results.
        if self._arguments:
            return True
        size = (ends[-1] - ends[0]) / (len(ends) - 1) * len(wording.encode(sample)) / len(sample)
        return size <= _REMARK or (size <= 2 * _REMARK and len(ends) < _SHORT_ROUNDS)
