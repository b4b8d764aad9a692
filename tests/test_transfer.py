import json

import pytest
from click.testing import CliRunner

from akasha_session import InvalidInput, Memory
from akasha_session.cli import main
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.stores import files_holding

EARLIER = [
    {"session": 7, "type": "prompt", "time": "2025-03-01T09:00:00Z", "text": "Where is my parcel?"},
    {"session": "other", "type": "prompt", "time": 1740819600500, "text": "API_KEY=" + "0a1b2c3d" * 4},
    {
        "session": 7,
        "type": "reply",
        "time": "2025-03-01T09:00:02Z",
        "text": "In Leeds.",
        "output_tokens": 3.0,
    },
    {"session": 7, "type": "prompt", "time": "2025-03-01T09:01:00Z", "text": "Thanks."},
]


def run(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def write(path, records, ending="\n"):
    path.write_bytes("".join(json.dumps(record) + ending for record in records).encode())
    return path


def remembered(data_dir, scope):
    with Memory(data_dir) as everything:
        memory = everything.scoped(scope)
        memory.index()
        assert memory.check().problems == []
        return {
            (s.id, s.cwd, s.turn_count, s.input_tokens, s.created_ms): [
                (g.turn, g.time_ms, g.kind, g.text, g.outcome, g.on_surface) for g in memory.segments(s.id)
            ]
            for s in memory.sessions().rows
        }


def test_a_tenant_moves_whole_and_alone_and_a_repeat_adds_only_what_is_new(tmp_path):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "export.jsonl"
    with StubHost(old) as host:
        host.turn("secret of another", scope="stayer")
        for round_, expected in enumerate(["Added 11 messages", "Added 11 messages", "Added 0 messages"]):
            if round_ < 2:
                host.tick(60)
                host.turn("发票", "ok", "hmm", tools=[("bash", {"command": "ls"}, "no", True)], scope="mover")
                host.compact(scope="mover")
                host.tick(60)
                host.turn("again", "ok", tools=[("bash", {"command": "ls"}, "a.txt")], scope="mover")
            file.write_text(run("export", "--scope", "mover", "--data-dir", old), encoding="utf-8")
            assert run("import", file, "--data-dir", new).startswith(expected)
            assert remembered(new, "mover") == remembered(old, "mover")
    assert files_holding(new, "another") == []


def test_a_hosts_session_can_be_exported_and_is_not_imported_beside_itself(tmp_path, home, data_dir):
    Logbook(home).exchange("heron")
    places = ["--home", home, "--data-dir", data_dir]
    (file := tmp_path / "all.jsonl").write_text(run("export", "s1", *places), encoding="utf-8")
    types = [json.loads(line)["type"] for line in file.read_text().splitlines()]
    assert types == ["session", "turn", "prompt", "reply", "end"]
    assert run("import", file, *places).startswith("Added 0 messages")


@pytest.mark.parametrize(("start", "ending"), [(b"", "\n"), (b"\xef\xbb\xbf", "\r\n\r\n")])
def test_an_apps_earlier_conversations_come_in_redacted_with_their_times(tmp_path, data_dir, start, ending):
    file = write(tmp_path / "chats.jsonl", EARLIER, ending)
    file.write_bytes(start + file.read_bytes())
    with Memory(data_dir) as memory:
        report = memory.scoped("u").import_file(file)
        memory.index()
        assert (report.sessions, report.added) == (2, 4)
        assert [(s.turn, s.time_ms // 1000) for s in memory.segments(7)] == [
            (1, 1740819600),
            (1, 1740819602),
            (2, 1740819660),
        ]
        assert (memory.session(7).output_tokens, memory.check().notes) == (3, [])
    assert files_holding(data_dir, "0a1b2c3d") == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"type": "message"}, "choose from"),
        ({"time": "01/02/2025"}, "either way round"),
        ({"time": "3d"}, "a fixed one"),
        ({"time": "1969-07-20"}, "from 1970 on"),
        ({"time": None}, "needs 'time'"),
        ({"type": "reply", "output_tokens": 1.5}, "must be a whole number"),
        ({"text": 5}, "text must be text"),
        ({"content": "x"}, "no field 'content'"),
        ({"scope": "another"}, "'another', not 'u'"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(tmp_path, data_dir, change, cause):
    file = write(tmp_path / "chats.jsonl", [*EARLIER, EARLIER[0] | change])
    with Memory(data_dir) as memory:
        with pytest.raises(InvalidInput, match=f"line 5.*{cause}"):
            memory.scoped("u").import_file(file)
        assert memory.index().indexed == 0


def test_a_prompt_without_text_is_imported_once(tmp_path, data_dir):
    file = write(tmp_path / "chats.jsonl", [EARLIER[0] | {"text": ""}, EARLIER[2]])
    with Memory(data_dir) as memory:
        assert [memory.scoped("u").import_file(file).added for _ in range(2)] == [2, 0]


def test_an_export_passes_over_a_session_that_is_forgotten_meanwhile(data_dir):
    with StubHost(data_dir) as host:
        for session in "abc":
            host.tick(60)
            host.turn("heron", session=session)
        next(records := host.akasha.memory.export())
        host.akasha.memory.forget("b")
        assert {record["session"] for record in records} == {"a", "c"}
