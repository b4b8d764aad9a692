"""Replace a file in one step, so that a crash leaves the old one or the new one."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from akasha_session._sharing import when_free
from akasha_session.paths import make_private_dir

#: Ends the name of a draft that a kill left behind. DSH, like our reader, ignores names that end in ".tmp".
DRAFT_SUFFIX = ".akasha.tmp"


@contextmanager
def replacing(path: Path, *, keep_mode: bool = False) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` once it is whole and on the disk.

    It is private, unless `keep_mode` gives it the permissions of the file that it replaces.
    """
    make_private_dir(path.parent)
    descriptor, draft = tempfile.mkstemp(DRAFT_SUFFIX, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as out:
            yield out
            out.flush()
            os.fsync(descriptor)
        if keep_mode and path.exists():
            shutil.copymode(path, draft)
        when_free(lambda: Path(draft).replace(path))
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
    if sys.platform != "win32":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
