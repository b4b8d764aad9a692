"""Secrets that are known by their place: in a URL, a header, a command line, a call or a statement."""

from collections.abc import Iterator

from akasha_session.redaction.assignments import quoted_at
from akasha_session.redaction.findings import QUOTE, Finding, Rule, regex
from akasha_session.redaction.labels import Label
from akasha_session.redaction.values import is_placeholder, is_secret, looks_random

_ON_COMMAND_LINE = "a password on a command line"
_IN_CALL = "a password in a call"
_REACH = 300
_CREDENTIAL = r"[\w.~+/=:-]"
_SHELL_WORD = r"""[^\s"'`\\;|]++"""
_ARGUMENT = rf"""(?:{QUOTE}[^"'`\n]{{0,120}}{QUOTE}|[\w.$]{{1,40}})"""
_LAST_STRING = rf"""\s{{0,32}}{QUOTE}([^"'`\n\\]{{1,120}}){QUOTE}"""

# For each option that takes a password, the programs in which it does.
_PASSWORD_OPTIONS = {
    "-p": r"sshpass|mongo\w*|cqlsh|cypher-shell|ncftp\w*|(?:un)?lock-keychain|create-keychain|useradd"
    r"|(?:docker|podman|buildah|nerdctl|skopeo|registry|oc|az|cf|oras|crane)(?: auth)? login",
    "-P": r"sqlcmd|bcp|[io]sql|zip|unzip|mosquitto_[ps]ub|ipmitool|ssh-keygen|security import",
    "-a": r"(?:redis|valkey|keydb)-(?:cli|benchmark)",
    "-w": r"ldap[a-z]+|add-(?:generic|internet)-password",
    "-k": r"openssl (?:enc|aes\S+)",
    "-N": r"ssh-keygen",
}
_GLUED_P = r"mysql\w*|mariadb[\w-]*|7za?|(?:un)?rar"
_USER_OPTIONS = {
    "-u": r"curl|lftp",
    "--user": r"curl",
    "--proxy-user": r"curl",
    "-U": r"curl|smbclient|rpcclient",
    "-a": r"https?|xh",
    "--auth": r"https?|xh",
}
_PROGRAMS = rf"\b(?:{'|'.join([*_PASSWORD_OPTIONS.values(), *_USER_OPTIONS.values(), _GLUED_P])})\b(?!:)"


def _placed(kind: str, source: str, label: Label = Label.PASSWORD, *, reach_back: int = 0) -> Rule:
    """Make a rule of a pattern, whose last group that takes part is the secret."""

    def rule(text: str, at: int) -> Iterator[Finding]:
        if reach_back:
            matches = regex(source).finditer(text, max(0, at - reach_back), at + _REACH)
            match = next((match for match in matches if match.start() <= at < match.end()), None)
        else:
            match = regex(source).match(text, at)
        if match and match.lastindex and is_secret(label, match[match.lastindex]):
            yield *match.span(match.lastindex), kind

    return rule


def _any_of(*rules: Rule) -> Rule:
    return lambda text, at: (finding for rule in rules for finding in rule(text, at))


def _url(text: str, at: int) -> Iterator[Finding]:
    credentials = regex(
        r"""://(?:[^\s/:"'<>]{0,128}:(?!\d{1,5}[/?#,)\]])((?:[^\s"'<>@:]++|:(?!//)){1,16}"""
        r"""(?:@[^\s/"'<>@]{1,64}){0,3})|([\w%-]{20,}+):?)@"""
    ).match(text, at)
    if not credentials:
        return
    password, token = credentials.groups()
    if token or not (is_placeholder(password) or password.lower() in ("password", "passwd", "pass")):
        # The user goes too: it may be a token, with a fixed word as its password.
        yield at + len("://"), credentials.end() - 1, "a password in a URL"


def _webhook(text: str, at: int) -> Iterator[Finding]:
    """Find the part of a webhook's address that lets anybody post to it."""
    address = regex(
        r"(?i)(?:(?<=\bhook)|(?<=\bwebhook))s?(?:\.[a-z\d.-]{4,40})?(?!/blob/|/commit/|/tree/)"
        r"((?:/[\w@-]{1,100}+){1,8})"
    ).match(text, at + len("hook"))
    if address and regex(r"(?://|hooks\.)\S*\Z").search(text, max(0, at - 120), at + len("hooks.")):
        for part in regex(r"[\w-]{16,}|(?<=/catch/)\d+/\w+").finditer(text, *address.span(1)):
            if looks_random(part[0]) or "/" in part[0]:
                yield part.start(), address.end(), "a webhook"
                break


def _authorization(text: str, at: int) -> Iterator[Finding]:
    header = regex(
        rf"(?i)authorization{QUOTE}?\]?[ \t]{{0,8}}(?:=>|[:=,])[ \t]{{0,8}}(?:[bf]?{QUOTE})?(?:"
        r"""(?:digest|oauth|aws4[\w-]{0,20}) +(\w+=[^\r\n]+)"""
        rf"|(?:bearer|basic|token|bot|apikey|negotiate|ntlm|ssws|[\w-]{{1,20}}-key) +({_CREDENTIAL}++)"
        rf"|(?:[\w-]{{1,20}} +)?({_CREDENTIAL}{{16,}}+))"
    ).match(text, at)
    if header and (group := header.lastindex):
        value = header[group].rstrip(".")
        if group == 1 or (
            is_secret(Label.KEY if group == 2 else Label.MAYBE_KEY, value) and not _is_word(value)
        ):
            yield *header.span(group), "an Authorization header"


def _is_word(value: str) -> bool:
    return value.isalpha() and not looks_random(value) and value[1:].islower()


def _cookies(text: str, at: int) -> Iterator[Finding]:
    header = regex(
        rf"""(?i)cookies?{QUOTE}?\]?(?: ?[:=,] ?| ){QUOTE}?([\w.-]{{1,64}}=[^\r\n"'\\]{{1,4096}})"""
    ).match(text, at)
    if header:
        yield from cookies_in(text, *header.span(1))


def cookies_in(text: str, start: int, end: int) -> Iterator[Finding]:
    """Find the values in a list of cookies, other than settings such as `theme=dark` and `Path=/`."""
    for cookie in regex(r"(?<![\w.-])([\w.-]{1,64})=([^;\s]{6,})").finditer(text, start, end):
        is_login = regex(r"(?i)sess|sid|auth|token|jwt|login|remember").search(cookie[1])
        if is_secret(Label.KEY if is_login else Label.MAYBE_PASSWORD, cookie[2]):
            yield *cookie.span(2), "a cookie"


def _option(text: str, at: int) -> Iterator[Finding]:
    """Find the value of an option that holds a password only in some programs."""
    option = regex(r" (--[a-z-]{4,10}(?=[ =])|-[pPawkNuU])([ =]?)").match(text, at)
    if not option:
        return
    flag, is_glued = option[1], not option[2]
    command = text[max(0, at - _REACH) : at].replace("\\\n", " ").rpartition("\n")[2]
    if not regex(_PROGRAMS).search(command):
        return

    def follows(programs: str | None) -> bool:
        # An option belongs to the last program named, so neither `| ` nor the `ssh` of sshpass may intervene.
        source = rf"(?<![\w-])(?:{programs})(?:\.exe)?(?![\w:/=.-])(?:(?! [|;] | && | ssh | scp ).)*+\Z"
        return bool(programs and regex(source).search(command))

    word = regex(_SHELL_WORD).match(text, option.end(), option.end() + _REACH)
    if not (span := quoted_at(text, option.end()) or (word and word.span())):
        return
    start, end = span
    if follows(_USER_OPTIONS.get(flag)):
        user = regex(r"[^\s:%,]{0,128}[:%,]").match(text, start, end)
        if user and user.end() == end:  # a key in place of the user, and no password
            end = end - 1 if looks_random(text[start : end - 1]) else start
        else:
            start = user.end() if user else end
    elif not (follows(_PASSWORD_OPTIONS.get(flag)) or (flag == "-p" and is_glued and follows(_GLUED_P))):
        return
    value = text[start:end]
    if is_secret(Label.PASSWORD, value) and not regex(r"-|\d+:\d+\Z").match(value):
        yield start, end, _ON_COMMAND_LINE


def _kubernetes_secret(text: str, at: int) -> Iterator[Finding]:
    """Find the values of a manifest's `data`, which may stand before its `kind` or after it."""
    start = max(0, at - 4 * _REACH)
    start = max(start, text.rfind("\n---", start, at))
    data = regex(r"\n([ \t]*)(?:data|stringData):\r?((?:\n\1[ \t]+[^\n]*+)++)").search(
        text, start, at + 8 * _REACH
    )
    if data and "\n---" not in text[at : data.start()]:
        for entry in regex(r"""\n\s+[\w.-]+: ["']?([^\s"']{4,})""").finditer(text, *data.span(2)):
            if not is_placeholder(entry[1]):
                yield *entry.span(1), "a Kubernetes secret"


_QUOTED_OR_BARE = rf"""(?:{QUOTE}([^"'`\n\\]{{1,120}}){QUOTE}|({_SHELL_WORD}))"""
_piped = _placed(
    _ON_COMMAND_LINE,
    rf"(?:echo|printf)(?: -n)? (?:{QUOTE}?\w+:(?=[^|]*\| ?(?:sudo )?chpasswd))?+"
    rf"""{QUOTE}?([^"'`\n\\|]{{1,120}}?){QUOTE}? ?"""
    r"\|[^|\n]{0,120}?(?:sudo -S|chpasswd|-stdin|-with-token)",
    reach_back=200,
)
_COMMAND_END = r"""(?=[ \t]{0,8}(?:[\r\n"'`&|;]|\\[nr]|\Z)| {1,8}(?:\d?>|# ))"""
_WINDOWS_WORD = r"""(?:"([^"\n]{1,120})"|'([^'\n]{1,120})'|(?!\d?>)([^\s"'`/*\\][^\s"'`]{0,120}+))"""
_SWITCH = r"""(?: {1,8}/[a-z]{1,20}+(?::(?:"[^"\n]{0,120}"|[^\s"'`]{1,80}+))?+(?![\w/]))"""
_NET = r"(?<![\w.])net(?:\.exe)? "
_ACCOUNT = r"""(?:"[^"\n]{1,64}"|(?!(?:is|was|and|or|to|command|accounts?)\b)[\w.$%-]{1,64})"""
_SHARE = r"""(?:"\\\\[^"\n]{1,200}"|(?:\\\\|https?://)\S{1,200}+)"""
_NET_TARGET = (
    rf"(?i){_NET}(?:user{_SWITCH}{{0,6}}+ {{1,8}}{_ACCOUNT}"
    rf"|use{_SWITCH}{{0,6}}+ {{1,8}}(?:(?:[a-z]:|lpt\d:|\*) {{1,8}})?{_SHARE})"
)
# "Net user growth slowed" has the same form. So a switch or the start of a line must show that it is a
# command, or else the password must look like one.
_net_command = _any_of(
    _placed(_ON_COMMAND_LINE, rf"{_NET_TARGET}{_SWITCH}{{0,6}}+ {{1,8}}{_WINDOWS_WORD}(?={_SWITCH})"),
    _placed(_ON_COMMAND_LINE, rf"{_NET_TARGET}{_SWITCH}{{1,6}}+ {{1,8}}{_WINDOWS_WORD}{_COMMAND_END}"),
    _placed(
        _ON_COMMAND_LINE,
        rf"""(?:(?<![^\n"'`>])|(?<=[>&;] ))(?:net user|NET USER) {_ACCOUNT} {_WINDOWS_WORD}{_COMMAND_END}""",
    ),
    _placed(_ON_COMMAND_LINE, rf"{_NET_TARGET} {{1,8}}{_WINDOWS_WORD}{_COMMAND_END}", Label.MAYBE_PASSWORD),
)
_REDIS_USER = r"(?: [\w.@-]{1,64})"
_REDIS_PROMPT = r"(?::\d{2,5}|redis|valkey|\.sock)(?:\[\d\d?\])?>"
_REDIS_CLIENT = r"(?:redis|valkey)-cli(?: -[\w-]++(?: [^\s-]\S*+)?){0,8}"
_MECHANISMS = rf"[A-Z\d _-]{{1,80}}+{_COMMAND_END}"
# Of Redis or SMTP. Where nothing shows that, the password must look like one.
_auth_command = _any_of(
    _placed(
        _ON_COMMAND_LINE,
        rf"(?i)(?:(?:{_REDIS_PROMPT}|{_REDIS_CLIENT}) auth{_REDIS_USER}?|\bhello \d auth{_REDIS_USER})"
        rf" {_QUOTED_OR_BARE}(?:{_COMMAND_END}|(?= setname ))",
        reach_back=120,
    ),
    _placed(
        _ON_COMMAND_LINE,
        rf"""(?:(?<![^\n\t"'])|(?<=\\n|[> ] ))AUTH(?!{_MECHANISMS}){_REDIS_USER}? {_QUOTED_OR_BARE}"""
        + _COMMAND_END,
        Label.MAYBE_PASSWORD,
    ),
)
_second_argument = _placed(
    _IN_CALL, rf"(?i)\.?[a-z]{{4,11}}(?: ?[=:] ?)?[(\[]\s{{0,32}}{_ARGUMENT},{_LAST_STRING}\s{{0,32}}[)\]]"
)
_third_argument = _placed(_IN_CALL, rf"[\w]{{3,16}}\({_ARGUMENT}, ?{_ARGUMENT},{_LAST_STRING}")
_signature = _placed("a signed URL", r"(?i)(?<=[?&;-])sig(?:nature)?=([\w%+/=.~-]{16,}+)", Label.KEY)

#: The rules, by the text in small letters at which each is tried.
RULES: dict[str, Rule] = {
    "://": _url,
    "hook": _webhook,
    **dict.fromkeys(["sig=", "signature="], _signature),
    "authorization": _authorization,
    "cookie": _cookies,
    "kind: secret": _kubernetes_secret,
    **dict.fromkeys(
        [" -p", " -a", " -w", " -k", " -n", " -u", " --user", " --proxy-user", " --auth"], _option
    ),
    **dict.fromkeys(["sudo -s", "chpasswd", "-stdin", "-with-token"], _piped),
    **dict.fromkeys(["auth=", "auth =", "auth(", "auth:", "credential(", "credentials("], _second_argument),
    **dict.fromkeys(["net use", "net.exe use"], _net_command),
    "auth ": _auth_command,
    ".login(": _second_argument,
    **dict.fromkeys(["sqli_connect(", "sql_connect(", "sqli(", "pdo(", "getconnection("], _third_argument),
    "htpasswd -": _placed(
        _ON_COMMAND_LINE, rf"htpasswd -(?:(?=\w*n)\w*b\w*|\w*b\w* \S{{1,200}}) \S{{1,64}} {_QUOTED_OR_BARE}"
    ),
    "qctl add_user ": _placed(_ON_COMMAND_LINE, rf"qctl add_user \S{{1,64}} {_QUOTED_OR_BARE}"),
    "pass:": _placed(_ON_COMMAND_LINE, rf"(?:(?<=in )|(?<=out )|(?<=pass )|(?<=word ))pass:({_SHELL_WORD})"),
    "-securestring ": _placed(
        _ON_COMMAND_LINE, rf"(?i)-securestring (?:-string |-asplaintext |-force )*+{_LAST_STRING}"
    ),
    "sqlplus ": _placed(_ON_COMMAND_LINE, r"sqlplus (?:-\w+ )?\w{1,64}/([^\s@]{1,64})"),
    ":thin:": _placed("a password in a connection string", r":thin:\w{1,64}/([^\s@]{1,64})@"),
    "@tcp(": _placed(
        "a password in a connection string", r"""(?<!\w)\w++:([^\s"'`]+)@tcp\(""", reach_back=120
    ),
    ":5432:": _placed("a password in .pgpass", r":5432:[\w*-]{1,64}:[\w*-]{1,64}:(\S+)"),
    "identified ": _placed(
        "a password in SQL",
        rf"""(?i)identified (?:with \w{{1,40}} )?by (?:password )?"""
        rf"""(?:\\?["']([^"'`\n\\]{{1,120}}){QUOTE}(?= ?[;"\n]| [A-Z]{{4}}|\Z)"""
        r"|(?<=(?-i:BY) )(\w++)(?=[; \n]|\Z)|(?=\w*\d)(\w++);)",
    ),
}
