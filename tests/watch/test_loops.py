import json
import statistics
import tracemalloc

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import LoopDetector
from akasha_session.errors import InvalidInput
from support.datasets import SHARED, needs_datasets, recording
from support.loop_texts import SCRIPTS, Writer, lookalikes, loops

WRITER = Writer()
OPENING = WRITER.prose(1500)
LOOPS, LOOKALIKES = loops(WRITER), lookalikes(WRITER)
AGAIN = "I should read the settings file one more time. "


def watch(pieces, stream="text", **options):
    detector = LoopDetector(stream, **options)
    hits = [hit for hit in (*map(detector.feed, pieces), detector.finish()) if hit]
    assert len(hits) <= 1
    return hits[0] if hits else None


def chunks(text, size=4):
    return [text[start : start + size] for start in range(0, len(text), size)]


def fed_until_hit(text, stream="text", **options):
    feed = LoopDetector(stream, **options).feed
    return next((4 * count for count, chunk in enumerate(chunks(text), 1) if feed(chunk)), None)


def as_arguments(text, **options):
    return json.dumps({"path": "notes.md", "content": text}, **options)


@pytest.mark.parametrize("script", SCRIPTS)
def test_loops_are_caught_and_lookalikes_left_alone(script):
    writer = Writer(script)
    opening = writer.prose(1000)
    missed = {shape for shape, text in loops(writer).items() if not watch([opening + text])}
    # A name of several rare characters outweighs the short sentence around it.
    assert missed <= ({"template"} if script == "chinese" else set())
    assert [shape for shape, text in lookalikes(writer).items() if watch([opening + text])] == []


@pytest.mark.parametrize("shape", LOOPS)
def test_dropping_a_loop_from_its_onset_keeps_the_healthy_text(shape):
    text = OPENING + LOOPS[shape]
    hit = watch([text])
    assert len(OPENING) - 10 <= hit.onset < len(OPENING) + len(LOOPS[shape]) / 2
    assert hit.excerpt == text[hit.onset : hit.onset + 60]
    assert hit.period > 0


@pytest.mark.parametrize("period", [1, 2, 7, 47, 48, 49, 191, 192, 193, 800, 3001, 6000])
def test_an_exact_loop_has_an_exact_onset_and_period(period):
    unit = "Z" + WRITER.prose(period)[: period - 1]
    hit = watch([OPENING + "§" + unit * (4 + 1000 // period)])
    assert (hit.type, hit.onset, hit.period) == ("exact", len(OPENING) + 1, period)


@pytest.mark.parametrize(
    ("shape", "kind"), [("punctuation", "punct"), ("sentence", "exact"), ("numbered sentence", "variant")]
)
def test_short_loops_are_named_and_caught_within_650_characters(shape, kind):
    assert watch([OPENING + LOOPS[shape]]).type == kind
    assert 0 < fed_until_hit(OPENING + LOOPS[shape]) - len(OPENING) <= 650


def test_a_few_shuffled_remarks_are_caught_early_unless_a_colon_introduces_them():
    remarks = ["Done!", "Sending it now.", "Wait.", "Really?", "Here it comes.", "All right."]
    text = " ".join(Writer().random.choices(remarks, k=100))
    assert 0 < fed_until_hit(OPENING + text) - len(OPENING) <= 800
    assert watch([f"{OPENING}The parrot said:\n{text}"]) is None


def test_a_row_that_only_counts_up_loops_sooner_than_a_series_of_figures():
    assert watch([OPENING, *(f"| {n} | unknown | unknown |\n" for n in range(160))])
    assert watch([OPENING, *(f"| {n} | dozen is | {12 * n} |\n" for n in range(200))]) is None


@pytest.mark.parametrize("blank", ["\n", "\n\t\t", " \r\n"])
def test_runaway_blanks_in_tool_arguments_are_caught_within_650_characters(blank):
    before = len(as_arguments(OPENING))
    assert 0 < fed_until_hit(as_arguments(OPENING + blank * 2000), "tool-call") - before <= 650


def test_punctuation_needs_no_period_to_run_away():
    assert watch([OPENING + "".join(WRITER.random.choices(".,;!?…", k=1500))]).type == "punct"


@given(
    parts=st.lists(
        st.tuples(st.sampled_from([*LOOPS.values(), *LOOKALIKES.values()]), st.integers(0, 5000)), max_size=3
    ),
    sizes=st.lists(st.integers(1, 700), min_size=1, max_size=8),
    stream=st.sampled_from(["text", "tool-call"]),
)
def test_the_hit_does_not_depend_on_how_the_text_is_cut(parts, sizes, stream):
    text = rest = "".join(part[:length] for part, length in parts)
    pieces = []
    while rest:
        size = sizes[len(pieces) % len(sizes)]
        pieces.append(rest[:size])
        rest = rest[size:]
    assert watch(pieces, stream) == watch([text], stream) == watch(text, stream)


@given(
    parts=st.lists(st.tuples(st.text("ab01 \n`\\.:é好\ud800\udfff", max_size=12), st.integers(1, 900))),
    stream=st.sampled_from(["text", "tool-call"]),
    sensitivity=st.sampled_from(["low", "normal", "high"]),
    whole_turn=st.booleans(),
)
def test_any_text_gives_no_hit_or_one_that_points_into_it(parts, stream, sensitivity, whole_turn):
    pieces = [unit * count for unit, count in parts]
    if hit := watch(pieces, stream, sensitivity=sensitivity, whole_turn=whole_turn):
        assert hit.excerpt == "".join(pieces)[hit.onset : hit.onset + 60]
        assert hit.excerpt in hit.context


def test_very_long_numbers_are_compared_without_error():
    assert watch(f"Try {10**4000 + n}{'7' * 1000} next. " for n in range(2)) is not None


def test_a_loop_after_a_megabyte_is_caught_in_constant_memory():
    healthy = WRITER.prose(1_000_000)
    pieces, detector = chunks(healthy, 1000), LoopDetector()
    tracemalloc.start()
    try:
        assert not any(map(detector.feed, pieces))
        assert tracemalloc.get_traced_memory()[1] < 400_000
    finally:
        tracemalloc.stop()
    assert detector.feed(AGAIN * 30).onset == len(healthy)


def test_a_fence_is_remembered_beyond_the_window():
    long_code = "```\n" + WRITER.prose(150_000)
    assert watch([long_code + AGAIN * 30]) is None
    assert watch([long_code + "```\n" + AGAIN * 30])


def test_finish_checks_the_last_characters():
    endings = [WRITER.prose(2000)[:length] + "\n" + AGAIN * 11 for length in range(1000, 1400, 7)]
    assert {watch([text]).period for text in endings} == {len(AGAIN)}


def test_context_holds_what_stands_before_the_excerpt_and_is_not_printed():
    hit = watch([OPENING + "token=abc" + "def" * 400])
    assert "token=abc" + hit.excerpt in hit.context
    assert "token" not in repr(hit)


def test_sensitivity_moves_the_moment_of_the_hit():
    high, normal, low = (fed_until_hit(AGAIN * 50, sensitivity=level) for level in ("high", "normal", "low"))
    assert high < normal < low


@pytest.mark.parametrize("options", [{"stream": "audio"}, {"sensitivity": "audio"}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(InvalidInput, match="'audio'"):
        LoopDetector(**options)


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize("script", ["latin", "chinese"])
def test_tool_arguments_are_read_through_their_escapes(script, ensure_ascii):
    writer = Writer(script)
    looping, healthy = loops(writer), lookalikes(writer)

    def hit(text):
        return watch([as_arguments(text, ensure_ascii=ensure_ascii)], "tool-call")

    assert hit(looping["blank lines"]).type == "punct"
    assert [shape for shape in ("sentence", "fenced line", "fenced counter") if not hit(looping[shape])] == []
    assert [shape for shape, text in healthy.items() if hit(text)] == []


def turn(messages, stream="text"):
    return watch([f"{message}\n" for message in messages], stream, whole_turn=True)


def test_a_turn_that_repeats_a_message_loops():
    message = WRITER.prose(200).strip()
    assert watch([message]) is None
    assert turn([OPENING, *[message] * 5]).period == len(message) + 1


def test_a_turn_shows_periods_that_no_stream_window_holds():
    messages = [WRITER.prose(5000) for _ in range(10)]
    assert turn(messages * 4).period == sum(map(len, messages)) + 10


def test_a_turn_reports_a_loop_within_one_of_its_messages():
    assert turn([OPENING, "Retry.\n" * 90, WRITER.prose(900)]).period == 7


@pytest.mark.parametrize(
    "remark", ["Let me check the next file.", "我再看看下一个文件。", "Now on to part {} of the long report."]
)
def test_remarks_between_tool_calls_are_no_loop(remark):
    assert turn(remark.format(step) for step in range(700)) is None


def test_repeated_calls_in_a_turn_are_left_to_the_tool_detector():
    assert turn([as_arguments(AGAIN * 5)] * 40, "tool-call") is None


def recorded_blocks(scenario):
    for line in (recording(scenario) / "live-events.jsonl").read_text(encoding="utf-8").splitlines():
        event = json.loads(line).get("event", {})
        if event.get("type") == "assistant/message":
            for block in event["data"]["message"]["content"]:
                yield block["type"], block.get("text") or block.get("arguments", "")


@needs_datasets
@pytest.mark.parametrize(
    ("scenario", "streams"), [("loop", ["text", "reasoning"]), ("chat", []), ("tools", [])]
)
def test_recorded_messages(scenario, streams):
    assert [stream for stream, text in recorded_blocks(scenario) if fed_until_hit(text, stream)] == streams


@needs_datasets
@pytest.mark.parametrize(
    ("name", "caught", "false_alarms", "delay"), [("written", 0.9, 0.08, 650), ("real", 0.97, 0.01, 2500)]
)
def test_data_sets(name, caught, false_alarms, delay):
    loop_delays, alarms = [], []
    for path in (SHARED / "data" / "loops").glob(f"{name}*.zst"):
        with zstandard.open(path, "rt", encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                at = fed_until_hit(row["text"], row["stream"])
                if row["label"] == "loop":
                    loop_delays.append(at and max(0, at - row.get("onset", row.get("onset_approx"))))
                else:
                    alarms.append(at is not None)
    delays = [value for value in loop_delays if value is not None]
    assert len(delays) >= caught * len(loop_delays) > 0
    assert statistics.mean(alarms) <= false_alarms
    assert statistics.median(delays) <= delay
