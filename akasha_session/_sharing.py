"""Share files with other programs on Windows, where an open file cannot be moved, replaced or deleted."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

_PATIENCE_SECONDS = 2 if sys.platform == "win32" else 0
_PAUSE_SECONDS = 0.02


def when_free(change: Callable[[], object]) -> None:
    """Replace or delete a file, waiting a moment for a reader or a virus scanner to close it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_PAUSE_SECONDS)


def delete_when_free(path: Path) -> None:
    when_free(lambda: path.unlink(missing_ok=True))


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _GENERIC_READ, _SHARE_READ_WRITE_DELETE, _OPEN_EXISTING = 0x80000000, 7, 3
    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.restype = ctypes.c_ssize_t

    def open_shared(name: str, flags: int) -> int:
        """An `opener` for reading, which leaves others free to move or delete the file meanwhile."""
        access = wintypes.DWORD(_GENERIC_READ)
        handle = _create_file(name, access, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
        if handle == -1:
            code = ctypes.get_last_error()
            raise OSError(None, ctypes.FormatError(code), name, code)
        return msvcrt.open_osfhandle(handle, flags)

else:
    open_shared = os.open
