"""A second process that takes half of a large first index, since projection needs the GIL.

Two are enough to keep SQLite's one writer busy.
"""

import gc
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from akasha_session._processes import Child, Handler
from akasha_session.index.plan import Job
from akasha_session.index.report import IndexReport

_WORTH_A_PARTNER_BYTES = 4 << 20
_HEAD_START_BYTES = 1 << 20  # about what we read while the partner starts


def split(jobs: Sequence[Job]) -> tuple[list[Job], list[Job]]:
    """Deal logs into our share and a partner's, in order. Its share is empty if it would not pay."""
    shares: tuple[list[Job], list[Job]] = [], []
    unread = [0, _HEAD_START_BYTES]
    for job in jobs:
        is_portable = job.is_new and job.log.home.scope is not None  # the journal belongs to its store
        lighter = is_portable and unread[1] < unread[0]
        shares[lighter].append(job)
        unread[lighter] += job.log.log.size if job.is_new else 0
    is_worth_it = unread[1] >= _WORTH_A_PARTNER_BYTES and (os.cpu_count() or 1) > 1
    return shares if is_worth_it else (list(jobs), [])


@contextmanager
def working_on(jobs: list[Job], options: dict[str, object]) -> Iterator[Callable[[], IndexReport | None]]:
    """Start a partner if there are `jobs`, and give a function that waits for its report, if any."""
    try:
        child = Child(start_partner, options) if jobs else None
    except OSError:
        child = None
    if not child:
        yield lambda: None
        return
    reports: list[IndexReport] = []

    def ask() -> None:
        with suppress(Exception):  # it died, or a plugin's source cannot be pickled
            reports.append(child.ask(jobs))

    def result() -> IndexReport | None:
        asking.join()
        return reports[0] if reports else None

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    try:
        yield result
    finally:
        child.end()


def start_partner(options: dict[str, Any]) -> Handler:
    from akasha_session.index.ingest import Ingest
    from akasha_session.memory import Memory  # only it knows how options become a store

    gc.set_threshold(100_000)
    indexer = Memory(**options)._indexer

    def index(jobs: list[Job], _tell: object) -> IndexReport:
        report = IndexReport()
        Ingest(indexer.store, indexer.policy(), report).run(jobs, math.inf, lambda _: None)
        return report

    return index
