import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.errors import InvalidInput, NotFound
from support.logbook import START_MS, Logbook

SECRET = "sk-" + "Zq8" * 12


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path / "data", tmp_path) as memory:
        yield memory


def chat(home, turns, session="s1", **header):
    log = Logbook(home, session, **header)
    for turn in range(1, turns + 1):
        log.exchange(f"Question {turn} on the harbour", f"Answer {turn} on the harbour")
    return log


def texts(passage):
    return [excerpt.segment.text for excerpt in passage.excerpts]


def test_sessions_are_listed_newest_first_and_filtered(tmp_path, memory):
    chat(tmp_path, 1, "old", cwd="C:\\Work\\Tides")
    chat(tmp_path, 2, "new", cwd="c:/work/tides", time=START_MS + 60_000)
    chat(tmp_path, 1, "helper", time=START_MS + 120_000, origin="subagent")
    (tmp_path / "storages").mkdir()
    (tmp_path / "storages" / "workspace.json").write_text('{"global": {"archivedSessionIds": ["old"]}}')
    memory.index()

    def ids(**filters):
        listing = memory.sessions(**filters)
        return listing.total, [session.id for session in listing.rows]

    assert ids() == (3, ["helper", "new", "old"])
    assert ids(offset=1, limit=1) == (3, ["new"])
    assert ids(offset=10**30, limit=None) == (3, [])
    assert (
        ids(project="Tides")
        == ids(project="C:\\WORK\\tides\\")
        == ids(subagents=False)
        == (2, ["new", "old"])
    )
    assert ids(project="ides") == (0, [])
    assert ids(archived=True) == (1, ["old"])
    assert memory.session().id == "new"
    with pytest.raises(InvalidInput, match=r"limit .* not -1"):
        ids(limit=-1)


def test_segments_and_turns_tell_what_happened_in_order(tmp_path, memory):
    log = chat(tmp_path, 2)
    log.start_turn()
    log.user("Run the tests")
    failed = log.tool("bash", {"command": "pytest", "path": "a.py"}, "1 failed\n[exit code: 1]")
    log.call("read", {"file_path": "b.py"})
    log.flush()
    memory.index()

    intent, action, pending = memory.segments("s1", turns=(3, 3))
    assert (intent.event, intent.text, intent.turn, intent.on_surface) == (
        "user/message",
        "Run the tests",
        3,
        True,
    )
    assert (action.seq, action.event, action.tool, action.files) == (failed, "tool/result", "bash", ("a.py",))
    assert (action.outcome, action.exit_code) == ("failed", 1)
    assert (pending.event, pending.outcome) == ("tool/call", "pending")
    assert [segment.turn for segment in memory.segments("s1", turns=(2, 10**30))] == [2, 2, 3, 3, 3]
    assert [segment.turn for segment in memory.segments("s1", kind="intent", offset=1, limit=1)] == [2]
    assert memory.segments("s1", turns=(7, 9)) == []
    assert [(turn.turn, turn.ended) for turn in memory.turns("s1")] == [
        (1, "completed"),
        (2, "completed"),
        (3, None),
    ]
    with pytest.raises(InvalidInput, match="turns 3-2"):
        memory.segments("s1", turns=(3, 2))


def test_read_gives_a_message_between_its_neighbours(tmp_path, memory):
    log = Logbook(tmp_path)
    log.exchange("one", "two")
    _, reply = log.exchange("three", "four", reasoning="hmm")
    log.exchange("five", "six")
    memory.index()

    assert texts(memory.read("s1", reply, context=1)) == ["three", "four", "five"]
    assert texts(memory.read("s1", reply, context=1, reasoning=True)) == ["three", "hmm", "four"]
    assert texts(memory.read("s1", reply + 1, context=0)) == ["five"]
    assert texts(memory.read("s1", log.seq - 1, context=0)) == ["six"]
    with pytest.raises(NotFound, match="no seq 999"):
        memory.read("s1", 999)


def test_a_long_text_is_read_in_pages_or_from_a_word(tmp_path, memory):
    log = Logbook(tmp_path)
    reply = "".join(f"line {number} 潮汐\n" for number in range(3000))
    prompt, seq = log.exchange("Print it", reply)
    memory.index()

    pages, offset = [], 0
    while offset is not None:
        passage = memory.read("s1", seq, budget=9000, offset=offset, context=0)
        pages, offset = pages + texts(passage), passage.next_offset
    assert "".join(pages) == reply
    assert "line 2500 " in texts(memory.read("s1", seq, budget=500, find="LINE 2500"))[0]
    neighbour = memory.read("s1", prompt).excerpts[1]
    assert 0 < neighbour.end < neighbour.length == len(reply)
    with pytest.raises(NotFound, match="does not hold 'kelp'"):
        memory.read("s1", seq, find="kelp")
    with pytest.raises(InvalidInput, match="has only"):
        memory.read("s1", seq, offset=len(reply))


def test_read_keeps_to_any_budget(tmp_path, memory):
    log = Logbook(tmp_path)
    for size in (1, 700, 30, 2000, 90):
        log.exchange("ask " * size, "tell " * size)
    memory.index()
    ordinals = {segment.seq: segment.ordinal for segment in memory.segments("s1")}

    @given(st.sampled_from(sorted(ordinals)), st.integers(1, 20_000), st.integers(0, 12))
    def holds(seq, budget, context):
        passage = memory.read("s1", seq, budget=budget, context=context)
        shown = [excerpt.segment.ordinal for excerpt in passage.excerpts]
        assert 0 < sum(map(len, texts(passage))) <= budget
        assert ordinals[seq] in shown
        assert shown == list(range(shown[0], shown[-1] + 1))

    holds()


@pytest.mark.parametrize(
    ("turns", "widths"),
    [(0, [0]), (8, [1]), (16, [2]), (17, [3, 1]), (64, [8, 2]), (65, [9, 3, 1]), (400, [50, 13, 4])],
)
def test_the_tree_groups_by_four_while_its_top_has_more_than_two_nodes(tmp_path, memory, turns, widths):
    chat(tmp_path, turns)
    memory.index()
    tree = memory.tree("s1", depth=3)

    assert (tree.levels, tree.top_nodes) == (len(widths), widths[-1])
    nodes = {node.name: node for node in tree.nodes}
    for level, width in enumerate(widths, 1):
        layer = [node for node in tree.nodes if node.level == level]
        assert [node.name for node in layer] == [f"{level}.{number + 1}" for number in range(width)]
        assert sum(node.segments for node in layer) == 2 * turns
    for node in tree.nodes:
        assert f"Question {node.first_turn} " in node.gist
        assert f"Answer {node.last_turn} " in node.gist
        if node.children:
            first, last = nodes[node.children[0]], nodes[node.children[-1]]
            assert (node.first_seq, node.last_time_ms) == (first.first_seq, last.last_time_ms)


def test_a_hit_names_a_node_whose_keywords_set_it_apart(tmp_path, memory):
    log = chat(tmp_path, 16)
    memory.index()
    for turn in range(8):
        log.exchange(
            f"数据库的迁移: fix alembic in the harbour {'and so on ' * 200}", f"Alembic, step {turn}."
        )
    memory.index()

    [node] = memory.tree("s1", memory.search("alembic").hits[0].node).nodes
    assert (node.name, node.first_turn, node.last_turn) == ("1.3", 17, 24)
    assert node.keywords[0] == "alembic"
    assert {"数据库", "迁移"} <= set(node.keywords)
    assert len(node.gist) <= 400
    assert {segment.node for segment in memory.segments("s1", node="1.3")} == {"1.3"}
    with pytest.raises(NotFound, match=r"no node 1\.4: its levels end at 1\.3, 2\.1"):
        memory.tree("s1", "1.4")
    with pytest.raises(InvalidInput, match="'first' is not a node"):
        memory.tree("s1", "first")


@pytest.mark.parametrize("version", [0, 3, 4])
def test_the_surface_the_history_and_the_transcript_after_two_compactions(tmp_path, memory, version):
    log = Logbook(tmp_path, version=version)
    first, second = log.exchange("a" * 400, "b" * 400), log.exchange("c" * 40, "d" * 40)
    checkpoint = log.compact(*first, summary="s" * 21)
    log.start_turn()
    result = log.tool("bash", {"command": "ls"}, "no such file", is_error=True)
    log.end_turn()
    last = log.compact(checkpoint, second[0], summary="t" * 181)
    memory.index()

    surface = memory.surface("s1")
    assert [entry.seq for entry in surface.entries] == [last, second[1], result]
    assert {entry.seq: entry.replaced_by for entry in surface.folded} == {
        **dict.fromkeys(first, checkpoint),
        **dict.fromkeys([checkpoint, second[0]], last),
    }
    assert surface.entries[1].text == "d" * 40
    history = memory.derive_messages("s1")
    assert [m.seq for m in history] == [last, second[1], result - 1, result]
    assert [m.role for m in history] == ["user", "assistant", "assistant", "tool"]
    assert [call.name for call in history[2].tool_calls] == ["bash"]
    assert (history[-1].text, history[-1].is_error, history[-1].tool_call_id[:5]) == (
        "no such file",
        True,
        "call-",
    )
    assert [(m.seq, m.replaced_by) for m in memory.transcript("s1")] == [
        *[(seq, checkpoint) for seq in first],
        (second[0], last),
        (second[1], None),
        (result - 1, None),
        (result, None),
    ]


def test_replacements_are_accounted_for(tmp_path, memory):
    log = Logbook(tmp_path)
    first, second, third = (log.exchange("x" * 400, "y" * 400) for _ in range(3))
    folded_again = log.user("s" * 40, "compact-checkpoint", log.replace(*first))
    log.user("t" * 80, "compact-checkpoint", log.replace(folded_again, second[1]))
    log.user("r" * 1000, "recall", log.replace(third[0], third[0]))
    log.flush()
    memory.index()

    recall = memory.recall("s1")
    assert [(p.kind, p.removed_tokens, p.tokens, p.removed_rows, p.live) for p in recall.pairs] == [
        ("compress", 200, 10, 2, False),
        ("compress", 210, 20, 3, True),
        ("recall", 100, 250, 1, True),
    ]
    assert (recall.gross_saved, recall.recall_tokens) == (190, 250)
    assert (recall.compress_pairs, recall.recall_pairs, recall.live_pairs) == (2, 1, 2)


def test_a_fork_reads_what_it_inherited(tmp_path, memory):
    fork = chat(tmp_path, 1).fork("branch")
    fork.exchange("Own question", "Own answer")
    memory.index()

    assert [segment.inherited for segment in memory.segments("branch")] == [True, True, False, False]
    assert len(memory.transcript("branch")) == 4
    assert memory.check().ok


READERS = [
    "session",
    "segments",
    "turns",
    "tree",
    "surface",
    "recall",
    "derive_messages",
    "transcript",
    "check",
]


def test_no_reader_returns_a_secret(tmp_path, memory):
    log = Logbook(tmp_path)
    seq, _ = log.exchange(f"Use {SECRET}", f"Using {SECRET}", reasoning=SECRET)
    log.start_turn()
    log.user(f"context {SECRET}", source="runtime-context")
    call = {"type": "tool-call", "id": "c", "name": "bash", "arguments": f'{{"command": "echo\\n{SECRET}"}}'}
    log.event("assistant/message", {"message": {"role": "assistant", "content": [call]}}, surfaceOp="append")
    log.tool("bash", {"command": f"echo {SECRET}"}, SECRET)
    log.end_turn()
    memory.index()

    replies = [getattr(memory, name)("s1") for name in READERS] + [memory.read("s1", seq), memory.sessions()]
    assert "zq8" not in repr(replies).lower()
    assert "echo" in attrs.asdict(memory.transcript("s1")[3])["tool_calls"][0]["arguments"]


@pytest.mark.parametrize("reader", READERS)
def test_no_reader_sees_another_scope(tmp_path, memory, reader):
    chat(tmp_path, 1)
    memory.index()
    stranger = memory.scoped("stranger")

    assert getattr(memory.scoped(memory.shared_scope), reader)("s1")
    assert (stranger.sessions().total, stranger.check().sessions) == (0, 0)
    with pytest.raises(NotFound):
        getattr(stranger, reader)("s1")


def test_a_gist_ends_in_a_finding_and_keywords_are_words(tmp_path, memory):
    log = Logbook(tmp_path, "s1")
    log.exchange("检查数据库连接超时问题", "Perfect! The pool isn't closed in a1b2c3d4.\n```\nqzx = 1\n```")
    log.exchange("修复订单数据库索引", "It leaks one connection a request. Let me look at the code:")
    log.exchange("continue", "Now let me run the tests:")
    memory.index()
    [node] = memory.tree("s1").nodes
    assert node.gist == "检查数据库连接超时问题 / 修复订单数据库索引 → It leaks one connection a request."
    assert "数据库" in node.keywords
    assert not {"isn", "qzx", "a1b2c3d4", "perfect", "库连", "单数"} & set(node.keywords)
