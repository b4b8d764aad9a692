"""Stop words and word forms, beyond the stemming that SQLite does."""

import re

# Words that frame a question rather than say what it is about; the Chinese ones as they are indexed.
_STOP_WORDS = """
    a about after all also am an and any are as at be because been before being both but by can could d did do
    does doing during each for from had has have having he her here hers him his how i if in into is it its ll
    m many may me might much must my of on or our ours re s shall she should so some such t than that the
    their theirs them then there these they this those to us ve was we were what when where whether which
    while who whom whose why will with would you your yours
    的 了 是 在 和 与 把 被 吗 呢 吧 我 你 什么 为什 怎么 如何 哪个 哪些 哪里 我们 你们 这个 那个
    一个 是否 是什 他们 它们 这些 那些 这样 这种 这是 一些 一下 可以 可能 应该 如果 因为 由于 所以 因此 但是
    或者 以及 而且 然后 已经 就是 还是 不是 关于 对于 通过
"""
# The stemmer joins "decide" and "decided", but not "choose" and "chose".
_IRREGULAR = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten,
    fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, leave left, lose lost,
    make made, mean meant, meet met, override overrode overridden, overwrite overwrote overwritten, pay paid,
    person people, rebuild rebuilt, rewrite rewrote rewritten, run ran, say said, see saw seen, sell sold,
    send sent, show shown, sleep slept, speak spoke spoken, spend spent, stick stuck, take took taken,
    teach taught, tell told, think thought, throw threw thrown, understand understood, win won,
    write wrote written
"""
_SUFFIX = "e|s|y|i|ed|ing|ly|er|at|ion|al|ic|ful|ness|ment|[ae]n[tc]|[ai]bi?l|iv|iz|it|ous|ism|ator"
_ENDING = re.compile(f"(?:{_SUFFIX}){{0,4}}$")
_SHORTEST_ROOT = 3

STOP_WORDS = frozenset(_STOP_WORDS.split())


def root(word: str) -> str:
    """Return the start that a lower-case word shares with its inflections. It only guides highlighting."""
    ending = _ENDING.search(word, max(_SHORTEST_ROOT, len(word) - 20))
    stem = word[: ending.start()] if ending else word
    return stem[:-1] if len(stem) > _SHORTEST_ROOT and stem[-1] == stem[-2] and stem[-1].isalpha() else stem


def inflects(stem: str, ending: str) -> bool:
    """Tell whether a root followed by this ending is still the same word."""
    if is_hash(stem):
        return is_hash(stem + ending)
    return bool(_ENDING.match(ending) or _ENDING.match(ending.removeprefix(stem[-1])))


def is_hash(word: str) -> bool:
    """Tell whether a lower-case word is seven or more hex digits, and neither a number nor all letters."""
    return len(word) >= 7 and not word.strip("0123456789abcdef") and not word.isdigit() and not word.isalpha()


def forms(word: str) -> list[str]:
    """Return a lower-case word, then its irregular forms."""
    bases = (word, word.removesuffix("s"), word.removesuffix("ing"), word.removesuffix("ing") + "e")
    family = next((_FAMILIES[base] for base in bases if base in _FAMILIES), [])
    return list(dict.fromkeys([word, *family]))


_FAMILIES = {form: family for family in map(str.split, _IRREGULAR.split(",")) for form in family}
