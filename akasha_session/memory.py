"""`Memory`: the one way into the index, for Python, commands, servers and tools alike."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from attrs import evolve

from akasha_session import search
from akasha_session.errors import InvalidInput, NotFound, StoreError, ambiguous, require_counts
from akasha_session.extensions import Extensions
from akasha_session.index.embedding import Embedding
from akasha_session.index.indexer import Indexer
from akasha_session.index.report import IndexReport, OnProgress
from akasha_session.models import Segment, Session, SessionList, Totals, Turn, kinds_of
from akasha_session.names import DEFAULT_SCOPE, Name, name_of
from akasha_session.paths import checked_path, data_dir_path
from akasha_session.search import SearchResult
from akasha_session.search.periods import Moment, parse_period
from akasha_session.sources.dsh.layout import DshHome
from akasha_session.sources.homes import Homes, SessionLog
from akasha_session.sources.links import Link, Links, changing_links, read_links
from akasha_session.store import StoreReset, open_store
from akasha_session.store.address import SQLITE, PostgresAddress, store_address
from akasha_session.store.reader import END, Reader, SessionFilter
from akasha_session.telemetry import traced

# Each of these loads when its method is called, so that a search pays for none of them.
if TYPE_CHECKING:
    from akasha_hookspecs.history import Event
    from akasha_session.index.forgetting import Forgotten, Target
    from akasha_session.reading.check import CheckReport
    from akasha_session.reading.outline import Tree
    from akasha_session.reading.passage import Passage
    from akasha_session.reading.scan import Limits, SessionHealth
    from akasha_session.reading.stats import Activity, Overview, Stats
    from akasha_session.reading.surface import Recall, Surface
    from akasha_session.reading.transcript import Message
    from akasha_session.settings import Language
    from akasha_session.transfer import ImportReport
    from akasha_session.watch.hits import Sensitivity
    from akasha_session.work.facts import Facts
    from akasha_session.work.past import FileChange, Fix, Past
    from akasha_session.work.sheet import Sheet
    from akasha_session.work.tail import Tail

T = TypeVar("T")


class Memory:
    """Index and read sessions. It is safe to share between threads, and reads no log until `index` is called.

    It reads the journal, a DSH home, the folders in `sources` (by the name of their source) and the homes
    linked in the data directory. With `read_dsh=False` it reads no DSH home, nor linked ones unless
    `linked`. A `store` is a `postgresql://` URL, and takes the place of the data directory's files.
    `embedder` turns on search by meaning, and is remembered. `plugins` and, with `entry_points`,
    installed plugins may bring sources, embedders and rules of redaction.

    A session is named by its id or a unique prefix of it. Where it may be left out, it is the latest.
    """

    def __init__(
        self,
        data_dir: Path | str | None = None,
        dsh_home: Path | str | None = None,
        *,
        store: str | PostgresAddress | None = None,
        sources: Mapping[str, Path | str] | None = None,
        embedder: str | None = None,
        read_dsh: bool = True,
        linked: bool | None = None,
        injected_blocks: Sequence[str] | None = None,
        plugins: Iterable[object] = (),
        entry_points: bool = True,
    ) -> None:
        self.data_dir = data_dir_path(data_dir)
        #: The folders of the DSH home, if one is read.
        self.dsh = DshHome.locate(dsh_home) if read_dsh else None
        #: The only scope in view; None is all of them.
        self.scope: str | None = None
        self._mends = True
        self._before_search: Callable[[], bool] = lambda: True
        self._extensions = Extensions(plugins, entry_points=entry_points)
        #: Where the store is, unless that is the data directory.
        self.store = store_address(store)
        self._store = open_store(self.data_dir, self.store)
        self._embedding = Embedding(self._store, self._extensions, embedder)
        linked = read_dsh if linked is None else linked
        self._homes = Homes(
            self.data_dir, self._store.journal, self.dsh, sources or {}, self._extensions, linked=linked
        )
        #: The scope of sessions whose host names none: the DSH home's, or that of the linked homes.
        self.shared_scope = self._homes.shared_scope
        #: What makes a `Memory` like this one in another process.
        self._options: dict[str, Any] = {
            "data_dir": self.data_dir,
            "store": self.store or SQLITE,
            "dsh_home": dsh_home and self.dsh and self.dsh.home,
            "sources": dict(sources or {}),
            "embedder": self._embedding.chosen,
            "read_dsh": read_dsh,
            "linked": linked,
            "injected_blocks": injected_blocks,
            "entry_points": entry_points,
        }
        self._limits = cache(self._find_limits)
        self._indexer = Indexer(self._store, self._homes, self._extensions, injected_blocks, self._options)
        if self.store is not store:  # our own workers are given an address, and may start during an outage
            self._store.connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to the store."""
        self._embedding.close()
        self._store.close()

    def scoped(self, scope: Name) -> Self:
        """Make a view of the same index that can read one scope and no other."""
        if not (name := name_of("scope", scope)):
            raise InvalidInput("the scope is empty")
        if self.scope not in (None, name):
            raise InvalidInput(f"this view sees one scope, and {name!r} is another")
        view = copy.copy(self)
        view.scope = name
        return view

    # What is remembered

    def index(
        self,
        session: "Name | None" = None,
        *,
        seconds: float | None = None,
        progress: OnProgress | None = None,
        set_aside: Collection[str] = (),
        vectors: bool = True,
    ) -> IndexReport:
        """Catch up with every log in view, or only that of the session with this whole id.

        Stop early after about `seconds`. The logs at the paths `set_aside` are not opened. With a time
        limit, or without `vectors`, the vectors that are missing are left to a thread.
        """
        only = None if session in (None, "") else name_of("session", session)
        scope = self.scope or (only and self.shared_scope)
        with traced("index"):
            report = self._indexer.run(scope, only, seconds=seconds, progress=progress, set_aside=set_aside)
            self._embedding.catch_up(report, finish=vectors and seconds is None)
        return report

    def links(self) -> Links:
        """List the linked homes and the excluded projects."""
        return read_links(self.data_dir)

    def link(self, source: str, folder: Path | str | None = None) -> Link:
        """Read a host's sessions from now on, in one scope with the other linked homes and this DSH home.

        `folder` is where the host keeps its files, by default its usual place.
        """
        link = self._homes.link_to(
            source, folder or (self.dsh.home if self.dsh and source == "dsh" else None)
        )
        own = [Link("dsh", str(self.dsh.home))] if self.dsh else []
        with changing_links(self.data_dir, self.shared_scope) as links:
            # A DSH home joins by itself only if that leaves its sessions in the scope that they have.
            wanted = [*own * (links.scope == self.shared_scope), link]
            links.homes.extend(home for home in dict.fromkeys(wanted) if home not in links.homes)
        return link

    def unlink(self, source: str, folder: Path | str | None = None) -> list[Link]:
        """Stop reading a source's linked homes, or the one in `folder`, and take their sessions out."""
        source, path = source.strip().lower(), checked_path(f"the folder of {source}", folder)
        with changing_links(self.data_dir, self.shared_scope) as links:
            leaving = [
                home for home in links.homes if home.source == source and path in (None, Path(home.folder))
            ]
            if not leaving:
                raise NotFound(f"no home of {source!r} is linked" + (f" at {folder}" if path else ""))
            root = self._homes.home_of(leaving[0], links.scope).root if path else None
            links.homes[:] = [home for home in links.homes if home not in leaving]
        self._drop(SessionFilter(links.scope, root=root, source=source))
        return leaving

    def exclude(self, project: Path | str) -> list[str]:
        """Keep a project out of memory from now on, and give the ids of the sessions that were taken out."""
        from akasha_session.projects import project_name

        name = project_name(project)
        self.index(vectors=False)
        with changing_links(self.data_dir, self.shared_scope) as links:
            links.excluded.extend({name}.difference(links.excluded))
        sessions = self._drop(SessionFilter(project=name), erase_copies=True)
        self._store.scrub()
        return [session.id for session in sessions]

    def include(self, project: Path | str) -> None:
        """Undo `exclude`. Sessions come back from the logs that their host still has."""
        from akasha_session.projects import project_name, project_pattern

        name = project_name(project)
        with changing_links(self.data_dir, self.shared_scope) as links:
            others = [each for each in links.excluded if project_pattern(each) != project_pattern(name)]
            if others == links.excluded:
                raise NotFound(f"{name!r} is not among the excluded projects: {', '.join(others) or 'none'}")
            links.excluded[:] = others
        self._drop(SessionFilter(project=name))  # those that only visited it, to be read again

    def forget(self, session: "Name | None" = None, *, scope: "Name | None" = None) -> "Forgotten":
        """Remove the session with this whole id, or else a whole scope, from all our files for good.

        A host's own logs are left alone, and never indexed again. If it raises `StoreError`, call it again.
        """
        from akasha_session.index.forgetting import Target

        view = self if scope is None else self.scoped(scope)
        if session is None and scope is None:
            raise InvalidInput("name a session or a scope to forget")
        target = Target(view.scope, None if session is None else _id(session))
        if forgotten := self._erase([target]):
            return forgotten
        what = f"the scope {view.scope!r}" if session is None else f"the whole id {target.session!r}"
        raise NotFound(f"no session has {what}")

    def forget_many(
        self, *, sessions: Iterable[Name] = (), scopes: Iterable[Name] = (), idle_since: Moment | None = None
    ) -> "Forgotten":
        """Forget sessions, whole scopes, and the sessions idle since a time, such as "90d".

        This is much quicker than one at a time. Names that match nothing are passed over.
        """
        from akasha_session.index.forgetting import Forgotten, Target

        if isinstance(sessions, str | bytes) or isinstance(scopes, str | bytes):
            raise InvalidInput("sessions and scopes must each be a list of names, not one text")
        targets = [Target(self.scope, _id(session)) for session in sessions]
        targets += [Target(self.scoped(scope).scope, None) for scope in scopes]
        if idle_since is not None:
            since_ms = parse_period(idle_since, name="idle_since").first_ms
            self.index(vectors=False)
            idle = (each for each in self.sessions(limit=None).rows if each.last_time_ms < since_ms)
            targets += [Target(each.scope, each.id) for each in idle]
        return self._erase(targets) or Forgotten([], [])

    def export(self, session: "Name | None" = None) -> Iterator[dict[str, Any]]:
        """Yield the records of a session, or of all in view, to be written as JSON Lines."""
        from akasha_session.transfer import export_session

        self.index(vectors=False)
        sessions = self.sessions(limit=None).rows if session is None else [self.session(session)]
        for each in sorted(sessions, key=lambda each: each.created_ms):
            try:
                yield from list(export_session(each, self._events(each, cut_blocks=False)))
            except NotFound:
                if session is not None or self.scoped(each.scope).find(each.id):  # else forgotten meanwhile
                    raise

    def import_file(self, path: Path | str) -> "ImportReport":
        """Add the sessions in a file of JSON Lines to the journal, with their times. It is safe to repeat."""
        from akasha_session.transfer import Importer

        redactor = self._indexer.redactor(cut_blocks=False)
        return Importer(self._homes, self._store.journal, redactor, self.scope).run(Path(path))

    # Across sessions

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        offset: int = 0,
        session: "Name | None" = None,
        project: str | None = None,
        kind: str | Iterable[str] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        file: str | None = None,
        tool: str | None = None,
        outcome: str | None = None,
        source: str | None = None,
        folded: bool = False,
        archived: bool | None = None,
        reasoning: bool = False,
        subagents: bool = False,
        asker: "Name | None" = None,
    ) -> SearchResult:
        """Find the segments that best answer any text, but for what the session `asker` is just saying."""
        path = (file or "").strip() or None

        def run(index: Reader) -> SearchResult:
            key = None if session in (None, "") else self._resolve(index, session).key
            sessions = SessionFilter(
                self.scope, key=key, project=project, source=self._source_named(source), archived=archived
            )
            texts = search.text_filter(
                sessions,
                kind=kind,
                reasoning=reasoning,
                since=since,
                until=until,
                folded=folded,
                tool=tool,
                outcome=outcome,
            )
            limits = search.Limits(texts, path, subagents or key is not None, _asker(asker))
            return search.search(index, query, limits, limit=limit, offset=offset, similar=similar)

        with traced("search"):
            is_behind = not self._before_search()
            similar = self._embedding.of(query, lambda text: self._indexer.redactor().text(text))
            return evolve(self._read(run), behind=is_behind)

    def suggest(
        self, prompt: str, project: str | None = None, *, asker: "Name | None" = None
    ) -> SearchResult:
        """Find at most three earlier prompts or replies that clearly bear on a prompt; usually none.

        What the model of the session `asker` still sees is left out.
        """
        texts = search.text_filter(SessionFilter(self.scope, project=project), kind=("intent", "conclusion"))
        limits = search.Limits(texts, asker=_asker(asker), out_of_view=True)
        return self._read(lambda index: search.suggest(index, prompt, limits))

    def fixes(self, error_text: str, project: str | None = None, *, limit: int = 5) -> "list[Fix]":
        """List the commands that worked after the same error before, best first."""
        require_counts(1, limit=limit)
        return self.past().fixes(error_text, SessionFilter(self.scope, project=project), limit)

    def file_history(
        self, path: Path | str, project: str | None = None, *, limit: int = 20
    ) -> "list[FileChange]":
        """List the changes to a file, by tools and by commands, newest first. The end of its path will do."""
        require_counts(1, limit=limit)
        return self.past().file_history(str(path).strip(), SessionFilter(self.scope, project=project), limit)

    def past(self) -> "Past":
        """Give the look-ups that reminders are made of."""
        from akasha_session.work.past import Past

        return Past(self)

    def sessions(
        self,
        *,
        offset: int = 0,
        limit: int | None = 50,
        project: str | None = None,
        source: str | None = None,
        parent: "Name | None" = None,
        archived: bool | None = None,
        subagents: bool = True,
    ) -> SessionList:
        """List sessions, the most recently active first. Those of a `parent` are its forks and subagents."""
        which = SessionFilter(
            self.scope,
            project=project,
            source=self._source_named(source),
            parent=None if parent is None else _id(parent),
            archived=archived,
            subagent=None if subagents else False,
        )
        return self._read(
            lambda index: SessionList(
                index.totals(which).sessions, index.sessions(which, "recent", offset, limit)
            )
        )

    def totals(self) -> Totals:
        """Count sessions and segments, quickly."""
        return self._read(lambda index: index.totals(SessionFilter(self.scope)))

    def overview(self) -> "Overview":
        """Describe what the index holds, without visiting each segment."""
        from akasha_session.reading.stats import Overview

        figures = self._read(lambda index: index.overview(SessionFilter(self.scope)))
        return Overview(**figures, store_bytes=self._store.size())

    def stats(self) -> "Stats":
        """Give the overview, and count segments by kind."""
        from akasha_session.reading.stats import read_stats

        return self._read(partial(read_stats, which=SessionFilter(self.scope), overview=self.overview()))

    def activity(
        self, *, since: Moment | None = None, project: str | None = None, source: str | None = None
    ) -> "list[Activity]":
        """Count turns and tokens by day, project and source, the earliest day first."""
        from akasha_session.reading.stats import read_activity

        since_ms = 0 if since is None else parse_period(since, name="since").first_ms
        which = SessionFilter(self.scope, project=project, source=self._source_named(source))
        return self._read(partial(read_activity, which=which, since_ms=since_ms))

    def check(self, session: "Name | None" = None, *, seconds: float | None = None) -> "CheckReport":
        """Check one log, or with None all of them, and the index against them. Stop after about `seconds`."""
        from akasha_session.reading.check import Checker

        only = None if session is None else self.session(session)
        return self._read(lambda index: Checker(index, self._indexer, self.scope).run(only, seconds))

    # One session, from the index

    def session(self, session: "Name | None" = None) -> Session:
        """Look up a session."""
        return self._read_session(session, lambda index, found: found)

    def find(self, session: Name) -> Session | None:
        """Look up a session by its whole id; None unless exactly one has it."""
        found = self._read(
            lambda index: index.sessions(SessionFilter(self.scope, name_of("session", session)))
        )
        return found[0] if len(found) == 1 else None

    def segments(
        self,
        session: "Name | None" = None,
        *,
        turns: tuple[int, int] | None = None,
        node: str | None = None,
        kind: str | Iterable[str] | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[Segment]:
        """Give a session's segments in order: all, or those of some turns (both included) or a tree node."""
        from akasha_session.reading.outline import Arcs

        if turns and not 0 <= turns[0] <= turns[1]:
            raise InvalidInput(f"turns {turns[0]}-{turns[1]} is no range: give the earlier turn first")

        def run(index: Reader, found: Session) -> list[Segment]:
            by_turn = index.ordinals_of_turns(found.key, *turns) if turns else range(END)
            by_node = Arcs(index, found).ordinals(node) if node else range(END)
            both = range(max(by_turn.start, by_node.start), min(by_turn.stop, by_node.stop))
            return list(
                index.segments(
                    found.key, both, kinds_of(kind), turns=turns or (-END, END), offset=offset, limit=limit
                )
            )

        return self._read_session(session, run)

    def turns(
        self,
        session: "Name | None" = None,
        *,
        start: int | None = None,
        limit: int | None = None,
        back: bool = False,
    ) -> list[Turn]:
        """List a session's turns from the number `start` on, or with `back` from there down."""
        return self._read_session(
            session, lambda index, found: index.turns(found.key, start, limit, back=back)
        )

    def read(
        self,
        session: Name,
        seq: int,
        *,
        budget: int = 8000,
        context: int = 2,
        offset: int = 0,
        find: str | None = None,
        reasoning: bool = False,
    ) -> "Passage":
        """Give the segment at `seq` and `context` segments on each side, in `budget` characters.

        One that is too long for that is read from `offset`, or from just before the text `find`.
        """
        from akasha_session.reading.passage import read_passage

        passage = partial(read_passage, seq=seq, budget=budget, context=context, reasoning=reasoning)
        return self._read_session(session, partial(passage, offset=offset, find=find))

    def tree(
        self,
        session: "Name | None" = None,
        node: str | None = None,
        *,
        depth: int = 1,
        offset: int = 0,
        limit: int | None = None,
    ) -> "Tree":
        """Outline `depth` levels of a session's arc tree, from a node or from a page of the top level."""
        from akasha_session.reading.outline import Arcs

        return self._read_session(
            session,
            lambda index, found: Arcs(index, found).tree(node, depth=depth, offset=offset, limit=limit),
        )

    def surface(self, session: "Name | None" = None) -> "Surface":
        """List the rows that the model sees now, and those folded away."""
        from akasha_session.reading.surface import read_surface

        return self._read_session(session, read_surface)

    def recall(self, session: "Name | None" = None) -> "Recall":
        """Account for the tokens that each replacement saved or added."""
        from akasha_session.reading.surface import account

        return self._read_session(session, account)

    # One session, from its log

    def events(self, session: "Name | None" = None) -> "Iterator[Event]":
        """Yield a session's events in order, redacted, and with injected blocks cut out of its prompts."""
        return self._events(self.session(session))

    def derive_messages(self, session: "Name | None" = None) -> "list[Message]":
        """Give the model's history as it is now."""
        from akasha_session.reading.transcript import derive_messages

        return derive_messages(self._events(self.session(session), cut_blocks=False))

    def transcript(self, session: "Name | None" = None) -> "list[Message]":
        """Give every message that was ever appended."""
        from akasha_session.reading.transcript import transcript

        return transcript(self._events(self.session(session), cut_blocks=False))

    def scan(
        self,
        session: Name,
        *,
        loops: bool = True,
        sensitivity: "Sensitivity | None" = None,
        limits: "Limits | None" = None,
    ) -> "SessionHealth":
        """Give a session's density by turn, compactions and loops. Only `loops` needs its whole log read.

        Unless given, the limits and sensitivity are those that the live watch last ran with.
        """
        from akasha_session.reading import scan

        found, chosen = self.session(session), limits or self._limits()
        known = self._read(lambda index: scan.from_index(found, index.turns(found.key), chosen))
        return (
            scan.with_loops(known, self._events(found), sensitivity or chosen.sensitivity) if loops else known
        )

    def _find_limits(self) -> "Limits":
        from akasha_session.reading.scan import Limits

        return Limits.last_in_force(self.data_dir)

    def briefing(
        self,
        session: "Name | None" = None,
        budget: int = 2000,
        *,
        language: "Language | None" = None,
        summary: bool = True,
    ) -> str:
        """Say in `budget` characters what a model needs to go on with a session.

        What the session's last summary says is left out, unless the model will not have that `summary`.
        """
        from akasha_session.work.briefing import briefing

        require_counts(1, budget=budget)
        if log := session is not None and self._locate(session):
            name, scope = log.header.id, log.scope
        else:
            name, scope = (found := self.session(session)).id, found.scope
        past = self.scoped(scope).past()
        if not (work := past.work(name)):
            raise NotFound(f"no session has the id {name!r}")
        rules = past.rules_for(work, alone=scope == DEFAULT_SCOPE)
        return briefing(work.state, rules, budget, language, work.state.summary if summary else "")

    def tail(
        self,
        session: Name,
        *,
        turns: int = 4,
        max_bytes: int = 2 << 20,
        budget_ms: float = 3000,
        chars: int | None = None,
    ) -> "Tail":
        """Give a session's last turns as Markdown, reading its log from the end and within two budgets.

        To stay within `chars`, the oldest steps are left out first, and the requests last.
        """
        from akasha_session.work.tail import NOT_FOUND, Limits, Tail, tail

        if not (log := self._locate(session)):
            return Tail(ok=False, reason=NOT_FOUND, session_id=_id(session))

        def prompts_of(turn: int) -> list[Segment]:
            with suppress(NotFound, StoreError):
                if self._store.exists():
                    return self.scoped(log.scope).segments(log.header.id, turns=(turn, turn), kind="intent")
            return []

        return tail(log, self._indexer.redactor(log), Limits(turns, max_bytes, budget_ms, chars), prompts_of)

    def facts(self, session: Name, *, workspace: Path | str | None = None) -> "Facts":
        """Gather what is known of a session, from its log and from the notes in its `workspace`."""
        from akasha_session.work.facts import gather_facts

        log = self._locate(session)
        redactor = self._indexer.redactor(log)
        return gather_facts(
            _id(session), log, redactor, workspace=workspace, dsh_home=self._options["dsh_home"]
        )

    def handoff(
        self,
        session: Name,
        *,
        workspace: Path | str | None = None,
        language: "Language | None" = None,
        mainline: str | None = None,
        chain_id: str | None = None,
    ) -> "Sheet":
        """Write a sheet for whoever goes on with a session. No model is called."""
        from akasha_session.work.sheet import make_sheet

        return make_sheet(
            self.facts(session, workspace=workspace), language=language, mainline=mainline, chain_id=chain_id
        )

    def _events(self, session: Session, *, cut_blocks: bool = True) -> "Iterator[Event]":
        log = self._indexer.as_remembered(self._homes.log_of(session))
        return map(self._indexer.redactor(log, cut_blocks=cut_blocks).event, log.events())

    def _locate(self, session: Name) -> SessionLog | None:
        """Find a session's log, whether or not the index has it yet, and write nothing."""
        name = _id(session)
        logs = self._homes.find(name, self.scope)
        if not logs and self._store.exists():
            with suppress(NotFound, StoreError):
                log = self._homes.log_of(found := self.session(name))
                return self._indexer.as_remembered(log._replace(header=log.header._replace(id=found.id)))
        logs = logs or self._homes.beginning_with(name, self.scope)
        wanted = {
            (log.scope, log.header.id): log for log in reversed(logs) if not self._indexer.is_unwanted(log)
        }
        if len(wanted) > 1:
            raise ambiguous(name, sorted(wanted))
        return next(map(self._indexer.as_remembered, wanted.values()), None)

    def _erase(self, targets: "list[Target]") -> "Forgotten | None":
        from akasha_session.index.forgetting import Erasure

        return Erasure(self._indexer, self.data_dir).run(targets)

    def _drop(self, which: SessionFilter, *, erase_copies: bool = False) -> list[Session]:
        with self._store.write() as index:
            sessions = index.sessions(which)
            for session in sessions if erase_copies else ():
                self._homes.copies_of(session.root).erase(session.id)
            index.drop([session.key for session in sessions])
        return sessions

    def _resolve(self, index: Reader, session: "Name | None") -> Session:
        if session is None:
            if not (found := index.sessions(SessionFilter(self.scope), "latest", limit=1)):
                raise NotFound("there are no sessions yet")
            return found[0]
        name = _id(session)
        found = index.sessions(SessionFilter(self.scope, name)) or index.sessions(
            SessionFilter(self.scope, prefix=name)
        )
        if not found:
            raise NotFound(f"no session has an id that begins with {name!r}")
        if len(found) > 1:
            raise ambiguous(name, [(each.scope, each.id) for each in found])
        return found[0]

    def _read_session(self, session: "Name | None", query: Callable[[Reader, Session], T]) -> T:
        return self._read(lambda index: query(index, self._resolve(index, session)))

    def _source_named(self, source: str | None) -> str | None:
        """Check a filter's source. The index may hold sessions of one whose plugin is not loaded here."""
        if not (name := (source or "").strip().lower()):
            return None
        known = [*self._extensions.source_names(), self._homes.journal.source.name]
        if name not in known and not self._read(
            lambda index: index.sessions(SessionFilter(self.scope, source=name))
        ):
            raise InvalidInput(f"there is no source {source!r}: choose from {', '.join(known)}")
        return name

    def _read(self, query: Callable[[Reader], T]) -> T:
        try:
            with self._store.read() as index:
                return query(index)
        except StoreReset:
            if not self._mends:
                raise
            self.index(vectors=False)
            with self._store.read() as index:
                return query(index)


def _asker(session: "Name | None") -> str | None:
    return None if session is None else name_of("asker", session)


def _id(session: Name) -> str:
    if not (name := name_of("session", session)):
        raise InvalidInput("the session id is empty")
    return name
