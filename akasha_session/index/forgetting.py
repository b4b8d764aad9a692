"""Remove sessions for good, though their host may still have their logs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from akasha_hookspecs import Header, Log
from akasha_session.errors import InvalidInput, NotFound, StoreError, ambiguous
from akasha_session.index.indexer import Indexer
from akasha_session.models import Session
from akasha_session.names import current_scope, is_shared, is_unknown
from akasha_session.observation_log import Observation, blank_observations
from akasha_session.sources.journal import JOURNAL
from akasha_session.store import StoreReset
from akasha_session.store.reader import Reader, SessionFilter
from akasha_session.telemetry import traced


@frozen
class Forgotten:
    """The sessions removed, and the forks of them whose own logs still hold copies of their rows."""

    sessions: list[str]
    forks: list[str]


class Target(NamedTuple):
    """What to forget: a whole id in a scope or, with None, in any; or with no `session`, all of a scope."""

    scope: str | None
    session: str | None

    def __str__(self) -> str:
        return f"the scope {self.scope!r}" if self.session is None else f"session {self.session!r}"


class Erasure:
    """Forget any number of targets, rewriting the files once. Each step can be taken again."""

    def __init__(self, indexer: Indexer, data_dir: Path) -> None:
        self._indexer, self._store, self._data_dir = indexer, indexer.store, data_dir

    def run(self, targets: Sequence[Target]) -> Forgotten | None:
        """Give what was forgotten; None if there was nothing, and no earlier try to finish."""
        try:
            with traced("forget"):
                return self._run(targets)
        except (OSError, StoreError) as error:
            what = f"{targets[0]} is" if len(targets) == 1 else f"{len(targets):,} sessions or scopes are"
            raise StoreError(f"{what} not wholly forgotten yet: {error}. Mend that, and try again") from error

    def _run(self, asked: Sequence[Target]) -> Forgotten | None:
        store, tombstones, homes = self._store, self._store.tombstones, self._indexer.homes
        if {target.scope for target in asked} & {None, *(home.scope for home in homes.current())}:
            self._indexer.run(journal=False)
        found = {target: self._find(target) for target in asked}
        targets = [_narrowed(target, sessions) for target, sessions in found.items()]
        is_retry = any([tombstones.begin(*target) for target in found])  # noqa: C419 (each must begin)
        subagents = self._subagents_of({one for target in found if target.session for one in found[target]})
        doomed = set(subagents).union(*found.values())
        headless = [session for session in doomed if is_unknown(session.scope or "")]
        # Subagents first, as a second try could not find them without their parents.
        in_order = [*reversed(subagents), *headless, *targets]

        # Tombstones first: from here on no other process writes what is being deleted.
        for target in in_order:
            tombstones.bury_runs(*target)
            for session in self._indexed(target):
                if session.root != JOURNAL:
                    self._bury(session)
            for log in homes.journalled(target.session, target.scope):
                store.journal.erase(log.log)
        lessened = {
            t.scope for t, had in zip(targets, found.values(), strict=True) if t.session and (had or is_retry)
        }
        for scope in filter(None, lessened):
            tombstones.bury_notes(scope)
            store.journal.erase_notes(scope)
        with store.write() as index:
            indexed = [session for target in in_order for session in _matching(index, target)]
            forks = {fork.id for session in indexed for fork in index.forks(session.key)}
            index.drop({session.key for session in indexed})
            for name in {session.id for session in indexed if session.root != JOURNAL}:
                namesakes = index.sessions(SessionFilter(id=name))
                homes.erase_copies(name, besides={session.root for session in namesakes})
        blank_observations(self._data_dir, partial(_concerns, {*targets, *doomed}))
        if doomed or indexed or is_retry:
            store.scrub()
        for target in found:
            tombstones.finish(*target)
        if not (doomed or is_retry):
            return None
        ids = {target.session for target in doomed or asked if target.session}
        return Forgotten(sorted(ids), sorted(forks - ids))

    def _find(self, target: Target) -> set[Target]:
        journalled = self._indexer.homes.journalled(target.session, target.scope)
        indexed = {Target(session.scope, session.id) for session in self._indexed(target)}
        return indexed | {Target(log.scope, log.header.id) for log in journalled}

    def _subagents_of(self, sessions: set[Target]) -> list[Target]:
        """List the subagents of some sessions, level by level: their tasks repeat what was said there."""
        children: defaultdict[Target, list[Target]] = defaultdict(list)
        for scope in {session.scope for session in sessions}:
            for subagent in self._subagents_in(scope):
                children[Target(scope, subagent.parent)].append(Target(scope, subagent.id))
        family = list(sessions)
        for session in family:
            family += children.pop(session, ())
        return family[len(sessions) :]

    def _subagents_in(self, scope: str | None) -> Iterator[Session | Header]:
        unindexed = self._unindexed(scope)  # first, as another process may index one meanwhile
        with suppress(StoreReset), self._store.read() as index:
            yield from index.sessions(SessionFilter(scope, subagent=True))
        for log in unindexed:
            with suppress(FileNotFoundError):
                if (header := self._store.journal.header(log)) and header.subagent:
                    yield header

    def _unindexed(self, scope: str | None) -> list[Log]:
        """List the logs of a scope's journal that the index may lack."""
        if backlog := self._store.backlog(scope, shared=False):
            return backlog.logs
        indexed: set[str] = set()
        with suppress(StoreReset), self._store.read() as index:
            indexed = {each.path for each in index.known(SessionFilter(scope, root=JOURNAL))}
        return [log for log in self._store.journal.logs_of(None, scope) if log.path not in indexed]

    def _indexed(self, target: Target) -> list[Session]:
        with suppress(StoreReset), self._store.read() as index:
            return _matching(index, target)
        return []

    def _bury(self, session: Session) -> None:
        tombstones = self._store.tombstones
        tombstones.bury_runs(session.scope, session.id)
        if session.id == session.host_id:  # else the id is another log's too
            tombstones.bury_id(session.root, session.id)
        with suppress(NotFound, InvalidInput):  # its log or its source is gone
            tombstones.bury_log(session.host_id, self._indexer.homes.log_of(session))


def _matching(index: Reader, target: Target) -> list[Session]:
    """List the sessions with the very id, and any other log that claims it."""
    sessions = index.sessions(SessionFilter(target.scope, prefix=target.session))
    return [each for each in sessions if target.session in (None, each.id, each.host_id)]


def _narrowed(target: Target, sessions: set[Target]) -> Target:
    """Give a target that names no scope that of its session. An id that several scopes use is refused."""
    scopes = sorted({scope for scope, _ in sessions if scope and not is_unknown(scope)})
    if target.session and len(scopes) > 1:
        raise ambiguous(target.session, [(scope, target.session) for scope in scopes])
    return target._replace(scope=target.scope or next(iter(scopes), None))


def _concerns(targets: set[Target], observation: Observation) -> bool:
    """Tell whether an observation is of a forgotten scope or session, or quotes such a session."""
    own_scope = observation.get("scope") and current_scope(str(observation["scope"]))
    # One with no scope is from the shared scope of its host, whichever that is.
    scopes = [own_scope] if own_scope else {scope for scope, _ in targets if scope and is_shared(scope)}
    sources = observation.get("sources")
    sessions = [observation.get("session"), *(sources if isinstance(sources, list) else ())]
    named = {(scope, str(session)) for scope in (None, *scopes) for session in sessions}
    return not targets.isdisjoint(named | {(str(own_scope), None)} if own_scope else named)
