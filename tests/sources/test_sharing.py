"""Files that two programs have open, which Windows by default lets neither replace nor delete."""

import threading

import pytest

from akasha_session.atomic import replacing
from akasha_session.landing.host_lock import host_lock
from akasha_session.landing.outcomes import Leave
from akasha_session.sources.lines import open_log
from support.logbook import Logbook


def test_a_host_may_move_and_delete_a_log_that_is_being_read(home):
    book = Logbook(home, plain=True)
    book.exchange("Feed the walrus.")
    with open_log(book.path) as log:
        book.path.rename(home / "archived").unlink()
        assert b"walrus" in log.read()


def test_a_file_is_replaced_once_a_brief_reader_has_closed_it(tmp_path):
    (path := tmp_path / "state").write_bytes(b"old")
    with path.open("rb") as reader, replacing(path) as draft:
        draft.write(b"new")
        threading.Timer(0.1, reader.close).start()
    assert path.read_bytes() == b"new"


def test_a_sessions_lock_has_one_holder_however_its_folder_is_spelled(home):
    folder = Logbook(home).path.parent
    with host_lock(folder), pytest.raises(Leave, match="open"), host_lock(folder / ".." / folder.name):
        pass
    with host_lock(folder):
        pass
