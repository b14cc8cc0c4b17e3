"""Enters a sweep's arms and tasks in the records."""

from dataclasses import asdict

from cuelab.sim.config.secrets import scrubbed, secrets
from cuelab.sim.config.trust import remember
from cuelab.sim.records import rows, studies
from cuelab.sim.records.database import Database
from cuelab.sim.runner.cell import Cell
from cuelab.sim.runner.sweep import Slot, Sweep
from cuelab.sim.scoring.catalogue import catalogue


def register(db: Database, sweep: Sweep) -> list[str]:
    """Returns the ids of the tasks whose answer lists or scorer have changed."""
    with db.transaction():
        studies.touch(db, sweep.study)
        studies.add_arms(db, sweep.study, sweep.role, [_arm(db, sweep, arm_id) for arm_id in sweep.arms])
        scorings = {cell: _scoring(db, cell) for cell in sweep.cells}
        slots = {slot.task_id: slot for slot in sweep.slots.values()}.values()
        changed = studies.add_tasks(db, sweep.study, [_task(db, sweep, s, scorings[s.cell]) for s in slots])
        _supersede(db, sweep)
    return changed


def _arm(db: Database, sweep: Sweep, arm_id: str) -> rows.Arm:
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
