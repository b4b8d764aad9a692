"""The latest part of a stream."""

import re

_FENCE = re.compile(r"\n[ \t]{0,32}```")
_LONGEST_FENCE = 36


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
