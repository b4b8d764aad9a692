"""Decide whether a log may be copied over to another tree, and copy it so that nothing can be lost."""

import filecmp
from hashlib import sha256
from pathlib import Path
from typing import Literal

from attrs import frozen

from akasha_session.atomic import DRAFT_SUFFIX, replacing
from akasha_session.landing.content import Content
from akasha_session.landing.outcomes import Leave
from akasha_session.landing.tree import Folder, Tree
from akasha_session.sources.dsh.layout import LogName, folder_name, parse_log_name, project_folder_name


@frozen
class Copy:
    """A log to write into a folder, provided that the folder is still as it was."""

    content: Content
    folder: Folder
    name: LogName
    extends: Content | None = None

    @property
    def path(self) -> Path:
        return self.folder.path / self.name.file_name

    def write(self, *, keep_torn_end: bool = False) -> None:
        """Replace the target in one step. The caller keeps other writers out."""
        for stale in self.folder.path.glob(f"*{DRAFT_SUFFIX}"):
            stale.unlink()
        if keep_torn_end and self.extends and (torn := self.extends.torn_end()):
            with replacing(Path(f"{self.path}.{sha256(torn).hexdigest()[:12]}.torn")) as out:
                out.write(torn)
        with replacing(self.path) as out:
            self.content.write_to(out, compressed=self.name.compressed)
            if Folder.read(self.folder.path) != self.folder:
                raise Leave("changed", f"the logs in {self.folder.path} changed while we read them")


def name_of(log: Path) -> LogName:
    name = parse_log_name(log.name)
    assert name is not None
    return name


def plan_addition(source: Folder, tree: Tree, *, compressed: bool) -> Copy:
    """Place a new session where the host will look for it, which its header alone decides."""
    content, cwd = _vetted(source.log())
    folder = Folder.read(tree.root / project_folder_name(cwd) / source.path.name)
    tree.check_inside(folder.path)
    if folder.logs or folder.irregular:
        raise Leave("diverged", f"{folder.path} holds another session, whose id differs only in spelling")
    return Copy(content, folder, LogName(name_of(content.path).generation, compressed))


def plan_extension(source: Path, twin: Folder) -> Copy | Literal["same", "shorter"]:
    """Plan to replace the twin's log if it is a prefix of the source; else say how the source compares."""
    target = twin.log()
    ours, theirs = name_of(source), name_of(target)
    if ours.generation != theirs.generation:
        problem = f"{source} is format v{ours.generation}, but {target} is v{theirs.generation}"
        raise Leave("different-generation", problem)
    if filecmp.cmp(source, target, shallow=False):
        return "same"
    (content, _), existing = _vetted(source), Content.read(target)
    relation = content.compared_to(existing)
    if relation == "diverged":
        raise Leave("diverged", f"{source} and {target} each hold rows that the other lacks")
    if relation != "longer":
        return relation
    if theirs.file_name != target.name:
        raise Leave("invalid", f"{target} is not a name that the host gives a log")
    return Copy(content, twin, theirs, existing)


def plan_migration(source: Folder, twin: Folder) -> Copy | None:
    """Plan to put a migrated log beside the twin's, if the log it was made from holds all of that one."""
    log, older = source.log(), name_of(twin.log())
    origins = [
        source.path / name for name in source.logs if name_of(Path(name)).generation == older.generation
    ]
    name = LogName(name_of(log).generation, older.compressed)
    if name <= older or not origins or name.file_name in twin.logs:
        return None
    if plan_extension(origins[0], twin) == "shorter":
        raise Leave("diverged", f"{twin.log()} went on after {log} was migrated from it")
    return Copy(_vetted(log)[0], twin, name)


def _vetted(log: Path) -> tuple[Content, str | None]:
    """Read a log and its working directory, unless the host would refuse it for not being what it says."""
    content = Content.read(log)
    if not (header := content.header):
        raise Leave("invalid", f"{log} has no header")
    if folder_name(header.id) != log.parent.name:
        raise Leave("invalid", f"{log} has the header of another session, {header.id[:80]!r}")
    if header.version != name_of(log).generation:
        raise Leave("invalid", f"{log} has the header of another format, v{header.version}")
    return content, header.cwd
