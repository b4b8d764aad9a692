import threading

import pytest

from akasha_session import Memory
from akasha_session.errors import InvalidInput
from akasha_session.servers.sync import Sync
from support.logbook import Logbook
from support.processes import eventually


class GatedMemory(Memory):
    """Counts its runs, each of which waits for `gate`."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.gate, self.runs = threading.Event(), 0

    def index(self, **options):
        self.runs += 1
        self.gate.wait(60)
        return super().index(**options)


@pytest.fixture
def memory(tmp_path):
    Logbook(tmp_path).exchange("First")
    with GatedMemory(tmp_path / "data", tmp_path) as memory:
        yield memory


def test_requests_during_a_run_share_the_next_one(memory):
    with Sync(memory) as sync:
        assert (sync.syncing, sync.last) == (False, None)
        sync.start()
        eventually(lambda: memory.runs)
        assert [sync.catch_up(0.01) for _ in range(5)] == [False] * 5
        assert (sync.syncing, memory.runs) == (True, 1)
        memory.gate.set()
        eventually(lambda: not sync.syncing)
        assert (memory.runs, sync.last.report.unchanged) == (2, 1)


def test_catching_up_sees_what_was_just_written(tmp_path, memory):
    memory.gate.set()
    with Sync(memory) as sync:
        for number in range(2, 5):
            Logbook(tmp_path, f"s{number}").exchange("More")
            assert sync.catch_up(60)
            assert memory.totals().sessions == number


def test_an_interval_needs_no_request(memory):
    memory.gate.set()
    with Sync(memory, interval=0.01):
        eventually(lambda: memory.runs > 2)
    assert memory.totals().sessions == 1
    with pytest.raises(InvalidInput, match="not -1"):
        Sync(memory, interval=-1)


def test_a_failed_run_is_reported_and_the_next_is_tried(memory):
    memory.gate.set()
    memory.data_dir.write_text("in the way")
    with Sync(memory) as sync:
        assert not sync.catch_up(60)
        assert "cannot use the index" in sync.last.error
        memory.data_dir.unlink()
        assert sync.catch_up(60)


def test_closing_stops_a_run_and_loses_nothing(memory):
    sync = Sync(memory)
    sync.start()
    eventually(lambda: memory.runs)
    threading.Timer(0.1, memory.gate.set).start()
    sync.close()
    assert not sync.catch_up(60)
    memory.index()
    assert memory.totals().segments == 2
