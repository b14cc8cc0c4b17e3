"""`cuelab report` in a terminal."""

from cuelab.sim.analysis import Effect, Results, effects
from cuelab.sim.analysis.comparisons import harms_by_kind
from cuelab.sim.grading.notes import grading_notes
from cuelab.sim.grading.summary import summarise_grading
from cuelab.sim.records.database import Database
from cuelab.sim.report.arms import print_arm_tables, print_heading, print_notes
from cuelab.sim.report.differences import arm_differences, print_differences
from cuelab.sim.report.doubts import print_doubts, study_doubts
from cuelab.sim.report.explanation import first_cause
from cuelab.sim.report.findings import findings, mark, removals, tally
from cuelab.sim.report.lag import lag_notes
from cuelab.sim.report.metrics import Metrics, change, interval, p_value
from cuelab.sim.report.repeats import print_spreads, spreads
from cuelab.sim.scoring.results import load_results, report_sections
from cuelab.toolsets.common import terminal
from cuelab.toolsets.common.json_text import Json


def all_effects(results: Results, metrics: Metrics) -> list[Effect]:
    if not metrics.shown:
        return []
    found = effects(results, metrics.shown)
    return [*found.main, *found.interactions]


def print_report(db: Database, study: str, grader: str | None, options: Json) -> None:
    results = load_results(db, study, grader)
    metrics = Metrics.of(results)
    sections = report_sections(db, study, results, grader, options)
    print_heading(db, study, results, grader)
    found = all_effects(results, metrics)
    print_differences(arm_differences(db, study, found))
    said = findings(found, metrics, harms_by_kind(results, metrics.quality))
    print_doubts(study_doubts(results, said))
    if found:
        terminal.say(*(f"- {effect.sentence}" for effect in said))
        terminal.say(f"{tally(found)} cuelab compare lists them.", "")
    for metric, ranking in removals(found, metrics).items():
        _print_ranking(metric, ranking)
    print_arm_tables(results, by_kind=True)
    for section in sections:
        if section.arms:
            terminal.fitted_tables(section.title.lower(), section.arms, section.columns)
        if section.notes:
            terminal.say(*section.notes, "")
    if notes := list(grading_notes(summarise_grading(db, study))):
        terminal.say(*notes, "")
    if repeats := spreads(results, metrics) if metrics.shown else []:
        print_spreads(repeats)
        terminal.say("")
    terminal.say(*first_cause(db, results), *lag_notes(db, study, found))
    print_notes(db, study)


def _print_ranking(metric: str, ranking: list[Effect]) -> None:
    terminal.fitted_tables(
        f"left out, the most harmful to {metric} first",
        [f"{place}. {effect.level}" for place, effect in enumerate(ranking, 1)],
        {
            "points" if ranking[0].share else "difference": [change(e.difference, e) for e in ranking],
            "95% interval": [interval(e) for e in ranking],
            "Holm": [p_value(e.p_adjusted) + mark(e) for e in ranking],
            "noise": [change(e.noise, e, signed=False) for e in ranking],
        },
    )
