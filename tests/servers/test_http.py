"""Every op of the route, on a real server process."""

import json
from datetime import UTC, datetime

import pytest

from akasha_session import Memory
from akasha_session.observation_log import append_observation, log_paths
from support.logbook import Logbook
from support.processes import eventually
from support.prose import prose
from support.serving import INTERVAL, ROUTE, mounted, serving

LONG_TEXT = prose(9000)
SECRET = "sk-" + "a1B2c3D4" * 5


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    Logbook(home, "older", cwd="/srv/harbour", time=1_700_000_000_000).exchange(
        "潮汐表用什么时区？", "用 UTC。"
    )

    book = Logbook(home, "long", time=1_750_000_000_000)
    for turn in range(1, 41):
        reply = "Let me look once more. " * 80 if turn == 30 else prose(1000, bold=turn, seed=turn)
        book.exchange(f"Step {turn}", reply)

    book = Logbook(home, "tides")
    first, _ = book.exchange("Why is the tide table in UTC?", "Harbours share it.", "Think of zones.")
    book.start_turn()
    book.tool("bash", {"command": f"deploy --key {SECRET}"}, "no route\n[exit code: 3]")
    last = book.assistant(LONG_TEXT)
    book.end_turn()
    book.compact(first, last, "Tables use UTC.")
    book.exchange("And the moon?")
    with serving(tmp_path_factory.mktemp("data"), home) as client:
        eventually(lambda: client.op("status")["complete"])
        yield client
    assert "Traceback" not in client.output


def test_status(server):
    status = server.op("status")
    assert [status[name] for name in ("sessions", "segments", "replaces")] == [3, 90, 1]
    assert status["schema_version"] >= 1
    assert status["syncing"] is False
    assert status["last_sync"] == status["lastResult"]["time"]


def test_sessions_come_newest_first_in_pages(server):
    reply = server.op("sessions", limit=100_000)
    assert [row["session_id"] for row in reply["rows"]] == ["tides", "long", "older"]
    expected = {
        "title": "Why is the tide table in UTC?",
        "cwd": "/srv/demo",
        "turn_count": 3,
        "archived": False,
    }
    assert reply["rows"][0].items() >= (expected | {"input_tokens": 300, "output_tokens": 30}).items()
    page = server.op("sessions", offset=1, limit=1)
    assert (page["total"], [row["session_id"] for row in page["rows"]]) == (3, ["long"])
    assert server.op("sessions", project="harbour")["total"] == 1
    assert [server.op("sessions", source=source)["total"] for source in ("dsh", "journal")] == [3, 0]
    assert (
        server.op("choices").items()
        >= {"projects": ["/srv/demo", "/srv/harbour"], "sources": ["dsh"]}.items()
    )


def test_session_rows_name_event_types_and_what_is_folded(server):
    reply = server.op("session", session="tid")
    assert reply["session"]["session_id"] == "tides"
    assert [(row["turn"], row["kind"], row["segment"], row["on_surface"]) for row in reply["rows"]] == [
        (1, "user/message", "intent", False),
        (1, "assistant/message", "process", False),
        (1, "assistant/message", "conclusion", False),
        (2, "tool/result", "action", False),
        (2, "assistant/message", "conclusion", False),
        (2, "user/message", "summary", True),
        (3, "user/message", "intent", True),
        (3, "assistant/message", "conclusion", True),
    ]
    assert reply["rows"][4]["text"] == LONG_TEXT
    assert SECRET not in str(reply)


@pytest.mark.parametrize(
    ("turn", "turns"), [("3", {3}), ("2-4", {2, 3, 4}), (" 39 - 99 ", {39, 40}), ("77", set())]
)
def test_session_by_turns(server, turn, turns):
    assert {row["turn"] for row in server.op("session", session="long", turn=turn)["rows"]} == turns


def test_session_with_search_text_or_unknown(server):
    assert server.op("session", session="older", fields="search")["rows"][1]["search_text"] == "用 UTC。"
    unknown = server.op("session", session="nobody")
    assert (unknown["session"], unknown["rows"]) == (None, [])


def test_surface_and_recall_default_to_the_latest_session(server):
    surface, recall = server.op("surface"), server.op("recall")
    assert surface["session_id"] == recall["session_id"] == "tides"
    checkpoint, *later = surface["on_surface"]
    assert [entry["text"] for entry in later] == ["And the moon?", "Noted."]
    folded = surface["compressed_pointers"]
    assert {pointer["replaced_by"] for pointer in folded} == {checkpoint["seq"]}
    assert folded[0]["surface_text"] == "Why is the tide table in UTC?"
    assert (
        recall["gross_saved"] == sum(pointer["surface_tokens"] for pointer in folded) - checkpoint["tokens"]
    )
    counts = [recall[name] for name in ("compress_pairs", "recall_pairs", "live_pairs", "recall_tokens")]
    assert (counts, len(recall["pairs"]), bool(recall["basis"])) == ([1, 0, 1, 0], 1, True)


def test_search(server):
    reply = server.op("search", q="UTC")
    assert (reply["query"], [hit["rank"] for hit in reply["hits"]]) == ("UTC", [1, 2, 3])
    for hit in reply["hits"]:
        rows = server.op("session", session=hit["session_id"], turn=hit["turn"])["rows"]
        shared = {name: hit[name] for name in ("seq", "kind", "time", "on_surface")}
        assert any(row.items() >= shared.items() for row in rows)
        assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["UTC"]
    assert [hit["session_id"] for hit in server.op("search", q="时区")["hits"]] == ["older"]
    assert len(server.op("search", q="UTC", session="older")["hits"]) == 1
    assert [hit["segment"] for hit in server.op("search", q="UTC", folded=True)["hits"]] == ["intent"]
    assert server.op("search", q="zones")["left_out"]["reasoning"] == 1
    assert len(server.op("search", q="step")["hits"]) == 20


def test_transcript_pages_cover_a_session_in_both_directions(server):
    for bound, neighbour, turn in (("from", "later", 0), ("to", "earlier", 999)):
        seen = []
        while turn is not None:
            page = server.op("transcript", session="long", **{bound: turn})
            seen, turn = seen + [each["turn"] for each in page["turns"]], page[neighbour]
        assert sorted(seen) == list(range(1, 41))
    assert server.op("transcript", session="long", **{"from": 999})["turns"][-1]["turn"] == 40


def test_a_long_text_comes_in_two_steps(server):
    row = server.op("transcript", session="tides")["turns"][1]["rows"][1]
    assert row["text"] == LONG_TEXT[: -row["missing"]]
    assert server.op("text", session="tides", turn=2, ordinal=row["ordinal"])["text"] == LONG_TEXT


def test_tree_opens_a_level_at_a_time(server):
    top = server.op("tree", session="long")["nodes"]
    assert [(node["first_turn"], node["last_turn"]) for node in top] == [(1, 32), (33, 40)]
    leaves = server.op("tree", session="long", node=top[0]["name"])["nodes"]
    assert [leaf["first_turn"] for leaf in leaves] == [1, 9, 17, 25]


def test_scan_finds_loops_only_when_asked(server):
    quick, full = server.op("scan", session="long"), server.op("scan", session="long", loops=True)
    assert quick["density"][0] == {"turn": 1, "rate": 1.0, "tier": None}
    assert quick["density"][2]["tier"] == "green"
    assert (quick["density"][-1]["tier"], quick["loops"]) == ("yellow", [])
    assert [(loop["turn"], loop["segment"]) for loop in full["loops"]] == [(30, "conclusion")]
    assert server.op("scan", session="tides")["compactions"] == [2]


def test_answers_catch_up_and_the_cache_follows(tmp_path):
    with serving(tmp_path / "data", tmp_path) as server:
        assert server.op("surface")["session_id"] is server.op("recall")["session_id"] is None
        book = Logbook(tmp_path)
        book.exchange("first")
        assert len(server.op("surface")["on_surface"]) == len(server.op("surface")["on_surface"]) == 2
        book.exchange("second")
        assert len(server.op("surface")["on_surface"]) == 4
        assert server.op("status")["cache"] == {"hits": 1, "misses": 2, "entries": 1}


def test_a_manual_server_reads_logs_only_when_asked(tmp_path):
    book = Logbook(tmp_path)
    with serving(tmp_path / "data", tmp_path, **{INTERVAL: "0"}) as server:
        for word, path, body in (("neap", f"{ROUTE}?op=sync", None), ("ebb", ROUTE, '{"op": "sync"}')):
            eventually(lambda: not server.op("status")["syncing"])
            book.exchange(word)
            assert server.op("search", q=word)["hits"] == []
            reply = server.request(path, "POST", body).json
            assert reply["accepted"] is reply["lastResult"]["ok"] is True
            assert eventually(lambda word=word: server.op("search", q=word)["hits"])


def test_it_syncs_by_itself(tmp_path):
    with serving(tmp_path / "data", tmp_path, **{INTERVAL: "50"}) as server:
        server.op("status")
        Logbook(tmp_path).exchange("neap")
        assert eventually(lambda: server.op("pulse", wait=False)["segments"] == 2)


def test_a_fork_counts_neither_the_turns_nor_the_loops_that_it_inherited(tmp_path):
    book = Logbook(tmp_path, "trunk")
    book.exchange("Look", "Let me look once more. " * 80)
    book.fork("branch").exchange("Stop looking")
    with serving(tmp_path / "data", tmp_path) as server:
        [day] = server.op("activity")["rows"]
        assert (day["turns"], day["input_tokens"], day["source"]) == (2, 200, "dsh")
        eventually(lambda: not server.op("loops")["unread"])
        [loop] = server.op("loops", since=day["day"])["rows"]
        assert (loop["session_id"], loop["day"], loop["tokens"] > 0) == ("trunk", day["day"], True)
        assert server.op("loops", since="2999-01-01")["rows"] == []
        [child] = server.op("sessions", parent="trunk")["rows"]
        assert child["fork"] == {"after_turn": 1, "prompt": "Stop looking"}


def test_a_reminder_of_a_shared_scope_is_placed_by_time_and_shown_to_no_other(tmp_path):
    book = Logbook(tmp_path, "main")
    for prompt in ("first", "second", "third"):
        book.exchange(prompt)
    with Memory(tmp_path / "data", tmp_path) as memory, mounted(memory) as server:
        second = datetime.fromtimestamp(book.rows[8]["time"] / 1000, UTC).isoformat()
        seen = {"ts": second, "kind": "reminder", "session": "main", "turn": 1, "trigger": "prompt"}
        for line in (
            seen | {"shared_scope": memory.shared_scope, "text": "ours"},
            seen | {"shared_scope": memory.shared_scope, "text": "a tenant's", "scope": "ann"},
            seen | {"shared_scope": "default", "text": "another home's"},
            seen | {"shared_scope": memory.shared_scope, "text": "damaged", "ts": None},
        ):
            append_observation(log_paths(memory.data_dir), json.dumps(line))
        eventually(lambda: server.op("pulse")["complete"])
        turns = server.op("transcript", session="main")["turns"]
        assert [[reminder["text"] for reminder in turn["reminders"]] for turn in turns] == [[], ["ours"], []]
