"""Chooses, from all of a study's effects, the few that are worth saying in words."""

from collections.abc import Sequence

from cuelab.sim.analysis import Effect, Interaction, Verdict
from cuelab.sim.analysis.comparisons import most_harmful_first
from cuelab.sim.analysis.sentences import counted
from cuelab.sim.metrics import SPEND
from cuelab.sim.report.metrics import Metrics

REMOVAL = "toolset.without"
_EACH = 3


def is_found(effect: Effect) -> bool:
    return effect.verdict in (Verdict.HIGHER, Verdict.LOWER)


def mark(effect: Effect) -> str:
    """What stands beside a p-value in a table."""
    return " *" if is_found(effect) else " !" if effect.verdict is Verdict.UNRELIABLE else "  "


def factors_of(effect: Effect) -> str:
    return f"{effect.factor} × {effect.other_factor}" if isinstance(effect, Interaction) else effect.factor


def findings(effects: Sequence[Effect], metrics: Metrics, harms: Sequence[Effect] = ()) -> list[Effect]:
    """For each factor: what it did to quality, found or not, to any kind of task that it harmed, and to the use of
    tools. What the factors cost comes last, since a longer prompt always takes more tokens."""
    chosen: list[Effect] = []
    spending: list[Effect] = []
    effects = [effect for effect in effects if not effect.tautology]
    for factors in dict.fromkeys(map(factors_of, effects)):
        own = [effect for effect in effects if factors_of(effect) == factors]
        on = {metric: [effect for effect in own if effect.metric == metric] for metric in metrics.shown}
        if isinstance(own[0], Interaction):
            chosen += [e for metric in metrics.outcomes for e in _largest(on[metric], 1)]
            continue
        main = next(filter(on.get, metrics.shown))
        said = _largest(on[main], _EACH)
        if len(said) < _EACH:
            said += _unsure(on[main])
        said += [harm for harm in harms if harm.factor == factors][:_EACH]
        # "No difference found" would mislead alone, if another measure of quality does show one.
        quiet = {effect.level for effect in said if not is_found(effect)}
        others = ([e for e in on[metric] if e.level in quiet] for metric in metrics.quality if metric != main)
        said += [effect for some in others for effect in _largest(some, 1)][:1]
        watched = (name for name, metric in metrics.declared.items() if metric.watched)
        said += [e for metric in watched for e in _largest(on.get(metric, []), 1) if e not in said]
        for metric in ("used_tools", "tried_tools"):
            # Whether the agent calls its tools is the very question that a cue asks.
            use = on.get(metric, []) if metric != main else []
            said += _largest(use, 1) + (_unsure(use) if factors.startswith("cue") else [])
        spend = "cost_usd" if factors.startswith("model") and "cost_usd" in on else "tokens"
        (spending if main in SPEND else chosen).extend(said)
        spending += _largest(on.get(spend, []), 1) if spend != main else []
    return chosen + spending


def conclusion(effects: Sequence[Effect]) -> Effect:
    """The largest difference found on the first metric that has one. Else the nearest to a finding.

    Spend and tautologies conclude nothing, unless nothing else was asked.
    """
    effects = [e for e in effects if not e.tautology and e.metric not in SPEND] or effects
    main = [effect for effect in effects if not isinstance(effect, Interaction)]
    for some in (main, effects):
        for metric in dict.fromkeys(effect.metric for effect in some):
            if found := _largest([effect for effect in some if effect.metric == metric], 1):
                return found[0]
    return _unsure([effect for effect in main or effects if effect.metric == effects[0].metric] or effects)[0]


def tally(effects: Sequence[Effect]) -> str:
    found = sum(map(is_found, effects))
    unreliable = sum(effect.verdict is Verdict.UNRELIABLE for effect in effects)
    return (
        f"{found:,} of {counted(len(effects), 'comparison')} found a difference, after Holm's correction"
        " within each metric." + (f" Unreliable: {unreliable:,}." if unreliable else "")
    )


def removals(effects: Sequence[Effect], metrics: Metrics) -> dict[str, list[Effect]]:
    """By metric, what leaving out each tool or sentence did, the most harmful first."""
    rankings = {}
    for metric in metrics.outcomes:
        own = [e for e in effects if (factors_of(e), e.metric, e.baseline) == (REMOVAL, metric, "none")]
        if own:
            rankings[metric] = most_harmful_first(own)
    return rankings


def _largest(effects: Sequence[Effect], count: int) -> list[Effect]:
    return sorted(filter(is_found, effects), key=lambda effect: -abs(effect.difference or 0))[:count]


def _unsure(effects: Sequence[Effect]) -> list[Effect]:
    """Of those that found nothing, an unreliable one and then the nearest to a finding."""
    silent = sorted(
        (e for e in effects if not is_found(e)), key=lambda e: (not e.tasks, -abs(e.difference or 0))
    )
    unreliable = [effect for effect in silent if effect.verdict is Verdict.UNRELIABLE]
    return unreliable[:1] + [effect for effect in silent if effect not in unreliable][:1]
