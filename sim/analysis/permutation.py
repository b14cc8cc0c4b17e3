"""The paired permutation test: how often do random signs give a total as far from zero?"""

import sys
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from cuelab.sim.analysis.interval import distinct
from cuelab.sim.analysis.metrics import Floats

DRAWS = 9_999
_BLOCK = 64
_BATCH = 512
_OUTCOMES = 2**13
"""The most totals that the exact test lists for each half of the clusters."""


def sign_flip_tests(samples: Sequence[Floats]) -> list[float]:
    """The two-sided p-value of each sample of differences: exact where that is quick, else from draws."""
    moved = [sample[sample != 0] for sample in samples]
    p_values = {i: p for i, sample in enumerate(moved) if (p := _exact(sample)) is not None}
    rest = [i for i in range(len(moved)) if i not in p_values]
    for start in range(0, len(rest), _BATCH):
        batch = rest[start : start + _BATCH]
        p_values.update(zip(batch, _drawn([moved[i] for i in batch]), strict=True))
    return [p_values[i] for i in range(len(moved))]


def _threshold(sample: Floats) -> float:
    # A total that equals the observed one must count, however it was rounded.
    return abs(float(sample.sum())) - 1e-10 * float(np.abs(sample).sum())


def _exact(sample: Floats) -> float | None:
    """Lists the totals of two halves and joins them. Differences of one size make a single binomial."""
    threshold = _threshold(sample)
    if threshold <= 0:
        return 1.0
    sizes, counts = distinct(np.abs(sample))
    if np.log(counts + 1).sum() > 2 * np.log(_OUTCOMES) + 1e-9:
        return None
    halves = [(np.zeros(1), np.ones(1))] * 2
    for index in np.argsort(-counts):
        (totals, chances), other = sorted(halves, key=lambda half: len(half[0]))
        n = counts[index]
        ups = np.arange(n + 1)
        binomial = np.exp(gammaln(n + 1) - gammaln(ups + 1) - gammaln(n - ups + 1) - n * np.log(2))
        totals = np.add.outer(totals, sizes[index] * (2 * ups - n)).ravel()
        halves = [(totals, np.outer(chances, binomial).ravel()), other]
    (first, first_chances), (second, second_chances) = halves
    order = np.argsort(second)
    at_least = np.append(np.cumsum(second_chances[order][::-1])[::-1], 0)
    tail = float(first_chances @ at_least[np.searchsorted(second[order], threshold - first)])
    # Twelve digits hide the rounding of the binomials, so that 2/64 is 0.03125.
    return min(1.0, max(float(f"{2 * tail:.12g}"), sys.float_info.min))


def _drawn(samples: Sequence[Floats]) -> list[float]:
    """All samples share one seeded table of signs, so a p-value does not depend on what is tested with it."""
    blocks = -(-max(map(len, samples)) // _BLOCK)
    table = np.zeros((len(samples), blocks * _BLOCK))
    for row, sample in zip(table, samples, strict=True):
        row[: len(sample)] = sample
    random = np.random.default_rng(0)
    kept = np.zeros((len(samples), DRAWS))
    for start in range(0, table.shape[1], 4 * _BLOCK):
        part = table[:, start : start + 4 * _BLOCK]
        bits = np.frombuffer(random.bytes(part.shape[1] * DRAWS // 8), dtype=np.uint8)
        kept += part @ np.unpackbits(bits).reshape(-1, DRAWS).astype(np.float64)
    totals = np.abs(2 * kept - table.sum(axis=1, keepdims=True))
    return [
        (int(np.count_nonzero(row >= _threshold(sample))) + 1) / (DRAWS + 1)
        for row, sample in zip(totals, samples, strict=True)
    ]
