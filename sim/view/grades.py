"""An episode's picks, or its game, with what the graders made of them."""

import json
from dataclasses import dataclass, replace

from cuelab.sim.grading.pool import CARD_RUBRICS, pooled_items, task_subjects
from cuelab.sim.grading.scores import verdict
from cuelab.sim.records.database import Database
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.records.rows import Grade
from cuelab.sim.records.studies import graders_of
from cuelab.sim.scoring.decks import SLOTS, checked_picks
from cuelab.sim.scoring.game import CheckedPhase, Verdict, checked_phases
from cuelab.sim.scoring.scorer import Outcome
from cuelab.sim.scoring.stored import outcome_of, stored_corpus, stored_task
from cuelab.sim.view.story import Story


@dataclass(frozen=True)
class Pick:
    name: str
    listed: bool | None
    """Whether it is on the answer list. None if the task has no list."""
    breaks: str
    rank: int | None
    grades: dict[str, float]


def picks_of(db: Database, story: Story) -> list[Pick]:
    names: list[str] = json.loads(story.episode.picks or "[]")
    if not names:
        return []
    task, corpus, outcome = stored_task(db, story.task), stored_corpus(db, story.task), _outcome(db, story)
    is_deck = task.kind in SLOTS and "commanders" in task.data
    checked = checked_picks(corpus, task, outcome.answer) if is_deck else [(name, ()) for name in names]
    grades, answers = dict(_grades(db, story, outcome, CARD_RUBRICS)), set(task.answers)
    return [
        Pick(
            name,
            name in answers if answers else None,
            ", ".join(broken),
            corpus.cards[index].edhrec_rank if is_deck and (index := corpus.find(name)) is not None else None,
            {grader: grade.value for grader, grade in grades.get(name, {}).items()},
        )
        for name, broken in checked
    ]


def game_of(db: Database, story: Story) -> list[tuple[CheckedPhase, dict[str, Verdict]]]:
    """The opening hand, then each turn, with every judge's verdict."""
    outcome = _outcome(db, story)
    phases = checked_phases(stored_corpus(db, story.task), stored_task(db, story.task), outcome)
    return [
        (phase, {judge: verdict(grade) for judge, grade in grades.items()})
        for phase, (_, grades) in zip(phases, _grades(db, story, outcome, ("game",)), strict=True)
    ]


def _outcome(db: Database, story: Story) -> Outcome:
    outcome = outcome_of(Ledger(db, story.episode, story.calls))
    return replace(outcome, picks=json.loads(story.episode.picks or "[]"))


def _grades(
    db: Database, story: Story, outcome: Outcome, rubrics: tuple[str, ...]
) -> list[tuple[str, dict[str, Grade]]]:
    """Each item that the episode put into the pool, with its grades by grader."""
    study, task, found = story.episode.study, stored_task(db, story.task), []
    graders, where = graders_of(db, study), "study = ? AND grader = ? AND subject = ? AND item = ?"
    for subject in task_subjects(task, story.task.corpus):
        if subject.rubric in rubrics:
            for item, _ in pooled_items(subject.rubric, task, outcome, stored_corpus(db, story.task)):
                grades = {grader: db.one(Grade, where, study, grader, subject.id, item) for grader in graders}
                found.append((item, {grader: grade for grader, grade in grades.items() if grade}))
    return found
