"""Start one of our modules in a Python process of its own."""

import os
import subprocess
import sys


def start_module(module: str, *arguments: str) -> "subprocess.Popen[bytes]":
    """Run `module` with unbuffered pipes for its input and output; raise OSError if that cannot be done."""
    if getattr(sys, "frozen", False) or not sys.executable:
        raise OSError("this program has no Python interpreter to start")
    folders = [folder for folder in sys.path if folder and isinstance(folder, str)]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # The child must find what we found, however our path was set up.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
    )


def end_process(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process unless it has ended, wait for it, and close its pipes."""
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        pipe.close()
