"""Teach akasha-session the logs of another host: here, one JSON file of chat messages for each session."""

import json
from pathlib import Path

from akasha_hookspecs import Header, Log, Reading, Source, history, hookimpl


class ChatSource(Source):
    name = "chat"

    def logs(self):
        return map(Log.of, self.folder.glob("*.json"))

    def header(self, log):
        return Header(id=Path(log.path).stem)

    def read(self, log, header, bookmark=b""):
        return Reading(self.events(log))

    def events(self, log):
        for seq, message in enumerate(json.loads(Path(log.path).read_bytes())):
            time_ms = round(message["time"] * 1000)
            if message["role"] == "user":
                yield history.TurnBegan(seq, time_ms)
                yield history.Prompt(seq, time_ms, message["content"])
            elif message["role"] == "assistant":
                yield history.Reply(seq, time_ms, message["content"])
                yield history.TurnEnded(seq, time_ms)


@hookimpl
def akasha_source():
    return ChatSource


if __name__ == "__main__":
    import sys
    import tempfile

    from akasha_session import Memory

    # Named in an `akasha` entry point, this module would serve `akasha-session link chat FOLDER` too.
    folder, query = sys.argv[1:]
    plugins = [sys.modules[__name__]]
    with (
        tempfile.TemporaryDirectory() as data_dir,
        Memory(data_dir, sources={"chat": folder}, plugins=plugins, read_dsh=False) as memory,
    ):
        memory.index()
        for hit in memory.search(query).hits:
            print(hit.source, hit.session, hit.snippet)
