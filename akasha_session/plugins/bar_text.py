"""The words of the rhythm bar. All parts together stay under 400 characters."""

from typing import NamedTuple

from akasha_session.models import Totals
from akasha_session.settings import Settings
from akasha_session.watch.density import TIERS

_WORDS = {
    "en": {
        "totals": "Memory: {segments} segments in {sessions} sessions{how}.",
        "tool": "; search with {tool}",
        "command": '; run akasha-session search "words"',
        "density": "Bold density {rate:.1f}/1k at turn {turn} ({rounds}-turn window): {tier} ({limits}).",
        "advice": "Use less formatting.",
        "searchable": "Details folded by compaction are searchable.",
        "unindexed": "Indexing failed: folded details may not be searchable.",
        "between": " ",
        "loop": "Your recent output was repeating itself; change approach.",
        **{tier: tier for tier in TIERS},
    },
    "zh": {
        "totals": "记忆：{sessions} 个会话，{segments} 个片段{how}。",
        "tool": "；用 {tool} 检索",
        "command": '；运行 akasha-session search "关键词" 检索',
        "density": "第 {turn} 轮时加粗密度 {rate:.1f}/1k（近 {rounds} 轮）：{tier}（{limits}）。",
        "advice": "请少用格式标记。",
        "searchable": "被压缩折叠的细节仍可检索。",
        "unindexed": "索引失败：被折叠的细节可能检索不到。",
        "between": "",
        "loop": "你刚才的输出陷入了重复，请换个思路。",
        **dict(zip(TIERS, "绿黄橙红", strict=True)),
    },
}


class Reading(NamedTuple):
    """A session's density at one turn."""

    rate: float
    tier: str
    turn: int
    rounds: int


class Facts(NamedTuple):
    """What a bar says."""

    totals: Totals | None = None
    density: Reading | None = None
    folded_indexed: bool | None = None  # None before any compaction
    looping: bool = False
    search_tool: str | None = None  # None if the host names none, "" if it cannot search


def render(facts: Facts, settings: Settings) -> str:
    words = _WORDS[settings.language]
    parts = []
    can_search = facts.search_tool != ""
    if can_search and (totals := facts.totals):
        or_more = "" if settings.exact_bar else "+"
        command = words["command"] if settings.search_command else ""
        how = words["tool"].format(tool=facts.search_tool) if facts.search_tool else command
        segments, sessions = f"{totals.segments}{or_more}", f"{totals.sessions}{or_more}"
        parts.append(words["totals"].format(segments=segments, sessions=sessions, how=how))
    if density := facts.density:
        tiers = zip(TIERS[1:], settings.density_thresholds, strict=True)
        limits = ", ".join(f"{words[tier]} ≥{threshold:g}" for tier, threshold in tiers)
        parts.append(
            words["density"].format_map(density._asdict() | {"tier": words[density.tier], "limits": limits})
        )
        if density.tier != TIERS[0]:
            parts.append(words["advice"])
    if can_search and facts.folded_indexed is not None:
        parts.append(words["searchable" if facts.folded_indexed else "unindexed"])
    if facts.looping:
        parts.append(words["loop"])
    return f"[akasha] {words['between'].join(parts)}" if parts else ""
