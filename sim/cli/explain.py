"""`cuelab explain`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from cuelab.sim.cli.options import DEFAULT_DB, AsJson, Db, Grader, StudyName, print_json


def explain(
    study: StudyName = None,
    db: Db = DEFAULT_DB,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="An episode is wrong if this is 0. By default, correct.")
    ] = None,
    grader: Grader = None,
    as_json: AsJson = False,
) -> None:
    """Show why episodes went wrong, tool by tool."""
    from cuelab.sim.analysis.design import choose
    from cuelab.sim.records.database import Database
    from cuelab.sim.report import facts
    from cuelab.sim.report.doubts import print_doubts, study_doubts
    from cuelab.sim.report.explanation import explanation_of, print_explanation
    from cuelab.sim.scoring.results import load_results
    from cuelab.toolsets.common import terminal

    with Database(db) as records, records.snapshot():
        results = load_results(records, name := records.study(study), grader)
        found = explanation_of(
            records, results, metric and choose("metric", metric, map(str, results.metrics))
        )
        notes = facts.provenance(records, name)
    if as_json:
        for note in notes:
            terminal.warn(note)
        print_json(asdict(found))
    else:
        terminal.say(f"Study {name}.", *notes, "")
        print_doubts(study_doubts(results))
        print_explanation(found, len(results.levels))
