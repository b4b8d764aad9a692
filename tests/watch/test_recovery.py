import pytest

from akasha_hookspecs import AssistantMessage, SessionStart, ToolCall, ToolResult
from akasha_session.testing import StubHost

LOOP = "Let me check the file once more again. " * 60
RED = ("bash", {"command": "pytest -q"}, "No module named pytest", True)


@pytest.fixture
def host():
    with StubHost(on_loop="recover") as host:
        yield host
    assert not host.observed("plugin-error")


def actions(host):
    return [observation["action"] for observation in host.observed("loop-recovery")]


def notices(host):
    return [reminder for reminder in host.reminders if "no progress" in reminder]


def batch(host, calls, run=""):
    """Play one reply whose calls run together, and give the refusals and cancels."""
    hook, who, answers = host.akasha.hook, {"session": "stub", "run": run}, []
    hook.akasha_assistant_message(event=AssistantMessage(**who))
    for number, (arguments, *_) in enumerate(calls):
        call = ToolCall(**who, call_id=str(number), name="get", arguments=arguments)
        answers += hook.akasha_tool_call(event=call)
    for number, (_, text, media) in enumerate(calls):
        result = ToolResult(**who, call_id=str(number), text=text, is_error=not media, media=media)
        answers += hook.akasha_tool_result(event=result)
    return answers


def test_a_looping_reply_is_dropped_and_asked_for_again(host):
    assert host.turn("go", LOOP, retries=["The answer is 42."]) == "The answer is 42."
    assert (len(host.notes), host.stops, actions(host)) == (1, [], ["retry"])
    assert "file" not in host.notes[0] and "repeating" not in host.context()
    host.idle()
    assert host.akasha.memory.search("answer").hits and not host.akasha.memory.search("check").hits


def test_the_run_stops_after_two_retries_that_loop_too(host):
    assert len(host.turn("go", reasoning=LOOP)) == 0
    assert actions(host) == ["retry", "retry", "stop"] and "two tries" in host.stops[0]
    assert host.turn("again", LOOP, retries=[LOOP, "Fine."]) == "Fine."


def test_a_repeated_call_is_explained_then_refused_then_stopped(host):
    assert host.turn("go", "never said", tools=[RED] * 20) == ""
    (notice,) = notices(host)
    assert "pytest -q" in notice and "No module named pytest" in notice and "5 tool calls" in notice
    assert actions(host) == ["notice", "refuse", "stop"] and "tool calls" in host.stops[0]
    assert all("No module named pytest" in refusal for refusal in host.refusals)


def test_a_call_may_be_made_again_after_a_change_of_approach(host):
    install = ("bash", {"command": "pip install pytest"}, "Installed pytest 8")
    green = ("bash", {"command": "pytest -q"}, "3 passed")
    assert host.turn("go", "Done.", tools=[*[RED] * 6, install, green]) == "Done."
    assert actions(host) == ["notice", "refuse"]


def test_loops_that_the_model_gets_out_of_do_not_add_up(host):
    tools = []
    for n in range(4):
        tools += [("bash", {"command": f"make part{n}"}, f"no rule for part{n}", True)] * 6
        tools += [("read", {"path": f"{n}/{m}"}, f"text {n} {m}") for m in range(6)]
    assert host.turn("go", "Done.", tools=tools) == "Done."
    assert actions(host) == ["notice", "refuse"] * 4


def test_variants_that_go_on_failing_alike_are_refused_too(host):
    guesses = [("edit", {"old": f"guess {n}"}, "The text is not in the file", True) for n in range(40)]
    assert host.turn("go", "never said", tools=guesses) == ""
    assert actions(host) == ["notice", "refuse", "stop"]


def test_the_notice_holds_no_secret_and_is_short(host):
    secret = "ghp_" + "a1B2" * 9
    leaky = ("bash", {"command": f"curl -H 'x: {secret}' 😀"}, f"{'noise ' * 900}bad {secret}", True)
    host.turn("go", tools=[leaky] * 6)
    for text in *notices(host), *host.refusals:
        assert "a1B2" not in text and "bad" in text and len(text.encode()) < 700


def test_a_batch_is_one_attempt_and_is_refused_as_one(host):
    calls = [(f'{{"part": {n}}}', "Lookup failed", "") for n in range(12)]
    answers = [batch(host, calls) for _ in range(3)]
    assert answers == [[], [], []] and actions(host) == []
    while not (answer := batch(host, calls)):
        pass
    assert len(answer) == 12 and actions(host) == ["notice", "refuse"]


def test_pictures_that_differ_are_progress(host):
    for n in range(20):
        batch(host, [("{}", "Screenshot attached.", f"digest {n}")])
    assert actions(host) == []
    for _ in range(5):
        batch(host, [("{}", "Screenshot attached.", "the same")])
    assert actions(host) == ["notice"]


def test_overlapping_runs_are_watched_and_told_apart(host):
    for n in range(5):
        batch(host, [("{}", "Lookup failed", "")], run="stuck")
        batch(host, [(f'{{"page": {n}}}', f"rows {n}", "x")], run="busy")
    assert "no progress" not in host.akasha.reminder("stub", run="busy")
    assert "no progress" in host.akasha.reminder("stub", run="stuck")
    assert "no progress" not in host.akasha.reminder("stub", run="stuck")


PLAN = "I have read the plan, and will now go on to compare the two schemas."


@pytest.mark.parametrize(
    "reply",
    [lambda n: PLAN, lambda n: "Waiting.", lambda n: f"Round {n}: {PLAN}", lambda n: PLAN[n % 2 * 26 :]],
)
def test_turns_that_nobody_started_are_told_twice_and_then_stopped(host, reply):
    host.turn("Migrate it.", reply(0))
    for n in range(1, 11):
        if not host.stops:
            host.turn("", reply(n))
    assert actions(host) == ["notice", "notice", "stop"] and "same reply" in host.stops[0]
    assert sum("nothing new" in reminder for reminder in host.reminders) == 2
    assert len(host.observed("loop-watch")) == 1
    assert host.turn("Try again.", PLAN) == PLAN


def test_the_same_reply_is_no_loop_if_a_person_asked_or_work_was_done(host):
    for _ in range(12):
        host.turn("Again.", PLAN, tools=[RED])
    for n in range(12):
        host.turn("", PLAN, tools=[("read", {"path": f"{n}.sql"}, f"table {n}")])
    assert not host.observed("loop-watch")


def test_a_tool_loop_is_followed_across_turns_that_nobody_started(host):
    for word in ["one", "two", "three", "four", "five", "six"]:
        host.turn("", f"That was try {word}.", tools=[RED])
    assert actions(host) == ["notice", "refuse"]


def test_cancel_stops_the_next_idle_turn():
    with StubHost(on_loop="cancel") as host:
        replies = [host.turn("", PLAN) for _ in range(7)]
    assert [reply == PLAN for reply in replies] == [True] * 5 + [False, True]


@pytest.mark.parametrize(
    ("first", "second", "is_shared"), [("ann", "ann", True), ("ann", "bob", False), ("", "", False)]
)
def test_the_notice_names_a_fix_that_this_scope_knows(host, first, second, is_shared):
    for session, scope in ("earlier", first), ("stuck", second):
        host.akasha.hook.akasha_session_start(
            event=SessionStart(session=session, scope=scope, cwd="/srv/shop")
        )
    failing = ("bash", {"command": "pytest tests/test_tides.py"}, "bash: pytest: command not found", True)
    working = ("bash", {"command": "bin/test tests/test_tides.py"}, "3 passed")
    host.turn("Test it.", "Done.", session="earlier", scope=first, tools=[failing, working])
    host.tick(60)
    host.turn("Go on.", "No luck.", session="stuck", scope=second, tools=[failing] * 5)
    assert ("bin/test" in notices(host)[0].partition("no progress")[2]) == is_shared


def test_a_prompt_that_another_process_heard_starts_the_count_afresh(tmp_path):
    with StubHost(tmp_path, on_loop="cancel") as one, StubHost(tmp_path, on_loop="cancel") as other:
        for _ in range(8):
            other.turn("Again.", PLAN)
            assert one.turn("", PLAN) == PLAN
