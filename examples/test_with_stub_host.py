"""Test with the stub host. Run: pytest examples/test_with_stub_host.py"""

from failure_streak import FailureStreak

from akasha_session.testing import StubHost


def test_three_failures_make_a_streak():
    with StubHost(plugins=[FailureStreak()]) as host:
        attempts = [("bash", {"command": command}, "not found", True) for command in ("make", "just", "task")]
        host.turn(user="Build it.", tools=attempts, text="I cannot find the build tool.")
    assert [seen["failures"] for seen in host.observed("failure-streak")] == [3]


def test_what_compaction_folded_can_be_found(stub_host):  # the fixture comes with the package
    stub_host.turn(user="Which port?", text="Use 8443, since the proxy holds 443.")
    stub_host.compact()
    assert "searchable" in stub_host.context()
    assert "8443" in stub_host.akasha.memory.search("proxy", folded=True).hits[0].snippet
