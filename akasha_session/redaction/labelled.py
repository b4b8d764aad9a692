"""Secrets that are known by a label before them, such as `DB_PASSWORD`, "API key" or 密码."""

from collections.abc import Iterator

from akasha_session.redaction.assignments import assigned_value
from akasha_session.redaction.findings import Finding, Rule, regex, run_end
from akasha_session.redaction.labels import FOREIGN_PASSWORDS, NATIVE_LABELS, Label, label_of
from akasha_session.redaction.sentences import mentioned_value

_NAME_CHARS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
_MAX_NAME_CHARS = 48
# "Key" and "token" are everyday words. To save time, such a label is read only where a secret could follow.
_PROMISING = (
    # A setting, with any value
    r"""(?!(?<!_)PASS:)(?:KEY|TOKEN|PASS)[=:\s"']|(?:(?<=[_.-])|(?<=require))pass\W|(?<=-)(?:key|token)[ =]"""
    r"|(?!PASS:)(?i:key|token|pass|auth|credential|cred)s?+(?![a-z])[\w-]{0,24}+(?:"
    r"""[\\"'\]]{0,3}+ ?+(?:[:=](?!=)[^\n"'(,]{0,24}+|[(,] ?|>)\\?["'`<]"""  # a literal
    r"|(?: is)?\W{1,6}+(?:[A-Za-z+/-]{16}"  # a long word, or else one with letters and digits
    r"|[^\d\n]{0,100}+(?:\d++[^A-Za-z\d\n][^\d\n]{0,40}+){0,3}?(?:(?<=[A-Za-z!@#])\d|\d++[A-Za-z])))"
)
_ASCII = bytes(range(0x80))
_NATIVE_LEADS = {max(word).encode()[0] for word in NATIVE_LABELS}  # in UTF-8, a first byte tells the script
_WITHOUT_ASCII = {word: word.encode().translate(None, _ASCII).decode() for word in NATIVE_LABELS}
_ANY_NATIVE = "|".join(_WITHOUT_ASCII.values())


def _labelled(text: str, at: int) -> list[Finding]:
    """Find the secret that is given to the name in which `at` lies."""
    before = text[max(0, at - _MAX_NAME_CHARS) : at]
    start = at - len(before) + len(before.rstrip(_NAME_CHARS))
    after = text[at : at + _MAX_NAME_CHARS]
    end = at + len(after) - len(after.lstrip(_NAME_CHARS))
    if start and text[start - 1] == "\\" and text[start] in "nrt":
        start += 1
    name = text[start:end]
    if name.lower() == "kata":  # the first word of two
        name = text[start : (end := end + len(" sandi"))]
    label = label_of(name)
    if label is not Label.PASSWORD and len(name) <= len("token") and text[start - 1 : start] in (" ", "."):
        # "API key", "mot de passe" and `db.pass` are surer than their last word, and "sort key" is less so.
        words = text[max(0, start - 12) : start - 1].split()
        label = label_of(" ".join([*words[-2 if name == "passe" else -1 :], name]))
    return _introduced(text, start, end, label) if label else []


def _whole_label(text: str, at: int) -> list[Finding]:
    is_whole = regex(r"(?i:secret|pw|psk|mdp|clave|chave|passe)s?(?![a-z])").match(text, at)
    return _labelled(text, at) if is_whole else []


def _common_label(text: str, at: int) -> list[Finding]:
    return _labelled(text, at) if regex(_PROMISING).match(text, at) else []


def natively_labelled_secrets(text: str) -> Iterator[Finding]:
    """Find the secrets that follow the labels that are not ASCII."""
    # Most texts have few characters beyond ASCII, and those mostly punctuation, so look among them first.
    data = text.encode(errors="replace")
    if not any(map(data.__contains__, _NATIVE_LEADS)):
        return
    seen = set(regex(_ANY_NATIVE).findall(data.translate(None, _ASCII).decode()))
    for word in [word for word, letters in _WITHOUT_ASCII.items() if letters in seen] if seen else []:
        at = text.find(word)
        while at >= 0:
            end = run_end("[a-zа-яά-ώא-ת]{0,4}", text, at + len(word))  # an ending of grammar
            label = Label.KEY if text.startswith(" API", end) else NATIVE_LABELS[word]
            findings = _introduced(text, at, end, label)
            yield from findings
            at = text.find(word, max([at + 1, *(last for _, last, _ in findings)]))


def _introduced(text: str, start: int, end: int, label: Label) -> list[Finding]:
    span = assigned_value(text, start, end, label) or mentioned_value(text, start, end, label)
    return [(*span, label.kind)] if span else []


#: The rules, by the text in small letters at which each is tried.
RULES: dict[str, Rule] = {
    **dict.fromkeys(
        ["key", "token", "pass", "credential", "creds", *(f"auth{end}" for end in " =:\"'\\")], _common_label
    ),
    **dict.fromkeys(["secret", "pw", "psk", "mdp ", "mdp:", "mdp=", "clave", "chave", "passe"], _whole_label),
    **dict.fromkeys(["passw", "passph", "passco", "pwd", "psw", "khau", "kata sandi"], _labelled),
    **{word: _labelled for word in FOREIGN_PASSWORDS.split() if not word.startswith("passw")},
}
