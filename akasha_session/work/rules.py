"""Find the rules and corrections in what a user typed, and work out which of them still stand.

They are recognised by their wording, and kept as they were written.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from akasha_session._patterns import lazy
from akasha_session.search.query import STOP_WORDS
from akasha_session.work import rule_wording as wording
from akasha_session.work.prose import asks, clipped, folded, sentences

#: A `standing` rule is worded to last, and a `plain` one does not say how long it holds. A `local` one is
#: for its own session only. A `withdrawal` takes an earlier rule back.
Kind = Literal["standing", "plain", "local", "withdrawal"]
_STRENGTH: dict[Kind, int] = {"standing": 2, "plain": 1, "local": 0, "withdrawal": 0}

_RULE_CHARS = 240
# In a longer prompt an order is about the task at hand, and in a longer sentence it is a detail of it.
_SHORT_PROMPT = 1000
_SHORT_SENTENCE = 200
_SHORT_ORDER = 80
_CLAUSES = 6
_BARE_CHARS = 30  # "Actually, scratch that."
_VAGUE = {"change", "delete"}  # terms that do not say what a rule is about
_KINDS: dict[Kind, re.Pattern[str]] = {
    "standing": wording.STANDING,
    "plain": wording.PLAIN,
    "local": wording.LOCAL,
}
_PUNCTUATION = bytes.maketrans(b'.,;:!?()*_"-', b" " * 12)
_CODE = lazy("`[^`]+`")
_TERM = lazy(r"[a-z0-9_]+(?:['./-][a-z0-9_]+)*|[\u4e00-\u9fff]+")
_ENDING = lazy(r"(?<=\w{3})(?:(?<=(\w))\1?(?:ing|ed)|e?s|e)$")


class Rule(NamedTuple):
    """A sentence of the user's, and where it was said. `session` is empty for the session at hand."""

    text: str
    kind: Kind
    seq: int = 0
    turn: int = 0
    time_ms: int = 0
    session: str = ""
    place: int = 0  # among the rules of one prompt

    @property
    def moment(self) -> tuple[int, int, int]:
        return self.time_ms, self.seq, self.place


class _Sense(NamedTuple):
    """What a rule or a withdrawal is about, and what it says to use no longer."""

    terms: frozenset[str]
    forbids: bool
    retracts: bool
    #: It only says to do the thing, which may be an exception to a rule.
    orders: bool
    replaced: frozenset[str]


def find_rules(prompt: str) -> list[tuple[str, Kind]]:
    """List the sentences of a prompt that lay down a rule, correct the model, or take a rule back."""
    found: list[tuple[str, Kind]] = []
    parts = sentences(prompt)
    for at, sentence in enumerate(parts):
        words = folded(sentence)
        is_question = asks(sentence) and not wording.POLITE.match(words)
        if is_question or not _may_be_a_rule(words, prompt) or not (match := _classify(words)):
            continue
        kind, start = match
        if sentence.endswith((":", "：")):  # "One rule:", and then the rule
            following = "".join(parts[at + 1 : at + 2])
            if kind != "standing" or not following or _classify(folded(following)):
                continue
            sentence = f"{sentence} {following}"
        is_a_title = (
            len(prompt) > _RULE_CHARS and prompt.startswith(f"{sentence}\n") and sentence[-1].isalnum()
        )
        is_of_the_task = kind == "plain" and (is_a_title or len(prompt) > _SHORT_PROMPT)
        if is_of_the_task or (
            kind != "withdrawal" and len(prompt) > _RULE_CHARS and wording.DESCRIBES.match(words)
        ):
            kind = "local"
        if kind == "withdrawal" or _sense(sentence).terms:
            found.append(
                (clipped(sentence[start:] if len(sentence) > _RULE_CHARS else sentence, _RULE_CHARS), kind)
            )
    return found


def standing(said: Iterable[Rule]) -> list[Rule]:
    """Keep, of what was said in this order, the rules that nothing later withdrew, reversed or repeated."""
    rules: list[tuple[Rule, _Sense]] = []
    for new in said:
        sense = _sense(new.text)
        if sense.terms:
            rivals = (options for options in _rivals() if not sense.terms.isdisjoint(options))
            named = sense.terms.union(sense.replaced, *rivals)
            rules = [old for old in rules if named.isdisjoint(old[1].terms) or not _ends(new, sense, *old)]
            rules += [(new, sense)] if new.kind != "withdrawal" else []
        elif sense.retracts and rules:  # "Scratch that."
            last = rules[-1][0]
            rules = rules[:-1] if last.session == new.session and new.turn - last.turn <= 1 else rules
    return [rule for rule, _ in rules]


def bearing_on(rules: Sequence[Rule], withdrawals: Iterable[Rule]) -> list[Rule]:
    """Keep the withdrawals that may end one of some rules. This is far quicker than reading each."""
    terms = {term for rule in rules for term in _sense(rule.text).terms} - _VAGUE
    spellings = (
        wording.SYNONYMS[term].pattern if term in wording.SYNONYMS else re.escape(term) for term in terms
    )
    mentions = re.compile("|".join(spellings) or "(?!)")
    first = min(rule.moment for rule in rules)
    later = (item for item in withdrawals if item.moment > first)
    return [item for item in later if len(item.text) <= _BARE_CHARS or mentions.search(item.text.lower())]


def by_weight(rules: Iterable[Rule]) -> list[Rule]:
    """Put first the rules that were worded to last, and of those the latest."""
    return sorted(rules, key=lambda rule: _STRENGTH[rule.kind])[::-1]


def _ends(new: Rule, sense: _Sense, old: Rule, before: _Sense) -> bool:
    chosen = before.terms - before.replaced
    if sense.replaced and not before.forbids and sense.replaced <= chosen:
        return True
    if not sense.forbids and not before.forbids and _are_rivals(sense.terms - _VAGUE, chosen):
        return new.kind in ("standing", "plain") or bool(wording.SWITCHES.match(folded(new.text)))
    if sense.orders:
        is_that = before.terms <= sense.terms and sum(map(str.isalpha, sense.terms - before.terms)) < 2
        return is_that and old.kind != "standing" and before.forbids and not sense.forbids
    if new.kind != "withdrawal":
        is_repeated = sense.forbids == before.forbids and _STRENGTH[new.kind] >= _STRENGTH[old.kind]
        is_reversed = sense.forbids != before.forbids and not wording.FOR_NOW.search(folded(new.text))
        return sense.terms == before.terms and (is_repeated or is_reversed)
    shared = sense.terms & before.terms
    overlap = len(shared) / min(len(sense.terms), len(before.terms))
    if shared <= _VAGUE and sense.terms != before.terms:
        return False
    if sense.retracts:
        return overlap >= 0.5 or any(re.search("[._]", term) for term in shared)
    return overlap > 0.7 and sense.forbids != before.forbids


def _are_rivals(new: frozenset[str], old: frozenset[str]) -> bool:
    """Tell whether a rule chooses anew for all that an old one was about: "use spaces" after "use tabs"."""
    return any(
        new & options and old & options and not new & old & options and new - options <= old
        for options in _rivals()
    )


@cache
def _rivals() -> list[frozenset[str]]:
    return [*map(_terms, wording.RIVALS)]


def _may_be_a_rule(words: str, prompt: str) -> bool:
    """Pass over most sentences at little cost, since this runs for every prompt of a first index."""
    if len(words) > 3 * _RULE_CHARS:
        return False
    cues = wording.CUES_IF_SHORT if len(prompt) <= _SHORT_PROMPT else wording.CUES
    if words.startswith(("i'm ", "i've ", "i'll ")):
        cues = wording.CUES_IN_A_REPORT
    said = words.encode(errors="replace").translate(_PUNCTUATION).decode().split()
    return not cues.isdisjoint(said) or (not words.isascii() and bool(wording.CUES_ZH.search(words)))


def _classify(words: str) -> tuple[Kind, int] | None:
    """Give the kind of a sentence, and where the clause that shows it begins."""
    words = _CODE.sub(lambda code: "x" * len(code[0]), words)  # what is quoted orders nothing
    ends = [0, *(end.end() for end in wording.CLAUSE_END.finditer(words))][:_CLAUSES]
    starts = [filler.end() for end in ends if (filler := wording.FILLER.match(words, end))]
    is_short = len(words) <= _SHORT_SENTENCE
    if is_short and (start := _first(wording.RETRACTS, words, starts)) is not None:
        return "withdrawal", start
    for kind, pattern in _KINDS.items():
        for start in starts if is_short or kind == "standing" else ():
            if pattern.match(words, start) and not _only_reports(words, start):
                if kind == "local" and wording.GUESSES.search(words):
                    return None
                return "local" if wording.FOR_NOW.search(words) else kind, start
    if is_short and (start := _first(wording.PERMITS, words, starts)) is not None:
        return None if wording.ONCE.search(words) else ("withdrawal", start)
    goes_ahead = wording.GOES_AHEAD.match(words) and wording.IMPERATIVE.match(words, starts[-1])
    if len(words) <= _SHORT_ORDER and (goes_ahead or wording.SWITCHES.match(words)):
        return None if wording.ONCE.search(words) else ("withdrawal", starts[-1])
    return None


def _only_reports(words: str, start: int) -> bool:
    """Tell whether a clause is hearsay, or goes on with what its speaker does: "I'll read it and use it"."""
    if wording.HEARSAY.match(words, start) or wording.AN_ERROR.match(words):
        return True
    before = words[:start]
    if not start or before.endswith("please ") or not wording.REPORTS.search(before):
        return False
    is_joined = before.endswith((" and ", " but ")) and not before.endswith((", and ", ", but "))
    return is_joined or not wording.ADDRESSES.match(words, start)


def _first(pattern: re.Pattern[str], words: str, starts: list[int]) -> int | None:
    for start in starts:
        if pattern.match(words, start):
            return start
    return None


@lru_cache(maxsize=2048)
def _sense(text: str) -> _Sense:
    words = folded(text)
    kind, start = _classify(words) or ("plain", 0)
    retracts = kind == "withdrawal" and bool(wording.RETRACTS.match(words, start))
    orders = kind == "withdrawal" and not retracts and not wording.PERMITS.match(words, start)
    # The reason that follows a rule is not what the rule is about.
    clause = next((clause for clause in wording.CLAUSE_END.split(words[start:]) if _terms(clause)), "")
    terms = _terms(clause)
    if terms <= _VAGUE:  # "That is the ledger, don't touch it."
        terms = _terms(words)
    replaced = wording.REPLACED.search(words)
    return _Sense(
        terms, bool(wording.FORBIDS.search(clause)), retracts, orders, _terms(replaced[1] if replaced else "")
    )


def _terms(words: str) -> frozenset[str]:
    for name, pattern in wording.SYNONYMS.items():
        words = pattern.sub(f" {name} ", words)
    terms: set[str] = set()
    for word in _TERM.findall(wording.FRAMING_ZH.sub(" ", words)):
        if not word.isascii():
            terms.update(word[at : at + 2] for at in range(max(1, len(word) - 1)))
        elif word not in STOP_WORDS and word not in wording.FRAMING:
            is_name = word in wording.SYNONYMS or not word.isalpha()
            terms.add(word.rpartition("/")[2] if is_name else _ENDING.sub("", word))
    return frozenset(terms)
