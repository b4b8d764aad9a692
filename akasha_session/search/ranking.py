"""Order a pool of matches by BM25 and by what surrounds them."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import combinations, pairwise
from typing import NamedTuple

from akasha_session._patterns import lazy
from akasha_session.search.matches import KIND_WEIGHTS, Match, Matches, bm25
from akasha_session.search.periods import DAY_MS
from akasha_session.search.query import near
from akasha_session.search.terms import words_of
from akasha_session.store.words import ID_BITS, Place, Term

# The share of a word's score that a text gets from another.
_SAME_TURN, _TURN_BEFORE, _TURN_AFTER, _SAME_SESSION = 0.5, 0.5, 0.3, 0.3
_NEAR_SHARE = 0.75
_NAMED_DATE_BOOST = 3.0
_TOLD_WITHIN_MS = 3 * DAY_MS  # what happened on a day is often told a little later
_REPEATED_TURN, _LEAST_OF_A_TURN = 0.7, 0.5
_LEADERS = 10  # the best texts, which are compared with each other
_ASKED_SHARE = 1 / 3
_QUESTION = lazy(r"[^.!?\n。！？]*[?？]")
_QUESTION_CHARS = 400
_NEARLY_AS_GOOD, _RESTATED = 0.6, 0.5
_CHANGE_REACH = 30  # characters, beyond those of the query's words
_CHANGE = lazy(
    r"\b(?:now|instead|no longer|any ?more|actually|correction|(?:chang|updat|switch|mov|rais|lower|increas"
    r"|decreas|reduc|bump|replac|revert|renam|reschedul|postpon|extend)ed)\b"
    r"|改[为成到用]|换[成到用]|调[整到]|现在|不再",
    re.IGNORECASE,
)


class Ranked(NamedTuple):
    """Sorts by score, and then by time."""

    score: float
    time_ms: int
    ordinal: int
    match: Match


def rank(matches: Matches, pool: list[Match], similar: Mapping[int, float] | None = None) -> list[Ranked]:
    """Score a pool, and give it best first. `similar` says how near some of its texts are in meaning."""
    places = dict(pool)
    words = matches.strengths(places.keys())
    pairs = _pairs(matches, words)
    scores = dict.fromkeys(places, 0.0)
    _add_in_context(scores, list(words.values()), places)
    for strengths in pairs.values():
        for key, strength in strengths.items():
            scores[key] += strength
    if len(words) > 1 and "action" in matches.limits.texts.kinds:
        _count_in_full(scores, matches.whole)
    if similar:
        _add_meaning(scores, matches, places, similar)
    for key, place in places.items() if matches.query.periods else ():
        if any(first <= place.time_ms <= last + _TOLD_WITHIN_MS for first, last in matches.query.periods):
            scores[key] *= _NAMED_DATE_BOOST
    _answers_before_questions(scores, matches, places)
    _changed_facts_first(scores, matches, places, words)
    _spread_over_turns(scores, places)
    best = max(scores.values())
    # A single word is likely to be a name or an error's code, which nothing near in meaning can stand for.
    exact = matches.verbatim.union(*words.values() if similar and len(matches.query.words) == 1 else ())
    for key in exact & scores.keys():
        scores[key] += best
    ranked = [Ranked(scores[m.key], m.place.time_ms, m.place.ordinal, m) for m in pool]
    return sorted(ranked, reverse=True)


def _count_in_full(scores: dict[int, float], whole: list[Match]) -> None:
    """Where only tool calls have the whole query, let them count as much as messages."""
    if all(match.place.kind == "action" for match in whole):
        for key in scores.keys() & (match.key for match in whole):
            scores[key] /= KIND_WEIGHTS[key >> ID_BITS]


def _add_meaning(
    scores: dict[int, float], matches: Matches, places: dict[int, Place], similar: Mapping[int, float]
) -> None:
    """Count nearness in meaning as one more word, which can score as much as the best text's words do.

    A text with no vector, such as a tool call, is taken to be as near as its words suggest.
    """
    scale = max(*scores.values(), sum(map(matches.weight, matches.query.words.values())))
    nearest = max(0, *similar.values())
    strengths = {
        key: scale * max(similar[place.text], 0) if place.text in similar else nearest * scores[key]
        for key, place in places.items()
    }
    _add_in_context(scores, [strengths], places)


def _pairs(matches: Matches, words: dict[Term, dict[int, float]]) -> dict[Term, dict[int, float]]:
    """Score the texts in which neighbours in the query stand together."""
    present = [(word, term) for word, term in matches.query.words.items() if term in words]
    weights, both = {}, set[int]()
    for (first, first_term), (second, second_term) in pairwise(present):
        if (pair := near(first, second)) and (keys := words[first_term].keys() & words[second_term].keys()):
            weights[pair] = _NEAR_SHARE * min(matches.weights[first_term], matches.weights[second_term])
            both |= keys
    for typed, part in matches.query.parts.items():
        if typed.isascii() and " " in part.spellings[0] and words:  # such as a path or a version
            weights[part] = _NEAR_SHARE * max(matches.weights.values())
            both = set[int]().union(*words.values())
    found = matches.words.uses(list(weights), both)
    return {
        pair: bm25(weights[pair], dict.fromkeys(uses, 1)) for pair, uses in zip(weights, found, strict=True)
    }


def _add_in_context(
    scores: dict[int, float], words: list[dict[int, float]], places: dict[int, Place]
) -> None:
    """Sum the words' scores, each from the text itself and from around it.

    A prompt and the rest of its turn strengthen each other. The turns on either side only stand in for a word
    that a text lacks, or a run of passing mentions would outweigh one good answer.
    """
    spots = {key: (place.session, _turn(place), place.kind == "intent") for key, place in places.items()}
    weights = {key: KIND_WEIGHTS[key >> ID_BITS] for key in places}
    for strengths in words:
        # By turn: the best of the rest, and of prompts.
        sides: tuple[dict[int, float], dict[int, float]] = {}, {}
        nearby: dict[int, float] = {}
        sessions: dict[int, float] = {}
        for key in sorted(strengths, key=strengths.__getitem__):  # the best is written last
            session, turn, is_prompt = spots[key]
            sessions[session] = sides[is_prompt][turn] = nearby[turn] = strengths[key]
        for key, (session, turn, is_prompt) in spots.items():
            if session not in sessions:
                continue
            own, weight = strengths.get(key, 0.0), weights[key]
            partner = _SAME_TURN * weight * sides[not is_prompt].get(turn, 0.0)
            in_turn = own + partner / 2 if own > partner else partner + own / 2
            beside = max(_TURN_BEFORE * nearby.get(turn - 1, 0.0), _TURN_AFTER * nearby.get(turn + 1, 0.0))
            scores[key] += max(in_turn, weight * beside) + _SAME_SESSION * weight * sessions[session]


def _answers_before_questions(scores: dict[int, float], matches: Matches, places: dict[int, Place]) -> None:
    """Where a reply ends by asking the user about the query's words, give its place to what the user said."""
    prompts = {_turn(place): key for key, place in places.items() if place.kind == "intent"}
    answered = {
        places[key].text: (key, answer)
        for key in _leaders(scores)
        if places[key].kind == "conclusion"
        and (answer := prompts.get(_turn(places[key]) + 1))
        and scores[answer] < scores[key]
    }
    weight_in = matches.spotter.weight_in
    for text, body in matches.words.bodies(answered):
        ending = body[-_QUESTION_CHARS:]
        asked = " ".join(_QUESTION.findall(ending)) if "?" in ending or "？" in ending else ""
        if asked and (weight := weight_in(asked)) and weight > _ASKED_SHARE * weight_in(body):
            question, answer = answered[text]
            scores[answer], scores[question] = max(scores[answer], scores[question]), 0.9 * scores[question]


def _changed_facts_first(
    scores: dict[int, float], matches: Matches, places: dict[int, Place], words: dict[Term, dict[int, float]]
) -> None:
    """Of two good messages with all the words, prefer the newer if it restates or changes something."""
    complete = [key for key in _leaders(scores) if all(key in found for found in words.values())]
    said = sorted(
        (k for k in complete if places[k].kind != "action"),
        key=lambda k: (places[k].time_ms, places[k].ordinal),
    )
    before = {key: scores[key] for key in said}
    for older, newer in combinations(said, 2):
        is_close = _NEARLY_AS_GOOD * before[older] <= before[newer] and scores[newer] < scores[older]
        is_later = places[older].time_ms < places[newer].time_ms and _turn(places[older]) != _turn(
            places[newer]
        )
        if is_close and is_later:
            old, new = (matches.snippets([places[key].text])[0][0] for key in (older, newer))
            if _tells_of_a_change(new, matches) or _likeness(old, new) >= _RESTATED:
                scores[newer] = scores[older]


def _tells_of_a_change(passage: str, matches: Matches) -> bool:
    """Look for a word of change with the query's words around it: elsewhere, it is about something else."""
    reach = _CHANGE_REACH + len(" ".join(matches.query.words))
    weight_in = matches.spotter.weight_in
    return any(
        weight_in(passage[max(0, word.start() - reach) : word.end() + reach]) >= weight_in(passage)
        for word in _CHANGE.finditer(passage)
    )


def _likeness(first: str, second: str) -> float:
    ours, theirs = (set(words_of(text.lower())) for text in (first, second))
    return len(ours & theirs) / max(len(ours), len(theirs), 1)


def _spread_over_turns(scores: dict[int, float], places: dict[int, Place]) -> None:
    """Lower each further text of a turn, which `read` shows beside the first anyway."""
    shown: Counter[int] = Counter()
    for key in sorted(scores, key=lambda key: (scores[key], places[key].ordinal), reverse=True):
        turn = _turn(places[key])
        scores[key] *= max(_REPEATED_TURN ** shown[turn], _LEAST_OF_A_TURN)
        shown[turn] += 1


def _leaders(scores: dict[int, float]) -> list[int]:
    return sorted(scores, key=scores.__getitem__, reverse=True)[:_LEADERS]


def _turn(place: Place) -> int:
    """Number a turn so that the next in its session is one more."""
    return (place.session << 32) + place.turn
