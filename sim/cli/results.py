"""The commands that show results."""

import sys
from typing import Annotated

from typer import Argument, Option

from cuelab.sim.cli.options import DEFAULT_DB, AsJson, Db, Grader, StudyName, print_json


def report(
    study: StudyName = None,
    db: Db = DEFAULT_DB,
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    grader: Grader = None,
) -> None:
    """Show a study's results."""
    from cuelab.sim.records.database import Database
    from cuelab.sim.records.frames import load_results
    from cuelab.sim.records.sheets import write_csv
    from cuelab.sim.report.arms import arm_rows, print_arms

    with Database(db) as records:
        name = records.study(study)
        if as_json or as_csv:
            results = load_results(records, name, grader)
            columns = ["arm", "task_kind", "done", "failed", *map(str, results.metrics)]
            rows = arm_rows(results)
            if as_json:
                print_json([{key: row.get(key) for key in (*columns, "intervals")} for row in rows])
            else:
                write_csv(sys.stdout, columns, ([row.get(key) for key in columns] for row in rows))
        else:
            print_arms(records, name, by_kind=True, grader=grader)


def show(
    episode: Annotated[str, Argument(help="An episode's id, or its first characters.")],
    db: Db = DEFAULT_DB,
    full: Annotated[bool, Option("--full", help="Do not shorten long texts.")] = False,
    request: Annotated[
        int | None, Option(metavar="SEQ", help="Print this call's exact request instead.")
    ] = None,
) -> None:
    """Show one episode's transcript."""
    from cuelab.sim.records.database import Database
    from cuelab.sim.report.terminal import say
    from cuelab.sim.report.transcript import find_episode, transcript
    from cuelab.toolsets.errors import InputError

    with Database(db) as records:
        ledger = find_episode(records, episode)
        requests = {call.seq: call.request for call in ledger.calls if call.request}
        if request is None:
            say(*transcript(ledger, full))
        elif request in requests:
            print_json(records.texts.get_request(requests[request]))
        else:
            raise InputError(
                f"--request: the model calls of this episode are {', '.join(map(str, requests))}."
            )
