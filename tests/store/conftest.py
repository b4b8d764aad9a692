import pytest

from support.postgres import Bouncer, Cluster, program


@pytest.fixture(scope="session")
def cluster():
    if not program("initdb"):
        pytest.skip("PostgreSQL's server is not installed")
    with Cluster(fsync="off") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def bouncer(cluster):
    if not program("pgbouncer"):
        pytest.skip("PgBouncer is not installed")
    with Bouncer(cluster) as bouncer:
        yield bouncer


@pytest.fixture
def url(cluster):
    """A store in PostgreSQL that nobody has opened yet."""
    return cluster.url()


@pytest.fixture(params=["sqlite", "cluster", "bouncer"])
def store(request):
    """Each kind of store, as the setting names it."""
    return "sqlite" if request.param == "sqlite" else request.getfixturevalue(request.param).url()
