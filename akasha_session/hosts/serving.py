"""What the processes that DSH, Claude Code and Codex start have in common: a pipe, and the model's tools."""

import json
import os
import sys
import threading
from typing import TYPE_CHECKING, Any

from akasha_session.errors import AkashaError
from akasha_session.tools import call_tool

if TYPE_CHECKING:
    from akasha_session.runtime import Akasha

TOOL_PREFIX = "mcp__akasha__"
SEARCH_TOOL = f"{TOOL_PREFIX}search"


class HostPipe:
    """Take this process's stdout for lines of JSON to the host. What a plugin prints then goes to stderr."""

    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._writing = threading.Lock()

    def send(self, **message: object) -> None:
        line = f"{json.dumps(message)}\n".encode()  # ASCII, since Node ends a line at U+2028 too
        with self._writing:
            self._output.write(line)
            self._output.flush()


def answer_call(akasha: "Akasha", tool: str, arguments: Any, session: str | None) -> tuple[str, bool]:
    """Answer the model's call with a text, and whether that is an error."""
    from akasha_session.signals import describe  # a server says hello before it loads this

    try:
        incomplete = not akasha.catch_up()
        return call_tool(akasha.memory_for(), tool, arguments, session=session, incomplete=incomplete), False
    except AkashaError as error:
        return str(error), True
    except Exception as error:
        akasha.signals.report_failure(TOOL_PREFIX + tool, error, session or "")
        return describe(error), True
