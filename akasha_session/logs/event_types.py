"""Which row types the host is known to write, so that a new one can be pointed out."""

_FAMILIES = frozenset(
    """
    agent agent-preset approval assistant command compact compaction deliverables developer feedback goal hook
    image job llm model permission plan request sandbox schedule session session-log-deepseek steering step
    subagent system team todo tool tool-workflow turn user web working-directory workspace
    reasoning-chunks text-chunks tool-call-chunks
    """.split()  # noqa: SIM905
)


def is_known(row_type: str) -> bool:
    """Tell whether a type belongs to a known family, which is the part before its slash."""
    return row_type.partition("/")[0] in _FAMILIES
