"""The table of arms."""

from typing import Any

from cuelab.sim.analysis import Results, summarise_arms
from cuelab.sim.records.database import Database
from cuelab.sim.report import facts
from cuelab.sim.report.doubts import print_doubts, study_doubts
from cuelab.sim.report.explanation import first_cause
from cuelab.sim.report.metrics import Metrics, figures
from cuelab.sim.scoring.results import load_results
from cuelab.toolsets.common import terminal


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
        row.setdefault("shares", []).extend([summary.metric] if summary.share else [])
    return list(rows.values())


def print_arms(db: Database, study: str) -> Results:
    results = load_results(db, study)
    print_heading(db, study, results, None)
    print_doubts(study_doubts(results))
    print_arm_tables(results, by_kind=False)
    terminal.say(*first_cause(db, results))
    print_notes(db, study)
    return results


def print_heading(db: Database, study: str, results: Results, grader: str | None) -> None:
    tasks = results.episodes["task"].nunique()
    models = facts.models(db, study) or "not named"
    terminal.say(f"Study {study}. Arms: {len(results.levels)}. Tasks: {tasks:,}. Models: {models}.")
    terminal.say(*facts.provenance(db, study), *facts.graders_in_use(db, study, grader), "")


def print_notes(db: Database, study: str) -> None:
    terminal.say("Figures are means for an episode.", *facts.spend(db, study), *facts.caveats(db, study))


def print_arm_tables(results: Results, by_kind: bool) -> None:
    rows, metrics = arm_rows(results), Metrics.of(results)
    for kind in dict.fromkeys(row["task_kind"] for row in rows if by_kind or row["task_kind"] is None):
        part = [row for row in rows if row["task_kind"] == kind]
        columns = {name: [f"{row[name]:,}" for row in part] for name in ("done", "failed")}
        for metric in (
            metrics.shown + metrics.faults if kind is None else (*metrics.quality, *metrics.leading)
        ):
            if any(row.get(metric) is not None for row in part):
                share = any(metric in row.get("shares", ()) for row in part)
                columns[metric] = figures([row.get(metric) for row in part], metric, share)
        title = "arm" if kind is None else f"arm, on {kind}"
        terminal.fitted_tables(title, [row["arm"] for row in part], columns)
