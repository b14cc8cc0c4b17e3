"""`cuelab report` in a terminal."""

from cuelab.sim.analysis import Effect, Results, effects
from cuelab.sim.records.database import Database
from cuelab.sim.records.frames import load_results
from cuelab.sim.report import terminal
from cuelab.sim.report.arms import print_arm_tables, print_heading, print_notes
from cuelab.sim.report.findings import findings, is_found, removals, tally
from cuelab.sim.report.metrics import Metrics, change, interval, p_value
from cuelab.sim.report.repeats import print_spreads, spreads


def all_effects(results: Results, metrics: Metrics) -> list[Effect]:
    if not metrics.shown:
        return []
    found = effects(results, metrics.shown)
    return [*found.main, *found.interactions]


def print_report(db: Database, study: str, grader: str | None) -> None:
    results = load_results(db, study, grader)
    metrics = Metrics.of(results)
    print_heading(db, study, results)
    if found := all_effects(results, metrics):
        terminal.say(*(f"- {effect.sentence}" for effect in findings(found, metrics)))
        terminal.say(f"{tally(found)} cuelab compare lists them.", "")
    for metric, ranking in removals(found, metrics).items():
        _print_ranking(metric, ranking)
    print_arm_tables(results, by_kind=True)
    if repeats := spreads(results, metrics) if metrics.shown else []:
        print_spreads(repeats)
        terminal.say("")
    print_notes(db, study)


def _print_ranking(metric: str, ranking: list[Effect]) -> None:
    terminal.fitted_tables(
        f"left out, the most harmful to {metric} first",
        [f"{place}. {effect.level}" for place, effect in enumerate(ranking, 1)],
        {
            "points" if ranking[0].share else "difference": [change(e.difference, e) for e in ranking],
            "95% interval": [interval(e) for e in ranking],
            "Holm": [p_value(e.p_adjusted) + (" *" if is_found(e) else "  ") for e in ranking],
            "noise": [change(e.noise, e, signed=False) for e in ranking],
        },
    )
