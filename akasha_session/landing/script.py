"""Let the user's own script pull and merge."""

import re
import time
from pathlib import Path

from akasha_session.landing import outcomes
from akasha_session.landing.merging import Merge
from akasha_session.landing.outcomes import Stopped
from akasha_session.landing.process import run
from akasha_session.landing.repository import Repository
from akasha_session.redaction import redact
from akasha_session.sources.dsh.layout import DshHome

_COUNTS = re.compile(
    r"merged (\d{1,9}) new session\(s\); kept (\d{1,9}) existing; skipped (\d{1,9}) archived-only"
)
_DEGRADED = (outcomes.PULL_FAILED, outcomes.NO_UPSTREAM, outcomes.NO_SESSIONS)
_QUOTED_CHARS = 600


def run_script(script: Path, repository: Repository, root: DshHome, result: Merge) -> None:
    """Run the script in the checkout, and put the counts that it prints in `result`."""
    interpreter = ["pwsh", "-NoProfile", "-File"] if script.suffix.lower() == ".ps1" else []
    places = {
        "DSH_SESSIONS_REPO": repository.path,
        "DSH_HOME": root.home,
        "DSH_SESSIONS_DIR": root.sessions,
        "DSH_ARCHIVE_DIR": root.archive,
    }
    head = repository.commit_of()
    code, out, err = run(
        [*interpreter, str(script), "-Pull"],
        repository.path,
        time.monotonic() + repository.seconds_left,
        env={name: str(path) for name, path in places.items() if path},
        own_group=True,
    )
    output = b"\n".join([out, err]).decode(errors="replace")
    said = f"It printed: {redact(output).strip()[-_QUOTED_CHARS:] or 'nothing'}"
    if counts := _COUNTS.findall(output):
        result.merged_count, result.kept_count, result.skipped_archived_count = map(int, counts[-1])
    if code:
        raise Stopped(f"script-exit-{code}", f"{script} exited with {code}. {said}")
    was_refused = "not possible to fast-forward" in output.lower()
    if was_refused or not repository.contains(repository.commit_of(), head):
        raise Stopped(outcomes.NON_FF, f"the pull that {script} made was not a fast-forward. {said}")
    for reason in _DEGRADED:
        if reason.partition(":")[2] in output.lower():
            raise Stopped(reason, f"{script} could not bring the checkout up to date. {said}")
    if not counts:
        raise Stopped("output-unparsed", f"{script} printed no line of counts. {said}")
