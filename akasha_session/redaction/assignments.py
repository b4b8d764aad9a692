"""Find the value that is assigned to a label, in code or configuration, unless it is code itself."""

import re

from akasha_session.redaction.findings import MARK, QUOTE, line_before, preceded_by, regex, run_end
from akasha_session.redaction.labels import Label
from akasha_session.redaction.values import (
    JUDGED_CHARS,
    is_prose,
    is_secret,
    looks_generated,
    looks_like_password,
    looks_random,
    looks_scrambled,
    names_a_secret,
)

Span = tuple[int, int]

_NEXT_LINE = r"(?:\r?\n|\\n)[ \t]{0,64}+(?:\d{1,6}[:\t|→-][ \t]{0,64}+)?"  # tools number lines
_ASSIGNMENT = (
    # name: DB_PASSWORD, then value: ...
    rf"(?P<pair>(?:{QUOTE},?\s{{0,64}}+|{QUOTE}?{_NEXT_LINE}|, ?)"
    rf"{QUOTE}?(?:Parameter)?[Vv]alue{QUOTE}? ?[:=] ?"
    r'|" \{[^{}]{0,160}?\bdefault {0,16}= )'  # a variable in Terraform
    rf"|(?:{QUOTE}|\*\*|\]){{0,3}}+(?:"
    r"(?P<type>(?:: ?[&\w\[]{0,16}?| )[Ss]tr[\w\]| ]{0,16}?(?= ?=)|\[\d{0,4}\])?"
    r"(?P<sign>[ \t\xa0]{0,80}+(?:[:?]=|=>|<-|=(?!=)|:(?!:)|[：＝])(?:\*\*(?= ))?[ \t\xa0\u3000]{0,32}+)"
    rf"(?:[|>][+-]?{_NEXT_LINE})?"  # a YAML block
    r"|(?P<argument>\(|\)?\.(?:fill|type|send_?[Kk]eys)\("  # setPassword("..."), or typing into a field
    r"|, ?(?:default ?= ?)?|\)? (?:or|\|\||\?\?|[=!]==?) "  # a default, or a comparison
    rf")(?={QUOTE}))"
    r"|(?P<element>>(?:<!\[CDATA\[)?(?=[^\s<]{1,256}</))"
    r"|(?P<gap>[ \t]{1,32}+)"
)
_QUOTED = (
    r"(?:(?:Secret\w{0,8}|String|[Bb]uffer\.from|\[\]byte)\(|[bruLN@])?"
    rf"""(?:("{{3}}|'{{3}})(?:\\?\r?\n)?|({QUOTE}))"""
)
_CLOSING_MARKS = {"“": "”", "‘": "’", "「": "」", "『": "』", "«": "»", "„": "“"}
_CJK = r"\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af\uff00-\uffef"
_NO_VALUE = r"""\0- "'`\\\xa0，。；、！？（）“”「」\u3000"""
_NEXT_FIELD = r"[,;&] ?[A-Za-z_][\w .-]{0,24}=|,\w{1,24}:|</"
BARE = rf"(?:(?!{_NEXT_FIELD})[^{_NO_VALUE}])++"
CLOSERS = ".,;:)]}>*|"
_EXPRESSION = r"[(\[{!&*$@:<-]{0,2}([A-Za-z_]\w*+)((?:(?:\??\.|::|->)[A-Za-z_#$]\w*+)*+)([(\[<]|!\()?"
# Types, keywords and everyday names of variables
_CODE_WORD = (
    r"(?i)(?:u?int|float|char|varchar|[iuf])\d*(?:array)?|number|object|unknown|never|void|buffer|callable"
    r"|self|this|await|new|not|lambda|function|async|typeof|yield|input|value|data|args?|user|username|config"
    r"|result|params?|options|default|hash(?:ed)?|.*(?:type|field|schema|error)"
)


def quoted_at(text: str, at: int) -> Span | None:
    """Find what stands between the quotation mark at `at` and its partner, or else the end of the line."""
    if closing := _CLOSING_MARKS.get(text[at : at + 1]):
        end = text.find(closing, at + 1, at + JUDGED_CHARS)
        return (at + 1, end) if end > 0 else None
    if not (opening := regex(_QUOTED).match(text, at)):
        return None
    return opening.end(), _string_end(text, opening.end(), opening[1] or opening[2], JUDGED_CHARS)


def _string_end(text: str, start: int, quote: str, limit: int) -> int:
    quote = quote.replace("\\", r"\\")
    # Nothing may follow the repeat: a failure after it would try every way to pair up the backslashes.
    return run_end(rf"""(?:[^\n\\"'`]++|(?!{quote})(?:\\.|.))*+""", text, start, start + limit)


def assigned_value(text: str, start: int, end: int, label: Label) -> Span | None:
    """Find the secret that is given to the name at `start:end`."""
    assignment = regex(_ASSIGNMENT).match(text, end)
    if not assignment or (assignment["gap"] and not _is_setting(text, start, end)):
        return None
    if assignment["argument"]:
        label = _label_of_argument(text, start, end, assignment["argument"], label)
    if span := quoted_at(text, assignment.end()):
        return secret_literal(text, assignment.end(), span, label)
    return None if assignment["type"] else _unquoted(text, start, assignment, label)


def _label_of_argument(text: str, start: int, end: int, syntax: str, label: Label) -> Label:
    """Say how sure it is that a string after a name is its value, rather than the next argument."""
    name = text[start:end]
    if "." in syntax or name[0] == "-" or ("(" in syntax and name.lower().startswith(("set", "with"))):
        return label
    if "," in syntax and name.isalpha() and preceded_by(f", ?{QUOTE}", text, start, 6):
        return Label.MAYBE_KEY  # one of a list of fields
    return Label.MAYBE_PASSWORD if label is Label.KEY and name.isupper() else label.doubted


def _unquoted(text: str, start: int, assignment: re.Match[str], label: Label) -> Span | None:
    name, sign, at = text[start : assignment.start()], assignment["sign"], assignment.end()
    end = run_end(BARE, text, at, at + JUDGED_CHARS)
    word = text[at:end]
    if not word or word.startswith(MARK):
        return None
    value = word if word[0] in "{<[$%*" else word.rstrip(CLOSERS)
    if name.startswith("-") or (name.isupper() and sign == "=") or not sign:
        # In the shell, and in a setting or an element, a bare word is a literal.
        code = r"--?[a-z]" if assignment["gap"] else r"[a-z_.]+[(\[]|os\.|process\."
        if regex(code).match(value) and not looks_scrambled(value):
            return None
        is_help = value.isupper() or regex(r"(?: +[A-Za-z]+){3}").match(text, end, end + 60)
        if assignment["gap"] and value.isalpha() and is_help and not looks_random(value):
            return None
    elif not (looks_generated(value) or looks_scrambled(value)):
        if _is_code(value, word):
            return None
        if regex(r"[A-Za-z_]+(?:-[a-z]+)*").fullmatch(value) and not looks_random(value):
            return _plain_words(text, start, at, at + len(value), sign) if label is Label.PASSWORD else None
        opens_sentence = text[end : end + 1] == " " and text[end + 1 : end + 2].isalpha()
        if opens_sentence and (
            (value.isalpha() and not value.isascii()) or regex(r"\d{1,5}").fullmatch(value)
        ):
            return None
    if typed := regex(rf"[!-~]{{6,}}+(?=[{_CJK}])").match(value):  # the sentence goes on with no space
        value = typed[0]
    if not is_secret(label, value):
        return None
    return at, run_end(BARE, text, at) if len(word) == JUDGED_CHARS else at + len(value)


def _is_setting(text: str, start: int, end: int) -> bool:
    """Tell whether a space alone can give this name a value, as in `--token x` or `ENV DB_PASSWORD x`."""
    if text[start] == "-":
        return not text.startswith("--no-", start)
    line = line_before(text, start, 80)
    if text[start:end] == "password" and regex(r"\blogin \S+ +\Z|\A\s*\Z").search(line):  # .netrc
        return bool(line.strip()) or "login " in text[max(0, start - 80) : start]
    return text[start:end] in ("requirepass", "masterauth", "auth_pass") or preceded_by(
        r"(?:\bENV|#define|\bsetenv|\bsetx|(?:config|configure) set) ", text, start, 16
    )


def secret_literal(text: str, at: int, span: Span, label: Label) -> Span | None:
    """Judge the string that `quoted_at` found, and follow it to its end if it is a secret."""
    start, end = span
    value, quote = text[start:end], text[at:start].lstrip("bruLN@")
    if not value or (value[0] in " ),;+.%]}" and line_before(text, at, 200).count(quote) % 2):
        return None  # the mark closes a string, as in input("Password: ")
    if not is_secret(label, value):
        return None
    if end - start >= JUDGED_CHARS - 1 and (opening := regex(_QUOTED).match(text, at)):
        end = _string_end(text, start, opening[1] or opening[2], len(text))
    return start, end


def _is_code(value: str, word: str) -> bool:
    """Tell whether an unquoted value is an expression or a type."""
    if not (expression := regex(_EXPRESSION).match(word)):
        return word[0] in "([{/" and not looks_like_password(value[1:])
    name, attributes, bracket = expression.groups()
    if looks_random(name) or regex(r"(?=.*\d)(?=.*[A-Z]).*\w[@#%^]").match(value):
        return False
    is_code_word = bool(regex(_CODE_WORD).fullmatch(name))
    if bracket or word[0] in "([{":
        return is_code_word or bool(attributes) or name.islower() or not regex(r"\d\d").search(name)
    if expression.end() < len(value.rstrip("!?")):
        return value.isascii() and not regex(r"[\d@#$%^&*!-]").search(value)
    if attributes:
        return not regex(r"\d\d\Z").search(attributes)
    is_type = regex(r"(?=.*\d).*(?:Key|Token|Auth|Password|Secret)(?:Types?)?").fullmatch(name)
    return is_code_word or bool(is_type) or names_a_secret(name) or (word[0] in "&*:" and name.isalpha())


def _plain_words(text: str, start: int, at: int, end: int, sign: str) -> Span | None:
    """Tell a password of letters alone from a variable, a type or the rest of a sentence."""
    value, line = text[at:end], line_before(text, start, 80)
    after = text[end : run_end(r"""[^\r\n"'`\\#]{0,80}""", text, end)].rstrip()
    opens_line = bool(regex(r"[\s\d:|→>*+-]*+[\w.]*+").fullmatch(line))
    if ":" in sign and opens_line and regex(r"[a-z]+(?: [a-z]+){3,7}").fullmatch(value + after):
        return None if is_prose(value + after) else (at, end + len(after))  # a passphrase
    if not is_secret(Label.PASSWORD, value) or regex(r"[,)}\]]| *[=|(]| (?:or|if|and|as|\+|\?)").match(after):
        return None
    if "=" in sign:
        if sign == "=":
            return at, end
        is_variable = "_" in value or not value.islower() or line.endswith(("self.", "this."))
        return (at, end) if opens_line and not after and not is_variable else None
    if after.startswith(";") or line.endswith(("param ", "if ", "not ", "and ", "or ")):
        return None
    # More words make it a sentence, unless there is just one, such as "please".
    if after[:1] == " " and not (value.islower() and len(after.split()) == 1 and is_prose(after.strip())):
        return None
    return at, end
