"""Which of a study's metrics a report leads with, and how their figures are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from cuelab.sim.analysis import Effect, Results, format_difference, format_p, format_value
from cuelab.sim.analysis.metrics import FAULT_PREFIXES, format_ratio
from cuelab.sim.records.frames import USAGE_METRICS

MISSING = "-"
MEANINGS = {
    "p_at_10": "the share of the first ten picks that are on the answer list",
    "graded_p_at_10": "the share of the first ten picks that are listed or graded relevant",
    "found": "a wanted item is among the picks",
    "correct": "the answer, or its first pick, is right",
    "ndcg_at_10": "how well the first ten picks are ranked",
    "deck_fit": "how well the picks fit the deck, as a share of the top grade",
    "deck_fit_abiding": "deck fit of the picks that break no rule",
    "game_score": "the judge's score for a game, from 0 to 100",
    "rule_breaks": "picks that break a deck rule",
    "zone_faults": "what the zone checks found in a game",
    "pick_count": "picks made",
    "median_rank": "the picks' median EDHREC rank; a low one is popular",
    "turns_attempted": "turns that the player was asked to play",
    "used_tools": "the share of episodes with a tool call",
    "tried_tools": "the share of episodes with a call that ran, was refused or was left in the text",
    "empty_calls": "the share of tool calls that found nothing",
    "tokens": "input and output tokens of an episode",
    "cost_usd": "the cost of an episode",
    "latency_ms": "milliseconds that an episode's calls took",
    "tool_calls": "tool calls of an episode",
}
_BEHAVIOUR = ("pick_count", "median_rank", "turns_attempted", "used_tools", "tried_tools", "empty_calls")
_USAGE = ("tokens", "cost_usd", "latency_ms", "tool_calls")


@dataclass(frozen=True)
class Metrics:
    quality: tuple[str, ...]
    """How well the task was done. The first is the one that the study is judged by."""
    behaviour: tuple[str, ...]
    usage: tuple[str, ...]
    """Without the split of tokens, and without a cost that is zero throughout."""
    faults: tuple[str, ...]
    """The kinds of rule break and zone fault that occurred. They only itemise their totals."""

    @classmethod
    def of(cls, results: Results) -> "Metrics":
        names = [str(name) for name in results.metrics.columns]
        faults = [name for name in names if name.startswith(FAULT_PREFIXES)]
        priced = "cost_usd" in names and results.metrics["cost_usd"].any()
        # It says something only where it differs.
        if {"used_tools", "tried_tools"} <= {*names}:
            tried = results.metrics["tried_tools"]
            names = (
                names
                if (tried > results.metrics["used_tools"]).any()
                else [n for n in names if n != "tried_tools"]
            )
        return cls(
            tuple(name for name in names if name not in (*_BEHAVIOUR, *USAGE_METRICS, *faults)),
            tuple(name for name in _BEHAVIOUR if name in names),
            tuple(name for name in _USAGE if name in names and (priced or name != "cost_usd")),
            tuple(name for name in faults if results.metrics[name].any()),
        )

    @property
    def shown(self) -> tuple[str, ...]:
        return self.quality + self.behaviour + self.usage

    @property
    def outcomes(self) -> tuple[str, ...]:
        """Did it help, and did the agent use it?"""
        return self.quality[:1] + tuple(name for name in self.behaviour if name == "used_tools")

    @property
    def leading(self) -> tuple[str, ...]:
        return self.outcomes + tuple(name for name in self.usage if name == "tokens")


def figure(value: float | None, metric: str = "", share: bool = False) -> str:
    return MISSING if value is None else format_value(value, share, metric)


def figures(values: Sequence[float | None], metric: str = "", share: bool = False) -> list[str]:
    """A column, in which all have the same number of decimals."""
    if share:
        return [figure(value, share=True) for value in values]
    sizes = [abs(value) for value in values if value]
    decimals = max(0, 2 - math.floor(math.log10(median(sizes)))) if sizes else 0
    fewest = 2 if metric == "cost_usd" else 0
    decimals = max(2 if decimals == 3 and not fewest else decimals, fewest)
    while decimals > fewest and all(round(size, decimals) == round(size, decimals - 1) for size in sizes):
        decimals -= 1
    unit = "$" * (metric == "cost_usd")
    return [MISSING if value is None else f"{unit}{value:,.{decimals}f}" for value in values]


def change(value: float | None, effect: Effect, signed: bool = True) -> str:
    """A difference on an effect's metric. That of a share is in points."""
    return MISSING if value is None else format_difference(value, effect.share, signed, False, effect.metric)


def interval(effect: Effect) -> str:
    if effect.ci_low is None or effect.ci_high is None:
        return MISSING
    return f"{change(effect.ci_low, effect)} to {change(effect.ci_high, effect)}"


def ratio(effect: Effect) -> str:
    if (found := effect.ratio) is None:
        return MISSING
    value, low, high = (
        None if each is None else format_ratio(each) for each in (found.value, found.ci_low, found.ci_high)
    )
    return f"×{value} ({low} to {high})" if low and high else f"×{value}"


def p_value(p: float | None) -> str:
    return MISSING if p is None else format_p(p).replace("p = ", "").replace("p < ", "<")
