import asyncio
import re
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from cuelab.toolsets import EpisodeContext
from cuelab.toolsets.common.cache import cache_dir
from cuelab.toolsets.magic.cards.corpus import CardCorpus
from cuelab.toolsets.magic.cards.scryfall import parse_card
from cuelab.toolsets.mcp.connection import connect
from cuelab.toolsets.search import hybrid, vector_engine
from cuelab.toolsets.search.models import EncoderModel

CARDS = [
    ("Zephyr Owl", 2, "U", "Creature — Bird", "Flying\nWhen this creature dies, draw a card.", "legal"),
    ("Ember Jolt", 1, "R", "Instant", "Ember Jolt deals 2 damage to any target.", "legal"),
    ("Archive Key", 2, "", "Artifact", "{T}: Draw a card.", "restricted"),
    ("Mull Over", 4, "UB", "Sorcery", "Draw three cards.", "banned"),
    ("Cinder Rain", 5, "R", "Sorcery", "Cinder Rain deals 4 damage to each creature.", "legal"),
    ("Brass Scribe", 3, "W", "Artifact Creature — Golem", "Whenever you draw, get a +1/+1 counter.", "legal"),
    ("Firm Denial", 2, "U", "Instant", "Counter target spell.", "not_legal"),
]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUELAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def corpus():
    records = [
        {
            "oracle_id": name.split()[1].lower(),
            "name": name,
            "cmc": value,
            "colors": list(colors),
            "color_identity": list(colors),
            "type_line": types,
            "oracle_text": text,
            "legalities": {"vintage": vintage, "commander": "legal"},
        }
        for name, value, colors, types, text, vintage in CARDS
    ]
    tags = {"burn": ["jolt", "rain"], "cheap": ["jolt"]}
    return CardCorpus(list(map(parse_card, records)), tags, rulings={"jolt": ["It can target you."]})


@pytest.fixture
def call():
    """Makes one call over MCP."""

    def call(toolset, tool, relevant=(), **arguments):
        async def run():
            async with connect(toolset, EpisodeContext("seed", relevant)) as connection:
                return await connection.call(tool, arguments)

        return asyncio.run(run())

    return call


@pytest.fixture
def names():
    """The names of the cards in a result."""
    return lambda result: [] if result.empty else [card.split("\n")[0] for card in result.text.split("\n\n")]


@pytest.fixture
def scripted(monkeypatch):
    """Puts two models in the engines' reach, `late` and `dense`, which give each word a random vector.

    It logs each batch in `documents` or `queries`, after calling `before_batch`.
    """
    log = SimpleNamespace(documents=[], queries=[], before_batch=lambda: None)

    def find_model(name, revision):
        return EncoderModel(name, revision or "1", name == "late")

    class Encoder:
        def __init__(self, name, revision):
            self.model = find_model(name, revision)
            self.folder = cache_dir("vectors", f"{name}@{self.model.revision}")

        def documents(self, texts):
            return self._encode(texts, log.documents)

        def queries(self, texts):
            return self._encode(texts, log.queries)

        def _encode(self, texts, batches):
            log.before_batch()
            batches.append(texts)
            return list(map(self._matrix, texts))

        def _matrix(self, text):
            seeds = [zlib.crc32(word.encode()) for word in re.findall(r"\w+", text.lower())] or [0]
            rows = np.array([np.random.default_rng(seed).standard_normal(64, np.float32) for seed in seeds])
            rows = rows if self.model.late_interaction else rows.sum(axis=0, keepdims=True)
            return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    monkeypatch.setattr(vector_engine, "Encoder", Encoder)
    monkeypatch.setattr(hybrid, "find_model", find_model)
    return log
