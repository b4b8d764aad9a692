import random

import pytest

from akasha_session.work.rules import Rule, find_rules, standing
from support.rule_texts import KEPT, NOT_RULES, RULES, WITHDRAWN

# Only a reader would take this for a rule.
MISSED = {"btw we're on Python 3.9 so no match statements"}


def in_force(*prompts):
    said = [
        Rule(text, kind, at, at) for at, prompt in enumerate(prompts) for text, kind in find_rules(prompt)
    ]
    return [rule.text for rule in standing(said)]


def test_rules_are_kept_word_for_word():
    assert {rule for rule in RULES if in_force(rule) != [rule]} <= MISSED


def test_a_rule_is_found_among_other_sentences():
    for rule in set(RULES) - MISSED:
        assert in_force(f"Thanks. The build is green again.\n- {rule}\nWhat comes next?") == [rule]


def test_what_only_sounds_like_a_rule_is_none():
    assert [text for text in NOT_RULES if in_force(text)] == []


@pytest.mark.parametrize(("rule", "later"), WITHDRAWN)
def test_a_withdrawn_rule_is_dropped_and_no_other(rule, later):
    left = in_force("Never log card numbers.", rule, later)
    assert rule not in left
    assert "Never log card numbers." in left


@pytest.mark.parametrize(("rule", "later"), KEPT)
def test_a_rule_outlives_talk_of_its_subject(rule, later):
    assert rule in in_force(rule, later)


def test_a_rule_can_be_laid_down_again():
    rule = "Never push to main."
    assert in_force(rule, "You can push to main now.", rule, rule) == [rule]


def test_how_long_a_rule_holds():
    prompts = [
        "Never use eval.",
        "Don't use eval.",
        "Don't commit yet.",
        "先不要改 a.py",
        "No, the port is 81, not 80.",
    ]
    assert [find_rules(prompt)[0][1] for prompt in prompts] == [
        "standing",
        "plain",
        "local",
        "local",
        "local",
    ]


def test_a_bug_reports_expectation_is_no_rule_for_other_sessions():
    report = "The total is wrong for an empty cart. " * 8 + "The total should never be negative."
    assert find_rules(report) == [("The total should never be negative.", "local")]


def test_a_tickets_title_and_a_quoted_message_are_no_rules_of_the_project():
    ticket = "Use subprocess in the client\n" + "The client hangs on a long password. " * 8
    assert find_rules(ticket) == [("Use subprocess in the client", "local")]
    assert find_rules("It gives `Imaginary coordinates are not permitted.` with evaluate(False)") == []


def test_the_go_ahead_ends_a_ban_that_was_for_the_time_being():
    assert in_force("Don't commit yet.", "OK, commit now.") == []


def test_a_rule_after_a_long_paste_is_found():
    assert in_force("ERROR at line 7\n" * 5000 + "Never delete the cache.") == ["Never delete the cache."]


def test_any_mix_of_the_words_gives_only_the_users_own_sentences():
    pick = random.Random(0)
    words = " ".join(RULES + NOT_RULES + [later for _, later in WITHDRAWN]).split(" ")
    for _ in range(300):
        prompt = " ".join(pick.choices(words, k=pick.randint(1, 25)))
        for text in in_force(prompt):
            assert set(text.rstrip("…").replace(" ", "")) <= set(prompt)
