"""What a stopping rule is expected to save."""

import math

from cuelab.sim.analysis.sequential import expected_use
from cuelab.sim.arms.sweep import Sweep
from cuelab.sim.records.studies import existing_records
from cuelab.sim.runner.study import schedule_of

_DETECTABLE = 2.8
"""In standard errors, the difference that a study finds four times in five."""


def expected_saving(sweep: Sweep, path: str) -> list[str]:
    """It also takes out of the sweep what the study's looks have saved already."""
    if not (schedule := schedule_of(sweep)):
        return []
    with existing_records(path) as db:
        if db:
            schedule.resume(db)
    if (rule := schedule.rule).taken:
        return [f"The stopping rule has taken {rule.taken} looks, and saved {schedule.saved:,} episodes."]
    if schedule.metric.unit == "share":
        error = math.sqrt(0.5 / rule.sizes[-1])
        cases = {"none": 0, "20 points": 0.2 / error, "50 points": 0.5 / error}
        margin = (rule.margin or 0) / error
        basis = "two arms whose episodes are right or wrong by about even chance"
    else:
        cases = {"none": 0, "what the whole plan can just find": _DETECTABLE, "twice that": 2 * _DETECTABLE}
        margin, basis = 0, "two arms and no margin"
    savings = (
        f"{1 - expected_use(rule.shares, size, margin):.0%} if it is {name}" for name, size in cases.items()
    )
    return [
        f"What the stopping rule saves depends on the difference: about {', '.join(savings)}. That is for {basis}."
    ]
