"""What every store must do: SQLite, PostgreSQL, and PostgreSQL behind PgBouncer."""

import json
import random
import threading
from contextlib import ExitStack

import attrs
import pytest

from akasha_session import Akasha, Memory, NotFound
from akasha_session.models import Totals
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.stores import say, story


@pytest.fixture
def replica(store, data_dir):
    """Start another process's worth of plugin on the store."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            Akasha(data_dir, store=store, **{"index_mode": "inline", "entry_points": False, **settings})
        )


@pytest.fixture
def memory(store, data_dir, home):
    with Memory(data_dir, home, store=store) as memory:
        yield memory


def found(memory, query, **options):
    return [(hit.session, hit.turn) for hit in memory.search(query, **options).hits]


def test_turns_are_numbered_in_order_wherever_they_land(replica, memory):
    replicas = [replica() for _ in range(3)]
    for number in range(1, 8):
        say(replicas[number % 3], f"ask {number}", f"answer {number}")
        memory.index()
    assert story(memory) == [(n, f"{what} {n}") for n in range(1, 8) for what in ("ask", "answer")]
    report = memory.check()
    assert report.ok and report.index_agrees


def test_overlapping_runs_keep_their_own_turns(replica, memory):
    first = replica().session("s", scope="ann").turn("slow question")
    say(replica(), "quick question", "quick answer")
    memory.index()
    first.reply("slow answer")
    first.end()
    assert sorted(story(memory)) == [
        (1, "slow answer"),
        (1, "slow question"),
        (2, "quick answer"),
        (2, "quick question"),
    ]
    assert memory.check().ok


def test_a_search_sees_the_turn_that_another_replica_just_ended(replica):
    one, other = replica(), replica(index_mode="worker")
    say(one, "Hello.")
    say(one, "The heron stood still.")
    assert other.catch_up(60, scope="ann")
    assert found(other.memory_for("ann"), "herons") == [("s", 2)]


def test_tenants_see_nothing_of_each_other(replica):
    akasha = replica()
    say(akasha, "The walrus sleeps.", scope="ann")
    ann = akasha.memory_for("ann")
    alone = ann.search("walrus sleeps").hits
    for number in range(5):
        say(akasha, f"The walrus number {number} eats.", scope="bob")
    assert ann.search("walrus sleeps").hits == alone
    assert not found(ann, "eats") and ann.totals() == Totals(1, 2)
    akasha.catch_up(60)
    assert {hit.scope for hit in akasha.memory.search("walrus").hits} == {"ann", "bob"}


def test_a_compaction_folds_what_came_before(store, data_dir):
    with StubHost(data_dir, store=store) as host:
        host.turn("Plant the quince.", "Done.", tools=[("bash", {"command": "dig"}, "no spade", True)])
        host.compact(summary="We gardened.")
        host.turn("And now?", "Rest.")
        memory = host.akasha.memory_for()
        assert (
            found(memory, "quince", folded=True) == found(memory, "spade", outcome="failed") == [("stub", 1)]
        )
        assert [message.text for message in memory.derive_messages("stub")] == [
            "We gardened.",
            "And now?",
            "Rest.",
        ]
        assert "And now?" in memory.tail("stub", turns=1).text and memory.check().ok


@pytest.mark.parametrize("name", ["a'b\"c?%s{schema}$1\\", "nul\0name", "cut \ud83d", "名字", "x" * 900])
def test_any_name_and_text_are_kept(replica, name):
    akasha = replica()
    with akasha.session(name, scope=name).turn(f"pelican {name}") as turn:
        turn.tool_call("c\0", "to\0ol", {"path": name})
        turn.tool_result("c\0", "res\0ult \ud83d")
    say(akasha, "pelican", session=name, scope=f"{name}!")
    view = akasha.memory_for(name)
    assert found(view, "pelican") == [(name, 1)] and view.totals() == Totals(1, 2)
    assert view.forget(name).sessions == [name] and akasha.memory_for(f"{name}!").search("pelican").hits


def test_a_phrase_is_found_anywhere_in_a_long_text(replica):
    akasha, words = replica(), [f"w{number % 997}" for number in range(30_000)]
    places = [0, 2014, 2046, 4030, 16_383, 29_996]
    for place in places:
        words[place : place + 4] = [f"at{place}", "zero", "zero", "end"]
    say(akasha, " ".join([*words, "y" * 5000]))
    say(
        akasha,
        "".join(chr(0x4E00 + random.Random(n).randrange(20_000)) for n in range(90_000)) + "端到端测试",
    )
    ann = akasha.memory_for("ann")
    for place in places:
        assert found(ann, f'"at{place} zero zero end"') == [("s", 1)]
    assert not found(ann, '"zero end at0"')
    assert found(ann, "y" * 5000) == [("s", 1)] and found(ann, '"端到端测试"') == [("s", 2)]


def test_an_erasure_holds_on_every_replica_at_once(replica, memory):
    one, other = replica(), replica()
    say(one, "secret marmot")
    say(one, "public marmot", session="kept")
    under_way = other.session("s", scope="ann").turn("secret otter")
    assert one.memory.forget("s", scope="ann").sessions == ["s"]
    under_way.reply("secret stoat")
    under_way.end()
    for akasha in one, other:
        assert not found(akasha.memory_for("ann"), "secret")
        assert found(akasha.memory_for("ann"), "marmot") == [("kept", 1)]
    assert not memory.tail("s").ok
    say(other, "a fresh start")
    assert story(memory) == [(1, "a fresh start"), (1, "Noted.")]
    memory.forget(scope="ann")
    assert memory.totals() == Totals(0, 0)
    with pytest.raises(NotFound):
        memory.forget(scope="ann")


def test_a_forgotten_log_of_a_host_is_not_read_again(memory, home):
    parent = Logbook(home, "parent")
    parent.exchange("shared gannet")
    parent.fork("child").exchange("own puffin")
    memory.index()
    assert memory.forget("parent").forks == ["child"]
    parent.exchange("later gannet")
    memory.index()
    assert found(memory, "gannet") == [("child", 1)]


def test_writers_and_indexers_at_once_lose_and_double_nothing(replica, memory):
    def serve(number, akasha):
        for turn in range(12):
            say(akasha, f"ask {number} {turn}", f"answer {number} {turn}", scope=f"t{turn % 2}")
            akasha.memory.index()

    threads = [threading.Thread(target=serve, args=(number, replica())) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for tenant in range(2):
        turns = {}
        for turn, text in story(memory.scoped(f"t{tenant}")):
            turns.setdefault(turn, []).append(text)
        assert sorted(turns) == list(range(1, 19))
        expected = [[f"ask {n} {t}", f"answer {n} {t}"] for n in range(3) for t in range(tenant, 12, 2)]
        assert sorted(turns.values()) == sorted(expected)
    assert memory.check().ok


def test_state_and_notes_follow_a_conversation_to_another_replica(replica):
    bold = " ".join(f"**{n * 977:x}** and {(n + 7) ** 19:x}" for n in range(120))
    say(replica(), "Go on.", bold)
    with replica().session("s", scope="ann").turn("More.") as turn:
        history = [{"role": "user", "content": "More."}]
        sent = turn.request(history)
        turn.reply("Plain.")
    assert "orange" in sent[0]["content"]
    with replica().session("s", scope="ann").turn("Again.") as turn:
        later = [*history, {"role": "assistant", "content": "Plain."}, {"role": "user", "content": "Again."}]
        assert turn.request(later)[0] == sent[0]


def test_an_export_moves_into_the_store_with_its_times(memory, tmp_path):
    with StubHost(tmp_path / "old") as host:
        for number in range(300):
            host.turn(f"ask {number}", f"answer {number}", scope="ann")
        records = list(host.akasha.memory.export())
    (file := tmp_path / "all.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert (memory.import_file(file).added, memory.import_file(file).added) == (600, 0)
    assert list(memory.export()) == records
    assert memory.forget_many(idle_since="2060-01-01").sessions == ["stub"] and memory.totals() == Totals(
        0, 0
    )


WORDS = ["cache", "caches", "cached", "parseHeader", "retry", "the", "timeout", "deploy", "v1.2.3", "a_b"]
WORDS += ["über", "端到端测试", "Häuser", "книги"]
QUERIES = [
    *WORDS,
    "retry the timeout",
    '"cached deploy"',
    "测",
    "header parse",
    "Haus",
    "книга",
    "nothing here",
]


def write_history(home, pick):
    def text():
        return " ".join(pick.choices(WORDS, k=pick.choice([2, 6, 30, 400])))

    logs = [
        Logbook(home, f"s{n}", cwd=f"/srv/P{n % 2}", time=1_790_000_000_000 + n * 10**8) for n in range(3)
    ]
    for step in range(45):
        log = pick.choice(logs)
        log.start_turn()
        first = log.user(f"Always {text()}.")
        call = log.call("bash", {"command": f"make {step % 3}"})
        log.flush()
        if step % 15 == 0:
            yield
        log.result(call, "Error: no rule to make target", is_error=step % 4 == 0)
        log.tool("write", {"file_path": "src/app.py", "content": text()}, "ok")
        last = log.assistant(text(), reasoning=text())
        log.end_turn()
        if step % 11 == 10:
            log.compact(first, last)
        if step == 20:
            logs.append(log.fork("fork"))
    yield
    logs[0].path.unlink()
    yield


def answers(memory):
    sessions = memory.sessions().rows
    told = {
        "sessions": [attrs.evolve(session, key=0) for session in sessions],
        "in a project": [session.id for session in memory.sessions(project="p1").rows],
        "stats": attrs.evolve(memory.stats(), store_bytes=0),
        "activity": memory.activity(),
        "check": memory.check(),
        "file": [(change.session, change.seq) for change in memory.file_history("app.py")],
        "fixes": [fix.command for fix in memory.fixes("Error: no rule to make target")],
    }
    for name in (session.id for session in sessions):
        for method in "segments", "turns", "surface", "recall", "briefing":
            told[method, name] = getattr(memory, method)(name)
        told["tree", name] = memory.tree(name, depth=3).nodes
    filters = [{}, {"reasoning": True, "project": "p0"}, {"folded": True}, {"tool": "WRITE", "offset": 3}]
    for query in QUERIES:
        told["suggest", query] = memory.suggest(query)
        for number, options in enumerate(filters):
            told[query, number] = memory.search(query, **options)
        told[query, "scoped"] = memory.scoped(memory.shared_scope).search(query)
    return told


def test_postgres_gives_the_very_answers_of_sqlite(url, data_dir, home):
    with Memory(data_dir, home) as sqlite, Memory(data_dir, home, store=url) as postgres:
        for _ in write_history(home, random.Random(1)):
            assert postgres.index().added == sqlite.index().added
        expected, got = answers(sqlite), answers(postgres)
        assert sum(bool(expected[query, 0].hits) for query in QUERIES) > len(WORDS)
        for question in expected:
            assert got[question] == expected[question], question
