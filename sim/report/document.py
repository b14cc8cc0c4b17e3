"""The report as a page: one file that needs no network and no script."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cuelab.sim.analysis import ArmSummary, Effect, Results, summarise_arms
from cuelab.sim.records.database import Database
from cuelab.sim.records.frames import load_results
from cuelab.sim.records.studies import arms_of
from cuelab.sim.report import calls, facts, strips
from cuelab.sim.report.findings import findings, removals, tally
from cuelab.sim.report.forest import Examples, Forest
from cuelab.sim.report.metrics import HIGHER_IS_BETTER, Metrics, figure
from cuelab.sim.report.overview import all_effects
from cuelab.sim.report.pages import render
from cuelab.sim.report.plots import Dot, Plot, curve_plots, scatter
from cuelab.sim.report.repeats import spreads
from cuelab.sim.report.scale import of_metric
from cuelab.sim.report.strips import ArmName
from cuelab.toolsets.cache import replacing
from cuelab.toolsets.errors import InputError

_ERRORS = 5


def write_report(db: Database, study: str, path: Path, grader: str | None) -> None:
    path = path.expanduser().resolve()
    if path.is_dir():
        raise InputError(f"--html: {path} is a folder, not a file.")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(15) == b"SQLite format 3":
                raise InputError(f"--html: {path} is a database, and would be overwritten.")
    page = render("report.html", **report_values(db, study, grader), viewer=None)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(page)
            return
        with replacing(path) as temporary:
            temporary.write_bytes(page)
    except OSError as error:
        raise InputError(f"--html: cannot write {path}: {error.strerror}.") from None


def report_values(db: Database, study: str, grader: str | None) -> dict[str, Any]:
    """All that the template shows."""
    with db.snapshot():
        results = load_results(db, study, grader)
        metrics, names = Metrics.of(results), strips.arm_names(arms_of(db, study))
        effects = all_effects(results, metrics)
        moved = {move.task for effect in effects for move in effect.moved}
        runs = db.execute("SELECT command FROM run WHERE study = ? ORDER BY started_at", study)
        return {
            "study": study,
            "names": names,
            "metrics": metrics,
            "tasks": results.episodes["task"].nunique(),
            "episodes": len(results.episodes),
            "provenance": facts.provenance(db, study),
            "notes": [*facts.caveats(db, study), *facts.spend(db, study)],
            "commands": list(dict.fromkeys(command for (command,) in runs)),
            "prompts": task_prompts(db, study, moved),
            "curves": curve_plots(results, metrics),
            "spreads": spreads(results, metrics) if metrics.shown else [],
            **_effect_values(results, metrics, effects),
            **_arm_values(results, metrics, names),
            **_call_values(db, study, results, names),
            **_ending_values(db, study, results),
        }


def task_prompts(db: Database, study: str, labels: set[str]) -> dict[str, str]:
    seen = dict(db.execute("SELECT label, seen FROM task WHERE study = ?", study))
    return {label: db.texts.get_json(seen[label])["prompt"] for label in labels}


def _effect_values(results: Results, metrics: Metrics, effects: Sequence[Effect]) -> dict[str, Any]:
    by_metric = {
        metric: [effect for effect in effects if effect.metric == metric] for metric in metrics.shown
    }
    return {
        "findings": findings(effects, metrics),
        "tally": tally(effects),
        "forests": [Forest.of(own) for own in by_metric.values() if own],
        "rankings": [Forest.of(ranking) for ranking in removals(effects, metrics).values()],
        "anchors": {effect: f"effect-{number}" for number, effect in enumerate(effects, 1)},
        "examples": Examples(results, effects),
    }


def _arm_values(results: Results, metrics: Metrics, names: Mapping[str, ArmName]) -> dict[str, Any]:
    by_kind = results.episodes["task_kind"].nunique() > 1
    summaries = summarise_arms(results, metrics.shown, by_kind=by_kind) if metrics.shown else []
    by_metric = {metric: [row for row in summaries if row.metric == metric] for metric in metrics.shown}
    means = {metric: {row.arm: row for row in rows if row.kind is None} for metric, rows in by_metric.items()}
    return {
        "means": means,
        "kinds": [strips.by_kind(by_metric[metric], names) for metric in metrics.quality],
        "tool_use": strips.by_cue(use, names) if (use := by_metric.get("used_tools")) else None,
        "tradeoffs": [
            plot
            for quality in metrics.quality[:1]
            for spend in ("tokens", "cost_usd")
            if spend in means and (plot := _tradeoff(means[spend], means[quality], names))
        ],
    }


def _tradeoff(
    spend: Mapping[str, ArmSummary], quality: Mapping[str, ArmSummary], names: Mapping[str, ArmName]
) -> Plot | None:
    dots = {}
    for arm, y in quality.items():
        if y.mean is not None and (x := spend.get(arm)) and x.mean is not None:
            title = f"{arm}: {figure(y.mean, y.metric, y.share)} for {figure(x.mean, x.metric)}"
            dots[arm] = Dot(x.mean, y.mean, y.ci_low, y.ci_high, title)
    if len(dots) < 2:
        return None
    x, y = next(iter(spend.values())), next(iter(quality.values()))
    across = of_metric([dot.x for dot in dots.values()], x.metric, False, allow_log=True)
    up = of_metric([end for dot in dots.values() for end in (dot.y, dot.high)], y.metric, y.share)
    return scatter(dots, names, x.metric, y.metric, across, up, front=y.metric in HIGHER_IS_BETTER)


def _call_values(db: Database, study: str, results: Results, names: Mapping[str, ArmName]) -> dict[str, Any]:
    recorded = calls.load_calls(db, study)
    positions = {arm.label: arm.position for arm in arms_of(db, study)}
    latencies = calls.call_latencies(recorded)
    if "latency_ms" in results.metrics:
        whole = calls.percentiles(results.metrics["latency_ms"], results.episodes["arm"].map(positions))
        latencies = {"episode": whole, **latencies}
    bills = calls.bills(db, recorded)
    return {
        "bills": {arm: bills[positions[arm]] for arm in names if positions[arm] in bills},
        "bill_parts": calls.PARTS,
        "percentiles": calls.PERCENTILES,
        "latencies": {
            what: {arm: by_arm.get(positions[arm]) for arm in names}
            for what, by_arm in latencies.items()
            if by_arm
        },
    }


def _ending_values(db: Database, study: str, results: Results) -> dict[str, Any]:
    episodes = results.episodes
    endings = episodes.assign(
        ending=episodes["stop_reason"].where(episodes["status"] == "done", episodes["status"])
    )
    errors = db.execute(
        """SELECT error, count(*), min(id) FROM episode WHERE study = ? AND role = 'agent' AND status = 'failed'
        AND NOT superseded GROUP BY error ORDER BY 2 DESC LIMIT ?""",
        study,
        _ERRORS,
    )
    return {
        "statuses": episodes.value_counts(["arm", "status"]).to_dict(),
        "endings": endings.value_counts(["arm", "ending"]).to_dict(),
        "ending_names": sorted(
            endings["ending"].value_counts().index, key=lambda name: name in ("failed", "running")
        ),
        "errors": errors.fetchall(),
    }
