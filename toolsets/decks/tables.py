"""Reads a list with a header row: CSV with any usual separator, or a Markdown table."""

import csv
import io
import re
from collections.abc import Sequence

from cuelab.toolsets.corpus.names import fold
from cuelab.toolsets.decks.headings import board_named
from cuelab.toolsets.decks.listing import Board, Entry, Listing, quoted

_NAME = ("card name", "cardname", "name", "card", "cards")
_COUNT = ("count", "quantity", "qty", "amount", "copies", "number", "quantityx")
_SECTION = ("board", "section", "zone", "category", "categories")
_FLAGS = {"commander": Board.COMMANDER, "sideboard": Board.SIDE, "maybeboard": Board.ASIDE}
_INVENTORY = ("tradelist count", "purchase price", "condition", "binder name")
_WHOLE_NUMBER = re.compile(r"x?(\d{1,9})(?:[.,]0{1,2})?\s?x?", re.I)
_HEADER_WITHIN = 20


def find_header(text: str) -> tuple[int, str] | None:
    """The index of the header's line and the separator, if the text is a table."""
    for index, line in enumerate(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]):
        for separator in "\t;|,":
            cells = [fold(cell) for cell in line.split(separator)]
            if sum(map(bool, cells)) > 1 and set(cells) & set(_NAME):
                return index, separator
    return None


def read_table(listing: Listing, text: str, header_index: int, separator: str) -> None:
    *above, table = text.split("\n", header_index)
    for number, line in enumerate(above, 1):
        if fold(line) and not line.startswith("sep="):
            listing.note(f"skipped {quoted(line.strip(separator))} as a title.", number)
    rows = csv.reader(io.StringIO(table), delimiter=separator, skipinitialspace=separator != "\t")
    try:
        header = [fold(cell) for cell in next(rows)]
        listing.has_headings, listing.is_inventory = True, bool(set(header) & set(_INVENTORY))
        for row in rows:
            if any(map(fold, row)) and [fold(cell) for cell in row] != header:
                _read_row(listing, header_index + rows.line_num, header, row)
    except csv.Error as error:
        raise listing.error(f"not valid CSV ({error}).", header_index + rows.line_num) from None


def _read_row(listing: Listing, line: int, header: Sequence[str], row: Sequence[str]) -> None:
    cells = {column: cell.strip() for column, cell in zip(header, row, strict=False)}
    name, count = (next((cells[key] for key in keys if key in cells), "") for keys in (_NAME, _COUNT))
    filled = [cell for cell in row if fold(cell)]
    if fold(filled[0]) in ("total", "totals", "sum") or fold(name) == "total":
        listing.note("skipped the row of totals.", line)
        return
    if any(map(fold, row[len(header) :])):
        raise listing.error("the row has more cells than the header. Put quotes around the name.", line)
    if not name:
        raise listing.error(
            f"the row with {quoted(filled[0])} has no card name. Add it or delete the row.", line
        )
    if not (number := _WHOLE_NUMBER.fullmatch(count or "1")):
        raise listing.error(f"the count {quoted(count)} is not a whole number.", line)
    flagged = [
        board for key, board in _FLAGS.items() if fold(cells.get(key, "")) in ("true", "yes", "y", "x", "1")
    ]
    sections = [board_named(re.split("[,{]", cells.get(key, ""))[0]) for key in _SECTION]
    board = next((board for board in (*flagged, *sections) if board not in (None, Board.MAIN)), None)
    listing.entries.append(Entry(line, int(number[1]), name, board or Board.MAIN))
