"""Reads a list with a header row: CSV with any usual separator, or a Markdown table."""

import re
from collections.abc import Sequence

from cuelab.toolsets.common.tables import Header, rows_under
from cuelab.toolsets.corpus.names import fold
from cuelab.toolsets.magic.decks.headings import board_named
from cuelab.toolsets.magic.decks.listing import Board, ListedCard, Listing, quoted

_NAME = ("card name", "cardname", "name", "card", "cards")
_COUNT = ("count", "quantity", "qty", "amount", "copies", "number", "quantityx")
_SECTION = ("board", "section", "zone", "category", "categories")
_FLAGS = {"commander": Board.COMMANDER, "sideboard": Board.SIDE, "maybeboard": Board.ASIDE}
_INVENTORY = ("tradelist count", "purchase price", "condition", "binder name")
_WHOLE_NUMBER = re.compile(r"x?(\d{1,9})(?:[.,]0{1,2})?\s?x?", re.I)


def is_header(row: list[str]) -> bool:
    cells = list(map(fold, row))
    return sum(map(bool, cells)) > 1 and not set(cells).isdisjoint(_NAME)


def read_table(listing: Listing, text: str, header: Header) -> None:
    for number, title in enumerate(text.split("\n")[: header.line - 1], 1):
        if fold(title) and not title.startswith("sep="):
            listing.note(f"skipped {quoted(title.strip(header.delimiter))} as a title.", number)
    names = list(map(fold, header.cells))
    listing.has_headings, listing.is_inventory = True, bool(set(names) & set(_INVENTORY))
    for line, row in rows_under(header, text, listing.path):
        if any(map(fold, row)):
            _read_row(listing, line, names, row)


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
    listing.entries.append(ListedCard(line, int(number[1]), name, board or Board.MAIN))
