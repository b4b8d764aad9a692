"""What a detector keeps of a stream: its latest text, how new that is, and where its messages end."""

import re
from collections import deque

import zstandard

from akasha_session.watch import wording

_FENCE = re.compile(r"\n[ \t]{0,32}```")
_LONGEST_FENCE = 36

# Compressed bytes per byte. Healthy prose costs about 0.6, a verbatim repeat next to nothing.
_STALE = 0.3
_BLOCK_OVERHEAD = 8
# New bytes that a stale stretch survives, so that an odd fresh phrase does not end it.
_MAX_SLACK = 100
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)

# Bytes up to which a message is a remark between tool calls, such as "Now the next file."
_REMARK = 48
# Messages of up to twice that size need this many rounds.
_SHORT_ROUNDS = 12
_KEPT = 512


class Window:
    """Keeps between `size` and twice as many of a stream's last characters; `end` counts them all."""

    __slots__ = ("_fences", "_fences_until", "_size", "_text", "end")

    def __init__(self, size: int) -> None:
        self._size = size
        # A fence on the first line is found like any other.
        self._text = "\n"
        self._fences = self._fences_until = self.end = 0

    def add(self, block: str) -> None:
        # With no other reference to it, CPython grows a string in place.
        text, self._text = self._text, ""
        text += block
        self._text = text
        self.end += len(block)
        if len(text) > 2 * self._size:
            self._count_fences()
            self._text = text[-self._size :]

    def tail(self, length: int) -> str:
        return self._text[max(0, len(self._text) - min(length, self.end)) :]

    def fenced(self, span: int) -> bool:
        """Tell whether the last `span` characters belong to one code fence, which may close among them."""
        # A repeat of backticks or newlines may begin within the opening fence.
        within = self._fences_in(span - len("```\n"))
        return within < 2 and (self._count_fences() - within) % 2 == 1

    def _count_fences(self) -> int:
        self._fences += self._fences_in(self.end - self._fences_until)
        self._fences_until = self.end
        return self._fences

    def _fences_in(self, span: int) -> int:
        start = len(self._text) - span
        return sum(fence.end() > start for fence in _FENCE.finditer(self._text, start - _LONGEST_FENCE))


class Novelty:
    """A compressor that holds a stream's history; `stale` counts the last characters that cost it little."""

    __slots__ = ("_compressor", "_slack", "stale")

    def __init__(self, *, window_log: int) -> None:
        parameters = zstandard.ZstdCompressionParameters(
            window_log=window_log,
            hash_log=window_log - 3,
            min_match=6,
            strategy=zstandard.STRATEGY_FAST,
            # A step above zero also turns off the entropy coding of literals, which is most of the cost.
            target_length=1,
        )
        self._compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        self._slack = 0.0
        self.stale = 0

    def add(self, block: str) -> None:
        data = wording.encode(block).translate(_DIGITS_ALIKE)
        compressor = self._compressor
        cost = len(compressor.compress(data)) + len(compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
        slack = self._slack + _STALE * len(data) + _BLOCK_OVERHEAD - cost
        if slack < 0:
            self._slack = self.stale = 0
        else:
            self._slack = min(slack, _MAX_SLACK)
            self.stale += len(block)


class TurnMessages:
    """Where a turn's latest messages end, to tell a loop from an agent's habit of speech."""

    def __init__(self, *, arguments: bool) -> None:
        self._arguments = arguments
        self._ends: deque[int] = deque(maxlen=_KEPT)
        #: The messages since a loop began.
        self.looped = 0

    def add(self, end: int) -> None:
        self._ends.append(end)
        self.looped += bool(self.looped)

    def loop_from(self, onset: int) -> None:
        self.looped = sum(end > onset for end in self._ends)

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
