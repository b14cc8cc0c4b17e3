"""Writes CSV in which text stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from cuelab.toolsets.common.terminal import plain

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")


def write_csv(
    file: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]], printed: bool = False
) -> None:
    """What is `printed` may reach a terminal, so its control codes are written out."""
    if printed:
        header = list(map(plain, header))
        rows = ([plain(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    # Every text is quoted, since a spreadsheet that splits at semicolons would find new cells inside it.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    """A leading apostrophe is how spreadsheets mark text that would be read as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
