"""Logs and live events that four releases of the real host wrote."""

import json

import pytest
import zstandard
from click.testing import CliRunner

from akasha_session.cli import main
from support.datasets import RECORDINGS, needs_datasets, recording
from support.stores import bodies, indexed

pytestmark = needs_datasets


def human_messages(home):
    """Read them by id, without the product's reader."""
    messages = {}
    for path in home.glob("sessions/*/*/session*.jsonl*"):
        data = path.read_bytes()
        if path.suffix == ".zstd":
            data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
        header, *rows = map(json.loads, data.split(b"\n")[:-1])
        for row in rows if header.get("origin") != "subagent" else ():
            if row["type"] == "user/message" and row["data"]["source"]["kind"] == "user":
                messages[row["data"]["id"]] = row["data"]["content"][0]["text"]
    return messages


def replay(path):
    result = CliRunner().invoke(main, ["replay", str(path), "--json"], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout)


def source(scenario, form):
    home = recording(scenario)
    return home / "live-events.jsonl" if form == "live" else next(home.glob("sessions/*/*"))


def of_kind(replayed, kind):
    return [seen for seen in replayed["observations"] if seen["kind"] == kind and not seen.get("repeat")]


@pytest.mark.parametrize(
    "home", sorted(RECORDINGS.glob("*/*")), ids=lambda home: f"{home.parent.name}/{home.name}"
)
def test_each_human_message_is_indexed_once(home, data_dir):
    report = indexed(data_dir, home)
    assert (report.errors, report.warnings) == ([], [])
    assert sorted(bodies(data_dir, "intent")) == sorted(human_messages(home).values())
    again = indexed(data_dir, home)
    assert (again.added, again.indexed, again.unchanged) == (0, 0, report.indexed)


@pytest.mark.parametrize("form", ["live", "log"])
@pytest.mark.parametrize(
    ("scenario", "loops"),
    [("loop", [(1, "text"), (2, "reasoning"), (3, "tools")]), ("chat", []), ("tools", [])],
)
def test_replay_reports_the_loops_and_no_others(scenario, loops, form):
    replayed = replay(source(scenario, form))
    assert [(seen["turn"], seen["stream"]) for seen in of_kind(replayed, "loop-watch")] == loops
    assert of_kind(replayed, "plugin-error") == []
    assert replayed["bar"].startswith("[akasha]")


@pytest.mark.parametrize("form", ["live", "log"])
def test_replay_names_only_the_compaction_that_succeeded(form):
    replayed = replay(source("compaction", form))
    assert [seen["indexed"] for seen in of_kind(replayed, "session-compact")] == [True]
    assert "searchable" in replayed["bar"]


def test_the_bar_seldom_changes_in_160_turns():
    replayed = replay(source("long", "log"))
    assert (len(of_kind(replayed, "density")), of_kind(replayed, "loop-watch")) == (160, [])
    assert 3 <= len(replayed["barChanges"]) <= 16
