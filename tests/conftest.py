import os

import pytest
from hypothesis import HealthCheck, settings

from akasha_session import Memory

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the real ~/.akasha and the hosts' real folders."""
    folders = ("AKASHA_DIR", "AKASHA_STORE", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
    for name in [name for name in os.environ if name.startswith("DSH_") or name in folders]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    return home


@pytest.fixture
def home(tmp_path):
    """An empty DSH home."""
    (tmp_path / "home" / "sessions").mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def search(tmp_path, data_dir):
    """Search the logs written under `tmp_path`, catching up first."""
    with Memory(data_dir, tmp_path) as memory:

        def search(query, **options):
            memory.index()
            return memory.search(query, **options)

        yield search


@pytest.fixture
def machines(tmp_path, monkeypatch):
    """Two machines, each with a DSH home and a clone of the same empty repository."""
    from support.machines import two_machines

    return two_machines(tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def cluster():
    from support.postgres import Cluster, program

    if not program("initdb"):
        pytest.skip("PostgreSQL's server is not installed")
    with Cluster(fsync="off") as cluster:
        yield cluster


@pytest.fixture
def url(cluster):
    """A store in PostgreSQL that nobody has opened yet."""
    return cluster.url()
