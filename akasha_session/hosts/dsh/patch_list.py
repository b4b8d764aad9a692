"""Add our row to a `cordis.patch.yml`, or take it out, and leave every other byte as it is."""

import codecs
import json
import re
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from akasha_session.errors import AkashaError

ROW_ID = "akasha"
#: DSH resolves this against the patch file's folder.
LOADER = "./akasha/loader.mjs"
# One line of JSON, which is at home in every style of YAML.
_ROW = json.dumps({"insert": [{"id": ROW_ID, "name": LOADER}]}).encode()

# One character for each byte, so that the parser's positions are offsets. Unlike DSH, PyYAML refuses tabs.
_AS_ASCII = bytes.maketrans(b"\t" + bytes(range(0x7F, 0x100)), b" " + b"x" * 0x81)
_COMMA = re.compile(rb"\s*, ?")


class Setting(NamedTuple):
    text: str
    is_script: bool


class _Place(NamedTuple):
    """An item of a list."""

    parent: SequenceNode
    node: Node


class PatchList:
    """The bytes of a patch file. Raise `AkashaError` for any that DSH could not load, but for blank ones."""

    def __init__(self, content: bytes) -> None:
        self._text = content.removeprefix(codecs.BOM_UTF8)
        self._bom = content.removesuffix(self._text)
        self._newline = next(iter(re.findall(rb"\r\n?|\n", content)), b"\n")
        self._rows = _parse(self._text)
        self._ours = self._find_ours()

    @property
    def has_row(self) -> bool:
        return self._ours is not None

    @property
    def disables_row(self) -> bool:
        """Whether the last word on our row is `disabled: true`."""
        rows = [row for patch in self._patches for row in (*_inserted(patch), patch)]
        words = [_scalar(row, "disabled").lower() for row in rows if _scalar(row, "id") == ROW_ID]
        return [word for word in words if word][-1:] == ["true"]

    def setting(self, row_id: str, name: str) -> Setting | None:
        """Find the last value that the file gives to a setting of some row."""
        configs = (_field(patch, "config") for patch in self._patches if _scalar(patch, "id") == row_id)
        values = [
            value for config in configs if config and isinstance(value := _field(config, name), ScalarNode)
        ]
        if not (values and values[-1].value):
            return None
        source = self._text[values[-1].start_mark.index : values[-1].end_mark.index]
        # Composed once more, since `_parse` sees no character beyond ASCII.
        node = yaml.compose(source.decode(errors="replace"), yaml.SafeLoader)
        assert node
        return Setting(node.value, node.tag.endswith(":js"))

    def with_row(self) -> bytes:
        rows, text = self._rows, self._text
        if self._ours:
            return self._bom + text
        if rows is None:
            return self._with_line(len(text), b"- " + _ROW)
        start, end = rows.start_mark.index, rows.end_mark.index
        if not rows.flow_style:
            dash = self._dash_of(rows.value[0])
            indent = text[self._line_start(dash) : dash]
            return self._with_line(end, indent + b"- " + _ROW)
        if text[start:end] == b"[]" and rows.start_mark.column == 0:
            return self._spliced(start, end, b"- " + _ROW)
        inside = text.index(b"[", start) + 1
        return self._spliced(inside, inside, _ROW + b", " if rows.value else _ROW)

    def without_row(self) -> bytes:
        """Take our row out wherever it now is. What is left is a list, since DSH refuses a blank file."""
        if not self._ours:
            return self._bom + self._text
        (parent, node), text = self._ours, self._text
        if parent.flow_style:
            comma = _COMMA.match(text, node.end_mark.index)
            return self._spliced(node.start_mark.index, comma.end() if comma else node.end_mark.index, b"")
        dash, end = self._dash_of(node), _last_leaf(node).end_mark.index
        if len(parent.value) == 1:
            return self._spliced(dash, end, b"[]")
        rest_of_line = re.compile(rb"[^\r\n]*(\r\n?|\n)?").match(text, end)
        assert rest_of_line
        return self._spliced(self._line_start(dash), rest_of_line.end(), b"")

    @property
    def _patches(self) -> list[Node]:
        return self._rows.value if self._rows else []

    def _find_ours(self) -> _Place | None:
        """Find the patch that inserts our row, or the row alone if it has been given company."""
        for patch in self._patches:
            rows = _field(patch, "insert")
            for row in _inserted(patch):
                if _scalar(row, "id") != ROW_ID:
                    continue
                if _scalar(row, "name") != LOADER:
                    line = row.start_mark.line + 1
                    raise AkashaError(
                        f"line {line} gives the id {ROW_ID!r} to another plugin; rename that row"
                    )
                assert self._rows and isinstance(rows, SequenceNode)
                return _Place(self._rows, patch) if len(rows.value) == 1 else _Place(rows, row)
        return None

    def _with_line(self, position: int, line: bytes) -> bytes:
        is_line_start = position == self._line_start(position)
        return self._spliced(
            position, position, (b"" if is_line_start else self._newline) + line + self._newline
        )

    def _spliced(self, start: int, end: int, new: bytes) -> bytes:
        return self._bom + self._text[:start] + new + self._text[end:]

    def _dash_of(self, item: Node) -> int:
        """Find the dash that opens an item of a block list."""
        before = self._text[: item.start_mark.index]
        return [match.start(1) for match in re.finditer(rb"(?:\A|[\r\n]) *(-)\s", before)][-1]

    def _line_start(self, position: int) -> int:
        return max(self._text.rfind(ending, 0, position) for ending in (b"\n", b"\r")) + 1


def _parse(text: bytes) -> SequenceNode | None:
    if b"\0" in text:
        raise AkashaError("it is not UTF-8, the only encoding that DSH reads; save it as UTF-8")
    try:
        # Composing builds no values, so DSH's own `!!js` tag is no obstacle.
        root = yaml.compose(text.translate(_AS_ASCII).decode(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise AkashaError(f"it is not valid YAML{line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise AkashaError(f"it is not valid YAML: {str(error).splitlines()[0]}") from error
    if root is None or root.value == "":
        return None
    if not isinstance(root, SequenceNode):
        raise AkashaError("DSH needs a list of patch rows there, each starting with '- '")
    if odd := next((row for row in root.value if not isinstance(row, MappingNode)), None):
        raise AkashaError(f"line {odd.start_mark.line + 1} is no patch row; complete it, or delete it")
    return root


def _field(node: Node, name: str) -> Node | None:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for key, value in pairs if key.value == name), None)


def _scalar(node: Node, name: str) -> str:
    value = _field(node, name)
    return value.value if value and isinstance(value.value, str) else ""


def _inserted(patch: Node) -> list[Node]:
    rows = _field(patch, "insert")
    return rows.value if isinstance(rows, SequenceNode) else []


def _last_leaf(node: Node) -> Node:
    """Find where an item's own text ends. A block's end mark lies past the comments that follow it."""
    while isinstance(node, MappingNode | SequenceNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1]
    return node
