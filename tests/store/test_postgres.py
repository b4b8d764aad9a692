"""What a service asks of PostgreSQL besides: safe start-ups, no files, and outages that lose nothing."""

import json
import logging
import os
import sqlite3
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from akasha_session import Akasha, AkashaError, InvalidInput, Memory, StoreError
from akasha_session.models import Totals
from akasha_session.testing import StubHost
from akasha_session.tools import call_tool
from support.machines import reasons, two_machines
from support.postgres import PASSWORD, Network, free_port
from support.processes import eventually, posix_only, require, run_python
from support.service import run_service
from support.serving import serving
from support.stores import say, story

EXAMPLE = Path(__file__).parents[2] / "examples" / "two_replicas.py"


def replica(url, **settings):
    return Akasha(store=url, **{"entry_points": False, "timer_seconds": 0, **settings})


def told(akasha, *kinds):
    observations = []
    akasha.signals.subscribe(observations.append, *kinds)
    return observations


def schema_of(url):
    return url.rpartition("=")[2]


@pytest.fixture
def network(cluster):
    with Network(cluster) as network:
        yield network


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("mysql://app:{password}@127.0.0.1:{port}/app", "a URL such as postgresql://"),
        ("host=127.0.0.1 password={password}", "a URL such as postgresql://"),
        ("postgresql://app:x@{password}@127.0.0.1:{port}/app", "write @ as %40"),
        ("postgresql://app:{password}/x@127.0.0.1:{port}/app", "/ as %2F"),
        ("postgresql://app:{password}/app", "not of the form"),
        ("postgresql://app:{password}%zz@127.0.0.1:{port}/app", "not written as %25"),
        ("postgresql://app:{password}@127.0.0.1:{port}/app?colour=red", "unknown option"),
        ("postgresql://app:{password}@127.0.0.1:{port}/app?schema=a;b", "not 'a;b'"),
        ("postgresql://app:{password}x@127.0.0.1:{port}/app", "password authentication failed"),
        ("postgresql://app@127.0.0.1:{port}/absent?password={password}", '"absent" does not exist'),
        ("postgresql://app:{password}@127.0.0.1:{closed}/app", "Connection refused"),
        ("postgresql://app:{password}@127.0.0.1:{port}/postgres", "permission denied"),
    ],
)
@pytest.mark.parametrize("kind", [Akasha, Memory])
def test_a_wrong_url_stops_start_up_with_its_cause_and_no_password(cluster, kind, wrong, cause):
    url = wrong.format(password=PASSWORD, port=cluster.port, closed=free_port())
    with pytest.raises(AkashaError, match=cause) as refusal:
        kind(store=url)
    assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


@posix_only
def test_the_password_is_in_no_observation_log_or_command_line(network, caplog):
    require("ps")
    caplog.set_level(logging.DEBUG)
    with StubHost(store=network.url(), index_mode="worker", clock=None) as host:
        host.turn("heron")
        assert host.akasha.catch_up(60)
        [worker] = [seen["pid"] for seen in host.observed("session-worker")]
        command = subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(worker)], text=True)
        network.loses_answers = True
        host.turn("walrus")
        network.loses_answers = False
        eventually(host.akasha.flush)
    shown = json.dumps(host.observations) + caplog.text + command + repr(host.akasha.settings)
    assert f"postgresql://app@127.0.0.1:{network.port}/app" in shown and PASSWORD not in shown


def test_replicas_that_start_together_make_one_schema_and_nothing_outside_it(cluster, bouncer):
    url = bouncer.url()
    with ThreadPoolExecutor(6) as threads:
        for memory in threads.map(lambda _: Memory(store=url), range(6)):
            memory.close()
    assert cluster.sql(f"SELECT version FROM {schema_of(url)}.akasha_migrations") == [(1,)]
    assert not cluster.sql("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace")


def test_a_newer_format_and_a_schema_in_other_use_are_refused(cluster, url):
    Memory(store=url).close()
    cluster.sql(f"INSERT INTO {schema_of(url)}.akasha_migrations VALUES (99)")
    with pytest.raises(StoreError, match="has format 99"):
        Memory(store=url)
    cluster.sql("CREATE SCHEMA shop; CREATE TABLE shop.sessions ()")
    with pytest.raises(StoreError, match="holds other tables, such as sessions"):
        Memory(store=cluster.url("shop"))


def test_a_role_that_may_only_change_rows_can_serve(cluster, url):
    Memory(store=url).close()
    cluster.as_admin(
        f"""CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}';
            GRANT USAGE ON SCHEMA {(schema := schema_of(url))} TO clerk;
            GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO clerk;
            GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO clerk""",
        "app",
    )
    with replica(cluster.url(schema, "clerk"), index_mode="inline") as akasha:
        say(akasha, "heron")
        assert akasha.memory_for("ann").search("heron").hits and akasha.memory.forget("s").sessions


def test_the_index_has_the_columns_that_it_has_in_sqlite(cluster, url, data_dir):
    Memory(store=url).close()
    with Memory(data_dir) as memory:
        memory.totals()
    with closing(sqlite3.connect(data_dir / "index.db")) as db:
        in_sqlite = db.execute(
            """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND t.name NOT LIKE 'word%' AND t.name NOT LIKE 'sqlite%'"""
        ).fetchall()
    sql = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = "
    assert set(in_sqlite) - set(cluster.sql(f"{sql} '{schema_of(url)}'")) == set()


def test_a_replica_and_the_commands_write_no_file(url, private_home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(private_home))
    monkeypatch.chdir(private_home)

    def command(*arguments, **environment):
        whole = [sys.executable, "-m", "akasha_session", *arguments]
        return subprocess.check_output(whole, text=True, env=os.environ | environment)

    example = subprocess.check_output(
        [sys.executable, EXAMPLE], text=True, env=os.environ | {"AKASHA_STORE": url}
    )
    assert "Bob finds 0" in example and "order 4417" in example.partition("Ann finds")[2]
    assert "4417" in command("search", "parcel", "--scope", "ann", "--store", url)
    assert "Forgot" in command("forget", "--scope", "ann", AKASHA_STORE=url)
    assert not list(private_home.iterdir())


def test_a_stub_host_leaves_the_configured_database_alone(url, monkeypatch):
    monkeypatch.setenv("AKASHA_STORE", url)
    with StubHost() as host:
        host.turn("heron")
    with Memory() as memory:
        assert str(memory.store).endswith(schema_of(url)) and memory.index().added == 0


@posix_only
def test_a_forked_worker_and_its_parent_both_go_on(url):
    script = """
        import os, sys
        from akasha_session import Akasha
        from support.stores import say, story

        akasha = Akasha(store=sys.argv[1])
        say(akasha, "before")
        if not os.fork():
            say(akasha, "child")
            sys.exit()
        os.wait()
        say(akasha, "after")
        print(*(text for _, text in story(akasha.memory)[::2]))
    """
    assert run_python(script, url).split() == ["before", "child", "after"]


def test_a_write_whose_answer_was_lost_is_stored_once(network):
    with replica(network.url()) as akasha:
        turn = akasha.session("s", scope="ann").turn("ask")
        network.loses_answers = True
        assert not akasha.flush()
        turn.reply("answer")
        turn.end()
        network.loses_answers = False
        eventually(akasha.flush)
        assert story(akasha.memory) == [(1, "ask"), (1, "answer")] and akasha.memory.check().ok


def test_turns_wait_out_a_silent_server_and_then_take_their_own_place(cluster, network):
    with replica(url := network.url()) as cut_off, replica(cluster.url(schema_of(url))) as other:
        news = told(cut_off, "session-store")
        say(other, "one")
        network.sending.clear()
        for number in range(50):
            say(cut_off, "two" if number == 0 else "elsewhere", session="s" if number == 0 else number)
        with pytest.raises(StoreError, match="cannot use the store"):
            cut_off.memory.totals()
        assert [seen["event"] for seen in news] == ["unavailable"]
        say(other, "three")
        assert story(other.memory)[::2] == [(1, "one"), (2, "three")]

        network.sending.set()
        eventually(lambda: news[-1]["event"] == "recovered")
        eventually(lambda: cut_off.memory_for("ann").search("two").hits)
        assert story(other.memory)[::2] == [(1, "one"), (2, "two"), (3, "three")]
        assert other.memory.totals() == Totals(50, 104) and other.memory.check().ok


def test_what_waits_for_the_server_is_bounded(network, monkeypatch):
    monkeypatch.setattr("akasha_session.plugins.journal.MAX_WAITING_CHARS", 20_000)
    with replica(network.url()) as akasha:
        failures = told(akasha, "plugin-error")
        network.sending.clear()
        for number in range(40):
            say(akasha, f"ask {number} " + "word " * 400)
        network.sending.set()
        eventually(akasha.flush)
        assert any("events are being lost" in seen["message"] for seen in failures)
        assert 5 < len(story(akasha.memory)[::2]) < 11


@pytest.mark.parametrize("hours", [-3, 3])
def test_an_erasure_is_right_when_the_servers_clock_differs(cluster, url, hours):
    with replica(url, index_mode="inline") as akasha:
        cluster.sql(
            f"""CREATE OR REPLACE FUNCTION {schema_of(url)}.now_ns() RETURNS bigint LANGUAGE sql
                AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1e9 + {hours} * 3.6e12)::bigint'"""
        )
        under_way = akasha.session("s", scope="ann").turn("secret")
        akasha.memory.forget("s")
        under_way.reply("secret")
        under_way.end()
        say(akasha, "afresh")
        assert story(akasha.memory) == [(1, "afresh"), (1, "Noted.")]


def test_replicas_share_a_backlog_and_finish_the_share_of_one_that_died(url, tmp_path):
    lines = [
        {"type": "prompt", "session": n, "scope": n % 7 + 1, "time": "2026-01-01", "text": "hi"}
        for n in range(150)
    ]
    (file := tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def die(progress):
        raise SystemExit

    with Memory(store=url) as one, Memory(store=url) as other:
        one.import_file(file)
        with pytest.raises(SystemExit):
            one.index(seconds=60, progress=die)
        reports = [other.index(seconds=60) for _ in range(3)]
        assert [(report.indexed, report.complete) for report in reports] == [
            (64, False),
            (86, True),
            (0, True),
        ]


def test_a_name_too_long_for_an_index_is_refused_and_holds_up_no_other(url):
    with replica(url, index_mode="inline") as akasha:
        failures = told(akasha, "plugin-error")
        say(akasha, "lost", session=os.urandom(2000).hex())
        say(akasha, "kept")
        assert "the limit is 2,000" in failures[0]["message"] and story(akasha.memory)[0] == (1, "kept")
    with pytest.raises(InvalidInput, match="as a string"):
        Memory(store=Path("index.db"))


@posix_only
def test_a_service_loses_nothing_while_replicas_and_the_server_crash(cluster):
    counts = run_service(cluster, replicas=2, tenants=8, turns=200, kills=2, restarts=1)
    assert counts["reported_stored"] > 50 and counts["searches_with_hits"]
    faults = "lost", "doubled", "misordered", "misplaced", "crossed", "seen_after_erasure", "check_problems"
    assert {fault: counts[fault] for fault in faults} == dict.fromkeys(faults, 0)


def test_a_search_says_when_the_index_could_not_catch_up(cluster, url, monkeypatch):
    with replica(url, index_mode="thread") as akasha, psycopg.connect(cluster.plain_url()) as blocker:
        blocker.execute(f"LOCK {schema_of(url)}.texts IN SHARE MODE")
        say(akasha, "heron")
        with monkeypatch.context() as patch:
            patch.setattr("akasha_session.runtime.SCOPE_WAIT_SECONDS", 0.1)
            result = akasha.memory_for("ann").search("heron")
        assert (result.hits, result.behind, len(result.notes())) == ([], True, 1)
        blocker.rollback()
        result = akasha.memory_for("ann").search("heron")
        assert result.hits and not result.behind


def test_http_the_tools_and_reminders_work_on_it(url, data_dir, home):
    with StubHost(store=url) as host:
        host.turn("We keep the quokka queue in Redis because billing connects to it.", scope="ann")
        host.tick(60)
        host.turn("Why is the quokka queue in Redis?", session="later", scope="ann")
        assert "billing" in "".join(map(str, host.reminders))
        assert "billing" in call_tool(host.akasha.memory_for("ann"), "search", {"query": "quokka"})
    with serving(data_dir, home, AKASHA_STORE=url) as client:
        assert "billing" in json.dumps(client.op("search", q="quokka"))
    assert PASSWORD not in client.output


def test_what_was_forgotten_there_is_neither_published_nor_landed(url, tmp_path, monkeypatch):
    desk, _ = two_machines(tmp_path, monkeypatch)
    shared, _ = desk.book("shared"), desk.publish()
    desk.book("private")
    with Memory(dsh_home=desk.home, store=url) as memory:
        memory.forget_many(sessions=["shared", "private"])
    shared.path.unlink()
    assert reasons(desk.publish(store=url)) == {"private": "forgotten"}
    assert reasons(desk.land(store=url)) == {"shared": "forgotten"}
