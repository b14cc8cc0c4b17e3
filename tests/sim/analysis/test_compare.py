import itertools
import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from pytest import approx
from statsmodels.stats.power import TTestPower

from cuelab.sim.analysis import Verdict, compare, effects, rank_levels
from cuelab.toolsets.common.errors import InputError

NAN = np.nan


def test_a_clear_effect_has_its_figures_and_sentence(study):
    results = study("cue", {"tool": [1] * 25 + [0] * 5, "none": [1] * 10 + [0] * 20}, "used_tools")
    (effect,) = compare(results, "cue", "used_tools")
    assert (effect.baseline, effect.level, effect.tasks, effect.difference) == ("none", "tool", 30, 0.5)
    assert (effect.wins, effect.ties, effect.losses) == (15, 15, 0)
    assert effect.p_value == effect.p_adjusted == approx(2 / 2**15) == effect.sign_p
    assert effect.verdict is Verdict.HIGHER
    assert effect.sentence == (
        "Changing cue from none to tool raised used_tools by 50.0 points, from 33.3% to 83.3%"
        " (95% interval +29.8 to +68.6, p < 0.0001, 30 tasks)."
    )
    assert json.loads(json.dumps(asdict(effect), allow_nan=False))["verdict"] == "higher"


def test_the_baseline_is_the_given_level_else_the_first_swept(study):
    results = study("toolset", {"search": [5, 6], "grep": [3, 5], "oracle": [9, 9]})
    assert [(e.baseline, e.difference) for e in compare(results, "toolset", "score")] == [
        ("search", -1.5),
        ("search", 3.5),
    ]
    assert [e.difference for e in compare(results, "toolset", "score", "grep")] == [1.5, 5]


def test_repeats_are_averaged_and_never_counted_as_tasks(study, random):
    before, after = random.normal(size=(2, 12))
    (once,) = compare(study("cue", {"none": before, "tool": after}), "cue", "score")
    copies = {"none": np.repeat(before[:, None], 5, 1), "tool": np.repeat(after[:, None], 3, 1)}
    (often,) = compare(study("cue", copies), "cue", "score")
    assert (often.tasks, often.ci_low, often.p_value) == approx((12, once.ci_low, once.p_value))
    assert (once.noise, often.noise) == (None, 0)


def test_the_noise_floor_is_what_repeats_alone_would_move_the_difference(study):
    (effect,) = compare(study("cue", {"none": [[0, 2]] * 4, "tool": [[5, 9]] * 4}), "cue", "score")
    assert effect.noise == approx(1.96 * np.sqrt((2 / 2 + 8 / 2) / 4), rel=1e-4)


def test_failures_are_counted_and_never_scored(study):
    arms = {
        "none": [[2, 2], [NAN, NAN], [4, NAN], [NAN, NAN]],
        "tool": [[3, 3], [50, 50], [7, 7], [NAN, NAN]],
    }
    (effect,) = compare(study("cue", arms), "cue", "score")
    assert (effect.tasks, effect.tasks_left_out, effect.failed, effect.difference) == (2, 2, 7, 2)
    assert effect.sentence.endswith("2 tasks left out, 7 episodes failed.")


def test_tasks_without_the_metric_are_not_left_out(study):
    results = study("cue", {"none": [1, 2, 0, NAN], "tool": [2, 4, 0, NAN]}, kinds=["a", "a", "b", "b"])
    results = replace(results, metrics=results.metrics.where(results.episodes["task_kind"] == "a"))
    (effect,) = compare(results, "cue", "score")
    assert (effect.tasks, effect.tasks_left_out, effect.failed) == (2, 0, 0)


@pytest.mark.parametrize(("tasks", "p_value"), [(1, 1), (5, 0.0625)])
def test_too_few_tasks_are_no_finding(study, tasks, p_value):
    (effect,) = compare(study("cue", {"none": [0] * tasks, "tool": [1] * tasks}), "cue", "score")
    assert (effect.verdict, effect.p_value, effect.detectable) == (Verdict.TOO_FEW, p_value, None)
    assert "at least 6 independent tasks" in effect.sentence


def test_no_shared_task_gives_no_figures(study):
    (effect,) = compare(study("cue", {"none": [1, NAN], "tool": [NAN, 1]}), "cue", "score")
    assert (effect.tasks, effect.difference, effect.p_value, effect.tasks_left_out) == (0, None, None, 2)
    assert "none has a value on both sides" in effect.sentence


def test_shares_that_all_tie_still_have_a_wide_interval(study):
    (effect,) = compare(study("cue", {"none": [1] * 14, "tool": [1] * 14}), "cue", "score")
    assert (effect.all_alike, effect.p_value, effect.verdict) == (True, 1, Verdict.NOT_FOUND)
    assert (effect.ci_low, effect.ci_high) == approx((-0.197, 0.197), abs=0.001)
    assert "every task tied; this rules out a change of more than 19.7 points" in effect.sentence


def test_unbounded_values_that_all_tie_have_no_interval(study):
    # 0.1 + 0.2 is not 0.3 in floating point.
    arms = {"none": [[0.1, 0.2]] * 14, "tool": [[0.15, 0.15]] * 14}
    (effect,) = compare(study("cue", arms, "cost_usd"), "cue", "cost_usd")
    assert (effect.difference, effect.ci_low, effect.ties, effect.share) == (0, None, 14, False)
    assert effect.ratio.ci_low is None
    assert "rules out a change on more than 23% of tasks" in effect.sentence


def test_the_detectable_effect_is_that_of_a_t_test_with_80_percent_power(study, random):
    differences = random.normal(0, 3, 40)
    (effect,) = compare(study("cue", {"none": [0] * 40, "tool": differences}), "cue", "score")
    power = TTestPower().power(effect.detectable / differences.std(ddof=1), nobs=40, alpha=0.05)
    assert power == approx(0.8, abs=0.005)


@pytest.mark.parametrize("levels", [1, 3])
def test_an_interval_leaves_out_zero_exactly_when_a_difference_is_found(study, levels):
    for wins, losses in itertools.product(range(16), range(6)):
        before, after = [0] * wins + [1] * losses + [0] * 10, [1] * wins + [0] * losses + [0] * 10
        arms = {"none": before, "tool": after, "system": before, "server": before}
        effect = compare(study("cue", dict(list(arms.items())[: levels + 1])), "cue", "score")[0]
        assert (effect.ci_low > 0 or effect.ci_high < 0) == (effect.verdict is not Verdict.NOT_FOUND)
        assert effect.ci_low <= effect.difference <= effect.ci_high


def test_a_null_result_says_what_its_interval_rules_out(study):
    (effect,) = compare(study("cue", {"none": [0] * 14, "tool": [1] * 5 + [0] * 9}), "cue", "score")
    assert (effect.p_value, effect.verdict) == (0.0625, Verdict.NOT_FOUND)
    rise, fall = 100 * effect.ci_high, -100 * effect.ci_low
    assert (
        f"rules out a rise of more than {rise:.1f} points and a fall of more than {fall:.1f}"
        in effect.sentence
    )


def test_tasks_of_one_cluster_count_once(study):
    arms = {"none": [0] * 12, "tool": [2, 3, 4] * 4}
    (effect,) = compare(study("cue", arms, clusters=[0, 1, 2] * 4), "cue", "score")
    assert (effect.tasks, effect.clusters, effect.wins, effect.p_value) == (12, 3, 3, 0.25)
    assert "12 tasks in 3 clusters" in effect.sentence


def test_tokens_are_also_a_ratio(study):
    before = np.arange(1, 17) * 1000
    (effect,) = compare(
        study("cue", {"none": before, "tool": before * np.tile([1, 4], 8)}, "tokens"), "cue", "tokens"
    )
    assert (effect.ratio.value, effect.ratio.geometric) == (approx(2), True)
    assert effect.ratio.ci_low * effect.ratio.ci_high == approx(4)


def test_with_zeros_the_ratio_is_of_the_means(study):
    arms = {"none": [0, 10, 20, 30], "tool": [40, 0, 30, 50], "system": [0] * 4}
    some, none = compare(study("cue", arms, "cached_tokens"), "cue", "cached_tokens")
    assert (some.ratio.value, some.ratio.geometric, some.ratio.p_value) == (2, False, some.p_value)
    assert some.ratio.ci_low < 2 < some.ratio.ci_high
    assert (none.ratio, none.difference) == (None, -15)


def test_a_ratio_that_one_outlier_hides_in_the_mean_is_still_told(study):
    arms = {"none": [100] * 19 + [5000], "tool": [*range(190, 209), 3000]}
    (effect,) = compare(study("cue", arms, "tokens"), "cue", "tokens")
    assert effect.verdict is Verdict.NOT_FOUND
    assert "the log scale does show one: the ratio on a typical task is 1.87" in effect.sentence


def test_the_tasks_that_moved_most_come_first(study):
    (effect,) = compare(study("cue", {"none": [5, 5, 5, 5], "tool": [6, 5, 1, 7]}), "cue", "score")
    assert [(m.task, m.baseline, m.level, m.difference) for m in effect.moved] == [
        ("t002", 5, 1, -4),
        ("t003", 5, 7, 2),
        ("t000", 5, 6, 1),
    ]


def test_where_and_by_pick_kinds(study):
    results = study("cue", {"none": [0] * 4, "tool": [2, 4, 10, 20]}, kinds=["a", "a", "b", "b"])
    assert [(e.group, e.difference) for e in compare(results, "cue", "score", by="kind")] == [
        ("a", 3),
        ("b", 15),
    ]
    assert compare(results, "cue", "score", where={"kind": "b"})[0].difference == 15


def test_a_drawn_p_value_depends_on_neither_row_order_nor_company(study, random):
    results = study("cue", dict(zip(["none", "tool", "system"], random.normal(size=(3, 300)), strict=True)))
    order = random.permutation(900)
    shuffled = replace(results, episodes=results.episodes.iloc[order], metrics=results.metrics.iloc[order])
    (alone,) = compare(shuffled, "cue", "score", where={"cue": ["none", "system"]})
    assert alone.p_value == effects(results).main[1].p_value


def test_levels_are_ranked_by_what_their_removal_cost(study):
    arms = {"none": [5, 6], "get_card": [5, 5], "search": [1, 2], "roll": [6, 7], "broken": [NAN, NAN]}
    assert [e.level for e in rank_levels(study("drop", arms), "drop", "score")] == [
        "search",
        "get_card",
        "roll",
        "broken",
    ]
    assert rank_levels(study("drop", arms, "tokens"), "drop", "tokens")[0].level == "roll"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"factor": "cu"}, "unknown factor 'cu'; choose from: cue"),
        ({"metric": "p"}, "unknown metric 'p'; choose from: score"),
        ({"baseline": "off"}, "unknown level of cue 'off'; choose from: none, tool"),
        ({"where": {"model": "a"}}, "unknown factor 'model'; choose from: cue, kind"),
        ({"where": {"kind": "x"}}, "unknown kind 'x'; choose from: any"),
        ({"where": {"cue": "tool"}}, "cue needs two levels to compare, and has only: tool"),
        ({"by": "cue"}, "cannot both compare and split by cue"),
    ],
)
def test_a_mistake_names_the_choices(study, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(study("cue", {"none": [1], "tool": [2]}), **{"factor": "cue", "metric": "score"} | arguments)


def test_a_sentence_has_dollars_and_quotes_a_wordy_level(study):
    arms = {"none": [0.01] * 8, "Search  first,\nplease.": [0.025] * 8}
    (effect,) = compare(study("cue.text", arms, "cost_usd"), "cue.text", "cost_usd")
    assert effect.sentence.startswith(
        "Changing cue.text from none to “Search first, please.” raised cost_usd by $0.015, from $0.01 to $0.025"
    )
