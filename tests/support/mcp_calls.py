"""One call of each tool, and a session that answers them."""

from support.logbook import Logbook

#: Each tool's arguments, and a part of its reply.
CALLS = {
    "search": ({"query": "时区"}, "时区用哪个"),
    "read": ({"session": "tides", "seq": 2}, "Store UTC."),
    "history": ({"what": "stopped"}, "Store UTC."),
    "tree": ({}, "node 1.1: turns 1-1"),
    "tail": ({"turns": 1}, "Store UTC."),
    "check": ({}, "no problems"),
}


def write_session(home):
    Logbook(home, "tides").exchange("时区用哪个？", "Store UTC.")
