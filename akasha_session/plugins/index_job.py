"""One run of the indexer, as it is asked for and answered, in the worker or in process."""

from attrs import field, frozen

from akasha_session.memory.api import Memory
from akasha_session.memory.report import IndexReport, OnProgress
from akasha_session.memory.sessions import Totals
from akasha_session.signals import describe

#: Long work is done in slices, so that a compaction need not wait behind a first index.
SLICE_SECONDS = 3.0


@frozen
class Request:
    """Index one session, or all if `session` is empty, and count what `scope` holds."""

    scope: str
    session: str
    set_aside: list[str] = field(factory=list)


@frozen
class Reply:
    report: IndexReport | None = None
    totals: Totals | None = None
    last_seq: int | None = None  # of the session, if it has a log
    error: str | None = None  # why there is no report


def perform(memory: Memory, request: Request, progress: OnProgress | None = None) -> Reply:
    """Run a request, returning any failure in the reply."""
    view = memory.scoped(request.scope)
    try:
        report = view.index(
            request.session or None, seconds=SLICE_SECONDS, progress=progress, set_aside=request.set_aside
        )
        found = view.find(request.session) if request.session else None
        return Reply(report, view.totals(), found.last_seq if found else None)
    except Exception as error:
        return Reply(error=describe(error))
