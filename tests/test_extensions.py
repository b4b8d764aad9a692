"""What plugins bring to hosts, the worker and commands alike: rules of redaction, and sources."""

import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest

from akasha_hookspecs import hookimpl
from akasha_session import Akasha, AkashaError, Memory
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.stores import files_holding, found

CARD = "4111111111111111"


class Cards:
    @hookimpl
    def akasha_redact(self, text):
        return re.sub(r"\b\d{16}\b", "[card]", text)


@pytest.fixture
def installed_cards(tmp_path, monkeypatch):
    site = tmp_path / "site"
    (info := site / "cards-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: cards\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[akasha]\ncards = card_rule\n")
    rule = "def akasha_redact(text):\n    return re.sub(r'\\d{16}', '[card]', text)\n"
    (site / "card_rule.py").write_text(f"import re\nfrom akasha_hookspecs import hookimpl\n@hookimpl\n{rule}")

    def install():
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site))

    return install


def command(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "akasha_session", *map(str, arguments)], capture_output=True, text=True
    )
    return done.stdout + done.stderr


def test_an_apps_rule_covers_the_journal_and_observations(data_dir):
    with StubHost(data_dir, plugins=[Cards()], index_mode="worker") as host:
        loop = f"Charging {CARD} once again, to be quite sure. " * 60
        host.turn(
            f"My card is {CARD}", loop, tools=[("pay", {"card": int(CARD), "note": [CARD]}, f"paid {CARD}")]
        )
    assert host.observed("loop-watch")
    assert files_holding(data_dir, CARD[:10]) == []
    assert found(data_dir, "card")


def test_a_rule_that_fails_lets_nothing_through(data_dir):
    class Broken:
        @hookimpl
        def akasha_redact(self, text):
            return 1 / 0 if CARD in text else None

    with StubHost(data_dir, plugins=[Broken()]) as host:
        host.turn(f"My card is {CARD}", "Thank you.")
    assert (files_holding(data_dir, CARD), found(data_dir, "thank")) == ([], ["stub"])
    assert "ZeroDivisionError" in host.observed("plugin-error")[0]["message"]


def test_an_installed_rule_reaches_the_worker_commands_and_what_was_indexed(home, data_dir, installed_cards):
    log = Logbook(home)
    log.exchange(f"My card is {CARD}")
    assert found(data_dir, CARD, home) == ["s1"]
    installed_cards()
    log.exchange(f"Use {CARD} again")
    with Akasha(data_dir, home) as akasha:
        assert akasha.catch_up(60)
    assert files_holding(data_dir, CARD) == []
    for words in ["transcript", "s1"], ["tail", "s1"], ["search", "card"], ["export"], ["handoff", "s1"]:
        printed = command(*words, "--home", home, "--data-dir", data_dir)
        assert "[card]" in printed and CARD not in printed


def test_a_command_that_lacks_a_hosts_rule_leaves_its_logs_alone(home, data_dir):
    log = Logbook(home)
    log.exchange(f"My card is {CARD}")
    with Akasha(data_dir, home, plugins=[Cards]) as akasha:
        assert akasha.catch_up(60)
    log.exchange(f"Use {CARD} again")
    with Memory(data_dir, home) as memory:
        assert "plugin Cards" in memory.index().errors[0]
        assert memory.search("card").hits
        with pytest.raises(AkashaError, match="plugin Cards"):
            memory.transcript("s1")
    assert files_holding(data_dir, CARD) == []


def test_a_misspelled_or_unmarked_hook_is_reported(caplog):
    class Sloppy:
        @hookimpl
        def akasha_turn_ended(self, event):
            pass

        def akasha_tool_call(self, event):
            pass

    with caplog.at_level(logging.WARNING, "akasha_session"), StubHost(plugins=[Sloppy()]) as host:
        unmarked, misspelled = (error["message"] for error in host.observed("plugin-error"))
    assert "did you mean akasha_turn_end?" in misspelled and "@hookimpl" in unmarked
    assert "Sloppy.akasha_turn_ended" in caplog.text


def test_a_data_directory_may_have_any_name(tmp_path):
    data_dir = Path(tmp_path, "a ?b=c#d%41" if sys.platform != "win32" else "a #d%41")
    with StubHost(data_dir) as host:
        host.turn("heron")
    assert json.loads(command("search", "heron", "--json", "--data-dir", data_dir))["hits"]
