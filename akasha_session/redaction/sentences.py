"""Find the value that a sentence gives to a label, as in "the password for staging is ..."."""

from akasha_session.redaction.assignments import BARE, CLOSERS, Span, quoted_at, secret_literal
from akasha_session.redaction.findings import MARK, QUOTE, line_before, preceded_by, regex, run_end
from akasha_session.redaction.labels import Label
from akasha_session.redaction.values import (
    is_placeholder,
    is_secret,
    looks_generated,
    looks_like_password,
    looks_random,
)

_MAX_CHARS, _MAX_WORDS = 120, 7
_WORD = (
    r"[:=：＝\n“‘「『«„]|\\[nrt]"
    rf"|{QUOTE}?(?:[!#-&(-9;-\[\]-_a-~\xc0-\u052f\u1e00-\u1eff]|:(?=\S))++"  # Latin, Greek or Cyrillic
    r"|[^\0-\x7f“‘「『«„：＝\xa0\u3000]++"  # other scripts, which need not put a space before a password
)
# Words that join a label to its value, such as "is".
_LINK = (
    r"(?i)is|'s|are|was|to|now|be|ist|lautet|war|auf|'?est|es|era|é|e|è|eh|para|jest|är|er|adalah|là|это"
    r"|теперь|на|هي|هو|היא|είναι|คือ|है|[:=：＝]|[-=]>|[-–—→]|[^\0-\x7f]*[是为為成はをが는은]"
)
_SENTENCE_END = r"[.,!]?(?:\Z|\r?\n|[，。！]|です|입니다|이에요|예요| है)|[.,] "
# What a password may be said to be: "expired", "missing", "JSON"
_STATE = r"(?i:.*(?:ed|ing|ly|ble|ive|ous|ful|less|ent|ten|crypt))|[A-Z]{2,5}"


def mentioned_value(text: str, start: int, end: int, label: Label) -> Span | None:
    """Find a secret a few words after the label at `start:end`. This covers unknown syntax too."""
    name, limit = text[start:end], end + _MAX_CHARS
    is_word = name.isalpha() and (name.isupper() or name[1:] == name[1:].lower())
    may_be_typed = label is Label.PASSWORD or (label is not Label.MAYBE_KEY and is_word)
    if name.lower() == "pass":  # mostly the verb
        may_be_typed = bool(regex(r"(?i)user|login").search(line_before(text, start, 40)))
    if not may_be_typed and not regex(r"[\w+/=-]{16}").search(text, end, limit):
        return None
    is_linked = False
    for count, match in zip(range(_MAX_WORDS), regex(_WORD).finditer(text, end, limit), strict=False):
        word, is_next = match[0], is_linked or count == 0
        if word.startswith(MARK) or (word in ("\n", "\\n") and not is_linked):
            break
        if word in ("\n", "\\n"):
            # The next line is the value only if it holds nothing else.
            is_alone = regex(r"\s*\S+ *(?:\r?\n|\Z)").match(text, match.end(), limit)
            may_be_typed = label is Label.PASSWORD and is_word and bool(is_alone)
            continue
        is_apart = match.start() > end or not name.isascii()
        if may_be_typed and is_next and is_apart and (span := _typed(text, match.span(), label, is_linked)):
            return span
        if may_be_typed and label is Label.PASSWORD and _is_unmistakable(bare := word.rstrip(CLOSERS)):
            return match.start(), match.start() + len(bare)
        if len(word) >= 16 and (span := _generated(text, match.span(), label, is_next)):
            return span
        if regex(r"[.;!?]\Z|[。；！？]").search(word):
            break
        if (word in ("=", ":") and not (is_word and count)) or (word == "," and not count):
            may_be_typed = False  # an assignment, which has been judged, or a list of names
        if word.strip("*`\"'"):
            is_linked = bool(regex(_LINK).fullmatch(word)) or (word == "|" and count == 0)  # a table's cell
    return _named_afterwards(text, start) if label is Label.PASSWORD else None


def _typed(text: str, word: Span, label: Label, is_linked: bool) -> Span | None:
    """Judge a word that stands where a person would type a password."""
    start, is_sure = run_end(r"[*(]+", text, *word), label is Label.PASSWORD
    if span := quoted_at(text, start):
        is_meant = is_linked or preceded_by("PASSWORD ", text, start, 9)  # SQL needs no link
        is_code = text[start] == "`" or preceded_by(r"[:=]|\n.*", text, start, 9)
        label = label if is_sure and is_meant and not is_code else Label.MAYBE_PASSWORD
        return secret_literal(text, start, span, label)
    value = text[start : word[1]].rstrip(CLOSERS + "?")
    if not value or is_placeholder(value):
        return None
    ends_sentence = is_linked and bool(regex(_SENTENCE_END).match(text, start + len(value)))
    if not value.isascii():  # it may go on with digits
        value = text[start : run_end(BARE, text, start, start + 40)].rstrip(CLOSERS)
        is_typed = is_sure and text[start - 1] == " " and looks_like_password(value)
    elif value.isdigit():
        is_typed = is_sure and len(value) >= (4 if ends_sentence else 6)
    elif value.isalpha() and not looks_random(value):
        # A plain word counts only as somebody's own, or where it stands out from another script.
        stands_out = preceded_by(
            r"(?i:\b(?:my|our|wi-?fi|root|admin) \w+ is )|[\u0400-\ud7af] ?", text, start, 24
        )
        is_typed = is_sure and ends_sentence and stands_out and not regex(_STATE).fullmatch(value)
        is_typed = is_typed and is_secret(label, value)
    else:
        is_typed = (is_linked or is_sure) and looks_like_password(value)
    return (start, start + len(value)) if is_typed else None


def _is_unmistakable(word: str) -> bool:
    """Tell whether a word is so like a password that it needs no link to its label."""
    is_mixed = regex(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z\d!@#$%^&*]+").fullmatch(word)
    return bool(is_mixed) and looks_random(word)


def _generated(text: str, word: Span, label: Label, is_next: bool) -> Span | None:
    """Find a random word. Unless it comes right after a sure label it must mix cases, as no hash does."""
    run = regex(r"(?<![\w+/.~-])\w[\w+/.~-]{15,}+=*").search(text, *word)
    if not run or not looks_generated(value := run[0].rstrip(".")):
        return None
    if preceded_by(r"(?i:id|hash|sha\d*|commit|digest|fingerprint|checksum)\W{1,5}", text, run.start(), 16):
        return None
    if value in (value.lower(), value.upper()) and (label is Label.MAYBE_KEY or not is_next):
        return None
    return run.start(), run_end(r"[\w+/.~-]*[\w+/-]=*", text, run.start())


def _named_afterwards(text: str, start: int) -> Span | None:
    """Find a password that comes before its label, as in "use ... as the password"."""
    link = r" (?:is|as|for) (?:my|the|our|your|a) (?:\w+ )?"
    if not preceded_by(link, text, start, 24):
        return None
    said = regex(rf"""(?<!\S)["'`]?([^\s"'`]+)["'`]?{link}\Z""").search(text, max(0, start - 80), start)
    return said.span(1) if said and looks_like_password(said[1]) else None
