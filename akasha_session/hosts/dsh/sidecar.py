"""The process that the plugin starts. It reads DSH's events and questions as lines of JSON, and answers."""

import signal
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from akasha_session.hosts.dsh.config import Config
from akasha_session.hosts.dsh.translate import dispatch
from akasha_session.hosts.serving import SEARCH_TOOL, TOOL_PREFIX, HostPipe, answer_call
from akasha_session.paths import dsh_home_path
from akasha_session.runtime import Akasha
from akasha_session.sources.decode import loads
from akasha_session.tools import offered

# With none, the bar names the command.
_SEARCH_BY_REACH = {"direct": SEARCH_TOOL, "code": f"tools.{SEARCH_TOOL}() in run_code", "none": None}
_THREADS = 4


class Sidecar:
    def __init__(self, akasha: Akasha, pipe: HostPipe) -> None:
        self._akasha, self._send = akasha, pipe.send
        # Tools and reminders run beside the events, so that a slow one never delays a bar.
        self._tool_threads = ThreadPoolExecutor(_THREADS, "akasha-tool")
        self._reminder_threads = ThreadPoolExecutor(_THREADS, "akasha-reminder")

    def serve(self, lines: Iterable[bytes]) -> None:
        """Handle messages in order until the host closes our input."""
        tools = [
            {"name": TOOL_PREFIX + tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in offered(self._akasha.settings.tools)
        ]
        waits = {
            name: 1000 * self._akasha.settings.reminder_wait(after_compaction=after)
            for name, after in (("usual", False), ("afterCompaction", True))
        }
        self._send(type="ready", tools=tools, searchTool=SEARCH_TOOL, reminderWaitMs=waits)
        with self._tool_threads, self._reminder_threads:
            for line in lines:
                try:
                    self._handle(loads(line))
                except Exception as error:
                    self._akasha.signals.report_failure("dsh-sidecar", error)

    def _handle(self, message: Mapping[str, Any]) -> None:
        question, session = message.get("ask"), message.get("sessionId", "")
        if question == "bar":
            bar = self._akasha.prompt_context(session, search_tool=_SEARCH_BY_REACH[message["reach"]])
            self._send(type="answer", id=message["id"], text=bar)
        elif question == "reminder":
            self._reminder_threads.submit(self._answer_reminder, message["id"], session)
        elif question == "tool":
            self._tool_threads.submit(self._answer_tool, message)
        elif question:  # the host only wants to know that we have caught up
            self._send(type="answer", id=message["id"], text="")
        else:
            for wish in dispatch(self._akasha.hook, message):
                self._send(**wish, sessionId=session, turn=message.get("turn"))

    def _answer_reminder(self, question: int, session: str) -> None:
        self._send(type="answer", id=question, text=self._akasha.reminder(session))

    def _answer_tool(self, call: Mapping[str, Any]) -> None:
        name, session = call["name"].removeprefix(TOOL_PREFIX), call.get("sessionId")
        text, is_error = answer_call(self._akasha, name, call.get("arguments"), session)
        self._send(type="answer", id=call["id"], **{"error" if is_error else "text": text})


def main(config_path: str) -> None:
    # Ctrl-C reaches the whole process group, and the host's last turn is still to be indexed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pipe, config = HostPipe(), Config.read(Path(config_path))
    # The host's environment, which we inherit, names its home.
    with Akasha(dsh_home=dsh_home_path(), **config.keywords()) as akasha:
        Sidecar(akasha, pipe).serve(sys.stdin.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
