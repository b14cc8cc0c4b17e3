"""Enters a sweep's arms and tasks in the records."""

from dataclasses import asdict
from pathlib import Path

from cuelab.sim.config.secrets import scrubbed, secrets
from cuelab.sim.config.trust import remember
from cuelab.sim.records import rows, studies
from cuelab.sim.records.database import Database
from cuelab.sim.records.doubts import scoring_stamp
from cuelab.sim.runner.cell import Cell
from cuelab.sim.runner.sweep import Slot, Sweep
from cuelab.sim.scoring.catalogue import catalogue


def register(db: Database, sweep: Sweep) -> None:
    with db.transaction():
        # Another run may have added its own since these were read.
        study = db.one(rows.Study, "name = ?", sweep.study)
        sources = (db.texts.get_json(study.sources) if study and study.sources else {}) | sweep.sources.known
        studies.touch(db, sweep.study, sweep.cells[0].setup.job.edition, db.texts.put_json(sources))
        plans = _plans(sweep)
        studies.add_arms(
            db, sweep.study, sweep.role, [_arm(db, sweep, arm, plans[arm]) for arm in sweep.arms]
        )
        scorings = {cell: _scoring(db, cell) for cell in sweep.cells}
        slots = {slot.task_id: slot for slot in sweep.slots.values()}
        tasks = {key: _task(db, sweep, slot, scorings[slot.cell]) for key, slot in slots.items()}
        studies.add_tasks(db, sweep.study, tasks.values())
        _supersede(db, sweep)
    stamps = {key: scoring_stamp(tasks[key], slot.cell.setup.scorer.version) for key, slot in slots.items()}
    for slot in sweep.slots.values():
        slot.scoring_stamp = stamps[slot.task_id]


def _plans(sweep: Sweep) -> dict[str, dict[str, dict[str, int]]]:
    """By arm and task set, so that a later command on the same tasks replaces the plan, and one on others adds."""
    plans: dict[str, dict[str, dict[str, int]]] = {arm: {} for arm in sweep.arms}
    names = {
        cell: f"{cell.config.tasks._target_} {Path(cell.config.tasks.path or '').name}"
        for cell in sweep.cells
    }
    for slot in sweep.slots.values():
        plans[slot.arm_id].setdefault(names[slot.cell], {})[slot.task_id] = slot.repeats
    return plans


def _arm(db: Database, sweep: Sweep, arm_id: str, plan: dict[str, dict[str, int]]) -> rows.Arm:
    identity, cell = sweep.arms[arm_id]
    known = secrets([cell.config.model.api_key_env, *cell.config.toolset.env])
    config = {"config": asdict(cell.config), "choices": dict(cell.setup.job.choices)}
    return rows.Arm(
        id=arm_id,
        study=sweep.study,
        role=sweep.role,
        position=0,
        behaviour=db.texts.put_json(identity.behaviour),
        declared=db.texts.put_json(scrubbed(asdict(identity.declared), known)),
        config=db.texts.put_json(scrubbed(config, known)),
        language_model=cell.model.language_model,
        plan=db.texts.put_json(plan),
    )


def _scoring(db: Database, cell: Cell) -> rows.Ref:
    equipment = cell.setup.equipment
    for node in (cell.config.toolset, cell.config.engine, cell.config.corpus, cell.config.tasks.scorer):
        remember(node)
    return db.texts.put_json(
        {
            "scorer": asdict(cell.config.tasks.scorer),
            "catalogue": catalogue(equipment.corpus),
            "answer_tags": sorted(equipment.task_set.answer_tags),
        }
    )


def _task(db: Database, sweep: Sweep, slot: Slot, scoring: rows.Ref) -> rows.Task:
    task = slot.task
    return rows.Task(
        id=slot.task_id,
        study=sweep.study,
        corpus=sweep.arms[slot.arm_id][0].behaviour.get("corpus"),
        seen=db.texts.put_json(task.seen),
        occurrence=slot.occurrence,
        unseen=db.texts.put_json(task.unseen),
        scoring=scoring,
        label=task.id,
        kind=task.kind,
        cluster=task.cluster,
        split=task.split,
    )


def _supersede(db: Database, sweep: Sweep) -> None:
    """Episodes of another variant stay in the records and out of the reports, until that variant returns."""
    query = "SELECT DISTINCT arm, task, variant, superseded FROM episode WHERE study = ?"
    for arm, task, variant, superseded in db.execute(query, sweep.study).fetchall():
        if (slot := sweep.slots.get((arm, task))) and superseded == (
            db.texts.get_json(variant) == slot.variant
        ):
            update = "UPDATE episode SET superseded = ? WHERE task = ? AND arm = ? AND variant = ?"
            db.execute(update, not superseded, task, arm, variant)
