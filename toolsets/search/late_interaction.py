"""Late interaction: one vector for each token, scored by MaxSim.

A search has two stages, as in PLAID (Santhanam et al., 2022). Every allowed card is scored roughly, with
each token replaced by its cluster's centroid: a lookup in a small table, and two bytes of memory a token.
The best cards are then scored exactly, from their own vectors on disk.
"""

import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cuelab.toolsets.search.centroids import cluster
from cuelab.toolsets.search.engine import top
from cuelab.toolsets.search.filters import Mask
from cuelab.toolsets.search.index_files import mapped, save_arrays
from cuelab.toolsets.search.vector_engine import VectorEngine
from cuelab.toolsets.search.vectors import Vectors

# A block's lookups fit in the processor's second-level cache.
_BLOCK_CARDS = 256
_ROUND_CARDS = 64
_MARGIN = 3.0


class MaxSimIndex:
    def __init__(self, folder: Path) -> None:
        self._centroids = mapped(folder, "centroids")
        self._order = mapped(folder, "order")
        self._offsets = mapped(folder, "offsets")
        depths = mapped(folder, "depths")
        codes = mapped(folder, "codes")
        self._blocks = np.split(codes, depths.cumsum()[:-1])
        # Read and not mapped, so that a process holds a shortlist and not every page that it ever touched.
        self._file = (folder / "vectors").open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        if self._file.seek(0, 2) != self._offsets[-1] * self._centroids.shape[1] * 2:
            raise ValueError("the vectors are cut off")

    @staticmethod
    def build(folder: Path, matrices: Sequence[Vectors]) -> None:
        vectors = np.concatenate(matrices)
        offsets = np.cumsum([0, *map(len, matrices)])
        # One factor for all vectors changes no ranking. It is 1 where they have unit length, as is usual.
        longest = max(float(np.linalg.norm(matrix.astype(np.float32), axis=1).max()) for matrix in matrices)
        if longest and abs(longest - 1) > 0.01:
            vectors = vectors.astype(np.float32) / longest
        _write_fixed_point(folder / "vectors", vectors)
        centroids, codes = cluster(vectors)
        cards = [np.unique(card) for card in np.split(codes, offsets[1:-1])]
        order = np.argsort([len(card) for card in cards], kind="stable")
        blocks = [
            _block([cards[card] for card in order[start : start + _BLOCK_CARDS]])
            for start in range(0, len(order), _BLOCK_CARDS)
        ]
        depths = np.array([len(block) for block in blocks])
        save_arrays(
            folder, centroids=centroids, order=order, offsets=offsets, depths=depths, codes=np.vstack(blocks)
        )

    def search(self, query: Vectors, mask: Mask, limit: int) -> list[int]:
        cards = np.flatnonzero(mask)
        if len(cards) <= max(limit, 2 * _ROUND_CARDS):
            return top(self._exact(query, cards), cards, limit)
        cards, rough = self._rough(query, mask)
        order = np.argsort(-rough, kind="stable")
        cards, rough = cards[order], rough[order]
        exact = self._exact(query, cards[: limit + _ROUND_CARDS])
        while len(exact) < len(cards):
            gains = exact - rough[: len(exact)]
            reach = rough[len(exact)] + gains.mean() + _MARGIN * gains.std()
            if reach < np.partition(exact, -limit)[-limit]:
                break
            exact = np.append(exact, self._exact(query, cards[len(exact) : len(exact) + _ROUND_CARDS]))
        return top(exact, cards[: len(exact)], limit)

    def _rough(self, query: Vectors, mask: Mask) -> tuple[NDArray[np.intp], Vectors]:
        similarities = self._centroids @ query.T
        scale = 127 / (max(similarities.max(), -similarities.min()) or 1)
        similarities *= scale
        table = similarities.astype(np.int8)
        allowed = mask[self._order]
        best = []
        for number, block in enumerate(self._blocks):
            columns = allowed[number * _BLOCK_CARDS : (number + 1) * _BLOCK_CARDS].nonzero()[0]
            codes = block if len(columns) == _BLOCK_CARDS else block.take(columns, axis=1)
            # "wrap" skips the bounds check, a third of the time.
            best.append(table.take(codes, axis=0, mode="wrap").max(axis=0))
        return self._order[allowed], np.einsum("ij->i", np.concatenate(best), dtype=np.int32) / scale

    def _exact(self, query: Vectors, cards: NDArray[np.intp]) -> Vectors:
        if not len(cards):
            return np.empty(0, np.float32)
        starts = self._offsets[cards]
        lengths = self._offsets[cards + 1] - starts
        places = lengths.cumsum() - lengths
        rows = np.empty((lengths.sum(), query.shape[1]), np.int16)
        for start, place, length in zip(starts.tolist(), places.tolist(), lengths.tolist(), strict=True):
            self._file.seek(start * rows.strides[0])
            self._file.readinto(rows[place : place + length].data)
        similarities = (query / _ONE) @ rows.astype(np.float32).T
        scores: Vectors = np.maximum.reduceat(similarities, places, axis=1).sum(axis=0)
        return scores


_ONE = 2**15


def _write_fixed_point(path: Path, vectors: Vectors) -> None:
    with path.open("wb") as file:
        for start in range(0, len(vectors), 2**14):
            scaled = vectors[start : start + 2**14].astype(np.float32) * _ONE
            file.write(np.rint(scaled).clip(-_ONE, _ONE - 1).astype(np.int16).data)


def _block(cards: Sequence[NDArray[np.uint16]]) -> NDArray[np.uint16]:
    """A column of centroids for each card. Short ones repeat their first, which changes no maximum."""
    block = np.zeros((len(cards[-1]), _BLOCK_CARDS), np.uint16)
    for column, codes in enumerate(cards):
        block[:, column] = codes[0]
        block[: len(codes), column] = codes
    return block


class LateInteractionEngine(VectorEngine):
    version = "late-interaction/2"
    index_type = MaxSimIndex
    late_interaction = True
