"""Prints to a terminal. Whatever users and models wrote stays text: no markup, and no control codes."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNWRAPPED = 400


def plain(text: object) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(*lines: object) -> None:
    for line in lines:
        print(plain(line))


def warn(line: object) -> None:
    print(plain(line), file=sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are text, and the others figures."""
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for number, name in enumerate(header):
        drawn.add_column(Text(plain(name)), justify="left" if number < left else "right", overflow="fold")
    for row in rows:
        drawn.add_row(*(Text("-" if cell is None else plain(cell)) for cell in row))
    # A table squeezed into a narrow terminal would lose digits, so it keeps its width.
    Console(width=_UNWRAPPED, highlight=False).print(drawn)
    print()
