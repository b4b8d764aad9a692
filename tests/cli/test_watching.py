"""The loop watch, density and the bar, as a host sees them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from akasha_hookspecs import AssistantMessage, StreamChunk, StreamStart, TurnEnd
from akasha_session.testing import StubHost
from support.prose import prose

LOOP = "Let me look at the file one more time. " * 40


def loops(host, *fields):
    return [tuple(seen.get(field) for field in fields) for seen in host.observed("loop-watch")]


def finish_turn(host, turn, *messages):
    for text in messages:
        host.akasha.hook.akasha_assistant_message(event=AssistantMessage(session="stub", text=text))
    host.akasha.hook.akasha_turn_end(event=TurnEnd(session="stub", turn=turn))


def test_by_default_a_loop_is_observed_and_nothing_more(stub_host):
    assert stub_host.turn("go", LOOP) == LOOP
    assert loops(stub_host, "phase", "stream", "turn", "step", "src", "repeat") == [
        ("stream", "text", 1, 1, None, None),
        ("turn", "text", 1, 1, "turn", True),
    ]
    hit = stub_host.observed("loop-watch")[0]["hit"]
    assert hit == {"type": "exact", "excerpt": LOOP[:60], "onset": 0, "period": 39}
    assert "repeating" not in stub_host.context()


def test_cancel_stops_a_stream_and_a_tool_cycle():
    with StubHost(on_loop="cancel") as host:
        assert len(host.turn("go", LOOP)) < len(LOOP) / 2
        assert host.turn("go", "done", tools=[("glob", {"pattern": "*.toml"}, "No files")] * 10) == ""
        assert host.turn("go", "fine") == "fine"
    assert ("tools", 2) in loops(host, "stream", "turn")


def test_a_notice_lasts_one_turn_and_quotes_nothing():
    with StubHost(on_loop="notice") as host:
        assert host.turn("go", LOOP) == LOOP
        assert "repeating" in host.context() and "file" not in host.context()
        host.turn("go on", "fine")
        assert "repeating" not in host.context()


def test_interleaved_streams_do_not_mix_and_report_once_a_turn(stub_host):
    hook, healthy = stub_host.akasha.hook, prose(len(LOOP))
    hook.akasha_stream_start(event=StreamStart(session="stub", turn=4, step=2))
    for start in range(0, len(LOOP), 5):
        for block, text in enumerate([LOOP, healthy, LOOP]):
            hook.akasha_stream_chunk(
                event=StreamChunk(session="stub", block=block, text=text[start : start + 5])
            )
    assert loops(stub_host, "turn", "step") == [(4, 2)]


def test_a_loop_is_caught_amid_hundreds_of_other_turns(stub_host):
    hook = stub_host.akasha.hook
    for number in range(8):
        hook.akasha_stream_chunk(event=StreamChunk(session="stub", text=prose(1500)))
        for other in range(40):
            hook.akasha_stream_start(event=StreamStart(session=f"other-{number}-{other}", turn=1))
    assert loops(stub_host, "session") == [("stub",)]


def test_the_turn_phase_finds_a_message_repeated_over_steps(stub_host):
    finish_turn(stub_host, 1, *[prose(700)] * 8)
    assert loops(stub_host, "phase", "repeat") == [("turn", False)]


def test_ctx_chars_count_from_the_last_successful_compaction(stub_host):
    stub_host.turn("go", LOOP)
    stub_host.compact(error="failed")
    stub_host.turn("go", LOOP)
    stub_host.compact()
    stub_host.turn("go", LOOP)
    assert [chars for phase, chars in loops(stub_host, "phase", "ctxChars") if phase == "turn"] == [
        1560,
        3120,
        1560,
    ]


def test_probes_name_the_first_eight_types(stub_host):
    for number in [0, 0, *range(20)]:
        stub_host.akasha.hook.akasha_stream_chunk(event=StreamChunk(session="stub", type=f"type-{number}"))
    assert [seen["type"] for seen in stub_host.observed("loop-watch-probe")] == [
        f"type-{n}" for n in range(8)
    ]


@pytest.mark.parametrize(
    ("bold", "chars", "rate", "tag"),
    [
        (149, 9934, 15.0, "green"),
        (150, 10_000, 15.0, "yellow"),
        (400, 10_000, 40.0, "orange"),
        (1199, 10_000, 119.9, "orange"),
        (1200, 10_000, 120.0, "red"),
    ],
)
def test_tiers_go_by_the_unrounded_rate(stub_host, bold, chars, rate, tag):
    finish_turn(stub_host, 1, prose(chars, bold=bold))
    assert {"rate": rate, "tag": tag, "bold": bold}.items() <= stub_host.observed("density")[0].items()


def test_density_covers_all_messages_of_the_last_ten_non_empty_turns(stub_host):
    stub_host.turn("go", "***a", reasoning="****")
    finish_turn(stub_host, 2)
    for turn in range(3, 13):
        finish_turn(stub_host, turn, "ab", "cd")
    figures = [(seen["chars"], seen["bold"], seen["rounds"]) for seen in stub_host.observed("density")]
    assert (figures[0], figures[-2], figures[-1], len(figures)) == ((8, 3, 1), (44, 3, 10), (40, 0, 10), 11)


def test_each_part_of_the_bar_shows_when_it_has_data(stub_host):
    assert stub_host.context() == ""
    stub_host.turn("go", prose(1999, bold=40))
    assert stub_host.context().endswith("1+ sessions.") and "density" not in stub_host.context()
    stub_host.turn("go", ".")
    assert "20.0/1k at turn 2" in stub_host.context() and "less formatting" in stub_host.context()
    stub_host.compact()
    assert "folded" in stub_host.context()
    assert "folded" not in stub_host.context("another") and "segments" in stub_host.context("another")


def test_totals_are_held_until_they_double_or_become_untrue(stub_host):
    bars = []
    for number in range(20):
        stub_host.turn(f"question {number}")
        stub_host.idle()
        bars.append(stub_host.context())
    assert [bar.split()[2] for bar in dict.fromkeys(bars)] == ["1+", "2+", "4+", "8+", "16+"]
    stub_host.akasha.memory.forget("stub")
    stub_host.tick(240)
    assert stub_host.context() == ""


@pytest.mark.parametrize(("exact", "changes"), [(False, 3), (True, 7)])
def test_a_rate_at_the_edge_of_a_tier_does_not_make_the_bar_flap(exact, changes):
    with StubHost(density_turns=1, exact_bar=exact, journal=False) as host:
        bars = []
        for turn, bold in enumerate([29, 31, 29, 31, 28, 31, 10], 1):
            finish_turn(host, turn, prose(2000, bold=bold))
            bars.append(host.context())
    assert len(set(bars)) == changes
    assert "green (" in bars[-1]


@settings(max_examples=15)
@given(language=st.sampled_from(["en", "zh"]), turn=st.integers(1, 10**7), bold=st.integers(0, 1500))
def test_the_fullest_bar_is_short_and_holds_no_bold_mark(language, turn, bold):
    with StubHost(language=language, on_loop="notice", search_tool="t" * 64) as host:
        host.turn("go", LOOP)
        finish_turn(host, turn, "**" * bold + prose(2000))
        signals = host.akasha.signals
        signals.emit("session-index", sessions=99_999, segments=99_999_999)
        signals.emit("session-compact", "stub", indexed=False)
        bar = host.context()
    assert len(bar) < 400 and "**" not in bar and "t" * 64 in bar
    assert ("记忆" in bar) == (language == "zh")


def test_the_bar_names_the_command_only_for_a_host_that_asks():
    with StubHost(search_command=True) as host:
        host.turn("hello")
        assert host.context().endswith('sessions; run akasha-session search "words".')


def test_the_bar_follows_the_search_tool_of_each_request(stub_host):
    stub_host.turn("hello")
    assert "search with recall" in stub_host.akasha.prompt_context("stub", search_tool="recall")
    assert stub_host.akasha.prompt_context("stub", search_tool="") == ""
    assert "search with recall" in stub_host.akasha.prompt_context("stub", search_tool="recall")
