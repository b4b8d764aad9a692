"""What release 0.1.0 stored, written by its own code out of git, opens whole."""

import importlib.util
import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import akasha_session
from akasha_session import Memory
from akasha_session.observation_log import read_observations
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.processes import python_command
from support.real_dsh import ScriptedModel, offline_dsh
from support.stores import files_holding, found

RELEASE = "9c7156c"
PASSWORD = "Zq8xW2vLp9Rt"
USE_THE_RELEASE = """
    import sys
    from akasha_session import Akasha, Memory
    from akasha_session.hosts.dsh import install
    from akasha_session.hosts.identity import identify
    from akasha_session.testing import StubHost

    data_dir, home = sys.argv[1:]
    with StubHost(data_dir) as host:
        host.turn("heron", "Noted.", tools=[("bash", {"command": "ls"}, "files")], scope="u")
        host.compact(scope="u")
        host.turn("again", "Let me check the totals once more to be sure. " * 60, scope="u")
        host.turn("ibis", scope=identify("stub", "~bob").scope)
    install(home, data_dir, settings={"language": "zh"})
    with Memory(data_dir, home, injected_blocks=["private"]) as memory:
        memory.forget("forgotten")
"""


@pytest.fixture
def stored(tmp_path, home, data_dir):
    """A data directory and a DSH home that the release has used, before an upgrade in place."""
    git = ["git", "-C", Path(__file__).parents[1], "archive", RELEASE, "akasha_session", "hookspecs"]
    if not shutil.which("git") or (archive := subprocess.run(git, capture_output=True)).returncode:
        pytest.skip("needs git, and this repository's history")
    site = tmp_path / "site"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(site, filter="data")
    Logbook(home, "kept").exchange(f"walrus <private>hidden</private> DB_PASSWORD_PROD={PASSWORD}")
    Logbook(home, "forgotten").exchange("zebrafever")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), str(site / "hookspecs")])}
    subprocess.run(python_command(USE_THE_RELEASE, data_dir, home), env=environment, cwd=site, check=True)
    shutil.rmtree(site / "akasha_session")
    shutil.copytree(Path(akasha_session.__file__).parent, site / "akasha_session")
    return SimpleNamespace(observations=list(read_observations(data_dir)))


def test_the_index_is_rebuilt_and_all_else_goes_on(stored, tmp_path, home, data_dir):
    assert files_holding(data_dir, PASSWORD)
    with Memory(data_dir, home) as memory:
        [hit] = memory.search("walrus").hits  # with no call of `index`
        assert "hidden" not in hit.snippet and memory.overview().schema_version == 2
        assert memory.scoped("u").search("heron", folded=True).hits
        assert memory.scoped("~bob").search("ibis").hits
    assert files_holding(data_dir, PASSWORD) == found(data_dir, "zebrafever", home) == []

    with StubHost(data_dir) as host:
        for scope, turns in ("u", 3), ("~bob", 2):
            host.turn("after the upgrade", scope=scope)
            assert host.akasha.memory_for(scope).session("stub").turn_count == turns
        assert host.akasha.memory.check().problems == []
    observations = list(read_observations(data_dir))
    assert observations[: len(stored.observations)] == stored.observations
    assert any(observation["kind"] == "loop-watch" for observation in stored.observations)

    with Memory(data_dir, home) as memory:
        memory.forget(scope="~bob")
    shutil.move(home, tmp_path / "moved")
    assert found(data_dir, "zebrafever", tmp_path / "moved") == files_holding(data_dir, "~bob") == []


def test_a_tail_can_be_the_first_thing_asked(stored, home, data_dir):
    with Memory(data_dir, home) as memory:
        tail = repr(memory.tail("kept"))
    assert "walrus" in tail and "hidden" not in tail


@pytest.mark.skipif(not importlib.util.find_spec("deepseek_harness"), reason="needs DeepSeek Harness")
@pytest.mark.skipif(sys.platform == "win32", reason="the host's tests have not been run there")
def test_a_dsh_install_works_with_no_new_install(stored, home):
    with ScriptedModel() as model, offline_dsh(home, model) as dsh:
        for _ in range(60):  # the sidecar starts, and rebuilds the index, while the host goes on
            dsh.run("Hello.", session_id="new")
            if "记忆" in model.requests[-1].text:
                break
    assert "记忆" in model.requests[-1].text and "mcp__akasha__search" in model.requests[-1].tools
