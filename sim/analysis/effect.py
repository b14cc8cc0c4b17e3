"""What a comparison returns. A figure that the tasks cannot give is None, never NaN."""

from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"
    NOT_FOUND = "not_found"
    TOO_FEW = "too_few"
    """No result on so few tasks could have passed the test."""
    UNRELIABLE = "unreliable"
    """The episodes in doubt could overturn what the test gave."""


@dataclass(frozen=True)
class Ratio:
    """The level over the baseline, with its interval from the log scale."""

    value: float
    ci_low: float | None
    ci_high: float | None
    p_value: float
    p_adjusted: float
    geometric: bool
    """True for the ratio on a typical task. With zeros there is none, and this is the ratio of the means."""


@dataclass(frozen=True)
class Move:
    """One task on the two sides of an effect."""

    task: str
    baseline: float
    level: float
    difference: float


@dataclass(frozen=True)
class Effect:
    factor: str
    metric: str
    baseline: str
    level: str
    tasks: int
    """The tasks that both sides finished."""
    difference: float | None
    """The level minus the baseline."""
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None
    """Holm's correction over all effects on this metric that the same call returned."""
    verdict: Verdict
    baseline_mean: float | None
    level_mean: float | None
    ratio: Ratio | None
    clusters: int
    wins: int
    """The clusters on which the level is higher, whether or not higher is better."""
    ties: int
    losses: int
    sign_p: float | None
    all_alike: bool
    """Every cluster showed the same difference."""
    detectable: float | None
    """The smallest difference that this study finds four times in five."""
    noise: float | None
    """Two identical arms would differ by less than this 19 times in 20. It takes repeats to know."""
    tasks_left_out: int
    failed: int
    """Failed episodes of these arms on these tasks, those left out included."""
    moved: tuple[Move, ...]
    """The tasks that moved most, either way."""
    arms: tuple[tuple[str, ...], ...]
    """The arms that stood against each other, baseline first."""
    share: bool
    lower_is_better: bool
    group: str | None
    """The kind or level that `by` split off."""
    sentence: str
    doubts: tuple[str, ...] = field(default=(), kw_only=True)
    tautology: bool = field(default=False, kw_only=True)
    """It compares the use of tools with an arm that has none."""


@dataclass(frozen=True)
class Interaction(Effect):
    """How the effect of `factor` changes from one level of `other_factor` to another.

    `baseline_mean` is that effect at `other_baseline` and `level_mean` is the effect at `other_level`, so
    `difference` is still the second minus the first. `arms` holds the pair of arms at each in turn.
    """

    other_factor: str
    other_baseline: str
    other_level: str


@dataclass(frozen=True)
class Effects:
    main: tuple[Effect, ...]
    interactions: tuple[Interaction, ...]
