"""Test a plugin or an integration with no real host, model or clock."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from akasha_session.testing.stub_host import FakeClock, StubHost

__all__ = ["FakeClock", "StubHost"]


def __getattr__(name: str) -> object:
    # Pytest imports this package at every start, for the fixture, and should not pay for the rest.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from akasha_session.testing import stub_host

    return getattr(stub_host, name)
