"""Each engine's figures on each set of queries, paired with those of the first engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from cuelab.sim.analysis import Effect, Results, compare
from cuelab.sim.engines.measure import Measured
from cuelab.sim.engines.query import Query

_METRICS = ["ndcg_at_10", "recall_at_100"]


@dataclass(frozen=True)
class EngineGap:
    """This engine minus the baseline, in points, with a 95% interval."""

    baseline: str
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None


@dataclass(frozen=True)
class EngineRow:
    corpus: str
    engine: str
    query_set: str | None
    """None for all the queries together."""
    queries: int
    clusters: int
    ndcg_at_10: float
    recall_at_100: float
    ms: float | None
    cpu_ms: float | None
    differences: dict[str, EngineGap]
    """By metric. Empty for the baseline."""


def summarise(
    corpus: str, queries: Sequence[Query], engines: Mapping[str, Sequence[Measured]]
) -> list[EngineRow]:
    results = _results(queries, engines)
    sets: list[str | None] = list(dict.fromkeys(query.query_set for query in queries))
    effects = {
        (effect.level, effect.group, metric): _difference(effect)
        for metric in (_METRICS if len(engines) > 1 else ())
        for by in ("kind", None)
        for effect in compare(results, "engine", metric, next(iter(engines)), by=by)
    }
    rows = []
    for name in [*sets, None] if len(sets) > 1 else sets:
        members = [number for number, query in enumerate(queries) if name in (None, query.query_set)]
        clusters = len({queries[number].cluster for number in members})
        for engine, measured in engines.items():
            frame = pd.DataFrame([measured[number] for number in members], dtype=float)
            ndcg, recall = (100 * float(frame[metric].mean()) for metric in _METRICS)
            ms, cpu_ms = (_median(frame[column].dropna()) for column in ("ms", "cpu_ms"))
            paired = {m: effects[engine, name, m] for m in _METRICS if (engine, name, m) in effects}
            rows.append(
                EngineRow(corpus, engine, name, len(members), clusters, ndcg, recall, ms, cpu_ms, paired)
            )
    return rows


def _results(queries: Sequence[Query], engines: Mapping[str, Sequence[Measured]]) -> Results:
    """To the statistics, an engine is an arm and a query is a task."""
    episodes = pd.DataFrame(
        [
            (f"{engine}/{number}", engine, str(number), query.query_set, query.cluster, 0, "done", "")
            for engine in engines
            for number, query in enumerate(queries)
        ],
        columns=["id", "arm", "task", "task_kind", "cluster", "repeat", "status", "stop_reason"],
    )
    metrics = pd.DataFrame([each for measured in engines.values() for each in measured], dtype=float)
    return Results(episodes, pd.DataFrame({"engine": list(engines)}, index=list(engines)), metrics[_METRICS])


def _difference(effect: Effect) -> EngineGap:
    middle, low, high = (
        None if share is None else 100 * share for share in (effect.difference, effect.ci_low, effect.ci_high)
    )
    return EngineGap(effect.baseline, middle, low, high, effect.p_value, effect.p_adjusted)


def _median(values: "pd.Series[float]") -> float | None:
    return float(values.median()) if len(values) else None
