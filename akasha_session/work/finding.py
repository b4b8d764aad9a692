"""Find a session's log from its id, and the blocks to cut out of it. Neither needs an index."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from akasha_session.errors import InvalidInput, StoreError
from akasha_session.logs.locate import LogFile, Root, log_in
from akasha_session.logs.names import hashed_name, session_id
from akasha_session.logs.reader import read_header
from akasha_session.memory.forgetting import Tombstones
from akasha_session.memory.indexer import stored_blocks
from akasha_session.memory.sessions import ambiguous
from akasha_session.memory.store import Store
from akasha_session.paths import data_dir_path
from akasha_session.redaction.injected import INJECTED_BLOCKS


class _Found(NamedTuple):
    root: str
    scope: str
    id: str
    path: str


def find_log(
    session: str,
    *,
    data_dir: Path | str | None = None,
    dsh_home: Path | str | None = None,
    scope: str | None = None,
) -> Path | None:
    """Find a session's log by its id or a unique prefix of it. A forgotten session has none."""
    if not session:
        raise InvalidInput("the session id is empty")
    data_dir = data_dir_path(data_dir)
    dsh, journal = Root.of_dsh(dsh_home), Root.of_journal(data_dir)
    tombstones = Tombstones(data_dir)
    for candidates in (_by_folder(dsh, journal, session), _by_prefix(dsh, journal, session)):
        found: dict[tuple[str, str], _Found] = {}
        for log in candidates:
            if scope in (None, log.scope):
                found.setdefault((log.scope, log.id), log)
        logs = [log for log in found.values() if log.id == session] or list(found.values())
        kept = [log for log in logs if not tombstones.has(log.root, log.id)]
        if len(kept) > 1:
            raise ambiguous(session, [(log.scope, log.id) for log in kept])
        if logs:
            return Path(kept[0].path) if kept else None
    return None


def find_injected_blocks(data_dir: Path | str | None = None) -> Sequence[str]:
    """Give the list that a host has left in the index, else the default one."""
    with suppress(StoreError, OSError), closing(Store(data_dir_path(data_dir))) as store:
        if store.path.exists():
            return stored_blocks(store)
    return INJECTED_BLOCKS


def _by_folder(dsh: Root, journal: Root, session: str) -> Iterator[_Found]:
    if log := dsh.find(dsh.key, session):
        yield _Found(dsh.key, dsh.key, session, log.path)
    for folder in journal.sessions.glob(f"*/{hashed_name(session)}"):
        if log := log_in(folder):
            yield _identify(journal, log)


def _by_prefix(dsh: Root, journal: Root, prefix: str) -> Iterator[_Found]:
    for root in (dsh, journal):
        for log in root.scan().logs:
            # The journal's folder names are hashes, so there only the header can tell.
            may_fit = root is journal or session_id(Path(log.path).parent.name).startswith(prefix)
            if may_fit and (found := _identify(root, log)).id.startswith(prefix):
                yield found


def _identify(root: Root, log: LogFile) -> _Found:
    try:
        header = read_header(log.path)
    except OSError:
        header = None  # reading its tail will give the cause
    session = header.id if header else session_id(Path(log.path).parent.name)
    return _Found(root.key, root.scope_of(header.scope if header else None, log), session, log.path)
