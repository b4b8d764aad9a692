"""A thread for work that the host should not wait for, and care across `fork`."""

import os
import threading
import weakref
from collections.abc import Callable

_fork_handlers: "weakref.WeakKeyDictionary[object, str]" = weakref.WeakKeyDictionary()


def after_fork(method: Callable[[], None]) -> None:
    """Call a bound method in every forked child, for as long as its object lives."""
    _fork_handlers[method.__self__] = method.__name__  # type: ignore[attr-defined]


def _run_fork_handlers() -> None:
    for owner, name in list(_fork_handlers.items()):
        getattr(owner, name)()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_run_fork_handlers)


class Background:
    """Call `step` when woken, and again after the seconds that it returns. Its thread starts on demand."""

    _thread: threading.Thread | None
    _woken: threading.Event
    _starting: threading.Lock

    def __init__(self, name: str, step: Callable[[], float | None], failed: Callable[[str, Exception], None]):
        self._name = name
        self._step = step
        self._failed = failed
        self._stopping = False
        self._reset()
        after_fork(self._reset)

    def wake(self) -> None:
        self._woken.set()
        self.start()

    def start(self, after: float | None = None) -> None:
        """Start the thread, unless it runs. Its first step comes when woken, or `after` some seconds."""
        with self._starting:
            if self._thread is None and not self._stopping:
                thread = threading.Thread(target=self._run, args=(after,), name=self._name, daemon=True)
                thread.start()
                self._thread = thread

    def stop(self, timeout: float) -> None:
        """Let the current step end, waiting no longer than `timeout`."""
        self._stopping = True
        self._woken.set()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def _reset(self) -> None:
        self._thread = None
        self._woken = threading.Event()
        self._starting = threading.Lock()

    def _run(self, delay: float | None) -> None:
        while True:
            self._woken.wait(delay)
            self._woken.clear()
            if self._stopping:
                return
            try:
                delay = self._step()
            except Exception as error:
                self._failed(self._name, error)
                delay = 1.0
