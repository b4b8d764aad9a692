"""Print results. Text from a log passes through `printable` on its way to a terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from operator import add
from typing import Any

import attrs
import click

from akasha_session.display import UNPRINTABLE, one_line, printable

_MOST_FITTED_ROWS = 300  # fitting takes a millisecond a row


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def print_json(value: object) -> None:
    """Print one JSON value, which may hold attrs instances and paths."""
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    text = UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    click.echo(text.encode(errors="backslashreplace").decode())  # an id may hold a lone surrogate


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with numbers to the right. Cells are text, never markup."""
    rows = list(rows)
    is_numeric = [all(isinstance(row[at], int | float) for row in rows) for at in range(len(columns))]
    cells = [[f"{cell:,}" if isinstance(cell, int) else one_line(str(cell)) for cell in row] for row in rows]
    if sys.stdout.isatty() and len(rows) <= _MOST_FITTED_ROWS:
        _print_fitted(columns, is_numeric, cells)
    else:
        _print_lines([list(columns)] * any(columns) + cells, is_numeric)


def _print_fitted(columns: Sequence[str], is_numeric: list[bool], cells: list[list[str]]) -> None:
    """Fold the cells to the terminal's width."""
    from rich.console import Console  # slow to import, and most commands print no table
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=any(columns))
    for column, is_number in zip(columns, is_numeric, strict=True):
        table.add_column(column, justify="right" if is_number else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    Console().print(table)


def _print_lines(cells: list[list[str]], is_numeric: list[bool]) -> None:
    from rich.cells import cell_len

    padded = []
    for column, is_number in zip(zip(*cells, strict=True), is_numeric, strict=False):
        sizes = list(map(cell_len, column))
        width = max(sizes)
        gaps = [" " * (width - size) for size in sizes]
        padded.append(map(add, gaps, column) if is_number else map(add, column, gaps))
    click.echo("\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True)))


def _plain(value: Any) -> object:
    return attrs.asdict(value, recurse=False) if attrs.has(type(value)) else str(value)
