"""List the logs in a tree of folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from akasha_hookspecs import Log, long_path


def logs_under(folder: Path, suffixes: tuple[str, ...], *, archived: bool = False) -> Iterator[Log | OSError]:
    """Yield each file with such a suffix, at any depth, and the error of each unlistable folder."""
    folders, linked = [os.fspath(folder)], set()
    while folders:
        try:
            with os.scandir(long_path(folders.pop())) as listing:
                entries = list(listing)
        except FileNotFoundError:
            continue
        except OSError as error:
            yield error
            continue
        for entry in entries:
            try:
                if not entry.is_dir():
                    if entry.name.endswith(suffixes) and entry.is_file():
                        yield Log.of(entry.path, archived=archived)
                elif not entry.is_symlink():
                    folders.append(entry.path)
                elif (target := os.path.realpath(long_path(entry.path))) not in linked:
                    linked.add(target)  # links may form a circle
                    folders.append(entry.path)
            except FileNotFoundError:
                pass  # the host has just moved it
            except OSError as error:
                yield error
