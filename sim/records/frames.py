"""A study's records as DataFrames."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cuelab.agents.usage import TOKEN_COLUMNS
from cuelab.sim.analysis.results import Results
from cuelab.sim.records.database import Database
from cuelab.sim.records.factors import level_text
from cuelab.sim.records.studies import arms_of
from cuelab.toolsets.errors import InputError

USAGE_METRICS = ("tokens", *TOKEN_COLUMNS, "cost_usd", "latency_ms", "model_calls", "tool_calls")
VIEW_QUERIES = {
    "episodes": "SELECT * FROM episodes WHERE study = ? ORDER BY arm, task, repeat, id",
    "calls": "SELECT * FROM calls WHERE study = ? ORDER BY episode, seq",
    "scores": "SELECT * FROM scores WHERE episode IN (SELECT id FROM episode WHERE study = ?)",
}
_LEADING = (
    "p_at_10",
    "found",
    "correct",
    "deck_fit",
    "game_score",
    "rule_breaks",
    "used_tools",
    "empty_calls",
)


class Records(NamedTuple):
    episodes: pd.DataFrame
    calls: pd.DataFrame
    scores: pd.DataFrame


def load_study(study: str | None = None, db: str | Path = "results.db") -> Records:
    """The three views, for this study or else the latest. A count that was not reported is NA, not 0."""
    with Database(db) as database, database.snapshot():
        name = database.study(study)
        frames = [
            pd.read_sql_query(query, database.connection, params=(name,)) for query in VIEW_QUERIES.values()
        ]
    types = dict.fromkeys(TOKEN_COLUMNS, "Int64") | dict.fromkeys(("cost_usd", "latency_ms"), "float64")
    return Records(*(frame.astype({c: t for c, t in types.items() if c in frame}) for frame in frames))


def graders_of(db: Database, study: str) -> list[str]:
    """In the order in which they first graded."""
    query = "SELECT grader FROM grade WHERE study = ? GROUP BY grader ORDER BY min(rowid)"
    return [row[0] for row in db.execute(query, study)]


def metric_order(names: Collection[str]) -> list[str]:
    return [*(name for name in _LEADING if name in names), *sorted(set(names) - set(_LEADING))]


def load_results(db: Database, study: str, grader: str | None = None) -> Results:
    """What the statistics read. Graded metrics are this grader's, or else the first one's that has them."""
    graders = graders_of(db, study)
    if grader is not None and grader not in graders:
        raise InputError(
            f"--grader: {grader} has not graded {study}. Its graders: {', '.join(graders) or 'none'}."
        )
    usage = ", ".join(f"e.{column}" for column in USAGE_METRICS[1:])
    with db.snapshot():
        arms = arms_of(db, study)
        table = pd.read_sql_query(
            f"""SELECT e.rowid AS row, e.id, a.label AS arm, t.label AS task, t.kind AS task_kind,
                coalesce(t.cluster, t.label) AS cluster, e.repeat, e.status, e.stop_reason,
                e.input_tokens + e.output_tokens AS tokens, {usage}
            FROM episode e JOIN arm a ON a.id = e.arm JOIN task t ON t.id = e.task
            WHERE e.study = ? AND e.role = 'agent' AND NOT e.superseded""",
            db.connection,
            params=(study,),
            index_col="row",
        )
        scores = pd.read_sql_query(
            """SELECT e.rowid AS row, s.metric, s.grader, s.value FROM score s CROSS JOIN episode e
            WHERE e.id = s.episode AND e.study = ? AND s.retired_at = ''""",
            db.connection,
            params=(study,),
        )
    columns: dict[str, pd.Series[float]] = {}
    groups = dict(list(scores.groupby(["grader", "metric"])))
    for source in ["", *([grader] if grader else graders)]:
        for (by, metric), group in groups.items():
            if by == source:
                columns.setdefault(str(metric), group.set_index("row")["value"])
    order = metric_order(columns)
    metrics = pd.DataFrame({name: columns[name].reindex(table.index) for name in order}, index=table.index)
    metrics[list(USAGE_METRICS)] = table[list(USAGE_METRICS)]
    metrics = metrics.astype(float).where(table["status"] == "done", axis=0).dropna(axis=1, how="all")
    levels = {
        arm.label: {
            name: None if level is None else level_text(level)
            for name, level in json.loads(arm.factors).items()
        }
        for arm in arms
    }
    return Results(
        table.drop(columns=list(USAGE_METRICS)).reset_index(drop=True),
        pd.DataFrame(list(levels.values()), index=list(levels), dtype=object),
        metrics.reset_index(drop=True),
    )
