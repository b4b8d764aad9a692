"""Remove sessions for good, though their host may still have their logs."""

from contextlib import suppress
from pathlib import Path

from attrs import frozen

from akasha_session.errors import AkashaError, NotFound, StoreError, ambiguous
from akasha_session.index.indexer import Indexer
from akasha_session.models import Session
from akasha_session.names import is_shared
from akasha_session.observation_log import Observation, blank_observations
from akasha_session.sources.homes import SessionLog
from akasha_session.sources.journal import JOURNAL
from akasha_session.store import StoreReset
from akasha_session.store.reader import SessionFilter


@frozen
class Forgotten:
    """The sessions removed, and the forks of them whose own logs still hold copies of their rows."""

    sessions: list[str]
    forks: list[str]


class Erasure:
    """Forget the session with a whole id, or with None all of a scope. Each step can be taken again."""

    def __init__(self, indexer: Indexer, data_dir: Path, scope: str | None, session: str | None) -> None:
        self._indexer, self._store, self._data_dir = indexer, indexer.store, data_dir
        self._scope, self._session = scope, session

    def run(self) -> Forgotten:
        try:
            return self._run()
        except (OSError, StoreError) as error:
            what = f"the scope {self._scope!r}" if self._session is None else f"session {self._session!r}"
            raise StoreError(
                f"{what} is not wholly forgotten yet: {error}. Mend that, and forget it again"
            ) from error

    def _run(self) -> Forgotten:
        store, tombstones = self._store, self._store.tombstones
        indexed, journalled = self._indexed(), self._journalled()
        doomed = {(each.scope, each.id) for each in indexed} | {
            (log.scope, log.header.id) for log in journalled
        }
        scopes = {scope for scope, _ in doomed}
        if self._session is not None and len(scopes) > 1:
            raise ambiguous(self._session, [(scope, self._session) for scope in sorted(scopes)])
        is_retry = tombstones.begin(self._scope, self._session)
        scope = next(iter(scopes), None) if self._scope is None else self._scope

        # Tombstones first: from here on no other process writes what is being deleted.
        tombstones.bury_runs(scope, self._session)
        for session in indexed:
            if session.root != JOURNAL:
                self._bury(session)
        for log in self._journalled():
            store.journal.erase(log.log)
        if scope is not None and self._session is not None and (doomed or is_retry):
            tombstones.bury_notes(scope)
            store.journal.erase_notes(scope)
        with store.write() as index:
            indexed = self._matching(index.sessions(SessionFilter(scope, prefix=self._session)))
            forks = {fork.id for session in indexed for fork in index.forks(session.key)}
            for session in indexed:
                self._indexer.homes.copies_of(session.root).erase(session.id)
            index.drop([session.key for session in indexed])
        ids = {session for _, session in doomed} | set(filter(None, [self._session]))
        blank_observations(self._data_dir, lambda seen: self._concerns(seen, scope, ids))
        if doomed or indexed or is_retry:
            store.scrub()
        tombstones.finish(self._scope, self._session)
        if not (doomed or is_retry):
            what = f"the scope {scope!r}" if self._session is None else f"the id {self._session!r}"
            raise NotFound(f"no session has {what}" + ": give the whole id" * (self._session is not None))
        return Forgotten(sorted(ids), sorted(forks - ids))

    def _indexed(self) -> list[Session]:
        if self._scope is None or any(home.scope == self._scope for home in self._indexer.homes.current()):
            self._indexer.run(journal=False)
        for _ in range(2):
            with suppress(StoreReset), self._store.read() as index:
                return self._matching(index.sessions(SessionFilter(self._scope, prefix=self._session)))
        return []

    def _matching(self, sessions: list[Session]) -> list[Session]:
        """Keep those with the very id, and any other log that claims it."""
        return [each for each in sessions if self._session in (None, each.id, each.host_id)]

    def _journalled(self) -> list[SessionLog]:
        return self._indexer.homes.journalled(self._session, self._scope)

    def _bury(self, session: Session) -> None:
        tombstones, log = self._store.tombstones, None
        with suppress(AkashaError):  # its log or its source is gone
            log = self._indexer.homes.log_of(session)
        tombstones.bury_runs(session.scope, session.id)
        tombstones.bury_log(session.root, session.source, session.host_id, log)

    def _concerns(self, observation: Observation, scope: str | None, ids: set[str]) -> bool:
        """Tell whether an observation is of the forgotten scope or session, or quotes such a session."""
        own_scope = observation.get("scope")
        if own_scope and own_scope == scope and self._session is None:
            return True
        # One with no scope is from the shared scope of its host, whichever that is.
        is_within = scope is None or (own_scope == scope if own_scope else is_shared(scope))
        named = [observation.get("session"), *(observation.get("sources") or ())]
        return is_within and not ids.isdisjoint(map(str, named))
