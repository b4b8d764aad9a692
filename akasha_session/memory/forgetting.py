"""Remove sessions for good, though their host may still have their logs."""

from pathlib import Path

from attrs import frozen

from akasha_session.errors import AkashaError, NotFound
from akasha_session.logs.locate import JOURNAL
from akasha_session.logs.names import hashed_name
from akasha_session.memory.removal import drop_session
from akasha_session.memory.sessions import resolve_session, select_sessions
from akasha_session.memory.store import Store
from akasha_session.paths import append_private


@frozen
class Forgotten:
    """The sessions removed, and the forks of them whose own logs still hold copies of their rows."""

    sessions: list[str]
    forks: list[str]


class Tombstones:
    """One empty file for each forgotten session of a host. They outlive the index, which may be deleted."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "forgotten" / "v1"

    def add(self, root: str, session: str) -> None:
        append_private(self._path(root, session)).close()

    def has(self, root: str, session: str) -> bool:
        return self._path(root, session).exists()

    def _path(self, root: str, session: str) -> Path:
        return self._folder / hashed_name(f"{root}\0{session}")


def forget(store: Store, data_dir: Path, scope: str | None, name: str | None) -> Forgotten:
    """Forget one session, or with no name all of the scope."""
    import shutil  # slow to import, and needed only here

    with store.write() as db:
        doomed = select_sessions(db, scope) if name is None else [resolve_session(db, scope, name)]
        if not doomed:
            raise NotFound(f"no session has the scope {scope!r}")
        forks: set[str] = set()
        for session in doomed:
            try:
                if session.root == JOURNAL:
                    shutil.rmtree(Path(session.path).parent)
                else:
                    Tombstones(data_dir).add(session.root, session.id)
            except OSError as error:
                raise AkashaError(f"cannot forget {session.id}: {error}") from error
            sharers = """SELECT DISTINCT id FROM segments AS own JOIN segments AS copy USING (text)
                         JOIN sessions ON key = copy.session WHERE own.session = ? AND NOT own.inherited"""
            forks.update(fork for (fork,) in db.execute(sharers, (session.key,)))
            drop_session(db, session.key)
    store.scrub()
    ids = [session.id for session in doomed]
    return Forgotten(ids, sorted(forks.difference(ids)))
