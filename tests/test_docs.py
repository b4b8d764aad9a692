"""The manual's examples run, its links lead somewhere, and its API reference is up to date."""

import os
import re
import runpy
import shlex
import time
import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

import attrs
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import akasha_hookspecs
import akasha_session
from akasha_session import Settings
from akasha_session.cli import COMMANDS, main
from akasha_session.testing import FakeClock, StubHost
from support.logbook import Logbook
from support.processes import run_python

CHECKOUT = Path(__file__).resolve().parents[1]
DOCS = CHECKOUT / "docs"
API = DOCS / "api.md"
PAGES = sorted([*CHECKOUT.glob("*.md"), *DOCS.glob("*.md")])
SESSION = "3f2a9c1e-77b0-4c55-9d0e-1b6f0c2d8a41"
#: Commands that do not return, or that need a repository, a server or a model. They are only parsed.
NOT_RUN = re.compile(r"^(serve|mcp|publish|land)\b|^install($| -)|--store|--embedder")


def named(path):
    return path.relative_to(CHECKOUT).as_posix()


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [target for child in inline if (target := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    """Name a page's headings as GitHub does."""
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    titles = (title for opening, title in pairs if opening.type == "heading_open")
    texts = ("".join(child.content for child in title.children) for title in titles)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in texts}


def resolves(page, link):
    address = urlsplit(link)
    target = (page.parent / unquote(address.path)).resolve() if address.path else page
    return target.exists() and (not address.fragment or unquote(address.fragment) in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_each_relative_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not urlsplit(link).scheme and not resolves(page, link)] == []


def test_the_api_reference_is_up_to_date():
    made = runpy.run_path(str(DOCS / "make_api.py"))["page"]()
    is_current = API.read_text(encoding="utf-8") == made
    assert is_current, "run: python docs/make_api.py"


def test_the_api_reference_has_every_exported_name():
    exported = {*akasha_session.__all__, *akasha_hookspecs.__all__} - {"history", "specs", "hookimpl"}
    assert {name for name in exported if name.lower() not in anchors(API)} == set()


def test_the_table_of_commands_has_them_all():
    listed = re.findall(r"^\| `([a-z-]+)", (DOCS / "commands.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(COMMANDS) <= set(listed)


def test_the_table_of_settings_has_them_all():
    table = (DOCS / "embedding.md").read_text(encoding="utf-8").partition("## Settings")[2]
    assert [name for name in attrs.fields_dict(Settings) if f"`{name}`" not in table] == []


def test_the_readmes_lead_to_every_page():
    for readme in CHECKOUT.glob("README*.md"):
        linked = {urlsplit(link).path for link in links(readme)}
        assert {named(page) for page in DOCS.glob("*.md")} - linked == set(), readme.name


def test_the_architecture_names_each_package_and_only_paths_that_exist():
    package = CHECKOUT / "akasha_session"
    spans = set(
        re.findall(r"`([\w./]+(?:/|\.py|\.sql|\.js))`", (DOCS / "architecture.md").read_text("utf-8"))
    )
    assert {f"{path.parent.name}/" for path in package.glob("*/__init__.py")} <= spans
    assert [span for span in spans if not (package / span).exists() and not (CHECKOUT / span).exists()] == []


def test_the_changelog_begins_with_this_version():
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert re.search(r"^## (.*)", (CHECKOUT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1] == version


@pytest.mark.parametrize(("readme", "language"), [("README.md", "en"), ("README.zh.md", "zh")])
def test_a_readme_quotes_the_demo_as_it_is(readme, language):
    printed = "".join(CliRunner().invoke(main, ["demo", "--language", language]).output.split())
    quotes = ["".join(token.content.split()) for token in tokens(CHECKOUT / readme) if token.info == "text"]
    assert quotes and [quote for quote in quotes if quote not in printed] == []


@pytest.fixture
def reader(private_home, monkeypatch):
    """Be someone who has used each host, and an app, and who has the history that the examples ask about."""
    for folder in (".claude/projects", ".codex/sessions"):
        (private_home / folder).mkdir(parents=True)
    log = Logbook(private_home / ".dsh", SESSION, cwd=str(private_home), time=int(time.time() - 3600) * 1000)
    log.exchange("Which time zone do we store?", "We chose UTC, because the servers span three zones.")
    with StubHost(private_home / ".akasha", clock=FakeClock(time.time())) as app:
        for scope in ("alice", "bob", "carol"):
            app.turn("Where is my parcel?", "In Leeds.", session=f"chat-{scope}", scope=scope)
    monkeypatch.chdir(private_home)


def examples():
    """Yield each block of Python, with the block of text that follows it at once: what it prints."""
    for page in PAGES:
        pairs = zip(tokens(page), [*tokens(page)[1:], None], strict=True)
        blocks = [pair for pair in pairs if pair[0].info == "python" and page != API]
        for number, (block, following) in enumerate(blocks, 1):
            printed = following.content if following and following.info == "text" else None
            yield pytest.param(block.content, printed, id=f"{named(page)}-{number}")


def with_our_services(code, request):
    """Point an example at the tests' own database and model."""
    if "postgresql://" in code or "AKASHA_STORE" in code:
        url = request.getfixturevalue("url")
        request.getfixturevalue("monkeypatch").setenv("AKASHA_STORE", url)
        code = re.sub(r'postgresql://[^"]*', url, code)
    if "embedder=" in code:
        model = os.environ.get("AKASHA_TEST_MODEL") or pytest.skip("needs a sentence model in ONNX form")
        code = re.sub(r'embedder="[^"]*"', lambda _: f"embedder={f'local:{model}'!r}", code)
    return code


@pytest.mark.parametrize(("code", "printed"), list(examples()))
def test_an_example_in_python_runs(reader, request, code, printed):
    for library in re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE):
        if not find_spec(library):
            pytest.skip(f"{library} is not installed")
    Path("example.py").write_text(with_our_services(code, request), encoding="utf-8")
    output = run_python("from support.manual import run; run('example.py')")
    assert printed is None or output.split() == printed.split()


def commands(page):
    """List the arguments of each of our commands in a page's blocks of shell."""
    shell = "".join(token.content for token in tokens(page) if token.info in ("sh", "console"))
    lines = re.findall(r"(?:^|^\$ |&& )(?:\S*/)?akasha-session (.*?)(?: &&.*| \|.*)?$", shell, re.MULTILINE)
    return [shlex.split(line.replace("SESSION", SESSION), comments=True) for line in lines]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=named)
def test_the_commands_of_a_page_run_in_order(reader, page):
    for arguments in commands(page):
        arguments, output = (arguments[:-2], arguments[-1]) if ">" in arguments else (arguments, os.devnull)
        if NOT_RUN.search(" ".join(arguments)):
            main.get_command(None, arguments[0]).make_context(arguments[0], arguments[1:])
            continue
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        # The doctor's verdict may be that a host has yet to be started.
        assert result.exit_code == 0 or arguments == ["doctor"], f"{shlex.join(arguments)}: {result.output}"
        Path(output).write_text(result.stdout, encoding="utf-8")
