"""Run another program within a deadline."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from akasha_session.landing.outcomes import Stopped
from akasha_session.paths import plain_path

_GRACE_SECONDS = 2
# Set when we run from a git hook, these would point git at that other repository.
_FOREIGN = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class Finished(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


def run(
    command: Sequence[str],
    cwd: Path,
    deadline: float,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    own_group: bool = False,
) -> Finished:
    """Run a command. In its `own_group` its children end with it, but it cannot ask for a passphrase."""
    inherited = {name: value for name, value in os.environ.items() if name not in _FOREIGN}
    # Files, not pipes: a grandchild that outlives the command would hold a pipe open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            child = subprocess.Popen(
                command,
                cwd=plain_path(cwd),
                env={**inherited, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                start_new_session=own_group,
            )
        except OSError as error:
            raise Stopped("spawn-failed", f"cannot start {command[0]}: {error.strerror}") from error
        try:
            child.communicate(stdin, timeout=max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise Stopped("timeout", f"--timeout-ms ran out during: {' '.join(command)}") from None
        finally:
            if child.poll() is None:
                _end(child, own_group)
        out.seek(0)
        err.seek(0)
        return Finished(child.returncode, out.read(), err.read())


def has_terminal() -> bool:
    """Tell whether a command could ask a person for a passphrase."""
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True


def _end(child: subprocess.Popen[bytes], own_group: bool) -> None:
    child.terminate()  # gently first, so that git removes its lock files
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_SECONDS)
    if own_group and sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()
