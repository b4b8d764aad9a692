"""The lock that DSH holds for as long as it has a session open for writing."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path

from akasha_session.landing.outcomes import Leave

#: The hosts that write older formats take no lock.
FIRST_LOCKED_GENERATION = 3
_LOCK_NAME = "session.lock"


def _open_in_host() -> Leave:
    return Leave("open-in-host", "a host has this session open: close it there, and land again")


def _unknown(cause: object) -> Leave:
    return Leave("lock-unavailable", f"cannot tell whether a host has this session open: {cause}")


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    from akasha_session.paths import plain_path, real_path

    @contextmanager
    def host_lock(folder: Path) -> Iterator[None]:
        """Hold the semaphore that is named after the lock's path, in each spelling that a host may use."""
        homes = filter(None, [os.environ.get("DSH_HOME"), Path.home() / ".dsh"])
        aliases = [Path(home, "sessions", *folder.parts[-2:]) for home in homes]
        real = real_path(folder)
        spellings = [plain_path(folder), real, *(path for path in aliases if real_path(path) == real)]
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateSemaphoreW.restype = wintypes.HANDLE
        with ExitStack() as stack:
            for path in {os.path.abspath(path / _LOCK_NAME).lower() for path in spellings}:  # noqa: PTH100
                name = f"Local\\dsh-session-lock-{sha256(path.encode()).hexdigest()}"
                if not (handle := wintypes.HANDLE(kernel.CreateSemaphoreW(None, 1, 1, name))):
                    raise _unknown(ctypes.WinError(ctypes.get_last_error()))
                stack.callback(kernel.CloseHandle, handle)
                if kernel.WaitForSingleObject(handle, 0):
                    raise _open_in_host()
                stack.callback(kernel.ReleaseSemaphore, handle, 1, None)
            yield

else:
    import fcntl

    @contextmanager
    def host_lock(folder: Path) -> Iterator[None]:
        """Hold `flock` on the folder's lock file. Like the host, never remove that file."""
        path = folder / _LOCK_NAME
        with ExitStack() as stack:
            try:
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not os.path.samestat(os.fstat(descriptor), path.stat()):
                    raise _unknown(f"{path} was replaced")
            except BlockingIOError:
                raise _open_in_host() from None
            except OSError as error:
                raise _unknown(error) from error
            yield
