"""Merge a checkout's sessions into the host's. This is the only code that writes a host's logs."""

from pathlib import Path

from attrs import Factory, define

from akasha_session.errors import InvalidInput
from akasha_session.landing.copying import Copy, log_name, plan_addition, plan_extension
from akasha_session.landing.host_lock import FIRST_LOCKED_GENERATION, host_lock
from akasha_session.landing.outcomes import Leave, Left
from akasha_session.landing.screen import Screen
from akasha_session.landing.tree import Folder, Tree
from akasha_session.paths import make_private_dir
from akasha_session.sources.dsh.layout import DshHome, logs_under

COMPRESSIONS = ("zstd", "none")


@define(kw_only=True)
class Merge:
    """What was merged. A session that is left counts as kept too, if there is a local copy of it."""

    merged_count: int = 0
    kept_count: int = 0
    skipped_archived_count: int = 0
    added: list[str] = Factory(list)
    extended: list[str] = Factory(list)
    left: list[Left] = Factory(list)
    warnings: list[str] = Factory(list)


def merge(
    incoming: Tree, root: DshHome, screen: Screen, result: Merge, *, compression: str | None, dry_run: bool
) -> None:
    """Add what is new and extend what has grown, recording each session's fate in `result`."""
    local = Tree(root.sessions)
    compressed = _is_compressed(local, incoming, compression)
    moved, listed = _archived(root, result.warnings)
    result.left += incoming.links
    for folder in incoming:
        twin = local.twin_of(folder)
        if folder.session in listed or (not twin and folder.path.name in moved):
            result.skipped_archived_count += 1
            continue
        try:
            screen.refuse_forgotten(folder)
            if copy := _plan(folder, twin, local, compressed):
                if not dry_run:
                    _write(copy, local)
                (result.extended if twin else result.added).append(folder.session)
                result.merged_count += 1
                continue
        except (Leave, OSError) as error:
            result.left.append(Left.because(folder.session, error))
        result.kept_count += twin is not None


def _plan(folder: Folder, twin: Folder | None, local: Tree, compressed: bool | None) -> Copy | None:
    if twin is None:
        if compressed is None:
            raise Leave("mixed-root", f"{local.root} mixes compressed and plain logs, which the host refuses")
        return plan_addition(folder, local, compressed=compressed)
    copy = plan_extension(folder.log(), twin)
    if not isinstance(copy, Copy):
        return None
    if copy.name.generation < FIRST_LOCKED_GENERATION:
        problem = f"hosts that write format v{copy.name.generation} take no lock, so one may have it open"
        raise Leave("no-host-lock", problem)
    return copy


def _write(copy: Copy, local: Tree) -> None:
    folder = copy.folder.path
    local.check_inside(folder)
    make_private_dir(folder)
    with host_lock(folder):
        copy.write(keep_torn_end=True)
    local.note(folder)


def _is_compressed(local: Tree, incoming: Tree, compression: str | None) -> bool | None:
    """Tell the root's compression; None if it has both. An empty root takes after the checkout."""
    forms = {log_name(log).compressed for log in local.logs()}
    if compression and forms - {compression == "zstd"}:
        raise InvalidInput(f"compression is {compression!r}, but {local.root} has logs of the other kind")
    if forms:
        return forms.pop() if len(forms) == 1 else None
    return compression == "zstd" if compression else any(log_name(log).compressed for log in incoming.logs())


def _archived(root: DshHome, warnings: list[str]) -> tuple[set[str], frozenset[str]]:
    """Give the folders that were moved to the archive, and the ids that the host lists as archived."""
    found = logs_under(root.archive)
    moved = {Path(log.path).parent.name for log in found if not isinstance(log, OSError)}
    warnings += [
        f"cannot list {error.filename}: {error.strerror}" for error in found if isinstance(error, OSError)
    ]
    try:
        return moved, root.listed_as_archived()
    except ValueError as error:
        warnings.append(str(error))
        return moved, frozenset()
