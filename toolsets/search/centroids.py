"""Clusters token vectors, so that each can stand for its cluster's centroid in a first, rough scoring."""

import numpy as np
from numpy.typing import NDArray

from cuelab.toolsets.progress import progress
from cuelab.toolsets.search.vectors import Vectors

MAX_CENTROIDS = 8192
_SAMPLES_PER_CENTROID = 16
_ROUNDS = 3
_STEP = 512


def cluster(vectors: Vectors) -> tuple[NDArray[np.float32], NDArray[np.uint16]]:
    """Spherical k-means on a seeded sample. Returns the centroids, and each vector's centroid."""
    from scipy.sparse import csr_array

    count = min(len(vectors), MAX_CENTROIDS, int(8 * len(vectors) ** 0.5))
    rng = np.random.default_rng(0)
    sample = vectors[rng.permutation(len(vectors))[: count * _SAMPLES_PER_CENTROID]]
    centroids = sample[:count].astype(np.float32)
    total, done = _ROUNDS * len(sample) + len(vectors), 0
    with progress("Compacting the index", total) as update:
        for points in (*[sample] * _ROUNDS, vectors):
            codes = np.empty(len(points), np.uint16)
            for start in range(0, len(points), _STEP):
                chunk = points[start : start + _STEP].astype(np.float32)
                codes[start : start + _STEP] = (chunk @ centroids.T).argmax(axis=1)
                done += len(chunk)
                update(done, f"{done / total:.0%}")
            sums = np.zeros_like(centroids)
            for start in range(0, len(points), 2**16):
                part = codes[start : start + 2**16]
                members = csr_array(
                    (np.ones(len(part), np.float32), (part, np.arange(len(part)))), (count, len(part))
                )
                sums += members @ points[start : start + 2**16].astype(np.float32)
            norms = np.linalg.norm(sums, axis=1, keepdims=True)
            np.divide(sums, norms, out=centroids, where=norms > 0)
    return centroids, codes
