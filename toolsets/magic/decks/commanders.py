"""What the Commander format reads from a card: who may lead, with whom, and how many copies are allowed."""

import math
import re
from collections.abc import Iterable, Sequence

from cuelab.toolsets.magic.cards.card import Card

_COPIES = re.compile(r"A deck can have (?:any number of|up to (\w+)) cards named")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_CREATURE_OFF_THE_BATTLEFIELD = re.compile(r"isn't on the battlefield, it's a .*creature")


def copy_limit(card: Card) -> float:
    if "Basic" in card.faces[0].type_line.split():
        return math.inf
    if allowance := _COPIES.search(card.text):
        return _NUMBERS.index(allowance[1]) + 1 if allowance[1] in _NUMBERS else math.inf
    return 1


def can_lead(card: Card) -> bool:
    front = card.faces[0]
    types = set(front.type_line.split())
    if "can be your commander" in front.text:
        return True
    return "Legendary" in types and bool(
        "Creature" in types
        or (types & {"Vehicle", "Spacecraft"} and front.stats)
        or _CREATURE_OFF_THE_BATTLEFIELD.search(front.text)
    )


def can_lead_together(cards: Sequence[Card]) -> bool:
    """Whether these cards can be all the commanders of one deck."""
    if len(cards) == 2:
        first, second = cards
        return first.name != second.name and (_invites(first, second) or _invites(second, first))
    return len(cards) == 1 and can_lead(cards[0])


def identity(commanders: Sequence[Card], cards: Iterable[Card]) -> set[str]:
    """The colours that the deck may hold."""
    # A list does not say which colour was chosen for such a commander, but its cards do.
    if any("is your commander, choose a color" in card.text for card in commanders):
        commanders = [*commanders, *cards]
    return {color for card in commanders for color in card.color_identity}


def _invites(card: Card, other: Card) -> bool:
    if not can_lead(card):
        return False
    own, types = _abilities(card), other.faces[0].type_line
    return (
        any(re.fullmatch("partner(—.+)?|friends forever", shared) for shared in own & _abilities(other))
        or f"partner with {other.faces[0].name.lower()}" in own
        or ("choose a background" in own and "Background" in types)
        or ("doctor's companion" in own and "Time Lord Doctor" in types)
    )


def _abilities(card: Card) -> set[str]:
    lines = [line.partition("(")[0].strip().lower() for line in card.faces[0].text.split("\n")]
    return {*lines, *(keyword for line in lines for keyword in line.split(", "))}
