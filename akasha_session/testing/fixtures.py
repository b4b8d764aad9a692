"""The pytest plugin, which installing the package registers."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from akasha_session.testing.stub_host import StubHost


@pytest.fixture
def stub_host(tmp_path: Path) -> Iterator["StubHost"]:
    """A `StubHost` with default settings, in the test's own folder."""
    from akasha_session.testing.stub_host import StubHost

    with StubHost(tmp_path / "akasha") as host:
        yield host
