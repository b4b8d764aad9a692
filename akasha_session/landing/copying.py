"""Vet a log, compare it with its twin in another tree, and copy it so that nothing can be lost."""

import codecs
import filecmp
from collections.abc import Iterator
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO, Literal

import zstandard
from attrs import frozen

from akasha_session.atomic import DRAFT_SUFFIX, replacing
from akasha_session.landing.outcomes import Leave
from akasha_session.landing.tree import Folder, Tree
from akasha_session.sources.decode import salvage
from akasha_session.sources.dsh.layout import LogName, folder_name, parse_log_name, project_folder_name
from akasha_session.sources.dsh.rows import HeaderRow, read_row
from akasha_session.sources.frames import Frames
from akasha_session.sources.lines import Fingerprint, LineReader, is_compressed, open_log

Relation = Literal["same", "longer", "shorter", "diverged"]

_BATCH_BYTES = 1 << 16
_COPY_BYTES = 1 << 20


@frozen
class Content:
    """The whole frames of a log that has no damage, though it may have a torn end after them."""

    path: Path
    header: HeaderRow | None
    compressed: bool
    whole: Fingerprint

    @classmethod
    def read(cls, path: Path) -> "Content":
        with open_log(path) as file:
            compressed, reader, length, header = is_compressed(file), LineReader(file), 0, None
            try:
                for lines in reader:
                    for line in filter(_bare, lines):
                        if read_row(line).type == "session":
                            header = header or salvage(line, HeaderRow)
                    length = length if reader.position.skip else reader.position.offset
            except ValueError:
                reader.lost_lines += 1
            if reader.lost_lines or reader.lost_frames or reader.corrupt_end:
                raise Leave("damaged", f"{path} has frames or lines that cannot be read")
            return cls(path, header if length else None, compressed, Fingerprint().extended(file, length))

    def compared_to(self, target: "Content") -> Relation:
        """Compare line by line. Lines that can be read from the target's torn end count as its own."""
        with open_log(self.path) as ours, open_log(target.path) as theirs:
            their_end = target.whole.file_size if target.compressed else target.whole.length
            for line, other in zip_longest(
                self._lines(ours, self.whole.length), target._lines(theirs, their_end)
            ):
                if line != other:
                    return "longer" if other is None else "shorter" if line is None else "diverged"
        return "same"

    def lines(self) -> Iterator[bytes]:
        with open_log(self.path) as file:
            yield from self._lines(file, self.whole.length)

    def torn_end(self) -> bytes:
        with open_log(self.path) as file:
            file.seek(self.whole.length)
            return file.read()

    def write_to(self, out: BinaryIO, *, compressed: bool) -> None:
        """Write the log as the host would have. What the host did write is copied byte for byte."""
        with open_log(self.path) as file:
            if not compressed:
                out.writelines(line + b"\n" for line in self._lines(file, self.whole.length))
            elif self.compressed and self._has_host_frames(file):
                file.seek(0)
                for done in range(0, self.whole.length, _COPY_BYTES):
                    out.write(file.read(min(_COPY_BYTES, self.whole.length - done)))
            else:
                compressor = zstandard.ZstdCompressor(write_checksum=True, write_content_size=False)
                out.writelines(map(compressor.compress, _batches(self._lines(file, self.whole.length))))
            if not self.whole.matches(file):
                raise Leave("changed", f"{self.path} was rewritten while we read it")

    def _has_host_frames(self, file: BinaryIO) -> bool:
        """The host wants the header alone in the first frame, and each frame to end a line."""
        for piece in Frames(file, 0, compressed=True):
            is_lone_line = piece.closes_frame and piece.data.count(b"\n") == 1
            if (piece.closes_frame and not piece.data.endswith(b"\n")) or not (piece.frame or is_lone_line):
                return False
            if piece.end >= self.whole.length:
                break
        return True

    def _lines(self, file: BinaryIO, end: int) -> Iterator[bytes]:
        """Yield the lines in the file's first `end` bytes, less what git or an editor may have added."""
        partial: list[bytes] = []
        is_torn = False
        for piece in Frames(file, 0, compressed=self.compressed):
            if piece.frame >= end:
                break
            *lines, rest = (piece.data if self.compressed else piece.data[: end - piece.frame]).split(b"\n")
            if lines:
                lines[0], partial = b"".join([*partial, lines[0]]), []
            partial.append(rest)
            is_torn = piece.frame >= self.whole.length
            yield from filter(None, map(_bare, lines))
        if not is_torn and (last := _bare(b"".join(partial))):
            yield last


def _bare(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _batches(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Group lines into frames small enough for a tail to start near the end. The header goes alone."""
    batch = bytearray()
    for number, line in enumerate(lines):
        batch += line + b"\n"
        if number == 0 or len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    if batch:
        yield bytes(batch)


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


def log_name(log: Path) -> LogName:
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
    return Copy(content, folder, LogName(log_name(content.path).generation, compressed))


def plan_extension(source: Path, twin: Folder) -> Copy | Literal["same", "shorter"]:
    """Plan to replace the twin's log if it is a prefix of the source; else say how the source compares."""
    target = twin.log()
    ours, theirs = log_name(source), log_name(target)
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
    log, older = source.log(), log_name(twin.log())
    origins = [
        source.path / name for name in source.logs if log_name(Path(name)).generation == older.generation
    ]
    name = LogName(log_name(log).generation, older.compressed)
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
    if header.version != log_name(log).generation:
        raise Leave("invalid", f"{log} has the header of another format, v{header.version}")
    return content, header.cwd
