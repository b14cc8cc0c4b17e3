import math

import numpy as np
import pytest
from pytest import approx
from statsmodels.stats.power import TTestPower

from cuelab.sim.analysis import plan_power, sign_test
from cuelab.toolsets.common.errors import InputError


def test_a_smooth_metric_needs_the_tasks_of_a_t_test(study, random):
    before, after = random.lognormal(8, 1, (2, 30))
    results = study("cue", {"none": before, "tool": after}, "tokens")
    (plan,) = plan_power(results, "cue", "tokens", 1.5, ratio=True)
    size = math.log(1.5) / np.log(after / before).std(ddof=1)
    assert plan.more_tasks.tasks == math.ceil(TTestPower().solve_power(size, alpha=0.05, power=0.8))
    assert (plan.options, plan.more_repeats, plan.cheaper) == ((plan.more_tasks,), None, "tasks")
    assert plan.more_tasks.episodes == 2 * plan.more_tasks.tasks
    assert plan.sentence.endswith("a pilot with repeats would tell whether they help.")


def test_planned_power_is_simulated_power_near_the_ceiling(study, random):
    arms = {"none": [0] * 25 + [1] * 175, "tool": [1] * 197 + [0] * 3}
    (plan,) = plan_power(study("cue", arms), "cue", "score", 0.11)
    studies = random.multinomial(plan.more_tasks.tasks, [0.125, 0.015, 0.86], 4_000)
    found = np.mean([sign_test(wins, losses) <= 0.05 for wins, losses, _ in studies])
    assert plan.more_tasks.power == approx(found, abs=0.02)


def test_on_few_tasks_ties_are_planned_for(study, random):
    arms = {"none": random.random((300, 3)) < 0.33, "tool": random.random((300, 3)) < 0.83}
    (plan,) = plan_power(study("cue", arms), "cue", "score", 0.5)
    # A t test would need 7, on which the permutation test has 63% power.
    assert plan.more_tasks.tasks in (8, 9)
    assert (plan.cheaper, plan.more_repeats) == (None, plan.pilot)
    assert "already detect 50.0 points" in plan.sentence


def test_repeats_are_cheaper_when_tasks_cost_something_and_runs_are_noisy(study, random):
    results = study("cue", {"none": random.normal(0, 5, (30, 2)), "tool": random.normal(0, 5, (30, 2))})
    (plan,) = plan_power(results, "cue", "score", 1.5, task_cost=10)
    assert (plan.cheaper, plan.more_repeats.tasks) == ("repeats", 30)
    assert plan.more_repeats.power >= 0.8 > plan.pilot.power
    assert plan_power(results, "cue", "score", 1.5)[0].cheaper == "tasks"
    tasks = [size.tasks for size in plan.options]
    assert tasks == sorted(tasks, reverse=True)


def test_repeats_cannot_help_when_the_tasks_themselves_differ(study, random):
    arms = {"none": random.normal(0, 0.1, (20, 2)), "tool": random.normal(0, 5, (20, 1)) + np.array([0, 0.1])}
    (plan,) = plan_power(study("cue", arms), "cue", "score", 1)
    assert (plan.cheaper, plan.more_repeats) == ("tasks", None)
    assert "repeats alone will not get the pilot's 20 tasks there" in plan.sentence


def test_a_pilot_with_no_spread_gives_lower_limits(study):
    (plan,) = plan_power(study("cue", {"none": [1] * 10, "tool": [1] * 10}), "cue", "score", 0.1)
    assert (plan.all_alike, plan.more_tasks.tasks) == (True, 78)
    assert "a study with any noise needs more" in plan.sentence


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"effect": 10}, "give 10 points as 0.1"),
        ({"effect": 0}, "other than 0"),
        ({"effect": 0.1, "power": 80}, "such as 0.8"),
        ({"effect": 1.2, "ratio": True}, "only tokens, cost and latency"),
        ({"effect": 0.1}, "at least 2 independent tasks"),
    ],
)
def test_a_mistake_names_the_remedy(study, arguments, message):
    with pytest.raises(InputError, match=message):
        plan_power(study("cue", {"none": [0], "tool": [1]}), "cue", "score", **arguments)
