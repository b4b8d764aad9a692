"""Linked homes, logs that their host deletes, and projects."""

import json
import shutil
import subprocess
import unicodedata
from pathlib import Path

import pytest
from click.testing import CliRunner

from akasha_hookspecs import Header, Log, Reading, Source, history, hookimpl
from akasha_session import Akasha, InvalidInput, Memory, NotFound
from akasha_session.cli import main
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.stores import files_holding, found

TOKEN = "ghp_" + "a1B2" * 9


class Notes(Source):
    """A host that keeps a text file for each session, and deletes old ones."""

    name = "notes"
    expires = True

    def logs(self):
        return map(Log.of, self.folder.glob("*.txt"))

    def header(self, log):
        return Header(Path(log.path).stem, cwd="/srv/notes")

    def read(self, log, header, bookmark=b""):
        lines = enumerate(Path(log.path).read_text().splitlines())
        return Reading(e for n, line in lines for e in (history.TurnBegan(n, 1), history.Prompt(n, 1, line)))


class NotesPlugin:
    @hookimpl
    def akasha_source(self):
        return Notes


@pytest.fixture
def notes(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "n1.txt").write_text(f"heron {TOKEN}\nwalrus\n")
    return folder


@pytest.fixture
def memory(data_dir, home):
    with Memory(data_dir, home, plugins=[NotesPlugin]) as memory:
        yield memory


def test_a_home_is_read_once_linked_and_then_by_everyone_but_an_app(memory, notes, data_dir, home):
    Logbook(home).exchange("heron in DSH")
    assert found(data_dir, "heron", home, plugins=[NotesPlugin]) == ["s1"]
    memory.link("notes", notes)
    with Akasha(data_dir, home, plugins=[NotesPlugin], index_mode="inline") as dsh:
        assert {hit.source for hit in dsh.memory_for().search("heron").hits} == {"dsh", "notes"}
    with Akasha(data_dir, linked=True, journal=False, plugins=[NotesPlugin], index_mode="inline") as other:
        assert len(other.memory_for().search("heron").hits) == 2
    with StubHost(data_dir) as app:
        assert app.akasha.memory_for().search("heron").hits == []
    assert [session.id for session in memory.sessions(source="notes").rows] == ["n1"]
    assert "## Turn 2" in memory.tail("n1").text
    memory.unlink("notes")
    assert found(data_dir, "heron", home, plugins=[NotesPlugin]) == ["s1"]


def test_one_folder_of_a_source_can_be_unlinked_even_when_it_is_gone(memory, notes, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "n2.txt").write_text("ibis\n")
    for folder in notes, other:
        memory.link("notes", folder)
    memory.index()
    shutil.rmtree(other)
    with pytest.raises(NotFound, match="no home of 'notes' is linked at"):
        memory.unlink("notes", tmp_path)
    assert len(memory.unlink("Notes", f"{other}/")) == 1
    memory.index()
    assert [session.id for session in memory.sessions().rows] == ["n1"]


def test_a_project_is_included_in_any_spelling_that_would_exclude_it(memory):
    for name in "Café", "café", "/srv/private":
        memory.exclude(name)
    with pytest.raises(NotFound, match="not among the excluded projects: Café, café, /srv/private"):
        memory.include("private")
    for name in unicodedata.normalize("NFD", "CAFÉ"), "/srv/Private/":
        memory.include(name)
    assert memory.links().excluded == []


def test_what_cannot_be_linked_is_named(memory, tmp_path, data_dir, notes):
    with pytest.raises(InvalidInput, match=r"no source 'cursor': choose from .*codex.*notes"):
        memory.link("cursor")
    with pytest.raises(InvalidInput, match="no such folder"):
        memory.link("codex", tmp_path / "absent")
    memory.link("notes", notes)
    with Memory(data_dir) as without_the_plugin:
        assert "no source 'notes'" in without_the_plugin.index().errors[0]


@pytest.mark.parametrize("loss", ["log", "log and index", "folder and index"])
def test_a_session_outlives_a_log_that_its_host_deleted(memory, notes, data_dir, loss):
    memory.link("notes", notes)
    memory.index()
    before = memory.segments("n1"), memory.transcript("n1")
    shutil.rmtree(notes) if "folder" in loss else (notes / "n1.txt").unlink()
    memory.close()
    for path in data_dir.glob("index.db*") if "index" in loss else ():
        path.unlink()
    memory.index()
    assert (memory.segments("n1"), memory.transcript("n1")) == before
    assert "walrus" in memory.tail("n1").text and memory.check().ok and memory.index().indexed == 0
    assert files_holding(data_dir, TOKEN) == []
    memory.forget("n1")
    assert (files_holding(data_dir, "walrus"), memory.index().indexed) == ([], 0)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_project_takes_in_its_subfolders_and_worktrees_in_any_spelling(tmp_path, home, search):
    shop, tree = tmp_path / "Café", tmp_path / "elsewhere" / "fix"
    (shop / "src").mkdir(parents=True)
    git = ["git", "-C", shop, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for words in ["init", "-q"], ["commit", "-qm", "x", "--allow-empty"], ["worktree", "add", "-q", tree]:
        subprocess.run([*git, *words], check=True)
    for session, cwd in ("top", shop), ("sub", shop / "src"), ("tree", tree), ("not", f"{shop}teria"):
        Logbook(tmp_path, session, cwd=str(cwd)).exchange(f"ibis {session}")
    for name in "café", unicodedata.normalize("NFD", "CAFÉ"), str(shop), str(tree), f"{shop}/".lower():
        hits = search("ibis", project=name).hits
        assert {hit.session for hit in hits} == {"top", "sub", "tree"}, name
        assert len({hit.project for hit in hits}) == 1
    assert [hit.session for hit in search("ibis", project=str(shop / "src")).hits] == ["sub"]
    assert search("ibis", project="caf_").hits == search("ibis", project="%").hits == []


def test_a_visit_to_an_excluded_project_is_in_nothing_that_is_read_from_the_log(home, data_dir):
    visitor = Logbook(home, cwd="/srv/shop")
    for folder, prompt in ("/srv/payroll", "zebrafever"), ("/srv/shop", "heron"):
        visitor.event("working-directory/change", {"cwd": folder})
        visitor.exchange(prompt)
    with Memory(data_dir, home) as memory:
        memory.exclude("/srv/payroll")
        memory.index()
        for read in (
            memory.tail,
            memory.facts,
            memory.handoff,
            memory.transcript,
            lambda s: [*memory.export(s)],
        ):
            shown = repr(read("s1"))
            assert "heron" in shown and "zebrafever" not in shown and "payroll" not in shown


def test_a_plugins_rule_is_shown_nothing_of_a_visit_to_an_excluded_project(home, data_dir):
    shown = []

    class Rule:
        @hookimpl
        def akasha_redact(self, text):
            shown.append(text)

    with Memory(data_dir, home, plugins=[Rule]) as memory:
        memory.exclude("/srv/payroll")
        visitor = Logbook(home, cwd="/srv/shop")
        for folder, prompt in ("/srv/payroll", "zebrafever"), ("/srv/shop", "heron"):
            visitor.event("working-directory/change", {"cwd": folder})
            visitor.exchange(prompt)
        memory.index()
    assert "heron" in shown and "zebrafever" not in shown


def test_an_excluded_project_leaves_no_trace_until_it_is_included(home, data_dir):
    Logbook(home, "in", cwd="/srv/Private/app").exchange("zebrafever")
    visitor = Logbook(home, "visitor", cwd="/srv/shop")
    visitor.exchange("heron")
    visitor.event("working-directory/change", {"cwd": "/srv/private"})
    visitor.exchange("zebrafever")
    assert len(found(data_dir, "zebrafever", home)) == 2

    def run(*words):
        return CliRunner().invoke(main, [*words, "--home", str(home), "--data-dir", str(data_dir)]).stdout

    assert "2 sessions" in run("exclude", "/srv/private")
    with StubHost(data_dir) as host, host.akasha.session("app", cwd="/srv/private/x").turn("zebrafever"):
        pass
    assert (found(data_dir, "heron", home), files_holding(data_dir, "zebrafev")) == (["visitor"], [])
    assert json.loads(run("exclude", "--json"))["excluded"] == ["/srv/private"]
    run("include", "/srv/private")
    assert sorted(found(data_dir, "zebrafever", home)) == ["in", "visitor"]
