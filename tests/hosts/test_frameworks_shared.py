"""Properties of what the adapters share."""

from hypothesis import given
from hypothesis import strategies as st

from akasha_session.hosts.bar_trail import BarTrail, Landmark
from akasha_session.hosts.identity import identify

names = st.lists(st.sampled_from(["~", "session:", "scope:", "default", "dsh:", "a"]), max_size=3).map(
    "".join
)
steps = st.lists(
    st.tuples(st.sampled_from([("reply", "user"), ("call", "result")]), st.sampled_from(["bar A", "bar B"])),
    max_size=15,
)


def weave(trail, history, bar):
    return trail.weave(history, bar, lambda message: Landmark(message, message == "user"), str)


@given(names, names, names)
def test_only_the_same_name_gives_the_same_scope(one, other, session):
    scope = identify(session, one).scope

    assert scope != "default" and not scope.startswith("dsh:")
    assert scope != identify(other).scope or (not one and session == other)
    assert not one or (scope == identify(session, other).scope) == (one == other)


@given(steps)
def test_each_request_begins_with_the_one_before(steps):
    trail, history, sent = BarTrail(), [], []
    for messages, bar in steps:
        history += messages
        request = weave(trail, history, bar)

        assert request[: len(sent)] == sent
        assert [message for message in request if message.startswith("bar")][-1] == bar
        assert [message for message in request if not message.startswith("bar")] == history
        sent = request


@given(steps, st.integers(0, 3))
def test_no_bar_parts_a_call_from_its_result_when_history_is_trimmed(steps, window):
    trail, history = BarTrail(), []
    for number, (messages, bar) in enumerate(steps):
        history = [*history[number % 2 + window :], *messages]
        request = weave(trail, history, bar)

        assert "call bar" not in " ".join(request)
        assert [message for message in request if message.startswith("bar")][-1] == bar
