"""Stored scores equal fresh ones."""

import json
from collections.abc import Iterator

from cuelab.sim.audit.findings import EpisodeRecord, Finding
from cuelab.sim.config.trust import UntrustedError
from cuelab.sim.grading.recorded import recorded_grades
from cuelab.sim.records.database import Database
from cuelab.sim.records.doubts import outdated_tasks, scoring_stamp
from cuelab.sim.records.scores import current_scores, graded_scores
from cuelab.sim.records.studies import graders_of
from cuelab.sim.scoring.graded import graded_metrics, grades_of
from cuelab.sim.scoring.pool import rubrics_of, submissions
from cuelab.sim.scoring.stored import ScoreChange, ScorerOf, misses_json, score_changes, score_episode

_OUTDATED = Finding(
    "outdated",
    "Some scores are outdated, and today's scorer gives others. Run cuelab rescore.",
    severity="warning",
)


def check_scores(record: EpisodeRecord, scorer_of: ScorerOf) -> Iterator[Finding]:
    episode = record.log.episode
    stored = current_scores(record.log.db, episode.id)
    if episode.status != "done" or episode.role != "agent":
        if stored:
            yield record.finding("scores", f"it is {episode.status}, and has scores")
        return
    try:
        fresh = score_episode(scorer_of(record.task.row), record.task.task, record.log)
    except UntrustedError as error:
        yield Finding("scores", f"Some scores are not checked. {error}", severity="warning")
        return
    moves = list(score_changes(episode.id, stored, fresh.metrics))
    same_picks = json.loads(episode.picks or "null") == fresh.picks
    if episode.scored != scoring_stamp(record.task.row, fresh.version):
        # Whether a call ran is no scorer's to say.
        yield from (_moved(move) for move in moves if move.metric == "used_tools")
        if not same_picks or any(move.before is not None for move in moves):
            yield _OUTDATED
        return
    if not same_picks:
        yield record.finding("scores", "its picks are not those of its answer. See cuelab rescore")
    if set((episode.doubts or "").split()) != fresh.doubts:
        yield record.finding("scores", "its doubts are not those that its calls raise. See cuelab rescore")
    if episode.misses != misses_json(fresh):
        yield record.finding("scores", "its failed assertions are not those of its calls. See cuelab rescore")
    yield from map(_moved, moves)


def check_grades(db: Database, study: str, trust: bool) -> Iterator[Finding]:
    if not (graders := sorted({*graders_of(db, study), *(grader for grader, _ in graded_scores(db, study))})):
        return
    pooled, tasks = list(submissions(db, study, trust)), outdated_tasks(db, study)
    rubrics, subjects = rubrics_of(pooled), {entry.subject.id for entry in pooled}
    outdated = {entry.episode.id for entry in pooled if entry.episode.task in tasks}
    for grader in graders:
        grades = grades_of(db, study, grader)
        given = {
            tuple(vars(grade).values())
            for _, each in recorded_grades(db, study, grader, rubrics)
            for grade in each or ()
        }
        for grade in (grade for grade in grades.values() if grade.subject in subjects):
            if (grade.episode or given) and tuple(vars(grade).values()) not in given:
                yield Finding(
                    "scores", f"the grade of {grade.item} is not what {grader} replied", grade.episode
                )
        for episode, metrics in graded_metrics(pooled, grades).items():
            # An episode that ran after the grading has no graded scores yet.
            if stored := current_scores(db, episode, grader):
                moves = score_changes(episode, stored, metrics)
                yield from (_OUTDATED if episode in outdated else _moved(move) for move in moves)


def _moved(move: ScoreChange) -> Finding:
    message = (
        f"{move.metric} is stored as {move.before}, and is {move.after} when scored again. See cuelab rescore"
    )
    return Finding("scores", message, move.episode)
