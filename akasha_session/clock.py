"""Where time comes from."""

from typing import Protocol


class Clock(Protocol):
    """The two functions of the `time` module that we use. Only `monotonic` decides when work is due."""

    def time(self) -> float: ...

    def monotonic(self) -> float: ...
