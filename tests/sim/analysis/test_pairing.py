from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from cuelab.sim.analysis import Verdict, compare, effects, summarise_arms, summarise_repeats
from cuelab.toolsets.common.errors import InputError

ENGINES = {("grep", None): [10, 10], ("search", "bm25"): [12, 12], ("search", "dense"): [16, 16]}


def test_a_failure_in_one_arm_drops_its_partner_too(study):
    arms = {
        ("none", "a"): [0, 0],
        ("tool", "a"): [1, 1],
        ("none", "b"): [90, np.nan],
        ("tool", "b"): [93, 93],
    }
    (effect,) = compare(study("cue model", arms), "cue", "score")
    assert (effect.tasks, effect.difference) == (2, (2 + 1) / 2)


def test_an_arm_without_a_factor_pairs_with_all_its_levels(study):
    (effect,) = compare(study("toolset engine", ENGINES), "toolset", "score")
    assert (effect.baseline_mean, effect.level_mean) == (10, 14)
    assert effect.arms == (("grep/None", "search/bm25"), ("grep/None", "search/dense"))


def test_an_arm_without_a_factor_is_no_part_of_its_comparison(study):
    results = study("toolset engine", ENGINES)
    (effect,) = compare(results, "engine", "score")
    assert (effect.difference, effect.arms) == (4, (("search/bm25", "search/dense"),))
    assert effects(results).interactions == ()


def test_where_and_by_keep_a_partner_without_the_factor(study):
    results = study("toolset engine", ENGINES)
    assert compare(results, "toolset", "score", where={"engine": "dense"})[0].difference == 6
    split = compare(results, "toolset", "score", by="engine")
    assert [(e.group, e.difference) for e in split] == [("bm25", 2), ("dense", 6)]


def test_a_cue_that_cannot_apply_does_not_leak_into_the_effect_of_the_toolset(study):
    arms = {("none", "none"): [0], ("none", "system"): [50], ("none", None): [0]}
    arms |= {("grep", "none"): [5], ("grep", "system"): [55], ("grep", "tool"): [5]}
    results = study("toolset cue", arms)
    assert compare(results, "toolset", "score")[0].difference == approx(5)
    assert [len(e.arms) for e in compare(results, "cue", "score")] == [2, 1]


def test_an_arm_left_over_takes_its_closest_partner(study):
    arms = {("none", None): [0], ("none", "system"): [50], ("grep", "system"): [55]}
    (effect,) = compare(study("toolset cue", arms), "toolset", "score")
    assert len(effect.arms) == 2


def test_factors_that_only_change_together_cannot_be_compared(study):
    results = study("cue model", {("none", "a"): [1], ("tool", "b"): [2]})
    with pytest.raises(InputError, match="no arm differs from the baseline in cue alone"):
        compare(results, "cue", "score")
    assert effects(results).main == ()


def test_tuning_that_helps_grep_more_is_an_interaction(study, random):
    means = {
        ("minimal", "search"): 90,
        ("tuned", "search"): 91,
        ("minimal", "grep"): 50,
        ("tuned", "grep"): 80,
    }
    values = {arm: random.normal(mean, 2, 20) for arm, mean in means.items()}
    found = effects(study("prompt toolset", values))
    assert [(e.factor, e.verdict) for e in found.main] == [
        ("prompt", Verdict.HIGHER),
        ("toolset", Verdict.LOWER),
    ]
    (crossed,) = found.interactions
    on_search, on_grep = (np.mean(values["tuned", t] - values["minimal", t]) for t in ("search", "grep"))
    assert (crossed.other_factor, crossed.other_baseline, crossed.other_level) == (
        "toolset",
        "search",
        "grep",
    )
    assert (crossed.baseline_mean, crossed.level_mean) == approx((on_search, on_grep))
    assert crossed.difference == approx(on_grep - on_search)
    assert crossed.p_adjusted == approx(3 * 2 / 2**20)
    assert crossed.sentence.startswith("Changing prompt from minimal to tuned moved score by +")


def test_effects_that_add_up_have_no_interaction(study, random):
    tasks = random.normal(size=10)
    arms = {(a, b, c): tasks + 3 * a + 5 * b + 7 * c for a in (0, 1) for b in (0, 1) for c in (0, 1)}
    found = effects(study("a b c", arms), baselines={"c": "1"})
    assert [e.difference for e in found.main] == approx([3, 5, -7])
    assert [(e.difference, e.p_value, len(e.arms)) for e in found.interactions] == [(0, 1, 2)] * 3


def test_a_study_with_nothing_finished_has_nothing_to_say(study):
    failed = study("cue", {"none": [np.nan], "tool": [np.nan]})
    for results in (failed, replace(failed, episodes=failed.episodes[:0], metrics=failed.metrics[:0])):
        assert (effects(results).main, summarise_arms(results), summarise_repeats(results)) == ((), [], [])
        assert compare(results, "cue", "score")[0].verdict is Verdict.TOO_FEW
