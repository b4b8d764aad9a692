"""`install dsh`, `uninstall dsh` and `doctor`, on homes as users keep them."""

import json
import os
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from akasha_session import Memory
from akasha_session.cli import main
from akasha_session.errors import InvalidInput
from akasha_session.hosts.dsh import install, patch_file, uninstall
from akasha_session.testing import StubHost

OURS = {"insert": [{"id": "akasha", "name": "./akasha/loader.mjs"}]}
PATCH_FILES = {
    "empty": b"",
    "only comments": b"# nothing yet",
    "only a document marker": b"---\n",
    "empty list": b"# Mine.\n[]\n",
    "block": b"# Mine.\n- id: web  # too chatty\n  disabled: true\n\n# The end.\n",
    "no final newline": b"- id: web\n  disabled: true",
    "indented": b"  - id: web\n    disabled: true\n",
    "dash on its own line": b"-\n  id: web\n",
    "document markers": b"%YAML 1.2\n---\n- id: web\n...\n",
    "windows": "\ufeff# 我的设置\r\n- id: web\r\n  disabled: true\r\n".encode(),
    "comment in a legacy encoding": "# 我的设置\n- id: web\n".encode("gbk"),
    "flow": b"[{id: web, disabled: true}, ]  # mine\n",
    "json with tabs": json.dumps([{"id": "web", "disabled": True}], indent="\t").encode(),
    "script tag": b"- id: store\n  config:\n    root: !!js dshHomePath('store')\n",
    "block scalar": b"- id: persona\n  config:\n    text: |\n      - id: akasha\n",
    "anchors": b"- &off {id: web, disabled: true}\n- <<: *off\n  id: otel\n- *off\n",
}


def rows_of(content):
    return yaml.load(content.decode(errors="replace").replace("\t", " "), yaml.BaseLoader) or []


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def home(tmp_path):
    path = tmp_path / "my 家"
    path.mkdir()
    return path


@pytest.fixture
def patch(home):
    return home / "cordis.patch.yml"


@pytest.fixture
def run(home, data_dir):
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*arguments, "--home", str(home), "--data-dir", str(data_dir)])
        assert result.exit_code == status, (result.output, result.exception)
        return result.output

    return run


def edit_config(home, **fields):
    path = home / "akasha" / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | fields), encoding="utf-8-sig")


def saved_settings(home):
    return json.loads((home / "akasha" / "config.json").read_bytes())["settings"]


@pytest.mark.parametrize("content", PATCH_FILES.values(), ids=PATCH_FILES)
def test_install_adds_one_row_and_uninstall_gives_back_the_bytes(home, patch, data_dir, content):
    patch.write_bytes(content)
    assert install(home, data_dir)
    rows = rows_of(patch.read_bytes())
    rows.remove(OURS)
    assert rows == rows_of(content)
    assert install(home, data_dir) == []
    uninstall(home)
    assert snapshot(home) == {patch: content}


@pytest.mark.parametrize("content", PATCH_FILES.values(), ids=PATCH_FILES)
def test_uninstall_keeps_later_edits_and_leaves_a_list(home, patch, data_dir, content):
    patch.write_bytes(content)
    install(home, data_dir)
    patch.write_bytes(patch.read_bytes() + b"\n# added later\n")
    uninstall(home)
    left = patch.read_bytes()
    assert left.endswith(b"# added later\n")
    assert isinstance(yaml.compose(left.decode(errors="replace").replace("\t", " ")), yaml.SequenceNode)
    assert rows_of(left) == rows_of(content)


words = st.text(st.sampled_from("ab -:#[],'\"\n中"), max_size=8)
user_rows = st.lists(
    st.fixed_dictionaries({"id": words, "config": st.dictionaries(words, words)}), max_size=3
)


@given(before=user_rows, after=user_rows, flow=st.sampled_from([True, False, None]))
def test_uninstall_finds_the_row_in_a_reformatted_file(home, patch, before, after, flow):
    text = yaml.safe_dump([*before, OURS, *after], default_flow_style=flow, allow_unicode=True)
    patch.write_bytes(text.encode())
    uninstall(home)
    assert yaml.safe_load(patch.read_bytes()) == before + after


def test_uninstall_spares_a_row_added_beside_ours(home, patch):
    mine = {"id": "mine", "name": "./mine.mjs"}
    patch.write_text(yaml.safe_dump([{"insert": [*OURS["insert"], mine]}]))
    uninstall(home)
    assert yaml.safe_load(patch.read_bytes()) == [{"insert": [mine]}]


def test_json_stays_json_and_crlf_stays_crlf(home, patch, data_dir):
    patch.write_bytes(PATCH_FILES["json with tabs"])
    install(home, data_dir)
    assert OURS in json.loads(patch.read_bytes())
    patch.write_bytes(PATCH_FILES["windows"])
    install(home, data_dir)
    assert b"\n" not in patch.read_bytes().replace(b"\r\n", b"")


def test_a_home_without_a_patch_file_is_left_without_one(run, home):
    assert "Created" in run("install", "dsh")
    assert "Already installed" in run("install", "dsh")
    assert "Removed" in run("uninstall", "dsh")
    assert "Not installed" in run("uninstall", "dsh")
    assert snapshot(home) == {}


@pytest.mark.skipif(os.name == "nt", reason="links and modes are POSIX")
def test_a_linked_patch_file_stays_linked_and_keeps_its_mode(home, patch, data_dir, tmp_path):
    target = tmp_path / "dotfiles.yml"
    target.write_bytes(b"[]\n")
    target.chmod(0o640)
    patch.symlink_to(target)
    install(home, data_dir)
    assert patch.is_symlink()
    assert rows_of(target.read_bytes()) == [OURS]
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_dry_run_changes_nothing(run, tmp_path):
    before = snapshot(tmp_path)
    planned = json.loads(run("install", "dsh", "--dry-run", "--json"))["changes"]
    assert snapshot(tmp_path) == before
    assert json.loads(run("install", "dsh", "--json"))["changes"] == planned
    before = snapshot(tmp_path)
    assert "Would remove" in run("uninstall", "dsh", "--dry-run")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"- id: web\n  disabled: [true\n", "not valid YAML on line 3"),
        (b"id: web\n", "a list of patch rows"),
        (b"-", "line 1 is no patch row"),
        (b"- id: web\n- \n", "line 2 is no patch row"),
        (b"- id: a\n---\n- id: b\n", "not valid YAML on line 2"),
        ("- id: web\n".encode("utf-16"), "save it as UTF-8"),
        (b"- insert:\n  - {id: akasha, name: other}\n", "line 2 gives the id 'akasha' to another plugin"),
    ],
)
def test_a_patch_file_that_cannot_be_used_is_named_and_untouched(run, home, patch, content, cause):
    patch.write_bytes(content)
    message = run("install", "dsh", status=1)
    assert cause in message
    assert str(patch) in message
    assert snapshot(home) == {patch: content}


def test_settings_last_until_set_again(run, home):
    run("install", "dsh", "--set", "on_loop=cancel", "--set", "exact-bar=True")
    run("install", "dsh", "--set", "density_thresholds=[10, 20, 30]")
    assert saved_settings(home) == {
        "on_loop": "cancel",
        "exact_bar": True,
        "density_thresholds": [10, 20, 30],
    }
    run("install", "dsh", "--set", "on_loop=", "--set", "density_thresholds=")
    assert saved_settings(home) == {"exact_bar": True}


def test_the_data_directory_lasts_too(home, data_dir):
    install(home, data_dir)
    assert install(home) == []


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("on_loop=stop", "not 'stop'"),
        ("colour=red", "unknown setting 'colour'"),
        ("journal=true", "journal is not a setting"),
        ("injected_blocks=3", "injected_blocks"),
        ("language", "NAME=VALUE"),
    ],
)
def test_a_wrong_setting_installs_nothing(run, home, assignment, cause):
    assert cause in run("install", "dsh", "--set", assignment, status=2)
    assert snapshot(home) == {}


def test_install_indexes_the_history_already_there(run, home, data_dir, tmp_path):
    with StubHost(data_dir=tmp_path / "stub") as host:
        host.turn(user="Which zone do we store?", text="We store timestamps in UTC.")
    (tmp_path / "stub" / "journal").rename(home / "sessions")
    assert "of 1 session." in run("install", "dsh")
    with Memory(data_dir, home) as memory:
        assert memory.search("timestamps").hits


def test_patch_files_with_different_settings_do_not_collide(data_dir):
    chinese = patch_file(data_dir, language="zh")
    assert chinese == patch_file(data_dir, language="zh") != patch_file(data_dir)
    assert saved_settings(Path(chinese).parent) == {"language": "zh"}
    with pytest.raises(InvalidInput, match="language"):
        patch_file(data_dir, language="fr")


def findings(run, status):
    return {found["topic"]: found for found in json.loads(run("doctor", "--json", status=status))["findings"]}


def test_doctor_passes_a_sound_install(run):
    assert "install dsh" in findings(run, 1)["wiring"]["fix"]
    run("install", "dsh", "--set", "language=zh")
    report = run("doctor")
    assert 'language="zh"' in report
    assert f"the sidecar loads in {sys.executable}" in report


@pytest.mark.parametrize(
    ("fields", "topic", "cause"),
    [
        ({"python": "/gone/python"}, "plugin", "cannot run /gone/python"),
        ({"plugin": "file:///gone/plugin.mjs"}, "plugin", "plugin.mjs is missing"),
        ({"settings": {"on_loop": "stop"}}, "settings", "not 'stop'"),
        ({"version": 2}, "settings", "version is 2"),
    ],
)
def test_doctor_names_a_broken_install(run, home, fields, topic, cause):
    run("install", "dsh")
    edit_config(home, **fields)
    found = findings(run, 1)[topic]
    assert cause in found["detail"]
    assert "install dsh" in found["fix"]


def test_doctor_notices_a_disabled_row(run, patch):
    run("install", "dsh")
    patch.write_bytes(patch.read_bytes() + b"- {id: akasha, disabled: true}\n")
    assert "disabled" in findings(run, 1)["wiring"]["detail"]


def test_doctor_reports_a_data_directory_that_cannot_be_made(run, data_dir):
    data_dir.write_text("a file")
    assert "nothing is indexed yet" in run("install", "dsh")
    assert findings(run, 1)["index"]["status"] == "problem"


@pytest.mark.parametrize("where", ["", "profiles/web"])
@pytest.mark.parametrize(
    ("root", "status", "named"),
    [
        ("/srv/日志", "problem", "日志"),
        ("!!js dshHomePath('logs')", "problem", "logs"),
        ("!!js process.env.LOGS", "note", "process.env.LOGS"),
        ("!!js dshHomePath('sessions')", None, ""),
        ("", None, ""),
    ],
)
def test_doctor_notices_that_dsh_logs_to_another_folder(run, home, where, root, status, named):
    (home / where).mkdir(parents=True, exist_ok=True)
    (home / where / "package.json").write_text("{}")
    row = f"- id: session-persistence-jsonl\r\n  config:\r\n    root: {root}\r\n"
    (home / where / "cordis.patch.yml").write_bytes(row.encode("utf-8-sig"))
    run("install", "dsh")
    found = findings(run, int(status == "problem")).get("logs", {})
    assert found.get("status") == status and named in found.get("detail", "")


def test_a_bundle_keeps_its_folder_and_its_settings(run):
    folder = run("bundle", "--set", "on_loop=recover")
    assert run("bundle", "--set", "language=zh") == folder
    assert saved_settings(Path(folder.strip())) == {"on_loop": "recover", "language": "zh"}
