"""Whatever goes wrong inside, the host goes on."""

import json
import os
import shutil

import pluggy
import pytest

from akasha_hookspecs import AssistantMessage, PromptContext, TurnEnd, UserMessage, hookimpl, specs
from akasha_session import Akasha, AkashaError
from akasha_session.observation_log import read_observations
from akasha_session.testing import StubHost
from support.processes import posix_only, run_python
from support.prose import prose
from support.watched import Watched


class Broken:
    @hookimpl(tryfirst=True)
    def akasha_stream_chunk(self, event):
        raise RuntimeError("every chunk")

    @hookimpl(tryfirst=True)
    def akasha_turn_end(self):
        raise RuntimeError("turn end")

    @hookimpl
    def akasha_prompt_context(self, event):
        return 42

    @hookimpl(wrapper=True)
    def akasha_assistant_message(self, event):
        raise RuntimeError("before the others")
        yield

    @hookimpl(wrapper=True, specname="akasha_prompt_context")
    def akasha_wrap_context(self):
        yield
        raise RuntimeError("after the others")


def test_a_plugin_that_raises_stops_neither_the_host_nor_the_others():
    with StubHost(plugins=[Broken()]) as host:
        host.turn("hello", prose(2500))
        assert "Memory: 2+ segments" in host.context() and "green" in host.context()
    messages = [seen["message"].removeprefix("RuntimeError: ") for seen in host.observed("plugin-error")]
    assert messages == ["every chunk", "before the others", "turn end", "after the others"]


def test_an_answer_of_the_wrong_kind_is_reported_and_never_reaches_the_host(data_dir):
    class Careless:
        @hookimpl
        def akasha_stream_chunk(self, event):
            return len(event.text)

        @hookimpl
        def akasha_tool_call(self, event):
            return "no"

        @hookimpl
        def akasha_tool_result(self, event):
            return False

    with Watched(data_dir, plugins=[Careless]) as akasha, akasha.session("s").turn("hello") as run:
        run.request([{"role": "user", "content": "hello"}])
        assert not run.chunk("Hi.") and run.reply("Hi.")
        assert run.use_tool("1", "work", {}, lambda *_: "done") == "done"
    assert [seen["message"] for seen in akasha.observed("plugin-error")] == [
        "TypeError: it must return a Cancel or None, not int",
        "TypeError: it must return a Refuse or None, not str",
        "TypeError: it must return a Cancel or None, not bool",
    ]


def test_a_subscriber_that_raises_keeps_nothing_from_the_others(stub_host):
    stub_host.akasha.signals.subscribe(lambda observation: 1 / 0)
    stub_host.turn("hello", prose(2500))
    assert "green" in stub_host.context()
    assert len(stub_host.observed("plugin-error")) == 1


def test_the_plugins_are_guarded_on_a_hosts_own_manager(data_dir):
    manager = pluggy.PluginManager("akasha")
    manager.add_hookspecs(specs)
    with Akasha(data_dir, plugins=[Broken()], index_mode="inline") as akasha:
        for plugin in akasha.plugins:
            manager.register(plugin)
        manager.hook.akasha_user_message(event=UserMessage(session="s", text="hello"))
        manager.hook.akasha_turn_end(event=TurnEnd(session="s", turn=1))
        assert akasha.prompt_context("s") in manager.hook.akasha_prompt_context(
            event=PromptContext(session="s")
        )
        assert "1+ segments" in akasha.prompt_context("s")


@pytest.mark.parametrize("mode", ["worker", "inline"])
@posix_only
def test_a_read_only_data_directory_leaves_the_host_running(data_dir, mode):
    data_dir.mkdir(mode=0o500)
    as_root = ["setpriv", "--bounding-set", "-dac_override", "--inh-caps", "-dac_override"] * (
        os.geteuid() == 0
    )
    if as_root and not shutil.which("setpriv"):
        pytest.skip("root ignores file modes, and setpriv is not there to stop that")
    script = """
        import sys
        from akasha_session.testing import StubHost
        with StubHost(sys.argv[1], index_mode=sys.argv[2]) as host:
            host.turn("hello", "**bold** " * 300)
            host.compact()
            host.akasha.catch_up(60)
            print(host.context(), {seen["kind"] for seen in host.observations})
    """
    printed = run_python(script, data_dir, mode, prefix=as_root, warns="Permission denied")
    assert all(
        part in printed for part in ("red", "may not be searchable", "session-index-error", "plugin-error")
    )
    assert list(data_dir.iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"data_dir": "<AKASHA_DIR>/data"}, "placeholder <AKASHA_DIR>"),
        ({"dsh_home": "no/such/home"}, "no such folder"),
        ({"debounce_seconds": -1}, "debounce_seconds must be .* not -1"),
        ({"timer_seconds": "60"}, "timer_seconds"),
        ({"on_loop": "stop"}, "'observe' or 'notice' or 'cancel' or 'recover', not 'stop'"),
        ({"density_thresholds": (40, 15, 120)}, "rising"),
        ({"langauge": "zh"}, "unknown setting 'langauge'"),
    ],
)
def test_a_wrong_setting_stops_start_up_and_is_named(settings, cause):
    with pytest.raises(AkashaError, match=cause):
        Akasha(**settings)


def test_a_given_plugin_with_a_wrong_hook_is_named(data_dir):
    class Mistyped:
        @hookimpl
        def akasha_turn_end(self, evnt): ...

    with pytest.raises(AkashaError, match="evnt"):
        Akasha(data_dir, plugins=[Mistyped()])


def test_installed_plugins_are_loaded_and_a_broken_one_is_reported(data_dir, tmp_path, monkeypatch):
    (tmp_path / "greeter.py").write_text(
        "from akasha_hookspecs import hookimpl\n@hookimpl\ndef akasha_prompt_context(): return 'Hello.'\n"
    )
    (tmp_path / "greeter-1.dist-info").mkdir()
    (tmp_path / "greeter-1.dist-info" / "METADATA").write_text("Name: greeter\nVersion: 1\n")
    (tmp_path / "greeter-1.dist-info" / "entry_points.txt").write_text(
        "[akasha]\nbad = no_such\ngood = greeter\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with Akasha(data_dir, index_mode="inline") as akasha, StubHost() as host:
        assert (akasha.prompt_context("s"), host.context()) == ("Hello.", "")
    assert [seen["plugin"] for seen in read_observations(data_dir, "plugin-error")] == ["bad"]


def test_two_instances_share_nothing():
    with StubHost() as first, StubHost() as second:
        first.turn("hello", prose(2500))
        assert (second.context(), second.observed("density")) == ("", [])


def test_an_empty_session_id_is_ignored(stub_host):
    before = list(stub_host.observations)
    stub_host.turn("hello", prose(2500), session="")
    assert (stub_host.observations, stub_host.context("")) == (before, "")


def test_hooks_do_nothing_after_close(data_dir):
    with Akasha(data_dir, index_mode="inline") as akasha:
        pass
    akasha.hook.akasha_assistant_message(event=AssistantMessage(session="s", text="late"))
    assert (akasha.prompt_context("s"), (data_dir / "journal").exists()) == ("", False)


def test_observations_are_logged_as_they_are_sent(data_dir):
    with StubHost(data_dir) as host:
        host.turn("你好", "again and again " * 100)
    lines = (data_dir / "logs" / "hooks.jsonl").read_text(encoding="utf-8").splitlines()
    assert sorted(map(json.loads, lines), key=repr) == sorted(host.observations, key=repr)
    assert {"v": 1, "kind": "session-armed", "pid": os.getpid()}.items() <= host.observations[0].items()


def test_the_observation_log_is_bounded(stub_host):
    for number in range(130):
        stub_host.akasha.signals.emit("filler", number=number, text="." * 100_000)
    data_dir = stub_host.akasha.settings.data_dir
    assert sum(path.stat().st_size for path in (data_dir / "logs").iterdir()) < 11 << 20
    numbers = [seen["number"] for seen in read_observations(data_dir, "filler")]
    assert numbers == list(range(numbers[0], 130))


@posix_only
@pytest.mark.parametrize("folder", ["~no-such-user/data", "a\0b", 7])
def test_what_names_no_folder_is_refused_by_its_setting(folder):
    with pytest.raises(AkashaError, match=r"data_dir is .* names no folder"):
        Akasha(folder)
