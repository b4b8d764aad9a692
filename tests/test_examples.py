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


def test_the_plugin_passes_its_own_tests():
    assert "2 passed" in run("-m", "pytest", "-p", "no:cacheprovider", "test_with_stub_host.py")


def test_the_docs_show_the_plugin_as_it_is():
    code = (EXAMPLES / "failure_streak.py").read_text(encoding="utf-8").split('"""\n\n')[1]
    assert code in (EXAMPLES.parent / "docs" / "plugins.md").read_text(encoding="utf-8")
