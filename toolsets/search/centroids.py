"""Clusters token vectors, so that each can stand for its cluster's centroid in a first, rough scoring."""

import numpy as np
from numpy.typing import NDArray

from cuelab.toolsets.common.progress import progress

MAX_CENTROIDS = 8192
_STAGES = 32
_CHUNK = 1024
# Plain k-means spends its centroids on common words, yet the rare ones decide a search. Seeds are drawn by
# this power of their distance from the seeds before them, which leaves no token far from a centroid.
_DISTANCE_POWER = 4


def cluster(vectors: NDArray[np.int16], unit: int) -> tuple[NDArray[np.float32], NDArray[np.uint16]]:
    """Seeded spherical k-means of vectors whose length is `unit`: the centroids, and each vector's."""
    count = min(len(vectors), MAX_CENTROIDS, int(8 * len(vectors) ** 0.5))
    centroids = np.zeros((count, vectors.shape[1]), np.float32)
    codes = np.zeros(len(vectors), np.uint16)
    nearness = np.full(len(vectors), -unit, np.float32)
    stages = np.array_split(np.arange(count), min(count, _STAGES))
    rng = np.random.default_rng(0)

    def offer(numbers: NDArray[np.intp]) -> None:
        """Moves each vector to the nearest of these centroids, if that is nearer than its own."""
        offered = centroids[numbers].T
        for start in range(0, len(vectors), _CHUNK):
            similarities = vectors[start : start + _CHUNK].astype(np.float32) @ offered
            nearest = similarities.argmax(axis=1)
            best = similarities[np.arange(len(nearest)), nearest]
            moved = np.flatnonzero(best > nearness[start : start + _CHUNK])
            codes[start + moved], nearness[start + moved] = numbers[nearest[moved]], best[moved]

    with progress("Compacting the index", 2 * len(stages)) as update:
        for done, numbers in enumerate(stages * 2, 1):
            if done <= len(stages):
                weights = np.maximum(1 - nearness / unit, 1e-3, dtype=np.float64) ** _DISTANCE_POWER
                seeds = rng.choice(len(vectors), len(numbers), replace=False, p=weights / weights.sum())
                centroids[numbers] = vectors[seeds] / unit
            offer(numbers)
            if numbers is stages[-1]:
                _recentre(centroids, vectors, codes)
                nearness.fill(-unit)
            update(done, f"{done / (2 * len(stages)):.0%}")
    return centroids, codes


def _recentre(centroids: NDArray[np.float32], vectors: NDArray[np.int16], codes: NDArray[np.uint16]) -> None:
    sums = np.stack([np.bincount(codes, column, len(centroids)) for column in vectors.T], axis=1)
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    np.divide(sums, lengths, out=centroids, where=lengths > 0)
