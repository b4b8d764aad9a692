"""Judge by its looks whether a value is a secret, or else a placeholder, a word, a path or code."""

from akasha_session.redaction.findings import MARK, regex
from akasha_session.redaction.labels import Label, label_of, words_of

#: No more of a value than this is looked at.
JUDGED_CHARS = 256
_SHORTEST = {Label.PASSWORD: 3, Label.KEY: 6, Label.MAYBE_PASSWORD: 6, Label.MAYBE_KEY: 16}

# Each letter, then the letters that commonly follow it in English words and in identifiers.
_COMMON_PAIRS = (
    "abcdfgiklmnprstuvwxy baeijlorsuy cacehiklorstuy dadeilorsu eabcdefgilmnopqrstvwxy faefilortu "
    "gaeghilnorsu haeiortu iabcdefglmnoprstvxz jeos keis ladefilostuy mabeimopsu nacdefgiklnopstuv "
    "oabcdfgiklmnoprstuvw paehiloprstuy qu racdegiklmnoprstuvy sacehiklopstuwy tacehiloprstuy "
    "uabcdefgilmnprst vaeio waehinor xceipt yilnpst ze"
)
_ODD_LETTERS = "|".join(f"{pairs[0]}(?=[a-z])(?![{pairs[1:]}])" for pairs in _COMMON_PAIRS.split())
_CHANGE_OF_CLASS = r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])|[A-Z](?=[A-Z][a-z])|[!@#$%^&*]"
_HEX = r"(?i)(?:0x)?(?=[\d-]*[a-f])(?=[a-f-]*\d)[\da-f]{8,}+(?:-[\da-f]*+)*+"

_PLACEHOLDER = (
    # Variables
    r"(?is)\$[{(].*|\$(?:env:)?[a-z_]++(?:\d|(?-i:(?<=[A-Z_])[A-Z\d_]+))?|[$%]\d|%\w+%|@\w+@|__\w+__"
    r"|%(?:\(\w+\))?[sdrv]|[#%]?\{.*\}|\{\{.*|<.*>|<[a-z_-]+|\[.*\]"  # templates
    r"|\W+|(?:[\w-]{0,12}[_-])?(?:[*x#]{3,}+|\.{3})[*x.-]*+|.{0,16}(?:\.{3}|\*{3})"  # masked or cut short
    r"|your[a-z_. -]*|(?:insert|enter|replace|put|paste)[_. -][a-z_. -]*|[a-z_ -]+[_ -]here"
    r"|env:\w+|(?:op|vault|arn|file|secret):[/a].*"  # where it is kept
    r"|true|false|none|null|nil|undefined|yes|no|on|off|n/a|todo|tbd|redacted|hidden|masked|empty"
    r"|required|optional|str|string|bytes|text|bool|boolean|int|any"
)
_LOCATION = (
    r"(?i)(?:~|\.\.?)?(?:/(?-i:[A-Z]?[a-z\d_.-]++))++/?|/(?:users|home|tmp|var|mnt|opt)/.*|[a-z]:[\\/].*"
    r"|[a-z][a-z+]{1,15}://.*|[\w./-]+\.(?:pem|key|crt|pub|p12|jks|json|ya?ml|toml|txt|csv|md|py|[jt]sx?"
    r"|html|png|jpe?g|pdf|log|conf|env|sh|go|rs|java|php|rb|gz|zip)(?::\d+)*"
)
# Words with a digit in them that turn up wherever passwords are discussed.
_JARGON = (
    r"(?i)(?:sha|md|aes|rsa|utf|base|pbkdf|argon|o?auth|ed|[her]s|wpa|ipv|tls|ssl|python|u?int|float|ec|pkcs"
    r"|rfc|iso|bcrypt|scram-sha|hmac-?sha|chacha|blake|secp|http|log|gpt|fido|cve|erc|[bfhikpsuvx])"
    r"v?[-_#/.]?(?:\d{1,4}|25519)[a-z]{0,2}\d?(?:[-_./+]\w++)*+"  # algorithms and standards
    r"|\d{1,5}(?:[.,:/+-]\d*+)*+(?:[a-z]{0,2}|-?[a-z]+-[a-z-]+|(?<=-)[a-z]+|bits?|bytes?|chars?|days?|min)"
    r"|\$[\d,.]+(?:/\w+)?|1password"  # a price, a product
    r"|\d{4}-\d\d-\d\dT.*|#[\da-f]{6,8}|(?-i:[A-Z]{2,8}-\d+)"  # a time, a colour, a ticket
    r"|[\w.-]+(?:[=<>~^]=|@[~^v]?|-)\d+\.[\w.]+"  # a package's version
    r"|[\w.+-]+@[a-z\d-]+(?:\.[a-z]{2,})+|[a-z.-]+:\d{2,5}"  # an address
)
_CODE_OR_OPTION = r"[A-Za-z_.]*[(\[{<=]|.*(?:\(\)|\$\{|\\|\]\.|\w\[[a-z]|\(\Z)|[-.*]"
_SECRET_WORDS = "password passwd pass pwd pw passphrase secret token key apikey credentials credential auth"
#: Words that belong to a sentence about a password, rather than to a password.
_PROSE = (
    "a an the this that these those it its i my me we our you your he she they their his her is are was "
    "were be been being not no can cannot could may might must should shall will would do does did don "
    "doesn has have had of to in on at by for from with without as if or and but so when how what why where "
    "which who please use see set get try make keep check ensure enter same too very also just only still "
    "now here there never always all any some one at least new old wrong right correct incorrect invalid "
    "valid weak strong bad good long short safe secure blank unset unknown fine ok okay different case null "
    "known sent lost easy hard simple complex important necessary mandatory present default plain plaintext "
    "sensitive ready public private unique random part der die das ein ist nicht bitte muss wie falsch "
    "vergessen le la les un une est pas doit votre comment el los una es debe tu su como por o uma não nao "
    "deve sua il non di het niet een"
)
_JOINING_WORDS = {"a", "an", "the", "my", "i", "of", "to", "in", "on", "at", "and", "with", "one", "all"}
_PROSE_WORDS = frozenset(_PROSE.split())
_NATIVE_PROSE = (
    r"[请請不没沒未无無必需的了是或和为為吗嗎什么麼怎至少错錯误忘您你我已被长位个個用与及在将]|密[码碼钥]|[ぁ-ん]{2}|[をはが]"
    r"|[다요까]\Z|\d(?:文字|桁|자)"
)


def is_secret(label: Label, value: str) -> bool:
    """Tell whether a literal value is a secret, given what its name promises."""
    value = value[:JUDGED_CHARS]
    if len(value) < _SHORTEST[label] or is_placeholder(value):
        return False
    if label is Label.MAYBE_KEY:
        return looks_generated(value)
    if label is Label.MAYBE_PASSWORD:
        return looks_like_password(value)
    if looks_random(value):
        return True
    if regex(_LOCATION).fullmatch(value) or _is_message(value) or names_a_secret(value):
        return False
    return label is Label.PASSWORD or not regex(_JARGON).fullmatch(value)


def is_placeholder(value: str) -> bool:
    if value.isascii():
        return value.startswith(MARK) or bool(regex(_PLACEHOLDER).fullmatch(value))
    return value[0] in "<{[$" or value[-1] in "…•●" or not any(map(str.isalnum, value))


def looks_random(value: str) -> bool:
    """Tell whether neighbouring characters go together worse than they do in words and names."""
    if len(value) < 8 or " " in value[:JUDGED_CHARS]:
        return False
    value = value[:64]
    if len(set(value)) < 6:
        return False
    if len(value) >= 10 and regex(_HEX).fullmatch(value):
        return True
    odd = {match.start() for match in regex(_CHANGE_OF_CLASS).finditer(value)}
    readable = 0
    for word in regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").finditer(value):
        pairs = [word.start() + pair.start() for pair in regex(_ODD_LETTERS).finditer(word[0].lower())]
        odd.update(pairs)
        readable += len(word[0]) if len(word[0]) > 2 and not pairs else 0
    return len(odd) >= max(5, 0.36 * len(value)) and readable < 0.65 * len(value)


def looks_generated(value: str) -> bool:
    """Tell whether a value is one long random word, as keys are, and no path or name with an id in it."""
    return bool(
        regex(r"(?![a-z_-]{3,}[/:])[\w+/=.~:-]{16,}").fullmatch(value)
        and looks_random(value)
        and not regex(r".*\.[a-z]{2,4}|0x[\da-fA-F]{40}|(?:/[a-z]+){2}.*").fullmatch(value)
    )


def looks_scrambled(value: str) -> bool:
    """Tell whether a word is of the sort that a password manager makes, whatever code its signs suggest."""
    is_mixed = regex(r"(?=.*[A-Z])(?=.*[a-z])(?=.*[!@#$%^&*])[^.,:;]+").fullmatch(value)
    return bool(is_mixed) and looks_random(value)


def looks_like_password(value: str) -> bool:
    """Tell whether a word mixes letters with digits or signs, as people do when they make one up."""
    if len(value) < 6 or " " in value or not any(map(str.isalpha, value)):
        return False
    if looks_generated(value) or looks_scrambled(value):
        return True
    if regex(_LOCATION).fullmatch(value) or regex(_JARGON).fullmatch(value):
        return False
    if not value.isascii() and is_prose(value):
        return False
    if regex(_CODE_OR_OPTION).match(value):
        return False
    if looks_random(value):
        return True
    if regex(r"[A-Za-z][!@#$%^&*+?~]+[A-Za-z\d]|\d[!@#$%^&*?]").search(value):
        return True
    is_name = regex(r"(?i)test[\w/]{6}|[a-z\d]*(?:[_./-]+[a-z\d]+){2}|\w+\.[a-z_]").match(value)
    return not is_name and not names_a_secret(value) and bool(regex(r"\d").search(value))


def is_prose(value: str) -> bool:
    """Tell whether a value reads as a message, such as "Enter your password", or as a word of one."""
    if (
        not value.isascii()
        and regex(_NATIVE_PROSE).search(value)
        and not regex(r"[A-Za-z]{2}\d|\d\d\Z").search(value)
    ):
        return True
    words = [word.strip(".,:;!?()'").lower() for word in value.split()]
    if len(words) < 2:
        return not words or value.lower() in _PROSE_WORDS
    if any(map(looks_random, value.split())) or (len(words) == 2 and regex(r"[a-z]\d+[a-z]").search(value)):
        return False
    telling = _PROSE_WORDS.union(_SECRET_WORDS.split()) - {"correct"}
    return not telling.isdisjoint(words) or value.rstrip()[-1] in ":."


def _is_message(value: str) -> bool:
    """Tell prose from a passphrase, which may hold "the" or "of" too."""
    words = [word for word in value.split() if word not in _JOINING_WORDS]
    return is_prose(" ".join(words) if value.islower() and len(words) > 1 else value)


def names_a_secret(value: str) -> bool:
    """Tell whether a value is the name of a secret, such as `DB_PASSWORD` or `auth.token`."""
    if value.replace(" ", "").isalpha() and value == value.capitalize() and label_of(value):
        return True  # the word itself, as in a translation
    if not regex(r"(?:[a-z]\d_)?[A-Za-z_][A-Za-z_.:/-]*+\d?:?").fullmatch(value):
        return False
    if value.isupper() and "_" in value:
        return True
    words = words_of(value)
    if words[:1] == ["my"] and len(words) > 2 and "_" in value and words[-1] in ("key", "token", "secret"):
        return True  # as in a tutorial
    if {"super", "my", "top", "very"}.intersection(words) or words in (["secret"], ["password", "1"]):
        return False
    return not set(_SECRET_WORDS.split()).isdisjoint(words)
