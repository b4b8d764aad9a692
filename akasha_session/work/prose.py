"""Pick out of a message the sentences that are worth handing on."""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice
from operator import add

from akasha_session._patterns import lazy
from akasha_session.display import printable

_MAX_CHARS = 20_000
_JOINT_CHARS = len(" / ")
# Code, comments of a template and quotations are pasted, not said.
_PASTED = lazy(r"```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)|^(?:[ \t]*>|[ \t]+#|[ \t]*//)[^\n]*", re.S | re.M)
_WRAPPED = lazy(r"\n(?<=[^\n]{60}[\w,—]\n)(?=[a-z][A-Za-z]*[ ,.])")
_SENTENCE_END = lazy(r"([.!?。！？](?:(?<=[。！？])|(?<!e\.g\.)(?<!i\.e\.)\**(?= )))")
_LIST_MARK = lazy(r"(?:[-*+•]|#+|\d{1,2}[.)]) +|\d{1,2}、|THOUGHT: *")
_EMOJI = lazy("[\u2600-\u27bf\U0001f300-\U0001faff]\ufe0f? ?")
_BOLD = lazy(r"\*\*(\S[^\n]*?)\*\*")
_HEADING = lazy(r"^(?:\*\*[^\n]*\*\*|[\u2600-\u27bf\U0001f300-\U0001faff].{0,30})\s*$", re.M)
_NO_PROSE = lazy(
    r"(?:\*\*|[:：{])$|^\(.*\)$|   | # |^[\w.]+(?: = |\()|^\W?https?://|^(?:from \S+ )?import |^SELECT "
)
# In a long request, these are the sentences that say what is wanted.
_WANTS = lazy(
    r"\b(?:should|must|expect(?:ed)?|please|critical|propos\w+|suggest\w*|(?:i|we) (?:want|need))\b"
    r"|(?:would|'d) (?:like|be \w+ (?:if|to))\b|^(?:fix|add|change|make|remove|(?:can|could) you)\b"
    r"|请|帮我|希望|应该|需要",
    re.I,
)
_SMALL_TALK = lazy(r"\b(?:let me know|thanks?|first time|sorry|happy to)\b", re.I)
_STEERING = lazy(
    r"(?:(?:ok(?:ay)?|yes|yeah|yep|no|nope|sure|thanks?(?: you)?|thx|great|good|nice|cool|perfect|please|pls"
    r"|hi|hey|hello|there|continue|proceed|resume|go(?: on| ahead)?|keep going|carry on|do (?:it|that)|retry"
    r"|try again|next|again|done|lgtm|sorry|and|now|then|(?:that|it) work(?:s|ed)|(?:sounds|looks) good|ping"
    r"|how'?s it going|are you there|好的?|行|嗯|对|是的?|可以|请|继续|接着[做干来]?|谢谢|你好|在吗"
    r"|再试(?:一次|试)?|就这样做?|没问题|收到|下一步|吧|了|啊)\W*)+"
)
_APPLAUSE = lazy(
    r"(?:(?:perfect|great|excellent|good)(?: \w+)?|sure|ok(?:ay)?|alright|success|certainly|of course|got it"
    r"|absolutely|i see|you're (?:absolutely )?right|好的?|完美|太好了|明白了?|没问题|你说得对)[!.！。]+",
    re.I,
)
_LEAD_IN = lazy(
    r"(?:(?:now|next|first|then|finally|ok(?:ay)?|so),? )?"
    r"(?:let me|let's|i(?:'ll| will| need to| should|(?: a|')m going to) )"
    r"|now,? (?:i )?(?:run|check|verify|apply|update|create|test|fix|add|remove|try|`)|here(?:'s| is| are)\b"
    r"|step \d|(?:现在|接下来|下面|首先)?[，,]?(?:让我|我来|我先|我将)|以下是|下面是",
    re.I,
)
# Looking for these first spares most messages the pattern.
_DECIDING_WORDS = (
    "ecid",
    "ecision",
    "chose",
    "settled",
    "opted",
    "greed",
    "o with",
    "oing with",
    "l use",
    "s use",
)
_DECIDING_WORDS_ZH = ("决定", "改用", "采用", "选用", "约定", "定为")
_USES = 8  # of each such word in one message
_DECIDING = lazy(
    r"\b(?:we|i)(?:'ve| have)? (?:decided|chose|settled on|opted|agreed (?:to|on|that))\b|^decided\b"
    r"|^decision:|\b(?:let's|we'll|i'll|we will|i will) go with\b|(?:^|(?:'re|'m| are| am) )going with\b"
    r"|^(?:(?:ok|so|then),? )?(?:let's|we'll|we will) use\b(?! (?:an? |`).* to \w)"
    r"|\bi'll use\b.*\b(?:instead of|rather than)\b"
    r"|(?<![来再能])决定(?![性权因于着的]|要不要)|(?:^|[，：]|我们?|最终|最后)(?:改用|采用|选用)|约定[：:用]|定为"
)
_HEDGE = lazy(r"\b(?:if|whether|maybe|perhaps|might|not yet|not sure)\b|如果|是否|也许|可能|还没|尚未")


def sentences(text: str) -> list[str]:
    """Split a message into its own sentences, each as it was written."""
    if "\n" in text or "```" in text or "<!--" in text:
        text = _PASTED.sub("\n", text)
    text = _unwrapped(both_ends(text, _MAX_CHARS))
    found: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        pieces = _SENTENCE_END.split(line[mark.end() :] if (mark := _LIST_MARK.match(line)) else line)
        found += map(str.strip, map(add, pieces[::2], [*pieces[1::2], ""]))
    return list(filter(None, found))


def both_ends(text: str, chars: int) -> str:
    """Cut the middle out of a long text. What matters stands before and after what was pasted or listed."""
    return text if len(text) <= chars else f"{text[: chars // 2]}\n{text[-chars // 2 :]}"


def _unwrapped(text: str) -> str:
    """Join the lines of a paragraph that an editor wrapped."""
    return _WRAPPED.sub(" ", text)


def folded(sentence: str) -> str:
    """Spell a sentence as patterns expect it."""
    return sentence.lower().replace("’", "'").replace("**", "")


def asks(sentence: str) -> bool:
    return sentence.rstrip("*").endswith(("?", "？", "吗", "吗。", "呢"))


def only_steers(prompt: str) -> bool:
    """Tell whether a prompt only greets, thanks or says to go on."""
    return len(prompt) < 60 and (not prompt.strip() or bool(_STEERING.fullmatch(folded(prompt.strip()))))


def is_covered(text: str, summary: str) -> bool:
    """Tell whether a summary already has a text, word for word."""
    return _bare(text).rstrip(".。!！…") in _bare(summary)


@lru_cache(maxsize=2)
def _bare(text: str) -> str:
    return " ".join(folded(text).replace("`", "").split())


def clipped(text: str, chars: int) -> str:
    """Fit a line into `chars` characters, ending at a word."""
    if len(text) <= chars:
        return text
    start = text[: chars - 1]
    return (start.rpartition(" ")[0] if " " in start[-20:] else start).rstrip(",;:，；：") + "…"


def request_gist(prompt: str, chars: int) -> str:
    """Put a request on one line: its first line as it stands, then its own words, without what was pasted."""
    first, _, rest = _unwrapped(prompt.strip()).partition("\n")
    if first.startswith(("```", "<!--")) and (words := sentences(prompt)):
        first, rest = words[0], "\n".join(words[1:])
    first = first.strip()
    said = [part for part in dict.fromkeys(sentences(_HEADING.sub("", rest))) if _is_prose(part)]
    said = [part for part in said if first.rstrip(".") not in part or len(part) > 2 * len(first)]
    return _fitted([first, *_most_needed(said, chars - len(first))], chars)


def _most_needed(said: list[str], chars: int) -> list[str]:
    """Choose, if not all sentences fit, those that say what is wanted and then the first of the others."""
    if sum(len(part) + _JOINT_CHARS for part in said) <= chars:
        return said
    said, chosen = [part for part in said if not _SMALL_TALK.search(part)], set[str]()
    for part in filter(_WANTS.search, said):
        if len(part) + _JOINT_CHARS <= chars:
            chosen.add(part)
            chars -= len(part) + _JOINT_CHARS
    for part in (part for part in said if part not in chosen):
        if (chars := chars - len(part) - _JOINT_CHARS) < 0:
            break
        chosen.add(part)
    return [part for part in said if part in chosen] or said


def reply_gist(reply: str, chars: int) -> str:
    """Put what a reply reports on one line, without applause, headings and lead-ins."""
    lines = _EMOJI.sub("", _BOLD.sub(r"\1", reply[:_MAX_CHARS])).splitlines()
    parts = sentences("\n".join(line for line in lines if not line.lstrip().startswith(("#", "|"))))
    times = Counter(parts)  # a loop that is quoted back to a model may set it off again
    parts = [p for p in times if times[p] < 3 and re.search(r"\w", p) and not _APPLAUSE.fullmatch(p)]
    return _fitted([p for p in parts if not _LEAD_IN.match(p) and not p.endswith((":", "："))], chars)


def statements(prompt: str) -> list[str]:
    """List the sentences of a prompt that neither ask nor steer."""
    return [
        part for part in sentences(prompt) if _is_prose(part) and not asks(part) and not only_steers(part)
    ]


def decisions(text: str) -> list[str]:
    """List the sentences that say what was chosen."""
    words = _DECIDING_WORDS if text.isascii() else _DECIDING_WORDS + _DECIDING_WORDS_ZH
    places = (
        found.start() for word in words if word in text for found in islice(re.finditer(word, text), _USES)
    )
    lines = {_line_at(text, at) for at in places}
    return [
        _BOLD.sub(r"\1", sentence)
        for start, end in sorted(lines)
        if not text.count("```", 0, start) % 2
        for sentence in sentences(text[start:end])
        if len(sentence) <= 240 and _decides(sentence)
    ]


def _decides(sentence: str) -> bool:
    words = folded(sentence)
    is_whole = not asks(sentence) and not words.endswith((":", "："))
    return is_whole and bool(_DECIDING.search(words)) and not _HEDGE.search(words)


def _line_at(text: str, at: int) -> tuple[int, int]:
    end = text.find("\n", at)
    return text.rfind("\n", 0, at) + 1, len(text) if end < 0 else end


def _is_prose(sentence: str) -> bool:
    """Tell words from a heading, a lead-in, code, or a line of a pasted log."""
    if sentence.endswith(":") and len(sentence.split()) > 5 and _WANTS.search(sentence):
        return True
    least_words = 2 if sentence.endswith((".", "!", "?")) else 4
    is_long_enough = len(sentence.split()) >= least_words or not sentence.isascii()
    is_wordy = sum(map(str.isalpha, sentence)) > 0.6 * len(sentence)
    return is_long_enough and is_wordy and not _NO_PROSE.search(sentence)


def _fitted(parts: list[str], chars: int) -> str:
    """Join whole sentences while they fit. One is cut only if little would be said without it."""
    line = ""
    for part in map(printable, parts):
        joint = "" if not line or line[-1] in "。！？：" else " " if line[-1] in ".!?:,;" else " / "
        if len(line + joint + part) > chars:
            return clipped(line + joint + part, chars) if len(line) < chars // 2 else line
        line += joint + part
    return line
