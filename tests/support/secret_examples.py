"""Read the examples of secrets and of ordinary text in tests/redaction/examples."""

import re
import string
import uuid
from pathlib import Path

_FOLDER = Path(__file__).parents[1] / "redaction" / "examples"
_MIXED = string.ascii_letters + string.digits
_ALPHABETS = {
    "m": _MIXED,
    "h": "0123456789abcdef",
    "u": string.ascii_uppercase + string.digits,
    "l": string.ascii_lowercase + string.digits,
    "d": string.digits,
    "b": _MIXED + "+/",
    "w": _MIXED + "-_",
}


def examples(name):
    lines = (_FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("# ")]


def filled(template, random):
    """Give a template's text with secrets made up afresh, and those secrets."""
    secrets = []

    def make(place):
        if place[1].startswith("="):
            secret = place[1][1:]
        elif place[1] == "uuid":
            secret = str(uuid.UUID(int=random.getrandbits(128), version=4))
        else:
            letters = random.choices(_ALPHABETS[place[1][0]], k=int(place[1][1:]))
            letters[random.randrange(1, len(letters))] = random.choice(string.digits)
            secret = "".join(letters)
        secrets.append(secret)
        return secret

    return re.sub("‹(.*?)›", make, template), secrets


def survives(secrets, text):
    """Tell whether a secret is left, or any 8 characters of one."""
    return any(secret[at : at + 8] in text for secret in secrets for at in range(max(1, len(secret) - 7)))
