"""What a query finds, and what a hit shows."""

import itertools
from unicodedata import normalize

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.errors import InvalidInput
from support.logbook import Logbook

TEXTS = {
    "glued": "重跑gen-itgc后通过了",
    "end-to-end": "端到端测试已经完成",
    "japanese": "データベースの移行を始めます",
    "korean": "데이터베이스 마이그레이션을 시작합니다",
    "rare": "𠮷野家的𩸽定食",
    "wide": "ＰｏｓｔｇｒｅＳＱＬ１６とｶﾞｲﾄﾞ",
    "compatible": "\uf90a\uf9dc市",
    "camel": "Renamed parseHTTPHeader in the proxy",
    "snake": "def load_user_profile(): pass",
    "accents": "Lunch at the Café Zürich",
    "emoji": "shipped🥳finally",
    "stems": "We migrated the schemas and chose UTC",
    "roadmap": "The roadmap is public",
    "phrase": "We keep running\n  tests at night",
    "near-phrase": "Run, test and repeat; tests keep running",
    "operators": "to be OR NOT to be",
    "long-hash": "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "short-hash": "reverted a1b2c3d",
    "tag": "tagged v2.14.3",
}


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name, text in TEXTS.items():
        Logbook(home, name).exchange(text)
    with Memory(home / "data", home) as memory:
        memory.index()
        yield memory


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]


@pytest.mark.parametrize(
    ("query", "session", "highlights"),
    [
        ("9fceb02", "long-hash", ["9fceb02d0ae598e95dc970b74767f19372d61af8"]),
        ("A1B2C3D4E5F60718293A4B5C6D7E8F9012345678", "short-hash", ["a1b2c3d"]),
        ("2.14.3", "tag", ["2.14.3"]),
        ('"2.14.3"', "tag", ["2.14.3"]),
        ("itgc", "glued", ["itgc"]),
        ("跑", "glued", ["跑"]),
        ("跑gen", "glued", ["跑gen"]),
        ("端到端测试结果", "end-to-end", ["端到端测试"]),
        ("成", "end-to-end", ["成"]),
        ("移行", "japanese", ["移行"]),
        ("마이그레이션", "korean", ["마이그레이션"]),
        ("𩸽", "rare", ["𩸽"]),
        ("𠮷野家", "rare", ["𠮷野家"]),
        ("postgresql16", "wide", ["ＰｏｓｔｇｒｅＳＱＬ１６"]),
        ("金隆", "compatible", ["金隆"]),
        ("ＵＴＣ", "stems", ["UTC"]),
        ("http header", "camel", ["HTTPHeader"]),
        ("parse", "camel", ["parse"]),
        ("parsehttpheader", "camel", ["parseHTTPHeader"]),
        ("profile", "snake", ["profile"]),
        ("loadUserProfile", "snake", ["load", "user", "profile"]),
        ("cafe zurich", "accents", ["Café Zürich"]),
        ("shipped", "emoji", ["shipped"]),
        ("schema migration", "stems", ["migrated", "schemas"]),
        ("What did we choose?", "stems", ["chose"]),
        ("road map", "roadmap", ["roadmap"]),
        ("OR NOT", "operators", ["OR NOT"]),
    ],
)
def test_a_query_finds_its_text_and_marks_the_match(memory, query, session, highlights):
    hit = memory.search(query).hits[0]
    assert (hit.session, hit.snippet, marked(hit)) == (session, normalize("NFC", TEXTS[session]), highlights)


def test_half_width_kana_is_found_by_its_usual_form(memory):
    assert memory.search("ガイド").hits[0].session == "wide"


@pytest.mark.parametrize(
    ("query", "sessions"),
    [
        ("running tests", ["phrase", "near-phrase"]),
        ('"Running tests"', ["phrase"]),
        ("“running tests” repeat roadmap", ["phrase"]),
        ('"run, test"', ["near-phrase"]),
        ('"run test"', []),
        ('"running tests" "run, test"', []),
        ('"to be" roadmap', ["operators"]),
        ('"端到端测"', ["end-to-end"]),
        ('"端到端测试结果"', []),
        ('"roadmap', ["roadmap"]),
    ],
)
def test_a_quoted_phrase_must_occur_as_written(memory, query, sessions):
    assert [hit.session for hit in memory.search(query).hits] == sessions


AWKWARD = ['"', "“", "*", "^", "(", ")", ":", "-", " ", "\0", "\ud83d", "\u0301", "İ", "NEAR", "AND", "terms"]
AWKWARD += ["测", "试", "ｶ", "ﾞ", "🥳", "run", "tests", "aB", "2026", "-02-30", " in May ", "年", "\n"]


@given(st.lists(st.sampled_from(AWKWARD) | st.text(), max_size=12).map("".join))
@example("")
@example('""')
@example("a" * 100_000)
@example(" ".join(f'"w{number} tests"' for number in range(5000)))
@example("".join(map(chr, range(0x4E00, 0x9000))))
def test_any_text_is_a_query(memory, query):
    result = memory.search(query)
    assert result.query == query
    assert all(0 <= start < end <= len(hit.snippet) for hit in result.hits for start, end in hit.highlights)


HAN = st.one_of(
    st.sampled_from("的了我们什么测试"),
    *(
        st.integers(first, last).map(chr)
        for first, last in [(0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFA6D), (0x20000, 0x323AF)]
    ),
)


@given(
    st.lists(
        st.tuples(st.text(HAN, min_size=1, max_size=6), st.text("aZ1_，。 \n🥳Ａ", max_size=2)), max_size=3
    )
)
def test_every_chinese_word_finds_its_message(tmp_path_factory, pieces):
    home = tmp_path_factory.mktemp("home")
    seq, _ = Logbook(home).exchange("".join(itertools.chain(*pieces)), "另外的回答")
    with Memory(home / "data", home) as memory:
        memory.index()
        for run, _ in pieces:
            for word in {run[at : at + size] for at in range(len(run)) for size in (1, 2, 3, 4)}:
                assert seq in [hit.seq for hit in memory.search(word).hits], word


def test_a_hit_says_where_it_stands(tmp_path, search):
    log = Logbook(tmp_path, cwd="/srv/shop")
    log.exchange("Hello")
    log.start_turn()
    seq = log.tool("bash", {"command": "make deploy"}, "permission denied", is_error=True)
    called_ms = log.time - 1000
    log.end_turn()
    [hit] = search("deploy").hits
    assert (hit.session, hit.seq, hit.turn, hit.step, hit.time_ms) == ("s1", seq, 2, 1, called_ms)
    assert (hit.kind, hit.tool, hit.outcome, hit.project) == ("action", "bash", "failed", "/srv/shop")
    assert (hit.node, hit.on_surface, hit.replaced_by) == ("1.1", True, None)


def test_a_snippet_shows_the_best_stretch_of_a_long_text_as_one_clean_line(tmp_path, search):
    filler = "İİ lorem ipsum category\n" * 3000
    Logbook(tmp_path).exchange(f"A cat. {filler} The \x1b[31m cats\r\nhave\0 escaped. {filler} No escape.")
    [hit] = search("cat escape").hits
    assert marked(hit) == ["cats", "escaped"]
    assert hit.snippet[0] == hit.snippet[-1] == "…"
    assert len(hit.snippet) < 250
    assert hit.snippet.isprintable()


@pytest.mark.parametrize("query", ["widget", "widget gadget", '"widget"'])
def test_pages_reach_every_match_once(tmp_path, search, query):
    log = Logbook(tmp_path)
    log.start_turn()
    seqs = [log.user(f"widget {'gadget ' * (number % 3)}{number}") for number in range(60)]
    seqs += [log.tool("bash", {}, f"widget {number}") for number in range(400)]
    log.end_turn()
    pages = [search(query, limit=70, offset=offset) for offset in range(0, 490, 70)]
    hits = [hit for page in pages for hit in page.hits]
    assert sorted(hit.seq for hit in hits) == seqs
    assert hits == search(query, limit=1000).hits
    assert [page.more for page in pages] == [True] * 6 + [False]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert search(query, offset=10**30).hits == []


@pytest.mark.parametrize("option", [{"limit": -1}, {"offset": -1}, {"limit": "5"}])
def test_a_bad_page_is_refused(memory, option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        memory.search("roadmap", **option)


def test_the_hash_as_typed_comes_before_a_longer_one(tmp_path, search):
    for name, text in (("exact", "built cafe001"), ("longer", "built cafe0012"), ("other", "built cafe002")):
        Logbook(tmp_path, name).exchange(text)
    assert [hit.session for hit in search("cafe001").hits] == ["exact", "longer"]


@pytest.mark.parametrize(("written", "typed"), [("v2.14.3", "2.14.3"), ("2.14.3", "v2.14.3")])
def test_a_version_is_found_with_or_without_its_v(tmp_path, search, written, typed):
    Logbook(tmp_path, "version").exchange(f"pinned {written}")
    Logbook(tmp_path, "numbers").exchange("3 of 14, then 2")
    assert search(typed).hits[0].session == "version"


@pytest.mark.parametrize("query", ["panicked", '"panicked at ledger.rs"'])
def test_coloured_output_is_found(tmp_path, search, query):
    Logbook(tmp_path).exchange("\x1b[1;31mpanicked\x1b[0m at \x1b[01m\x1b[Kledger\x1b[m\x1b[K.rs")
    assert [hit.snippet for hit in search(query).hits] == ["panicked at ledger.rs"]


def test_a_coloured_secret_is_redacted(tmp_path, search):
    token = "ghp_" + "aB3dE6gH9j" * 4
    Logbook(tmp_path).exchange(
        f"found \x1b[32m{token}\x1b[0m and \x1b[01;31mAPI_KEY\x1b[m\x1b[K=q7Zr81LmXw0p"
    )
    assert search("found").hits[0].snippet == "found [redacted] and API_KEY=[redacted]"
