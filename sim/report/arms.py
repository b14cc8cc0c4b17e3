"""The table of arms."""

from typing import Any

from cuelab.sim.analysis import Results, format_value, summarise_arms
from cuelab.sim.records.database import Database
from cuelab.sim.records.frames import load_results
from cuelab.sim.report import facts, terminal

_DETAIL = (
    *("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens"),
    "model_calls",
)


def arm_rows(results: Results) -> list[dict[str, Any]]:
    """A row for each arm over all tasks, then one for each arm and kind of task if there are several."""
    episodes, rows = results.episodes, {}
    by_kind = episodes["task_kind"].nunique() > 1
    for kind, part in [(None, episodes), *(episodes.groupby("task_kind") if by_kind else ())]:
        counts = part.value_counts(["arm", "status"]).to_dict()
        for arm in results.levels.index:
            done, failed, running = (counts.get((arm, status), 0) for status in ("done", "failed", "running"))
            if done or failed or running:
                rows[kind, arm] = {"arm": arm, "task_kind": kind, "done": done, "failed": failed}
    for summary in summarise_arms(results, by_kind=by_kind) if len(results.metrics.columns) else ():
        row = rows[summary.kind, summary.arm]
        row[summary.metric] = summary.mean
        row.setdefault("intervals", {})[summary.metric] = [summary.ci_low, summary.ci_high]
        row.setdefault("shares", []).extend([summary.metric] * summary.share)
    return list(rows.values())


def print_arms(db: Database, study: str, by_kind: bool, grader: str | None = None) -> None:
    results = load_results(db, study, grader)
    rows = arm_rows(results)
    terminal.say(
        f"Study {study}. Arms: {len(results.levels)}. Tasks: {results.episodes['task'].nunique():,}."
    )
    terminal.say(*facts.provenance(db, study), "")
    for kind in dict.fromkeys(row["task_kind"] for row in rows if by_kind or row["task_kind"] is None):
        part = [row for row in rows if row["task_kind"] == kind]
        metrics = [
            m
            for m in results.metrics.columns
            if m not in _DETAIL and any(row.get(m) is not None for row in part)
        ]
        cells = (
            [row["arm"], row["done"], row["failed"], *(_figure(row, str(metric)) for metric in metrics)]
            for row in part
        )
        terminal.table(
            ["arm" if kind is None else f"arm, on {kind}", "done", "failed", *map(str, metrics)], cells
        )
    terminal.say("Figures are means for an episode.", *facts.spend(db, study), *facts.caveats(db, study))


def _figure(row: dict[str, Any], metric: str) -> str | None:
    return None if row.get(metric) is None else format_value(row[metric], metric in row["shares"])
