import random

import pytest

from akasha_session.work.shell import effects, is_retry


@pytest.mark.parametrize(
    ("command", "written", "removed"),
    [
        ("sed -i 's/a>b/c/' src/a.py src/b.py", ["src/a.py", "src/b.py"], []),
        ("sed -i '' -e 's/a/b/' a.py", ["a.py"], []),
        ("cd api && echo 'x > y' >> notes.md 2>/dev/null", ["api/notes.md"], []),
        ("cat <<'EOF' > a.py\nif a > b: rm(c)\nEOF\ntouch b.py", ["a.py", "b.py"], []),
        ("python - <<EOF\nopen('lib/a.py', 'w').write('')\nEOF", ["lib/a.py"], []),
        ("printf x | sudo tee -a /etc/hosts", ["/etc/hosts"], []),
        ("git mv old.py new.py; rm -f 'my file.txt'", ["new.py"], ["old.py", "my file.txt"]),
        ("cp a.py b.py lib", ["lib/a.py", "lib/b.py"], []),
        ("apply_patch <<'P'\n*** Update File: a.py\n*** Delete File: b.py\nP", ["a.py"], ["b.py"]),
        ("pytest > out.log 2>&1", [], []),
        ("grep -n '>' a.py | sed -n 1p", [], []),
        ("git checkout release/1.2", [], []),
    ],
)
def test_files_that_a_command_changes(command, written, removed):
    assert (list(effects(command).written), list(effects(command).removed)) == (written, removed)


@pytest.mark.parametrize(
    ("purpose", "commands"),
    [
        ("look", ["ls -R", "nl -ba a.py | sed -n 1,9p", "git log -3", "test -f a", "node --version"]),
        ("run", ["bin/test core", "CI=1 timeout 60 npm test | tail", "make && cat out"]),
        ("install", ["python -m pip install x", "export A=1", "apt-get -y install x"]),
        ("record", ["git commit -m 'do not rm -rf'", "git push"]),
        ("destroy", ["make && rm -rf data", "git reset --hard", "git push -f", "psql -c 'DROP TABLE a'"]),
        ("destroy", ["ssh prod 'rm -rf /srv'", "bash -c 'git clean -fd'", "git -C api reset --hard"]),
        ("destroy", ["sudo -u postgres dropdb app", "rsync -a --delete a/ b/", "redis-cli FLUSHALL"]),
        ("destroy", ["git push origin +main", "docker exec db rm -r /data"]),
        ("run", ["docker run --rm app pytest -rf", "ssh prod uptime", "rsync -a a/ b/"]),
    ],
)
def test_what_a_command_is_for(purpose, commands):
    assert {effects(command).purpose for command in commands} == {purpose}


def test_a_retry_has_the_same_target():
    assert is_retry("python -m pytest a/test_b.py", "bin/test a/test_b.py")
    assert is_retry("yarn build", "npm run build")
    assert not is_retry("pytest a/test_b.py", "pytest a/test_c.py")
    assert not is_retry("python -m pytest", "pip install pytest")


def test_any_text_is_a_command():
    pick = random.Random(0)
    pieces = [*"'\"\\<>|&;()# \n", "<<", "EOF", "sed", "-i", "rm", "cp", "git", "cd", "a.py", "2>", "é"]
    for _ in range(3000):
        found = effects("".join(pick.choices(pieces, k=pick.randint(0, 14))))
        assert all(found.written) and all(found.removed)
