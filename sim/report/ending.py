"""What a run prints when it ends."""

import shlex
from contextlib import suppress

from cuelab.sim.analysis.results import Results
from cuelab.sim.config.schema import Config
from cuelab.sim.records.choices import Stopping, stopping_of
from cuelab.sim.records.database import Database
from cuelab.sim.records.opening import RecordsError
from cuelab.sim.report.arms import print_arms
from cuelab.sim.report.metrics import Metrics
from cuelab.sim.runner.study import Summary
from cuelab.toolsets.common import terminal


def print_ending(summary: Summary) -> None:
    # If the records cannot be read, the reason follows as the reason for stopping.
    following = []
    with suppress(RecordsError), Database(summary.db) as db:
        if summary.done or summary.reused:
            results = print_arms(db, summary.study)
            following = _next_command(summary, results, stopping_of(db, summary.study))
    print_counts(summary)
    if following and summary.finished:
        terminal.say(f"Next: {shlex.join(['cuelab', *following])}")


def _next_command(summary: Summary, results: Results, rule: Stopping | None) -> list[str]:
    study = [summary.study, *(["--db", summary.db] if summary.db != Config.db else [])]
    factors, outcomes = list(results.levels.columns), Metrics.of(results).outcomes
    if rule:
        return ["compare", *study, "--factor", rule.factor, "--metric", rule.metric]
    if len(factors) == 1 and outcomes:
        return ["compare", *study, "--factor", factors[0], "--metric", outcomes[0]]
    return ["report", *study, "--html", "report.html"] if factors else ["explain", *study]


def print_counts(summary: Summary) -> None:
    left = summary.episodes - summary.done - summary.reused - summary.failed
    counts = f"Ran {summary.done:,} episodes and reused {summary.reused:,}"
    counts += f"; {summary.failed:,} failed" if summary.failed else ""
    counts += f"; {left:,} are left" if left else ""
    counts += f"; the stopping rule saved {summary.saved:,}" if summary.saved else ""
    terminal.say(f"{counts}. The records are in {summary.db}.")
    print_unfinished(summary)


def print_unfinished(summary: Summary) -> None:
    if summary.last_error and summary.last_error not in (summary.stopped or ""):
        terminal.warn(f"The last failure: {summary.last_error}")
    if not summary.finished:
        stopped = f"The run stopped. {summary.stopped} " if summary.stopped else ""
        terminal.warn(f"{stopped}Run the same command again to resume; no recorded call is paid for twice.")
