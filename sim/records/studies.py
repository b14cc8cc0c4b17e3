"""A study's arms and tasks in the records: reads them, enters them, and keeps their labels true."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cuelab.sim.records.database import Database, now
from cuelab.sim.records.factors import Declared, Naming, level_text, named
from cuelab.sim.records.rows import Arm, Ref, Study, Task


def touch(db: Database, study: str, defaults: str | None, sources: Ref | None) -> None:
    """Makes the study the latest, creating it with these defaults if it is new."""
    row = db.one(Study, "name = ?", study) or Study(study, "", defaults=defaults)
    row.updated_at, row.sources = now(), sources
    db.save(row)


@contextmanager
def existing_records(path: str) -> Iterator[Database | None]:
    """None for a file that a run has yet to set up."""
    file = Path(path).expanduser()
    if not (file.is_file() and file.stat().st_size):
        yield None
        return
    # Another run may be creating the file, and only a writer waits for that.
    with Database(file, "create" if os.access(file, os.W_OK) else "read") as db:
        yield db


def stored_study(path: str, study: str) -> Study | None:
    with existing_records(path) as db:
        return db.one(Study, "name = ?", study) if db else None


def arms_of(db: Database, study: str, role: str = "agent") -> list[Arm]:
    return list(db.select(Arm, "study = ? AND role = ? ORDER BY position", study, role))


def behaviour_of(db: Database, arm: str) -> dict[str, Any]:
    """All callers share the value, so none may change it."""
    if arm not in db.behaviours:
        db.behaviours[arm] = db.texts.get_json(db.value("SELECT behaviour FROM arm WHERE id = ?", arm))
    return db.behaviours[arm]


def offered_tools(db: Database, arm: str) -> list[str]:
    return [tool["name"] for tool in behaviour_of(db, arm)["toolset"]["offer"]["tools"]]


def done_episodes(db: Database, study: str) -> set[str]:
    return {row[0] for row in db.execute("SELECT id FROM episode WHERE study = ? AND status = 'done'", study)}


def graders_of(db: Database, study: str) -> list[str]:
    """In the order in which they first graded."""
    query = "SELECT grader FROM grade WHERE study = ? GROUP BY grader ORDER BY min(rowid)"
    return [row[0] for row in db.execute(query, study)]


def charge_of(db: Database, study: str, role: str = "agent") -> int:
    """What counts against that role's cap so far, in billionths of a dollar."""
    return db.value(f"SELECT {role}_charge FROM study WHERE name = ?", study) or 0


def levels_of(arm: Arm) -> dict[str, str | None]:
    """By factor. None where one does not apply."""
    return {
        name: None if level is None else level_text(level) for name, level in json.loads(arm.factors).items()
    }


def plan_of(db: Database, arm: Arm) -> dict[str, dict[str, int]]:
    plan: dict[str, dict[str, int]] = db.texts.get_json(arm.plan) if arm.plan else {}
    return plan


def add_arms(db: Database, study: str, role: str, new: Iterable[Arm]) -> None:
    arms = {arm.id: arm for arm in arms_of(db, study, role)}
    for arm in new:
        if known := arms.get(arm.id):
            # It keeps its name, and takes today's addresses, file locations and plan.
            declared, today = db.texts.get_json(known.declared), db.texts.get_json(arm.declared)
            declared["overridden"] = list(dict.fromkeys([*declared["overridden"], *today["overridden"]]))
            for part in ("choices", "settings", "contents"):  # An earlier release declared less.
                declared[part] |= {
                    key: value for key, value in today[part].items() if key not in declared[part]
                }
            known.config, known.declared = arm.config, db.texts.put_json(declared)
            known.plan = db.texts.put_json(plan_of(db, known) | plan_of(db, arm))
        else:
            arm.position, arms[arm.id] = len(arms), arm
    for arm, naming in zip(arms.values(), namings(db, arms.values()), strict=True):
        vars(arm).update(label_columns(naming))
        db.save(arm)


def namings(db: Database, arms: Iterable[Arm]) -> list[Naming]:
    return named([Declared(**db.texts.get_json(arm.declared)) for arm in arms])


def label_columns(naming: Naming) -> dict[str, str | None]:
    options = {group: naming.options.get(group) for group in ("model", "prompt", "cue", "toolset")}
    return {"label": naming.label, "factors": json.dumps(naming.factors, ensure_ascii=False), **options}


def add_tasks(db: Database, study: str, tasks: Iterable[Task]) -> None:
    """Arms are paired by a task's label. So a task whose wording was edited gets a label of its own, while one
    task over several corpora keeps the same.
    """
    known = {task.id: task for task in db.select(Task, "study = ?", study)}
    labels = {(task.corpus, task.label): task.id for task in known.values()}
    for task in tasks:
        if labels.setdefault((task.corpus, task.label), task.id) != task.id:
            task.label += f"@{task.seen[:4]}{task.occurrence or ''}"
        if known.get(task.id) != task:
            db.save(task)
            known[task.id] = task


def broken_links(db: Database, study: str) -> tuple[list[str], list[str]]:
    """The episodes that a link names and the file lacks, and those that no link names."""
    links = dict(db.execute("SELECT id, previous FROM episode WHERE study = ?", study).fetchall())
    linked = {db.value("SELECT head FROM study WHERE name = ?", study), *links.values()} - {None}
    return sorted(linked - links.keys()), sorted(links.keys() - linked)
