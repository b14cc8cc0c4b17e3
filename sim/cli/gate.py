"""`cuelab gate`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from cuelab.sim.cli.options import DEFAULT_DB, AsJson, Db, Grader, StudyName, print_json


def gate(
    factor: Annotated[str, Option(metavar="NAME", help="What changed.")],
    metrics: Annotated[
        list[str], Option("--metric", metavar="NAME", help="What must not get worse. It can be repeated.")
    ],
    margins: Annotated[
        list[str], Option("--margin", metavar="X", help="How much worse is no matter, as 0.05 or 5%.")
    ],
    study: StudyName = None,
    db: Db = DEFAULT_DB,
    baseline: Annotated[
        str | None, Option(metavar="LEVEL", help="By default none, or else the first level run.")
    ] = None,
    level: Annotated[
        str | None, Option("--level", metavar="LEVEL", help="By default, every other level.")
    ] = None,
    where: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="As for compare.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a summary in Markdown.")] = None,
    grader: Grader = None,
    as_json: AsJson = False,
) -> None:
    """Exit 0 for no regression, 1 for one, and 3 if it cannot tell."""
    from cuelab.sim.analysis import gate as analysis
    from cuelab.sim.analysis.design import Design
    from cuelab.sim.records.database import Database
    from cuelab.sim.report import facts
    from cuelab.sim.report import gate as report
    from cuelab.sim.report.comparison import conditions_of
    from cuelab.sim.report.doubts import print_doubts
    from cuelab.sim.report.lag import lag_notes
    from cuelab.sim.report.output import write_output
    from cuelab.sim.scoring.results import load_results
    from cuelab.toolsets.common import terminal

    wanted = analysis.margins_of(metrics, margins)
    with Database(db) as records, records.snapshot():
        results = load_results(records, name := records.study(study), grader)
        kept = conditions_of(where or [], Design(results.levels).factors)
        found = analysis.gate(results, factor, wanted, baseline, level, kept)
        notes = [*facts.provenance(records, name), *report.age_notes(records, name, found)]
        notes += lag_notes(records, name, [each.effect for each in found], asked=True)
    for flag, path, text in (("--junit", junit, report.junit), ("--markdown", markdown, report.markdown)):
        if path:
            write_output(flag, path, text(name, found, notes))
    if as_json:
        print_json(report.gate_json(found, notes))
    else:
        terminal.say(f"Study {name}.", *notes, "")
        print_doubts(list(dict.fromkeys(doubt for each in found for doubt in each.effect.doubts)))
        terminal.say(*(each.sentence for each in found), "", report.SUMMARY[analysis.overall(found)])
    raise Exit(report.STATUS[analysis.overall(found)])
