"""Tests on counts, and the correction for making several tests."""

from collections.abc import Sequence

from scipy.special import bdtr

from cuelab.toolsets.common.errors import InputError


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. Ties carry no evidence and are not given."""
    if min(wins, losses) < 0:
        raise InputError(f"wins and losses cannot be negative, got {wins} and {losses}")
    return 1.0 if wins == losses else min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def fisher_test(hits: int, total: int, other_hits: int, other_total: int) -> float:
    """The exact two-sided p-value for two independent shares, for when only the counts are known."""
    from scipy.stats import fisher_exact

    if not (0 <= hits <= total and 0 <= other_hits <= other_total):
        raise InputError(
            f"hits must lie between 0 and their total, got {hits}/{total} and {other_hits}/{other_total}"
        )
    return float(fisher_exact([[hits, total - hits], [other_hits, other_total - other_hits]]).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted
