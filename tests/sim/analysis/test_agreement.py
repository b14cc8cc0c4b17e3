"""The same figures as SciPy, statsmodels and the reference study, wherever they compute the same thing."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from cuelab.sim.analysis import compare, fisher_test, sign_test
from cuelab.toolsets.common.errors import InputError


def test_search_won_on_13_of_14_decks(study):
    (effect,) = compare(
        study("toolset", {"none": [0.45] * 14, "search": [0.68] * 13 + [0.26]}), "toolset", "score"
    )
    assert round(effect.sign_p, 4) == round(sign_test(13, 1), 4) == 0.0018


def test_the_cue_led_to_a_search_in_25_of_30_tasks_against_10():
    assert round(fisher_test(25, 30, 10, 30), 5) == 0.00018
    with pytest.raises(InputError, match="between 0 and their total"):
        fisher_test(30, 25, 10, 30)


@pytest.mark.parametrize(("wins", "losses"), [(0, 1), (3, 3), (3, 4), (20, 7), (480, 560)])
def test_sign_test(wins, losses):
    assert sign_test(wins, losses) == approx(stats.binomtest(wins, wins + losses).pvalue)


def test_without_ties_the_intervals_are_paired_t_intervals(study, random):
    before, after = random.lognormal(8, 1, (2, 14))
    (effect,) = compare(study("cue", {"none": before, "tool": after}, "tokens"), "cue", "tokens")
    assert (effect.ci_low, effect.ci_high) == approx(stats.ttest_rel(after, before).confidence_interval())
    logs = stats.ttest_rel(np.log(after), np.log(before)).confidence_interval()
    assert (effect.ratio.ci_low, effect.ratio.ci_high) == approx(np.exp(logs))


def test_equal_clusters_give_the_cluster_robust_interval(study, random):
    values, clusters = random.normal(size=30), np.arange(30) // 3
    (effect,) = compare(study("cue", {"none": [0] * 30, "tool": values}, clusters=clusters), "cue", "score")
    fit = OLS(values, np.ones(30)).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
    assert (effect.ci_low, effect.ci_high) == approx(fit.conf_int()[0])


@pytest.mark.parametrize(
    ("tasks", "digits", "draws", "tolerance"),
    [(12, 9, np.inf, 1e-9), (13, 1, np.inf, 1e-9), (80, 9, 20_000, 0.02)],
)
def test_permutation_p_value(study, random, tasks, digits, draws, tolerance):
    values = random.normal(0.1, 0.4, tasks).round(digits)
    (effect,) = compare(study("cue", {"none": [0] * tasks, "tool": values}), "cue", "score")
    theirs = stats.permutation_test([values], np.mean, permutation_type="samples", n_resamples=draws, rng=0)
    assert effect.p_value == approx(theirs.pvalue, abs=tolerance)


def test_a_drawn_p_value_is_never_zero(study, random):
    (effect,) = compare(study("cue", {"none": [0] * 70, "tool": random.normal(9, 1, 70)}), "cue", "score")
    assert effect.p_value == 1 / 10_000


def test_on_yes_or_no_results_it_is_the_exact_mcnemar_test(study):
    arms = {"none": [0] * 90 + [1] * 110, "tool": [1] * 90 + [0] * 60 + [1] * 50}
    (effect,) = compare(study("cue", arms), "cue", "score")
    assert effect.p_value == approx(mcnemar([[50, 60], [90, 0]]).pvalue)


def test_holm(study, random):
    arms = {level: random.normal(0.25 * level, 1, 20) for level in range(7)}
    found = compare(study("cue", arms), "cue", "score")
    assert [e.p_adjusted for e in found] == approx(
        multipletests([e.p_value for e in found], method="holm")[1]
    )
