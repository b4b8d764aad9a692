import pytest

from support.postgres import Bouncer, program


@pytest.fixture(scope="session")
def bouncer(cluster):
    if not program("pgbouncer"):
        pytest.skip("PgBouncer is not installed")
    with Bouncer(cluster) as bouncer:
        yield bouncer


@pytest.fixture(params=["sqlite", "cluster", "bouncer"])
def store(request):
    """Each kind of store, as the setting names it."""
    return "sqlite" if request.param == "sqlite" else request.getfixturevalue(request.param).url()
