"""Print results. Text from a log passes through `printable` on its way to a terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import click

from akasha_session.display import UNPRINTABLE, one_line, printable


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def print_json(value: object) -> None:
    """Print one JSON value, which may hold attrs instances and paths."""
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    text = UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    click.echo(text.encode(errors="backslashreplace").decode())  # an id may hold a lone surrogate


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with numbers to the right. Cells are text, never markup."""
    from rich.console import Console  # slow to import, and most commands print no table
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, pad_edge=False, show_header=any(columns))
    for number, column in enumerate(columns):
        is_numeric = all(isinstance(row[number], int | float) for row in rows)
        table.add_column(column, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else one_line(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a pipe gets one line a row
    console.print(table)


def _plain(value: Any) -> object:
    return attrs.asdict(value, recurse=False) if attrs.has(type(value)) else str(value)
