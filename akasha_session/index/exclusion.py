"""Leave out what a session did in a project that is kept out of memory."""

from collections.abc import Callable, Iterable, Iterator

from akasha_hookspecs import Header, Log, Reading, Source, history
from akasha_hookspecs.history import Event

_WORDLESS = (Event, history.TurnBegan, history.Moved, history.Usage)


def without_words(event: Event) -> Event:
    """Reduce an event to what keeps turns and tokens counted."""
    if isinstance(event, history.TurnEnded):
        event.details = ""
        return event
    if type(event) in _WORDLESS:
        return event
    return Event(event.seq, event.time_ms, turn=event.turn, step=event.step)


class Excluding(Source):
    """Another source's logs, less what happened in excluded projects.

    A log is always read from its start, since only that tells where its session was working.
    """

    def __init__(self, source: Source, excludes: Callable[[str | None], bool]) -> None:
        super().__init__(source.folder)
        self._source, self._excludes = source, excludes

    def logs(self) -> Iterable[Log | OSError]:
        return self._source.logs()

    def header(self, log: Log) -> Header | None:
        return self._source.header(log)

    def read(self, log: Log, header: Header, bookmark: bytes = b"") -> Reading:
        return _ExcludingReading(self._source.read(log, header), header, self._excludes)


class _ExcludingReading(Reading):
    def __init__(self, reading: Reading, header: Header, excludes: Callable[[str | None], bool]) -> None:
        self._reading = reading
        super().__init__(self._filtered(excludes, excludes(header.cwd)))

    def _filtered(self, excludes: Callable[[str | None], bool], is_excluded: bool) -> Iterator[Event]:
        for event in (event for run in self._reading for event in run):
            if isinstance(event, history.Moved) and (is_excluded := excludes(event.cwd)):
                continue
            yield without_words(event) if is_excluded else event
        self.lost_lines, self.lost_frames = self._reading.lost_lines, self._reading.lost_frames

    def close(self) -> None:
        self._reading.close()
