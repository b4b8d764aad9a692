"""The built package works outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.logbook import Logbook
from support.processes import require, run_python
from support.stores import indexed

CHECKOUT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", CHECKOUT)
    [built] = (tmp_path / "dist").glob("*-py3-none-any.whl")
    return built


def git_url(tmp_path):
    """A repository of the files as they are now, committed or not."""
    require("git")
    source = tmp_path / "source"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*venv*", "tests"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(tmp_path, package):
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, package(tmp_path))
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "import akasha_hookspecs as a, akasha_session as b; print(a.__file__); print(b.__file__)"
    assert all(
        Path(path).is_relative_to(site) for path in run(sys.executable, "-c", where, **elsewhere).splitlines()
    )
    assert "caught mid-stream" in run(sys.executable, "-m", "akasha_session", "demo", **elsewhere)
    source = CHECKOUT / "akasha_session"
    files = [path for path in source.rglob("*.*") if path.suffix != ".pyc"]
    assert [path for path in files if not (site / path.relative_to(CHECKOUT)).exists()] == []


def test_the_source_package_leaves_out_stray_files(tmp_path):
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, tmp_path)
    (tmp_path / "private-notes.txt").write_text("Not for release.")
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", tmp_path)
    with tarfile.open(next((tmp_path / "dist").iterdir())) as built:
        assert {Path(name).name for name in built.getnames()} == {"pyproject.toml", "README.md", "PKG-INFO"}


def test_importing_the_package_loads_no_command_server_or_host():
    loaded = run_python("import sys; from akasha_session import *; print(*sys.modules)").split()
    heavy = {"click", "rich", "mcp", "starlette", "uvicorn", "pydantic", "langchain", "agents", "pytest"}
    assert heavy.isdisjoint(loaded)


def test_a_search_of_an_unchanged_home_loads_nothing_that_indexing_needs(home, data_dir):
    Logbook(home).exchange("anything")
    indexed(data_dir, home)
    script = """
        import sys
        from akasha_session.cli import main
        main(["search", "anything", *sys.argv[1:]], standalone_mode=False)
        print(*sys.modules)
    """
    loaded = run_python(script, "--json", "--data-dir", data_dir, "--home", home).split()
    assert {"rich", "msgspec", "pluggy", "akasha_session.redaction"}.isdisjoint(loaded)


def test_the_hook_contract_stands_alone():
    loaded = run_python("import sys, akasha_hookspecs; print(*sys.modules)").split()
    assert {"akasha_session", "blinker", "msgspec"}.isdisjoint(loaded)
