"""The indexing process. It answers each line of JSON with the paths that it opens, then a `Reply`."""

import json
import os
import queue
import signal
import sys
import threading
import time

import msgspec

from akasha_session.memory.api import Memory
from akasha_session.plugins.index_job import Request, perform

_NICENESS = 10
_PARENT_CHECK_SECONDS = 0.5


def main() -> None:
    options = json.loads(sys.argv[1])
    # Ctrl-C reaches the whole process group, and the host may still want its last turns indexed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    with Memory(**options) as memory:
        while line := requests.get().strip():
            request = msgspec.json.decode(line, type=Request)
            _send(perform(memory, request, lambda progress: _send(progress.path)))
    os._exit(0)  # the reading thread holds stdin, which would stall an orderly exit


def _send(message: object) -> None:
    print(json.dumps(msgspec.to_builtins(message)), flush=True)


def _read_requests(requests: queue.SimpleQueue[bytes]) -> None:
    """Pass on lines; a blank one asks for an orderly end. Input that just ends means the host is gone."""
    for line in sys.stdin.buffer:
        requests.put(line)
    os._exit(0)


def _exit_with_parent(parent: int) -> None:
    """Cover for a host whose own children keep our input open after it dies."""
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    main()
