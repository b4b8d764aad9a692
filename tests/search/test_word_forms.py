"""Other forms and spellings of a word, in many languages."""

from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.search.terms import index_words, words_of
from support.logbook import Logbook

# A query, the text that it must find, and what is marked there.
FORMS = [
    ("facturación", "Quiero facturar los dos pedidos juntos.", "facturar"),
    ("devolucion", "¿Cuándo llega mi devolución?", "devolución"),
    ("Lieferung", "Beide Lieferungen kamen zu spät.", "Lieferungen"),
    ("Haus", "Die Häuser stehen leer.", "Häuser"),
    ("Bahnhofstrasse", "Das Büro liegt in der Bahnhofstraße.", "Bahnhofstraße"),
    ("Grüße", "Viele GRUESSE aus Bern", None),
    ("Mueller", "Frau Müller ruft später an.", "Müller"),
    ("rembourser", "Nous avons remboursé les frais hier.", "remboursé"),
    ("spedizione", "Le spedizioni sono ferme da lunedì.", "spedizioni"),
    ("pagamento", "Os pagamentos foram recusados.", "pagamentos"),
    ("boek", "Wij hebben alle boeken verstuurd.", "boeken"),
    ("kirja", "Luin sen kirjasta eilen.", "kirjasta"),
    ("kitap", "Kitapları dün gönderdik.", "Kitapları"),
    ("istanbul", "Yarın İstanbul ofisindeyim.", "İstanbul"),
    ("lodz", "Mieszkam w mieście Łódź.", "Łódź"),
    ("Kobenhavn", "Vi ses i København.", "København"),
    ("книга", "Он рассказал о книгах.", "книгах"),
    ("кот", "We renamed the module, and the note says: про котов", "котов"),
    ("елка", "Ёлка уже стоит.", "Ёлка"),
    ("ΛΟΓΑΡΙΑΣΜΟΣ", "Το υπόλοιπο του λογαριασμού", "λογαριασμού"),
    ("किताब", "मैंने किताबें पढ़ीं", "किताबें"),
    ("كتاب", "قرأت الكتاب أمس", "الكتاب"),
    ("مدرسة", "هذه مَدْرَسَة جديدة", "مَدْرَسَة"),
    ("שלום", "שָׁלוֹם לכולם", "שָׁלוֹם"),
    ("tiếng", normalize("NFD", "Tôi học tiếng Việt"), "tiếng"),
    (normalize("NFD", "crème"), "La crème est prête.", "crème"),
    ("한국어", normalize("NFD", "한국어를 배웁니다"), "한국어"),
    ("ข้าว", "ผมกินข้าวแล้ว", "ข้าว"),
    ("น้ำ", "ขอน้ำเย็นหน่อย", "น้ำ"),
    ("ພາສາ", "ຂ້ອຍຮຽນພາສາລາວ", "ພາສາ"),
    ("សាលា", "ខ្ញុំទៅសាលារៀន", "សាលា"),
    ("ကျောင်း", "ကျွန်တော်ကျောင်းသွားတယ်", "ကျောင်း"),
    ("数据库", "數據庫連線失敗", "數據庫"),
    ("網絡", "网络已经恢复", "网络"),
    ("42", "المجموع ٤٢", None),
    ("warning", "⚠️Warning: low disk", "Warning"),
    ("deployment", "the de\xadploy\xadment is done", None),
]


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for number, (_, text, _) in enumerate(FORMS):
        Logbook(home, f"s{number}").exchange(text)
    with Memory(home / "data", home) as memory:
        memory.index()
        yield memory


@pytest.mark.parametrize("number", range(len(FORMS)), ids=[ascii(query) for query, _, _ in FORMS])
def test_another_form_or_spelling_finds_a_word(memory, number):
    query, _, mark = FORMS[number]
    result = memory.search(query)
    assert ([hit.session for hit in result.hits], result.partial) == ([f"s{number}"], False)
    if mark:
        [hit] = result.hits
        assert [hit.snippet[start:end] for start, end in hit.highlights] == [normalize("NFC", mark)]


def test_the_form_as_typed_comes_before_a_newer_one(tmp_path, search):
    Logbook(tmp_path, "same", time=1_500_000_000_000).exchange("Wo ist meine Lieferung geblieben")
    Logbook(tmp_path, "other").exchange("Heute kommen zwei Lieferungen an")
    assert [hit.session for hit in search("Lieferung").hits] == ["same", "other"]


def test_english_is_not_stemmed_as_another_language(tmp_path, search):
    Logbook(tmp_path).exchange("The carton is on the table.")
    assert search("cart").hits == []


def test_a_long_stem_finds_tool_output_too(tmp_path, search):
    log = Logbook(tmp_path)
    log.tool("lookup", {}, "Доставка по Москве")
    log.flush()
    assert [hit.kind for hit in search("Москва").hits] == ["action"]


def test_forgetting_takes_the_stems_too(tmp_path, data_dir):
    for name in "ab":
        Logbook(tmp_path, name).exchange(f"Beide {'Lieferungen' if name == 'a' else 'Pakete'} kamen zu spät.")
    with Memory(data_dir, tmp_path) as memory:
        memory.forget("a")
        assert [hit.session for hit in memory.search("Lieferung Paket").hits] == ["b"]
    assert not any(b"liefer" in path.read_bytes().lower() for path in data_dir.glob("index.db*"))


@given(st.lists(st.text(st.characters(exclude_characters="\u200c\u200d"), max_size=6), max_size=4))
def test_a_word_is_spelled_alike_whatever_else_the_text_holds(pieces):
    assert words_of(" ".join(pieces)) == [word for piece in pieces for word in words_of(piece)]
    assert "§" not in index_words(" ".join(pieces))
