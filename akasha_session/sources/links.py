"""`links.json`: the homes that a person has linked, and the projects that they keep out of memory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from akasha_session.errors import InvalidInput
from akasha_session.paths import make_private_dir

FORMAT_VERSION = 1


class Link(NamedTuple):
    """A host's folder whose sessions are remembered."""

    source: str
    folder: str


class Links(NamedTuple):
    """The linked homes, which all have one `scope`, and the `excluded` projects."""

    scope: str
    homes: list[Link]
    excluded: list[str]


def read_links(data_dir: Path) -> Links:
    path = data_dir / "links.json"
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != FORMAT_VERSION:
            raise ValueError(f"its version is {saved['version']!r}, and this release reads {FORMAT_VERSION}")
        links = Links(saved["scope"], [Link(**home) for home in saved["homes"]], saved["excluded"])
        texts = [links.scope, *(part for home in links.homes for part in home), *links.excluded]
        if not (isinstance(links.excluded, list) and all(isinstance(text, str) for text in texts)):
            raise ValueError("it holds a value of the wrong type")
    except (FileNotFoundError, NotADirectoryError):
        return Links("", [], [])
    except KeyError as error:
        raise InvalidInput(f"cannot use {path}: it has no {error}") from error
    except (OSError, ValueError, TypeError) as error:
        raise InvalidInput(f"cannot use {path}: {error}") from error
    return links


@contextmanager
def changing_links(data_dir: Path, scope: str) -> Iterator[Links]:
    """Change the lists inside, and save them. The first home to be linked gives them all `scope`."""
    from filelock import FileLock

    from akasha_session.atomic import replacing

    make_private_dir(data_dir)
    with FileLock(data_dir / "links.lock", mode=0o600):
        links = read_links(data_dir)
        links = links if links.homes else links._replace(scope=scope)
        yield links
        saved = {"version": FORMAT_VERSION, **links._asdict(), "homes": [h._asdict() for h in links.homes]}
        with replacing(data_dir / "links.json") as file:
            file.write(json.dumps(saved, indent=2).encode() + b"\n")
