"""A loaded corpus."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from cuelab.toolsets.corpus.card import Card, plain_text
from cuelab.toolsets.corpus.names import Names
from cuelab.toolsets.hashing import hash_json


@dataclass(eq=False)
class Corpus:
    cards: Sequence[Card]
    tags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Card ids by tag."""
    subtags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    rulings: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what agents can see. Prices, ranks and the file's format do not change it."""
        tables = {table: hash_json(table) for table in {card.legalities for card in self.cards}}
        seen = [
            (card._replace(id="", legalities=(), edhrec_rank=None), tables[card.legalities])
            for card in self.cards
        ]
        return hash_json([seen, [self.rulings.get(card.id) for card in self.cards]])

    @cached_property
    def names(self) -> Names:
        return Names(card.name for card in self.cards)

    @cached_property
    def plain_texts(self) -> list[str]:
        return [plain_text(card) for card in self.cards]

    @cached_property
    def by_id(self) -> dict[str, int]:
        return {card.id: index for index, card in enumerate(self.cards)}

    @cached_property
    def _by_name(self) -> dict[str, int]:
        indexes: dict[str, int] = {}
        for index, card in enumerate(self.cards):
            # Joke and playtest cards share names with real ones.
            if card.name not in indexes or card.legal_in("commander"):
                indexes[card.name] = index
        return indexes

    def find(self, written: str) -> int | None:
        """The index of the card with this name or id."""
        name = self.names.resolve(written)
        return self._by_name[name] if name else self.by_id.get(written)

    def roles(self, hidden: Set[str]) -> dict[str, list[str]]:
        """Each card's tags by card id, less the hidden tags and their kin, which would give them away."""
        kin = {sub for tag in hidden for sub in self.subtags.get(tag, ())}
        kin |= {tag for tag, subs in self.subtags.items() if not hidden.isdisjoint(subs)}
        roles: dict[str, list[str]] = {}
        for tag in sorted(self.tags):
            if tag not in kin and not any(f"-{word}-" in f"-{tag}-" for word in hidden):
                for card_id in self.tags[tag]:
                    roles.setdefault(card_id, []).append(tag)
        return roles
