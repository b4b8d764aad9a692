"""The wording that commands and the model's tools share."""

from typing import TYPE_CHECKING

from akasha_session.display import counted, local_time, one_line

if TYPE_CHECKING:
    from akasha_session.reading.check import CheckReport, Finding
    from akasha_session.reading.outline import Node
    from akasha_session.reading.passage import Excerpt


def omission(excerpt: "Excerpt") -> str:
    """Say which part of a segment is shown, unless it is all of it."""
    is_whole = len(excerpt.segment.text) == excerpt.length
    return "" if is_whole else f", characters {excerpt.start}-{excerpt.end} of {excerpt.length}"


def node_heading(node: "Node") -> str:
    first, last = local_time(node.first_time_ms), local_time(node.last_time_ms)
    last = last.removeprefix(f"{first.partition(' ')[0]} ")
    places = f"turns {node.first_turn}-{node.last_turn}, seq {node.first_seq}-{node.last_seq}"
    return f"node {node.name}: {places}, {first} to {last}"


def finding_line(finding: "Finding") -> str:
    place = finding.session if finding.seq is None else f"{finding.session} seq {finding.seq}"
    return one_line(f"{place}: {finding.message}" if place else finding.message)


def check_summary(report: "CheckReport") -> str:
    problems = counted(len(report.problems), "problem") if report.problems else "no problems"
    differs = any(finding.rule == "index" for finding in report.problems)
    agreement = "agrees with" if report.index_agrees else "does not agree with" if differs else "is behind"
    unchecked = (
        f" Time ran out before {counted(report.unchecked, 'older session')}." if report.unchecked else ""
    )
    return (
        f"Checked {counted(report.events, 'event')} of {counted(report.sessions, 'session')}: {problems}."
        f" The index {agreement} the logs.{unchecked}"
    )
