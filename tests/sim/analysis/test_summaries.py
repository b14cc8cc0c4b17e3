import numpy as np
import pytest
from pytest import approx
from scipy import stats

from cuelab.sim.analysis import (
    curves,
    format_difference,
    format_value,
    numeric_factors,
    summarise_arms,
    summarise_repeats,
)
from cuelab.toolsets.common.errors import InputError

NAN = np.nan


def test_an_arm_is_summarised_over_tasks_and_by_kind(study):
    results = study("cue", {"none": [[10, 12], [14, NAN], [20, 20], [NAN, NAN]]}, kinds=["a", "a", "a", "b"])
    overall, first, second = summarise_arms(results, by_kind=True)
    assert (overall.kind, overall.mean, overall.tasks, overall.done, overall.failed) == (None, 15, 3, 5, 3)
    assert (overall.ci_low, overall.ci_high) == approx(
        stats.ttest_1samp([11, 14, 20], 0).confidence_interval()
    )
    assert (first.kind, first.mean, first.failed) == ("a", 15, 1)
    assert (second.kind, second.mean, second.ci_low, second.failed) == ("b", None, None, 2)


def test_a_perfect_share_is_not_a_certainty(study):
    (row,) = summarise_arms(study("cue", {"none": [1] * 14, "tool": [0] * 14}), where={"cue": "none"})
    assert (row.mean, row.ci_low, row.ci_high) == approx((1, 0.802, 1), abs=0.001)


def test_repeats_give_spread_variances_passes_and_flips(study):
    values = np.array([[1, 1, 1], [1, 0, 0], [1, 1, 0], [0, 0, 0]])
    (row,) = summarise_repeats(study("cue", {"none": values, "tool": [1, 1, 1, 1]}))
    assert (row.arm, row.run_means, row.spread) == ("none", (0.75, 0.5, 0.25), 0.5)
    assert row.within_variance == approx(1 / 6)
    assert row.between_variance == approx(row.within_variance * (stats.f_oneway(*values).statistic - 1) / 3)
    assert row.pass_at_k == approx((1 / 2, 2 / 3, 3 / 4))
    assert row.pass_all_k == approx((1 / 2, 1 / 3, 1 / 4))
    assert {flip.task: flip.values for flip in row.flips} == {"t001": (1, 0, 0), "t002": (1, 1, 0)}


def test_runs_are_compared_on_the_tasks_that_all_of_them_finished(study):
    (row,) = summarise_repeats(study("cue", {"none": [[2, 4], [90, NAN], [0, 8]]}))
    assert (row.run_means, row.run_tasks, row.failed, row.pass_at_k) == ((1, 6), 2, 1, ())
    assert [flip.task for flip in row.flips] == ["t002", "t000"]


def test_a_numeric_factor_is_a_curve_over_the_same_tasks(study):
    arms = {(35_000, "grep"): [4, 6, NAN], (3_500, "grep"): [8, 10, 90], (None, "none"): [0, 0, 0]}
    arms |= {(35_000, "search"): [9, 9, 12], (3_500, "search"): [9, 9, 15]}
    results = study("size toolset", arms)
    assert numeric_factors(results) == ["size"]
    grep, search = curves(results, "size", "score", by="toolset")
    assert [(p.level, p.x, p.mean, p.tasks, p.failed) for p in grep.points] == [
        ("3500", 3_500, 9, 2, 0),
        ("35000", 35_000, 5, 2, 1),
    ]
    assert (search.group, [p.mean for p in search.points], search.paired) == ("search", [11, 10], True)
    with pytest.raises(InputError, match="the levels of toolset are not numbers; choose from: size"):
        curves(results, "toolset", "score")


def test_numbers_are_printed_without_losing_small_ones():
    assert [format_value(v, False) for v in (10_612.4, 0.004217, 2)] == ["10,612", "0.00422", "2"]
    assert [format_difference(v, True) for v in (-0.118, 0, 0.0002)] == [
        "-11.8 points",
        "0.0 points",
        "+0.02 points",
    ]
