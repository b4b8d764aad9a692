"""The host's end of the indexing process, with the fallback for when there can be none."""

import json
import subprocess
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec

from akasha_session.memory.api import Memory
from akasha_session.plugins.background import after_fork
from akasha_session.plugins.index_job import Reply, Request, perform
from akasha_session.processes import end_process, start_module
from akasha_session.settings import Settings
from akasha_session.signals import Signals

_MAX_FAILURES = 3
_DEATHS_TO_SET_ASIDE = 2
_HUNG_SECONDS = 180


class Worker:
    """Run one request at a time: in a child process, or here if inline or after it failed three times."""

    def __init__(self, settings: Settings, signals: Signals, memory: Memory) -> None:
        self.via: str = settings.index_mode
        self._signals = signals
        self._memory = memory
        self._options = {
            "data_dir": str(settings.data_dir),
            "dsh_home": settings.dsh_home and str(settings.dsh_home),
            "read_dsh": settings.dsh_home is not None,
            "injected_blocks": settings.injected_blocks,
        }
        self._process: subprocess.Popen[bytes] | None = None
        self._failures = 0
        self._reading: str | None = None
        self._deaths: Counter[str] = Counter()  # by the log that was being read
        self._closed = False
        after_fork(self._disown)

    def run(self, scope: str, session: str) -> Reply:
        while self.via == "worker":
            if self._closed:
                return Reply(error="closed before indexing had finished")
            set_aside = [path for path, deaths in self._deaths.items() if deaths >= _DEATHS_TO_SET_ASIDE]
            try:
                reply = self._ask(Request(scope, session, set_aside))
            except (OSError, ValueError, EOFError) as error:
                self._failed(error)
            else:
                self._failures = 0
                return reply
        # A log that may have killed the worker even once is not brought into the host.
        return perform(self._memory, Request(scope, session, list(self._deaths)))

    def close(self, timeout: float) -> None:
        """Ask the process to end, and end it by force after `timeout`."""
        self._closed = True
        if process := self._process:
            with suppress(OSError, ValueError, subprocess.TimeoutExpired):
                assert process.stdin
                process.stdin.write(b"\n")
                process.wait(timeout)
            self._end()

    def _ask(self, request: Request) -> Reply:
        self._reading = None
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        watchdog = threading.Timer(_HUNG_SECONDS, process.kill)
        watchdog.daemon = True
        with suppress(RuntimeError):  # Python 3.12 starts no thread at exit, where closing has its own limit
            watchdog.start()
        try:
            process.stdin.write(f"{json.dumps(msgspec.to_builtins(request))}\n".encode())
            for message in map(json.loads, _lines(process.stdout)):
                if not isinstance(message, str):
                    return msgspec.convert(message, Reply)
                self._reading = message
        finally:
            watchdog.cancel()
        raise EOFError(f"the worker ended with status {process.wait()}")

    def _start(self) -> subprocess.Popen[bytes]:
        process = start_module("akasha_session.plugins.worker_main", json.dumps(self._options))
        self._signals.emit("session-worker", event="started", pid=process.pid)
        return process

    def _failed(self, error: Exception) -> None:
        self._end()
        if self._closed:
            return
        self._failures += 1
        self._signals.emit("session-worker", event="failed", message=str(error))
        if path := self._reading:
            self._deaths[path] += 1
            if self._deaths[path] == _DEATHS_TO_SET_ASIDE:
                self._failures = 0  # the log was at fault, not the worker
                self._signals.emit("session-worker", event="log-set-aside", path=path)
        if self._failures >= _MAX_FAILURES:
            self.via = "inline"
            self._signals.emit("session-worker", event="degraded-inline", setAside=list(self._deaths))

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            end_process(process)

    def _disown(self) -> None:
        """Leave the parent's worker to the parent; a forked child starts its own."""
        process, self._process = self._process, None
        if process:
            process.returncode = 0  # it is not ours to wait for
            for pipe in filter(None, (process.stdin, process.stdout)):
                pipe.close()


def _lines(pipe: IO[bytes]) -> Iterator[bytes]:
    """Split a raw pipe. A buffered one has a lock, which a fork could copy while it is held."""
    rest = b""
    while data := pipe.read(1 << 16):
        *lines, rest = (rest + data).split(b"\n")
        yield from lines
