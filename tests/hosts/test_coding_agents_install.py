"""`install`, `uninstall` and `doctor` for Claude Code and Codex, on settings as users keep them."""

import json
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import Akasha, Memory
from akasha_session.cli import main
from akasha_session.hosts.coding_agents.wiring import ClaudeCodeWiring

THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
JSON_FILES = {
    "missing": None,
    "blank": b" \n",
    "empty": b"{}",
    "empty hooks": b'{"hooks": { }, "mcpServers": {}}',
    "empty event": b'{\n    "hooks": {\n        "Stop": []\n    }\n}\n',
    "one line": json.dumps({"hooks": {"Stop": [THEIRS]}, "mcpServers": {"db": {}}}).encode(),
    "tabs": json.dumps({"hooks": {"Stop": [THEIRS, THEIRS]}, "n": 1.50}, indent="\t").encode(),
    "windows": '\ufeff{\r\n  "name": "家 \\u5bb6 }",\r\n\r\n  "n": 1.50\r\n}\r\n'.encode(),
    "a key twice": b'{"hooks": {}, "hooks": {"Stop": []}}',
}
TOML_FILES = {
    "missing": None,
    "empty": b"",
    "no final newline": b'model = "x"',
    "blank lines": b'model = "x"\n\n\n',
    "other servers": b"# Mine.\n[mcp_servers.db]\nargs = [\n  'a',\n]\n\n[tui]  # too\n# The end.\n",
    "windows": '\ufeff# 家\r\nmodel = "x"\r\n'.encode(),
}


@pytest.fixture
def run(data_dir, monkeypatch):
    monkeypatch.setenv("PATH", "")

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, [*arguments, "--data-dir", str(data_dir)], input=input)
        assert result.exit_code == status, (result.output, result.exception)
        return result.output

    return run


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    if content is not None:
        path.write_bytes(content)
    return path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def is_within(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old.strip())


def findings(run, status):
    return {found["topic"]: found for found in json.loads(run("doctor", "--json", status=status))["findings"]}


@pytest.mark.parametrize("content", JSON_FILES.values(), ids=JSON_FILES)
def test_claude_codes_files_come_back_byte_for_byte(run, private_home, content):
    settings = save(private_home / ".claude" / "settings.json", content)
    servers = save(private_home / ".claude.json", content)
    before = files_in(private_home)
    assert "Would" in run("install", "claude-code", "--dry-run")
    assert files_in(private_home) == before
    run("install", "claude-code")
    assert json.loads(settings.read_bytes())["hooks"]["Stop"][-1]["hooks"][0]["server"] == "akasha"
    assert json.loads(servers.read_bytes())["mcpServers"]["akasha"]["command"] == sys.executable
    assert is_within(content or b"", settings.read_bytes())
    assert "Already installed" in run("install", "claude-code")
    run("uninstall", "claude-code")
    assert files_in(private_home) == before


@pytest.mark.parametrize("content", TOML_FILES.values(), ids=TOML_FILES)
def test_codexs_files_come_back_byte_for_byte(run, private_home, content):
    config = save(private_home / ".codex" / "config.toml", content)
    before = files_in(private_home)
    assert "/hooks" in run("install", "codex")
    assert config.read_bytes().startswith(content or b"")
    assert "trusted_hash" not in config.read_text("utf-8")
    assert tomllib.loads(config.read_text("utf-8-sig"))["mcp_servers"]["akasha"]["command"] == sys.executable
    assert "Already installed" in run("install", "codex")
    run("uninstall", "codex")
    assert files_in(private_home) == before


_values = st.recursive(
    st.none() | st.text('{}[],:"\\ 家', max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text("ab}", max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)
_hooks = st.dictionaries(
    st.sampled_from(["Stop", "PreToolUse", "Other"]), st.lists(st.just(THEIRS), max_size=2)
)


@given(
    settings=st.fixed_dictionaries({}, optional={"a": _values, "hooks": _hooks, "z": _values}),
    indent=st.sampled_from([None, 0, 3, "\t"]),
    separators=st.sampled_from([None, (",", ":"), (" , ", " : ")]),
)
def test_any_settings_survive_a_round_trip(tmp_path, settings, indent, separators):
    content = json.dumps(settings, indent=indent, separators=separators, ensure_ascii=False).encode()
    file, wiring = save(tmp_path / "settings.json", content), ClaudeCodeWiring(tmp_path)
    wiring.install(tmp_path / "data")
    assert json.loads(file.read_bytes()) | {"hooks": None} == settings | {"hooks": None}
    wiring.uninstall()
    assert file.read_bytes() == content


def test_edits_made_since_the_install_stay(run, private_home):
    run("install", "codex")
    config, hooks = private_home / ".codex" / "config.toml", private_home / ".codex" / "hooks.json"
    config.write_text(f"{config.read_text()}\n[mcp_servers.akasha.env]\nA = 'b'\n\n# Mine.\n[tui]\nx = 1\n")
    table = json.loads(hooks.read_bytes())
    table["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    hooks.write_text(json.dumps(table))
    run("uninstall", "codex")
    assert config.read_text().strip() == "# Mine.\n[tui]\nx = 1"
    assert json.loads(hooks.read_bytes()) == {"hooks": {"Stop": [THEIRS]}}


def test_the_store_is_saved_for_the_host_and_doctor_hides_its_password(run, private_home):
    url = "postgresql://app:Tr0ub4dor@127.0.0.1:1/app"
    run("install", "codex", "--store", url)
    config = private_home / ".codex" / "akasha" / "config.json"
    assert json.loads(config.read_bytes())["settings"] == {"store": url}
    assert sys.platform == "win32" or not config.stat().st_mode & 0o077
    report = CliRunner().invoke(main, ["doctor"]).output
    assert 'store="postgresql://app@127.0.0.1:1/app"' in report
    assert "Tr0ub4dor" not in report


def test_another_python_or_setting_leaves_codexs_trusted_hooks_alone(run, private_home, monkeypatch):
    run("install", "codex")
    monkeypatch.setattr(sys, "executable", "/new/python")
    changes = json.loads(run("install", "codex", "--set", "language=zh", "--json"))["changes"]
    assert [change["path"].rpartition(".")[2] for change in changes] == ["json", "toml"]
    assert "hooks.json" not in str(changes)
    assert (private_home / ".codex" / "config.toml").read_text().count("python") == 1


@pytest.mark.parametrize(
    ("host", "name", "content", "cause"),
    [
        ("claude-code", ".claude/settings.json", b'{\n  "a": 1,\n}', "line 3"),
        ("claude-code", ".claude/settings.json", b'{\n"hooks": []}', "'hooks' on line 2 is not an object"),
        ("claude-code", ".claude/settings.json", b"\n[]", "line 2"),
        ("claude-code", ".claude.json", b'{\n"a": "\xb5"}', "line 2 is not UTF-8"),
        ("claude-code", ".claude.json", b'{"mcpServers": {"akasha": {}}}', "claude mcp remove akasha"),
        ("codex", ".codex/hooks.json", b'{"hooks": {"Stop": {}}}', "'Stop' on line 1 is not an array"),
        ("codex", ".codex/config.toml", b"a = 1\nb = \n", "line 2"),
        ("codex", ".codex/config.toml", b"a = 1\nb = [", "line 2"),
        ("codex", ".codex/config.toml", b"mcp_servers = {}\n", "not inline"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_nothing_changes(
    run, private_home, host, name, content, cause
):
    file = save(private_home / name, content)
    output = run("install", "codex", "claude-code", host, status=1)
    assert str(file) in output
    assert cause in output
    assert files_in(private_home) == {file: content}


def test_install_finds_the_hosts_and_asks(run, private_home, data_dir):
    assert "found no host" in run("install", status=2)
    for name in ".dsh", ".claude", ".codex":
        (private_home / name).mkdir()
    assert "install dsh claude-code codex" in run("install", input="", status=2)
    run("install", input="y\nn\ny\n")
    assert not files_in(private_home / ".claude")
    with Memory(data_dir) as memory:
        assert [home.source for home in memory.links().homes] == ["dsh", "codex"]


def test_doctor_speaks_only_of_the_hosts_in_use(run, private_home):
    (private_home / ".dsh").mkdir()
    run("install", "claude-code")
    assert "dsh" not in run("doctor").lower()
    settings = private_home / ".claude" / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"disableAllHooks": True}))
    assert "disableAllHooks" in findings(run, 1)["claude-code wiring"]["fix"]
    settings.write_text("{}")
    assert "hook is missing" in findings(run, 1)["claude-code wiring"]["detail"]


def test_doctor_names_each_of_several_hosts(run, private_home):
    (private_home / ".dsh").mkdir()
    run("install", "claude-code", "dsh")
    assert {"claude-code wiring", "dsh wiring"} <= findings(run, 0).keys()


def test_doctor_gives_an_app_no_advice_about_hosts(run, private_home, data_dir):
    (private_home / ".dsh").mkdir()
    Akasha(data_dir, index_mode="inline").close()
    assert list(findings(run, 0)) == ["index", "last failure"]


def test_doctor_names_an_old_sqlite(run, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 22, 0))
    index = findings(run, 1)["index"]
    assert "older than" in index["detail"]
    assert "Python" in index["fix"]


def test_the_server_hides_its_hook_and_outlives_bad_input(run, private_home):
    run("install", "claude-code")
    entry = json.loads((private_home / ".claude.json").read_bytes())["mcpServers"]["akasha"]
    calls = [
        ("tools/call", {"name": "hook"}),
        ("tools/call", {"name": "nope"}),
        ("tools/list", {}),
        ("what", [1]),
    ]
    lines = [
        json.dumps({"id": n, "method": method, "params": params}) for n, (method, params) in enumerate(calls)
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([entry["command"], *entry["args"]], text=True, **pipes) as server:
        print("not json", "[]", *lines, sep="\n", file=server.stdin, flush=True)
        replies = {reply["id"]: reply for reply in (json.loads(server.stdout.readline()) for _ in lines)}
    assert replies[0]["result"]["content"][0]["text"] == "{}"
    assert replies[1]["result"]["isError"]
    names = [tool["name"] for tool in replies[2]["result"]["tools"]]
    assert "search" in names
    assert "hook" not in names
    assert "error" in replies[3]
