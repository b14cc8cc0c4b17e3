"""What every format is read into: the entries of a list, before names and commanders are settled."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from cuelab.toolsets.common.errors import InputError

_SHOWN_CHARACTERS = 80


class Board(Enum):
    COMMANDER = auto()
    MAIN = auto()
    SIDE = auto()
    """Outside the deck, though some programs keep the commander there."""
    ASIDE = auto()
    """Outside the deck: maybeboards, companions, notes and the like."""


@dataclass
class ListedCard:
    line: int
    count: int
    name: str
    board: Board = Board.MAIN
    block: int = 0
    """Entries between two blank lines share a block."""


@dataclass
class Listing:
    path: Path
    name: str
    entries: list[ListedCard] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    has_headings: bool = False
    """Without headings, blank lines are what sets a commander or a sideboard apart."""
    is_inventory: bool = False
    """The file has the columns of a collection export."""

    def on(self, *boards: Board) -> list[ListedCard]:
        return [entry for entry in self.entries if entry.board in boards]

    def note(self, message: str, line: int | None = None) -> None:
        self.notices.append(self._placed(message, line))

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(self._placed(message, line))

    def _placed(self, message: str, line: int | None) -> str:
        return f"{self.path}, line {line}: {message}" if line else f"{self.path}: {message}"


def total(entries: list[ListedCard]) -> int:
    return sum(entry.count for entry in entries)


def quoted(text: str) -> str:
    """A user's text, fit for a one-line message."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return f'"{text[:_SHOWN_CHARACTERS]}…"' if len(text) > _SHOWN_CHARACTERS else f'"{text}"'
