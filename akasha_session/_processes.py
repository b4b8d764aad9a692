"""Have a Python process of our own answer requests. It dies with its parent."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

_SIZE_BYTES = 8
_PARENT_CHECK_SECONDS = 0.5

#: Takes a request and a function that sends news of it to the parent, and returns the answer.
Handler = Callable[[Any, Callable[[Any], None]], Any]


class Child:
    """The parent's end. `make_handler` is a module's function, which the child calls once with `arguments`.

    Its methods raise OSError if the child cannot be started, or has gone.
    """

    def __init__(self, make_handler: Callable[..., Handler], *arguments: object) -> None:
        if getattr(sys, "frozen", False) or not sys.executable:
            raise OSError("this program has no Python interpreter to start")
        folders = [folder for folder in sys.path if folder and isinstance(folder, str)]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, make_handler.__module__, make_handler.__name__],
            bufsize=0,  # a buffered pipe has a lock, which a fork could copy while it is held
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # The child must find what we found, however our path was set up.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
            # Under a host with no console, Windows would open one for the child.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._greeting: list[object] = [arguments]

    def ask(self, request: object, on_news: Callable[[Any], object] = lambda news: None) -> Any:
        """Send a request, and wait for its answer."""
        assert self.process.stdin and self.process.stdout
        try:
            for message in [*self._greeting, request]:
                _send(self.process.stdin, message)
            self._greeting = []
            while True:
                is_answer, content = _receive(self.process.stdout)
                if is_answer:
                    return content
                on_news(content)
        except (EOFError, ValueError, pickle.UnpicklingError, BrokenPipeError) as error:
            self.process.kill()
            raise OSError(f"the process ended with status {self.process.wait()}") from error

    def end(self, timeout: float = 0) -> None:
        """Let the child finish its request, ending it by force after `timeout`."""
        process = self.process
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            if timeout and process.stdin:
                _send(process.stdin, None)
                process.wait(timeout)
        process.kill()
        process.wait()
        self._close_pipes()

    def disown(self) -> None:
        """In a fork of the parent, leave the child to the parent."""
        self.process.returncode = 0  # it is not ours to wait for
        self._close_pipes()

    def _close_pipes(self) -> None:
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            pipe.close()


def _send(pipe: IO[bytes], message: object) -> None:
    body = pickle.dumps(message)
    unsent = memoryview(len(body).to_bytes(_SIZE_BYTES) + body)
    while unsent:
        unsent = unsent[pipe.write(unsent) :]


def _receive(pipe: IO[bytes]) -> Any:
    def read(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (more := pipe.read(min(size - len(data), 1 << 20))):
                raise EOFError
            data += more
        return data

    return pickle.loads(read(int.from_bytes(read(_SIZE_BYTES))))


def _serve(module: str, function: str) -> None:
    # Ctrl-C reaches the whole process group, and the parent may still want its last work done.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Keep the pipe for ourselves: what a plugin prints goes to stderr.
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # The input too: on Windows, loading a library can stall for as long as a thread is reading stdin.
    pipe = os.fdopen(os.dup(sys.stdin.fileno()), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    make_handler = getattr(import_module(module), function)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(pipe, requests), daemon=True).start()
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    if (arguments := requests.get()) is not None:
        handle: Handler = make_handler(*arguments)
        while (request := requests.get()) is not None:
            _send(output, (True, handle(request, lambda news: _send(output, (False, news)))))
    os._exit(0)  # the reading thread holds the pipe, which would stall an orderly exit


def _read_requests(pipe: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """Pass on messages. Input that just ends means that the parent is gone."""
    with suppress(Exception):
        while True:
            requests.put(_receive(pipe))
    os._exit(1)


def _exit_with_parent(parent: int) -> None:
    """Cover for a parent whose other children keep our input open after it dies."""
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
