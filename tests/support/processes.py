"""Run the product in processes of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, fork or file modes")
needs_dsh = pytest.mark.skipif(
    not find_spec("deepseek_harness"), reason="deepseek-harness-sdk is not installed"
)


def require(program):
    """Skip the test on a machine that lacks a program."""
    if not shutil.which(program):
        pytest.skip(f"no {program} on PATH")


def python_command(code, *arguments):
    return [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]


def run_python(code, *arguments, prefix=(), warns=""):
    """Run a script that must succeed, with nothing on stderr but what it `warns`; return its output."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTHONUTF8": "1"}
    command = [*prefix, *python_command(code, *arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=240, env=environment)
    assert done.returncode == 0 and (warns in done.stderr if warns else not done.stderr), done.stderr
    return done.stdout


def eventually(condition):
    """Wait for something that another thread or process does. The limit only keeps a test from hanging."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_running(pid):
    require("ps")
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")
