"""Whether a level is no worse than its baseline by more than a margin."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cuelab.sim.analysis.comparisons import ask
from cuelab.sim.analysis.contrast import Contrast
from cuelab.sim.analysis.doubts import least_kind_mean
from cuelab.sim.analysis.effect import Effect, Verdict
from cuelab.sim.analysis.grid import Grid, Where
from cuelab.sim.analysis.inference import Question, answer_families
from cuelab.sim.analysis.interval import ALPHA, estimate
from cuelab.sim.analysis.metrics import format_difference
from cuelab.sim.analysis.power import fewest_clusters
from cuelab.sim.analysis.results import Results
from cuelab.sim.analysis.sentences import counted
from cuelab.toolsets.common.errors import InputError

MOST_TASKS = 100_000


class Decision(StrEnum):
    PASS = "pass"
    REGRESSION = "regression"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Margin:
    amount: float
    per_cent: bool = False
    """Then it is in points for a share, and for any other metric in hundredths of the baseline's mean."""

    def on(self, effect: Effect) -> float:
        if self.per_cent:
            return self.amount / 100 * (1 if effect.share else abs(effect.baseline_mean or 0))
        if effect.share and self.amount >= 1:
            raise InputError(
                f"--margin: {effect.metric} runs from 0 to 1, so give 5 points as 0.05 or as 5%."
            )
        return self.amount


@dataclass(frozen=True)
class Gated:
    effect: Effect
    margin: float
    decision: Decision
    more_tasks: int | None
    """About how many would settle it, if they came out like those so far."""
    sentence: str


def margins_of(metrics: Sequence[str], written: Sequence[str]) -> dict[str, Margin]:
    if len(written) not in (1, len(metrics)):
        raise InputError("--margin: give one for all metrics, or one for each --metric, in their order.")
    if odd := [text for text in written if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d)?%?", text)]:
        raise InputError(f"--margin: write a number from 0 up, such as 0.05 or 5%, not {odd[0]}.")
    margins = [Margin(float(text.removesuffix("%")), text.endswith("%")) for text in written]
    return dict(zip(metrics, margins * (len(metrics) // len(margins)), strict=True))


def gate(
    results: Results,
    factor: str,
    margins: Mapping[str, Margin],
    baseline: str | None = None,
    level: str | None = None,
    where: Where | None = None,
) -> list[Gated]:
    """Each level on each metric. All must pass, so only a regression needs the correction for several tests."""
    grid = Grid(results)
    wanted = level and grid.design.level(factor, level)
    if not (
        questions := [q for q in ask(grid, factor, baseline, where, None) if wanted in (None, q.change.level)]
    ):
        raise InputError(
            f"--level: {level} is the baseline, or no arm differs from the baseline in {factor} alone."
        )
    asked = [(question, metric) for metric in margins for question in questions]
    effects = answer_families(grid, [asked])
    return [
        _gated(grid, q, effect, margins[metric].on(effect))
        for (q, metric), effect in zip(asked, effects, strict=True)
    ]


def overall(found: list[Gated]) -> Decision:
    decisions = {each.decision for each in found}
    return next(
        each for each in (Decision.REGRESSION, Decision.UNDECIDED, Decision.PASS) if each in decisions
    )


def _gated(grid: Grid, question: Question, effect: Effect, margin: float) -> Gated:
    sign = -1 if effect.lower_is_better else 1
    subject = f"{effect.metric} under {effect.factor}={effect.level}"
    if effect.difference is None:
        return Gated(
            effect,
            margin,
            Decision.UNDECIDED,
            None,
            f"Cannot tell: no task has {subject} and under {effect.baseline}.",
        )

    def size(value: float, signed: bool = True) -> str:
        return format_difference(value, effect.share, signed, True, effect.metric)

    gain, worst = sign * effect.difference, _worst(effect, sign)
    ends = (
        ""
        if effect.ci_low is None or effect.ci_high is None
        else f"95% interval {size(effect.ci_low)} to {size(effect.ci_high)}, "
    )
    seen = f"{size(effect.difference)} against {effect.baseline} ({ends}{counted(effect.tasks, 'task')})"
    within = worst is not None and worst > -margin
    if effect.verdict is (Verdict.HIGHER if sign < 0 else Verdict.LOWER) and gain < -margin:
        return Gated(
            effect,
            margin,
            Decision.REGRESSION,
            None,
            f"Regression: {subject} is {seen}, past the margin of {size(margin, False)}.",
        )
    unkind = sign * least_kind_mean(grid, effect, question.groups, question.selection.tasks, -sign)
    if effect.verdict is Verdict.UNRELIABLE or (within and unkind < -margin):
        return Gated(
            effect,
            margin,
            Decision.UNDECIDED,
            None,
            f"Cannot tell: {subject} is {seen}, and the episodes in doubt could overturn that.",
        )
    if within:
        return Gated(
            effect,
            margin,
            Decision.PASS,
            None,
            f"Pass: {subject} is {seen}, so it is not worse by more than {size(margin, False)}.",
        )
    more = _more_tasks(grid, question, effect, sign, margin)
    remedy = (
        f"About {counted(more, 'more task')} would settle it"
        if more
        else f"Not even {MOST_TASKS:,} tasks would settle it"
    )
    return Gated(
        effect,
        margin,
        Decision.UNDECIDED,
        more,
        f"Cannot tell: {subject} is {seen}, and the margin is {size(margin, False)}. {remedy}.",
    )


def _worst(effect: Effect, sign: int) -> float | None:
    """The end of the interval on the side of harm. A number that moves alike on every task has no interval."""
    if effect.clusters < fewest_clusters(ALPHA):
        return None
    end = effect.ci_low if sign > 0 else effect.ci_high
    return sign * (effect.difference or 0) if end is None else sign * end


def _more_tasks(grid: Grid, question: Question, effect: Effect, sign: int, margin: float) -> int | None:
    """Draws the same interval on the tasks so far, taken several times over."""
    contrast = Contrast.of(grid.cells(effect.metric), question.groups, question.selection.tasks)
    gains = sign * contrast.differences
    cluster = np.unique(grid.cluster[contrast.tasks], return_inverse=True)[1]
    mean, tasks = float(gains.mean()), len(gains)

    def settles(count: int) -> bool:
        copies = np.arange(count) // tasks * (cluster.max() + 1)
        found = estimate(
            np.resize(gains, count), np.resize(cluster, count) + copies, (-1, 1) if effect.share else None
        )
        # A part of a copy has another mean, so only the interval's width is taken from it.
        low, high = (
            mean + (found.mean if end is None else end) - found.mean for end in (found.low, found.high)
        )
        return len(found.sums) > fewest_clusters(ALPHA) and (low > -margin or (high < 0 and mean < -margin))

    count = tasks
    while (count := max(count + 1, round(count * 1.1))) <= MOST_TASKS:
        if settles(count):
            return count - tasks
    return None
