"""Stored scores equal fresh ones."""

import json
from collections.abc import Iterator

from cuelab.sim.audit.findings import EpisodeRecord, Finding
from cuelab.sim.config.trust import UntrustedError
from cuelab.sim.records.database import Database
from cuelab.sim.records.studies import graders_of
from cuelab.sim.scoring.scorer import scored
from cuelab.sim.scoring.stored import Move, ScorerOf, current_scores, moves_to, outcome_of


def check_scores(record: EpisodeRecord, scorer_of: ScorerOf) -> Iterator[Finding]:
    episode = record.ledger.episode
    stored = current_scores(record.ledger.db, episode.id)
    if episode.status != "done" or episode.role != "agent":
        if stored:
            yield record.finding("scores", f"it is {episode.status}, and has scores")
        return
    try:
        fresh = scored(scorer_of(record.task.row), record.task.task, outcome_of(record.ledger))
    except UntrustedError as error:
        yield Finding("scores", f"Some scores are not checked. {error}", severity="warning")
        return
    if json.loads(episode.picks or "null") != fresh.picks:
        yield record.finding("scores", "its picks are not those of its answer. See cuelab rescore")
    yield from map(_moved, moves_to(episode.id, stored, fresh.metrics))


def check_grades(db: Database, study: str) -> Iterator[Finding]:
    query = """SELECT DISTINCT grader FROM score
        WHERE grader != '' AND episode IN (SELECT id FROM episode WHERE study = ?)"""
    if not (graders := sorted({*graders_of(db, study), *(row[0] for row in db.execute(query, study))})):
        return
    from cuelab.sim.grading.pool import entries
    from cuelab.sim.grading.run import recorded_grades
    from cuelab.sim.grading.scores import graded_metrics, grades_of

    pooled = list(entries(db, study))
    for grader in graders:
        grades = grades_of(db, study, grader)
        given = {
            tuple(vars(grade).values())
            for _, each in recorded_grades(db, study, grader)
            for grade in each or ()
        }
        for grade in grades.values():
            if (grade.episode or given) and tuple(vars(grade).values()) not in given:
                yield Finding(
                    "scores", f"the grade of {grade.item} is not what {grader} replied", grade.episode
                )
        for episode, metrics in graded_metrics(pooled, grades).items():
            # An episode that ran after the grading has no graded scores yet.
            if stored := current_scores(db, episode, grader):
                yield from map(_moved, moves_to(episode, stored, metrics))


def _moved(move: Move) -> Finding:
    message = (
        f"{move.metric} is stored as {move.before}, and is {move.after} when scored again. See cuelab rescore"
    )
    return Finding("scores", message, move.episode)
