"""A second process that takes half of a large first index, since projection needs the GIL.

Two are enough to keep SQLite's one writer busy.
"""

import gc
import math
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from akasha_session.memory.ingest import Ingest
from akasha_session.memory.plan import Job
from akasha_session.memory.report import IndexReport
from akasha_session.memory.store import Store
from akasha_session.processes import end_process, start_module

_WORTH_A_PARTNER_BYTES = 4 << 20


def split(jobs: Sequence[Job]) -> tuple[list[Job], list[Job]]:
    """Deal logs into our share and a partner's, in order. Its share is empty if it would not pay."""
    shares: tuple[list[Job], list[Job]] = [], []
    unread = [0, 0]
    for job in jobs:
        lighter = job.is_new and unread[1] < unread[0]
        shares[lighter].append(job)
        unread[lighter] += job.log.size if job.is_new else 0
    return shares if unread[1] >= _WORTH_A_PARTNER_BYTES and (os.cpu_count() or 1) > 1 else (list(jobs), [])


@contextmanager
def working_on(
    jobs: list[Job], data_dir: Path, blocks: Sequence[str]
) -> Iterator[Callable[[], IndexReport | None]]:
    """Start a partner, and give a function that waits for its report, or for None if it failed."""
    try:
        process = start_module(__name__)
    except OSError:
        yield lambda: None
        return

    def result() -> IndexReport | None:
        assert process.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            report: IndexReport = pickle.loads(process.stdout.read())
            return report
        return None

    def send() -> None:
        assert process.stdin
        work = memoryview(pickle.dumps((jobs, data_dir, blocks)))
        with suppress(OSError, ValueError):
            while work:
                work = work[process.stdin.write(work) :]

    # On a thread, since a full pipe would hold us up until the partner has started.
    threading.Thread(target=send, daemon=True).start()
    try:
        yield result
    finally:
        end_process(process)


def _main() -> None:
    gc.set_threshold(100_000)
    jobs, data_dir, blocks = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    report = IndexReport()
    Ingest(Store(data_dir), blocks, report).run(jobs, math.inf, lambda _: None)
    sys.stdout.buffer.write(pickle.dumps(report))
    sys.stdout.buffer.flush()
    os._exit(0)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    _main()
