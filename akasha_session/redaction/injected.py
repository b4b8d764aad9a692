"""Cut the blocks that other memory systems inject out of a person's message."""

import re
from collections.abc import Iterable

INJECTED_BLOCKS = (
    "system-reminder",
    "hindsight_knowledge",
    "openviking-context",
    "memory uri=",
    "relevant-memories",
    "user-persona",
    "memory-tools-guide",
    "scene-navigation",
    "skill_instructions",
    "skill_resources",
    "ledger_knowledge",
    "persona_context",
)


class BlockCutter:
    """Remove `<tag ...>...</tag>` for some tags. A tag may name its first attribute: "memory uri="."""

    def __init__(self, tags: Iterable[str] = INJECTED_BLOCKS) -> None:
        starts = [re.escape(tag) + ("" if " " in tag else r"(?=[\s/>])") for tag in tags]
        self._opening = re.compile(
            rf"<(?=([\w:.-]++))(?:{'|'.join(starts) or '(?!)'})[^<>]*+>", re.IGNORECASE
        )

    def cut(self, text: str) -> str:
        kept, done = [], 0
        unclosed: set[str] = set()
        for opening in self._opening.finditer(text):
            name = opening[1].lower()
            if opening.start() < done or name in unclosed:
                continue
            closing = re.compile(rf"</{re.escape(name)}\s*>", re.IGNORECASE)
            end = opening if opening[0].endswith("/>") else closing.search(text, opening.end())
            if end is None:
                # A tag that is never closed is somebody talking about it.
                unclosed.add(name)
                continue
            kept.append(text[done : opening.start()])
            done = end.end()
        return "\n".join(filter(None, map(str.strip, [*kept, text[done:]])))
