"""What a run of the indexer did."""

from collections.abc import Callable
from typing import NamedTuple

from attrs import Factory, define


class Progress(NamedTuple):
    """The log now being read, and the bytes done and to do over all changed logs, once known."""

    path: str
    done: int
    total: int


OnProgress = Callable[[Progress], object]


@define(kw_only=True)
class IndexReport:
    """Counts are of this run alone."""

    added: int = 0  # segments
    skipped: int = 0  # copies of segments that were there already
    embedded: int = 0  # messages that got vectors
    indexed: int = 0  # logs
    unchanged: int = 0  # logs
    pruned: int = 0  # sessions whose logs are gone
    parse_fails: int = 0
    frame_fails: int = 0
    warnings: list[str] = Factory(list)
    errors: list[str] = Factory(list)  # logs and folders that could not be read
    complete: bool = True  # false if time ran out
    store_id: str = ""  # differs once the index has been deleted and made anew

    def add(self, other: "IndexReport") -> None:
        """Take in what another process did of the same run."""
        for count in ("added", "skipped", "indexed", "parse_fails", "frame_fails"):
            setattr(self, count, getattr(self, count) + getattr(other, count))
        self.errors += other.errors
        for message in other.warnings:
            self.warn(message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
