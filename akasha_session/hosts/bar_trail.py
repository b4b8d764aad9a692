"""Put the bar among a request's messages so that each request still begins with the one before."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_MAX_MARKS = 16


class Landmark(NamedTuple):
    """What a message is known by when the history comes round again."""

    key: Hashable
    from_user: bool


class _Mark(NamedTuple):
    position: int
    landmark: int
    bar: str


class BarTrail:
    """Remember where a session's model saw each bar, since the app's history never holds one.

    An old bar stays where it was and a changed one goes at the end, so the prompt cache holds.
    """

    def __init__(self) -> None:
        self._marks: list[_Mark] = []

    def weave(
        self, messages: Sequence[T], bar: str, landmark: Callable[[T], Landmark], wrap: Callable[[str], T]
    ) -> list[T]:
        """Give a whole history with its bars, each made a message by `wrap`."""
        last = len(messages) - 1
        if not bar or last < 0:
            self._marks = []
            return list(messages)
        marks = [
            mark
            for mark in self._marks
            if mark.position <= last and mark.landmark == hash(landmark(messages[mark.position]))
        ]
        if not marks or marks[-1].bar != bar:
            earlier = [mark for mark in marks if mark.position < last] if len(marks) < _MAX_MARKS else []
            marks = [*earlier, _Mark(last, hash(landmark(messages[last])), bar)]
        self._marks = marks
        woven = list(messages)
        for mark in reversed(marks):
            # A person's words stay last, and nothing comes between a tool call and its result.
            goes_after = not landmark(messages[mark.position]).from_user
            woven.insert(mark.position + goes_after, wrap(mark.bar))
        return woven

    def extend(
        self, messages: Sequence[T], bar: str, landmark: Callable[[T], Landmark], wrap: Callable[[str], T]
    ) -> list[T]:
        """Give new messages for a history that the provider keeps, with the bar only if it is news."""
        if self._marks and self._marks[-1].bar == bar:
            return list(messages)
        self._marks = []
        return self.weave(messages, bar, landmark, wrap)
