"""Late interaction: one vector for each token, scored by MaxSim."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cuelab.toolsets.corpus.card import indexed_text
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.search.encoder import Encoder
from cuelab.toolsets.search.engine import top
from cuelab.toolsets.search.filters import Mask
from cuelab.toolsets.search.vectors import Vectors, stored_vectors

_CHUNK_CARDS = 256


class LateInteractionEngine:
    def __init__(self, corpus: Corpus, model: str, revision: str | None) -> None:
        self._corpus = corpus
        self._encoder = Encoder(model, revision)
        self.fingerprint = f"late-interaction/{self._encoder.revision}"

    def prepare(self) -> None:
        self.rank(["prepare"], np.arange(len(self._corpus.cards)) == 0, 1)

    def rank(self, queries: Sequence[str], mask: Mask, limit: int) -> list[list[int]]:
        cards = np.flatnonzero(mask)
        return [top(self._scores(query, cards), cards, limit) for query in self._encoder.queries([*queries])]

    @cached_property
    def _vectors(self) -> list[Vectors]:
        texts = [indexed_text(card) for card in self._corpus.cards]
        stored = stored_vectors(self._encoder.folder, texts, self._encoder.documents)
        return [matrix.astype(np.float32) for matrix in stored]

    def _scores(self, query: Vectors, cards: NDArray[np.intp]) -> Vectors:
        scores = np.empty(len(cards), np.float32)
        for start in range(0, len(cards), _CHUNK_CARDS):
            matrices = [self._vectors[card] for card in cards[start : start + _CHUNK_CARDS]]
            starts = np.cumsum([0, *map(len, matrices[:-1])])
            similarities = query @ np.concatenate(matrices).T
            scores[start : start + _CHUNK_CARDS] = np.maximum.reduceat(similarities, starts, axis=1).sum(0)
        return scores
