"""Which match comes first."""

import subprocess
import sys
from ast import literal_eval
from datetime import datetime, timedelta

import pytest

from akasha_session import Memory
from akasha_session.search.periods import dates_in
from support.datasets import SHARED, needs_datasets
from support.logbook import Logbook

PLANTED = {
    "retry_budget": "retry budget",
    "parse_config": "parse_config_file",
    "fetchUserProfile": "fetch user profile",
    "src/app/main.py": "src app main py",
    "C:\\build\\out.log": "c build out log",
    "Error: file not found": "error - file not found",
    "could not open the file for it": "it could not open a file for the",
    "无法连接到数据库": "数据库无法连接，连接到数据，到数据库",
}


def run_tool(name, *arguments):
    command = [sys.executable, "-B", SHARED / "tools" / name, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def order(search, query):
    return [hit.session for hit in search(query).hits]


def write_tool_output(home, session, outputs):
    log = Logbook(home, session, time=1_500_000_000_000 if session == "old" else 1_790_000_000_000)
    log.start_turn()
    seqs = [log.tool("bash", {}, output) for output in outputs]
    log.end_turn()
    return seqs


@pytest.mark.parametrize(("planted", "lookalike"), PLANTED.items())
def test_a_text_as_typed_beats_hundreds_of_newer_messages_with_its_words(
    tmp_path, search, planted, lookalike
):
    write_tool_output(tmp_path, "old", ["noise " * 2000 + f"{planted}\n" + "noise " * 2000])
    search("")
    log = Logbook(tmp_path, "new")
    for _ in range(250):
        log.exchange(lookalike, f"{lookalike}, {lookalike}")
    hit = search(planted).hits[0]
    assert hit.session == "old"
    assert planted in hit.snippet


def test_a_message_beats_newer_tool_output_however_much_there_is(tmp_path, search):
    Logbook(tmp_path, "old").exchange("We settled on sqlite as the cache for now")
    search("")
    write_tool_output(tmp_path, "new", [f"sqlite as the cache {number}" for number in range(600)])
    assert order(search, "cache sqlite")[0] == "old"


def test_frequent_use_in_a_short_text_beats_newer_passing_mentions(tmp_path, search):
    Logbook(tmp_path, "old").exchange("On quotas: a quota is per user, and the quota resets daily")
    search("")
    for number in range(150):
        Logbook(tmp_path, f"new{number}").exchange("Some other matter. " * 40 + "Also the quota.")
    assert order(search, "quota")[0] == "old"


@pytest.mark.parametrize(
    ("query", "better", "worse"),
    [
        ("invoice timezone", ["the invoice is late", "use one timezone"], ["the invoice is late", "use one"]),
        ("lock the file", ["we lock a file, red and blue"], ["we lock red and blue, a file"]),
    ],
)
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_context_and_wording_raise_a_hit(tmp_path, search, query, better, worse, names):
    Logbook(tmp_path, names[0]).exchange(*better)
    Logbook(tmp_path, names[1]).exchange(*worse)
    Logbook(tmp_path, "other").exchange("and a timezone, said in passing among many other words")
    assert order(search, query)[0] == names[0]


def test_a_date_in_the_query_raises_what_was_said_then(tmp_path, search):
    days = {"march": datetime(2021, 3, 5, 12), "june": datetime(2021, 6, 9, 12)}
    days |= {"lately": datetime.now() - timedelta(days=8), "future": datetime.now() + timedelta(days=400)}
    for name, day in days.items():
        Logbook(tmp_path, name, time=int(day.timestamp() * 1000)).exchange("the release went out")
    for named in ("on 5 March, 2021", "in March 2021", "2021-03-05", "2021年3月5日"):
        assert order(search, f"release {named}")[0] == "march"
    assert order(search, "release on June 9th, 2021")[0] == "june"
    assert order(search, "release last week")[0] == "lately"


def test_a_long_paste_is_matched_by_its_rarest_words(tmp_path, search):
    common = " ".join(f"word{number}" for number in range(60))
    write_tool_output(tmp_path, "new", [common] * 5)
    write_tool_output(tmp_path, "old", [f"segfault {common}"])
    assert order(search, f"{common} unheard segfault")[0] == "old"


@needs_datasets
def test_unique_words_and_planted_texts_come_first_in_a_generated_home(tmp_path, search):
    run_tool("make_home.py", tmp_path, "--sessions", "9", "--turns", "12")
    seqs = write_tool_output(tmp_path, "old", [f"exit 1\n{planted}\n" for planted in PLANTED])
    for planted, seq in zip(PLANTED, seqs, strict=True):
        hit = search(planted).hits[0]
        assert (hit.session, hit.seq) == ("old", seq)
    with Memory(tmp_path / "data", tmp_path) as memory:
        for ticket in (f"ticket{session}x{turn}" for session in range(9) for turn in range(12)):
            [hit] = memory.search(ticket).hits
            assert ticket in hit.snippet


@needs_datasets
def test_locomo_questions_find_their_evidence():
    scores = literal_eval(run_tool("score_recall.py"))
    assert scores["recall_at_10"] >= 73
    assert scores["session_hit_at_1"] >= 70


def test_very_common_words_hide_no_old_text(tmp_path, search):
    old = Logbook(tmp_path, "old", time=1_500_000_000_000)
    phrase, both = old.exchange("cannot open", "open it if you cannot wait")
    rare, _ = old.exchange("hatch, open", "open")
    search("")
    log = Logbook(tmp_path, "new")
    for _ in range(10_100):
        log.user("cannot"), log.user("open")
    log.exchange("hatch, closed")
    assert [(hit.session, hit.seq) for hit in search("cannot open", limit=2).hits] == [
        ("old", phrase),
        ("old", both),
    ]
    assert ("old", rare) in [(hit.session, hit.seq) for hit in search("open the hatch", limit=2).hits]
    assert len(search("open", until="2018").hits) == 4
    last_page = search("cannot open", offset=20_200)
    assert (len(last_page.hits), last_page.more) == (4, False)


PASSING = "Job {} ended. I read the cache notes and left the queue alone, while a step hit some limit."


@pytest.mark.parametrize("newer", [300, 3000])
def test_age_never_hides_a_better_answer(tmp_path, search, newer):
    Logbook(tmp_path, "old", time=1_500_000_000_000).exchange(
        "Hello", "The queue limit is 12, and the cache is off."
    )
    search("")
    log = Logbook(tmp_path, "new")
    for number in range(newer):
        log.start_turn(), log.user(PASSING.format(number))
    log.flush()
    for query in ("what is the queue limit?", "cache", "limit queue walrus"):
        assert order(search, query)[0] == "old", query


def test_more_uses_beat_many_newer_texts_of_the_same_length(tmp_path, search):
    Logbook(tmp_path, "old", time=1_500_000_000_000).exchange("Quota: a quota is per user, one quota each")
    search("")
    log = Logbook(tmp_path, "new")
    for number in range(1000):
        log.user(f"Item {number:04} is not about a quota, I think")
    log.flush()
    assert order(search, "quota")[0] == "old"


@pytest.mark.parametrize(
    ("query", "older", "newer"),
    [
        ("deploy region", "The deploy region is Dublin.", "The deploy region is Dublin."),
        ("pool size", "The pool size is 10.", "The pool size is 25 on every machine."),
        (
            "what is the upload limit?",
            "The upload limit is 5 MB.",
            "After complaints from the design team, we raised the limit on each upload to 50 MB last night.",
        ),
        ("超时", "超时是三十秒。", "因为夜里的任务总是失败，超时已经改为六十秒了。"),
    ],
)
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_newer_comes_first_between_equals_and_for_a_changed_fact(
    tmp_path, search, query, older, newer, names
):
    Logbook(tmp_path, names[0]).exchange("Hello", newer)
    search("")
    Logbook(tmp_path, names[1], time=1_500_000_000_000).exchange("Hello", older)
    assert order(search, query) == list(names)


def test_a_change_to_something_else_does_not_pass_for_a_changed_fact(tmp_path, search):
    Logbook(tmp_path, "old", time=1_500_000_000_000).exchange("Hello", "The queue has a limit of 12.")
    aside = "I moved the fonts and the icons into a folder of their own, far from the queue and its limit."
    Logbook(tmp_path, "new").exchange("Hello", aside)
    assert order(search, "what is the queue limit?") == ["old", "new"]


def test_the_users_answer_comes_before_the_question_that_asked_for_it(tmp_path, search):
    log = Logbook(tmp_path)
    log.exchange("Hello", "Good. Which staging database should I use?")
    answer, _ = log.exchange("The database called heron, as the other one is shared with the design team")
    assert search("database for staging").hits[0].seq == answer


def test_an_error_comes_before_a_call_that_starts_with_its_word(tmp_path, search):
    log = Logbook(tmp_path)
    error = log.tool("bash", {"command": "curl localhost"}, "curl gave up: read timeout after 30 s")
    log.tool("read", {"file_path": "timeout.py"}, "timeout = 3")
    log.flush()
    assert search("read timeout").hits[0].seq == error


@pytest.mark.parametrize(
    "query",
    [
        "date.today()",
        "CVE-2025-1234",
        "port 2022",
        "pytz 2024.1",
        "is_today",
        "model-2024-08-06",
        "in 2022.3",
    ],
)
def test_what_only_looks_like_a_date_is_none(query):
    assert dates_in(query) == (query, [])
