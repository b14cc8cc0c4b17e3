"""What scorers need of a corpus. It is kept in the records, so that a study can be scored without its files."""

import json
import re
from functools import lru_cache

from cuelab.toolsets.corpus.card import Card, Face
from cuelab.toolsets.corpus.corpus import Corpus

_DECK_RULE = re.compile(r"^.*(A deck can have|is your commander, choose a color).*$", re.MULTILINE)


@lru_cache(maxsize=8)
def catalogue(corpus: Corpus) -> str:
    """For each card: name, colour identity, Commander legality, rank, and any text that bends the deck rules."""
    rows = []
    for card in corpus.cards:
        row = [card.name, card.color_identity, int(card.legal_in("commander")), card.edhrec_rank]
        rule = _DECK_RULE.search(text) if "deck" in (text := card.text) or "commander" in text else None
        if rule or card.type_line.startswith("Basic"):
            row += [card.type_line, rule[0] if rule else ""]
        rows.append(row)
    return json.dumps(rows, ensure_ascii=False, separators=(",", ":"))


@lru_cache(maxsize=8)
def from_catalogue(text: str) -> Corpus:
    cards = []
    for name, identity, legal, rank, *rest in json.loads(text):
        type_line, rule = rest or ("", "")
        legalities = (("commander", "legal" if legal else "not_legal"),)
        cards.append(
            Card(
                name, name, (Face(name, "", type_line, rule, ""),), 0, "", identity, "", (), legalities, rank
            )
        )
    return Corpus(cards)
