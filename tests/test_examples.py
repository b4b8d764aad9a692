import json
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "utf8", *arguments], cwd=EXAMPLES, capture_output=True, encoding="utf-8"
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_the_minimal_harness_finds_what_its_compaction_folded():
    last_reply = run("minimal_harness.py").split("> Which time zone did we choose?")[1]
    assert "Store times in UTC" in last_reply


def test_the_wrapped_client_remembers_each_user_apart():
    ann, bob = run("with_openai_client.py").split("bob:")
    assert "in UTC" in ann and "in UTC" not in bob


def test_the_plugin_passes_its_own_tests():
    assert "2 passed" in run("-m", "pytest", "-p", "no:cacheprovider", "test_with_stub_host.py")


def test_the_docs_show_the_plugin_as_it_is():
    code = (EXAMPLES / "failure_streak.py").read_text(encoding="utf-8").split('"""\n\n')[1]
    assert code in (EXAMPLES.parent / "docs" / "plugins.md").read_text(encoding="utf-8")


def test_a_third_partys_source_is_searched(tmp_path):
    chat = [("user", "Which zone do we store?"), ("assistant", "Store times in UTC.")]
    messages = [{"role": role, "content": text, "time": 1.8e9} for role, text in chat]
    (tmp_path / "monday.json").write_text(json.dumps(messages))
    assert run("third_party_source.py", tmp_path, "UTC") == "chat monday Store times in UTC.\n"
