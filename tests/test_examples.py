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


def test_the_minimal_harness_remembers_an_earlier_session():
    bar, first_hit, *_ = run("minimal_harness.py").splitlines()
    assert bar.startswith("[akasha] Memory: 4+ segments")
    assert first_hit.startswith("monday, turn 1: Store times in UTC")


def test_the_plugin_passes_its_own_tests():
    assert "2 passed" in run("-m", "pytest", "-p", "no:cacheprovider", "test_with_stub_host.py")


def test_the_docs_show_the_plugin_as_it_is():
    code = (EXAMPLES / "failure_streak.py").read_text(encoding="utf-8").split('"""\n\n')[1]
    assert code in (EXAMPLES.parent / "docs" / "plugins.md").read_text(encoding="utf-8")
