"""Paths of more than 260 characters, at which Windows stops unless they are spelled for it."""

import json
import os
import sys
from pathlib import Path

import pytest

from akasha_hookspecs import long_path
from akasha_session import Memory
from akasha_session.paths import plain_path
from akasha_session.testing import StubHost
from support.logbook import Logbook

LONG_NAME = "a-deep-folder-" * 17
CLAUDE_SESSION = "bda783bd-e1ef-447a-9423-49a42c6685ff"
_FILE_EVENTS = ("open", "os.scandir", "os.listdir", "os.mkdir", "os.rename", "os.remove", "sqlite3.connect")


@pytest.fixture(autouse=True, scope="module")
def limit_of_windows():
    """Refuse long paths as Windows does by default. Wine has no such limit, and a setting lifts it."""
    refused = list(_FILE_EVENTS)

    def refuse(event, arguments):
        if event in refused and isinstance(path := arguments[0], str | Path):
            path = os.fspath(path)
            if len(path) >= 260 and path[1] == ":":
                raise FileNotFoundError(2, "The system cannot find the path specified", path)

    if sys.platform == "win32":
        sys.addaudithook(refuse)
    yield
    refused.clear()  # a hook cannot be removed


def deep(path):
    return Path(long_path(path, room=260))


def test_a_log_of_dsh_is_found_followed_and_forgotten(home, data_dir):
    book = Logbook(deep(home), "s1")
    project = book.path.parents[1].rename(book.path.parents[2] / LONG_NAME)
    book.path = project / "s1" / book.path.name
    with Memory(data_dir, home) as memory:
        for word in ("walrus", "narwhal"):
            book.exchange(f"Feed the {word}.")
            assert memory.index().errors == []
            assert [hit.session for hit in memory.search(word).hits] == ["s1"]
        assert "narwhal" in memory.briefing("s1")
        memory.forget("s1")
        memory.index()
        assert memory.search("walrus").hits == []


def test_a_log_of_claude_code_is_found(tmp_path, data_dir):
    project = deep(tmp_path / "claude") / "projects" / LONG_NAME
    project.mkdir(parents=True)
    row = {
        "type": "user",
        "uuid": "u1",
        "sessionId": CLAUDE_SESSION,
        "cwd": "C:\\shop",
        "timestamp": "2026-03-05T10:00:00.000Z",
        "message": {"role": "user", "content": "Feed the walrus."},
    }
    (project / f"{CLAUDE_SESSION}.jsonl").write_text(json.dumps(row) + "\n")
    with Memory(data_dir, sources={"claude-code": tmp_path / "claude"}) as memory:
        assert memory.index().errors == []
        assert [hit.session for hit in memory.search("walrus").hits] == [CLAUDE_SESSION]
        assert "walrus" in memory.briefing(CLAUDE_SESSION)


@pytest.mark.parametrize("length", [140, 200, 230, 300])
def test_the_home_and_our_own_data_may_lie_at_any_depth(tmp_path, length):
    top = tmp_path / ("x" * max(1, length - len(str(tmp_path))))
    Logbook(deep(top / "home")).exchange("Feed the walrus.")
    try:
        deep(top / "home" / "sessions").resolve()
    except OSError:
        pytest.skip("Wine cannot resolve a path of more than 260 characters")
    with StubHost(top / "data") as host:
        host.turn("Wash the walrus.", "Done.", session="journalled")
    with Memory(top / "data", top / "home") as memory:
        assert memory.index().errors == []
        assert {hit.session for hit in memory.search("walrus").hits} == {"s1", "journalled"}


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows spells long paths differently")
@pytest.mark.parametrize(
    ("top", "spelled"), [("C:\\", "\\\\?\\C:\\"), ("\\\\nas\\a\\", "\\\\?\\UNC\\nas\\a\\")]
)
def test_only_a_long_path_gets_the_prefix(top, spelled):
    path = f"{top}{LONG_NAME}\\log"
    assert long_path(f"{top}log") == f"{top}log"
    assert long_path(path) == long_path(long_path(path)) == f"{spelled}{LONG_NAME}\\log"
    assert plain_path(long_path(path)) == Path(path)
