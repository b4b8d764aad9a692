import json
import random

import pytest
import zstandard
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from akasha_session.cli import main
from akasha_session.redaction import MARK, redact, redact_value, secret_kinds
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.secret_examples import examples, filled, survives
from support.stores import bodies

# Made up, and put together here so that no scanner takes them for real ones.
CORE = "Zq7vK2mX9pL4wR8tB3nC6yH1"
PEM = "\n".join(["MIIEvQIBADANBgkqhkiG9w0BAQEF" + CORE + "AASCBKcwggSj"] * 3)
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
SECRETS = [
    f"{BEGIN}\n{PEM}\n{END}",
    f"{BEGIN}\n{PEM}",
    f"{PEM}\n{END}",
    f"1: {BEGIN}\n2: Proc-Type: 4,ENCRYPTED\n3: {PEM}",
    json.dumps({"pem": f"{BEGIN}\n{PEM}\n{END}"}),
    json.dumps(json.dumps({"pem": f"{BEGIN}\n{PEM}"})),
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{CORE}",
    *(prefix + CORE for prefix in ("sk-", "sk-ant-api03-", "xoxb-12-", "xoxp-", "glpat-")),
    *(prefix + CORE for prefix in ("ghp_", "ghu_", "github_pat_", "npm_", "hf_")),
    "AKIA" + CORE.upper()[:16],
    json.dumps(f"line\nsk-{CORE}"),
    f"密钥是sk-{CORE}。",
    f"Authorization: Bearer {CORE}",
    f'curl -H "authorization: Basic {CORE}==" localhost',
    f'{{"Authorization": "{CORE}"}}',
    f"postgres://admin:{CORE}@db/app",
    f"redis://:p@{CORE}@db",
    f"https://{CORE}@example.com/repo.git",
    f"https://example.com/?page=2&access_token={CORE}",
    f"export STRIPE_SECRET_KEY={CORE}",
    f"apiKey = '{CORE}'",
    f'API_TOKEN: str = "{CORE}"',
    f"client_secret: {CORE}",
    json.dumps(json.dumps({"password": f"two {CORE}"})),
    f"deploy --token {CORE}",
    f"curl -s -u admin:{CORE} localhost",
    f"curl localhost \\\n  --user 'admin:{CORE}'",
    f"mysqldump -u root -p{CORE} shop",
    f"Set-Cookie: theme=dark; sid={CORE}",
    *(prefix + CORE for prefix in ("sk_live_", "AIza")),
    f"密码：{CORE}",
    f"我的密钥是 {CORE}",
    f"SECRET_KEY_BASE={CORE}",
    f"ENV API_KEY {CORE}",
    f"machine example.com login me password {CORE}",
    f'os.getenv("API_KEY", "{CORE}")',
    f"\x1b[31msk-{CORE}",
    f"?next=%3Fk%3Dsk-{CORE}",
    f"[(b'authorization', b'Basic {CORE}')]",
]
WEAK_PASSWORDS = [
    "password=hunter2",
    "DB_PASSWORD=hunter",
    "my password: hunter please",
    "secret: 'hunter'",
    "DB_PASS=hunter",
    "Server=db;Pwd=hunter;",
    "DB_PASSWORD=-hunter",
    "DB_PASSWORD ?= hunter",
    "password: a1&b;hunter",
    "password: pähunter",
    "11\tpassword: >-\r\n12\t  hunter",
    "- name: DB_PASSWORD\n  value: hunter",
    '{"name": "DB_PASSWORD", "value": "hunter"}',
    'password = """\nhunter"""',
    'password: Optional[str] = "hunter"',
    'password: SecretStr = SecretStr("hunter")',
    "<password>hunter</password>",
    "**Password:** hunter",
    "`DB_PASSWORD`: `hunter`",
    "\x1b[32mDB_PASSWORD\x1b[0m=hunter",
]
INNOCENT = [
    "token = next(lexer)",
    "token = tokens[0]",
    "key = value",
    "sorted(rows, key=lambda row: row.time)",
    "sorted(rows, key=operator.itemgetter(1))",
    "def login(user: str, password: str) -> None:",
    "connect(password=password, api_key=settings.api_key)",
    "password = user_input",
    'api_key = os.environ["API_KEY"]',
    "API_KEY=$API_KEY",
    "if token == expected_value123: pass",
    '{"key": "created_at", "max_token": 4096, "password": ""}',
    'sort_key = "created_at_2024"',
    "private_key: /home/app/.ssh/id_rsa",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "pip install scikit-learn sk-learn-contrib-extras task-management-system-2024",
    "http://localhost:8080/users/@me and git@example.com:a/b.git and ssh://git@example.com",
    "npm_config_cache hf_hub_download",
    "Authorization: required",
    "docker run -u 1000:1000 --name mysql -p3306:3306 -p 80:80 db",
    "mysql -u root -p shop\nfind . -print",
    "The key: keep it simple.",
    "Rotate the API_KEY\n\ncommit 3f786850e387550fdab836ed7e6dc881de23001b",
    "def sign(key: Ed25519PrivateKey, token: OAuthToken, password: str | None = default):",
    "for key, value in rows: first_pass = True",
    "<Key>photos/2024.jpg</Key>",
    "PWD=/Users/Me/Work",
    "PASS: test_parseHttpHeaderV2",
]
KNOWN_MISSES = ('"password": "‹=密碼',)  # it reads as a translation of its label


def leaks(text):
    return CORE[:16].lower() in text.lower()


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_goes_and_its_surroundings_stay(secret):
    result = redact(f"words before {secret}\n\nand a few words after")
    assert not leaks(result)
    assert result.startswith("words before") and result.endswith("after")
    assert redact(result) == result


@pytest.mark.parametrize("form", ["TOKEN={}", 'token = "{}"', "https://{}@example.com"])
def test_a_secret_of_any_length_goes_whole(form):
    assert redact(form.format("aws:" + CORE * 400)) == form.format("[redacted]")


@pytest.mark.parametrize("text", WEAK_PASSWORDS)
def test_a_weak_password_goes_too(text):
    assert "hunter" not in redact(text)


@pytest.mark.parametrize("text", INNOCENT)
def test_ordinary_text_survives(text):
    assert redact(text) == text


@pytest.mark.parametrize("template", examples("secrets"))
def test_each_kind_of_secret_goes(template):
    if template.startswith(KNOWN_MISSES):
        pytest.xfail("no rule finds this yet")
    text, secrets = filled(template, random.Random(template))
    assert not survives(secrets, redact(text))
    assert secret_kinds(text) and not secret_kinds(redact(text))


@pytest.mark.parametrize("text", examples("ordinary"))
def test_text_that_only_looks_like_a_secret_survives(text):
    assert redact(text) == text


def test_redacting_twice_changes_nothing_more():
    pick = random.Random(0)
    texts = [filled(template, pick)[0] for template in examples("secrets")] + examples("ordinary")
    for _ in range(2000):
        parts = [
            text[pick.choice((0, 0, 5, 11)) :][: pick.choice((9, 25, 400))] for text in pick.sample(texts, 3)
        ]
        once = redact(pick.choice(("", " ", "\n", '"', ": ", "\x1b")).join(parts))
        assert redact(once) == once


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("\x1b[1;38;5;196mFAILED\x1b[0m", "FAILED"),
        ("\x1b[?25l\x1b[2K\x1b[1Gbuilding\x1b[?25h", "building"),
        ("\x1b]0;a title\x07prompt", "prompt"),
        ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\ text", "link text"),
        ("\x1b(B\x1b[mplain\x1b7\x1b=", "plain"),
        ("\x1bPq#0;2\x1b\\image", "image"),
        ("\x9b31mred", "red"),
        ("left\x1b[12Cright", "left right"),
        ("cut short\x1b[3", "cut short"),
        ("\x1b]0;never closed\nnext line", "\nnext line"),
        ("half an emoji \ud83d here", "half an emoji ? here"),
    ],
)
def test_terminal_escapes_go_and_leave_words_whole(text, clean):
    assert redact(text) == clean


@pytest.mark.parametrize(
    "arguments",
    [
        {"headers": {"Cookie": "theme=dark; sid=SECRET"}},
        {"headers": [["X-Api-Key", "SECRET"]]},
        {"headers": [{"key": "Authorization", "value": "Bearer SECRET"}]},
        {"cookies": {"login": "SECRET"}},
        {"cookies": [{"name": "sid", "value": "SECRET", "domain": "example.com"}]},
        {"env": [{"name": "DB_PASSWORD_PROD", "value": "SECRET"}]},
        {"env": ["HOME=/root", "DB_PASSWORD=SECRET"]},
        {"Parameters": [{"ParameterKey": "MasterUserPassword", "ParameterValue": "SECRET"}]},
        {"command": ["psql", "--password", "SECRET", "shop"]},
        {"command": ["bash", "-lc", "redis-cli -a SECRET ping"]},
        {"args": ["sshpass", "-p", "SECRET", "ssh", "-p", "22", "host"]},
        {"args": ["curl", "-u", "me:SECRET", "localhost"]},
        {"command": "mysql", "args": ["-u", "root", "-pSECRET"]},
        {"selector": "input[type=password]", "value": "SECRET"},
        {"element": "Password textbox", "ref": "e12", "text": "SECRET"},
        {"fields": [{"name": "密码", "type": "textbox", "value": "SECRET"}]},
        {"auth": ["me", "SECRET"]},
        {"password": {"value": "SECRET"}},
        {"kind": "Secret", "data": {"dsn": "SECRET"}},
    ],
    ids=json.dumps,
)
@pytest.mark.parametrize("secret", [CORE, "Maple2031"])
def test_a_secret_is_known_by_its_neighbours_and_only_it_goes(arguments, secret):
    text = json.dumps(arguments)
    value = json.loads(text.replace("SECRET", secret))
    clean = json.dumps(redact_value(value))
    assert clean in (text.replace("SECRET", MARK), text.replace("Bearer SECRET", MARK))
    assert secret_kinds(value) and not secret_kinds(json.loads(clean))


@pytest.mark.parametrize(
    "arguments",
    [
        {"issue_key": "PROJ-1234", "key": "Enter", "max_tokens": 4096, "password": None, "secret": True},
        {"selector": "#username", "text": "alice1990"},
        {"selector": "#forgot-password", "text": "Forgot your password?"},
        {"fields": ["password", "email"], "columns": ["id", "password", "address2"]},
        {"command": ["ssh", "-p", "2222", "host"]},
        {
            "properties": {
                "password": {"type": "string", "description": "What to log in with", "minLength": 8}
            }
        },
        {"headers": {"Authorization": "Bearer ${TOKEN}"}},
        {"credentials": {"username": "deploy2026", "client_id": CORE}},
        {"name": "reset_password", "input": {"user": "alice1990"}},
    ],
    ids=json.dumps,
)
def test_ordinary_arguments_survive(arguments):
    assert redact_value(arguments) == arguments


@given(st.text(), st.sampled_from(SECRETS), st.text())
def test_no_neighbouring_text_shields_a_secret(before, secret, after):
    assert not leaks(redact(f"{before}\n{secret}\n{after}"))


@pytest.mark.parametrize(
    "unit",
    [
        "eyJ",
        "eyJ-",
        "sk-a-",
        "key=",
        "key ",
        'token="',
        "password: a(",
        "://a:",
        "://",
        f"{BEGIN}\n",
        END,
        "bearer ",
        "a_key",
        "sort_key=",
    ],
)
def test_awkward_text_does_not_stall(unit):
    # A quadratic rule would need minutes for this.
    assert redact(unit * (100_000 // len(unit)) + "\n" * 200 + "the end").endswith("the end")


@pytest.mark.parametrize("name", ["key", "password"])
def test_a_long_quoted_value_full_of_escapes_does_not_stall(name):
    text = json.dumps({name: "line after line\n" * 400, "next": "kept"})
    assert redact(text) == (text if name == "key" else '{"password": "[redacted]", "next": "kept"}')


def files_as_text(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        data = path.read_bytes()
        if path.suffix == ".zstd":
            data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
        yield data.decode(errors="replace")


def test_no_secret_reaches_the_journal_the_observations_or_the_index(data_dir):
    class Failing:
        from akasha_hookspecs import hookimpl

        @hookimpl
        def akasha_user_message(self, event):
            raise ValueError(event.text)

    with StubHost(data_dir, plugins=[Failing()]) as host:
        for secret in SECRETS:
            tools = [("bash", {"command": secret, "api_key": CORE, "nested": [{"note": secret}]}, secret)] * 6
            host.turn(secret, f"Try {secret} again. " * 40, secret, tools=tools)
            host.compact(summary=secret)
        assert host.observed("loop-watch") and host.observed("plugin-error")
    assert not any(map(leaks, [*files_as_text(data_dir), *bodies(data_dir), json.dumps(host.observations)]))


def test_no_secret_in_a_hosts_log_reaches_the_index_or_a_reply(home, data_dir):
    log = Logbook(home)
    for secret in SECRETS:
        log.start_turn()
        log.user(f"{secret}\n\nmarker")
        log.event("session/title", {"title": secret[:-3], "source": {"kind": "fallback"}})
        log.assistant(f"{secret}\n\nmarker " * 30, secret)
        log.tool("bash", {"command": secret, "password": CORE}, f"{'x ' * 390}{secret}\n[exit code: 1]")
        log.event("todo/write", {"todos": [{"content": secret, "status": "pending"}]})
        log.end_turn()
    log.compact(2, 4, SECRETS[0])
    commands = [
        "search marker --limit 100",
        "read s1 2",
        "sessions",
        "tree s1",
        "transcript s1",
        "surface s1",
    ]
    for command in [*commands, "scan", "tail s1 --turns 99", "facts s1", "handoff s1", "check"]:
        arguments = [*command.split(), "--json", "--home", str(home), "--data-dir", str(data_dir)]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.stdout and not leaks(result.output), command
    assert not any(map(leaks, [*files_as_text(data_dir), *bodies(data_dir)]))
