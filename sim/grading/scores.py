"""Turns a grader's grades into episodes' scores. An episode with an ungraded item gets none."""

import json
from collections.abc import Iterable, Mapping
from statistics import fmean

from cuelab.sim.grading.pool import Entry, entries
from cuelab.sim.records import rows
from cuelab.sim.records.database import Database
from cuelab.sim.records.studies import graders_of
from cuelab.sim.scoring.decks import checked_picks
from cuelab.sim.scoring.expected import meets
from cuelab.sim.scoring.game import Verdict, game_score
from cuelab.sim.scoring.scorer import Scores
from cuelab.sim.scoring.stated import spoken_text
from cuelab.sim.scoring.stored import Move, current_scores, rescore, save_scores, stored_scorers

VERSION = "1"
Grades = Mapping[tuple[str, str], rows.Grade]
"""By subject and item."""


def grades_of(db: Database, study: str, grader: str | None) -> Grades:
    """With no grader named, the first one's."""
    grader = grader or next(iter(graders_of(db, study)), "")
    return {(g.subject, g.item): g for g in db.select(rows.Grade, "study = ? AND grader = ?", study, grader)}


def verdict(grade: rows.Grade) -> Verdict:
    return Verdict(grade.value, **json.loads(grade.detail or "{}"))


def graded_metrics(pooled: Iterable[Entry], grades: Grades) -> dict[str, dict[str, float]]:
    """By episode."""
    metrics: dict[str, dict[str, float]] = {}
    for entry in pooled:
        found = [grades.get((entry.subject.id, key)) for key in entry.keys]
        complete = [grade for grade in found if grade is not None]
        metrics.setdefault(entry.episode.id, {}).update(_metrics(entry, complete) if all(found) else {})
    return metrics


def _metrics(entry: Entry, grades: list[rows.Grade]) -> dict[str, float]:
    task, outcome, values = entry.task, entry.outcome, {grade.item: grade.value for grade in grades}
    match entry.subject.rubric:
        case "relevance":
            listed = set(task.answers)
            return {
                "graded_p_at_10": sum(p in listed or values.get(p, 0) > 0 for p in outcome.picks[:10]) / 10
            }
        case "deck_fit":
            metrics = {"deck_fit": fmean([values.get(pick, 0) / 2 for pick in outcome.picks] or [0])}
            abiding = {
                pick for pick, broken in checked_picks(entry.catalogue, task, outcome.answer) if not broken
            }
            if fits := [value / 2 for pick, value in values.items() if pick in abiding]:
                metrics["deck_fit_abiding"] = fmean(fits)
            return metrics
        case "game":
            return {"game_score": game_score([verdict(grade) for grade in grades], task.data["turns"])}
    tools = {use.name for use in outcome.tool_uses}
    otherwise = meets(task.expected, spoken_text(outcome.answer), tools) is not False
    return {"correct": float(otherwise and not outcome.unparsed_call and grades[0].value > 0)}


def save_graded(db: Database, study: str, grader: str, pooled: list[Entry]) -> list[Move]:
    metrics, moves = graded_metrics(pooled, grades_of(db, study, grader)), []
    with db.transaction():
        for episode in {entry.episode.id: entry.episode for entry in pooled}.values():
            old = current_scores(db, episode.id, grader)
            moves += save_scores(db, episode, Scores([], metrics[episode.id], VERSION), old, grader)
    return moves


def rescore_study(db: Database, study: str, trust: bool) -> list[Move]:
    """The graded scores follow, since they rest on the picks."""
    tasks = [row[0] for row in db.execute("SELECT id FROM task WHERE study = ?", study)]
    return rescore(db, tasks, stored_scorers(db, trust)) + rescore_graded(db, study)


def rescore_graded(db: Database, study: str) -> list[Move]:
    graders = graders_of(db, study)
    pooled = list(entries(db, study)) if graders else []
    return [move for grader in graders for move in save_graded(db, study, grader, pooled)]
