"""Finds the cards of a corpus that meet each of the needs in `needs.yaml`."""

import re
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.search.filters import Mask

_COMPLETE = 0.5
"""A tag that lacks more than this share of the pattern's matches is taken for a partial list."""
_REMINDER = re.compile(r"\([^)]*\)")


@dataclass(frozen=True)
class Need:
    name: str
    asks: list[str]
    does: list[str]
    cards: Mask
    tags: list[str]
    """Every tag that would give the list away, whether or not it made the list."""


def needs(corpus: Corpus) -> list[Need]:
    table = yaml.load(files(__package__).joinpath("needs.yaml").read_text("utf-8"), yaml.SafeLoader)
    texts = pa.array([_REMINDER.sub("", card.text).lower() for card in corpus.cards], pa.large_string())
    lands = np.array(["Land" in card.faces[0].type_line for card in corpus.cards], dtype=bool)
    found = []
    for name, entry in table.items():
        cards = pc.match_substring_regex(texts, f"(?m){entry['pattern']}").to_numpy(zero_copy_only=False)
        allowed = ~lands if entry.get("lands") is False else np.ones_like(lands)
        cards = cards & allowed
        for tag in entry["tags"]:
            tagged = np.zeros_like(cards)
            tagged[[corpus.by_id[key] for key in corpus.tags.get(tag, ()) if key in corpus.by_id]] = True
            if tagged.any() and (tagged & cards).sum() >= _COMPLETE * cards.sum():
                cards = tagged & allowed
                break
        found.append(Need(name, entry["asks"], entry["does"], cards, entry["tags"]))
    return found
