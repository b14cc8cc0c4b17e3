"""Has a model grade whatever a study's pool still lacks from it."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cuelab.agents.model import Model
from cuelab.sim.config.job import Job
from cuelab.sim.config.schema import BudgetConfig, CueConfig, Target, TasksConfig, ToolsetConfig
from cuelab.sim.config.targets import Builder
from cuelab.sim.grading.forms import corpora, forms
from cuelab.sim.grading.pool import Subject, subjects_of, to_grade
from cuelab.sim.grading.scores import grades_of, save_graded
from cuelab.sim.grading.tasks import GradingTasks, form_task, marks_of
from cuelab.sim.records import rows
from cuelab.sim.records.database import Database
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.records.studies import arms_of
from cuelab.sim.runner.setup import set_up
from cuelab.sim.runner.study import Notify, Summary, run_study
from cuelab.sim.scoring.stored import outcome_of, stored_task
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.errors import InputError
from cuelab.toolsets.hashing import hash_json


@dataclass(frozen=True)
class Graded:
    grader: str
    items: int
    reused: int
    missing: int
    run: Summary | None


async def grade_study(
    path: Path, study: str, job: Job, overrides: Sequence[str], trust: bool, command: str, notify: Notify
) -> Graded:
    builder = Builder()
    if not builder.build("model", job.config.model, Model).value.language_model:
        raise InputError("model: a grader must be a language model. Name one, as in model=sonnet.")
    with Database(path, "write") as db:
        pooled = to_grade(db, study)
        subjects, job = subjects_of(pooled), _grader_job(db, study, job)
        name, settings = str(job.config.grader.name), job.config.grader
        unfinished, rounds = _harvest(db, study, name)
        before = _missing(db, study, name, subjects)
        asked = {(task.expected["subject"], key) for task in unfinished for key in task.expected["keys"]}
        tasks, summary = list(unfinished), None
        if pending := before - asked:
            by_fingerprint, seen = (
                corpora(db, study, overrides, job, trust),
                {*grades_of(db, study, name), *asked},
            )
            for subject in subjects:
                keys = [key for key in subject.items if (subject.id, key) in pending]
                graded = {key for of, key in seen if of == subject.id}
                corpus, seed = by_fingerprint[subject.corpus], job.config.seed
                dealt = forms(subject, keys, graded, corpus, settings.cards, settings.decoys, seed)
                tasks += [form_task(form, rounds[subject.id]) for form in dealt]
        if tasks:
            setup = set_up(_runnable(job, str(path), study), builder, GradingTasks(tasks, settings.asks))
            summary = await run_study([setup], command, notify, role="grader")
            _harvest(db, study, name)
        save_graded(db, study, name, pooled)
        items = sum(len(subject.items) for subject in subjects)
        return Graded(name, items, items - len(before), len(_missing(db, study, name, subjects)), summary)


def _missing(db: Database, study: str, grader: str, subjects: list[Subject]) -> set[tuple[str, str]]:
    return {(subject.id, key) for subject in subjects for key in subject.items} - grades_of(
        db, study, grader
    ).keys()


def _grader_job(db: Database, study: str, job: Job) -> Job:
    """Names the grader. Another model setting or an edited rubric is another grader, never pooled with this."""
    model, grader = job.config.model, job.config.grader
    behaviour = [model._target_, model.name, model.version, model.effort, model.temperature, model.kwargs]
    version = hash_json([behaviour, grader.templates, grader.name])
    known = {config["model"]["version"]: config["grader"]["name"] for _, config in grader_arms(db, study)}
    name = grader.name or model.name or job.choices["model"]
    if name in known.values() or db.value("SELECT 1 FROM grade WHERE study = ? AND grader = ?", study, name):
        name = f"{name}@{version[:4]}"
    config = replace(
        job.config,
        model=replace(model, version=version),
        grader=replace(grader, name=known.get(version, name)),
    )
    return replace(job, config=config)


def _runnable(job: Job, path: str, study: str) -> Job:
    config = replace(
        job.config,
        study=study,
        db=path,
        repeats=1,
        prompt=replace(job.config.prompt, system="{{ answer_format }}"),
        cue=CueConfig(),
        toolset=ToolsetConfig("cuelab.toolsets.toolset.Toolset"),
        tasks=TasksConfig(
            templates=job.config.grader.templates, scorer=Target("cuelab.sim.scoring.scorer.Scorer")
        ),
        budget=BudgetConfig(seconds=job.config.budget.seconds),
    )
    return Job(config, {"model": job.choices["model"], "toolset": "none", "corpus": "none"})


def grader_arms(db: Database, study: str) -> Iterator[tuple[rows.Arm, dict[str, dict[str, str]]]]:
    return ((arm, db.texts.get_json(arm.config)["config"]) for arm in arms_of(db, study, "grader"))


def recorded_grades(db: Database, study: str, grader: str) -> Iterator[tuple[Task, list[rows.Grade] | None]]:
    """Each form that this grader was given, with the grades in its replies. None if it is unfinished."""
    for arm, config in grader_arms(db, study):
        if config["grader"]["name"] != grader:
            continue
        for episode in list(db.select(rows.Episode, "arm = ? ORDER BY id", arm.id)):
            task = stored_task(db, next(db.select(rows.Task, "id = ?", episode.task)))
            if episode.status != "done":
                yield task, None
                continue
            marks = marks_of(task, [phase.answer for phase in outcome_of(Ledger.load(db, episode)).phases])
            subject, decoys = task.expected["subject"], task.expected["decoys"]
            yield (
                task,
                [
                    rows.Grade(
                        study, grader, subject, key, m.value, key in decoys, episode.id, json.dumps(m.detail)
                    )
                    for key, m in marks.items()
                ],
            )


def _harvest(db: Database, study: str, grader: str) -> tuple[list[Task], Counter[str]]:
    """Stores the grades of finished forms. Returns the unfinished ones, and the finished forms of each subject."""
    known, recorded = set(grades_of(db, study, grader)), list(recorded_grades(db, study, grader))
    with db.transaction():
        for grade in (grade for _, grades in recorded for grade in grades or ()):
            if (grade.subject, grade.item) not in known:
                known.add((grade.subject, grade.item))
                db.save(grade)
    finished = {task.id: task for task, grades in recorded if grades is not None}
    unfinished = {task.id: task for task, _ in recorded if task.id not in finished}
    return list(unfinished.values()), Counter(task.expected["subject"] for task in finished.values())
