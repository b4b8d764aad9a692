"""Find the places in a text at which a rule is worth trying, in a few quick passes.

Redaction reads every byte that is indexed, and one pattern for all the anchors would be several times slower.
"""

import re
from collections.abc import Mapping

from akasha_session.redaction.findings import Finding, Rule

# A pattern is quick if it opens with one literal byte that seldom occurs. So the rarest letters are folded
# into one, as are some signs, and an anchor is sought by the first of these that it holds before its end.
_PIVOTS = (b"k", b"p", b"-", b"c", b"h")
_FOLD = bytes(range(256)).lower().translate(bytes.maketrans(b"jqfg@:", b"kkkk--"))

_Entry = tuple[int, str, Rule]  # where in the anchor its pivot is, the anchor, and its rule


def ascii_copy(text: str) -> bytes:
    """Give one byte for each character: bytes are quicker to search, and their offsets hold for the text."""
    return text.encode("ascii", "replace")


class Anchors:
    """Tries each rule wherever its anchor, a text of ASCII in small letters, occurs in any case."""

    def __init__(self, *tables: Mapping[str, Rule]) -> None:
        self._rules: dict[bytes, list[_Entry]] = {}
        self._without_pivot: list[tuple[bytes, Rule]] = []  # each of these costs a pass
        ways: dict[bytes, dict[bytes, set[bytes]]] = {pivot: {} for pivot in _PIVOTS}
        for anchor, rule in (entry for table in tables for entry in table.items()):
            folded = anchor.encode().translate(_FOLD)
            if not (pivot := next((pivot for pivot in _PIVOTS if pivot in folded[:-1]), None)):
                self._without_pivot.append((folded, rule))
                continue
            offset = folded.index(pivot)
            pair = folded[offset : offset + 2]
            self._rules.setdefault(pair, []).append((offset, anchor, rule))
            rest = re.escape(folded[offset + 2 :]) + b"(?<=%s)" % re.escape(folded)
            ways[pivot].setdefault(pair[1:], set()).add(rest)
        self._searches = [re.compile(pivot + _branches(ways[pivot])).search for pivot in _PIVOTS]

    def findings(self, text: str, copy: bytes) -> list[Finding]:
        """Try the rules on a text, given its `ascii_copy`. Anchors inside a secret are passed over."""
        folded, found = copy.translate(_FOLD), []
        for search in self._searches:
            done = 0
            while hit := search(folded, done):
                at = hit.start()
                done = at + 1
                for offset, anchor, rule in self._rules[folded[at : at + 2]]:
                    start = at - offset
                    if text[start : start + len(anchor)].lower() == anchor:
                        for finding in rule(text, start):
                            found.append(finding)
                            done = max(done, finding[1])
        for spelling, rule in self._without_pivot:
            at = -1
            while (at := folded.find(spelling, at + 1)) >= 0:
                found += rule(text, at)
        return found


def _branches(ways: dict[bytes, set[bytes]]) -> bytes:
    branches = (b"%s(?:%s)" % (re.escape(first), b"|".join(sorted(rests))) for first, rests in ways.items())
    return b"(?:%s)" % b"|".join(branches)
